//! Decoding a flat column's dictionary and plain pages straight into Arrow's layout.

use std::io;
use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_buffer::bit_iterator::BitIndexIterator;
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};
use bytes::Bytes;

use super::data_page::{Encoded, OpenPage};
use super::hybrid::{ArraySlot, Hybrid, STRIDE};
use super::large::{self, Spilled};
use super::{DecodeRequest, Decoder, ordinary};
use crate::base::{Reservation, Result};
use crate::scan::parquet::damage::Flaw;
use crate::scan::parquet::page::{PageHeader, PageKind, PageWalker};

/// A page up to this size is part of what any reader is expected to hold.
const UNRESERVED_BYTES: usize = 2 << 20;

type OrFlaw<T> = std::result::Result<T, Flaw>;

/// What differs between numbers and text.
pub trait ValueDecoder: Send {
    /// One value, as Arrow holds it.
    type Item: ArraySlot;

    /// The size of a plain value, if all have the same.
    fn width(&self) -> Option<usize>;
    /// Decodes a dictionary of `count` values.
    fn dictionary(&mut self, mut page: Bytes, count: usize) -> OrFlaw<Vec<Self::Item>> {
        let mut values = Vec::new();
        self.plain(&mut page, count, &mut values).map(|()| values)
    }
    /// Appends the entries of the dictionary that the next `count` codes point to.
    fn look_up(
        codes: &mut Hybrid,
        count: usize,
        dictionary: &[Self::Item],
        out: &mut Vec<Self::Item>,
    ) -> OrFlaw<()> {
        codes.look_up(count, dictionary, out)
    }
    /// Appends `count` values from the front of `page`, and moves past them.
    fn plain(&mut self, page: &mut Bytes, count: usize, out: &mut Vec<Self::Item>) -> OrFlaw<()>;
    /// Moves past `count` values at the front of `page`.
    fn skip(&self, page: &mut Bytes, count: usize) -> OrFlaw<()>;
    /// The bytes that the plain values since the last array keep alive.
    fn held_bytes(&self) -> usize {
        0
    }
    /// The missing value with this tag, if the type has such.
    fn tagged(&mut self, _tag: u8) -> Option<Self::Item> {
        None
    }
    /// The array of values decoded since the last one.
    fn array(&mut self, items: Vec<Self::Item>, nulls: Option<NullBuffer>) -> ArrayRef;
}

enum ChunkDictionary<T> {
    /// It is decoded only if a page needs it: the rows wanted may all be plain.
    Unread(PageHeader),
    Held(Vec<T>),
    Spilled(Spilled),
}

pub struct Flat<V: ValueDecoder> {
    /// Its `rows` are those not yet begun, last first.
    request: DecodeRequest,
    pages: PageWalker,
    values: V,
    dictionary: Option<ChunkDictionary<V::Item>>,
    page: OpenPage,
    /// See [`PageWalker::tags`].
    tags: Vec<u8>,
    /// The memory of a large page, and of a large dictionary.
    reserved: [Option<Reservation>; 2],
    /// The row that `page` is at.
    row: usize,
    /// Takes over at a page in an encoding that the footer didn't list.
    successor: Option<Box<dyn Decoder>>,
}

impl<V: ValueDecoder> Flat<V> {
    pub fn new(mut request: DecodeRequest, values: V) -> Self {
        request.rows.reverse();
        Self {
            pages: request.pages(0),
            request,
            values,
            dictionary: None,
            page: OpenPage::EMPTY,
            tags: Vec::new(),
            reserved: [None, None],
            row: 0,
            successor: None,
        }
    }

    /// Whether a page may be held whole. One of over the usual size takes from the pool.
    fn may_hold(&mut self, header: &PageHeader, most: usize) -> bool {
        let pool = &self.request.input.run().pool;
        let reserved = &mut self.reserved[usize::from(header.holds == PageKind::Dictionary)];
        *reserved = None;
        if (UNRESERVED_BYTES..=most).contains(&header.uncompressed) {
            *reserved = pool.reserve(header.uncompressed + header.compressed);
            return reserved.is_some();
        }
        header.uncompressed <= most
    }

    /// Opens the page that holds the first row `wanted`, if it is in an encoding that is decoded here.
    fn open_page_of(&mut self, wanted: &Range<usize>) -> Result<bool> {
        self.row += std::mem::replace(&mut self.page, OpenPage::EMPTY).rows;
        let header = loop {
            match self.pages.next_header()? {
                None => return Err(self.pages.flaw("there are fewer values than rows")),
                Some(header) if header.holds == PageKind::Dictionary => {
                    if self.dictionary.replace(ChunkDictionary::Unread(header)).is_some() {
                        return Err(self.pages.flaw("there are two dictionaries"));
                    }
                }
                Some(header) if self.row + header.values <= wanted.start => {
                    self.row += header.values
                }
                Some(header) => break header,
            }
        };
        if let (true, Some(ChunkDictionary::Unread(page))) = (header.coded, &self.dictionary) {
            self.dictionary = Some(self.read_dictionary(*page)?);
        }
        self.tags = self.pages.tags(&header)?;
        let optional = self.request.stored.schema.column(0).max_def_level() > 0;
        let is_large = !self.may_hold(&header, self.request.page_bytes) && header.plain;
        if is_large && let Some(mut body) = self.pages.stream(&header)? {
            let levels = large::levels(&mut body, &header, optional);
            let levels = levels.map_err(|cause| self.pages.stream_error(cause))?;
            let step =
                if self.values.width().is_some() { usize::MAX } else { large::step(&header) };
            let values = Encoded::Streamed(body, step);
            let page = OpenPage::new(header.values, optional.then_some(levels), values);
            self.page = page.map_err(|flaw| self.pages.flaw(flaw))?;
            return Ok(true);
        }
        let page = self.pages.load(&header)?;
        if self.request.rows.first().map_or(wanted.end, |last| last.end) <= self.row + header.values
        {
            self.pages.release();
        }
        let page = OpenPage::of(&page, optional).map_err(|flaw| self.pages.flaw(flaw))?;
        Ok(page.map(|page| self.page = page).is_some())
    }

    fn read_dictionary(&mut self, header: PageHeader) -> Result<ChunkDictionary<V::Item>> {
        if !header.plain && !header.coded {
            return Err(self.pages.flaw("the dictionary is not plain"));
        }
        // Fetching from a file is slow for narrow values, so more of them are held.
        let (most, is_wide) = (self.request.page_bytes, large::is_wide(&header));
        let is_held = self.may_hold(&header, most * if is_wide { 1 } else { 8 })
            || !is_wide && header.uncompressed <= 2 * most;
        if self.values.width().is_none()
            && !is_held
            && let Some(body) = self.pages.stream(&header)?
        {
            let run = self.request.input.run();
            return Spilled::new(body, &header, &self.pages, run).map(ChunkDictionary::Spilled);
        }
        let page = self.pages.load(&header)?;
        let values = self.values.dictionary(page.buffer().clone(), header.values);
        values.map(ChunkDictionary::Held).map_err(|flaw| self.pages.flaw(flaw))
    }

    /// The most rows to read before the size of the batch is looked at again.
    fn step(&self) -> usize {
        match (&self.page.values, &self.dictionary) {
            (Encoded::Streamed(_, step), _) => *step,
            (Encoded::Codes(_), Some(ChunkDictionary::Spilled(spilled))) => spilled.step,
            _ => usize::MAX,
        }
    }

    fn skip_in_page(&mut self, rows: usize) -> Result<()> {
        let flaw = |flaw| self.pages.flaw(flaw);
        let present = match &mut self.page.levels {
            Some(levels) => levels.bits(rows, &mut BooleanBufferBuilder::new(0)).map_err(flaw)?,
            None => rows,
        };
        match &mut self.page.values {
            Encoded::Codes(codes) => codes.skip(present).map_err(flaw),
            Encoded::Plain(bytes) => self.values.skip(bytes, present).map_err(flaw),
            Encoded::Streamed(body, _) => {
                large::pass_values(body, present, self.values.width(), &mut io::sink())
                    .map_err(|cause| self.pages.stream_error(cause))
            }
        }
    }

    /// `valid` is brought up to date only by pages that may have missing values.
    fn read_in_page(
        &mut self,
        rows: usize,
        out: &mut Vec<V::Item>,
        valid: &mut BooleanBufferBuilder,
    ) -> Result<()> {
        let (start, flaw) = (out.len(), |flaw| self.pages.flaw(flaw));
        let present = match &mut self.page.levels {
            Some(levels) => {
                valid.append_n(start - valid.len(), true);
                levels.bits(rows, valid).map_err(flaw)?
            }
            None => rows,
        };
        let decoded = match (&mut self.page.values, &self.dictionary) {
            (Encoded::Plain(bytes), _) => self.values.plain(bytes, present, out),
            (Encoded::Codes(codes), Some(ChunkDictionary::Held(held))) => {
                V::look_up(codes, present, held, out)
            }
            (Encoded::Codes(codes), Some(ChunkDictionary::Spilled(spilled))) => {
                let plain = spilled.fetch(codes, present, &self.pages)?;
                self.values.plain(&mut plain.into(), present, out)
            }
            // A page of missing values needs no dictionary.
            (Encoded::Codes(codes), _) => codes.look_up(present, &[], out),
            (Encoded::Streamed(body, _), _) => {
                let mut plain = Vec::new();
                large::pass_values(body, present, self.values.width(), &mut plain)
                    .map_err(|cause| self.pages.stream_error(cause))?;
                plain.shrink_to_fit();
                self.values.plain(&mut plain.into(), present, out)
            }
        };
        decoded.map_err(flaw)?;
        if present < rows {
            spread(out, start..start + rows, valid.as_slice());
        }
        Ok(())
    }

    /// Makes values of the nulls that have tags, among the `rows` that were just read.
    #[cold]
    fn restore_tags(&mut self, rows: usize, out: &mut [V::Item], valid: &mut BooleanBufferBuilder) {
        let tags = self.tags.iter().rev().skip(self.page.rows).take(rows);
        for (row, &tag) in (0..out.len()).rev().zip(tags).filter(|(_, tag)| **tag != 0) {
            if let Some(value) = self.values.tagged(tag) {
                out[row] = value;
                valid.set_bit(row, true);
            }
        }
    }
}

impl<V: ValueDecoder> Decoder for Flat<V> {
    fn next(&mut self, rows: usize) -> Result<ArrayRef> {
        if let Some(successor) = &mut self.successor {
            return successor.next(rows);
        }
        let mut out = Vec::with_capacity(rows + STRIDE);
        let mut valid = BooleanBufferBuilder::new(0);
        while out.len() < rows && self.values.held_bytes() <= self.request.batch_bytes {
            let Some(wanted) = self.request.rows.pop() else { break };
            if wanted.start >= self.row + self.page.rows && !self.open_page_of(&wanted)? {
                let mut rest = self.request.clone();
                rest.rows.push(wanted);
                rest.rows.reverse();
                let successor = self.successor.insert(ordinary(rest)?);
                if out.is_empty() {
                    return successor.next(rows);
                }
                break;
            }
            let skipped = wanted.start - self.row;
            let count = wanted.len().min(self.page.rows - skipped).min(rows - out.len());
            let count = count.min(self.step());
            self.skip_in_page(skipped)?;
            self.read_in_page(count, &mut out, &mut valid)?;
            self.page.rows -= skipped + count;
            if !self.tags.is_empty() && self.page.levels.is_some() {
                self.restore_tags(count, &mut out, &mut valid);
            }
            self.row += skipped + count;
            if self.row < wanted.end {
                self.request.rows.push(self.row..wanted.end);
            }
        }
        let nulls = (!valid.is_empty()).then(|| {
            valid.append_n(out.len() - valid.len(), true);
            NullBuffer::new(valid.finish())
        });
        Ok(self.values.array(out, nulls.filter(|nulls| nulls.null_count() > 0)))
    }
}

/// Moves the values from the first of these `rows` on to those of them that `valid` marks.
fn spread<T: Copy + Default>(items: &mut Vec<T>, rows: Range<usize>, valid: &[u8]) {
    let present = items[rows.start..].to_vec();
    items.truncate(rows.start);
    items.resize(rows.end, T::default());
    let (places, slots) = (BitIndexIterator::new(valid, rows.start, rows.len()), &mut items[rows]);
    places.zip(present).for_each(|(place, value)| slots[place] = value);
}
