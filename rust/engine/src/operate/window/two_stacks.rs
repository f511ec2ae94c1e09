//! The aggregate of a sliding frame at a constant cost for each row.
//!
//! Nothing is ever subtracted, so a sum is right again as soon as Inf or a huge value has left.
//! New entries go on one stack beside their running aggregate. When the other stack is empty
//! they move to it, each becoming the aggregate of itself and all that came after.

use arrow_array::ArrayRef;

use super::frame::Queue;
use crate::base::{Result, Run};
use crate::operate::Frame;
use crate::operate::folds::{Fold, ShortFrames};

pub struct TwoStacks<F: Fold> {
    fold: F,
    /// False if the frame starts with the key, so that entries needn't be kept.
    evicts: bool,
    /// The oldest entry is on top.
    leaving: Vec<F::State>,
    joined: Vec<F::State>,
    all_joined: F::State,
}

impl<F: Fold> TwoStacks<F> {
    pub fn new(fold: F, frame: Frame) -> Self {
        let (leaving, joined, all_joined) = Default::default();
        Self { fold, evicts: frame.from.0.is_finite(), leaving, joined, all_joined }
    }
}

impl<F: Fold> Queue for TwoStacks<F> {
    type Entry = F::State;
    type Input = F::Input;
    type Answer = F::State;

    fn read(&self, args: &[ArrayRef], _: usize) -> Result<F::Input> {
        self.fold.read(args)
    }

    #[inline]
    fn add(&self, entry: &mut F::State, input: &F::Input, row: usize) {
        self.fold.add(entry, input, row);
    }

    #[inline]
    fn admit(&mut self, entry: F::State) {
        self.fold.merge(&mut self.all_joined, &entry);
        if self.evicts {
            self.joined.push(entry);
        }
    }

    #[inline]
    fn evict(&mut self) {
        if self.leaving.is_empty() {
            while let Some(mut entry) = self.joined.pop() {
                if let Some(later) = self.leaving.last() {
                    self.fold.merge(&mut entry, later);
                }
                self.leaving.push(entry);
            }
            self.all_joined = F::State::default();
        }
        self.leaving.pop();
    }

    fn clear(&mut self) {
        self.leaving.clear();
        self.joined.clear();
        self.all_joined = F::State::default();
    }

    #[inline]
    fn answer(&self) -> F::State {
        let mut answer = self.leaving.last().cloned().unwrap_or_default();
        self.fold.merge(&mut answer, &self.all_joined);
        answer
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
}
