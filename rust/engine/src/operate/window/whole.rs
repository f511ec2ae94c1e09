//! Aggregates that start at a key's first row: over all of the key, or up to each row.

use std::sync::Arc;

use arrow_array::{ArrayRef, UInt32Array};
use arrow_select::take::take;

use super::{Kernel, Transfer, ValueQueue};
use crate::base::{Result, Run};
use crate::operate::folds::Fold;
use crate::order::Marks;

/// Gives each row the aggregate of its whole key.
pub struct WholeKey<F: Fold> {
    fold: F,
    open: F::State,
    /// The rows of the open key that have no value yet.
    waiting: usize,
    run: Arc<Run>,
}

impl<F: Fold> WholeKey<F> {
    pub fn new(fold: F, run: &Arc<Run>) -> Self {
        Self { fold, open: F::State::default(), waiting: 0, run: run.clone() }
    }
}

impl<F: Fold> Kernel for WholeKey<F> {
    fn push(&mut self, args: &[ArrayRef], marks: &Marks, out: &mut ValueQueue) -> Result<()> {
        let input = self.fold.read(args)?;
        let (mut states, mut repeats) = (Vec::new(), Vec::new());
        for (rows, is_first) in marks.segments() {
            if is_first {
                let ended = std::mem::take(&mut self.open);
                if self.waiting > 0 {
                    states.push(ended);
                    repeats.push(std::mem::take(&mut self.waiting));
                }
            }
            self.waiting += rows.len();
            self.fold.add_rows(&mut self.open, &input, rows);
        }
        if self.fold.is_settled(&self.open) {
            states.push(self.open.clone());
            repeats.push(std::mem::take(&mut self.waiting));
        }
        out.push_repeated(self.fold.finish(&states, &self.run)?, repeats)
    }

    fn finish(&mut self, out: &mut ValueQueue) -> Result<()> {
        let value = self.fold.finish(std::slice::from_ref(&self.open), &self.run)?;
        out.push_repeated(value, vec![self.waiting])
    }

    fn transfer(&mut self, state: &mut Transfer) -> Result<()> {
        state.value(&mut self.open)?;
        state.value(&mut self.waiting)
    }
}

/// Gives each row the aggregate of its key so far.
pub struct Running<F: Fold> {
    fold: F,
    open: F::State,
    run: Arc<Run>,
}

impl<F: Fold> Running<F> {
    pub fn new(fold: F, run: &Arc<Run>) -> Self {
        Self { fold, open: F::State::default(), run: run.clone() }
    }
}

impl<F: Fold> Kernel for Running<F> {
    fn push(&mut self, args: &[ArrayRef], marks: &Marks, out: &mut ValueQueue) -> Result<()> {
        let input = self.fold.read(args)?;
        let mut states = Vec::with_capacity(marks.rows);
        for (rows, is_first) in marks.segments() {
            if is_first {
                self.open = F::State::default();
            }
            for row in rows {
                self.fold.add(&mut self.open, &input, row);
                states.push(self.open.clone());
            }
        }
        out.push(self.fold.finish(&states, &self.run)?)
    }

    fn transfer(&mut self, state: &mut Transfer) -> Result<()> {
        state.value(&mut self.open)
    }
}

/// As [`Running`], but only for the last row that each key has in a batch. Others get NA.
pub struct AtEnds<F: Fold>(Running<F>);

impl<F: Fold> AtEnds<F> {
    pub fn new(fold: F, run: &Arc<Run>) -> Self {
        Self(Running::new(fold, run))
    }
}

impl<F: Fold> Kernel for AtEnds<F> {
    fn push(&mut self, args: &[ArrayRef], marks: &Marks, out: &mut ValueQueue) -> Result<()> {
        let Running { fold, open, run } = &mut self.0;
        let (input, mut states) = (fold.read(args)?, Vec::new());
        for (rows, is_first) in marks.segments() {
            if is_first {
                *open = F::State::default();
            }
            fold.add_rows(open, &input, rows);
            states.push(open.clone());
        }
        out.push(at_ends(&fold.finish(&states, run)?, marks)?)
    }

    fn transfer(&mut self, state: &mut Transfer) -> Result<()> {
        self.0.transfer(state)
    }
}

/// A batch's column with one of these values in the last row of each key, and NA elsewhere.
pub fn at_ends(values: &ArrayRef, marks: &Marks) -> Result<ArrayRef> {
    let mut picks = vec![None; marks.rows];
    marks.segments().zip(0..).for_each(|((rows, _), key)| picks[rows.end - 1] = Some(key));
    Ok(take(values, &UInt32Array::from(picks), None)?)
}
