//! Counting memory: what the engine has allocated, and what its stages may still keep.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicIsize, AtomicUsize};

use super::HeldBytes;

/// Threads would contend for the count of smaller blocks, so only a sample of those is counted.
const COUNTED_FROM: usize = 512;
/// One small block in two to this power stands for them all.
const SAMPLE_BITS: u32 = 6;
/// About what the system's allocator adds to a block.
const HEADER_BYTES: usize = 16;

/// glibc may keep this much that a thread has freed, and no call gets it back.
const KEPT_FOR_THREAD: usize = 64 << 20;
/// A smaller block is not worth a call to the system.
const RELEASED_FROM: usize = 512 << 10;

/// Once the peak has passed this, a large block's pages go back to the system when it is freed.
static TIGHT_FROM: AtomicIsize = AtomicIsize::new(isize::MAX);
static LIVE: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

/// The system allocator with a count of live bytes, from which a run reports its peak.
pub struct CountingAllocator;

impl CountingAllocator {
    /// Starts a new peak, for a run on so many `threads`, and returns the bytes now live.
    pub fn restart_peak(budget: usize, threads: usize) -> isize {
        let live = LIVE.load(Relaxed);
        PEAK.store(live, Relaxed);
        let is_small = budget / 4 < threads * KEPT_FOR_THREAD;
        TIGHT_FROM.store(if is_small { live + (budget / 2) as isize } else { isize::MAX }, Relaxed);
        live
    }

    /// The most bytes live at once since [`Self::restart_peak`].
    pub fn peak() -> isize {
        PEAK.load(Relaxed)
    }

    /// Hands free memory back to the system, if a run has come near its `budget`. glibc keeps what
    /// each thread frees for that thread, so the next stage would take more beside it.
    pub fn give_back(budget: usize) {
        let (peak, live) = (Self::peak(), LIVE.load(Relaxed));
        if peak > (budget / 2) as isize && peak - live > (budget / 16) as isize {
            #[cfg(all(target_os = "linux", target_env = "gnu"))]
            // SAFETY: it only releases pages that no block is using.
            unsafe {
                libc::malloc_trim(0)
            };
        }
    }

    /// What a block counts for. Its address decides whether it is in the sample, so that it is the
    /// same when the block is freed.
    #[inline]
    fn weight(block: *mut u8, size: usize) -> isize {
        let is_sampled =
            (block.addr() as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - SAMPLE_BITS) == 0;
        match size {
            COUNTED_FROM.. => size as isize,
            _ if is_sampled => ((size + HEADER_BYTES) << SAMPLE_BITS) as isize,
            _ => 0,
        }
    }

    /// Counts a new block, in the place of one that had this weight.
    #[inline]
    fn taken(block: *mut u8, size: usize, replaced: isize) -> *mut u8 {
        Self::count(if block.is_null() { 0 } else { Self::weight(block, size) - replaced });
        in_huge_pages(block, size)
    }

    #[inline]
    fn count(change: isize) {
        if change != 0 {
            let live = LIVE.fetch_add(change, Relaxed) + change;
            if live > PEAK.load(Relaxed) {
                PEAK.fetch_max(live, Relaxed);
            }
        }
    }
}

/// Asks Linux to back a large block with huge pages. A look-up in a large hash table otherwise
/// waits for its address to be translated as well as for its memory.
pub fn in_huge_pages(block: *mut u8, _size: usize) -> *mut u8 {
    #[cfg(target_os = "linux")]
    if _size >= 4 << 20 && !block.is_null() {
        // Advice for whole pages only would split the block's mapping, which then can't grow.
        let before = block.addr() % 4096;
        // SAFETY: this advice changes no byte, and its pages all hold a part of the block.
        unsafe {
            libc::madvise(block.wrapping_sub(before).cast(), _size + before, libc::MADV_HUGEPAGE)
        };
    }
    block
}

/// Hands Linux the pages that lie wholly within a block.
///
/// # Safety
/// The block must be the caller's own, and its bytes are lost.
unsafe fn release_pages(_block: *mut u8, _size: usize) {
    #[cfg(target_os = "linux")]
    {
        /// No system that R runs on has larger pages.
        const PAGE: usize = 64 << 10;
        let before = _block.align_offset(PAGE);
        let length = _size.saturating_sub(before) / PAGE * PAGE;
        // SAFETY: the range is within the block.
        unsafe { libc::madvise(_block.wrapping_add(before).cast(), length, libc::MADV_DONTNEED) };
    }
}

// SAFETY: every call goes to the system allocator with its arguments unchanged.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller upholds this method's contract.
        Self::taken(unsafe { System.alloc(layout) }, layout.size(), 0)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller upholds this method's contract.
        Self::taken(unsafe { System.alloc_zeroed(layout) }, layout.size(), 0)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        Self::count(-Self::weight(block, layout.size()));
        if layout.size() >= RELEASED_FROM && Self::peak() > TIGHT_FROM.load(Relaxed) {
            // SAFETY: the block is the caller's, which has finished with it.
            unsafe { release_pages(block, layout.size()) };
        }
        // SAFETY: the caller upholds this method's contract.
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let replaced = Self::weight(block, layout.size());
        // SAFETY: the caller upholds this method's contract.
        Self::taken(unsafe { System.realloc(block, layout, size) }, size, replaced)
    }
}

/// The part of the budget for rows that stages keep: sorted runs, hash tables, held keys.
#[derive(Debug)]
pub struct Pool {
    size: usize,
    free: AtomicUsize,
}

impl Pool {
    /// A pool of this many bytes.
    pub fn new(bytes: usize) -> Arc<Self> {
        Arc::new(Self { size: bytes, free: AtomicUsize::new(bytes) })
    }

    /// The bytes that it has when nothing is reserved.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The bytes that are not reserved.
    pub fn free(&self) -> usize {
        self.free.load(Relaxed)
    }

    /// Takes `bytes` from the pool, if it has them. A stage that is refused spills.
    pub fn reserve(self: &Arc<Self>, bytes: usize) -> Option<Reservation> {
        self.free.fetch_update(Relaxed, Relaxed, |free| free.checked_sub(bytes)).ok()?;
        let mut _held = HeldBytes::default();
        _held.set(bytes);
        Some(Reservation { pool: self.clone(), bytes, _held })
    }
}

/// Bytes taken from a [`Pool`], and given back on drop.
#[derive(Debug)]
pub struct Reservation {
    pool: Arc<Pool>,
    bytes: usize,
    _held: HeldBytes,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.pool.free.fetch_add(self.bytes, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releasing_a_block_s_pages_touches_no_byte_beside_it() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..50 {
            let mut bytes = vec![7_u8; 1 << 20];
            let start = rng.usize(..1 << 18);
            let end = rng.usize(start..=bytes.len());
            // SAFETY: the range is within the vector, and any bytes are valid there.
            unsafe { release_pages(bytes.as_mut_ptr().add(start), end - start) };
            assert!(bytes[..start].iter().chain(&bytes[end..]).all(|&byte| byte == 7));
        }
    }

    /// Tests run on the system's allocator, so these are the only blocks that are counted.
    #[test]
    fn blocks_keep_their_bytes_and_leave_no_count() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let align = 1 << rng.usize(..8);
            let [first, second] = [0, 1].map(|_| {
                let bits = rng.usize(1..24);
                Layout::from_size_align(rng.usize(1..1 << bits), align).unwrap()
            });
            // SAFETY: no size is zero, each block goes back with its own layout, and only bytes
            // that both sizes cover are used.
            unsafe {
                let last = first.size().min(second.size()) - 1;
                let block = CountingAllocator.alloc_zeroed(first);
                assert_eq!(block.add(last).replace(7), 0);
                let block = CountingAllocator.realloc(block, first, second.size());
                assert_eq!((block.add(last).read(), block.addr() % align), (7, 0));
                assert!(
                    second.size() < COUNTED_FROM || LIVE.load(Relaxed) == second.size() as isize
                );
                CountingAllocator.dealloc(block, second);
            }
            assert_eq!(LIVE.load(Relaxed), 0);
        }
    }
}
