//! Sources: finding a table's files, and reading them as batches in input order.

mod files;

pub use files::{FileRef, Partition, find_files, find_files_where, has_extension, natural_order};
