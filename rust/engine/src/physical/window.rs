//! Planning windows: one pass in key order.

use std::collections::BTreeSet;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_schema::DataType;

use super::need::{Need, positions};
use super::ordering::WantedOrder;
use super::planner::{MOST_TOP_ROWS, Planner};
use super::stage::{Stage, Work};
use crate::base::Result;
use crate::expr::Expr;
use crate::operate::{Call, Frame, Function, Sensitivity, TieWatch};
use crate::plan::{Node, Op, Over, PassColumn};

pub(super) type Items = [(String, PassColumn)];

fn calls(items: &Items) -> impl Iterator<Item = (&String, &Call)> + Clone {
    items.iter().filter_map(|(name, item)| match item {
        PassColumn::Window(call) => Some((name, call)),
        PassColumn::Row(_) => None,
    })
}

/// The ties to watch for among rows that hold `have`, of which the first `own` columns are the
/// rows as they came. Rows that are sorted again for one call tie by chance, and aren't counted.
pub(super) fn tie_watch<'a>(
    over: &Over,
    calls: impl Iterator<Item = &'a Call>,
    have: &[String],
    own: usize,
) -> Option<TieWatch> {
    let (mut first, mut last, mut anywhere) = (Vec::new(), Vec::new(), Vec::new());
    let mut whole_rows = 0;
    for call in calls.filter(|call| over.warn_ties && !call.quiet) {
        let args = call.args.iter().chain(&call.filter).chain(&call.along);
        match call.sensitivity() {
            Sensitivity::None => {}
            Sensitivity::First => first.extend(args),
            Sensitivity::Last => last.extend(args),
            Sensitivity::Arguments => anywhere.extend(args),
            Sensitivity::Rows => whole_rows = own,
        }
    }
    anywhere.extend(&have[..whole_rows]);
    let [first, last, anywhere] = [first, last, anywhere].map(|it| positions(have, it));
    (!over.is_internal).then_some(TieWatch { anywhere, first, last })
}

/// The columns from outside a pass that one of its columns is made from, row by row.
fn origins(column: &String, items: &Items, found: &mut BTreeSet<String>) {
    match items.iter().find(|(name, _)| name == column) {
        Some((_, PassColumn::Row(formula))) => {
            formula.columns().iter().for_each(|column| origins(column, items, found));
        }
        _ => drop(found.insert(column.clone())),
    }
}

/// Whether a column is each row's number, or that of the first row which ties with it.
fn is_rank(column: &String, over: &Over, items: &Items) -> bool {
    let call = |column: &String| calls(items).find(|it| it.0 == column).map(|it| it.1);
    let is = |column, function| {
        call(column).filter(|call: &&Call| call.function == function && !call.has_states_at_hand())
    };
    let ends_tie = |is_new: &Call| {
        let mut columns = BTreeSet::new();
        is_new.args.iter().for_each(|arg| origins(arg, items, &mut columns));
        over.keys.get(over.groups).is_some_and(|first| columns.contains(&first.column))
    };
    match is(column, Function::Last).map(|last| (&last.args[..], &last.filter)) {
        Some(([number], Some(is_new))) => {
            is(number, Function::RowNumber).is_some()
                && is(is_new, Function::IsNew).is_some_and(ends_tie)
        }
        _ => is(column, Function::RowNumber).is_some(),
    }
}

/// The greatest rank that passes a condition on the columns of a pass.
fn greatest_rank(condition: &Expr, over: &Over, items: &Items) -> Option<usize> {
    let Expr::Call { name, args } = condition else { return None };
    let [Expr::Column(column), Expr::Literal(bound)] = &args[..] else { return None };
    let is_bound = matches!(name.as_str(), "<" | "<=" | "==") && bound.ty().data.is_numeric();
    let bound = arrow_cast::cast(&bound.to_array().ok()?, &DataType::Float64).ok()?;
    let bound = bound.as_primitive::<Float64Type>().iter().next()??;
    (is_bound && is_rank(column, over, items)).then_some(bound as usize)
}

fn looks_only_back(call: &Call) -> bool {
    call.frame == Some(Frame::RUNNING)
        || matches!(call.function, Function::RowNumber | Function::IsNew | Function::Lag { .. })
}

impl Planner<'_> {
    /// Notes if a filter keeps only the first few rows of each group of the window below it.
    pub fn note_limit(&mut self, node: &Node, conditions: &[Expr]) {
        if let Op::Window { over, items, .. } = &node.op {
            let limit = conditions.iter().filter_map(|it| greatest_rank(it, over, items)).min();
            self.limits.extend(limit.filter(|&n| n <= MOST_TOP_ROWS).map(|n| (node.id, n)));
        }
    }

    /// A window's result, by ranges of its first key.
    pub fn window(&mut self, node: &Node, need: &Need) -> Result<Stage> {
        let Op::Window { input, over, items } = &node.op else { unreachable!("not a window") };
        let (items, read) =
            need.trace(items.iter().rev().map(|(a, b)| (a, b)), PassColumn::columns);
        let calls: Vec<_> = calls(&items).map(|(_, call)| call).collect();
        let order = need.order || calls.iter().any(|call| call.sensitivity() != Sensitivity::None);
        let inner = Need::nothing(order).with_keys(&over.keys).with(&read.columns);
        let have = inner.with(items.iter().map(|(name, _)| name));
        let ties = tie_watch(over, calls.iter().copied(), &have.columns, inner.columns.len());
        let looks_back = calls.into_iter().all(looks_only_back);
        let limit = self.limits.get(&node.id).copied().filter(|_| looks_back);

        let wanted = WantedOrder::of(input, &over.keys, over.groups);
        let rows = self.sorted(input, &inner, &wanted, limit)?;
        let work = Work::Window { check: self.check(&wanted, rows.sorted), items, ties };
        Ok(self.stage(work, [rows.stage], &need.columns))
    }
}
