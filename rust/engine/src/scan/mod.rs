//! Sources: finding a table's files, and reading them as batches in input order.
//!
//! ```text
//! source            the kinds of table, and the register of formats
//! request, reader   what is asked of any format, and the reading of its answer
//! format            what a format provides
//! csv/, parquet/    one folder for each
//! statistical/      SAS, Stata and SPSS
//! files/            storage: nothing else here lists or opens a source's files
//! ```

pub mod csv;
mod files;
mod format;
#[cfg(test)]
pub(crate) mod fuzz;
mod hive;
mod names;
mod parquet;
mod reader;
mod request;
mod sift;
mod signature;
mod source;
mod statistical;
#[cfg(test)]
mod tests;

pub use files::{FileRef, Partition, find_files, find_files_where, has_extension, natural_order};
pub use files::{
    OpenFile, Snapshot, manifests_in, pin, release_waiting, searches_among, would_find,
};
pub use format::{Bounds, Format, IndexedTable, OpenTable, PageBounds, TableGroup, TablePart};
pub use names::ColumnNames;
pub use parquet::{ParquetSource, RMetadata, find_parquet_files, footer_length, is_parquet};
pub use reader::{LastRead, OpenScan, Reader, overlap};
pub use request::{Comparator, Condition, Encoding, ROW_BITS, ScanRequest};
pub use sift::Sieve;
pub use source::{Source, distinct_sources};
pub use statistical::{StatisticalOptions, StatisticalSource};
