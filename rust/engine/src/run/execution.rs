//! Attempts at a plan. When an assumption fails, all output so far is discarded, and the plan is
//! made again without it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde::Serialize;

use super::attempt::Attempt;
use super::remote::{Remote, RoundEnd, RoundOutcome, SinkTarget};
use super::sources::Sources;
use crate::base::{Assumption, Batch, Error, Kind, Part, Result, Run, Severity, locked};
use crate::physical::{Costs, Facts, Stage, explain, plan_stages};
use crate::plan::Plan;

/// The tables in memory that a plan may name. Their text may be coded.
pub type Tables = HashMap<String, Vec<Batch>>;

/// What the attempt that succeeded did.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Outcome {
    /// The strategy for each input that was put in key order.
    pub strategy: Vec<&'static str>,
    /// For `explain()`, the plan in words, the last step first.
    pub steps: Vec<String>,
}

/// A plan that is being run.
pub struct Execution<'a> {
    /// The plan.
    pub plan: &'a Plan,
    /// The run.
    pub run: &'a Arc<Run>,
    /// What the last attempt did.
    pub outcome: Outcome,
    pub(super) sources: Sources<'a>,
    pub(super) facts: Facts,
    /// Those of the last attempt, if the run is being analysed.
    costs: Option<Mutex<Costs>>,
}

impl<'a> Execution<'a> {
    /// An execution that has tried nothing yet.
    pub fn new(plan: &'a Plan, tables: &'a Tables, run: &'a Arc<Run>) -> Self {
        // A source may be opened late in the run, and must still have its files then.
        let snapshots = plan.root.sources().into_iter().filter_map(|source| source.snapshot());
        snapshots.for_each(|snapshot| snapshot.pin(run));
        let facts = Facts {
            has_workers: run.settings.workers.is_some(),
            always_sorts: run.settings.strategy.as_deref() == Some("bucket"),
            large_rows: (run.settings.threads > 1).then_some(run.settings.large_rows),
            ..Facts::default()
        };
        Self {
            plan,
            run,
            outcome: Outcome::default(),
            sources: Sources::new(tables, run),
            facts,
            costs: None,
        }
    }

    /// The stages for the next attempt, once the sources that they depend on have been looked at.
    pub(super) fn stages(&mut self) -> Result<Stage> {
        loop {
            let (root, questions) = plan_stages(self.plan, &self.facts)?;
            if questions.is_empty() {
                self.outcome.strategy = root.strategies();
                return Ok(root);
            }
            for question in questions {
                if self.facts.arrangement(&question.key).is_none() {
                    let answer = self.sources.answer(&question)?;
                    self.facts.arrangements.push((question.key, answer));
                }
            }
        }
    }

    /// Chooses strategies, from footers and a look at the data, without running anything.
    pub fn explain(&mut self) -> Result<()> {
        self.outcome.steps =
            explain(self.plan, &self.stages()?, self.facts.has_workers, &Costs::new());
        Ok(())
    }

    /// Runs the plan to no output, and says what each stage cost.
    pub fn analyse(&mut self) -> Result<()> {
        if self.facts.has_workers {
            let message = "Can't analyse a query that runs on workers.";
            return Err(Error::new(Kind::Unsupported, message)
                .hint("Analyse it on some of the files, here."));
        }
        let (run, started) = (self.run, Instant::now());
        self.costs = Some(Mutex::default());
        self.consume(|parts, _| {
            let count = |batch: Result<Batch>| batch.map(|it| run.report.rows_out.add(it.rows));
            run.parallel(parts, |_, part| part()?.try_for_each(count))
        })?;
        let (seconds, costs) =
            (started.elapsed().as_secs_f64(), self.costs.take().unwrap_or_default());
        self.outcome.steps = explain(self.plan, &self.stages()?, false, &locked(&costs));
        let alone = 100.0 * (1.0 - run.shared_time.total().as_secs_f64() / seconds).max(0.0);
        let (threads, spilled) = (run.settings.threads, run.report.bytes_spilled.get() >> 20);
        self.outcome.steps.push(format!(
            "Ran in {seconds:.2} s on {threads} thread{}, and only one task could work for {alone:.0}% of that. \
             Attempts: {}. Spilled: {spilled} MiB.",
            if threads == 1 { "" } else { "s" },
            self.facts.setbacks.len() + 1,
        ));
        Ok(())
    }

    /// Gives the result's parts to `consume`, and says whether an assumption may yet fail as they
    /// are read. If one does, it is called again and must start afresh.
    pub fn consume<T>(
        &mut self,
        mut consume: impl FnMut(Vec<Part>, bool) -> Result<T>,
    ) -> Result<T> {
        self.until_done(RoundEnd::Keep(usize::MAX), |made, root, attempt| {
            let may_fail = matches!(made, RoundOutcome::Parts(_)) && root.may_fail();
            consume(attempt.parts_of(made), may_fail)
        })
    }

    /// The result's files, in row order. A cluster's workers write them, or else `write` does,
    /// which is called as by [`Self::consume`] but may be given coded columns.
    pub fn write(
        &mut self,
        output: &SinkTarget,
        mut write: impl FnMut(Vec<Part>) -> Result<Vec<PathBuf>>,
    ) -> Result<Vec<PathBuf>> {
        self.facts.result_takes_codes = true;
        self.until_done(RoundEnd::Write(&self.plan.schema, output), |made, _, attempt| match made {
            RoundOutcome::Parquet(files) => Ok(files),
            made => write(attempt.parts_of(made)),
        })
    }

    /// Parts that can be handed over as they come: if need be, the plan first runs to no output.
    pub fn proven(&mut self) -> Result<Vec<Part>> {
        let run = self.run;
        let unread = self.consume(|parts, may_fail| {
            if !may_fail {
                return Ok(Some(parts));
            }
            run.parallel(parts, |_, part| part()?.try_for_each(|batch| batch.map(drop)))?;
            Ok(None)
        })?;
        if let Some(parts) = unread {
            return Ok(parts);
        }
        let root = self.stages()?;
        let mut attempt = self.attempt(&root);
        attempt.round(&root, RoundEnd::Keep(usize::MAX)).map(|made| attempt.parts_of(made))
    }

    pub(super) fn attempt<'b>(&'b self, root: &'b Stage) -> Attempt<'b> {
        let remote = |workers| Remote::new(workers, &self.plan.query, &self.facts);
        Attempt {
            run: self.run,
            types: &self.plan.types,
            sources: &self.sources,
            tallies: Default::default(),
            costs: self.costs.as_ref(),
            root,
            readers: root.readers(),
            kept: HashMap::new(),
            remote: self.run.settings.workers.clone().map(remote),
        }
    }

    fn until_done<T>(
        &mut self,
        end: RoundEnd,
        mut finish: impl FnMut(RoundOutcome, &Stage, &Attempt) -> Result<T>,
    ) -> Result<T> {
        loop {
            let root = self.stages()?;
            self.run.report.restart();
            self.costs.iter().for_each(|costs| locked(costs).clear());
            let mut attempt = self.attempt(&root);
            let made = attempt.round(&root, end);
            attempt.kept.clear();
            match made.and_then(|made| finish(made, &root, &attempt)) {
                Ok(result) => {
                    self.report_tallies(&attempt);
                    return Ok(result);
                }
                Err(error) => {
                    drop(attempt);
                    self.learn(self.cause_of(error, &root))?;
                }
            }
        }
    }

    /// A check of the user's, such as that a key has one match, may fail only because the key's
    /// other rows are out of order further on. So the orders are checked before it is believed.
    fn cause_of(&self, error: Error, root: &Stage) -> Error {
        let is_of_rows = error.setback.is_none() && matches!(error.kind, Kind::Value | Kind::Join);
        let setback = is_of_rows.then(|| self.setback_in(root, root));
        setback.flatten().unwrap_or(error)
    }

    fn setback_in(&self, stage: &Stage, root: &Stage) -> Option<Error> {
        stage.inputs.iter().enumerate().find_map(|(at, input)| {
            let checked = stage.order_check(at).map(|check| {
                // A check is no round of the plan, so workers couldn't find it.
                let parts = Attempt { remote: None, ..self.attempt(root) }.parts(&check)?;
                self.run.parallel(parts, |_, part| part()?.try_for_each(|batch| batch.map(drop)))
            });
            match checked {
                Some(Ok(_)) => None,
                Some(Err(it)) if it.setback.is_some() || it.kind == Kind::Interrupted => Some(it),
                _ => self.setback_in(input, root),
            }
        })
    }

    fn learn(&mut self, error: Error) -> Result<()> {
        let Some(setback) = error.setback else { return Err(error) };
        if self.facts.setbacks.contains(&setback) {
            return Err(Error::internal(error));
        }
        self.facts.setbacks.push(setback);
        let has_told = self.run.report.notices().iter().any(|notice| notice.class == "fallback");
        if setback.assumption == Assumption::KeysInOrder && !has_told {
            let lines = vec![
                format!("{} The run started again, and sorted the rows.", error.message),
                "Keys are in order when text ascends by its bytes and missing values are last."
                    .into(),
                "To sort once for every later query, use `arrange() |> sink_parquet()`.".into(),
            ];
            self.run.report.notify(Severity::Message, "fallback", lines);
        }
        Ok(())
    }

    /// Steps may see the same rows, so the counts are those of the step that saw most.
    fn report_tallies(&self, attempt: &Attempt) {
        let (report, tallies) = (&self.run.report, &attempt.tallies);
        report.ties.set(tallies.values().map(|it| it.ties.get()).max().unwrap_or(0));
        report
            .missing_keys
            .set(tallies.values().map(|it| it.missing_keys.get()).max().unwrap_or(0));
        let mattering = tallies.values().filter(|it| it.ties_matter.load(Relaxed));
        if let Some(count) = mattering.map(|it| it.ties.get()).max() {
            let rows = if count == 1 { "row ties" } else { "rows tie" };
            let lines = vec![
                format!("{count} {rows} with the row before on key and window order, and the result depends on which comes first."),
                "They were taken in input order. Two jobs held at once, for one, look like a switch in each period.".into(),
                "Add a column to `group_by()` or `window_order()`, summarise to one row for each period, or use `spells()`.".into(),
                "To accept input order, use `window_order(..., .ties = \"input\")`.".into(),
            ];
            report.notify(Severity::Warning, "ties", lines);
        }
    }
}
