//! An aggregate of only the rows that meet a condition, as in `sum(x[keep])`.

use std::ops::Range;

use arrow_array::ArrayRef;

use super::{Fold, ShortFrames, WantedRows};
use crate::base::{Result, Run};

/// A fold whose values may be followed by a logical argument.
pub struct Conditional<F>(pub F);

impl<F: Fold> Fold for Conditional<F> {
    type State = F::State;
    type Input = (F::Input, WantedRows);

    const SHORT_FRAME: usize = F::SHORT_FRAME;

    fn heap_bytes(&self, state: &F::State) -> usize {
        self.0.heap_bytes(state)
    }

    fn read(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        Ok((self.0.read(args)?, WantedRows::new(args.get(F::VALUES))))
    }

    #[inline]
    fn add(&self, state: &mut F::State, (input, wanted): &Self::Input, row: usize) {
        if wanted.has(row) {
            self.0.add(state, input, row);
        }
    }

    #[inline]
    fn add_rows(&self, state: &mut F::State, input: &Self::Input, rows: Range<usize>) {
        if input.1.is_all() {
            self.0.add_rows(state, &input.0, rows);
        } else {
            rows.for_each(|row| self.add(state, input, row));
        }
    }

    #[inline]
    fn merge(&self, state: &mut F::State, later: &F::State) {
        self.0.merge(state, later);
    }

    fn is_settled(&self, state: &F::State) -> bool {
        self.0.is_settled(state)
    }

    fn finish(&self, states: &[F::State], run: &Run) -> Result<ArrayRef> {
        self.0.finish(states, run)
    }

    fn short_frames(
        &self,
        input: &Self::Input,
        frames: &ShortFrames,
        run: &Run,
    ) -> Result<ArrayRef> {
        if input.1.is_all() {
            self.0.short_frames(&input.0, frames, run)
        } else {
            self.finish(&frames.states(self, input), run)
        }
    }
}
