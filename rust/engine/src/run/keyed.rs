//! Opening the stages that read rows in key order, and check that order.

use std::collections::HashMap;
use std::sync::Arc;

use super::attempt::{Attempt, Rows, measured};
use super::parts::map_parts;
use super::row_wise::{Maker, flattener};
use crate::base::{Result, Stream, StreamWork, locked};
use crate::operate::{
    Aggregate, BoundCall, TieWatch, partial_summary, summarise, summarise_batches, watch, window,
};
use crate::order::{KeyedBatch, KeyedStream, OrderCheck, Ranged};
use crate::order::{check_order, merge_ranges, without_marks};
use crate::physical::{Check, Reduction, Stage, Work, merge_of};
use crate::plan::{Key, PassColumn};

/// The most of one key that is held to see whether its rows are in order.
const HOLD_BYTES: usize = 4 << 20;
/// About what an input of a union holds while it is open: a page and a dictionary, for each column.
const COLUMN_BYTES: usize = 2 << 20;

/// Appends columns during a pass.
pub(super) enum Pass {
    Row(Arc<Maker>),
    /// Calls of which none reads another's result. Rows that wait for them are held once.
    Window(Vec<BoundCall>),
}

/// The items in an order that brings together as many calls as can share a [`Pass`].
fn in_rounds(items: &[(String, PassColumn)]) -> Vec<(String, PassColumn)> {
    let mut rounds = HashMap::<&String, usize>::new();
    for (name, item) in items {
        let latest = item.columns().iter().filter_map(|it| rounds.get(it).copied()).max();
        // Formulas take the even rounds, and calls the odd ones.
        let next = latest.unwrap_or(0).next_multiple_of(2);
        rounds.insert(name, next + usize::from(matches!(item, PassColumn::Window(_))));
    }
    let mut sorted = items.to_vec();
    sorted.sort_by_key(|(name, _)| rounds[name]);
    sorted
}

/// The key columns of a summary's input, and its aggregates.
fn by_position(reduction: &Reduction, input: &Stage) -> (Vec<usize>, Vec<Aggregate>) {
    let keys = input.positions(reduction.keys.iter().map(|key| &key.column));
    (keys, reduction.aggregates.iter().map(|(_, aggregate)| aggregate.clone()).collect())
}

impl Attempt<'_> {
    pub fn order_check(&self, check: &Check, rows: &Stage) -> OrderCheck {
        OrderCheck {
            keys: rows.sort_keys(&check.keys),
            sorted_columns: check.sorted,
            group_columns: check.groups,
            hold_bytes: HOLD_BYTES.min(self.run.working_bytes() / 2),
            trust_long_keys: check.trusts_long_keys,
            gathers_keys: false,
            finer_keys: Vec::new(),
            step: check.step,
        }
    }

    /// The check of one run among many, for which there is no room to hold a key.
    pub fn each_run(&self, check: &Check, rows: &Stage) -> OrderCheck {
        OrderCheck { hold_bytes: 0, ..self.order_check(check, rows) }
    }

    /// The rows that [`Stage::down_to_merge`] gave the stages of, for a reader that will sort them
    /// by the keys `wanted`, if it has any.
    pub fn merged_runs(&mut self, stages: &[&Stage], wanted: &[Key]) -> Result<Ranged> {
        let (top, (source, steps)) = (stages[0], stages.split_last().expect("there is a scan"));
        let Work::ScanSorted { scan, each_run, gathers_keys, .. } = &source.work else {
            unreachable!("not a merge")
        };
        let mut work: Vec<StreamWork> = Vec::new();
        for (at, stage) in stages.iter().enumerate().rev() {
            work.extend((at < steps.len()).then(|| self.row_work(stage)).transpose()?);
            work.extend(
                self.cost(stage).map(|cost| Arc::new(move |rows| cost.clone().measure(rows)) as _),
            );
        }
        let work = Arc::new(move |rows| work.iter().fold(rows, |rows, step| step(rows)));
        let check = OrderCheck {
            gathers_keys: *gathers_keys,
            finer_keys: top.sort_keys(wanted.strip_prefix(&each_run.keys[..]).unwrap_or(&[])),
            ..self.each_run(each_run, top)
        };
        let ranged = self.sources.ranges(scan, source, &each_run.keys[0], work, check)?;
        Ok(match self.costs {
            Some(costs) => {
                measured(ranged, locked(costs).entry(merge_of(source)).or_default().clone())
            }
            None => ranged,
        })
    }

    /// The ranges of a stage, for a reader that has this check.
    pub fn ranges_for(&mut self, stage: &Stage, check: &Check) -> Result<Ranged> {
        match stage.down_to_merge() {
            Some(stages) => self.merged_runs(&stages, &check.keys),
            None => self.ranges(stage),
        }
    }

    /// Each range or share of a stage's input, checked and passed through `work`.
    pub fn each_range(
        &mut self,
        stage: &Stage,
        check: &Check,
        work: impl Fn(KeyedStream) -> Result<Stream> + Send + Sync + 'static,
    ) -> Result<Rows> {
        let input = &stage.inputs[0];
        let (spec, run) = (self.order_check(check, input), self.run.clone());
        if input.gives_shares() {
            return Ok(Rows::Parts(map_parts(self.parts(input)?, move |_, rows| {
                let (all, last_read) = Default::default();
                work(check_order(rows, spec.clone(), &all, &last_read, &run))
            })));
        }
        let table = self.ranges_for(input, check)?.cut_if(check.groups > 0);
        Ok(Rows::Ranges(Ranged::of_all(vec![table], move |table, range, last_read| {
            let rows = (table[0].open)(range, last_read)?;
            work(check_order(rows, spec.clone(), range, last_read, &run))
        })))
    }

    pub fn watcher(
        &mut self,
        stage: &Stage,
        ties: &Option<TieWatch>,
    ) -> impl Fn(KeyedStream) -> KeyedStream + use<> {
        let watched = ties.clone().map(|columns| (columns, self.tally(stage.id)));
        move |rows| match watched.clone() {
            Some((columns, tally)) => watch(rows, columns, tally),
            None => rows,
        }
    }

    pub fn in_order(&mut self, stage: &Stage, check: &Check) -> Result<Rows> {
        let rows = self.each_range(stage, check, |rows| Ok(without_marks(rows)))?;
        Ok(rows.chosen(&stage.inputs[0].columns, stage))
    }

    pub fn passes(&self, input: &Stage, items: &[(String, PassColumn)]) -> Result<Vec<Pass>> {
        let places: HashMap<_, _> =
            input.columns.iter().chain(items.iter().map(|(name, _)| name)).zip(0..).collect();
        let mut passes = Vec::new();
        for (name, item) in items {
            let call = match item {
                PassColumn::Window(call) => call.clone(),
                PassColumn::Row(formula) => {
                    passes.push(Pass::Row(Arc::new(self.maker(name, formula, |it| places[it])?)));
                    continue;
                }
            };
            let args = call.columns().map(|arg| (places[arg], self.types[arg].clone()));
            let (columns, types) = args.unzip();
            let call = BoundCall { call, columns, types };
            match passes.last_mut() {
                Some(Pass::Window(calls))
                    if call.columns.iter().all(|&at| at < places[name] - calls.len()) =>
                {
                    calls.push(call);
                }
                _ => passes.push(Pass::Window(vec![call])),
            }
        }
        Ok(passes)
    }

    pub fn window(
        &mut self,
        stage: &Stage,
        check: &Check,
        items: &[(String, PassColumn)],
        ties: &Option<TieWatch>,
    ) -> Result<Rows> {
        let made = stage.inputs[0].columns.iter().chain(items.iter().map(|(name, _)| name));
        let rounds = in_rounds(items);
        let passes = self.passes(&stage.inputs[0], &rounds)?;
        let appended = stage.inputs[0].columns.iter().chain(rounds.iter().map(|(name, _)| name));
        let places: HashMap<_, _> = appended.zip(0..).collect();
        let as_listed: Arc<[usize]> = made.clone().map(|column| places[column]).collect();
        let (watch, run) = (self.watcher(stage, ties), self.run.clone());
        let rows = self.each_range(stage, check, move |mut rows| {
            for pass in &passes {
                rows = match pass {
                    Pass::Window(calls) => window(rows, calls, &run)?,
                    Pass::Row(make) => {
                        let make = make.clone();
                        Box::new(rows.map(move |keyed| {
                            let mut keyed = keyed?;
                            keyed.batch.columns.push(make(&keyed.batch)?);
                            Ok(keyed)
                        }))
                    }
                };
            }
            let as_listed = as_listed.clone();
            Ok(without_marks(watch(Box::new(rows.map(move |keyed| {
                keyed.map(|it| KeyedBatch { batch: it.batch.select(&as_listed), ..it })
            })))))
        })?;
        Ok(rows.chosen(made, stage).each_batch(flattener(stage)))
    }

    pub fn summary(
        &mut self,
        stage: &Stage,
        check: &Check,
        reduction: &Reduction,
        ties: &Option<TieWatch>,
    ) -> Result<Rows> {
        let ((keys, aggregates), step) = (by_position(reduction, &stage.inputs[0]), reduction.step);
        let (watch, run) = (self.watcher(stage, ties), self.run.clone());
        self.each_range(stage, check, move |rows| {
            summarise(watch(rows), &keys, &aggregates, step, &run)
        })
    }

    pub fn partial_summary(
        &mut self,
        input: &Stage,
        reduction: &Reduction,
        trial: Option<u64>,
    ) -> Result<Rows> {
        let ((keys, aggregates), run) = (by_position(reduction, input), self.run.clone());
        let parts = self.hashing_tasks(input, !keys.is_empty())?;
        // Starting again is worth it only while most of the rows are yet to be read.
        let trial = trial.map(|rows| (reduction.step, rows as usize / parts.len().max(1) / 3));
        Ok(Rows::Parts(map_parts(parts, move |_, rows| {
            partial_summary(rows, &keys, &aggregates, trial, &run)
        })))
    }

    pub fn batch_summary(
        &mut self,
        input: &Stage,
        reduction: &Reduction,
        sorts: bool,
    ) -> Result<Rows> {
        let ((keys, aggregates), run) = (by_position(reduction, input), self.run.clone());
        Ok(self.open(input)?.map(move |rows| {
            summarise_batches(rows, keys.clone(), aggregates.clone(), sorts, &run)
        }))
    }

    pub fn merge_union(&mut self, stage: &Stage, check: &Check) -> Result<Rows> {
        let inputs =
            stage.inputs.iter().map(|input| self.ranges(input)).collect::<Result<Vec<_>>>()?;
        let (spec, bytes) = (self.each_run(check, stage), stage.columns.len() * COLUMN_BYTES);
        Ok(Rows::Ranges(merge_ranges(inputs, spec, bytes, self.run)))
    }
}
