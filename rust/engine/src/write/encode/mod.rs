//! Rows into parquet's column chunks.
//!
//! Flat columns are encoded here, a page at a time: the parquet crate's encoder works a value at a
//! time, writes no checksums, and can't give a factor's levels as its dictionary. With the crate's
//! column writers, whole jobs that write 0.4 to 10 million rows took 15% to 28% more processor time.
//! Nested and rare types go through the crate.

mod bytes;
mod chunk;
mod dictionary;
mod group;
mod hybrid;
mod index;
mod numbers;
mod page;
mod pages;
mod snappy;
mod values;

pub use bytes::BOUND_BYTES;
pub use group::{EncodedGroup, RowGroup};
