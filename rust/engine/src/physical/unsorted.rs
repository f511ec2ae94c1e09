//! Windows over rows in no key order. With a key, they sort only the rows which the filter above
//! them keeps. With none, they read the rows twice, so that every thread has some.

use std::collections::HashSet;

use super::need::Need;
use super::ordering::WantedOrder;
use super::planner::Planner;
use super::stage::{SortReason, Stage, Work};
use super::window::{Items, ties_of};
use crate::base::{Assumption, Result};
use crate::expr::Expr;
use crate::operate::{Call, Reach, Sensitivity};
use crate::plan::{Formula, Node, Op, Over, PassColumn};
use crate::types::Type;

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

/// The most rows that a relayed call may look back by, since each part's state holds them.
const RELAYED_ROWS: usize = 1024;

/// A pass in three steps: row-wise work, calls of which none reads another, and more row-wise work.
struct SimplePass {
    before: Vec<(String, Formula)>,
    calls: Vec<(String, Call)>,
    after: Vec<(String, Formula)>,
}

impl SimplePass {
    fn of(items: &Items, takes: impl Fn(&Call) -> bool) -> Option<Self> {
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
                    (takes(call) && !is_later)
                        .then(|| spread.calls.push((name.clone(), call.clone())))?;
                }
            }
            later.insert(name);
        }
        (!spread.calls.is_empty()).then_some(spread)
    }

    /// Whether it is cheap and safe to read its input and do its first step twice.
    fn can_repeat(&self, input: &Node) -> bool {
        input.sources().iter().filter_map(|it| it.format()).all(|it| it.is_columnar())
            && !input.calls_r()
            && !self.before.iter().any(|(_, formula)| formula.calls_r())
    }

    fn args(&self) -> impl Iterator<Item = &String> {
        self.calls.iter().flat_map(|(_, call)| call.columns())
    }
}

fn traced(formulas: &[(String, Formula)], need: &Need) -> (Vec<(String, Formula)>, Need) {
    need.trace(formulas.iter().rev().map(|(a, b)| (a, b)), Formula::columns)
}

impl Planner<'_> {
    /// A window, with any filter above it, if its rows are unsorted and need not all be sorted.
    pub fn without_sorting(&mut self, top: &Node, need: &Need) -> Result<Option<Stage>> {
        let (node, conditions) = match &top.op {
            Op::Window { over, .. } if over.keys.is_empty() => return self.ungrouped(top, need),
            Op::Filter { input, exprs } => (&**input, &exprs[..]),
            _ if need.order => return Ok(None),
            _ => (top, &[][..]),
        };
        let Op::Window { input, over, items, limit } = &node.op else { return Ok(None) };
        if over.groups == 0 || over.is_internal || self.facts.always_sorts {
            return Ok(None);
        }
        let kept = need.with_keys(if need.order { over.group_keys() } else { &[] });
        let made = kept.with_exprs(conditions);
        if !input.is_row_wise() {
            if !need.order {
                return Ok(None);
            }
            let mut rows = self.flow(node, &made)?;
            if !self.deal_instead(node, &mut rows) {
                return Ok(Some(self.filtered(rows, conditions, need)));
            }
            let rows = self.filtered(rows, conditions, &kept);
            let rows = self.bucket(rows, over.group_keys(), SortReason::Unsorted);
            return Ok(Some(self.select(rows, &need.columns)));
        }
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

    /// A window with no key and no order of its own, if its table is large enough to share out.
    fn ungrouped(&mut self, node: &Node, need: &Need) -> Result<Option<Stage>> {
        let Op::Window { input, over, items, limit: None } = &node.op else { return Ok(None) };
        if self.facts.large_rows.is_none_or(|large| input.source_rows() <= large)
            || self.facts.always_sorts
            || self.facts.has_workers
            || !input.is_row_wise()
        {
            return Ok(None);
        }
        let (items, read) =
            need.trace(items.iter().rev().map(|(a, b)| (a, b)), PassColumn::columns);
        let (made, kept) = (need.clone(), need.clone());
        let window = Filtered { input, over, items, conditions: &[], read, made, kept };
        self.looked_up(&window, node.id)?.map_or_else(|| self.relayed(&window), |it| Ok(Some(it)))
    }

    fn first_step(&mut self, input: &Node, pass: &SimplePass, need: &Need) -> Result<Stage> {
        let (formulas, inner) = traced(&pass.before, need);
        let rows = self.flow(input, &inner)?;
        Ok(self.stage(Work::Compute(formulas), [rows], &need.columns))
    }

    /// Calls that look back with a small state go on from that in each part.
    fn relayed(&mut self, Filtered { input, items, made, .. }: &Filtered) -> Result<Option<Stage>> {
        let has_small_state = |call: &Call| {
            let types = Vec::from_iter(call.columns().map(|it| self.plan.types[it].clone()));
            let is_fixed = || types.iter().all(|it| it.data.is_primitive() || *it == Type::LOGICAL);
            call.looks_only_back()
                && !call.uses_states()
                && (call.frame.is_some() || !call.function.is_aggregate())
                && match call.reach(&types) {
                    Reach::Rows(rows) => rows <= RELAYED_ROWS && types.iter().all(Type::is_flat),
                    Reach::State => is_fixed(),
                    _ => false,
                }
        };
        let pass = SimplePass::of(items, has_small_state);
        let Some(pass) = pass.filter(|it| it.can_repeat(input) && !self.may_stop_early) else {
            return Ok(None);
        };
        let (after, given) = traced(&pass.after, made);
        let own = given.without(pass.calls.iter().map(|(name, _)| name)).with(pass.args());
        let rows = self.first_step(input, &pass, &own.in_order(true))?;
        let args = self.first_step(input, &pass, &Need::nothing(true).with(pass.args()))?;
        let calls = pass.calls.into_iter().map(|(name, call)| (name, PassColumn::Window(call)));
        let rows = self.stage(Work::Relay(calls.collect()), [rows, args], &given.columns);
        Ok(Some(self.stage(Work::Compute(after), [rows], &made.columns)))
    }

    /// Whole-key aggregates read the rows twice: to summarise them, and to look each one's key up.
    fn looked_up(&mut self, window: &Filtered, step: usize) -> Result<Option<Stage>> {
        let Filtered { input, over, items, conditions, made, kept, .. } = window;
        let is_whole = |call: &Call| {
            call.frame.is_none()
                && call.sensitivity() == Sensitivity::None
                && call.function.is_aggregate()
        };
        let Some(pass) = SimplePass::of(items, is_whole).filter(|it| it.can_repeat(input)) else {
            return Ok(None);
        };
        if over.keys.len() > over.groups || self.facts.rules_out(step, Assumption::FitsInMemory) {
            return Ok(None);
        }
        let args = Need::nothing(false).with_keys(&over.keys).with(pass.args());
        let rows = self.first_step(input, &pass, &args)?;
        let Some(summary) = self.summary_of_any_order(rows, over, &pass.calls, step)? else {
            return Ok(None);
        };
        let (after, joined) = traced(&pass.after, made);
        let left = joined.without(pass.calls.iter().map(|(name, _)| name)).with_keys(&over.keys);
        let left = self.first_step(input, &pass, &left)?;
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
