//! Windows that look only back along a whole table, taken up at any row from a saved state.

use std::sync::Arc;

use arrow_array::ArrayRef;

use super::{BoundCall, Kernel, Transfer, ValueQueue};
use crate::base::{Batch, Result, Run};
use crate::order::Marks;

struct RelayedCall {
    call: BoundCall,
    kernel: Box<dyn Kernel>,
    /// The latest rows, for which the kernel has yet to give values.
    unanswered: usize,
}

impl RelayedCall {
    fn values(&mut self, batch: &Batch, marks: &Marks, run: &Arc<Run>) -> Result<ArrayRef> {
        let (mut made, all) = (ValueQueue::new(run), self.unanswered + batch.rows);
        self.kernel.push(&batch.select(&self.call.columns).flat()?.columns, marks, &mut made)?;
        self.unanswered = all - made.rows();
        // No later row can change those values, so a copy of the kernel may end the table here.
        if self.unanswered > 0 {
            let (mut copy, mut state) = (self.call.kernel(run)?, Vec::new());
            self.kernel.transfer(&mut Transfer::Save(&mut state))?;
            copy.transfer(&mut Transfer::Restore(&state))?;
            copy.finish(&mut made)?;
        }
        Ok(made.take(all)?.slice(all - batch.rows, batch.rows))
    }
}

/// Some calls, part of the way through a table that is all one key.
pub struct Relay {
    calls: Vec<RelayedCall>,
    has_rows: bool,
    run: Arc<Run>,
}

impl Relay {
    /// At the start of the table, or where the same calls saved a `state`.
    pub fn new(calls: &[BoundCall], state: Option<&[u8]>, run: &Arc<Run>) -> Result<Self> {
        let start = |call: &BoundCall| {
            Ok(RelayedCall { call: call.clone(), kernel: call.kernel(run)?, unanswered: 0 })
        };
        let calls = calls.iter().map(start).collect::<Result<_>>()?;
        let mut this = Self { calls, has_rows: state.is_some(), run: run.clone() };
        state.map_or(Ok(()), |state| this.transfer(Transfer::Restore(state)))?;
        Ok(this)
    }

    fn transfer(&mut self, mut state: Transfer) -> Result<()> {
        self.calls.iter_mut().try_for_each(|it| {
            state.value(&mut it.unanswered)?;
            it.kernel.transfer(&mut state)
        })
    }

    /// The state from which another can go on, unless there have been no rows.
    pub fn state(&mut self) -> Result<Option<Vec<u8>>> {
        let mut state = self.has_rows.then(Vec::new);
        state.iter_mut().try_for_each(|state| self.transfer(Transfer::Save(state)))?;
        Ok(state)
    }

    /// The value of each call for the next rows, of which there is at least one.
    pub fn values(&mut self, batch: &Batch) -> Result<Vec<ArrayRef>> {
        let starts = Vec::from_iter((!std::mem::replace(&mut self.has_rows, true)).then_some(0));
        let marks = Marks { rows: batch.rows, starts, ..Marks::default() };
        self.calls.iter_mut().map(|it| it.values(batch, &marks, &self.run)).collect()
    }
}
