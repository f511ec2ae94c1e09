//! The order check, and the sort of the rows within a key.
//!
//! A batch is held until its last key ends, since a later row of that key may sort before it.
//! Batches that prove to be in order pass through untouched. A key too long to hold is let
//! through if it has been in order so far, and otherwise goes through the external sort.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef};

use super::keyed::{KeyedBatch, KeyedStream, Marks, without_marks};
use super::neighbours::Neighbours;
use super::ranged::KeyRange;
use super::sorter::Sorter;
use crate::base::{
    Assumption, Batch, Error, Result, Run, Stream, as_coded, bare_codes, is_same_dictionary,
    no_rows, non_empty,
};
use crate::key::{KeyColumn, Keys, Presorted, SortKey, sort_order};
use crate::scan::LastRead;
use crate::store::Store;

/// A larger dictionary, as a whole data frame has, is too dear for each task to look through.
const MOST_ENTRIES: usize = 1 << 18;

/// The order wanted of a stream, and the order that it claims.
#[derive(Clone, Debug, Default)]
pub struct OrderCheck {
    /// The full order wanted.
    pub keys: Vec<SortKey>,
    /// How many of `keys` the stream claims to be sorted by.
    pub sorted_columns: usize,
    /// How many of `keys` make a group.
    pub group_columns: usize,
    /// The bytes of one key to hold before it counts as long.
    pub hold_bytes: usize,
    /// Whether a long key may be let through. If it then turns out of order the run starts
    /// again with this off; in return, sorted input never spills.
    pub trust_long_keys: bool,
    /// For the runs of a merge, whether to leave them unmerged, in batches that hold whole keys.
    pub gathers_keys: bool,
    /// For the runs of a merge, the keys that its reader sorts by after `keys`. The merge does as
    /// much of that as it can while it has the rows in hand.
    pub finer_keys: Vec<SortKey>,
    /// The step of the plan that made the claim.
    pub step: usize,
}

/// Checks that `input` is in `range` and sorted as it claims, and completes its order.
pub fn check_order(
    input: Stream,
    spec: OrderCheck,
    range: &KeyRange,
    last_read: &LastRead,
    run: &Arc<Run>,
) -> KeyedStream {
    let mut stage = Checker::new(input, spec, range, last_read, run);
    Box::new(std::iter::from_fn(move || stage.next().transpose()))
}

/// The same without marks, which for one key is quicker.
pub fn check_run(
    input: Stream,
    spec: OrderCheck,
    range: &KeyRange,
    last_read: &LastRead,
    run: &Arc<Run>,
) -> Stream {
    let (&[key], 1) = (&spec.keys[..], spec.sorted_columns) else {
        return without_marks(check_order(input, spec, range, last_read, run));
    };
    let mut checker = Checker::new(no_rows(), spec, range, last_read, run);
    Box::new(non_empty(input).map(move |batch| {
        let batch = batch?;
        match KeyColumn::new(&batch.columns[key.column], key)?.is_plainly_sorted() {
            true => checker.check(&ends_of(&batch)?, batch.rows)?,
            false => checker.check(&batch, batch.rows)?,
        };
        Ok(batch)
    }))
}

/// The first row and the last.
fn ends_of(batch: &Batch) -> Result<Batch> {
    batch.take(&vec![0, batch.rows as u32 - 1].into())
}

/// A batch, with its marks if it is as it was surveyed.
type Held = (Batch, Option<Marks>);

enum Ready {
    Batch(Held),
    Sorted(Stream),
}

enum LongKey {
    No,
    Trusted,
    Sorting(Box<Sorter>),
}

struct Checker {
    input: Option<Stream>,
    spec: OrderCheck,
    range: KeyRange,
    last_read: LastRead,
    run: Arc<Run>,
    last_in: Option<Keys>,
    last_out: Option<Batch>,
    /// The first key's latest dictionary, and whether it ascends.
    dictionary: Option<(ArrayRef, bool)>,
    held: Vec<Held>,
    /// The size of the held batches that are all of the open key.
    held_bytes: usize,
    held_is_sorted: bool,
    open_is_sorted: bool,
    long_key: LongKey,
    ready: VecDeque<Ready>,
}

impl Checker {
    fn new(
        input: Stream,
        spec: OrderCheck,
        range: &KeyRange,
        last_read: &LastRead,
        run: &Arc<Run>,
    ) -> Self {
        Self {
            input: Some(input),
            spec,
            range: range.clone(),
            last_read: last_read.clone(),
            run: run.clone(),
            last_in: None,
            last_out: None,
            dictionary: None,
            held: Vec::new(),
            held_bytes: 0,
            held_is_sorted: true,
            open_is_sorted: true,
            long_key: LongKey::No,
            ready: VecDeque::new(),
        }
    }

    fn next(&mut self) -> Result<Option<KeyedBatch>> {
        loop {
            match self.ready.pop_front() {
                Some(Ready::Batch(held)) => return self.mark(held).map(Some),
                Some(Ready::Sorted(mut rest)) => {
                    if let Some(batch) = rest.next().transpose()? {
                        self.ready.push_front(Ready::Sorted(rest));
                        return self.mark((batch, None)).map(Some);
                    }
                }
                None => match self.input.as_mut().map(Iterator::next) {
                    None => return Ok(None),
                    Some(Some(batch)) => self.accept(batch?)?,
                    Some(None) => {
                        self.input = None;
                        self.release()?;
                    }
                },
            }
        }
    }

    fn mark(&mut self, (batch, marks): Held) -> Result<KeyedBatch> {
        let previous = self.last_out.replace(batch.clone());
        let marks = match marks {
            Some(marks) => marks,
            None => {
                let last_row = |batch: Batch| batch.slice(batch.rows - 1..batch.rows);
                let previous = previous.map(|batch| Keys::new(&last_row(batch), &self.spec.keys));
                let keys = Keys::new(&batch, &self.spec.keys)?;
                Neighbours::new(&keys, previous.transpose()?.as_ref(), 0, self.spec.group_columns)
                    .marks
            }
        };
        Ok(KeyedBatch { batch, marks })
    }

    /// The batch with its first key as plain codes, if those are in the order of their values, as
    /// they are in a sorted file.
    fn with_ordered_codes(&mut self, batch: &Batch) -> Result<Option<Batch>> {
        let first = self.spec.keys.first().map(|key| key.column);
        let Some((at, codes)) = first.and_then(|at| Some((at, as_coded(&batch.columns[at])?)))
        else {
            return Ok(None);
        };
        if codes.values().len() > MOST_ENTRIES {
            return Ok(None);
        }
        if !self.dictionary.as_ref().is_some_and(|it| is_same_dictionary(&it.0, codes.values())) {
            let entries =
                Keys::of_groups(std::slice::from_ref(codes.values()), codes.values().len())?;
            let seen = (entries.rows > 0).then(|| Neighbours::new(&entries, None, 1, 1));
            let ascends = seen
                .is_some_and(|it| it.broken_at.is_none() && it.marks.starts.len() == entries.rows);
            self.dictionary = Some((codes.values().clone(), ascends));
        }
        let mut batch = batch.clone();
        batch.columns[at] = bare_codes(codes);
        Ok(self.dictionary.as_ref().filter(|it| it.1).map(|_| batch))
    }

    /// Looks at a batch of so many `rows`, or at its ends.
    fn check(&mut self, batch: &Batch, rows: usize) -> Result<Neighbours> {
        let stand_in = self.with_ordered_codes(batch)?;
        let keys = Keys::new(stand_in.as_ref().unwrap_or(batch), &self.spec.keys)?;
        // True keys, which start with the first row and end with the last.
        let ends = match stand_in {
            Some(_) => Keys::new(&ends_of(batch)?, &self.spec.keys)?,
            None => keys.clone(),
        };
        let OrderCheck { sorted_columns, group_columns, .. } = self.spec;
        let edge = self.last_in.as_ref().map(|last| (last, &ends));
        let survey = Neighbours::of_stand_ins(&keys, edge, sorted_columns, group_columns);
        let is_outside = |&(end, _): &(usize, usize)| {
            ends.columns.first().is_some_and(|first| !self.range.contains(&first.point(end)))
        };
        let outside = || [(0, 0), (ends.rows - 1, rows - 1)].into_iter().find(is_outside);
        if let Some(row) = survey.broken_at.or_else(|| outside().map(|(_, row)| row)) {
            let place = self.last_read.describe(row);
            let message = format!("A key is out of order{place}.");
            return Err(Error {
                message,
                ..Error::setback(self.spec.step, Assumption::KeysInOrder)
            });
        }
        self.last_in = Some(ends);
        Ok(survey)
    }

    fn accept(&mut self, batch: Batch) -> Result<()> {
        if batch.rows == 0 {
            return Ok(());
        }
        let Neighbours { lead_starts, descents, marks, .. } = self.check(&batch, batch.rows)?;
        if self.spec.sorted_columns == self.spec.keys.len() {
            self.ready.push_back(Ready::Batch((batch, Some(marks))));
            return Ok(());
        }
        // The open key goes on for the first `head` rows.
        let head = lead_starts.first().unwrap_or(batch.rows);
        let head_is_sorted = descents.first().is_none_or(|row| row >= head);
        if matches!(self.long_key, LongKey::Trusted) && !head_is_sorted {
            return Err(Error::setback(self.spec.step, Assumption::LongKeysInOrder));
        }
        self.open_is_sorted &= head_is_sorted;
        self.held_is_sorted &= head_is_sorted;
        if head == batch.rows {
            return self.extend_open_key((batch, Some(marks)));
        }
        let rest = if self.held_is_sorted || head == 0 {
            (batch, Some(marks))
        } else {
            self.held.push((batch.slice(0..head), None));
            (batch.slice(head..batch.rows), None)
        };
        self.release()?;
        self.held.push(rest);
        self.held_is_sorted = descents.last().is_none_or(|row| row < head);
        self.open_is_sorted = descents.last() < lead_starts.last();
        Ok(())
    }

    fn extend_open_key(&mut self, (batch, marks): Held) -> Result<()> {
        self.held_bytes += batch.footprint() + batch.rows;
        self.held.push((batch.compact(), marks));
        if matches!(self.long_key, LongKey::No) && self.held_bytes <= self.spec.hold_bytes {
            return Ok(());
        }
        if self.open_is_sorted && self.spec.trust_long_keys {
            self.release()?;
            self.long_key = LongKey::Trusted;
            return Ok(());
        }
        if !matches!(self.long_key, LongKey::Sorting(_)) {
            let sorter = Sorter::new(self.spec.keys.clone(), Store::new(&self.run));
            self.long_key = LongKey::Sorting(Box::new(sorter));
        }
        self.held_is_sorted = false;
        self.feed_sorter()
    }

    fn feed_sorter(&mut self) -> Result<()> {
        if let LongKey::Sorting(sorter) = &mut self.long_key {
            self.held.drain(..).try_for_each(|(batch, _)| sorter.push(batch))?;
        }
        Ok(())
    }

    /// Passes on all that is held, sorted.
    fn release(&mut self) -> Result<()> {
        self.feed_sorter()?;
        let held = std::mem::take(&mut self.held);
        if let LongKey::Sorting(sorter) = std::mem::replace(&mut self.long_key, LongKey::No) {
            self.ready.push_back(Ready::Sorted(sorter.into_stream()?));
        } else if self.held_is_sorted {
            self.ready.extend(held.into_iter().map(Ready::Batch));
        } else {
            let rows = Batch::concat(&held.into_iter().map(|held| held.0).collect::<Vec<_>>())?;
            let presorted = Presorted::ByColumns(self.spec.sorted_columns);
            let order = sort_order(&Keys::new(&rows, &self.spec.keys)?, presorted);
            let batches = rows.take(&order)?.chunks(2 * self.run.settings.batch_rows);
            self.ready.extend(batches.map(|batch| Ready::Batch((batch, None))));
        }
        (self.held_bytes, self.held_is_sorted) = (0, true);
        Ok(())
    }
}
