//! A data set's dictionary, from the entries of its first pages. Names and labels are references to
//! blocks of text, and the text of a label that was added later is on a page near the end.

use std::sync::Arc;

use super::formats::{meaning, missing, spelling};
use super::header::Header;
use super::page::{Entry, Page};
use super::rows::{PagedRows, RowCounts};
use super::unpack::{self, Unpack};
use crate::base::Result;
use crate::scan::statistical::cursor::Cursor;
use crate::scan::statistical::dictionary::{Dictionary, Opening, Storage, Variable, unpadded};
use crate::scan::statistical::numbers::Cells;

const SIZES: i32 = 0xF7F7_F7F7_u32 as i32;
const COLUMN_COUNT: i32 = 0xF6F6_F6F6_u32 as i32;
const NAMES: i32 = -1;
const TEXT: i32 = -3;
const PLACES: i32 = -4;
const FORMAT: i32 = -1026;

/// A block of text, a place in it and a length.
type TextRef = [usize; 3];

/// A column's offset and width in a row, and the code of its type.
type Place = (usize, usize, u8);

struct ColumnFormat {
    name: TextRef,
    width: usize,
    decimals: usize,
    label: TextRef,
}

/// The entries that have been read. Each list of the columns may be spread over many.
#[derive(Default)]
struct Metadata {
    counts: RowCounts,
    columns: Option<usize>,
    texts: Vec<Vec<u8>>,
    names: Vec<TextRef>,
    places: Vec<Place>,
    formats: Vec<ColumnFormat>,
}

pub fn data_set(mut cursor: Cursor, opening: &Opening) -> Result<Dictionary> {
    let header = Header::read(&mut cursor)?;
    let (mut metadata, mut bytes) = (Metadata::default(), Vec::new());
    let mut read = |page: u64, metadata: &mut Metadata| {
        opening.run.check()?;
        header.load(&mut cursor, page..page + 1, &mut bytes)?;
        let has_rows = metadata.add_page(&Page::new(&bytes, &header), &header);
        has_rows.ok_or_else(|| cursor.damaged("its metadata can't be parsed"))
    };
    let mut next = 0;
    while next < header.pages {
        next += 1;
        if read(next - 1, &mut metadata)? {
            break;
        }
    }
    let first_late = metadata.texts.len();
    for page in (next..header.pages).rev() {
        if metadata.blocks_needed() <= metadata.texts.len() {
            break;
        }
        let mut late = Metadata { counts: metadata.counts, ..Metadata::default() };
        read(page, &mut late)?;
        metadata.texts.splice(first_late..first_late, late.texts);
    }
    let variables =
        metadata.variables().ok_or_else(|| cursor.damaged("its columns are not all described"))?;
    let counts = metadata.counts;
    Ok(Dictionary {
        variables,
        label_sets: Default::default(),
        encoding: header.encoding.clone(),
        order: header.order,
        row_bytes: counts.row_bytes,
        rows: Some(counts.live),
        body: Arc::new(PagedRows::new(header, counts, metadata.unpack(), opening)),
    })
}

/// A double may be stored without its last bytes. A missing one is a NaN that holds a code.
fn doubles(cells: &Cells, out: &mut Vec<f64>) {
    cells.read(out, |bits| match f64::from_bits(bits) {
        x if x.is_nan() => missing(!(bits >> 40) as u8),
        x => x,
    });
}

impl Metadata {
    /// Gives whether the page has rows.
    fn add_page(&mut self, page: &Page, header: &Header) -> Option<bool> {
        let (mut has_rows, mut room) = (page.has_plain_rows(), page.bytes.len());
        for pointer in 0..page.pointers {
            match page.entry(pointer, self.counts.row_bytes)? {
                Entry::Void => {}
                Entry::Metadata(kind, place) => {
                    // Entries that overlapped could fill memory.
                    room = room.checked_sub(place.len())?;
                    self.add(kind, &page.bytes[place], header)?;
                }
                _ => has_rows = true,
            }
        }
        Some(has_rows)
    }

    fn add(&mut self, kind: i32, entry: &[u8], header: &Header) -> Option<()> {
        let Header { order, word, .. } = *header;
        let nth = |at: usize| order.count(entry, at * word, word);
        let text_ref = |bytes: &[u8], at: usize| {
            Some([
                order.count(bytes, at, 2)?,
                order.count(bytes, at + 2, 2)?,
                order.count(bytes, at + 4, 2)?,
            ])
        };
        let list = |width: usize| {
            Some(entry.get(word + 8..entry.len().checked_sub(word + 4)?)?.chunks_exact(width))
        };
        match kind {
            SIZES => {
                let (row_bytes, rows) = (nth(5)?, nth(6)?);
                let live = if row_bytes == 0 { 0 } else { rows.checked_sub(nth(7)?)? };
                let mixed = nth(15).unwrap_or(0).min(rows);
                self.counts =
                    RowCounts { row_bytes, live: live as u64, mixed, has_deleted: live < rows };
            }
            COLUMN_COUNT => self.columns = Some(nth(1)?),
            TEXT => self.texts.push(entry.get(word..)?.to_vec()),
            NAMES => self.names.extend(list(8)?.filter_map(|item| text_ref(item, 0))),
            PLACES => {
                for item in list(word + 8)? {
                    let (offset, width) =
                        (order.count(item, 0, word)?, order.count(item, word, 4)?);
                    self.places.push((offset, width, item[word + 6]));
                }
            }
            FORMAT => {
                // As in haven, only a 64-bit file's formats have their sizes.
                let size = |at: usize| if word == 8 { order.count(entry, at, 2) } else { Some(0) };
                let (name, label) =
                    (text_ref(entry, 22 + 3 * word)?, text_ref(entry, 28 + 3 * word)?);
                self.formats.push(ColumnFormat {
                    name,
                    width: size(24)?,
                    decimals: size(26)?,
                    label,
                });
            }
            _ => {}
        }
        Some(())
    }

    fn blocks_needed(&self) -> usize {
        let all = self.formats.iter().flat_map(|it| [&it.name, &it.label]).chain(&self.names);
        all.filter(|[.., length]| *length > 0).map(|[block, ..]| block + 1).max().unwrap_or(0)
    }

    fn text(&self, [block, start, length]: TextRef) -> Option<Vec<u8>> {
        /// SAS allows a label 256 bytes, and transcoding may have made them more.
        const MOST_BYTES: usize = 2048;
        match length {
            0 => Some(Vec::new()),
            MOST_BYTES.. => None,
            _ => Some(unpadded(self.texts.get(block)?.get(start..start + length)?).to_vec()),
        }
    }

    fn variables(&self) -> Option<Vec<Variable>> {
        let variable = |at: usize| {
            let (offset, width, code) = *self.places.get(at)?;
            let mut variable = Variable {
                name: self.text(*self.names.get(at)?)?,
                offset,
                width,
                ..Variable::default()
            };
            if let Some(format) = self.formats.get(at) {
                let name = self.text(format.name)?;
                if !name.is_empty() {
                    variable.format = spelling(&name, format.width, format.decimals);
                }
                (variable.label, variable.label_set) =
                    (self.text(format.label)?, name.to_ascii_uppercase());
            }
            variable.storage = match (code, width) {
                (1, 2..=8) => Storage::Number(doubles, meaning(&variable.format)),
                (2, 1..) => Storage::Text,
                _ => return None,
            };
            Some(variable)
        };
        let variables: Vec<_> = (0..self.columns?).map(variable).collect::<Option<_>>()?;
        let ends = variables.iter().map(|it| it.offset + it.width);
        let filled: usize = variables.iter().map(|it| it.width).sum();
        (ends.max().unwrap_or(0).max(filled) <= self.counts.row_bytes).then_some(variables)
    }

    /// The first block of text names the compression.
    fn unpack(&self) -> Unpack {
        let start = self.texts.first().map_or(&[][..], |text| &text[..text.len().min(32)]);
        if memchr::memmem::find(start, b"SASYZCR2").is_some() {
            unpack::binary
        } else {
            unpack::runs
        }
    }
}
