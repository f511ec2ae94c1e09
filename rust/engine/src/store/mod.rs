//! Keeping batches for later: in memory while the pool has room, and else on disk.

mod batches;
mod codec;
mod kept;
mod slab;
mod spool;
mod trim;

pub use batches::{Store, Stored};
pub(crate) use codec::{aligned_zeros, decode, encode};
pub use kept::KeptRows;
pub use spool::Spool;
