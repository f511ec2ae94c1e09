//! Keeping batches for later: in memory while the pool has room, and else on disk.

mod codec;
mod spool;
mod store;

pub use spool::Spool;
pub use store::{Store, Stored};
