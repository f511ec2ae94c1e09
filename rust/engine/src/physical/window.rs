//! Planning windows: one pass in key order.

use super::need::{Need, positions};
use super::ordering::WantedOrder;
use super::planner::{MOST_TOP_ROWS, Planner};
use super::stage::{Stage, Work};
use crate::base::Result;
use crate::operate::{Call, Sensitivity, TieWatch};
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
    (!over.is_internal).then_some(TieWatch { anywhere, first, last, limit: None })
}

/// The same for a window that makes these `items` from what it has `read`.
pub(super) fn ties_of(over: &Over, items: &Items, read: &Need) -> Option<TieWatch> {
    let have = read.with(items.iter().map(|(name, _)| name));
    tie_watch(over, calls(items).map(|(_, call)| call), &have.columns, read.columns.len())
}

impl Planner<'_> {
    /// A window's result, by ranges of its first key.
    pub fn window(&mut self, node: &Node, need: &Need) -> Result<Stage> {
        let Op::Window { input, over, items, limit } = &node.op else {
            unreachable!("not a window")
        };
        let (items, read) =
            need.trace(items.iter().rev().map(|(a, b)| (a, b)), PassColumn::columns);
        let calls: Vec<_> = calls(&items).map(|(_, call)| call).collect();
        let order = need.order || calls.iter().any(|call| call.sensitivity() != Sensitivity::None);
        let inner = Need::nothing(order).with_keys(&over.keys).with(&read.columns);
        let looks_back = calls.into_iter().all(|it| it.looks_only_back() && !it.uses_states());
        let limit = limit.filter(|&rows| looks_back && rows <= MOST_TOP_ROWS);
        let ties = ties_of(over, &items, &inner).map(|watch| TieWatch { limit, ..watch });

        let wanted = WantedOrder::of(input, &over.keys, over.groups);
        let rows = self.sorted(input, &inner, &wanted, limit)?;
        let work = Work::Window { check: self.check(&wanted, rows.sorted), items, ties };
        Ok(self.stage(work, [rows.stage], &need.columns))
    }
}
