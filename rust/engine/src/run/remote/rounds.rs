//! Rounds: the stages whose input a cluster runs to its end.

use std::path::PathBuf;
use std::sync::Arc;

use super::folder::SharedFolder;
use super::protocol::DriverDecisions;
use super::work::RoundEnd;
use crate::base::{Error, Kind, Part, Result, Run, Stream, Workers};
use crate::key::Point;
use crate::order::{Ranged, SharedRows, find_splits};
use crate::physical::{Facts, Stage, Work};
use crate::plan::Query;
use crate::run::attempt::Attempt;

/// Several tasks for each worker even out their speeds, and make a lost one cheap to run again.
pub(super) const TASKS_PER_WORKER: usize = 4;
/// Tighter than for threads, since the last task to end holds up every worker. No range is more
/// than twice this over its share, unless one key is.
const THETA: f64 = 0.1;
/// A worker gets more ranges than one only if each has this many batches. Smaller tasks are mostly
/// start-up, and the driver would have to read keys to place their edges.
const LEAST_BATCHES: usize = 1024;
/// The driver finishes a final summary whose parts have no more rows than this in all.
const DRIVER_ROWS: usize = 1 << 24;

/// One attempt's dealings with a cluster.
pub struct Remote {
    pub(super) workers: Workers,
    pub(super) script: DriverDecisions,
    /// The query, until it has been sent.
    pub(super) query: Option<Query>,
    pub(super) is_driver: bool,
    /// The driver's, made on first use.
    pub(super) folder: Option<Arc<SharedFolder>>,
}

/// How a round ended.
pub enum RoundOutcome {
    /// It didn't take place: these parts are for this process to run.
    Parts(Vec<Part>),
    Shared(Vec<Arc<SharedRows>>),
    Parquet(Vec<PathBuf>),
}

impl Remote {
    /// The driver's, for a query that has been planned on these facts.
    pub fn new(workers: Workers, query: &Query, facts: &Facts) -> Self {
        let script = DriverDecisions { facts: facts.clone(), ..DriverDecisions::default() };
        Self { workers, script, query: Some(query.clone()), is_driver: true, folder: None }
    }

    pub fn most_parts(&self) -> usize {
        TASKS_PER_WORKER * self.workers.count * self.workers.threads
    }

    /// Whether so many states of a final summary are few enough for the driver.
    pub fn leaves_to_driver(states: usize) -> bool {
        states <= DRIVER_ROWS
    }

    /// The driver's split points for a stage.
    pub fn splits(&mut self, stage: usize, ranged: &Ranged, run: &Run) -> Result<Vec<Point>> {
        if self.is_driver {
            // Every worker gets as many ranges, so that none is left to finish alone.
            let each = self.most_parts() / TASKS_PER_WORKER;
            let count = (ranged.rows() / (LEAST_BATCHES * run.settings.batch_rows) / each)
                .clamp(1, TASKS_PER_WORKER);
            let splits = find_splits(&ranged.spans, count * each, THETA, run)?;
            self.script.splits.insert(stage, splits.into_iter().map(|it| it.point).collect());
        }
        self.script.splits.get(&stage).cloned().ok_or_else(another_plan)
    }
}

impl Attempt<'_> {
    /// Has a stage's input run to the end, unless there is no cluster, or it is the result and
    /// workers can't share it.
    pub(in crate::run) fn round(&mut self, stage: &Stage, end: RoundEnd) -> Result<RoundOutcome> {
        if let Some(remote) = &self.remote {
            match remote.script.rounds.get(&stage.id) {
                Some(files) => return Ok(RoundOutcome::Shared(files.clone())),
                None if !remote.is_driver => return Err(another_plan()),
                None => {}
            }
        }
        let (parts, is_spread) = (self.parts(&stage.inputs[0])?, stage.inputs[0].is_spread());
        let is_for_driver = !is_spread && matches!(stage.work, Work::Result);
        let Some(mut remote) = self.remote.take_if(|_| !is_for_driver) else {
            return Ok(RoundOutcome::Parts(parts));
        };
        let files = if is_spread {
            self.dispatch(&mut remote, stage.id, parts.len(), end)?
        } else {
            end.run(parts, &remote.shared_folder()?.path, remote.most_parts(), self.run)?
        };
        remote.script.rounds.insert(stage.id, files.rows.clone());
        self.remote = Some(remote);
        Ok(match end {
            RoundEnd::Write(..) => RoundOutcome::Parquet(files.parquet),
            _ => RoundOutcome::Shared(files.rows),
        })
    }

    /// A stage that changes nothing, and keeps the shared folder for as long as it may be read.
    pub(in crate::run) fn keeper(&self) -> impl Fn(Stream) -> Stream + Clone + Send + Sync + use<> {
        let folder = self.remote.as_ref().and_then(|remote| remote.folder.clone());
        move |stream| {
            let folder = folder.clone();
            Box::new(stream.inspect(move |_| _ = &folder))
        }
    }

    /// The rows of a round that wrote no parquet.
    pub(in crate::run) fn parts_of(&self, made: RoundOutcome) -> Vec<Part> {
        let part = |file: Arc<SharedRows>| -> Part {
            let (keep, run) = (self.keeper(), self.run.clone());
            Box::new(move || Ok(keep(file.read(run))))
        };
        match made {
            RoundOutcome::Parts(parts) => parts,
            RoundOutcome::Shared(files) => files.into_iter().map(part).collect(),
            RoundOutcome::Parquet(_) => {
                unreachable!("parquet was written before the end of a plan")
            }
        }
    }
}

pub(super) fn another_plan() -> Error {
    Error::new(Kind::Worker, "A worker planned the query otherwise than the driver.")
        .hint("Install the same build of keyplyr on the driver and on every worker.")
}
