//! Windows over unsorted rows that sort only the rows which the filter above them keeps.

use std::collections::HashSet;

use super::need::Need;
use super::ordering::WantedOrder;
use super::planner::Planner;
use super::stage::{SortReason, Stage, Work};
use super::window::{Items, ties_of};
use crate::base::{Assumption, Result};
use crate::expr::Expr;
use crate::operate::{Call, Sensitivity};
use crate::plan::{Formula, Node, Op, Over, PassColumn};

/// A window over row-wise steps, and the filter above it.
struct Filtered<'n> {
    input: &'n Node,
    over: &'n Over,
    /// Those that are needed.
    items: Vec<(String, PassColumn)>,
    conditions: &'n [Expr],
    /// What the window reads, what it gives the filter, and what the filter gives.
    read: Need,
    made: Need,
    kept: Need,
}

/// A pass whose calls each give one value for a whole key, in three steps that need no order.
struct LookUpPass {
    before: Vec<(String, Formula)>,
    calls: Vec<(String, Call)>,
    after: Vec<(String, Formula)>,
}

impl LookUpPass {
    fn of(items: &Items) -> Option<Self> {
        let mut spread = Self { before: Vec::new(), calls: Vec::new(), after: Vec::new() };
        let mut later = HashSet::new();
        for (name, item) in items {
            let is_later = item.columns().iter().any(|column| later.contains(column));
            match item {
                PassColumn::Row(formula) if !is_later => {
                    spread.before.push((name.clone(), formula.clone()));
                    continue;
                }
                PassColumn::Row(formula) => spread.after.push((name.clone(), formula.clone())),
                PassColumn::Window(call) => {
                    let is_whole = call.frame.is_none()
                        && call.sensitivity() == Sensitivity::None
                        && call.function.is_aggregate();
                    (is_whole && !is_later)
                        .then(|| spread.calls.push((name.clone(), call.clone())))?;
                }
            }
            later.insert(name);
        }
        (!spread.calls.is_empty()).then_some(spread)
    }
}

impl Planner<'_> {
    /// A window, with any filter above it, if its rows are unsorted and need not all be sorted.
    pub fn without_sorting(&mut self, top: &Node, need: &Need) -> Result<Option<Stage>> {
        let (node, conditions) = match &top.op {
            Op::Filter { input, exprs } => (&**input, &exprs[..]),
            _ if need.order => return Ok(None),
            _ => (top, &[][..]),
        };
        let Op::Window { input, over, items, limit } = &node.op else { return Ok(None) };
        if over.groups == 0 || over.is_internal || self.facts.always_sorts || !input.is_row_wise() {
            return Ok(None);
        }
        let kept = need.with_keys(if need.order { over.group_keys() } else { &[] });
        let made = kept.with_exprs(conditions);
        let (items, read) =
            made.trace(items.iter().rev().map(|(a, b)| (a, b)), PassColumn::columns);
        let read = read.with_keys(&over.keys).in_order(true);
        if self.presorted(input, &read, &WantedOrder::of(input, &over.keys, over.groups))?.is_some()
        {
            return Ok(None);
        }
        let window = Filtered { input, over, items, conditions, read, made, kept };
        let mut rows = self.looked_up(&window, node.id)?;
        if rows.is_none() {
            rows = self.by_states(&window)?;
        }
        // A limit drops rows before the sort, and a row that was out of order has its own words.
        let has_failed = self.facts.rules_out(input.id, Assumption::KeysInOrder);
        if rows.is_none() && limit.is_none() && !has_failed && !self.facts.has_workers {
            rows = Some(self.by_shares(window)?);
        }
        let Some(mut rows) = rows else { return Ok(None) };
        if need.order {
            rows = self.bucket(rows, over.group_keys(), SortReason::Unsorted);
        }
        Ok(Some(self.select(rows, &need.columns)))
    }

    /// Whole-key aggregates read the rows twice: to summarise them, and to look each one's key up.
    fn looked_up(&mut self, window: &Filtered, step: usize) -> Result<Option<Stage>> {
        let Filtered { input, over, items, conditions, made, kept, .. } = window;
        let Some(LookUpPass { before, calls, after }) = LookUpPass::of(items) else {
            return Ok(None);
        };
        let is_costly =
            input.sources().iter().filter_map(|it| it.format()).any(|it| !it.is_columnar())
                || input.calls_r()
                || before.iter().any(|(_, formula)| formula.calls_r());
        if over.keys.len() > over.groups
            || is_costly
            || self.facts.rules_out(step, Assumption::FitsInMemory)
        {
            return Ok(None);
        }
        let computed = |this: &mut Self, need: &Need| -> Result<_> {
            let (formulas, inner) =
                need.trace(before.iter().rev().map(|(a, b)| (a, b)), Formula::columns);
            let rows = this.flow(input, &inner)?;
            Ok(this.stage(Work::Compute(formulas), [rows], &need.columns))
        };
        let args = calls.iter().flat_map(|(_, call)| call.columns());
        let rows = computed(self, &Need::nothing(false).with_keys(&over.keys).with(args))?;
        let Some(summary) = self.summary_of_any_order(rows, over, &calls, step)? else {
            return Ok(None);
        };
        let (after, joined) = made.trace(after.iter().rev().map(|(a, b)| (a, b)), Formula::columns);
        let left = joined.without(calls.iter().map(|(name, _)| name)).with_keys(&over.keys);
        let left = computed(self, &left)?;
        let rows = self.look_up([left, summary], &over.keys, &joined, step);
        let rows = self.stage(Work::Compute(after), [rows], &made.columns);
        Ok(Some(self.filtered(rows, conditions, kept)))
    }

    /// Any calls need only each key's rows in order.
    fn by_shares(&mut self, window: Filtered) -> Result<Stage> {
        let Filtered { input, over, items, conditions, read, made, kept } = window;
        let rows = self.flow(input, &read)?;
        let (rows, check) =
            self.in_shares(input, rows, &WantedOrder::of(input, &over.keys, over.groups));
        let ties = ties_of(over, &items, &read);
        let rows = self.stage(Work::Window { check, items, ties }, [rows], &made.columns);
        Ok(self.filtered(rows, conditions, &kept))
    }

    fn filtered(&mut self, rows: Stage, conditions: &[Expr], kept: &Need) -> Stage {
        match conditions {
            [] => rows,
            _ => self.stage(Work::Filter(conditions.to_vec()), [rows], &kept.columns),
        }
    }

    /// Calls that look only back keep a state for each key, if the rows come in the window order.
    fn by_states(&mut self, window: &Filtered) -> Result<Option<Stage>> {
        let Filtered { input, over, items, conditions, read, kept, .. } = window;
        let has_failed = self.facts.rules_out(input.id, Assumption::StatesServe);
        if conditions.is_empty() || has_failed || self.facts.has_workers {
            return Ok(None);
        }
        let rows = self.flow(input, read)?;
        let check = self.check(&WantedOrder::of(input, &over.keys, over.groups), 0);
        if check.key_states(&rows, items, &self.plan.types).is_none() {
            return Ok(None);
        }
        if let Some(time) = over.keys.get(over.groups..=over.groups) {
            let by_time = self.ranged(input, read, &WantedOrder::of(input, time, 1))?;
            if !by_time.is_some_and(|rows| rows.in_input_order) {
                return Ok(None);
            }
        }
        let (items, conditions) = (items.clone(), conditions.to_vec());
        let work = Work::KeyStates { check, items, conditions, minds_ties: over.warn_ties };
        Ok(Some(self.stage(work, [rows], &kept.columns)))
    }
}
