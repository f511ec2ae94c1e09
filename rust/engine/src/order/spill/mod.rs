//! Keeping batches for later: in memory while the pool has room, and else on disk.

mod codec;
mod spool;
mod store;
mod trim;

pub(super) use codec::{decode, encode};
pub use spool::Spool;
pub use store::{Store, Stored};
