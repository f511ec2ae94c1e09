//! The aggregate of a sliding frame at a constant cost for each row.
//!
//! Nothing is ever subtracted, so a sum is right again as soon as Inf or a huge value has left.
//! New entries go on one stack beside their running aggregate. When the other stack is empty
//! they move to it, each becoming the aggregate of itself and all that came after.

use std::sync::Arc;

use arrow_array::ArrayRef;

use super::Transfer;
use super::frame::Contents;
use super::paged::Paged;
use crate::base::{Result, Run};
use crate::operate::Frame;
use crate::operate::folds::{Fold, ShortFrames};

pub struct TwoStacks<F: Fold> {
    fold: F,
    /// False if the frame starts with the key, so that entries needn't be kept.
    evicts: bool,
    /// The oldest entry is on top.
    leaving: Paged<F::State>,
    joined: Paged<F::State>,
    all_joined: F::State,
}

impl<F: Fold> TwoStacks<F> {
    pub fn new(fold: F, frame: Frame, run: &Arc<Run>) -> Self {
        let (leaving, joined) = (Paged::new(run), Paged::new(run));
        Self {
            fold,
            evicts: !frame.is_from_start(),
            leaving,
            joined,
            all_joined: Default::default(),
        }
    }
}

impl<F: Fold> Contents for TwoStacks<F> {
    type Entry = F::State;
    type Input = F::Input;
    type Answer = F::State;

    const MERGES_ROWS: bool = true;

    fn read(&self, args: &[ArrayRef]) -> Result<F::Input> {
        self.fold.read(args)
    }

    #[inline]
    fn add(&self, entry: &mut F::State, input: &F::Input, row: usize) {
        self.fold.add(entry, input, row);
    }

    #[inline]
    fn admit(&mut self, entry: F::State) -> Result<()> {
        self.fold.merge(&mut self.all_joined, &entry);
        if self.evicts { self.joined.push_back(entry) } else { Ok(()) }
    }

    #[inline]
    fn evict(&mut self) -> Result<()> {
        if self.leaving.is_empty() {
            while let Some(mut entry) = self.joined.pop_back()? {
                if let Some(later) = self.leaving.back() {
                    self.fold.merge(&mut entry, later);
                }
                self.leaving.push_back(entry)?;
            }
            self.all_joined = F::State::default();
        }
        self.leaving.pop_back().map(drop)
    }

    fn clear(&mut self) {
        self.leaving.clear();
        self.joined.clear();
        self.all_joined = F::State::default();
    }

    #[inline]
    fn answer(&mut self) -> Result<F::State> {
        let mut answer = self.leaving.back().cloned().unwrap_or_default();
        self.fold.merge(&mut answer, &self.all_joined);
        Ok(answer)
    }

    fn column(&self, answers: &[F::State], run: &Run) -> Result<ArrayRef> {
        self.fold.finish(answers, run)
    }

    fn answer_directly(
        &self,
        input: &F::Input,
        frames: &ShortFrames,
        run: &Run,
    ) -> Option<Result<ArrayRef>> {
        let is_short = frames.to.abs_diff(frames.from) < F::SHORT_FRAME;
        is_short.then(|| self.fold.short_frames(input, frames, run))
    }

    fn transfer(&mut self, state: &mut Transfer) -> Result<()> {
        state.value(&mut self.all_joined)?;
        self.leaving.transfer(state)?;
        self.joined.transfer(state)
    }
}
