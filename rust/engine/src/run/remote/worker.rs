//! A worker's side of a round: opening the stage of its task, and running its share.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use super::protocol::{FAILED, Failure, Round, Task, TaskReport, TaskResult};
use super::protocol::{counters, from_text, to_text};
use super::rounds::{Remote, another_plan};
use super::work::RoundEnd;
use crate::base::{Counter, Error, Kind, Result, Run, catch_panic};
use crate::operate::Tally;
use crate::physical::Work;
use crate::plan::{Plan, Query};
use crate::run::{Execution, Tables};

/// How often a task sees whether its round is still wanted.
const WATCH_EVERY: Duration = Duration::from_millis(250);

impl Task {
    /// Does the task, and gives its report as text. A failure is a report too.
    pub fn run(&self, query: &Query, run: &Arc<Run>) -> Result<String> {
        let failed = self.round.with_extension(FAILED);
        let is_wanted = || self.round.exists() && !failed.exists();
        let (finished, wait) = channel::<()>();
        // No scheduler need be able to stop a task: it ends itself once it is of no use.
        let watch = move || {
            while is_wanted() {
                if wait.recv_timeout(WATCH_EVERY) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
            run.cancel();
        };
        let outcome = thread::scope(|scope| {
            let _ = thread::Builder::new().spawn_scoped(scope, watch);
            let _finished = finished;
            catch_panic(|| self.work(query, run))
        });
        let report: TaskReport = outcome.map_err(|error| {
            let is_unseen = error.file.as_ref().is_some_and(|file| !Path::new(file).exists());
            Failure { error, is_unseen }
        });
        if let Some(failure) = report.as_ref().err().filter(|it| it.error.kind != Kind::Interrupted)
        {
            let _ = fs::write(&failed, to_text(failure)?);
        }
        to_text(&report)
    }

    fn work(&self, query: &Query, run: &Arc<Run>) -> Result<TaskResult> {
        let orders = fs::read_to_string(&self.round);
        let mut round: Round =
            from_text(&orders.map_err(|it| Error::io("read", &self.round, it))?)?;
        std::mem::take(&mut round.script.zones).adopt();
        let plan = &Plan::with_settings(query, &run.settings)?;
        let mut tables = Tables::new();
        for (id, file) in std::mem::take(&mut round.script.tables) {
            let batches = file.into_iter().flat_map(|file| file.read(run.clone()));
            tables.insert(id, batches.collect::<Result<_>>()?);
        }
        let mut execution = Execution::new(plan, &tables, run);
        execution.facts = std::mem::take(&mut round.script.facts);
        let root = execution.stages()?;
        let stage = root.find(round.stage).ok_or_else(another_plan)?;
        let mut attempt = execution.attempt(&root);
        let (workers, script) = (round.workers, round.script);
        attempt.remote =
            Some(Remote { workers, script, query: None, is_driver: false, folder: None });

        let parts = attempt.parts(&stage.inputs[0])?;
        if parts.len() != round.parts {
            return Err(another_plan());
        }
        let edge = |task: usize| task * round.parts / round.tasks;
        let share = parts.into_iter().take(edge(self.index + 1)).skip(edge(self.index)).collect();
        let keys;
        let end = match (&stage.work, &round.output) {
            (Work::Sort { keys: by, .. }, _) => {
                keys = stage.sort_keys(by);
                RoundEnd::Sort(&keys)
            }
            (Work::Keep { most, .. }, _) => RoundEnd::Keep(*most),
            (_, Some(output)) => RoundEnd::Write(&plan.schema, output),
            (_, None) => RoundEnd::Keep(usize::MAX),
        };
        // The driver has opened the stage too, and has counted whatever that read.
        let before = counters(&run.report).map(Counter::get);
        let files = end.run(share, &round.folder, attempt.most_parts(), run)?;
        let tally = |(&stage, it): (&usize, &Arc<Tally>)| {
            (stage, it.ties.get(), it.missing_keys.get(), it.ties_matter.load(Relaxed))
        };
        Ok(TaskResult {
            files,
            counts: std::array::from_fn(|at| counters(&run.report)[at].get() - before[at]),
            tallies: attempt.tallies.iter().map(tally).collect(),
            notices: run.report.notices(),
        })
    }
}
