//! Running one instalment of files through every stage of a program.

use std::ops::Range;

use super::inputs::InputFiles;
use super::late::{LateKeys, LateRows, LateWatch, MOST_LATE_KEYS};
use super::outlets::{Outlet, OutletRows};
use super::program::{
    AddSteps, EMIT, KEEP, Origin, Program, RefreshStage, StageFeed, StageWork, names_of, not,
};
use super::record::Segment;
use super::workshop::Workshop;
use crate::base::{Error, Result};
use crate::clustered::Entry;
use crate::plan::{Plan, Query, Source, Step};
use crate::types::Schema;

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

pub struct Advanced {
    pub states: Vec<Vec<Segment>>,
    /// The result's new files, and whether they are all of it. A result that a later instalment
    /// would replace is not written.
    pub result: Option<(Vec<Entry>, bool)>,
    pub rows: u64,
}

/// One stage's turn.
struct Turn<'a, 'w> {
    instalment: &'a Instalment<'a>,
    shop: &'a mut Workshop<'w>,
    stage: &'a RefreshStage,
    is_final: bool,
    /// Whether it has no state, and so needs all its rows.
    is_afresh: bool,
    /// What each earlier stage handed on.
    handed: &'a [Query],
    watch: LateWatch<'a>,
}

impl Instalment<'_> {
    pub fn run(&self, shop: &mut Workshop) -> Result<std::result::Result<Advanced, LateRows>> {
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
            let is_final = at + 1 == stages.len();
            let mut turn =
                Turn { instalment: self, shop, stage, is_final, is_afresh, handed: &handed, watch };
            let (touched, mut segments) = turn.divide(earlier.to_vec())?;
            let sends_again =
                stage.gathers() && (stage.emits_all || self.resends || !touched.is_empty());
            let is_put_off = sends_again && !self.is_last;
            let emits = !is_put_off && (!sends_again || segments.is_empty());
            let Some((segment, mut output)) = turn.work(&touched, emits)? else {
                let keys = turn.watch.found().take().flatten();
                return Ok(Err(LateRows { stage: at, keys }));
            };
            segments.extend(segment);
            if !emits && !is_put_off {
                output = turn.send_all(&segments)?;
            }
            states.push(segments);
            are_whole.push(is_afresh || sends_again);
            if is_put_off {
                break;
            } else if is_final {
                let files = shop.staging.adopt(&output.files, &shop.manifest, shop.run)?;
                let result = Some((files, are_whole[at]));
                return Ok(Ok(Advanced { states, result, rows: output.rows }));
            }
            handed.push(shop.table_of(&output, &stage.output)?);
        }
        Ok(Ok(Advanced { states, result: None, rows: 0 }))
    }
}

impl<'a> Turn<'a, '_> {
    /// A feed's new rows, after all the earlier rows of the keys that are run again.
    fn rows_of(&self, feed: &StageFeed) -> Result<Query> {
        let Instalment { program, inputs, files, rerun, .. } = self.instalment;
        let fed = |source: Source| Query { source, steps: feed.steps.clone() };
        let mut query = fed(match feed.origin {
            Origin::Stage(at) => self.handed[at].source.clone(),
            Origin::Input(at) if inputs.is_empty() => program.inputs[at].clone(),
            Origin::Input(at) if self.is_afresh => inputs[at].rows(0..files[at].end)?,
            Origin::Input(at) => inputs[at].rows(files[at].clone())?,
        });
        let test = feed.rerun_by.as_ref().and_then(|key| rerun.test(key));
        if let (Origin::Input(at), Some(test), Some(Step::Select { names, .. })) =
            (feed.origin, test, feed.steps.last())
        {
            let mut earlier = fed(inputs[at].rows(0..files[at].start)?);
            earlier.steps.keep_where(test);
            earlier.steps.union(query, names.clone());
            query = earlier;
        }
        query.steps.extend(feed.ordering.iter().cloned());
        Ok(query)
    }

    fn is_rerun(&self) -> bool {
        self.watch.key.is_some() && self.instalment.rerun.count() > 0
    }

    /// The segments that may have a key of the new rows, and the others.
    fn divide(&mut self, segments: Vec<Segment>) -> Result<(Vec<Segment>, Vec<Segment>)> {
        let periods = &self.stage.periods;
        if matches!(self.stage.work, StageWork::Store) && !self.is_rerun() {
            return Ok((Vec::new(), segments));
        } else if segments.is_empty() || periods.is_empty() || self.is_rerun() {
            return Ok((segments, Vec::new()));
        }
        let mut query =
            self.rows_of(&StageFeed { ordering: Vec::new(), ..self.stage.feed.clone() })?;
        query.steps.select(periods.clone());
        let columns = Plan::new(&query)?.schema;
        let outlet = Outlet { ranged: periods, ..Outlet::of(&columns) };
        // The same rows are counted, and warned of, when they are worked on.
        let totals = self.shop.totals.clone();
        let new = self.shop.run_into(&query, outlet)?.ranges;
        self.shop.totals = totals;
        let meets = |segment: &Segment| segment.ranges.iter().zip(&new).all(|(a, b)| a.meets(b));
        Ok(segments.into_iter().partition(meets))
    }

    /// One table of the state, less the keys that are run again.
    fn state(
        &mut self,
        segments: &[Segment],
        table: usize,
        schema: &Schema,
    ) -> Result<Option<Query>> {
        if segments.is_empty() {
            return Ok(None);
        }
        let mut state = self.shop.state(segments, table, schema)?;
        self.watch.most = (state.source.rows() as usize / 2).clamp(1, MOST_LATE_KEYS);
        if let Some(test) = self.watch.key.and_then(|key| self.instalment.rerun.test(key)) {
            state.steps.keep_where(not(test));
        }
        Ok(Some(state))
    }

    fn hand_on(&mut self, query: &Query) -> Result<OutletRows> {
        self.shop.run_into(query, self.output()?)
    }

    /// The outlet of the rows that the stage hands on.
    fn output(&self) -> Result<Outlet<'a>> {
        let (stage, manifest) = (self.stage, &self.shop.manifest);
        let outlet =
            Outlet { steps: &stage.after, gives: &stage.output, ..Outlet::of(&stage.made) };
        if !self.is_final {
            return outlet.private();
        }
        Ok(Outlet { layout: Some((manifest.layout()?, manifest.columns.clone())), ..outlet })
    }

    /// Hands on all that a stage has gathered.
    fn send_all(&mut self, segments: &[Segment]) -> Result<OutletRows> {
        let StageWork::Summary(summary) = &self.stage.work else {
            return self.hand_on(&self.shop.state(segments, 0, &self.stage.made)?);
        };
        let mut query = self.shop.state(segments, 0, &summary.state)?;
        query.steps.push(summary.in_key_order());
        query.steps.select(names_of(&self.stage.made));
        self.hand_on(&query)
    }

    /// Gives the segment that replaces those `touched`, and what is handed on if it `emits`. Gives
    /// nothing if a row is late.
    fn work(
        &mut self,
        touched: &[Segment],
        emits: bool,
    ) -> Result<Option<(Option<Segment>, OutletRows)>> {
        let (stage, feed) = (self.stage, self.rows_of(&self.stage.feed)?);
        let (mut tables, mut join) = (Vec::new(), None);
        let (query, schema) = match &stage.work {
            StageWork::Plain => return Ok(Some((None, self.hand_on(&feed)?))),
            StageWork::Store => match self.state(touched, 0, &stage.made)? {
                None => (feed, &stage.made),
                Some(mut state) => {
                    state.steps.union(feed, names_of(&stage.made));
                    (state, &stage.made)
                }
            },
            StageWork::Pass(pass) => {
                (pass.query(feed, self.state(touched, 0, &pass.state)?, &stage.made), &pass.state)
            }
            StageWork::Summary(summary) if !summary.can_merge() && !touched.is_empty() => {
                return Ok(None);
            }
            StageWork::Summary(summary) => {
                let mut distinct = Vec::new();
                for (at, values) in summary.distinct.iter().enumerate() {
                    let state = self.state(touched, at + 1, &values.state)?;
                    let outlet = Outlet::of(&values.state).private()?;
                    let written = self.shop.run_into(&values.query(feed.clone(), state), outlet)?;
                    tables.push(self.shop.save(&written)?);
                    distinct.push(self.shop.saved(&tables[at], &values.state)?);
                }
                let state = self.state(touched, 0, &summary.state)?;
                let feed = summary.dated(feed, self.instalment.serial);
                (summary.query(feed, state, distinct), &summary.state)
            }
            StageWork::AsOf(work) => {
                let (right, state) =
                    (self.rows_of(&work.right)?, self.state(touched, 0, &work.state)?);
                join = Some(work.join_query(feed.clone(), right.clone(), state.clone()));
                (work.state_query(feed, right, state), &work.state)
            }
        };
        let saving = Outlet { when: Some(KEEP), ranged: &stage.periods, ..Outlet::of(schema) };
        let mut outlets = vec![saving.private()?];
        if emits && join.is_none() {
            outlets.push(Outlet { when: Some(EMIT), ..self.output()? });
        }
        let Some(written) = self.shop.run(&query, &outlets, &self.watch)? else {
            return Ok(None);
        };
        let mut written = written.into_iter();
        let (state, output) =
            (written.next().unwrap_or_default(), written.next().unwrap_or_default());
        tables.insert(0, self.shop.save(&state)?);
        let output = join.map_or(Ok(output), |join| self.hand_on(&join))?;
        Ok(Some(((state.rows > 0).then_some(Segment { tables, ranges: state.ranges }), output)))
    }
}
