//! Sources: finding a table's files, and reading them as batches in input order.

pub mod csv;
mod files;
#[cfg(test)]
pub(crate) mod fuzz;
mod hive;
mod names;
mod parquet;

pub use files::{FileRef, Partition, find_files, find_files_where, has_extension, natural_order};
pub use files::{Snapshot, manifests_in, pin, release_waiting, searches_among, would_find};
pub use names::ColumnNames;
pub use parquet::{
    Bounds, Comparator, Condition, ParquetSource, ParquetTable, TableGroup, find_parquet_files,
};
pub use parquet::{RMetadata, is_parquet};
