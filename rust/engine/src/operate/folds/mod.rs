//! Aggregates, each written once as a [`Fold`].
//!
//! Summaries, whole-key windows, running totals and frames are all built on the one trait, so a
//! new aggregate is one `impl` and one line in [`with_fold`].

mod cell;
mod concatenate;
mod conditional;
mod extreme;
mod moments;
mod numbers;
mod pick;
mod saved;
mod short;
mod sum;
mod variance;

use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_schema::DataType;
pub use cell::{Cell, Cells};
use conditional::Conditional;
use extreme::{Doubles, Extreme, Integers, Text};
use moments::{Count, IntegerSum, Product};
pub use moments::{Quantile, interpolate};
pub use numbers::{NumberColumn, WantedRows};
pub use saved::{Resumed, restore, save};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use short::ShortFrames;
use sum::{PairSum, Sum};
use variance::Variance;

use super::Function;
use crate::base::{Error, Result, Run};
use crate::types::Type;

/// An aggregate whose state for two stretches of rows can be merged into that for both.
pub trait Fold: Send + 'static {
    /// What is known of some rows. The default is for no rows.
    type State: Clone + Default + Send + Serialize + DeserializeOwned;
    /// A batch's arguments, ready to read.
    type Input;

    /// How many arguments it reads, before any condition.
    const VALUES: usize = 1;
    /// Up to this many rows, [`Self::short_frames`] is quicker than a frame that slides.
    const SHORT_FRAME: usize = 8;

    /// The memory that a state holds beyond its own size, if that grows with the rows.
    fn heap_bytes(&self, _state: &Self::State) -> usize {
        0
    }

    /// Prepares a batch's arguments.
    fn read(&self, args: &[ArrayRef]) -> Result<Self::Input>;

    /// Adds the next row.
    fn add(&self, state: &mut Self::State, input: &Self::Input, row: usize);

    /// Adds the next rows.
    #[inline]
    fn add_rows(&self, state: &mut Self::State, input: &Self::Input, rows: Range<usize>) {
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

/// Gives `builder` the fold for a function whose first argument is `from` and result `to`.
pub fn with_fold<B: FromFold>(
    function: Function,
    from: &Type,
    to: &Type,
    builder: B,
) -> Result<B::Built> {
    use Function as F;
    let numbers = numbers::Conversion { from: from.clone(), to: to.clone() };
    let na_rm = matches!(function, F::Sum { na_rm: true });
    Ok(match function {
        F::Count | F::RowNumber => builder.build(Conditional(Count)),
        F::Sum { .. } | F::Cumsum if to.data == DataType::Float64 => {
            builder.build(Conditional(Sum { numbers, na_rm, is_mean: false }))
        }
        F::Sum { .. } | F::Cumsum => builder.build(Conditional(IntegerSum { numbers, na_rm })),
        F::PairSum { is_residue } => {
            builder.build(PairSum { sum: Sum { numbers, na_rm, is_mean: false }, is_residue })
        }
        F::Product { na_rm } => builder.build(Conditional(Product { numbers, na_rm })),
        F::Mean { na_rm } => builder.build(Conditional(Sum { numbers, na_rm, is_mean: true })),
        F::Var { na_rm } => {
            builder.build(Conditional(Variance::<1> { numbers, na_rm, is_scaled: false }))
        }
        F::Covariance { na_rm, is_scaled } => {
            builder.build(Conditional(Variance::<2> { numbers, na_rm, is_scaled }))
        }
        F::Concatenate => builder.build(Conditional(concatenate::Concatenate)),
        F::Quantile { .. } => builder.build(Quantile::new(function, from, to)),
        F::Min { na_rm } | F::Max { na_rm } => {
            let is_max = matches!(function, F::Max { .. });
            match to.data {
                DataType::Float64 => {
                    builder.build(Conditional(Extreme { values: Doubles(numbers), is_max, na_rm }))
                }
                DataType::Utf8View => {
                    builder.build(Conditional(Extreme { values: Text::new(to), is_max, na_rm }))
                }
                _ => {
                    builder.build(Conditional(Extreme { values: Integers(numbers), is_max, na_rm }))
                }
            }
        }
        F::Any { na_rm } | F::All { na_rm } => {
            let decisive = matches!(function, F::Any { .. });
            builder.build(Conditional(pick::Logic { decisive, na_rm }))
        }
        F::First | F::Last => {
            builder.build(pick::Pick { data: to.data.clone(), is_last: function == F::Last })
        }
        _ => return Err(Error::internal(format!("{function:?} is not an aggregate"))),
    })
}
