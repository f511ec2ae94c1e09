//! `nth()` in a sliding frame. With no frame, the planner makes it a `first()`.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::DataType;

use super::frame::Contents;
use super::paged::Paged;
use super::{Kernel, Setup, Transfer};
use crate::base::{Result, Run};
use crate::operate::definition::{Arguments, Definition};
use crate::operate::folds::{Cell, Cells, WantedRows};
use crate::operate::{Function, Sensitivity, function};
use crate::types::Type;

impl Definition for function::Nth {
    fn r_name(&self) -> &'static str {
        "nth"
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        Ok(args.first())
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::Arguments
    }

    fn mirrored(&self) -> Option<Function> {
        Some(Function::Nth { n: -self.n })
    }

    fn kernel(&self, setup: &Setup) -> Result<Option<Box<dyn Kernel>>> {
        Ok(setup.sliding(|_| FrameNth::new(self.n, &setup.signature.result, setup.run)))
    }
}

/// The frame's values in two parts, which meet at the one that is wanted.
struct FrameNth {
    n: i64,
    data: DataType,
    older: Paged<Cell>,
    newer: Paged<Cell>,
    /// Whether each row in the frame brought a value.
    counted: Paged<bool>,
}

impl FrameNth {
    fn new(n: i64, ty: &Type, run: &Arc<Run>) -> Self {
        let (older, newer, counted) = (Paged::new(run), Paged::new(run), Paged::new(run));
        Self { n, data: ty.data.clone(), older, newer, counted }
    }
}

impl Contents for FrameNth {
    type Entry = Option<Cell>;
    type Input = (Cells, WantedRows);
    type Answer = Cell;

    fn read(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        Ok((Cells::new(&args[0]), WantedRows::new(args.get(1))))
    }

    fn add(&self, entry: &mut Self::Entry, (cells, wanted): &Self::Input, row: usize) {
        *entry = wanted.has(row).then(|| cells.get(row));
    }

    fn admit(&mut self, entry: Self::Entry) -> Result<()> {
        self.counted.push_back(entry.is_some())?;
        entry.map_or(Ok(()), |cell| self.newer.push_back(cell))
    }

    fn evict(&mut self) -> Result<()> {
        if self.counted.pop_front()? == Some(true) && self.older.pop_front()?.is_none() {
            self.newer.pop_front()?;
        }
        Ok(())
    }

    fn clear(&mut self) {
        self.older.clear();
        self.newer.clear();
        self.counted.clear();
    }

    fn answer(&mut self) -> Result<Cell> {
        let (n, from_end) = (self.n.unsigned_abs() as usize, self.n < 0);
        while if from_end { self.newer.len() > n } else { self.older.len() < n } {
            let Some(cell) = self.newer.pop_front()? else { break };
            self.older.push_back(cell)?;
        }
        let (count, cell) = match from_end {
            true => (self.newer.len(), self.newer.front()),
            false => (self.older.len(), self.older.back()),
        };
        Ok(cell.filter(|_| count == n).cloned().unwrap_or_default())
    }

    fn column(&self, answers: &[Cell], _: &Run) -> Result<ArrayRef> {
        Cell::column(answers.iter(), &self.data)
    }

    fn transfer(&mut self, state: &mut Transfer) -> Result<()> {
        self.older.transfer(state)?;
        self.newer.transfer(state)?;
        self.counted.transfer(state)
    }
}
