//! The stable merge of sorted runs.
//!
//! It works by batches, not by rows. Each run has some rows in hand, and the least of their last
//! keys is the frontier: nothing yet to be read sorts before it. The rows up to the frontier are
//! put end to end and handed to the sort, which moves equal keys together.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::UInt32Array;

use super::check::{OrderCheck, check_run};
use super::ranged::{KeyRange, Ranged};
use crate::base::{Assumption, Batch, Error, Part, Reservation, Result, Run, Stream, stream_from};
use crate::key::{Keys, RunSorter, SortKey};
use crate::scan::LastRead;
use crate::store::{Spool, Store};

/// A sorted run that hasn't been opened yet.
pub struct MergeInput {
    /// Opens it.
    pub open: Part,
    /// The memory that it holds while open, with one batch.
    pub bytes: usize,
}

/// The size of the blocks in which runs are kept: small enough to merge hundreds at once.
pub(super) fn block_bytes(run: &Run) -> usize {
    (run.working_bytes() / 2048).clamp(16 << 10, 64 << 10).min(run.working_bytes() / 4)
}

/// How many of this batch's rows fill `bytes`, up to a full batch.
pub(super) fn rows_within(bytes: usize, batch: &Batch, run: &Run) -> usize {
    let row_bytes = batch.bytes().div_ceil(batch.rows.max(1)).max(1);
    (bytes / row_bytes).clamp(1, run.settings.batch_rows)
}

/// Merges runs. Rows with equal keys come in the order of their runs. If the runs can't all be
/// open at once, neighbours are first merged into longer ones.
pub fn merge(inputs: Vec<MergeInput>, keys: &[SortKey], run: &Arc<Run>) -> Result<Stream> {
    merge_at_once(few_enough(inputs, keys, run)?, keys, run)
}

/// Runs that can be open at once, and what they take from the pool to be so.
type Openable = (Vec<MergeInput>, Option<Reservation>);

/// A merge in two passes takes about so many times as long as in one.
const TWO_PASS_COST: usize = 4;

/// What a merge may hold without asking the pool: its thread's share, and that of idle ones.
fn allowance(run: &Run) -> usize {
    2 * run.working_bytes() * run.settings.threads / run.busy_threads()
}

/// What a merge takes from the pool to have runs of these sizes open at once.
pub(super) fn pool_bytes(runs: impl IntoIterator<Item = usize>, run: &Run) -> usize {
    runs.into_iter().sum::<usize>().saturating_sub(allowance(run))
}

/// The most ranges to cut a table into, if leaving some threads idle lets the others merge in one
/// pass, and that is the quicker way.
pub fn ranges_that_fit(table: &Ranged, run: &Run) -> Option<usize> {
    let (threads, own) = (run.settings.threads, allowance(run));
    let fit = (run.pool.free() + threads * own) / (table.pool_bytes + own);
    (fit < threads && fit * TWO_PASS_COST >= threads).then_some(fit)
}

fn few_enough(mut inputs: Vec<MergeInput>, keys: &[SortKey], run: &Arc<Run>) -> Result<Openable> {
    let allowance = allowance(run);
    loop {
        let excess = pool_bytes(inputs.iter().map(|input| input.bytes), run);
        let is_fair = excess <= run.pool.size() / run.busy_threads();
        let room = if is_fair { run.pool.reserve(excess) } else { None };
        if room.is_some() || inputs.len() <= 2 {
            return Ok((inputs, room));
        }
        let store = Store::new(run);
        let mut rest = std::mem::take(&mut inputs).into_iter().peekable();
        while rest.peek().is_some() {
            let (mut group, mut bytes) = (Vec::new(), 0);
            while let Some(input) =
                rest.next_if(|x| group.len() < 2 || bytes + x.bytes <= allowance)
            {
                bytes += input.bytes;
                group.push(input);
            }
            inputs.push(keep(merge_at_once((group, None), keys, run)?, &store)?);
        }
    }
}

/// Merges a range of runs that only seem to be sorted, checking each against `each_run`. A lone
/// run is left for the consumer to check, if the first key is all that it is to be sorted by.
pub fn merge_checked(
    inputs: Vec<MergeInput>,
    each_run: &OrderCheck,
    range: &KeyRange,
    last_read: &LastRead,
    run: &Arc<Run>,
) -> Result<Stream> {
    if inputs.len() == 1 && each_run.keys.len() == 1 && !each_run.gathers_keys {
        return merge(inputs, &each_run.keys, run);
    }
    let checked = |MergeInput { open, bytes }| {
        let (spec, range, last_read, run) =
            (each_run.clone(), range.clone(), last_read.clone(), run.clone());
        let open = move || Ok(check_run(open()?, spec, &range, &last_read, &run));
        MergeInput { open: Box::new(open), bytes }
    };
    let (inputs, keys) = (inputs.into_iter().map(checked).collect(), &each_run.keys);
    if !each_run.gathers_keys && each_run.finer_keys.is_empty() {
        return merge(inputs, keys, run);
    }
    let (mut merge, step) = (Merge::new(few_enough(inputs, keys, run)?, keys, run)?, each_run.step);
    if each_run.gathers_keys {
        return Ok(stream_from(move || merge.whole_keys(step)));
    }
    merge.finer_keys.clone_from(&each_run.finer_keys);
    Ok(stream_from(move || merge.next()))
}

/// The merge of tables that each hold about so many `bytes` while they are open.
pub fn merge_ranges(
    tables: Vec<Ranged>,
    each_run: OrderCheck,
    bytes: usize,
    run: &Arc<Run>,
) -> Ranged {
    let run = run.clone();
    Ranged::of_all(tables, move |tables, range, last_read| {
        let input = |table: &Ranged| {
            let (open, range, last_read) = (table.open.clone(), range.clone(), last_read.clone());
            MergeInput { open: Box::new(move || open(&range, &last_read)), bytes }
        };
        merge_checked(tables.iter().map(input).collect(), &each_run, range, last_read, &run)
    })
}

fn keep(stream: Stream, store: &Store) -> Result<MergeInput> {
    let (mut spool, mut largest) = (Spool::in_store(store.clone()), 0);
    for batch in stream {
        let batch = batch?;
        let rows = rows_within(block_bytes(&store.run), &batch, &store.run);
        for block in batch.chunks(rows) {
            largest = largest.max(block.bytes());
            spool.push_stored(&block)?;
        }
    }
    Ok(MergeInput {
        open: Box::new(|| Ok(spool.into_stream())),
        bytes: MergeInput::bytes_for(largest),
    })
}

impl MergeInput {
    /// The memory that a merge needs for a run whose batches are this large: the rows in hand,
    /// their copy and the sort's items.
    pub fn bytes_for(batch_bytes: usize) -> usize {
        4 * batch_bytes
    }
}

fn merge_at_once((mut inputs, room): Openable, keys: &[SortKey], run: &Arc<Run>) -> Result<Stream> {
    if inputs.len() == 1 {
        return (inputs.remove(0).open)();
    }
    let mut merge = Merge::new((inputs, room), keys, run)?;
    Ok(stream_from(move || merge.next()))
}

struct Cursor {
    input: Option<Stream>,
    held: VecDeque<(Batch, Keys)>,
    /// The rows of the first held batch that have gone out.
    taken: usize,
    /// Half a batch. With that much of every run in hand, a step takes many rows from each.
    wanted: usize,
}

impl Cursor {
    fn top_up(&mut self, keys: &[SortKey]) -> Result<()> {
        while self.input.is_some()
            && self.held.iter().map(|held| held.0.rows).sum::<usize>() - self.taken < self.wanted
        {
            self.read(keys)?;
        }
        Ok(())
    }

    fn read(&mut self, keys: &[SortKey]) -> Result<()> {
        match self.input.as_mut().and_then(Iterator::next).transpose()? {
            None => self.input = None,
            Some(batch) if batch.rows == 0 => {}
            Some(batch) => {
                self.wanted = batch.rows.div_ceil(2);
                let keys = Keys::new(&batch, keys)?;
                self.held.push_back((batch, keys));
            }
        }
        Ok(())
    }

    /// Moves the rows before the last row of `frontier`, or all if there is none, to `out`.
    fn take(&mut self, frontier: Option<&Keys>, with_ties: bool, out: &mut Vec<Batch>) {
        while let Some((batch, keys)) = self.held.front() {
            let end = frontier.map_or(batch.rows, |to| keys.rows_up_to(to, to.rows - 1, with_ties));
            if end > self.taken {
                out.push(batch.slice(self.taken..end));
                self.taken = end;
            }
            if end < batch.rows {
                break;
            }
            self.held.pop_front();
            self.taken = 0;
        }
    }
}

struct Merge {
    cursors: Vec<Cursor>,
    keys: Vec<SortKey>,
    /// Each step is sorted by these too.
    finer_keys: Vec<SortKey>,
    is_finer_of_use: bool,
    steps: usize,
    sorter: RunSorter,
    run: Arc<Run>,
    /// The rows of the last step, and the order of those that have yet to go out.
    sorted: Option<(Batch, UInt32Array)>,
    _room: Option<Reservation>,
}

impl Merge {
    fn new((inputs, room): Openable, keys: &[SortKey], run: &Arc<Run>) -> Result<Self> {
        let cursor = |input: MergeInput| {
            Ok(Cursor { input: Some((input.open)()?), held: VecDeque::new(), taken: 0, wanted: 1 })
        };
        let cursors = inputs.into_iter().map(cursor).collect::<Result<_>>()?;
        let (keys, run, (finer_keys, sorter, sorted)) =
            (keys.to_vec(), run.clone(), Default::default());
        let (is_finer_of_use, steps) = (false, 0);
        Ok(Self {
            cursors,
            keys,
            finer_keys,
            is_finer_of_use,
            steps,
            sorter,
            run,
            sorted,
            _room: room,
        })
    }

    fn next(&mut self) -> Result<Option<Batch>> {
        self.run.check()?;
        if self.sorted.is_none() {
            let mut stretches = self.advance()?;
            if stretches.len() <= 1 {
                return Ok(stretches.pop());
            }
            let rows = Batch::concat(&stretches)?;
            drop(stretches);
            let order = self.order_of(&rows)?;
            self.sorted = Some((rows, order));
        }
        let Some((rows, order)) = self.sorted.take() else { return Ok(None) };
        let count = order.len().min(self.run.settings.batch_rows);
        let batch = rows.take(&order.slice(0, count))?;
        self.sorted =
            (count < order.len()).then(|| (rows, order.slice(count, order.len() - count)));
        Ok(Some(batch))
    }

    /// The order of a step's rows. Runs are often in the order of the finer keys already, as files
    /// for each month are, so now and then a step shows whether sorting by those is of any use.
    fn order_of(&mut self, rows: &Batch) -> Result<UInt32Array> {
        const TRIED_EVERY: usize = 32;
        let is_trial = self.steps.is_multiple_of(TRIED_EVERY) && !self.finer_keys.is_empty();
        self.steps += 1;
        let mut order = |finer: &[SortKey]| -> Result<_> {
            Ok(self.sorter.order(&Keys::new(rows, &[&self.keys, finer].concat())?))
        };
        let found = order(if is_trial || self.is_finer_of_use { &self.finer_keys } else { &[] })?;
        if is_trial {
            self.is_finer_of_use = found != order(&[])?;
        }
        Ok(found)
    }

    /// Reads on, and gives the run whose last key in hand is least, with its keys. `None` if every
    /// run has been read to its end.
    fn frontier(&mut self) -> Result<Option<(usize, Keys)>> {
        self.cursors.iter_mut().try_for_each(|cursor| cursor.top_up(&self.keys))?;
        self.cursors.retain(|cursor| !cursor.held.is_empty());
        let unfinished = self.cursors.iter().enumerate().filter(|(_, c)| c.input.is_some());
        Ok(unfinished
            .filter_map(|(at, cursor)| Some((at, &cursor.held.back()?.1)))
            .min_by(|(_, a), (_, b)| a.compare(a.rows - 1, b, b.rows - 1))
            .map(|(at, keys)| (at, keys.clone())))
    }

    /// All the rows of the next few keys, in the order of their runs and not sorted. `step` has
    /// assumed that no key is too long for that.
    fn whole_keys(&mut self, step: usize) -> Result<Option<Batch>> {
        loop {
            self.run.check()?;
            let (frontier, mut stretches) = (self.frontier()?, Vec::new());
            let keys = frontier.as_ref().map(|(_, keys)| keys);
            self.cursors.iter_mut().for_each(|cursor| cursor.take(keys, false, &mut stretches));
            let Some((owner, _)) = frontier.filter(|_| stretches.is_empty()) else {
                return (!stretches.is_empty()).then(|| Batch::concat(&stretches)).transpose();
            };
            self.cursors[owner].read(&self.keys)?;
            let held = self.cursors.iter().flat_map(|cursor| cursor.held.iter().skip(2));
            if held.map(|(batch, _)| batch.bytes()).sum::<usize>() > self.run.working_bytes() / 4 {
                return Err(Error::setback(step, Assumption::LongKeysInOrder));
            }
        }
    }

    /// The rows up to the next frontier, in the order of their runs. None means the end.
    fn advance(&mut self) -> Result<Vec<Batch>> {
        let frontier = self.frontier()?;
        let mut stretches = Vec::new();
        if self.is_finer_of_use {
            // A key that two steps share may have to be sorted again.
            let keys = frontier.as_ref().map(|(_, keys)| keys);
            self.cursors.iter_mut().for_each(|cursor| cursor.take(keys, false, &mut stretches));
            if !stretches.is_empty() {
                return Ok(stretches);
            }
        }
        for (at, cursor) in self.cursors.iter_mut().enumerate() {
            // The run at the frontier may hold more of that key, which later runs must wait for.
            let with_ties = frontier.as_ref().is_some_and(|(owner, _)| at <= *owner);
            cursor.take(frontier.as_ref().map(|(_, keys)| keys), with_ties, &mut stretches);
        }
        Ok(stretches)
    }
}
