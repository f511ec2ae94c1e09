//! The user's own state, carried along each key by a [`Recurrence`].

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_array::ArrayRef;

use super::{Kernel, Setup, Transfer, ValueQueue};
use crate::base::{Batch, Error, Result, Run};
use crate::expr::{BoundRecurrence, Recurrence, Value};
use crate::operate::definition::{Arguments, Definition};
use crate::operate::folds::{restore, save};
use crate::operate::{Form, Reach, Sensitivity, function};
use crate::order::Marks;
use crate::types::Type;

fn required(recurrence: Option<&Recurrence>) -> Result<&Recurrence> {
    recurrence.ok_or_else(|| Error::internal("`accumulate()` has no function"))
}

impl Definition for function::Accumulate {
    fn r_name(&self) -> &'static str {
        "accumulate"
    }

    fn arity(&self) -> RangeInclusive<usize> {
        1..=usize::MAX
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        Ok(required(args.recurrence)?.bind(args.types)?.ty().clone())
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::Rows
    }

    fn reach(&self) -> Reach {
        Reach::State
    }

    fn kernel(
        &self,
        Setup { call, signature, run, .. }: &Setup,
    ) -> Result<Option<Box<dyn Kernel>>> {
        let recurrence = required(call.recurrence.as_deref())?;
        Ok(Some(Box::new(Accumulate {
            recurrence: recurrence.bind(&signature.args)?,
            skips_first: recurrence.skips_first,
            takes_states: call.states.is_some(),
            gives: call.gives,
            open: Value::default(),
            run: Arc::clone(run),
        })))
    }
}

/// It gives a state for every row, and not only a key's last. A saved row lacks its arguments, so
/// the function, which may fail on missing values, must never be run on one.
struct Accumulate {
    recurrence: BoundRecurrence,
    skips_first: bool,
    takes_states: bool,
    gives: Form,
    open: Value,
    run: Arc<Run>,
}

impl Kernel for Accumulate {
    fn push(&mut self, args: &[ArrayRef], marks: &Marks, out: &mut ValueQueue) -> Result<()> {
        let (args, saved) = args.split_at(args.len() - usize::from(self.takes_states));
        let saved: Vec<Option<Value>> = saved.first().map(restore).transpose()?.unwrap_or_default();
        let batch = Batch::new(args.to_vec(), marks.rows);
        let mut walk = self.recurrence.walk(&batch, &self.run)?;
        let (mut states, mut state) = (Vec::with_capacity(marks.rows), self.open);
        for (rows, is_first) in marks.segments() {
            let skipped = (is_first && self.skips_first).then_some(rows.start);
            if is_first {
                state = walk.start(rows.start);
            }
            for row in rows {
                state = match saved.get(row) {
                    Some(Some(saved)) => *saved,
                    _ if skipped == Some(row) => state,
                    _ => walk.next(state, row),
                };
                states.push(state);
            }
        }
        self.open = state;
        walk.finish()?;
        out.push(match self.gives {
            Form::Values => self.recurrence.column(&states, &self.run)?,
            Form::States => save(states.into_iter())?,
        })
    }

    fn transfer(&mut self, state: &mut Transfer) -> Result<()> {
        state.value(&mut self.open)
    }
}
