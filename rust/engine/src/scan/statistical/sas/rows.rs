//! A data set's rows, less those that were deleted. A part is a run of pages.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::header::Header;
use super::page::{Entry, Page};
use super::unpack::{SLACK, Unpack};
use crate::base::{Kind, Result, Run, locked};
use crate::scan::FileRef;
use crate::scan::statistical::cursor::Cursor;
use crate::scan::statistical::dictionary::{BLOCK_BYTES, Blocks, Body, Opening};

/// What the metadata says of the rows.
#[derive(Clone, Copy, Default)]
pub struct RowCounts {
    pub row_bytes: usize,
    /// Those that are not deleted.
    pub live: u64,
    /// Those on the page that also has the last of the metadata.
    pub mixed: usize,
    pub has_deleted: bool,
}

/// Where rows are, in some pages.
enum Span {
    Plain(Range<usize>),
    Packed(Range<usize>),
}

pub struct PagedRows {
    file: FileRef,
    header: Header,
    counts: RowCounts,
    unpack: Unpack,
    part_pages: u64,
    /// The rows in each part that has been read. Only their total shows that no page was lost.
    found: Mutex<Vec<Option<u64>>>,
}

/// A reading of one part.
struct PartPages {
    cursor: Cursor,
    /// Those still to be loaded.
    left: Range<u64>,
    bytes: Vec<u8>,
    /// Those in `bytes` that are still to be given, last first.
    spans: Vec<Span>,
    rows: u64,
}

impl PagedRows {
    pub fn new(header: Header, counts: RowCounts, unpack: Unpack, opening: &Opening) -> Self {
        let part_pages = (opening.part_bytes / header.page_bytes as u64).max(1);
        let parts = if counts.row_bytes == 0 { 0 } else { header.pages.div_ceil(part_pages) };
        let found = Mutex::new(vec![None; parts as usize]);
        Self { file: opening.file.clone(), header, counts, unpack, part_pages, found }
    }

    fn start(&self, part: usize) -> Result<PartPages> {
        let first = part as u64 * self.part_pages;
        Ok(PartPages {
            cursor: Cursor::new(&self.file, self.header.order, 0)?,
            left: first..self.header.pages.min(first + self.part_pages),
            bytes: Vec::new(),
            spans: Vec::new(),
            rows: 0,
        })
    }

    /// Loads the next few pages, and finds their rows.
    fn load(&self, pages: &mut PartPages) -> Result<()> {
        let PartPages { cursor, left, bytes, spans, rows } = pages;
        let (size, row_bytes) = (self.header.page_bytes, self.counts.row_bytes);
        let end = left.end.min(left.start + (BLOCK_BYTES / size).max(1) as u64);
        self.header.load(cursor, std::mem::replace(&mut left.start, end)..end, bytes)?;
        spans.clear();
        for (at, page) in bytes.chunks(size).enumerate() {
            let page = Page::new(page, &self.header);
            let flaw = || cursor.damaged("a page's rows are not within it");
            let place = |within: Range<usize>| at * size + within.start..at * size + within.end;
            for pointer in 0..page.pointers {
                spans.push(match page.entry(pointer, row_bytes).ok_or_else(flaw)? {
                    Entry::Row(within) => Span::Plain(place(within)),
                    Entry::PackedRow(within) => Span::Packed(place(within)),
                    Entry::Void | Entry::Metadata(..) => continue,
                    Entry::Moved => {
                        let reason = "it has compressed rows that were moved by an edit in place";
                        return Err(cursor
                            .refusal(Kind::Unsupported, reason)
                            .hint("Copy it in SAS, with `data new; set old; run;`."));
                    }
                });
                *rows += 1;
            }
            if !page.has_plain_rows() {
                continue;
            }
            let (start, count) =
                (page.rows_at(), if page.is_mixed() { self.counts.mixed } else { page.rows() });
            if count.saturating_mul(row_bytes) > size.saturating_sub(start) {
                return Err(flaw());
            }
            let deleted = if self.counts.has_deleted {
                page.deleted(row_bytes).ok_or_else(flaw)?
            } else {
                &[]
            };
            let is_deleted =
                |row: &usize| deleted.get(row / 8).is_some_and(|it| it << (row % 8) >= 0x80);
            let mut first = 0;
            for end in (0..count.min(8 * deleted.len())).filter(is_deleted).chain([count]) {
                if end > first {
                    spans.push(Span::Plain(place(
                        start + first * row_bytes..start + end * row_bytes,
                    )));
                    *rows += (end - first) as u64;
                }
                first = end + 1;
            }
        }
        spans.reverse();
        Ok(())
    }

    /// Notes the rows of a part, and checks the total once it is known. No worker of a cluster
    /// reads all the parts, so the one with the last counts the rows of the others.
    fn finish(&self, part: usize, pages: &PartPages, run: &Run) -> Result<()> {
        locked(&self.found)[part] = Some(pages.rows);
        let counts_all = run.settings.workers.is_some() && part + 1 == self.parts();
        for other in (0..part).filter(|&other| counts_all && locked(&self.found)[other].is_none()) {
            let mut pages = self.start(other)?;
            while !pages.left.is_empty() {
                run.check()?;
                self.load(&mut pages)?;
            }
            locked(&self.found)[other] = Some(pages.rows);
        }
        let total: Option<u64> = locked(&self.found).iter().copied().sum();
        match total.filter(|&total| total != self.counts.live) {
            Some(total) => {
                let flaw =
                    format!("its pages hold {total} rows, and it claims {}", self.counts.live);
                Err(pages.cursor.damaged(&flaw))
            }
            None => Ok(()),
        }
    }
}

impl Body for PagedRows {
    fn parts(&self) -> usize {
        locked(&self.found).len()
    }

    fn open(self: Arc<Self>, part: usize, run: &Arc<Run>) -> Result<Blocks> {
        let (mut pages, run, row_bytes) = (self.start(part)?, run.clone(), self.counts.row_bytes);
        Ok(Box::new(move |block| {
            block.clear();
            if pages.spans.is_empty() {
                if pages.left.is_empty() {
                    return self.finish(part, &pages, &run).map(|()| false);
                }
                self.load(&mut pages)?;
            }
            while block.len() < BLOCK_BYTES
                && let Some(span) = pages.spans.pop()
            {
                let at = block.len();
                match span {
                    Span::Plain(rows) => block.extend_from_slice(&pages.bytes[rows]),
                    Span::Packed(row) => {
                        block.resize(at + row_bytes + SLACK, 0);
                        (self.unpack)(&pages.bytes[row.start..], row.len(), &mut block[at..])
                            .ok_or_else(|| pages.cursor.damaged("a row can't be decompressed"))?;
                        block.truncate(at + row_bytes);
                    }
                }
            }
            Ok(true)
        }))
    }
}
