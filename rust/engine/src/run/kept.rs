//! Opening the stages that keep rows, and those that read them.

use std::sync::Arc;

use super::attempt::{Attempt, Rows};
use super::parts::{drained_after, map_parts};
use super::remote::{RoundEnd, RoundOutcome};
use crate::base::{Part, Result};
use crate::order::{SharedRows, sorted_blocks};
use crate::physical::{KeptRead, Stage, Work};
use crate::store::KeptRows;

/// Rows that have been kept.
#[derive(Clone)]
pub(super) enum Kept {
    Here(KeptRows),
    OnWorkers(Vec<Arc<SharedRows>>),
}

impl Attempt<'_> {
    /// Runs a stage that keeps its input. Rows that wait for other readers leave room in the pool.
    fn keep(&mut self, stage: &Stage, is_shared: bool) -> Result<Kept> {
        let Work::Keep { most, on_workers } = stage.work else { unreachable!("it keeps nothing") };
        let made = match on_workers {
            true => self.round(stage, RoundEnd::Keep(most))?,
            false => RoundOutcome::Parts(self.parts(&stage.inputs[0])?),
        };
        let parts = match made {
            RoundOutcome::Shared(files) => return Ok(Kept::OnWorkers(files)),
            made => self.parts_of(made),
        };
        let parts = self.as_tasks(parts);
        let parts = map_parts(parts, move |_, rows| Ok(drained_after(rows, most)));
        let spare = if is_shared { self.run.pool.size() / 2 } else { 0 };
        KeptRows::fill_leaving(parts, spare, self.run).map(Kept::Here)
    }

    fn kept_parts(&self, kept: Kept) -> Vec<Part> {
        // Where parts that are kept here end depends on this process, so they can't be shared out.
        let most = if self.remote.is_some() { 1 } else { self.most_parts() };
        match kept {
            Kept::Here(rows) => rows.parts(most, self.run),
            Kept::OnWorkers(files) => self.parts_of(RoundOutcome::Shared(files)),
        }
    }

    /// The rows of a stage that keeps them for one reader.
    pub fn keep_once(&mut self, stage: &Stage) -> Result<Rows> {
        self.keep(stage, false).map(|kept| Rows::Parts(self.kept_parts(kept)))
    }

    /// The rows for a reader. The first has them made, and the last lets them go.
    fn take_kept(&mut self, read: &KeptRead) -> Result<Kept> {
        let (kept, readers) = match self.kept.remove(&read.stage) {
            Some(waiting) => waiting,
            None => (self.keep(self.root.kept(read), true)?, self.readers[&read.stage]),
        };
        if readers > 1 {
            self.kept.insert(read.stage, (kept.clone(), readers - 1));
        }
        Ok(kept)
    }

    pub fn read_kept(&mut self, stage: &Stage, read: &KeptRead) -> Result<Rows> {
        let keeper = self.root.kept(read);
        let rows = match (self.take_kept(read)?, &read.sorted_by) {
            (Kept::Here(rows), Some(key)) => {
                let key = keeper.sort_keys(std::slice::from_ref(key))[0];
                Rows::Ranges(sorted_blocks(rows.blocks, key, self.run)?)
            }
            (kept, _) => Rows::Parts(self.kept_parts(kept)),
        };
        Ok(rows.chosen(&keeper.columns, stage))
    }

    /// All the rows of a stage that reads every column of what is kept.
    pub fn kept_rows(&mut self, stage: &Stage) -> Result<KeptRows> {
        let Work::Kept(read) = &stage.work else { unreachable!("its rows are not kept") };
        match self.take_kept(read)? {
            Kept::Here(rows) => Ok(rows),
            kept => KeptRows::fill(self.kept_parts(kept), self.run),
        }
    }
}
