//! Running one instalment of files through every stage of a program.

use std::ops::Range;

use super::inputs::InputFiles;
use super::late::{LateKeys, LateRows, LateWatch, MOST_LATE_KEYS};
use super::outlets::{Outlet, OutletRows};
use super::program::{AddSteps, EMIT, KEEP, SERIAL, appended, apply, names_of, not};
use super::program::{Origin, Program, RefreshStage, StageFeed, StageWork};
use super::record::Segment;
use super::runner::Runner;
use crate::base::{Error, Result};
use crate::clustered::Entry;
use crate::expr::{Expr, Literal};
use crate::plan::{Grouping, Query, Source, Step};
use crate::types::{Schema, Type};

/// Some files of each input, and how to run them.
pub struct Instalment<'a> {
    pub program: &'a Program,
    /// With none, the program's own sources are read whole.
    pub inputs: &'a [&'a InputFiles],
    pub files: Vec<Range<usize>>,
    /// Greater than that of any earlier instalment.
    pub serial: u64,
    /// Each stage's state after the files before those, if there are any.
    pub states: Option<&'a [Vec<Segment>]>,
    /// The keys to run again from their first row.
    pub rerun: &'a LateKeys,
    /// Whether the stages that can are to hand on all their rows again.
    pub resends: bool,
    pub is_last: bool,
}

pub struct InstalmentOutput {
    pub states: Vec<Vec<Segment>>,
    /// The result's new files, and whether they are all of it. A result that a later instalment
    /// would replace is not written.
    pub result: Option<(Vec<Entry>, bool)>,
    pub rows: u64,
}

/// The running of the stage `at`.
struct StageRun<'a, 'w> {
    instalment: &'a Instalment<'a>,
    runner: &'a mut Runner<'w>,
    at: usize,
    /// Whether it has no state, and so needs all its rows.
    is_afresh: bool,
    /// What each earlier stage handed on.
    given: &'a [Query],
    watch: LateWatch<'a>,
    /// The segments of its next state.
    kept: Vec<Segment>,
}

/// What an instalment made, or why it can't go on from its state.
type Attempted = std::result::Result<InstalmentOutput, LateRows>;

impl Instalment<'_> {
    pub fn run(&self, runner: &mut Runner) -> Result<Attempted> {
        let stages = &self.program.stages;
        let (mut states, mut handed, mut are_whole) = (Vec::new(), Vec::new(), Vec::new());
        for (at, stage) in stages.iter().enumerate() {
            // A stage that is given all its rows starts afresh.
            let is_afresh = match stage.feed.origin {
                Origin::Input(_) => self.states.is_none(),
                Origin::Stage(from) => are_whole[from],
            };
            let earlier = match self.states.filter(|_| !is_afresh) {
                Some(all) => all.get(at).ok_or_else(|| Error::internal("a stage has no state"))?,
                None => &[][..],
            };
            let key = match &stage.work {
                StageWork::AsOf(work) => work.right.rerun_by.as_deref(),
                _ => stage.feed.rerun_by.as_deref(),
            };
            let watch = LateWatch { is_on: true, key, ..LateWatch::default() };
            let (instalment, given, kept) = (self, &handed[..], earlier.to_vec());
            let mut run = StageRun { instalment, runner, at, is_afresh, given, watch, kept };
            let touched = run.take_touched()?;
            let sends_again =
                stage.gathers() && (stage.emits_all || self.resends || !touched.is_empty());
            let is_put_off = sends_again && !self.is_last;
            let emits = !is_put_off && (!sends_again || run.kept.is_empty());
            let Some(mut output) = run.work(&touched, emits)? else {
                let keys = run.watch.found().take().flatten();
                return Ok(Err(LateRows { stage: at, keys }));
            };
            if !emits && !is_put_off {
                output = run.send_all()?;
            }
            states.push(run.kept);
            are_whole.push(is_afresh || sends_again);
            if is_put_off {
                break;
            } else if at + 1 == stages.len() {
                let files = runner.staging.adopt(&output.files, &runner.manifest, runner.run)?;
                let result = Some((files, are_whole[at]));
                return Ok(Ok(InstalmentOutput { states, result, rows: output.rows }));
            }
            handed.push(runner.table_of(&output, &stage.output)?);
        }
        Ok(Ok(InstalmentOutput { states, result: None, rows: 0 }))
    }
}

impl<'a> StageRun<'a, '_> {
    fn stage(&self) -> &'a RefreshStage {
        &self.instalment.program.stages[self.at]
    }

    /// Where a feed's new rows are.
    fn source_of(&self, feed: &StageFeed) -> Result<Source> {
        let Instalment { program, inputs, files, .. } = self.instalment;
        match feed.origin {
            Origin::Stage(at) => Ok(self.given[at].source.clone()),
            Origin::Input(at) if inputs.is_empty() => Ok(program.sources[at].clone()),
            Origin::Input(at) if self.is_afresh => inputs[at].rows(0..files[at].end),
            Origin::Input(at) => inputs[at].rows(files[at].clone()),
        }
    }

    /// A feed's new rows, after all the earlier rows of the keys that are run again.
    fn rows_of(&mut self, feed: &StageFeed) -> Result<Query> {
        let Instalment { inputs, files, rerun, .. } = self.instalment;
        let mut query = feed.query(self.source_of(feed)?, |_| ());
        if let (Origin::Input(at), Some(key)) = (feed.origin, &feed.rerun_by)
            && let Some(test) = rerun.test(key)
        {
            let source = inputs[at].rows(0..files[at].start)?;
            let mut earlier = feed.query(source, |part| part.filter = Some(test));
            // Each reading numbers its rows from zero.
            for name in &feed.positions {
                let far = Literal::new(Type::INTEGER64, vec![(-i64::MAX).to_string().into()]);
                earlier.steps.derive(name, apply("+", [Expr::column(name), Expr::Literal(far)]));
            }
            earlier.steps.push(Step::Order { over: Grouping::by(vec![key.clone()]) });
            let written = self.runner.run_into(&earlier, Outlet::of(&feed.columns).private()?)?;
            let earlier = self.runner.table_of(&written, &feed.columns)?;
            query = appended(Some(earlier), query, &feed.columns);
        }
        query.steps.extend_from_slice(&feed.steps);
        Ok(query)
    }

    /// Takes out the segments that may have a key of the new rows.
    fn take_touched(&mut self) -> Result<Vec<Segment>> {
        let RefreshStage { feed, work, periods, .. } = self.stage();
        let is_rerun = self.watch.key.is_some() && self.instalment.rerun.count() > 0;
        if matches!(work, StageWork::Store) && !is_rerun {
            return Ok(Vec::new());
        } else if self.kept.is_empty() || periods.is_empty() || is_rerun {
            return Ok(std::mem::take(&mut self.kept));
        }
        let query = feed.query(self.source_of(feed)?, |part| {
            (part.in_any_order, part.columns) = (true, names_of(periods));
        });
        let outlet = Outlet { ranged: periods, ..Outlet::of(periods) };
        // The same rows are counted, and warned of, when they are worked on.
        let totals = self.runner.totals.clone();
        let new = self.runner.run_into(&query, outlet)?.ranges;
        self.runner.totals = totals;
        let meets = |it: &mut Segment| it.ranges.iter().zip(&new).all(|(a, b)| a.meets(b));
        Ok(self.kept.extract_if(.., meets).collect())
    }

    /// One table of the state, less the keys that are run again.
    fn state(&mut self, of: &[Segment], table: usize, schema: &Schema) -> Result<Option<Query>> {
        if of.is_empty() {
            return Ok(None);
        }
        let mut state = self.runner.state(of, table, schema)?;
        self.watch.most = (state.source.rows() as usize / 2).clamp(1, MOST_LATE_KEYS);
        if let Some(test) = self.watch.key.and_then(|key| self.instalment.rerun.test(key)) {
            state.steps.keep_where(not(test));
        }
        Ok(Some(state))
    }

    fn hand_on(&mut self, query: &Query) -> Result<OutletRows> {
        self.runner.run_into(query, self.output()?)
    }

    /// The outlet of the rows that the stage hands on.
    fn output(&self) -> Result<Outlet<'a>> {
        let (stage, manifest) = (self.stage(), &self.runner.manifest);
        let outlet =
            Outlet { steps: &stage.after, gives: &stage.output, ..Outlet::of(&stage.made) };
        if self.at + 1 < self.instalment.program.stages.len() {
            return outlet.private();
        }
        Ok(Outlet { layout: Some((manifest.layout()?, manifest.columns.clone())), ..outlet })
    }

    /// Hands on all that a stage has gathered.
    fn send_all(&mut self) -> Result<OutletRows> {
        let StageWork::Summary(summary) = &self.stage().work else {
            return self.hand_on(&self.runner.state(&self.kept, 0, &self.stage().made)?);
        };
        let mut query = self.runner.state(&self.kept, 0, &summary.state)?;
        query.steps.push(Step::Order { over: Grouping::by(summary.over.keys.clone()) });
        query.steps.extend_from_slice(&summary.finishing);
        self.hand_on(&query)
    }

    /// Adds to `kept` the segment that replaces the `old` ones, and gives what is handed on if it
    /// `emits`. Gives nothing if a row is late.
    fn work(&mut self, old: &[Segment], emits: bool) -> Result<Option<OutletRows>> {
        let stage = self.stage();
        let (mut feed, mut tables, mut join) = (self.rows_of(&stage.feed)?, Vec::new(), None);
        let (query, schema) = match &stage.work {
            StageWork::Plain => return Ok(Some(self.hand_on(&feed)?)),
            StageWork::Store => {
                (appended(self.state(old, 0, &stage.made)?, feed, &stage.made), &stage.made)
            }
            StageWork::Pass(pass) => {
                (pass.query(feed, self.state(old, 0, &pass.state)?, &stage.made), &pass.state)
            }
            StageWork::Summary(summary) if summary.needs_whole_groups && !old.is_empty() => {
                return Ok(None);
            }
            StageWork::Summary(summary) => {
                let mut distinct = Vec::new();
                for (at, values) in summary.distinct.iter().enumerate() {
                    let state = self.state(old, at + 1, &values.state)?;
                    let outlet = Outlet::of(&values.state).private()?;
                    let written =
                        self.runner.run_into(&values.query(feed.clone(), state), outlet)?;
                    tables.push(self.runner.save(&written)?);
                    distinct.push(self.runner.saved(&tables[at], &values.state)?);
                }
                let state = self.state(old, 0, &summary.state)?;
                feed.steps.derive(SERIAL, Expr::double(self.instalment.serial as f64));
                let mut query = summary.query(feed, state, distinct);
                query.steps.extend(summary.finishing.iter().filter(|_| emits).cloned());
                (query, &summary.state)
            }
            StageWork::AsOf(work) => {
                let (right, state) = (self.rows_of(&work.right)?, self.state(old, 0, &work.state)?);
                join = Some(work.join_query(feed.clone(), right.clone(), state.clone()));
                (work.state_query(feed, right, state), &work.state)
            }
        };
        let saving = Outlet { when: Some(KEEP), ranged: &stage.periods, ..Outlet::of(schema) };
        let mut outlets = vec![saving.private()?];
        if emits && join.is_none() {
            outlets.push(Outlet { when: Some(EMIT), ..self.output()? });
        }
        let Some(mut written) = self.runner.run(&query, &outlets, &self.watch)? else {
            return Ok(None);
        };
        let (state, output) = (written.remove(0), written.pop().unwrap_or_default());
        tables.insert(0, self.runner.save(&state)?);
        self.kept.extend((state.rows > 0).then_some(Segment { tables, ranges: state.ranges }));
        join.map_or(Ok(output), |join| self.hand_on(&join)).map(Some)
    }
}
