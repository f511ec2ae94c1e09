//! Keeping many small blocks in a few large allocations.
//!
//! Blocks that last, allocated among buffers that don't, leave the system's allocator a long list
//! of gaps to search. That took a twelfth of the time of sorting 70 million rows.

use std::sync::Arc;

use arrow_buffer::Buffer;
use bytes::{Buf, BytesMut};

use super::codec::ALIGN;
use crate::base::{Pool, Reservation};

const MOST_BYTES: usize = 8 << 20;
/// A slab is about this part of all that came before it, so that little is left unused.
const PARTS_OF_ALL: usize = 8;

/// The unused end of the latest allocation, which lasts as long as any of its blocks.
#[derive(Default)]
pub struct Slab {
    rest: BytesMut,
    /// What is left of its reservation, which also pays for what blocks take elsewhere.
    credit: usize,
    reserved: Option<Arc<Reservation>>,
    all_bytes: usize,
}

impl Slab {
    /// An aligned copy of a block and what pays for it and its `overhead`, if the pool has room.
    pub fn copy(
        &mut self,
        block: &[u8],
        overhead: usize,
        pool: &Arc<Pool>,
    ) -> Option<(Buffer, Arc<Reservation>)> {
        let cost = block.len() + ALIGN + overhead;
        if cost > self.credit {
            let size = cost * ((self.all_bytes / PARTS_OF_ALL).min(MOST_BYTES) / cost).max(1);
            self.reserved = Some(Arc::new(pool.reserve(size)?));
            (self.rest, self.credit) = (BytesMut::with_capacity(size), size);
        }
        (self.credit, self.all_bytes) = (self.credit - cost, self.all_bytes + cost);
        let padding = self.rest.as_ptr().align_offset(ALIGN);
        self.rest.resize(padding, 0);
        self.rest.advance(padding);
        self.rest.extend_from_slice(block);
        Some((self.rest.split().freeze().into(), self.reserved.clone()?))
    }
}
