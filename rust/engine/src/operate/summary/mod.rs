//! One row for each key: from rows in key order, or in two stages from rows in any order.

mod accumulator;
mod distinct;
mod gathered;
mod selection;

use std::sync::Arc;

use accumulator::{Accumulator, Membership, OfFold};
use arrow_array::{ArrayRef, UInt32Array};
use distinct::DistinctValues;
pub use gathered::summarise_batches;
use selection::Selection;

use super::folds::Cell;
use super::{Call, Form, Function, Signature};
use crate::base::{
    Assumption, Batch, Error, HeldBytes, Result, Run, Stream, array_bytes, flatten, stream_from,
};
use crate::key::{KeyIndex, KeyPlaces};
use crate::order::{KeyedBatch, KeyedStream};
use crate::types::Type;

/// Finished groups go out when they take this much.
const OUTPUT_BYTES: usize = 4 << 20;
/// A table that holds values gains nothing by growing past this, and would leave the cache.
const HELD_VALUE_BYTES: usize = 64 << 20;

/// An aggregate and the columns that it reads.
#[derive(Clone, Debug)]
pub struct Aggregate {
    /// The function, and its types.
    pub signature: Signature,
    /// The positions of the columns that it reads.
    pub args: Vec<usize>,
    /// What it reads.
    pub takes: Takes,
    /// What it makes.
    pub gives: Form,
    /// See [`Call::holds_values`].
    pub holds_values: bool,
}

/// What a row brings to an aggregate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    /// Its arguments.
    Values,
    /// A state, if it has one.
    States,
    /// The state in the last column if it has one, and otherwise its arguments.
    Either,
}

impl Aggregate {
    /// That of a call whose columns have these types and positions.
    pub fn new(call: &Call, types: &[Type], args: Vec<usize>) -> Result<Self> {
        let (signature, gives) = (call.signature(types)?, call.gives);
        let takes = match &call.states {
            None => Takes::Values,
            Some(states) if states.is_mixed => Takes::Either,
            Some(_) => Takes::States,
        };
        let holds_values = call.holds_values();
        Ok(Self { signature, args, takes, gives, holds_values })
    }

    /// Its result for each row alone.
    pub fn of_each_row(&self, batch: &Batch, run: &Run) -> Result<ArrayRef> {
        let (mut accumulator, groups) = (self.accumulator()?, Vec::from_iter(0..batch.rows as u32));
        let args = batch.select(&self.args).flat()?.columns;
        accumulator.add(&args, &Membership::Rows(&groups), batch.rows)?;
        accumulator.emit(batch.rows, run)
    }

    /// Whether it has a state that can travel in a column.
    pub fn has_state(&self) -> bool {
        self.accumulator().is_ok()
    }

    /// Whether that state is quick enough to write for two stages to be worth while.
    pub fn is_portable(&self) -> bool {
        Cell::is_plain(&self.signature.result.data) && self.has_state()
    }

    fn counts_distinct(&self) -> bool {
        self.signature.function == Function::Distinct
    }

    fn accumulator(&self) -> Result<Box<dyn Accumulator>> {
        match self.holds_values {
            true if self.counts_distinct() => Ok(Box::new(DistinctValues::new(self))),
            true => Ok(Box::new(Selection::new(self))),
            false => self.signature.with_fold(OfFold(self)),
        }
    }
}

/// Groups in the making.
struct Groups {
    aggregates: Vec<Aggregate>,
    accumulators: Vec<Box<dyn Accumulator>>,
    key_columns: Vec<usize>,
    keys: Vec<Batch>,
    count: usize,
    /// An estimate of what the keys take, with any values that states have copied.
    copied_bytes: usize,
}

impl Groups {
    fn new(keys: &[usize], aggregates: &[Aggregate]) -> Result<Self> {
        Ok(Self {
            accumulators: aggregates.iter().map(Aggregate::accumulator).collect::<Result<_>>()?,
            aggregates: aggregates.to_vec(),
            key_columns: keys.to_vec(),
            keys: Vec::new(),
            count: 0,
            copied_bytes: 0,
        })
    }

    fn bytes(&self) -> usize {
        self.copied_bytes + self.accumulators.iter().map(|it| it.bytes()).sum::<usize>()
    }

    /// Opens a group for each of the `new` rows, and adds all the rows to their groups.
    fn add(&mut self, batch: &Batch, new: &[u32], rows: &Membership) -> Result<()> {
        if !new.is_empty() {
            let keys = batch.select(&self.key_columns).take(&UInt32Array::from(new.to_vec()))?;
            let copying = self
                .aggregates
                .iter()
                .filter(|it| it.signature.result.data.primitive_width().is_none());
            let args = copying.filter_map(|it| batch.columns.get(*it.args.first()?));
            let copies: usize = args.map(|arg| array_bytes(arg.as_ref()) / batch.rows).sum();
            self.copied_bytes += keys.bytes() + new.len() * copies;
            self.count += new.len();
            self.keys.push(keys.compact());
        }
        for (accumulator, it) in self.accumulators.iter_mut().zip(&self.aggregates) {
            accumulator.add(&batch.select(&it.args).flat()?.columns, rows, self.count)?;
        }
        Ok(())
    }

    fn add_keyed(&mut self, KeyedBatch { batch, marks }: &KeyedBatch) -> Result<()> {
        let first = self.count - usize::from(!marks.continued().is_empty());
        let ends = marks.starts.iter().copied().filter(|&start| start > 0);
        let stretches: Vec<_> = (first as u32..).zip(ends.chain([batch.rows as u32])).collect();
        self.add(batch, &marks.starts, &Membership::Stretches(&stretches))
    }

    /// Removes the first `count` groups.
    fn emit(&mut self, count: usize, run: &Run) -> Result<Batch> {
        let mut columns = Vec::new();
        if !self.key_columns.is_empty() {
            let keys = Batch::concat(&self.keys)?;
            self.keys = vec![keys.slice(count..keys.rows).compact()];
            columns = keys.slice(0..count).columns;
        }
        for accumulator in &mut self.accumulators {
            columns.push(accumulator.emit(count, run)?);
        }
        (self.count, self.copied_bytes) = (self.count - count, 0);
        Ok(Batch::new(columns, count))
    }
}

/// The `keys` columns and then the aggregates, for each key of a stream. With no keys, there is
/// one row even if the stream has none. `step` has assumed that any values held fit in memory.
pub fn summarise(
    input: KeyedStream,
    keys: &[usize],
    aggregates: &[Aggregate],
    step: usize,
    run: &Arc<Run>,
) -> Result<Stream> {
    let (mut groups, mut input, run) = (Groups::new(keys, aggregates)?, Some(input), run.clone());
    let holds_values = aggregates.iter().any(|it| it.holds_values);
    let assumption = match aggregates.iter().any(Aggregate::counts_distinct) {
        true => Assumption::DistinctValuesFit,
        false => Assumption::FitsInMemory,
    };
    Ok(stream_from(move || {
        let mut _room = None;
        while let Some(keyed) = input.as_mut().and_then(Iterator::next).transpose()? {
            groups.add_keyed(&keyed)?;
            let is_full = groups.count > run.settings.batch_rows || groups.bytes() > OUTPUT_BYTES;
            let is_heavy = holds_values && groups.bytes() > run.working_bytes();
            if (is_full || is_heavy) && groups.count > 1 {
                return groups.emit(groups.count - 1, &run).map(Some);
            } else if is_heavy {
                _room = None;
                let room = run.pool.reserve(groups.bytes() - run.working_bytes());
                _room = Some(room.ok_or_else(|| Error::setback(step, assumption))?);
            }
        }
        if input.take().is_some() && groups.key_columns.is_empty() {
            groups.count = 1;
        }
        (groups.count > 0).then(|| groups.emit(groups.count, &run)).transpose()
    }))
}

/// The first of two stages: a hash table of states, emptied into the output whenever it is full.
/// A key may so appear many times, in input order, for [`summarise`] to merge. A `trial` names a
/// step and a number of rows: if the table fills before those with hardly a repeat, it gives up.
pub fn partial_summary(
    input: Stream,
    keys: &[usize],
    aggregates: &[Aggregate],
    mut trial: Option<(usize, usize)>,
    run: &Arc<Run>,
) -> Result<Stream> {
    let (mut groups, mut input, run) = (Groups::new(keys, aggregates)?, input.fuse(), run.clone());
    let selects = aggregates.iter().any(|it| it.holds_values && !it.counts_distinct());
    let most = run.working_bytes().min(if selects { HELD_VALUE_BYTES } else { 1 << 30 });
    Ok(flatten(move || {
        let (mut rows, trial, mut held) = (0, trial.take(), HeldBytes::default());
        let (mut index, mut places) = (KeyIndex::default(), KeyPlaces::within(most / 8));
        while groups.count == 0 || groups.bytes() + index.bytes() + places.bytes() <= most {
            let Some(batch) = input.next().transpose()? else {
                rows = usize::MAX;
                break;
            };
            rows += batch.rows;
            let (numbers, new) = places.insert(&batch.select(&groups.key_columns), &mut index)?;
            Membership::of(&numbers, |rows| groups.add(&batch, &new, rows))?;
            held.set(groups.bytes() + index.bytes());
        }
        drop((index, places));
        if let Some((step, _)) = trial.filter(|it| rows < it.1 && groups.count > rows / 4 * 3) {
            return Err(Error::setback(step, Assumption::KeysRepeat));
        }
        (groups.count > 0)
            .then(|| Ok(in_batches(groups.emit(groups.count, &run)?, &run)))
            .transpose()
    }))
}

fn in_batches(table: Batch, run: &Run) -> Stream {
    Box::new(table.chunks(run.settings.batch_rows).map(Ok))
}
