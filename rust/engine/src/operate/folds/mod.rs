//! Aggregates, each written once as a [`Fold`].
//!
//! Summaries, whole-key windows, running totals, frames and saved states are all built on the one
//! trait. Each file here has the [`Definition`](super::definition::Definition) of its aggregates.

mod cell;
mod concatenate;
mod count;
mod extreme;
mod filtered;
mod numbers;
mod pick;
mod product;
mod quantile;
mod saved;
mod short;
mod sum;
mod variance;

use std::ops::Range;

use arrow_array::ArrayRef;
pub use cell::{Cell, Cells};
pub use count::Count;
use filtered::Filtered;
pub use numbers::{NumberColumn, WantedRows};
use pick::PickByPlace;
pub use quantile::{Quantile, interpolate};
pub use saved::{Resumed, restore, save};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use short::ShortFrames;

use super::{Function, Signature};
use crate::base::{Error, Result, Run};

/// An aggregate whose state for two stretches of rows can be merged into that for both.
pub trait Fold: Send + 'static {
    /// What is known of some rows. The default is for no rows.
    type State: Clone + Default + Send + Serialize + DeserializeOwned;
    /// A batch's arguments, ready to read.
    type Input: Send;

    /// Up to this many rows, [`Self::short_frames`] is quicker than a frame that slides.
    const SHORT_FRAME: usize = 8;

    /// The memory that a state holds beyond its own size, if that grows with the rows.
    fn heap_bytes(&self, _state: &Self::State) -> usize {
        0
    }

    /// Prepares a batch's arguments.
    fn read(&self, args: &[ArrayRef]) -> Result<Self::Input>;

    /// Whether every row is added in the usual way. A loop is compiled for this case alone, without
    /// the tests that this makes.
    #[inline(always)]
    fn is_usual(&self, _input: &Self::Input) -> bool {
        true
    }

    /// Adds the next row.
    fn add(&self, state: &mut Self::State, input: &Self::Input, row: usize);

    /// Adds the next rows.
    #[inline]
    fn add_rows(&self, state: &mut Self::State, input: &Self::Input, rows: Range<usize>) {
        self.add_some(state, input, rows);
    }

    /// Adds those of the next rows that a filter has let through.
    #[inline]
    fn add_some(
        &self,
        state: &mut Self::State,
        input: &Self::Input,
        rows: impl DoubleEndedIterator<Item = usize>,
    ) {
        rows.for_each(|row| self.add(state, input, row));
    }

    /// Adds what is known of later rows.
    fn merge(&self, state: &mut Self::State, later: &Self::State);

    /// Whether no later row can change the result.
    fn is_settled(&self, _state: &Self::State) -> bool {
        false
    }

    /// The result for each state.
    fn finish(&self, states: &[Self::State], run: &Run) -> Result<ArrayRef>;

    /// The result for each frame.
    fn short_frames(
        &self,
        input: &Self::Input,
        frames: &ShortFrames,
        run: &Run,
    ) -> Result<ArrayRef> {
        self.finish(&frames.states(self, input), run)
    }
}

/// Something to build from a fold of any type.
pub trait FromFold {
    /// What is built.
    type Built;

    /// Builds it.
    fn build<F: Fold>(self, fold: F) -> Self::Built;
}

/// A builder that is given each fold with the call's filter.
struct WithFilter<B> {
    builder: B,
    has_filter: bool,
}

impl<B: FromFold> FromFold for WithFilter<B> {
    type Built = B::Built;

    fn build<F: Fold>(self, fold: F) -> B::Built {
        self.builder.build(Filtered { fold, has_filter: self.has_filter })
    }
}

impl Signature {
    /// Gives `builder` the call's fold.
    pub(super) fn with_fold<B: FromFold>(&self, builder: B) -> Result<B::Built> {
        let Self { function, has_filter, .. } = *self;
        let built = function.fold(self, WithFilter { builder, has_filter });
        built.ok_or_else(|| Error::internal(format!("{function:?} has no fold")))
    }

    /// As [`Self::with_fold`], for rows that come in any order. The fold of a call that minds their
    /// order takes their places as one more argument.
    pub(super) fn with_placed_fold<B: FromFold>(&self, builder: B) -> Result<B::Built> {
        let Self { function, has_filter, .. } = *self;
        match function {
            Function::First | Function::Last => {
                Ok(WithFilter { builder, has_filter }.build(PickByPlace::new(self)))
            }
            _ if function.minds_order() => Err(Error::internal(format!("{function:?} is ordered"))),
            _ => self.with_fold(builder),
        }
    }
}
