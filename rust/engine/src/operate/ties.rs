//! Counting tied rows and missing keys, and finding whether a result depends on a tie.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::{Batch, Counter, Result};
use crate::key::Keys;
use crate::order::{KeyedBatch, KeyedStream, Marks};

/// What one keyed step has seen.
#[derive(Debug, Default)]
pub struct Tally {
    /// Rows that tie with the row before.
    pub ties: Counter,
    /// Rows with a missing key.
    pub missing_keys: Counter,
    /// Whether the result would change if some tied rows changed places.
    pub ties_matter: AtomicBool,
}

/// The columns in which a difference between tied rows matters.
#[derive(Clone, Debug, Default)]
pub struct TieWatch {
    /// Wherever the rows are.
    pub anywhere: Vec<usize>,
    /// If the rows are the first of their key.
    pub first: Vec<usize>,
    /// If the rows are the last of their key.
    pub last: Vec<usize>,
    /// If only so many of a key's first rows are kept, ties among the others are not seen. Some
    /// strategies drop those rows before they sort.
    pub limit: Option<usize>,
}

/// Whether each of `rows` differs in these columns from the row above, which for row 0 is the
/// last of `previous`. Nested values are taken to differ.
fn differences(
    batch: &Batch,
    previous: &Batch,
    columns: &[usize],
    rows: &[u32],
) -> Result<Vec<bool>> {
    if columns.iter().any(|&at| batch.columns[at].data_type().is_nested()) {
        return Ok(vec![true; rows.len()]);
    }
    let keys = Keys::of_columns(batch, columns)?;
    let before = Keys::of_columns(previous, columns)?;
    let differs = |&row: &u32| match row as usize {
        0 => keys.compare(0, &before, before.rows - 1).is_ne(),
        row => keys.compare(row, &keys, row - 1).is_ne(),
    };
    Ok(rows.iter().map(differs).collect())
}

#[derive(Default)]
struct Watcher {
    columns: TieWatch,
    previous: Option<Batch>,
    /// Whether the last row seen is its key's first row, or ties with it.
    at_key_start: bool,
    /// Whether the rows that tie with the last row seen differ in the `last` columns.
    tail_differs: bool,
    /// The rows that the last key has had.
    open_rows: usize,
    /// Whether the last row seen ties with one that is within the limit.
    is_tail_kept: bool,
}

impl Watcher {
    /// Leaves the ties of rows that are within the `limit`, or tie with one that is.
    fn narrow(&mut self, marks: &mut Marks, limit: usize) {
        let Marks { ties, starts, rows, .. } = marks;
        let (mut started, mut follows) = (0, self.is_tail_kept.then_some(0));
        ties.retain(|&row| {
            started += starts[started..].iter().take_while(|&&start| start < row).count();
            let above = match started {
                0 => self.open_rows + row as usize,
                _ => (row - starts[started - 1]) as usize,
            };
            let is_kept = above <= limit || follows == Some(row);
            follows = is_kept.then_some(row + 1);
            is_kept
        });
        self.is_tail_kept = follows == Some(*rows as u32);
        self.open_rows = marks.open_rows(self.open_rows);
    }

    /// Whether this batch shows that a tie matters.
    fn look(&mut self, KeyedBatch { batch, marks }: &KeyedBatch) -> Result<bool> {
        let previous = self.previous.replace(batch.clone()).unwrap_or_else(|| batch.clone());
        let is_start = |row: u32| marks.starts.binary_search(&row).is_ok();
        let differ = |columns: &[usize]| differences(batch, &previous, columns, &marks.ties);
        let mut matters = self.tail_differs && is_start(0);
        let (mut at_key_start, mut tail_differs) = (is_start(marks.rows as u32 - 1), false);
        if !marks.ties.is_empty() {
            matters |= differ(&self.columns.anywhere)?.contains(&true);
            let (first, last) = (differ(&self.columns.first)?, differ(&self.columns.last)?);
            let mut at = 0;
            for tied in marks.ties.chunk_by(|a, b| a + 1 == *b) {
                let (span, end) = (at..at + tied.len(), tied[0] + tied.len() as u32);
                let leads = if tied[0] == 0 { self.at_key_start } else { is_start(tied[0] - 1) };
                let trails =
                    last[span.clone()].contains(&true) || (tied[0] == 0 && self.tail_differs);
                matters |= (leads && first[span].contains(&true)) || (trails && is_start(end));
                if end as usize == marks.rows {
                    (at_key_start, tail_differs) = (leads, trails);
                }
                at += tied.len();
            }
        }
        (self.at_key_start, self.tail_differs) = (at_key_start, tail_differs);
        Ok(matters)
    }
}

/// Passes a stream through, and keeps its tally.
pub fn watch(mut input: KeyedStream, columns: TieWatch, tally: Arc<Tally>) -> KeyedStream {
    let is_watching =
        !(columns.anywhere.is_empty() && columns.first.is_empty() && columns.last.is_empty());
    let mut watcher = Watcher { columns, ..Watcher::default() };
    let mut next = move || {
        let Some(mut keyed) = input.next().transpose()? else {
            tally.ties_matter.fetch_or(watcher.tail_differs, Relaxed);
            return Ok(None);
        };
        if let Some(limit) = watcher.columns.limit {
            watcher.narrow(&mut keyed.marks, limit);
        }
        tally.ties.add(keyed.marks.ties.len());
        tally.missing_keys.add(keyed.marks.missing);
        if is_watching && !tally.ties_matter.load(Relaxed) && watcher.look(&keyed)? {
            tally.ties_matter.store(true, Relaxed);
        }
        Ok(Some(keyed))
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}
