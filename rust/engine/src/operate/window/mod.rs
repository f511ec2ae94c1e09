//! Window functions: a value for each row, from other rows of its key.
//!
//! A [`Kernel`] sees each batch once and gives values as soon as it knows them. One that looks
//! back answers at once. One that looks ahead falls behind, and the rows wait for it in a spool,
//! which spills if a key is very long. So a kernel holds only its own state, that of the open key,
//! which can be saved as plain data and restored in another.

mod ahead;
mod frame;
mod frame_distinct;
mod frame_nth;
mod frame_quantile;
mod paged;
mod rank;
mod scan;
mod shift;
#[cfg(test)]
mod tests;
mod transfer;
mod two_stacks;
mod values;
mod waiting;
mod whole;

use std::sync::Arc;

use arrow_array::ArrayRef;
use frame_distinct::FrameDistinct;
use frame_nth::FrameNth;
use frame_quantile::FrameQuantile;
use smallvec::SmallVec;
pub use transfer::Transfer;
use two_stacks::TwoStacks;
pub use values::ValueQueue;
use waiting::WaitingRows;

use super::folds::{Fold, FromFold, Resumed, with_fold};
use super::{Axis, Call, Frame, Function, Reach};
use crate::base::{Error, Result, Run};
use crate::order::{KeyedStream, Marks};
use crate::types::Type;

/// A window function at work on one stream.
pub trait Kernel: Send {
    /// Takes the next batch's arguments, and gives values for the earliest rows that lack them.
    fn push(&mut self, args: &[ArrayRef], marks: &Marks, out: &mut ValueQueue) -> Result<()>;

    /// The last key has ended: gives the values that are left.
    fn finish(&mut self, _out: &mut ValueQueue) -> Result<()> {
        Ok(())
    }

    /// Saves or restores the state of the open key.
    fn transfer(&mut self, state: &mut Transfer) -> Result<()>;
}

/// A call, with the places and types of its columns.
#[derive(Clone, Debug)]
pub struct BoundCall {
    /// The call.
    pub call: Call,
    /// Where its columns stand in a batch.
    pub columns: SmallVec<[usize; 4]>,
    /// Their types.
    pub types: Vec<Type>,
}

impl BoundCall {
    /// A kernel for the call, before any row.
    pub fn kernel(&self, run: &Arc<Run>) -> Result<Box<dyn Kernel>> {
        use Function as F;
        let Self { call, types, .. } = self;
        let from = &types.first().cloned().unwrap_or(Type::LOGICAL);
        let to = &call.value_type(types)?;
        let is_mixed = call.states.as_ref().is_none_or(|states| states.is_mixed);
        if call.has_states_at_hand() && !(is_mixed && call.reach(types) == Reach::State) {
            return Err(Error::internal(format!("{call:?} has no running state")));
        }
        let with_axis = |frame: Frame| match frame.descending.zip(types.last()) {
            Some((descending, ty)) => Axis::new(ty, descending).map(|axis| (frame, axis)),
            None => Ok((frame, Axis::rows())),
        };
        Ok(match (call.function, call.frame.map(with_axis).transpose()?) {
            (F::Lag { n }, _) => Box::new(shift::Lag::new(n, to, run)),
            (F::Lead { n }, _) => Box::new(shift::Lead::new(n, to)),
            (F::RowNumber, _) if !call.has_states_at_hand() => Box::new(scan::RowNumber::default()),
            (F::IsNew, _) => Box::new(scan::IsNew::default()),
            (F::Reverse, _) => Box::new(ahead::Reverse::new(to, run)),
            (F::First, Some((frame, _))) if frame == Frame::REMAINING => {
                Box::new(ahead::NextWanted::new(to))
            }
            (F::Rank { kind, descending }, _) => {
                Box::new(rank::Rank::new(kind, Axis::new(from, descending)?, run))
            }
            (F::Washout { gap, since_any }, _) => {
                scan::washout(Axis::new(from, false)?, gap, since_any, call)
            }
            (F::OpensSpell { max_gap, descending }, _) => {
                scan::opens_spell(Axis::new(from, descending)?, max_gap, call)
            }
            (F::Nth { n }, Some((frame, axis))) => {
                frame::kernel(FrameNth::new(n, to, run), frame, &axis, run)
            }
            (F::Distinct, Some((frame, axis))) => {
                frame::kernel(FrameDistinct::new(frame, run), frame, &axis, run)
            }
            (function @ F::Quantile { .. }, Some((frame, axis))) => {
                frame::kernel(FrameQuantile::new(function, from, to, run), frame, &axis, run)
            }
            (function, frame) => with_fold(function, from, to, NewKernel { call, frame, run })?,
        })
    }
}

/// Chooses the kernel for an aggregate by its frame.
struct NewKernel<'a> {
    call: &'a Call,
    frame: Option<(Frame, Axis)>,
    run: &'a Arc<Run>,
}

impl FromFold for NewKernel<'_> {
    type Built = Box<dyn Kernel>;

    fn build<F: Fold>(self, fold: F) -> Self::Built {
        if self.call.has_states_at_hand() {
            let (takes_states, gives) = (self.call.states.is_some(), self.call.gives);
            let fold = Resumed { fold, takes_states, gives };
            return match self.frame.filter(|_| self.call.along.is_some()) {
                None => Box::new(whole::Running::new(fold, self.run)),
                Some((frame, axis)) => {
                    frame::kernel(TwoStacks::new(fold, frame, self.run), frame, &axis, self.run)
                }
            };
        }
        match self.frame {
            None => Box::new(whole::WholeKey::new(fold, self.run)),
            Some((frame, _)) if frame == Frame::RUNNING => {
                Box::new(whole::Running::new(fold, self.run))
            }
            Some((frame, axis)) => {
                frame::kernel(TwoStacks::new(fold, frame, self.run), frame, &axis, self.run)
            }
        }
    }
}

/// Appends to each batch the result of each call.
pub fn window(input: KeyedStream, calls: &[BoundCall], run: &Arc<Run>) -> Result<KeyedStream> {
    let start =
        |call: &BoundCall| Ok((call.kernel(run)?, call.columns.clone(), ValueQueue::new(run)));
    let mut kernels = calls.iter().map(start).collect::<Result<Vec<_>>>()?;
    let (mut input, mut waiting) = (Some(input), WaitingRows::new(run));
    let mut next = move || loop {
        let ready = kernels.iter().map(|(.., values)| values.rows()).min();
        if let Some(mut keyed) = waiting.pop_within(ready.unwrap_or(usize::MAX))? {
            for (.., values) in &mut kernels {
                keyed.batch.columns.push(values.take(keyed.marks.rows)?);
            }
            return Ok(Some(keyed));
        }
        let Some(stream) = &mut input else {
            assert!(waiting.is_empty(), "a window function left rows without a value");
            return Ok(None);
        };
        let Some(keyed) = stream.next().transpose()? else {
            input = None;
            kernels.iter_mut().try_for_each(|(kernel, _, values)| kernel.finish(values))?;
            continue;
        };
        for (kernel, columns, values) in &mut kernels {
            let args: SmallVec<[ArrayRef; 4]> =
                columns.iter().map(|&at| keyed.batch.columns[at].clone()).collect();
            kernel.push(&args, &keyed.marks, values)?;
        }
        waiting.push(keyed)?;
    };
    Ok(Box::new(std::iter::from_fn(move || next().transpose())))
}
