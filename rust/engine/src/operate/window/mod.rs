//! Window functions: a value for each row, from other rows of its key.
//!
//! A [`Kernel`] sees each batch once and gives values as soon as it knows them. One that looks
//! back answers at once. One that looks ahead falls behind, and the rows wait for it in a spool,
//! which spills if a key is very long. So a kernel holds only its own state, that of the open key,
//! which can be saved as plain data and restored in another.

mod accumulate;
mod ahead;
mod frame;
mod frame_distinct;
mod frame_nth;
mod frame_quantile;
mod paged;
mod rank;
mod relay;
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

pub(super) use ahead::NextWanted;
use arrow_array::ArrayRef;
use frame::Contents;
pub(super) use frame_quantile::FrameQuantile;
pub use rank::Ranking;
pub use relay::Relay;
use smallvec::SmallVec;
pub use transfer::Transfer;
use two_stacks::TwoStacks;
pub use values::ValueQueue;
use waiting::WaitingRows;

use super::folds::{Fold, FromFold, Resumed};
use super::{Axis, Call, Form, Frame, Reach, Signature};
use crate::base::{Error, Result, Run, flat};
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
        let Self { call, types, .. } = self;
        let signature = &call.signature(types)?;
        let is_mixed = call.states.as_ref().is_none_or(|states| states.is_mixed);
        if call.uses_states() && !(is_mixed && call.reach(types) == Reach::State) {
            return Err(Error::internal(format!("{call:?} has no running state")));
        }
        let axis = match call.frame.and_then(|frame| frame.descending).zip(types.last()) {
            Some((descending, ty)) => Axis::new(ty, descending)?,
            None => Axis::rows(),
        };
        let setup = Setup { call, signature, axis, run };
        call.function.definition().kernel(&setup)?.map_or_else(|| signature.with_fold(&setup), Ok)
    }
}

/// What a kernel is made for.
pub struct Setup<'a> {
    /// The call.
    pub call: &'a Call,
    /// Its types.
    pub signature: &'a Signature,
    /// What its frame is measured along.
    axis: Axis,
    /// The run.
    pub run: &'a Arc<Run>,
}

impl Setup<'_> {
    /// The kernel that slides the call's frame with these contents, if it has a frame.
    pub fn sliding<C: Contents>(
        &self,
        contents: impl FnOnce(Frame) -> C,
    ) -> Option<Box<dyn Kernel>> {
        self.call.frame.map(|frame| frame::kernel(contents(frame), frame, &self.axis, self.run))
    }

    fn in_frame<F: Fold>(&self, fold: F, frame: Frame) -> Box<dyn Kernel> {
        match frame == Frame::RUNNING {
            true => Box::new(whole::Running::new(fold, self.run)),
            false => {
                frame::kernel(TwoStacks::new(fold, frame, self.run), frame, &self.axis, self.run)
            }
        }
    }
}

/// Chooses the kernel for a fold by the call's frame.
impl FromFold for &Setup<'_> {
    type Built = Box<dyn Kernel>;

    fn build<F: Fold>(self, fold: F) -> Self::Built {
        let Call { frame, ref states, gives, ref along, .. } = *self.call;
        if !self.call.uses_states() {
            return match frame {
                None => Box::new(whole::WholeKey::new(fold, self.run)),
                Some(frame) => self.in_frame(fold, frame),
            };
        }
        let fold = Resumed { fold, takes_states: states.is_some(), gives };
        match frame.filter(|_| along.is_some()) {
            None if gives == Form::States => Box::new(whole::AtEnds::new(fold, self.run)),
            range => self.in_frame(fold, range.unwrap_or(Frame::RUNNING)),
        }
    }
}

/// Appends to each batch the result of each call.
pub fn window(input: KeyedStream, calls: &[BoundCall], run: &Arc<Run>) -> Result<KeyedStream> {
    let start = |it: &BoundCall| {
        Ok((it.kernel(run)?, (it.columns.clone(), it.call.takes_codes()), ValueQueue::new(run)))
    };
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
        for (kernel, (columns, takes_codes), values) in &mut kernels {
            let each = columns.iter().map(|&at| &keyed.batch.columns[at]);
            let args = each.map(|it| if *takes_codes { Ok(it.clone()) } else { flat(it) });
            let args: SmallVec<[ArrayRef; 4]> = args.collect::<Result<_>>()?;
            kernel.push(&args, &keyed.marks, values)?;
        }
        waiting.push(keyed)?;
    };
    Ok(Box::new(std::iter::from_fn(move || next().transpose())))
}
