//! From the columns that each file stores to the one schema of the table.

mod conform;
mod hints;
mod hive;
mod levels;
mod stored;
mod unify;
mod widen;

pub use crate::scan::names::Names;
pub use conform::conform;
pub use hive::partition_value;
pub use stored::{Stored, StoredColumns};
pub use unify::{Layout, Unifier};
pub use widen::widen;
