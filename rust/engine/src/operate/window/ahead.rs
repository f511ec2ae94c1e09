//! Kernels that take each row's value from a row that may be any distance ahead.

use std::sync::Arc;

use arrow_array::{ArrayRef, UInt32Array, new_null_array};
use arrow_schema::DataType;
use arrow_select::take::take;

use super::{Kernel, Setup, Transfer, ValueQueue};
use crate::base::{Batch, Result, Run};
use crate::operate::definition::{Arguments, Definition};
use crate::operate::folds::WantedRows;
use crate::operate::{Sensitivity, function};
use crate::order::Marks;
use crate::store::{Store, Stored};
use crate::types::Type;

/// The value in the next row, from the current one, where a condition holds.
pub struct NextWanted {
    /// The rows of the open key since the last such row.
    waiting: usize,
    missing: ArrayRef,
}

impl NextWanted {
    pub fn new(ty: &Type) -> Self {
        Self { waiting: 0, missing: new_null_array(&ty.data, 1) }
    }
}

impl Kernel for NextWanted {
    fn push(&mut self, args: &[ArrayRef], marks: &Marks, out: &mut ValueQueue) -> Result<()> {
        let wanted = WantedRows::new(args.get(1));
        match marks.continued().find(|&row| wanted.has(row)) {
            Some(row) => {
                out.push_repeated(args[0].slice(row, 1), vec![std::mem::take(&mut self.waiting)])?;
            }
            None if marks.starts.is_empty() => {}
            None => self.finish(out)?,
        }
        let (mut picks, mut open) = (vec![None; marks.rows], 0);
        for (rows, _) in marks.segments() {
            let mut next = None;
            for row in rows.clone().rev() {
                next = wanted.has(row).then_some(row as u32).or(next);
                picks[row] = next;
            }
            open = rows.start;
        }
        picks.truncate(open + picks[open..].partition_point(Option::is_some));
        self.waiting += marks.rows - picks.len();
        out.push(take(&args[0], &UInt32Array::from(picks), None)?)
    }

    fn finish(&mut self, out: &mut ValueQueue) -> Result<()> {
        out.push_repeated(self.missing.clone(), vec![std::mem::take(&mut self.waiting)])
    }

    fn transfer(&mut self, state: &mut Transfer) -> Result<()> {
        state.value(&mut self.waiting)
    }
}

impl Definition for function::Reverse {
    fn r_name(&self) -> &'static str {
        "rev"
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        Ok(args.first())
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::Rows
    }

    fn kernel(&self, setup: &Setup) -> Result<Option<Box<dyn Kernel>>> {
        Ok(Some(Box::new(Reverse::new(&setup.signature.result, setup.run))))
    }
}

struct Reverse {
    /// The values of the open key.
    open: Vec<Stored>,
    store: Store,
    data: DataType,
}

impl Reverse {
    fn new(ty: &Type, run: &Arc<Run>) -> Self {
        Self { open: Vec::new(), store: Store::new(run), data: ty.data.clone() }
    }
}

fn pick(column: &ArrayRef, rows: impl Iterator<Item = usize>) -> Result<ArrayRef> {
    Ok(take(column, &UInt32Array::from_iter_values(rows.map(|row| row as u32)), None)?)
}

impl Kernel for Reverse {
    fn push(&mut self, args: &[ArrayRef], marks: &Marks, out: &mut ValueQueue) -> Result<()> {
        let batch = Batch::new(args.to_vec(), marks.rows);
        if !marks.continued().is_empty() {
            self.open.push(self.store.put(&batch.slice(marks.continued()))?);
        }
        let Some(&last) = marks.starts.last() else { return Ok(()) };
        self.finish(out)?;
        let ended = marks.started().take(marks.starts.len() - 1);
        out.push(pick(&args[0], ended.flat_map(Iterator::rev))?)?;
        self.open.push(self.store.put(&batch.slice(last as usize..marks.rows))?);
        Ok(())
    }

    fn finish(&mut self, out: &mut ValueQueue) -> Result<()> {
        for stored in self.open.drain(..).rev() {
            let rows = stored.rows();
            out.defer(rows, move || pick(&stored.load()?.columns[0], (0..rows).rev()));
        }
        Ok(())
    }

    fn transfer(&mut self, state: &mut Transfer) -> Result<()> {
        let open = state.column(self.open.drain(..).map(|stored| stored.load()), &self.data)?;
        let batches = open.chunks(self.store.run.settings.batch_rows);
        self.open = batches.map(|batch| self.store.put(&batch)).collect::<Result<_>>()?;
        Ok(())
    }
}
