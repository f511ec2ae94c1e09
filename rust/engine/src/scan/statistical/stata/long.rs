//! Long strings (`strL`), which follow the rows. A row names one by the row and the variable in
//! which it first appeared. They lie in that order, so an index of a few of them finds the rest.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use crate::base::{Error, Kind, Result, Run, locked};
use crate::scan::FileRef;
use crate::scan::statistical::charset::Charset;
use crate::scan::statistical::cursor::{Cursor, Order};
use crate::scan::statistical::numbers::Cells;
use crate::scan::statistical::text::TextColumn;

/// The index has a string for about this many bytes, and no more than so many strings.
const STRIDE_BYTES: u64 = 4 << 10;
const MOST_MARKS: u64 = 1 << 19;

/// A row and a variable. Both are 0 for the empty string.
type Key = (u64, u64);

pub struct LongStrings {
    file: FileRef,
    version: u8,
    order: Order,
    section: Range<u64>,
    /// It is made when a long string is first read.
    index: Mutex<Option<Arc<Index>>>,
}

struct Index {
    /// Some of the strings, in order, and where each starts.
    marks: Vec<(Key, u64)>,
    longest: u64,
}

impl LongStrings {
    pub fn new(file: &FileRef, version: u8, order: Order, section: Range<u64>) -> Self {
        Self { file: file.clone(), version, order, section, index: Mutex::default() }
    }

    /// Moves to the text of the next string, and gives its key and its length.
    fn header(&self, cursor: &mut Cursor) -> Result<(Key, u64)> {
        cursor.expect("GSO")?;
        let variable = cursor.number(4)?;
        let row = cursor.number(if self.version == 117 { 4 } else { 8 })?;
        cursor.skip(1)?;
        let length = cursor.number(4)?;
        if cursor.at + length > self.section.end {
            return Err(cursor.damaged("a long string runs past the end of them all"));
        }
        Ok(((row, variable), length))
    }

    /// `None` if the strings are out of order, and so all need marks.
    fn index(&self, stride: u64, cursor: &mut Cursor, run: &Run) -> Result<Option<Index>> {
        let (mut index, mut last) = (Index { marks: Vec::new(), longest: 0 }, (0, 0));
        cursor.at = self.section.start;
        while cursor.at < self.section.end {
            run.check()?;
            let (start, (key, length)) = (cursor.at, self.header(cursor)?);
            if stride > 0 && key < std::mem::replace(&mut last, key) {
                return Ok(None);
            }
            if index.marks.last().is_none_or(|(_, marked)| start - marked >= stride) {
                index.marks.push((key, start));
            }
            if stride == 0 && size_of_val(&index.marks[..]) > run.pool.size().max(1 << 20) {
                let reason = "its long strings are out of order, and too many to index";
                return Err(cursor.refusal(Kind::Memory, reason).hint("Save it again in Stata."));
            }
            index.longest = index.longest.max(length);
            cursor.skip(length)?;
        }
        index.marks.sort_unstable();
        Ok(Some(index))
    }

    pub fn reader(self: &Arc<Self>, run: &Run) -> Result<LongReader> {
        let mut cursor = Cursor::new(&self.file, self.order, 0)?;
        let mut known = locked(&self.index);
        for stride in [STRIDE_BYTES.max((self.section.end - self.section.start) / MOST_MARKS), 0] {
            if known.is_none() {
                *known = self.index(stride, &mut cursor, run)?.map(Arc::new);
            }
        }
        let index = known.clone().ok_or_else(|| Error::internal("long strings have no index"))?;
        let most_bytes = (run.settings.memory as u64 / 4).max(1 << 20);
        Ok(LongReader {
            strings: self.clone(),
            index,
            cursor,
            last: None,
            most_bytes,
            views: HashMap::default(),
        })
    }
}

/// Looks up the strings of one column.
pub struct LongReader {
    strings: Arc<LongStrings>,
    index: Arc<Index>,
    cursor: Cursor,
    /// The string that the cursor has just passed.
    last: Option<Key>,
    most_bytes: u64,
    /// Those that the batch has already.
    views: HashMap<Key, u128>,
}

impl LongReader {
    /// The most bytes in a string.
    pub fn longest(&self) -> usize {
        self.index.longest as usize
    }

    /// Starts a new batch.
    pub fn forget(&mut self) {
        self.views.clear();
    }

    /// Moves to the text of a string, and gives its length.
    fn find(&mut self, key: Key) -> Result<u64> {
        let marks = &self.index.marks;
        if let Some(&(marked, start)) = marks[..marks.partition_point(|it| it.0 <= key)].last() {
            if !self.last.is_some_and(|last| (marked..key).contains(&last)) {
                self.cursor.at = start;
            }
            while self.cursor.at < self.strings.section.end {
                match self.strings.header(&mut self.cursor)? {
                    (found, length) if found == key => {
                        self.last = Some(key);
                        return Ok(length);
                    }
                    (found, length) if found < key => self.cursor.skip(length)?,
                    _ => break,
                }
            }
        }
        Err(self.cursor.damaged("a row names a long string that is not there"))
    }

    /// Appends the strings of the column `name`. It gives `None` if one is not in the encoding.
    pub fn read(
        &mut self,
        cells: &Cells,
        name: &str,
        charset: &Charset,
        out: &mut TextColumn,
    ) -> Result<Option<()>> {
        let variable_bytes = match self.strings.version {
            117 => 4,
            119 | 121 => 3,
            _ => 2,
        };
        for start in cells.starts() {
            let (variable, row) = cells.rows[start..][..8].split_at(variable_bytes);
            let key = (cells.order.number(row), cells.order.number(variable));
            if let Some(view) = self.views.get(&key).or((key == (0, 0)).then_some(&0)) {
                out.views.push(*view);
                continue;
            }
            let (length, hint) = (self.find(key)?, "Leave the column out with `select()`.");
            if length > self.most_bytes {
                let reason =
                    format!("a value of `{name}` takes over a quarter of `keyplyr.memory`");
                return Err(self.cursor.refusal(Kind::Memory, &reason).hint(hint));
            }
            let value = self.cursor.bytes(length)?;
            let value = value.strip_suffix(&[0]).unwrap_or(value);
            if value.contains(&0) {
                let reason = format!("a value of `{name}` is binary, not text");
                return Err(self.cursor.refusal(Kind::Value, &reason).hint(hint));
            }
            if out.push_value(value, charset).is_none() {
                return Ok(None);
            }
            self.views.extend(out.views.last().map(|view| (key, *view)));
        }
        Ok(Some(()))
    }
}
