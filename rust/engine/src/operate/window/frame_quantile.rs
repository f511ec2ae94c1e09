//! A quantile in a sliding frame, from two heaps that meet at it.
//!
//! ```text
//! low: 1 2 4 [5]   high: [7] 8 9
//! ```
//!
//! A value that has left the frame stays in its heap until it surfaces or the heap is pruned. A
//! heap that outgrows its memory puts its deeper values away in a sorted run, and keeps the first.

use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;

use arrow_array::ArrayRef;
use serde::{Deserialize, Serialize};

use super::Transfer;
use super::frame::Contents;
use super::paged::Paged;
use crate::base::{Result, Run};
use crate::key::flip_bits;
use crate::operate::folds::{NumberColumn, Quantile, interpolate};
use crate::store::Store;

/// There may be hundreds of runs, each with its ends in memory.
const RUN_PAGE_BYTES: usize = 8 << 10;

/// A value and the number of its row, which makes it unique.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct HeapValue(i64, i64);

impl HeapValue {
    fn new(value: f64, row: i64) -> Self {
        Self(flip_bits(value.to_bits() as i64), row)
    }

    fn value(self) -> f64 {
        f64::from_bits(flip_bits(self.0) as u64)
    }

    /// The sample that stands for this one in the opposite order.
    fn inverted(self) -> Self {
        Self(!self.0, !self.1)
    }

    /// The number of the row, whether or not the sample is inverted.
    fn row(self) -> i64 {
        self.1.max(!self.1)
    }
}

/// Samples, greatest first. `gone` is always the number of rows that have left the frame.
struct Heap {
    /// Each sample, with the number of the run that it leads, if it leads one.
    near: BinaryHeap<(HeapValue, Option<u32>)>,
    /// The rest of each run, and its latest row.
    runs: HashMap<u32, (Paged<HeapValue>, i64)>,
    runs_made: u32,
    /// How many of the samples are in the frame.
    live: usize,
    prune_at: usize,
    capacity: usize,
    store: Store,
}

impl Heap {
    fn new(run: &Arc<Run>) -> Self {
        let capacity = (run.working_bytes() / 4 / size_of::<(HeapValue, Option<u32>)>()).max(4);
        let (near, runs, store) = (BinaryHeap::new(), HashMap::new(), Store::new(run));
        Self { near, runs, runs_made: 0, live: 0, prune_at: 0, capacity, store }
    }

    fn clear(&mut self) {
        self.near.clear();
        self.runs.clear();
        (self.live, self.prune_at) = (0, 0);
    }

    fn push(&mut self, sample: HeapValue, gone: i64) -> Result<()> {
        self.near.push((sample, None));
        self.live += 1;
        if self.near.len() > self.prune_at.max(self.capacity.min(32)) {
            self.prune(gone)
        } else {
            Ok(())
        }
    }

    fn top(&mut self, gone: i64) -> Result<Option<HeapValue>> {
        while self.near.peek().is_some_and(|(sample, _)| sample.row() < gone) {
            self.remove_first()?;
        }
        Ok(self.near.peek().map(|it| it.0))
    }

    /// Moves the greatest sample to a heap in the opposite order.
    fn give(&mut self, other: &mut Self, gone: i64) -> Result<()> {
        let sample = self.top(gone)?.expect("a heap lost a sample");
        self.remove_first()?;
        self.live -= 1;
        other.push(sample.inverted(), gone)
    }

    fn remove_first(&mut self) -> Result<()> {
        if let Some((_, Some(number))) = self.near.pop()
            && let Some((rest, _)) = self.runs.get_mut(&number)
        {
            match rest.pop_front()? {
                Some(next) => self.near.push((next, Some(number))),
                None => drop(self.runs.remove(&number)),
            }
        }
        Ok(())
    }

    fn prune(&mut self, gone: i64) -> Result<()> {
        self.runs.retain(|_, (_, latest)| *latest >= gone);
        self.near.retain(|(sample, run)| match run {
            Some(number) => self.runs.contains_key(number),
            None => sample.row() >= gone,
        });
        if self.near.len() - self.runs.len() > self.capacity / 2 {
            let mut kept = std::mem::take(&mut self.near).into_sorted_vec();
            let depth = kept.len() - self.capacity / 8;
            let deep = kept.extract_if(..depth, |(_, run)| run.is_none()).map(|it| it.0).collect();
            self.near = kept.into();
            self.add_run(deep)?;
        }
        self.prune_at = 2 * self.near.len();
        Ok(())
    }

    fn add_run(&mut self, mut ascending: Vec<HeapValue>) -> Result<()> {
        let latest = ascending.iter().map(|sample| sample.row()).max();
        let Some((first, latest)) = ascending.pop().zip(latest) else { return Ok(()) };
        let mut rest = Paged::in_store(self.store.clone(), RUN_PAGE_BYTES);
        rest.extend(ascending.into_iter().rev())?;
        self.runs_made = self.runs_made.wrapping_add(1);
        self.runs.insert(self.runs_made, (rest, latest));
        self.near.push((first, Some(self.runs_made)));
        Ok(())
    }
}

/// No sample in `low` is above any in `high`, which holds them inverted.
pub struct FrameQuantile {
    quantile: Quantile,
    low: Heap,
    high: Heap,
    /// The frame's values, oldest first. Missing values are NaN here, and in neither heap.
    values: Paged<f64>,
    gone: i64,
}

impl FrameQuantile {
    pub fn new(quantile: Quantile, run: &Arc<Run>) -> Self {
        Self {
            quantile,
            low: Heap::new(run),
            high: Heap::new(run),
            values: Paged::new(run),
            gone: 0,
        }
    }

    fn is_low(&mut self, sample: HeapValue) -> Result<bool> {
        Ok(Some(sample) <= self.low.top(self.gone)?)
    }
}

impl Contents for FrameQuantile {
    type Entry = f64;
    type Input = NumberColumn<f64>;
    type Answer = (Option<f64>, bool);

    fn read(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        self.quantile.values(&args[0])
    }

    fn add(&self, entry: &mut f64, input: &Self::Input, row: usize) {
        *entry = input.get(row).unwrap_or(f64::NAN);
    }

    fn admit(&mut self, value: f64) -> Result<()> {
        let sample = HeapValue::new(value, self.gone + self.values.len() as i64);
        self.values.push_back(value)?;
        if value.is_nan() {
            Ok(())
        } else if self.is_low(sample)? {
            self.low.push(sample, self.gone)
        } else {
            self.high.push(sample.inverted(), self.gone)
        }
    }

    fn evict(&mut self) -> Result<()> {
        if let Some(value) = self.values.pop_front()?.filter(|value| !value.is_nan()) {
            let is_low = self.is_low(HeapValue::new(value, self.gone))?;
            (if is_low { &mut self.low } else { &mut self.high }).live -= 1;
        }
        self.gone += 1;
        Ok(())
    }

    fn clear(&mut self) {
        self.low.clear();
        self.high.clear();
        self.values.clear();
    }

    fn answer(&mut self) -> Result<Self::Answer> {
        let (known, gone) = (self.low.live + self.high.live, self.gone);
        let index = self.quantile.index(known);
        while self.low.live < known.min(index as usize) {
            self.high.give(&mut self.low, gone)?;
        }
        while self.low.live > index as usize {
            self.low.give(&mut self.high, gone)?;
        }
        let above = self.high.top(gone)?.map(HeapValue::inverted);
        let between =
            |below: HeapValue| interpolate(index, below.value(), above.unwrap_or(below).value());
        Ok((self.low.top(gone)?.map(between), known < self.values.len()))
    }

    fn column(&self, answers: &[Self::Answer], _: &Run) -> Result<ArrayRef> {
        self.quantile.column(answers)
    }

    fn transfer(&mut self, state: &mut Transfer) -> Result<()> {
        let mut values = self.values.take_all()?;
        self.clear();
        state.value(&mut values)?;
        values.into_iter().try_for_each(|value| self.admit(value))
    }
}
