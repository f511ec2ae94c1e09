//! Parquet's mix of repeated and bit-packed runs, which holds dictionary codes and levels.

use std::mem::MaybeUninit;

use arrow_buffer::BooleanBufferBuilder;
use arrow_buffer::bit_chunk_iterator::UnalignedBitChunk;
use bytes::Bytes;

use super::unpack::{self, Unpack};
use crate::base::vectorised;
use crate::scan::parquet::damage::{Flaw, SHORT_PAGE};
use crate::scan::parquet::thrift::ThriftCursor;

/// A repeated value is written this many at a time, and the excess is cut off: a loop that
/// stopped exactly would be mispredicted on every run. Output needs this much room to spare.
pub const STRIDE: usize = 32;
/// Codes are unpacked this many groups at a time.
const GROUPS: usize = 32;

const BAD_CODE: Flaw = "a value is not in the dictionary";

/// One value, as Arrow holds it.
pub trait ArraySlot: Copy + Default + Send {
    /// Writes the value to every slot.
    #[inline(always)]
    fn fill(&self, slots: &mut [MaybeUninit<Self>; STRIDE]) {
        slots.fill(MaybeUninit::new(*self));
    }
}

impl ArraySlot for u32 {}
impl ArraySlot for u64 {}

impl ArraySlot for u128 {
    /// The compiler would store a 128-bit integer in halves. Every x86-64 has these vectors.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn fill(&self, slots: &mut [MaybeUninit<Self>; STRIDE]) {
        use std::arch::x86_64::__m128i;
        // SAFETY: the types are of one size, any bits are valid in either, and the pointers, which
        // come from references, are used with no demand on their alignment.
        unsafe {
            let vector = std::ptr::from_ref(self).cast::<__m128i>().read_unaligned();
            for slot in slots {
                slot.as_mut_ptr().cast::<__m128i>().write_unaligned(vector);
            }
        }
    }
}

/// A sequence of small numbers, read from the front.
pub struct Hybrid {
    bytes: Bytes,
    width: usize,
    unpack: Unpack,
    /// Where the next run starts.
    next: usize,
    /// The numbers left in the current run.
    left: usize,
    run: HybridRun,
}

#[derive(Clone, Copy)]
enum HybridRun {
    Repeated(u32),
    /// Where the numbers start, and how many there are.
    Packed {
        start: usize,
        count: usize,
    },
}

impl Hybrid {
    pub fn new(bytes: Bytes, width: usize) -> Result<Self, Flaw> {
        let unpack = unpack::for_width(width).ok_or("a page's codes are over 32 bits wide")?;
        Ok(Self { bytes, width, unpack, next: 0, left: 0, run: HybridRun::Repeated(0) })
    }

    /// Takes up to `most` numbers from one run. Gives how many, and how many came before them.
    #[inline(always)]
    fn take(&mut self, most: usize) -> Result<(usize, usize), Flaw> {
        while self.left == 0 {
            self.start_run().ok_or(SHORT_PAGE)?;
        }
        let taken = self.left.min(most);
        let before =
            if let HybridRun::Packed { count, .. } = self.run { count - self.left } else { 0 };
        self.left -= taken;
        Ok((taken, before))
    }

    #[inline(always)]
    fn start_run(&mut self) -> Option<()> {
        let mut cursor = ThriftCursor(self.bytes.get(self.next..)?);
        let header = u32::try_from(cursor.varint()?).ok()? as usize;
        let (rest, start) = (cursor.0, self.bytes.len() - cursor.0.len());
        if header & 1 == 0 {
            let length = self.width.div_ceil(8);
            let word = match rest.first_chunk() {
                Some(word) => u32::from_le_bytes(*word),
                None => rest.get(..length)?.iter().rfold(0, |word, &byte| word << 8 | byte as u32),
            };
            self.run = HybridRun::Repeated(word & ((1u64 << (8 * length)) - 1) as u32);
            (self.left, self.next) = (header / 2, start + length);
        } else {
            let length = header / 2 * self.width;
            // Some writers leave the padding off the last group.
            let count =
                if length > rest.len() { rest.len() * 8 / self.width } else { header / 2 * 8 };
            self.run = HybridRun::Packed { start, count };
            (self.left, self.next) = (count, start + length);
        }
        Some(())
    }

    pub fn skip(&mut self, mut count: usize) -> Result<(), Flaw> {
        while count > 0 {
            count -= self.take(count)?.0;
        }
        Ok(())
    }

    /// Whether the sequence, not yet read from, starts with a run of `count` ones.
    pub fn starts_with_ones(&mut self, count: usize) -> bool {
        self.start_run().is_some()
            && matches!(self.run, HybridRun::Repeated(1))
            && self.left >= count
    }

    /// Appends the next `count` numbers, one bit wide, to `bits`. Gives how many are ones.
    pub fn bits(
        &mut self,
        mut count: usize,
        bits: &mut BooleanBufferBuilder,
    ) -> Result<usize, Flaw> {
        let first = bits.len();
        while count > 0 {
            let (taken, before) = self.take(count)?;
            match self.run {
                HybridRun::Repeated(level @ (0 | 1)) => bits.append_n(taken, level == 1),
                HybridRun::Repeated(_) => return Err("a value is neither present nor missing"),
                HybridRun::Packed { start, .. } => {
                    bits.append_packed_range(before..before + taken, &self.bytes[start..]);
                }
            }
            count -= taken;
        }
        Ok(UnalignedBitChunk::new(bits.as_slice(), first, bits.len() - first).count_ones())
    }

    /// Appends to `out` the entries of `dictionary` that the next `count` numbers point to.
    pub fn look_up<T: ArraySlot>(
        &mut self,
        count: usize,
        dictionary: &[T],
        out: &mut Vec<T>,
    ) -> Result<(), Flaw> {
        vectorised(
            #[inline(always)]
            || self.decode(count, dictionary, gather, out),
        )
    }

    /// The same for a dictionary in which each entry is its own position.
    pub fn numbers(
        &mut self,
        count: usize,
        dictionary: &[u32],
        out: &mut Vec<u32>,
    ) -> Result<(), Flaw> {
        vectorised(
            #[inline(always)]
            || self.decode(count, dictionary, copy, out),
        )
    }

    /// `gather` writes every slot that it is given, unless it fails.
    #[inline(always)]
    fn decode<T: ArraySlot>(
        &mut self,
        count: usize,
        dictionary: &[T],
        gather: impl Fn(&[T], &[u32], &mut [MaybeUninit<T>]) -> Result<(), Flaw>,
        out: &mut Vec<T>,
    ) -> Result<(), Flaw> {
        out.reserve(count + STRIDE);
        let room = out.spare_capacity_mut();
        let mut groups = [[0; 8]; GROUPS];
        let mut done = 0;
        while done < count {
            let (taken, mut before) = self.take(count - done)?;
            let end = done + taken;
            match self.run {
                HybridRun::Repeated(code) => {
                    let value = dictionary.get(code as usize).ok_or(BAD_CODE)?;
                    while done < end {
                        value.fill(room[done..].first_chunk_mut().expect("room was reserved"));
                        done += STRIDE;
                    }
                    done = end;
                }
                HybridRun::Packed { start, .. } => {
                    while done < end {
                        let within = before % 8;
                        let step = (end - done).min(GROUPS * 8 - within);
                        let groups = &mut groups[..(within + step).div_ceil(8)];
                        (self.unpack)(&self.bytes[start + before / 8 * self.width..], groups);
                        let codes = &groups.as_flattened()[within..within + step];
                        gather(dictionary, codes, &mut room[done..done + step])?;
                        (done, before) = (done + step, before + step);
                    }
                }
            }
        }
        // SAFETY: the loop wrote to each of the first `count` spare slots.
        unsafe { out.set_len(out.len() + count) };
        Ok(())
    }
}

/// Writes to each slot the entry that its code points to.
#[inline(always)]
fn gather<T: ArraySlot>(
    dictionary: &[T],
    codes: &[u32],
    slots: &mut [MaybeUninit<T>],
) -> Result<(), Flaw> {
    let write = |slots: &mut [MaybeUninit<T>], codes: &[u32]| {
        for (slot, &code) in slots.iter_mut().zip(codes) {
            slot.write(*dictionary.get(code as usize).ok_or(BAD_CODE)?);
        }
        Ok(())
    };
    // Eight at a time, so that the loop is unrolled.
    let ((groups, last), (rooms, last_room)) = (codes.as_chunks::<8>(), slots.as_chunks_mut::<8>());
    for (slots, codes) in rooms.iter_mut().zip(groups) {
        write(slots, codes)?;
    }
    write(last_room, last)
}

/// Writes to each slot its code, which must be a place in the dictionary.
#[inline(always)]
fn copy(dictionary: &[u32], codes: &[u32], slots: &mut [MaybeUninit<u32>]) -> Result<(), Flaw> {
    let mut greatest = 0;
    for (slot, &code) in slots.iter_mut().zip(codes) {
        greatest = greatest.max(*slot.write(code));
    }
    ((greatest as usize) < dictionary.len()).then_some(()).ok_or(BAD_CODE)
}
