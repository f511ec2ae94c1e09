//! From the columns that each file stores to the one schema of the table.

mod calendar;
mod conform;
mod hints;
mod levels;
mod stored;
mod unify;

pub use conform::{conform, in_zone_of, relabelled};
pub use stored::{ColumnStorage, StoredColumns};
pub use unify::{FileColumns, Unifier};
