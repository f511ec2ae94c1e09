//! `n_distinct()` in a sliding frame, without the values themselves.
//!
//! Each row comes with how many rows back and ahead its value is next found. A row that joins adds
//! a value unless the one before is in the frame, and a row that leaves takes one away unless the
//! one after is. With no frame, the planner sorts or hashes the values.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};

use super::frame::Contents;
use super::paged::Paged;
use super::{Kernel, Setup, Transfer};
use crate::base::{Result, Run};
use crate::operate::definition::{Arguments, Definition};
use crate::operate::folds::{NumberColumn, WantedRows};
use crate::operate::{Frame, Sensitivity, function};
use crate::types::Type;

impl Definition for function::Distinct {
    fn r_name(&self) -> &'static str {
        "n_distinct"
    }

    fn arity(&self) -> RangeInclusive<usize> {
        1..=usize::MAX
    }

    fn takes_filter(&self, has_one: bool) -> bool {
        has_one
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        args.if_comparable(Type::COUNT)
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::None
    }

    fn kernel(&self, setup: &Setup) -> Result<Option<Box<dyn Kernel>>> {
        Ok(setup.sliding(|frame| FrameDistinct::new(frame, setup.run)))
    }
}

/// The distance to a row that there isn't, which is outside every frame.
const NEVER: u64 = u64::MAX;

struct FrameDistinct {
    evicts: bool,
    rows: u64,
    distinct: i64,
    /// For each row in the frame, the distance to the next with its value.
    onward: Paged<u64>,
}

impl FrameDistinct {
    fn new(frame: Frame, run: &Arc<Run>) -> Self {
        Self { evicts: !frame.is_from_start(), rows: 0, distinct: 0, onward: Paged::new(run) }
    }
}

impl Contents for FrameDistinct {
    /// The distances back and ahead. A row that doesn't count has 0, as if it repeated itself.
    type Entry = (u64, u64);
    type Input = (NumberColumn<i64>, NumberColumn<i64>, WantedRows);
    type Answer = i64;

    fn read(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        Ok((
            NumberColumn::integers(&args[0])?,
            NumberColumn::integers(&args[1])?,
            WantedRows::new(args.get(2)),
        ))
    }

    fn add(&self, entry: &mut Self::Entry, (back, ahead, wanted): &Self::Input, row: usize) {
        let distance = |to: &NumberColumn<i64>| to.get(row).map_or(NEVER, i64::unsigned_abs);
        if wanted.has(row) {
            *entry = (distance(back), distance(ahead));
        }
    }

    fn admit(&mut self, (back, ahead): Self::Entry) -> Result<()> {
        self.distinct += i64::from(back > self.rows);
        self.rows += 1;
        if self.evicts { self.onward.push_back(ahead) } else { Ok(()) }
    }

    fn evict(&mut self) -> Result<()> {
        self.rows -= 1;
        self.distinct -= i64::from(self.onward.pop_front()? > Some(self.rows));
        Ok(())
    }

    fn clear(&mut self) {
        (self.rows, self.distinct) = (0, 0);
        self.onward.clear();
    }

    fn answer(&mut self) -> Result<i64> {
        Ok(self.distinct)
    }

    fn column(&self, answers: &[i64], _: &Run) -> Result<ArrayRef> {
        Ok(Arc::new(Int64Array::from(answers.to_vec())))
    }

    fn transfer(&mut self, state: &mut Transfer) -> Result<()> {
        state.value(&mut self.rows)?;
        state.value(&mut self.distinct)?;
        self.onward.transfer(state)
    }
}
