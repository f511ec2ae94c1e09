//! Doing the least work that is sure to give the query's result, and saying why it was no less.

use serde::Serialize;

use super::catch_up::{CatchUp, Progress};
use super::fingerprint::{digest_of, digest_of_steps};
use super::inputs::InputFiles;
use super::program::Program;
use super::record::{RefreshRecord, thin};
use super::runner::Runner;
use crate::base::{Error, Kind, Result, Run, TABLE_RECORDS};
use crate::clustered::Entry;
use crate::expr::ZoneFiles;
use crate::operate::STATES_VERSION;
use crate::plan::Plan;
use crate::run::Tables;
use crate::write::WriteOptions;

/// What a refresh did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RefreshMode {
    Current,
    Increment,
    Keys,
    Full,
}

/// What the last refresh left, or else why there is nothing to go on from.
pub type LastRefresh<'a> = std::result::Result<(RefreshRecord, &'a [Entry]), &'static str>;

pub const STATES_LOST: &str = "the saved states are missing or damaged";

/// A query and its inputs, as they are now.
pub struct SurveyedQuery<'a> {
    plan: &'a Plan,
    /// Or why the query has none.
    pub program: std::result::Result<Program, String>,
    inputs: Vec<InputFiles>,
    /// The next record, without its checkpoints and the result's digests.
    pub record: RefreshRecord,
    /// The last one, if it is of the same query, and the result's files.
    earlier: LastRefresh<'a>,
}

pub struct Decision {
    pub mode: RefreshMode,
    /// A clause.
    pub reason: String,
    pub progress: Progress,
}

fn counted(count: usize, one: &str, several: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}

/// A full run, which counts nothing that was tried before it.
fn run_all(catch_up: &CatchUp, reason: String, runner: &mut Runner) -> Result<Decision> {
    (runner.totals, runner.outcome) = Default::default();
    let progress = catch_up.run(Progress::default(), runner)?;
    let progress = progress.ok_or_else(|| Error::internal("rows were late for no state"))?;
    Ok(Decision { mode: RefreshMode::Full, reason, progress })
}

impl<'a> SurveyedQuery<'a> {
    pub fn new(
        plan: &'a Plan,
        options: &WriteOptions,
        earlier: LastRefresh<'a>,
        tables: &Tables,
        run: &Run,
    ) -> Result<Self> {
        let (mut program, settings) =
            (Program::compile(plan).map_err(|it| it.message), &run.settings);
        let all = || plan.root.sources().into_iter().cloned().collect();
        let sources: Vec<_> = program.as_ref().map_or_else(|_| all(), |it| it.sources.clone());
        let zones = (&settings.timezone, ZoneFiles::of(&plan.query, settings)?);
        let pipeline =
            digest_of_steps((&plan.query, program.as_ref().ok(), options, zones, STATES_VERSION))?;
        if pipeline.is_none() {
            program = Err("it runs R code, which may have changed".into());
        }
        let shapes = sources.iter().map(|it| (it.schema(), it.snapshot().map(|it| &it.by)));
        let columns =
            digest_of(serde_json::to_string(&Vec::from_iter(shapes)).map_err(Error::internal)?);
        let mut inputs = Vec::new();
        for (at, source) in sources.iter().enumerate().filter(|_| pipeline.is_some()) {
            source.snapshot().iter().for_each(|snapshot| snapshot.pin(run));
            let seen = earlier.as_ref().ok().and_then(|(record, _)| record.sources.get(at));
            inputs.push(InputFiles::survey(source, seen, tables, run)?);
        }
        let (engine, sources) =
            (env!("CARGO_PKG_VERSION").into(), inputs.iter().map(|it| it.seen.clone()).collect());
        let (checkpoints, result) = Default::default();
        let record = RefreshRecord { engine, columns, pipeline, sources, checkpoints, result };
        let earlier = earlier.and_then(|(was, live)| match () {
            () if was.engine != record.engine => {
                Err("the states are of another version of keyplyr")
            }
            () if record.pipeline.is_none() => Err("the pipeline can't be compared with the last"),
            () if was.sources.len() == record.sources.len() && was.columns != record.columns => {
                Err("the columns of an input have changed")
            }
            () if was.pipeline != record.pipeline => Err("the pipeline has changed"),
            () => Ok((was, live)),
        });
        Ok(Self { plan, program, inputs, record, earlier })
    }

    /// The inputs that may grow, in the program's order.
    fn growing(&self) -> Vec<&InputFiles> {
        self.program.iter().flat_map(|it| &it.inputs).map(|&at| &self.inputs[at]).collect()
    }

    /// If no row can have changed: the result as it is, and whether its record is too.
    pub fn current(&self) -> Option<(Decision, bool)> {
        let is_unchanged = self.inputs.iter().all(InputFiles::is_unchanged);
        let (record, live) = self.earlier.as_ref().ok().filter(|_| is_unchanged)?;
        let (checkpoints, kept) = (record.checkpoints.clone(), live.to_vec());
        let mut progress = Progress { checkpoints, kept, ..Progress::default() };
        self.settle(&mut progress);
        let reason = "no input has changed".into();
        let decision = Decision { mode: RefreshMode::Current, reason, progress };
        Some((decision, record.sources == self.record.sources))
    }

    /// Leaves the checkpoints that are worth their space, in terms of the files that there now are.
    fn settle(&self, progress: &mut Progress) {
        let (growing, checkpoints) = (self.growing(), &mut progress.checkpoints);
        let was_reclustered = growing.iter().any(|input| input.is_reclustered());
        if let Some(mut last) = checkpoints.pop() {
            last.files = growing.iter().map(|input| input.count()).collect();
            checkpoints.retain(|_| !was_reclustered);
            checkpoints.extend(self.program.is_ok().then_some(last));
        }
        thin(checkpoints);
    }

    pub fn run(&self, runner: &mut Runner) -> Result<Decision> {
        let mut decision = match &self.program {
            Ok(program) => self.run_stages(program, runner)?,
            Err(why) => {
                let change = self.earlier.as_ref().err().unwrap_or(&"an input has changed");
                self.run_plain(format!("{change}, and no state is saved because {why}"), runner)?
            }
        };
        self.settle(&mut decision.progress);
        Ok(decision)
    }

    fn run_plain(&self, reason: String, runner: &mut Runner) -> Result<Decision> {
        runner.manifest.by.clear();
        let program = Program::plain(&self.plan.query, &self.plan.schema);
        let mut decision = run_all(&CatchUp { program: &program, inputs: &[] }, reason, runner)?;
        decision.progress.checkpoints.clear();
        Ok(decision)
    }

    fn run_stages(&self, program: &Program, runner: &mut Runner) -> Result<Decision> {
        runner.manifest.by.clone_from(&program.by);
        let inputs = self.growing();
        let catch_up = CatchUp { program, inputs: &inputs };
        let outcome = self.resume(&catch_up, runner).or_else(|error| match &error.file {
            Some(file) if file.contains(TABLE_RECORDS) => Ok(Err(STATES_LOST.into())),
            _ => Err(error),
        });
        let outcome = outcome
            .and_then(|resumed| resumed.or_else(|reason| run_all(&catch_up, reason, runner)));
        let is_of_input = |error: &Error| {
            let mut files = self.plan.root.sources().into_iter().flat_map(|source| source.files());
            files.any(|file| error.file.as_deref() == file.path.to_str())
        };
        match outcome {
            // The query itself either succeeds or fails in the user's own terms.
            Err(error)
                if !matches!(error.kind, Kind::Interrupted | Kind::Io) && !is_of_input(&error) =>
            {
                let reason = format!("its steps failed when they were run one at a time ({error})");
                self.run_plain(reason, runner)
            }
            outcome => outcome,
        }
    }

    /// Goes on from the latest checkpoint that will do, or else gives the reason for a full run.
    fn resume(
        &self,
        catch_up: &CatchUp,
        runner: &mut Runner,
    ) -> Result<std::result::Result<Decision, String>> {
        let (record, live) = match &self.earlier {
            Ok(earlier) => earlier,
            Err(cause) => return Ok(Err(cause.to_string())),
        };
        let Program { inputs: growing, reread, .. } = catch_up.program;
        let mut lookups = (0..self.inputs.len() - reread).filter(|at| !growing.contains(at));
        if !lookups.all(|at| self.inputs[at].is_unchanged()) {
            return Ok(Err("a table that is joined to the rows has changed".into()));
        }
        let mut cause = catch_up.inputs.iter().find_map(|input| input.correction());
        for (at, checkpoint) in record.checkpoints.iter().enumerate().rev() {
            let is_last = at + 1 == record.checkpoints.len();
            if !catch_up.holds(checkpoint) || (catch_up.is_reclustered() && !is_last) {
                continue;
            } else if !checkpoint.is_whole(&runner.states) {
                return Ok(Err(STATES_LOST.into()));
            }
            let Some(progress) =
                catch_up.run(Progress::at(&record.checkpoints[..=at], live), runner)?
            else {
                cause =
                    cause.or(Some("many new rows belong with rows that were run before".into()));
                continue;
            };
            let new = catch_up.inputs.iter().map(|input| input.new_files()).sum();
            let (mut mode, files) =
                (RefreshMode::Keys, counted(checkpoint.files[0], "file", "files"));
            let reason = match (cause, progress.rerun.count()) {
                (Some(why), _) => format!("{why}, so it went on from the checkpoint after {files}"),
                (None, keys @ 1..) => {
                    format!("{} late rows", counted(keys, "key has", "keys have"))
                }
                _ if progress.was_resent => {
                    "new rows of a summary come before its earlier ones".into()
                }
                _ if new == 0 => "a table that is read after a summary has changed".into(),
                _ => {
                    mode = RefreshMode::Increment;
                    counted(new, "file is new", "files are new")
                }
            };
            return Ok(Ok(Decision { mode, reason, progress }));
        }
        Ok(Err(match cause {
            Some(cause) => format!("{cause}, and no checkpoint is early enough"),
            None => "no state was saved".into(),
        }))
    }
}
