//! Decoding a flat column's dictionary and plain pages straight into Arrow's layout.

use arrow_array::ArrayRef;
use arrow_buffer::bit_util::get_bit;
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};
use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::Page;

use super::hybrid::{Hybrid, Item, STRIDE};
use super::{Decoder, Request, ordinary};
use crate::base::Result;
use crate::scan::parquet::chunk::is_dictionary;
use crate::scan::parquet::damage::Flaw;
use crate::scan::parquet::page::{Header, Holds, Pages};

type Decoded<T> = std::result::Result<T, Flaw>;

/// What differs between numbers and text.
pub trait Values: Send {
    /// One value, as Arrow holds it.
    type Item: Item;

    /// Decodes a dictionary of `count` values.
    fn dictionary(&mut self, page: Bytes, count: usize) -> Decoded<Vec<Self::Item>>;
    /// Appends `count` values from the front of `page`, and moves past them.
    fn plain(&mut self, page: &mut Bytes, count: usize, out: &mut Vec<Self::Item>) -> Decoded<()>;
    /// Moves past `count` values at the front of `page`.
    fn skip(&self, page: &mut Bytes, count: usize) -> Decoded<()>;
    /// The bytes that the plain values since the last array keep alive.
    fn held_bytes(&self) -> usize;
    /// The array of values decoded since the last one.
    fn array(&mut self, items: Vec<Self::Item>, nulls: Option<NullBuffer>) -> ArrayRef;
}

/// The part of a data page that is still to be read.
struct Open {
    rows: usize,
    /// Which rows have a value; `None` if all do.
    levels: Option<Hybrid>,
    values: Encoded,
}

enum Encoded {
    Codes(Hybrid),
    Plain(Bytes),
}

pub struct Flat<V: Values> {
    /// Its `rows` are those not yet begun, last first.
    request: Request,
    pages: Pages,
    values: V,
    /// The dictionary is decoded only if a page needs it: the rows wanted may all be plain.
    dictionary_page: Option<Header>,
    dictionary: Option<Vec<V::Item>>,
    page: Open,
    /// The row that `page` is at.
    row: usize,
    /// Takes over at a page in an encoding that the footer didn't list.
    successor: Option<Box<dyn Decoder>>,
}

impl<V: Values> Flat<V> {
    pub fn new(mut request: Request, values: V) -> Self {
        request.rows.reverse();
        Self {
            pages: request.pages(0),
            request,
            values,
            dictionary_page: None,
            dictionary: None,
            page: Open { rows: 0, levels: None, values: Encoded::Plain(Bytes::new()) },
            row: 0,
            successor: None,
        }
    }

    /// Opens the page that holds `row`, if it is in an encoding that is decoded here.
    fn open_page_of(&mut self, row: usize) -> Result<bool> {
        self.row += std::mem::take(&mut self.page.rows);
        self.page.values = Encoded::Plain(Bytes::new());
        self.page.levels = None;
        let header = loop {
            match self.pages.next_header()? {
                None => return Err(self.pages.flaw("there are fewer values than rows")),
                Some(header) if header.holds == Holds::Dictionary => {
                    if self.dictionary_page.replace(header).is_some() {
                        return Err(self.pages.flaw("there are two dictionaries"));
                    }
                }
                Some(header) if self.row + header.values <= row => self.row += header.values,
                Some(header) => break header,
            }
        };
        if header.coded && self.dictionary.is_none() {
            self.load_dictionary()?;
        }
        let optional = self.request.stored.schema.column(0).max_def_level() > 0;
        let page = self.pages.load(&header)?;
        let page = open(&page, optional).map_err(|flaw| self.pages.flaw(flaw))?;
        Ok(page.map(|page| self.page = page).is_some())
    }

    fn load_dictionary(&mut self) -> Result<()> {
        let header = self.dictionary_page;
        // A page of missing values needs no dictionary, and any other fails on its first code.
        let Some(header) = header else { return Ok(()) };
        let page = self.pages.load(&header)?;
        if page.encoding() != Encoding::PLAIN && !is_dictionary(page.encoding()) {
            return Err(self.pages.flaw("the dictionary is not plain"));
        }
        let dictionary = self.values.dictionary(page.buffer().clone(), header.values);
        self.dictionary = Some(dictionary.map_err(|flaw| self.pages.flaw(flaw))?);
        Ok(())
    }

    fn skip_in_page(&mut self, rows: usize) -> Decoded<()> {
        let present = match &mut self.page.levels {
            Some(levels) => levels.bits(rows, &mut BooleanBufferBuilder::new(0))?,
            None => rows,
        };
        match &mut self.page.values {
            Encoded::Codes(codes) => codes.skip(present),
            Encoded::Plain(bytes) => self.values.skip(bytes, present),
        }
    }

    /// `valid` is brought up to date only by pages that may have missing values.
    fn read_in_page(
        &mut self,
        rows: usize,
        out: &mut Vec<V::Item>,
        valid: &mut BooleanBufferBuilder,
    ) -> Decoded<()> {
        let start = out.len();
        let present = match &mut self.page.levels {
            Some(levels) => {
                valid.append_n(start - valid.len(), true);
                levels.bits(rows, valid)?
            }
            None => rows,
        };
        match &mut self.page.values {
            Encoded::Codes(codes) => {
                codes.look_up(present, self.dictionary.as_deref().unwrap_or_default(), out)?;
            }
            Encoded::Plain(bytes) => self.values.plain(bytes, present, out)?,
        }
        if present < rows {
            spread(out, start + rows, valid.as_slice());
        }
        Ok(())
    }
}

impl<V: Values> Decoder for Flat<V> {
    fn next(&mut self, rows: usize) -> Result<ArrayRef> {
        if let Some(successor) = &mut self.successor {
            return successor.next(rows);
        }
        let mut out = Vec::with_capacity(rows + STRIDE);
        let mut valid = BooleanBufferBuilder::new(0);
        while out.len() < rows && self.values.held_bytes() <= self.request.batch_bytes {
            let Some(wanted) = self.request.rows.pop() else { break };
            if wanted.start >= self.row + self.page.rows && !self.open_page_of(wanted.start)? {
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
            self.skip_in_page(skipped)
                .and_then(|()| self.read_in_page(count, &mut out, &mut valid))
                .map_err(|flaw| self.pages.flaw(flaw))?;
            self.page.rows -= skipped + count;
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

/// Splits a data page into levels and values, if both are in encodings that are decoded here.
fn open(page: &Page, optional: bool) -> Decoded<Option<Open>> {
    const SHORT: Flaw = "a page is shorter than its levels";
    let (bytes, rows) = (page.buffer(), page.num_values() as usize);
    let (start, length) = match *page {
        Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
            (rep_levels_byte_len as usize, def_levels_byte_len as usize)
        }
        _ if !optional => (0, 0),
        Page::DataPage { def_level_encoding: Encoding::RLE, .. } => {
            (4, u32::from_le_bytes(*bytes.first_chunk().ok_or(SHORT)?) as usize)
        }
        _ => return Ok(None),
    };
    if start + length > bytes.len() {
        return Err(SHORT);
    }
    let mut levels = Hybrid::new(bytes.slice(start..start + length), 1)?;
    let levels = (optional && !levels.starts_with_ones(rows)).then_some(levels);
    let bytes = bytes.slice(start + length..);
    let values = match page.encoding() {
        Encoding::PLAIN => Encoded::Plain(bytes),
        encoding if !is_dictionary(encoding) => return Ok(None),
        _ if bytes.is_empty() => Encoded::Codes(Hybrid::new(bytes, 0)?),
        _ => Encoded::Codes(Hybrid::new(bytes.slice(1..), bytes[0].into())?),
    };
    Ok(Some(Open { rows, levels, values }))
}

/// Moves the last values of `items` up to the rows that `valid` marks, making `rows` in all.
fn spread<T: Copy + Default>(items: &mut Vec<T>, rows: usize, valid: &[u8]) {
    let (mut from, mut to) = (items.len(), rows);
    items.resize(rows, T::default());
    // Once the two meet, no row before them is missing.
    while from < to {
        to -= 1;
        let present = get_bit(valid, to);
        from -= usize::from(present);
        items[to] = if present { items[from] } else { T::default() };
    }
}
