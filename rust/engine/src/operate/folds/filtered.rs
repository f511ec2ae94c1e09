//! An aggregate of only the rows that meet a condition, as in `sum(x[keep])`.

use std::ops::Range;

use arrow_array::ArrayRef;

use super::{Fold, ShortFrames, WantedRows};
use crate::base::{Result, Run};

/// A fold whose arguments are followed by a logical one, if it has a filter.
pub struct Filtered<F> {
    pub fold: F,
    pub has_filter: bool,
}

impl<F: Fold> Fold for Filtered<F> {
    type State = F::State;
    type Input = (F::Input, WantedRows);

    const SHORT_FRAME: usize = F::SHORT_FRAME;

    fn heap_bytes(&self, state: &F::State) -> usize {
        self.fold.heap_bytes(state)
    }

    fn read(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        let (args, filter) = args.split_at(args.len() - usize::from(self.has_filter));
        Ok((self.fold.read(args)?, WantedRows::new(filter.first())))
    }

    #[inline(always)]
    fn is_usual(&self, input: &Self::Input) -> bool {
        input.1.is_all() && self.fold.is_usual(&input.0)
    }

    #[inline(always)]
    fn add(&self, state: &mut F::State, (input, wanted): &Self::Input, row: usize) {
        if wanted.has(row) {
            self.fold.add(state, input, row);
        }
    }

    #[inline]
    fn add_rows(&self, state: &mut F::State, input: &Self::Input, rows: Range<usize>) {
        if input.1.is_all() {
            self.fold.add_rows(state, &input.0, rows);
        } else {
            self.fold.add_some(state, &input.0, rows.filter(|&row| input.1.has(row)));
        }
    }

    #[inline]
    fn merge(&self, state: &mut F::State, later: &F::State) {
        self.fold.merge(state, later);
    }

    fn is_settled(&self, state: &F::State) -> bool {
        self.fold.is_settled(state)
    }

    fn finish(&self, states: &[F::State], run: &Run) -> Result<ArrayRef> {
        self.fold.finish(states, run)
    }

    fn short_frames(
        &self,
        input: &Self::Input,
        frames: &ShortFrames,
        run: &Run,
    ) -> Result<ArrayRef> {
        if input.1.is_all() {
            self.fold.short_frames(&input.0, frames, run)
        } else {
            self.finish(&frames.states(self, input), run)
        }
    }
}
