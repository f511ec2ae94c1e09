//! The one encoding of keys, which serves comparing, hashing and sorting.
//!
//! The order is dplyr's: text by bytes, -0 equal to 0, and NaN then NA last in either direction.

mod adjacent;
mod at_once;
mod column;
mod digits;
mod index;
mod places;
mod positions;
mod radix;
mod runs;
mod sort;
#[cfg(test)]
mod tests;

pub use adjacent::{Bits, changes, run_edges, run_starts, spread};
pub use column::{KeyColumn, Keys, Point, SortKey, compare_bytes, flip_bits, rank_of_double};
pub use index::{ABSENT, KeyIndex, shares_of};
pub use places::KeyPlaces;
pub use positions::Positions;
pub use radix::by_number;
pub use runs::RunSorter;
pub use sort::{Presorted, sort_order};
