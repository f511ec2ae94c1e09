//! Reading parquet.
//!
//! ```text
//! source   footers -> one schema for all the files (schema/)
//! table    footers -> row groups and their bounds, less those that conditions rule out (prune)
//! stream   column chunks (ahead) -> checked pages (page/) -> arrays (decode/) -> batches
//! ```

mod ahead;
mod bounds;
mod chunk;
mod damage;
mod decode;
mod footer;
mod handles;
mod open;
mod page;
mod prune;
mod schema;
mod source;
mod stream;
mod table;
#[cfg(test)]
mod tests;
mod thrift;
mod wide;

pub(super) use damage::{damaged, refusal};
pub use footer::footer_length;
pub(super) use schema::{FileColumns, Unifier};
pub use source::{ParquetSource, RMetadata, find_parquet_files, is_parquet};
