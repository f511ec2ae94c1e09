//! How a program ends: by adding rows to the result, or by writing all of it from what it saved.

use super::columns::{is_alike, names_of, without_repeats};
use super::compile::{Compiler, Growing};
use super::orders::{BY_FIRST_ROW, Orders};
use super::{Origin, Program, RefreshStage, StageFeed, StageWork, decline};
use crate::base::{Result, Settings};
use crate::physical::{Facts, plan_stages};
use crate::plan::{Key, Plan, Query, Source, Step};
use crate::types::{Column, Schema};

impl Program {
    /// The stages of a plan. An error of the kind `Unsupported` says why it has none.
    pub fn compile(plan: &Plan, settings: &Settings) -> Result<Self> {
        let mut compiler = Compiler { large_rows: settings.large_rows, ..Compiler::default() };
        // Where groups first appeared is saved only if the whole query would work it out.
        let (mut query, stages) = (plan.query.clone(), plan_stages(plan, &Facts::default())?.0);
        let mut first_rows = plan.first_rows.iter();
        query.retain_first_rows(&mut || first_rows.next().is_some_and(|it| stages.makes(it)));
        let mut table = compiler.open(&query.source)?;
        // Whatever follows a summary can be run on all of it, which is saved.
        let mut summaries = Vec::new();
        let mut steps = query.steps.iter().enumerate();
        let followed = steps.try_for_each(|(at, step)| {
            compiler.apply(&mut table, step)?;
            let Step::Summarise { by_first_row, .. } = step else { return Ok(()) };
            summaries.push((compiler.clone(), table.clone(), &query.steps[at + 1..]));
            if *by_first_row { Err(decline(BY_FIRST_ROW)) } else { Ok(()) }
        });
        let mut program = followed.and_then(|()| compiler.finish(table, &plan.schema));
        while let (Err(cause), Some((compiler, table, rest))) = (&program, summaries.pop()) {
            let cause = cause.clone();
            program = compiler.finish_with(table, rest, &plan.schema).map_err(|_| cause);
        }
        program
    }

    /// Finds the columns by which a few keys can be run again. Every stage up to the first that
    /// saves all its rows must have that column among its keys.
    fn allow_reruns(&mut self, merged_by: &[String]) {
        let last = self.stages.iter().position(RefreshStage::gathers);
        let candidates = match last.map(|at| &self.stages[at].work) {
            // Rows that are read again would seem to have just arrived.
            Some(StageWork::Summary(it)) if it.can_merge() && it.serial.is_none() => {
                it.over.keys.clone()
            }
            Some(StageWork::Summary(_)) => Vec::new(),
            _ => merged_by.to_vec(),
        };
        let last = Origin::Stage(last.unwrap_or(self.stages.len() - 1));
        for key in candidates {
            let mut tried = self.clone();
            if tried.mark_reruns(last, &key) {
                let at = merged_by.iter().position(|it| *it == key);
                *self = Self { rerun_by: at.and_then(|at| self.by.get(at).cloned()), ..tried };
                return;
            }
        }
    }

    fn mark_reruns(&mut self, origin: Origin, key: &String) -> bool {
        let Origin::Stage(at) = origin else { return true };
        let stage = &mut self.stages[at];
        let (from, mut right) = (stage.feed.origin, None);
        let is_key = match &mut stage.work {
            StageWork::Plain | StageWork::Store => from != Origin::Input(0),
            StageWork::Pass(pass) => pass.over.keys.contains(key),
            StageWork::Summary(summary) => summary.over.keys.contains(key),
            StageWork::AsOf(work) => {
                let pair = work.join.keys.iter().find(|(left, _)| left == key);
                work.right.rerun_by = pair.map(|(_, right)| right.clone());
                right = work.right.rerun_by.clone().map(|key| (work.right.origin, key));
                right.is_some()
            }
        };
        stage.feed.rerun_by = Some(key.clone());
        is_key
            && self.mark_reruns(from, key)
            && right.is_none_or(|(from, key)| self.mark_reruns(from, &key))
    }

    /// Plans each stage's work on saved state, so that one that can't be planned is declined now.
    fn check(&self) -> Result<()> {
        let empty = |schema: &Schema| Query::of(Source::Empty(schema.clone()));
        let fed = |feed: &StageFeed| {
            let mut query = empty(match feed.origin {
                Origin::Input(at) => self.inputs[at].schema(),
                Origin::Stage(at) => &self.stages[at].output,
            });
            query.steps = [&feed.steps[..], &feed.ordering].concat();
            query
        };
        for stage in &self.stages {
            let feed = fed(&stage.feed);
            let query = match &stage.work {
                StageWork::Plain | StageWork::Store => feed,
                StageWork::Pass(pass) => pass.query(feed, Some(empty(&pass.state)), &stage.made),
                StageWork::Summary(summary) => {
                    let distinct = summary.distinct.iter().map(|it| empty(&it.state)).collect();
                    summary.query(feed, Some(empty(&summary.state)), distinct)
                }
                StageWork::AsOf(work) => {
                    work.state_query(feed, fed(&work.right), Some(empty(&work.state)))
                }
            };
            let planned =
                Plan::new(&query).map_err(|it| decline(&format!("a step can't be resumed ({it})")));
            if planned?.schema.is_empty() || stage.output.is_empty() {
                return Err(decline("a step uses no column of the rows before it"));
            }
        }
        Ok(())
    }
}

impl Compiler {
    /// The result's names for the columns that instalments are merged by, if it has them all and a
    /// clustered table would sort them alike.
    fn merge_key(&self, table: &Growing) -> Option<Vec<String>> {
        let shown = |key: &Key| {
            let (name, _) = table.shown.iter().find(|(_, own)| *own == key.column)?;
            self.catalogue.is_as_stored(key).then(|| name.clone())
        };
        table.orders.merged_by.iter().map(shown).collect()
    }

    /// Makes the table's rows, in their final order, the output of the last stage.
    fn close(&mut self, table: &mut Growing, work: StageWork) -> Result<()> {
        let ordering = table.orders.finish(&mut self.catalogue)?;
        self.add_stage(table, ordering, work);
        // A stage that would only copy the rows of the one before is left out.
        self.program.stages.pop_if(|RefreshStage { feed, work, .. }| {
            matches!((feed.origin, work), (Origin::Stage(_), StageWork::Plain))
                && feed.steps.is_empty()
                && feed.ordering.is_empty()
        });
        Ok(())
    }

    fn finish(mut self, mut table: Growing, schema: &Schema) -> Result<Program> {
        let (names, mut own): (Vec<_>, Vec<_>) = table.shown.iter().cloned().unzip();
        let merged_by = table.orders.merged_by.clone();
        let keys: Vec<_> = merged_by.iter().map(|key| key.column.clone()).collect();
        let is_kept = |(own, given): (&String, &Column)| {
            is_alike(&self.catalogue.ty(own).clone().with_settled_units(), &given.ty)
        };
        if names != names_of(schema) || !own.iter().zip(schema).all(is_kept) {
            return Err(decline("a column would change its type"));
        }
        let by = self.merge_key(&table);
        let is_stored = by.is_none() && !table.is_summarised;
        self.close(&mut table, if is_stored { StageWork::Store } else { StageWork::Plain })?;
        let mut rest = None;
        if is_stored {
            let mut steps = self.catalogue.sort_steps(&merged_by);
            steps.push(Step::Select { names, from: own.clone() });
            rest = Some(steps);
            own = without_repeats([&own[..], &keys].concat());
        } else if by.is_none() {
            let mut gathering = self.program.stages.iter_mut().filter(|stage| stage.gathers());
            gathering.next_back().expect("it was summarised").emits_all = true;
        }
        self.program.by = by.unwrap_or_default();
        self.settle(&own, rest, schema, &keys)
    }

    /// Ends with a summary, on all of which the `rest` of the steps are run.
    fn finish_with(
        mut self,
        mut table: Growing,
        rest: &[Step],
        schema: &Schema,
    ) -> Result<Program> {
        for step in rest {
            let (other, goes_by_size) = match step {
                Step::Join(join) => (&join.right, join.as_of.is_none()),
                Step::Union { other, .. } => (&**other, false),
                Step::LookUp(step) => (&step.other, true),
                Step::Edit(edit) => (&edit.other, true),
                _ => continue,
            };
            let other = Plan::new(other)?.root;
            // Two large tables are joined in another order, and the summary may be small.
            if goes_by_size && other.source_rows() > self.large_rows {
                return Err(decline("a summary is joined to a large table"));
            }
            self.program.reread += other.sources().len();
        }
        self.close(&mut table, StageWork::Plain)?;
        let (names, from): (Vec<_>, Vec<_>) = table.shown.into_iter().unzip();
        let Orders { first_rows: by, whole, .. } = table.orders;
        let own =
            without_repeats(from.iter().chain(by.iter().map(|it| &it.name)).cloned().collect());
        let keys = whole.present.into_iter().map(|key| key.column).collect();
        let steps = [&[Step::SeenBy { by, keys }, Step::Select { names, from }][..], rest].concat();
        self.settle(&own, Some(steps), schema, &[])
    }

    /// Settles the columns, given those of the last stage. If there are steps to `rest`, they
    /// make the result from all that it has saved.
    fn settle(
        mut self,
        own: &[String],
        rest: Option<Vec<Step>>,
        schema: &Schema,
        merged_by: &[String],
    ) -> Result<Program> {
        let mut program = self.program;
        program.prune(own, &self.sources, &mut self.catalogue)?;
        program.allow_reruns(merged_by);
        if let Some(steps) = rest {
            let last = program.stages.len() - 1;
            program.stages[last].emits_all = true;
            program.stages.push(RefreshStage::whole(Origin::Stage(last), steps, schema));
        }
        program.check()?;
        Ok(program)
    }
}
