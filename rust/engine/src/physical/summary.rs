//! Planning summaries. Rows that are in key order stream. Others are reduced in hash tables, and
//! only the states of their keys are sorted and merged.

use super::need::Need;
use super::ordering::{RangedStage, WantedOrder};
use super::planner::Planner;
use super::stage::{Check, Reduction, SortReason, Stage, Work};
use super::window::tie_watch;
use crate::base::{Assumption, Result};
use crate::expr::Expr;
use crate::operate::{Aggregate, Call, Form, Function, Sensitivity, Takes, TieWatch};
use crate::plan::{Formula, Key, Node, Op, Over};
use crate::types::Type;

pub(super) type Calls = [(String, Call)];

/// The rows that a summary reads.
pub(super) enum SummaryInput {
    /// By ranges, in the order of its keys and perhaps more.
    Sorted(Stage, Check),
    /// By ranges, in batches that hold whole keys. The flag asks for a result in key order.
    Gathered(Stage, bool),
    /// In any order. With the rows of its sources, the keys are assumed to repeat.
    Unsorted(Stage, Option<u64>),
}

impl SummaryInput {
    fn stage(&self) -> &Stage {
        let (Self::Sorted(stage, _) | Self::Gathered(stage, _) | Self::Unsorted(stage, _)) = self;
        stage
    }
}

/// The summary that ends a plan, but for steps that are little work on its few rows.
fn final_summary(node: &Node) -> Option<usize> {
    match &node.op {
        Op::Summarise { .. } => Some(node.id),
        Op::Derive { input, .. }
        | Op::Filter { input, .. }
        | Op::Sort { input, .. }
        | Op::Number { input, .. }
        | Op::Head { input, .. } => final_summary(input),
        _ => None,
    }
}

/// Whether a column was made as the constant `TRUE`, before the passes that a summary adds.
fn is_true(node: &Node, column: &String) -> bool {
    match &node.op {
        Op::Derive { name, formula, .. } if name == column => {
            matches!(formula, Formula::Expr(it) if *it == Expr::logical(Some(true)))
        }
        Op::Derive { input, .. } | Op::Window { input, .. } => is_true(input, column),
        _ => false,
    }
}

fn names(keys: &[Key]) -> Vec<String> {
    keys.iter().map(|key| key.column.clone()).collect()
}

fn columns_of(reduction: &Reduction) -> Vec<String> {
    let aggregates = reduction.aggregates.iter().map(|(name, _)| name.clone());
    names(&reduction.keys).into_iter().chain(aggregates).collect()
}

impl Planner<'_> {
    fn aggregate(&self, call: &Call, rows: &Stage) -> Result<Aggregate> {
        let types: Vec<_> = call.columns().map(|it| self.plan.types[it].clone()).collect();
        Aggregate::new(call, &types, rows.positions(call.columns()))
    }

    pub fn reduction(
        &self,
        keys: &[Key],
        calls: &Calls,
        rows: &Stage,
        step: usize,
    ) -> Result<Reduction> {
        let named = |(name, call): &(String, Call)| Ok((name.clone(), self.aggregate(call, rows)?));
        let aggregates = calls.iter().map(named).collect::<Result<_>>()?;
        Ok(Reduction { keys: keys.to_vec(), aggregates, step })
    }

    /// Whether the states of all these calls can travel in columns.
    fn can_hash(&self, calls: &Calls) -> Result<bool> {
        let args = Need::nothing(false).with(calls.iter().flat_map(|(_, call)| call.columns()));
        let rows = Stage::new(0, Work::Select, Vec::new(), args.columns);
        let reduction = self.reduction(&[], calls, &rows, 0)?;
        Ok(reduction.aggregates.iter().all(|(_, aggregate)| aggregate.is_portable()))
    }

    /// The keys and then the aggregates, by ranges of the first key.
    pub fn reduce(
        &mut self,
        rows: SummaryInput,
        mut reduction: Reduction,
        ties: Option<TieWatch>,
    ) -> Stage {
        let columns = columns_of(&reduction);
        let (rows, trial) = match rows {
            SummaryInput::Sorted(rows, check) => {
                return self.stage(Work::Summary { check, reduction, ties }, [rows], &columns);
            }
            SummaryInput::Gathered(mut rows, sorts) => {
                if ties.is_some() {
                    rows = self.count_missing(rows, &reduction.keys);
                }
                return self.stage(Work::BatchSummary { reduction, sorts }, [rows], &columns);
            }
            SummaryInput::Unsorted(rows, trial) if ties.is_some() => {
                (self.count_missing(rows, &reduction.keys), trial)
            }
            SummaryInput::Unsorted(rows, trial) => (rows, trial),
        };
        let mut partial = reduction.clone();
        partial.aggregates.iter_mut().for_each(|(_, it)| it.gives = Form::States);
        for (at, (_, aggregate)) in (reduction.keys.len()..).zip(&mut reduction.aggregates) {
            (aggregate.takes, aggregate.args) = (Takes::States, vec![at]);
        }
        let states = self.stage(Work::PartialSummary(partial, trial), [rows], &columns);
        let (keys, step) = (reduction.keys.clone(), reduction.step);
        let wanted = WantedOrder { keys: &keys, groups: keys.len(), step };
        let states = if keys.is_empty() {
            let states = self.keep(states, usize::MAX);
            self.wrap(Work::OneRange, states)
        } else {
            self.bucketed(states, &wanted).stage
        };
        let check = self.check(&wanted, keys.len());
        self.stage(Work::Summary { check, reduction, ties: None }, [states], &columns)
    }

    pub fn count_missing(&mut self, rows: Stage, keys: &[Key]) -> Stage {
        self.wrap(Work::CountMissing(names(keys), None), rows)
    }

    /// A summary of these rows, if hash tables can do it.
    pub fn summary_of_any_order(
        &mut self,
        rows: Stage,
        over: &Over,
        calls: &Calls,
        step: usize,
    ) -> Result<Option<Stage>> {
        if !self.can_hash(calls)? {
            return Ok(None);
        }
        let reduction = self.reduction(over.group_keys(), calls, &rows, step)?;
        let ties = (!over.is_internal).then(TieWatch::default);
        Ok(Some(self.reduce(SummaryInput::Unsorted(rows, None), reduction, ties)))
    }

    /// Sorted rows as a summary's input, whose result is `in_order` of the keys if that is asked.
    pub fn by_key(
        &self,
        mut rows: RangedStage,
        wanted: &WantedOrder,
        in_order: bool,
    ) -> SummaryInput {
        match rows.stage.gather_keys() {
            true => SummaryInput::Gathered(rows.stage, in_order),
            false => SummaryInput::Sorted(rows.stage, self.check(wanted, rows.sorted)),
        }
    }

    /// The rows of a node for a summary by `keys`, if they are sorted by one of those that
    /// `may_lead`. That is moved to the front. Long keys are quicker to hash than to sort within.
    fn sorted_input(
        &mut self,
        node: &Node,
        need: &Need,
        keys: &mut [Key],
        may_lead: impl IntoIterator<Item = usize>,
        by_key: bool,
    ) -> Result<Option<SummaryInput>> {
        for at in may_lead {
            keys[..=at].rotate_right(1);
            let wanted = WantedOrder::of(node, keys, keys.len());
            if let Some(rows) = self.presorted(node, need, &wanted)?
                && (keys.len() == 1 || !rows.stage.has_long_keys())
            {
                return Ok(Some(self.by_key(rows, &wanted, by_key && at == 0)));
            }
            keys[..=at].rotate_left(1);
        }
        Ok(None)
    }

    /// The rows of a node that is sorted by none of the `keys`. They are hashed, unless the keys have
    /// proved too many for that, which is tried only where it is cheap to start again.
    fn unsorted_input(
        &mut self,
        node: &Node,
        need: &Need,
        keys: &[Key],
        (step, by_key): (usize, bool),
    ) -> Result<SummaryInput> {
        let (rows, wanted) = (self.flow(node, need)?, WantedOrder::of(node, keys, keys.len()));
        if !self.facts.rules_out(step, Assumption::KeysRepeat) {
            let is_cheap = node.is_row_wise() && !node.calls_r() && !self.facts.has_workers;
            let is_cheap = is_cheap && !keys.is_empty();
            return Ok(SummaryInput::Unsorted(rows, is_cheap.then(|| node.source_rows())));
        }
        let (rows, check) = match by_key {
            true => (self.bucketed(rows, &wanted).stage, self.check(&wanted, keys.len())),
            false => self.in_shares(node, rows, &wanted),
        };
        Ok(SummaryInput::Sorted(rows, check))
    }

    /// The needed columns of a summary. Unless they must be `by_key`, they may be in any order.
    pub fn summary(&mut self, node: &Node, need: &Need, by_key: bool) -> Result<Stage> {
        let Op::Summarise { input, over, calls, as_asked } = &node.op else {
            unreachable!("not a summary")
        };
        let needed = |calls: &Calls| -> Vec<_> {
            calls.iter().filter(|(name, _)| need.has(name)).cloned().collect()
        };
        let may_hold = !self.facts.rules_out(node.id, Assumption::FitsInMemory);
        let mut rows = match may_hold && !self.facts.always_sorts {
            true => self.summary_as_asked(node, &needed(as_asked), by_key)?,
            false => None,
        }
        .map_or_else(|| self.plain_summary(input, over, &needed(calls), (node.id, by_key)), Ok)?;
        if self.facts.has_workers
            && final_summary(&self.plan.root) == Some(node.id)
            && let Work::Sort { last_round, .. } = &mut rows.inputs[0].work
        {
            *last_round = true;
        }
        Ok(self.select(rows, &need.columns))
    }

    fn plain_summary(
        &mut self,
        input: &Node,
        over: &Over,
        calls: &Calls,
        (step, by_key): (usize, bool),
    ) -> Result<Stage> {
        let order = calls.iter().any(|(_, call)| call.sensitivity() != Sensitivity::None);
        let mut keys = if order { &over.keys[..] } else { over.group_keys() }.to_vec();
        let args = calls.iter().flat_map(|(_, call)| call.columns());
        let need = Need::nothing(order).with_keys(&keys).with(args);
        let rows = if keys.len() == over.groups && self.can_hash(calls)? && !self.facts.always_sorts
        {
            if let Some(rows) =
                self.sorted_input(input, &need, &mut keys, 0..over.groups, by_key)?
            {
                rows
            } else if !order
                && let Some((rows, reduction)) =
                    self.states_through_joins(input, &keys, calls, step)?
            {
                return Ok(self.reduce(SummaryInput::Unsorted(rows, None), reduction, None));
            } else {
                self.unsorted_input(input, &need, &keys, (step, by_key))?
            }
        } else {
            let wanted = WantedOrder::of(input, &keys, over.groups);
            let rows = self.sorted(input, &need, &wanted, None)?;
            SummaryInput::Sorted(rows.stage, self.check(&wanted, rows.sorted))
        };
        let reduction = self.reduction(&keys[..over.groups], calls, rows.stage(), step)?;
        let ties = tie_watch(over, calls.iter().map(|(_, call)| call), &need.columns, 0);
        let summary = self.reduce(rows, reduction, ties);
        Ok(match by_key && !keys.starts_with(over.group_keys()) {
            true => self.bucket(summary, over.group_keys(), SortReason::Unsorted),
            false => summary,
        })
    }

    /// A summary with quantiles or distinct counts, without the sorts that the plan has for them:
    /// each holds its key's values. `None` if there are no such calls, or others that need an order.
    fn summary_as_asked(
        &mut self,
        node: &Node,
        calls: &Calls,
        by_key: bool,
    ) -> Result<Option<Stage>> {
        let Op::Summarise { input, over, .. } = &node.op else { unreachable!("not a summary") };
        let counted: Vec<_> = calls.iter().filter_map(|(_, call)| call.counted_values()).collect();
        let each = || calls.iter().map(|(_, call)| call);
        if each().any(|call| call.sensitivity() != Sensitivity::None)
            || !each().any(Call::holds_values)
        {
            return Ok(None);
        }
        let may_hold = !self.facts.rules_out(node.id, Assumption::DistinctValuesFit);
        if let Some(values) = counted.first().filter(|first| counted.iter().all(|it| it == *first))
        {
            // The values of a single group would all meet on one thread.
            return self.distinct_counts(node, calls, values, may_hold && over.groups > 0);
        }
        let is_held = counted.is_empty() || (may_hold && self.can_hash(calls)?);
        is_held.then(|| self.plain_summary(input, over, calls, (node.id, by_key))).transpose()
    }

    /// Summarises by the keys and the counted `values` together, and then counts those rows. The
    /// other calls pass their states up. Either a key or a value may give the first step its order.
    /// If neither does, each key holds its values if it `may_hold` them.
    fn distinct_counts(
        &mut self,
        node: &Node,
        calls: &Calls,
        values: &[String],
        may_hold: bool,
    ) -> Result<Option<Stage>> {
        let Op::Summarise { input, over, .. } = &node.op else { unreachable!("not a summary") };
        let groups = over.group_keys();
        // With no condition, every pair counts, and the first step has nothing to work out.
        let counts_all = |call: &Call| {
            call.counted_values().is_some() && call.filter.iter().all(|it| is_true(input, it))
        };
        let first_step = |(name, call): &(String, Call)| match call.counted_values() {
            Some(_) => {
                let is_counted = call.filter.iter().cloned().collect();
                (name.clone(), Call::new(Function::Any { na_rm: true }, is_counted))
            }
            None => (name.clone(), call.clone()),
        };
        let first_calls: Vec<_> =
            calls.iter().filter(|it| !counts_all(&it.1)).map(first_step).collect();
        let all = Need::nothing(false).with_keys(groups).with(values);
        if !self.can_hash(&first_calls)? {
            return Ok(None);
        }
        let mut keys: Vec<_> = all.columns.iter().map(Key::ascending).collect();
        let need = all.with(first_calls.iter().flat_map(|(_, call)| call.columns()));
        let is_value = |at: &usize| values.contains(&all.columns[*at]);
        let may_lead = (0..keys.len()).filter(|at| *at == 0 || is_value(at));
        let rows = match self.sorted_input(input, &need, &mut keys, may_lead, !groups.is_empty())? {
            Some(rows) => rows,
            None if may_hold => {
                let rows =
                    self.flow(input, &need.with(calls.iter().flat_map(|it| &it.1.filter)))?;
                let rows = self.count_missing(rows, groups);
                let reduction = self.reduction(groups, calls, &rows, node.id)?;
                return Ok(Some(self.reduce(SummaryInput::Unsorted(rows, None), reduction, None)));
            }
            None => SummaryInput::Unsorted(self.flow(input, &need)?, None),
        };
        let rows = match rows {
            SummaryInput::Sorted(rows, check) => {
                SummaryInput::Sorted(self.count_missing(rows, groups), check)
            }
            SummaryInput::Gathered(rows, sorts) => {
                SummaryInput::Gathered(self.count_missing(rows, groups), sorts)
            }
            SummaryInput::Unsorted(rows, trial) => {
                SummaryInput::Unsorted(self.count_missing(rows, groups), trial)
            }
        };

        let mut first = self.reduction(&keys, &first_calls, rows.stage(), node.id)?;
        let mut second = Reduction { keys: groups.to_vec(), aggregates: Vec::new(), step: node.id };
        let mut firsts = (keys.len()..).zip(&mut first.aggregates);
        for (name, call) in calls {
            let aggregate = match (!counts_all(call)).then(|| firsts.next()).flatten() {
                None => Aggregate::new(&Call::new(Function::Count, Vec::new()), &[], Vec::new())?,
                Some((at, _)) if call.counted_values().is_some() => {
                    let count = Call::new(Function::Sum { na_rm: true }, vec![name.clone()]);
                    Aggregate::new(&count, &[Type::LOGICAL], vec![at])?
                }
                Some((at, (_, first))) => {
                    let whole = Aggregate { args: vec![at], takes: Takes::States, ..first.clone() };
                    first.gives = Form::States;
                    whole
                }
            };
            second.aggregates.push((name.clone(), aggregate));
        }
        let pairs = self.reduce(rows, first, None);
        let pairs = if !groups.is_empty() && keys.starts_with(groups) {
            let wanted = WantedOrder::of(node, groups, groups.len());
            SummaryInput::Sorted(pairs, self.check(&wanted, groups.len()))
        } else {
            SummaryInput::Unsorted(pairs, None)
        };
        Ok(Some(self.reduce(pairs, second, None)))
    }
}
