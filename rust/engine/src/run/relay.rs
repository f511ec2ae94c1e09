//! Running a window with no key on every thread. A first reading, of only the window's arguments,
//! finds its state at the start of each part. The parts then go on from those, all at once.

use std::sync::Arc;

use super::attempt::{Attempt, Rows};
use super::keyed::Pass;
use super::parts::map_parts;
use crate::base::{Error, Result, chain, non_empty};
use crate::operate::{BoundCall, Relay};
use crate::physical::Stage;
use crate::plan::PassColumn;
use crate::store::{KeptRows, Store};

impl Attempt<'_> {
    fn relayed_calls(
        &self,
        rows: &Stage,
        items: &[(String, PassColumn)],
    ) -> Result<Vec<BoundCall>> {
        match self.passes(rows, items)?.as_slice() {
            [Pass::Window(calls)] => Ok(calls.clone()),
            _ => Err(Error::internal("calls that read each other were relayed")),
        }
    }

    /// The state before each part. Threads read the parts, and one takes them through the calls.
    fn states_before(
        &mut self,
        args: &Stage,
        items: &[(String, PassColumn)],
    ) -> Result<Vec<Option<Vec<u8>>>> {
        let (run, mut parts, mut states) = (self.run, self.parts(args)?, Vec::new());
        let mut relay = Relay::new(&self.relayed_calls(args, items)?, None, run)?;
        // Nothing goes on from the end of the last.
        let has_last = parts.pop().is_some();
        while !parts.is_empty() {
            let (some, store) = (parts.len().min(run.settings.threads), Store::new(run));
            let read = run.parallel(parts.drain(..some).collect(), |_, part| {
                let mut rows = KeptRows::default();
                part()?.try_for_each(|batch| rows.push(&batch?, &store))?;
                Ok(rows)
            })?;
            for rows in read {
                states.push(relay.state()?);
                chain(rows.parts(1, run)).try_for_each(|batch| relay.values(&batch?).map(drop))?;
            }
        }
        states.extend(has_last.then(|| relay.state()).transpose()?);
        Ok(states)
    }

    pub fn relay(&mut self, stage: &Stage, items: &[(String, PassColumn)]) -> Result<Rows> {
        let (input, run) = (&stage.inputs[0], Arc::clone(self.run));
        let states = self.states_before(&stage.inputs[1], items)?;
        let (calls, parts) = (self.relayed_calls(input, items)?, self.parts(input)?);
        if parts.len() != states.len() {
            return Err(Error::internal("two readings of a table had other parts"));
        }
        let parts = map_parts(parts, move |at, rows| {
            let mut relay = Relay::new(&calls, states[at].as_deref(), &run)?;
            Ok(Box::new(non_empty(rows).map(move |batch| {
                let mut batch = batch?;
                batch.columns.extend(relay.values(&batch)?);
                Ok(batch)
            })))
        });
        Ok(Rows::Parts(parts)
            .chosen(input.columns.iter().chain(items.iter().map(|it| &it.0)), stage))
    }
}
