//! Doing the least work that is sure to give the query's result, and saying why it was no less.

use serde::Serialize;

use super::catch_up::{CatchUp, Progress};
use super::fingerprint::{digest_of, digest_of_steps};
use super::inputs::InputFiles;
use super::program::Program;
use super::record::{RefreshRecord, thin};
use super::workshop::Workshop;
use crate::base::{Error, Kind, Result, Run, TABLE_RECORDS};
use crate::clustered::Entry;
use crate::expr::ZoneFiles;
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
pub type Earlier<'a> = std::result::Result<(RefreshRecord, &'a [Entry]), &'static str>;

pub const STATES_LOST: &str = "the saved states are missing or damaged";

/// A query and its inputs, as they are now.
pub struct Situation<'a> {
    plan: &'a Plan,
    /// Or why the query has none.
    pub program: std::result::Result<Program, String>,
    inputs: Vec<InputFiles>,
    /// The next record, without its checkpoints and the result's digests.
    pub record: RefreshRecord,
    /// The last one, if it is of the same query, and the result's files.
    earlier: Earlier<'a>,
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
fn run_all(catch_up: &CatchUp, reason: String, shop: &mut Workshop) -> Result<Decision> {
    (shop.totals, shop.outcome) = Default::default();
    let progress = catch_up.run(Progress::default(), shop)?;
    let progress = progress.ok_or_else(|| Error::internal("rows were late for no state"))?;
    Ok(Decision { mode: RefreshMode::Full, reason, progress })
}

impl<'a> Situation<'a> {
    pub fn new(
        plan: &'a Plan,
        options: &WriteOptions,
        earlier: Earlier<'a>,
        tables: &Tables,
        run: &Run,
    ) -> Result<Self> {
        let (sources, settings) = (plan.root.sources(), &run.settings);
        let mut program = Program::compile(plan, settings).map_err(|cause| match cause.kind {
            Kind::Unsupported => cause.message,
            _ => "one of its steps needs all the rows".into(),
        });
        let zones = (&settings.timezone, ZoneFiles::of(&plan.query, settings)?);
        let pipeline = digest_of_steps((&plan.query, program.as_ref().ok(), options, zones))?;
        if pipeline.is_none() {
            program = Err("it runs R code, which may have changed".into());
        }
        let shapes = sources.iter().map(|it| (it.schema(), it.snapshot().map(|it| &it.by)));
        let columns =
            digest_of(serde_json::to_string(&Vec::from_iter(shapes)).map_err(Error::internal)?);
        let mut inputs = Vec::new();
        for (at, source) in sources.into_iter().enumerate().filter(|_| pipeline.is_some()) {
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
        let sources = self.program.iter().flat_map(|program| &program.inputs);
        // A source that is used twice is two inputs.
        let mut unused = Vec::from_iter(&self.inputs);
        let take =
            |source| unused.iter().position(|it| it.is_of(source)).map(|at| unused.remove(at));
        sources.filter_map(take).collect()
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

    pub fn run(&self, shop: &mut Workshop) -> Result<Decision> {
        let mut decision = match &self.program {
            Ok(program) => self.run_stages(program, shop)?,
            Err(why) => {
                let change = self.earlier.as_ref().err().unwrap_or(&"an input has changed");
                self.run_plain(format!("{change}, and no state is saved because {why}"), shop)?
            }
        };
        self.settle(&mut decision.progress);
        Ok(decision)
    }

    fn run_plain(&self, reason: String, shop: &mut Workshop) -> Result<Decision> {
        shop.manifest.by.clear();
        let program = Program::plain(&self.plan.query, &self.plan.schema);
        let mut decision = run_all(&CatchUp { program: &program, inputs: &[] }, reason, shop)?;
        decision.progress.checkpoints.clear();
        Ok(decision)
    }

    fn run_stages(&self, program: &Program, shop: &mut Workshop) -> Result<Decision> {
        shop.manifest.by.clone_from(&program.by);
        let inputs = self.growing();
        let catch_up = CatchUp { program, inputs: &inputs };
        let outcome = self.resume(&catch_up, shop).or_else(|error| match &error.file {
            Some(file) if file.contains(TABLE_RECORDS) => Ok(Err(STATES_LOST.into())),
            _ => Err(error),
        });
        let outcome =
            outcome.and_then(|resumed| resumed.or_else(|reason| run_all(&catch_up, reason, shop)));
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
                self.run_plain(reason, shop)
            }
            outcome => outcome,
        }
    }

    /// Goes on from the latest checkpoint that will do, or else gives the reason for a full run.
    fn resume(
        &self,
        catch_up: &CatchUp,
        shop: &mut Workshop,
    ) -> Result<std::result::Result<Decision, String>> {
        let (record, live) = match &self.earlier {
            Ok(earlier) => earlier,
            Err(cause) => return Ok(Err(cause.to_string())),
        };
        let is_lookup =
            |input: &&InputFiles| !catch_up.inputs.iter().any(|it| std::ptr::eq(*it, *input));
        let behind_states = &self.inputs[..self.inputs.len() - catch_up.program.reread];
        if !behind_states.iter().filter(is_lookup).all(InputFiles::is_unchanged) {
            return Ok(Err("a table that is joined to the rows has changed".into()));
        }
        let mut cause = catch_up.inputs.iter().find_map(|input| input.correction());
        for (at, checkpoint) in record.checkpoints.iter().enumerate().rev() {
            let is_last = at + 1 == record.checkpoints.len();
            if !catch_up.holds(checkpoint) || (catch_up.is_reclustered() && !is_last) {
                continue;
            } else if !checkpoint.is_whole(&shop.states) {
                return Ok(Err(STATES_LOST.into()));
            }
            let Some(progress) =
                catch_up.run(Progress::at(&record.checkpoints[..=at], live), shop)?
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
