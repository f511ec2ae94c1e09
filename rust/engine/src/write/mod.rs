//! The parquet sink: each part writes files in a staging folder, and a commit makes them the output.

mod destination;
mod encode;
mod file;
mod layout;
mod options;
mod part;
mod stitch;
mod swap;
#[cfg(test)]
mod tests;

pub use destination::{Destination, resolve};
pub use options::{Codec, SortedBy, WriteOptions};
pub use part::{write_empty, write_part};
pub use swap::{place, sync_file, sync_folder};
