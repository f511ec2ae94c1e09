//! The sinks: each part writes files in a staging folder, and a commit makes them the output.

mod csv;
mod destination;
mod durable;
mod encode;
mod faults;
mod file;
mod formula;
mod gzip;
mod layout;
mod one_file;
mod options;
mod part;
mod partitioned;
mod replaceable;
mod spelling;
mod stitch;
mod swap;
#[cfg(test)]
pub(crate) mod tests;

pub use csv::{CsvSink, CsvStyle};
pub use destination::Destination;
pub use durable::{sync_file, sync_files, sync_folder};
pub use layout::Layout;
pub use one_file::write_joined;
pub use options::{Codec, SortedBy, WriteOptions};
pub use part::{PartWriter, write_empty, write_parts};
pub use partitioned::PartitionedSink;
pub use replaceable::{OutputShape, resolve};
pub use swap::{place, rename};
