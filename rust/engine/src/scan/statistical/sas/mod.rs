//! SAS's data sets (`.sas7bdat`), catalogues of labels (`.sas7bcat`) and transport files (`.xpt`).
//!
//! SAS publishes only the last. What is known of the others was worked out by the authors of the
//! R package sas7bdat, of Parso and of ReadStat.
//!
//! The `sas7bdat` crate is not used. It opens a path itself or holds the whole file, so it would
//! not notice a file that changes, it needs mmap and rayon, and it reads an unknown encoding as
//! UTF-8. `sas_xport` decodes a row at a time, and would save only the parsing of a dictionary.

mod catalog;
mod formats;
mod header;
mod metadata;
mod page;
mod rows;
mod transport;
mod unpack;

pub use catalog::catalog;
pub use metadata::data_set;
pub use transport::transport;
