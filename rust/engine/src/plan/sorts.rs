//! The sorts and row numbers by which each step of a tree gets the order that it should see.

use std::collections::HashMap;

use super::calls::helper;
use super::node::{Key, Op, Over};
use super::query::HeadOrder;
use super::row_order::{FirstRow, RowOrder};
use super::table::Table;
use crate::base::Result;
use crate::operate::{Call, Function};

/// An order with more keys than this may be shortened.
const MOST_ORDER_KEYS: usize = 8;

impl Table<'_> {
    /// Brings into sight the columns that the table's orders need, under names that start with
    /// `prefix`, and gives the orders in those names. Orders that all agree need none: a stored
    /// table is seen in the order of its rows.
    pub(super) fn save_order(&mut self, prefix: &str) -> RowOrder {
        let mut saved = self.order.clone();
        if saved.seen == saved.present && saved.ungrouped == saved.present {
            saved.each().into_iter().for_each(Vec::clear);
        }
        saved.first_rows.retain(|first| saved.seen.iter().any(|key| key.column == first.column));
        saved.rename(|column| {
            if !self.columns.contains(column) {
                self.show(&format!("{prefix}{}", self.columns.len()), column.clone());
            }
            let at = self.columns.iter().position(|it| it == column);
            column.clone_from(&self.schema[at.expect("the column is in sight")].name);
        });
        saved
    }

    /// Takes up the orders that [`Self::save_order`] gave for the rows that are now stored.
    pub(super) fn resume_order(&mut self, saved: &RowOrder) -> Result<()> {
        let mut order = saved.clone();
        let mut found = Ok(());
        order.rename(|column| match self.resolve(column) {
            Ok(own) => *column = own,
            Err(error) => found = Err(error),
        });
        for keys in order.each().into_iter().filter(|keys| keys.is_empty()) {
            keys.clone_from(&self.order.present);
        }
        self.order = order;
        found
    }

    /// Sorts by `keys`, with ties in the order `wanted`.
    fn sort_as_seen(&mut self, keys: &[Key], wanted: &[Key]) {
        let keys = self.order.keys_for(keys, wanted);
        let is_total = self.order.deciding(&keys, &[]) == self.order.deciding(&keys, wanted);
        if !keys.is_empty() {
            self.order.sorted(&keys);
            self.wrap(|input| Op::Sort { input, keys, is_total });
        }
    }

    /// Sorts as `arrange()` does.
    pub(super) fn arrange(&mut self, keys: &[Key]) {
        if !keys.is_empty() {
            let wanted = self.order.arranged(keys);
            self.sort_as_seen(keys, &wanted);
        }
    }

    /// Keeps the first `n` rows.
    pub(super) fn head(&mut self, n: usize, order: HeadOrder) {
        let wanted = match order {
            HeadOrder::Present => &self.order.present,
            HeadOrder::Seen => self.order.view(false),
            HeadOrder::Arranged => &self.order.ungrouped,
        };
        self.sort_as_seen(&[], &Vec::from(wanted));
        self.wrap(|input| Op::Head { input, n });
    }

    fn leaves_ties(&self, keys: &[Key], wanted: &[Key]) -> bool {
        self.order.keys_for(keys, wanted).len() == keys.len()
    }

    /// Sees to it that a stable sort by `keys` leaves ties in the order `wanted`.
    pub(super) fn break_ties(&mut self, keys: &[Key], wanted: &[Key]) {
        if !self.leaves_ties(keys, wanted) {
            self.sort_as_seen(keys, wanted);
        }
    }

    /// Readies the rows for a pass. With no key and no order, a pass that doesn't look at the
    /// order leaves it as it is. With keys alone, it has no need of a summary's first rows.
    pub(super) fn ready_for(&mut self, over: &Over, looks_at_order: bool) {
        if looks_at_order || !over.keys.is_empty() {
            let mut wanted = self.order.for_pass(over);
            let is_blind = !looks_at_order && over.keys.len() == over.groups;
            if is_blind && !self.leaves_ties(&over.keys, &wanted) {
                wanted = self.order.by_keys(&wanted);
            }
            self.break_ties(&over.keys, &wanted);
        }
    }

    /// A column that ascends with the table's present order.
    pub fn number(&mut self) -> String {
        self.number_in(self.order.present.clone())
    }

    /// A column that ascends with an order of the table. A reader makes its own for nothing, and
    /// without standing in the way of `stream` and `merge`.
    pub(super) fn number_in(&mut self, order: Vec<Key>) -> String {
        if let [only] = &order[..]
            && self.names.is_position(only)
        {
            return only.column.clone();
        }
        self.new_number(order, false)
    }

    /// See [`Step::SteadyNumber`](super::query::Step::SteadyNumber).
    pub(super) fn steady_number(&mut self) -> String {
        match self.order.view(false) {
            [only] if !only.descending && self.names.steady_positions.contains(&only.column) => {
                only.column.clone()
            }
            order => self.new_number(order.to_vec(), true),
        }
    }

    fn new_number(&mut self, order: Vec<Key>, is_dense: bool) -> String {
        let (name, present) = (self.names.position(), self.order.present.clone());
        let detour = (order != present).then_some((order, present));
        self.wrap(|input| Op::Number { input, name: name.clone(), detour, is_dense });
        name
    }

    /// Puts a row number in place of the later keys of each long order.
    pub(super) fn shorten_orders(&mut self) {
        let mut numbers: Vec<(Vec<Key>, Key)> = Vec::new();
        let before = self.order.clone();
        for order in [&before.present, &before.seen, &before.ungrouped] {
            if order.len() > MOST_ORDER_KEYS && !numbers.iter().any(|(known, _)| known == order) {
                numbers.push((order.clone(), Key::ascending(self.number_in(order.clone()))));
            }
        }
        for order in self.order.each() {
            if let Some((_, number)) = numbers.iter().find(|(known, _)| known == order) {
                order.truncate(MOST_ORDER_KEYS / 2);
                order.push(number.clone());
            }
        }
        self.order.forget_unused();
    }

    /// The same, for a step that only compares the numbers, so that filters may go below it.
    pub(super) fn rank_in(&mut self, order: Vec<Key>) -> String {
        let before = self.node.id;
        let number = self.number_in(order);
        if self.node.id != before {
            self.names.rankings.insert(number.clone());
        }
        number
    }

    /// The call that gives the place of each group's first row, for a summary that is about to be
    /// made. No row is numbered unless a later step reads its result.
    pub(super) fn first_row(&mut self) -> Call {
        let number = self.rank_in(self.order.seen.clone());
        helper(Function::Min { na_rm: false }, &[&number], None)
    }

    /// Whether a call gives the place of each group's first row, which is a position too.
    pub(super) fn is_first_row(&self, call: &Call) -> bool {
        let is_least = matches!(call.function, Function::Min { .. }) && call.filter.is_none();
        is_least && !call.uses_states() && self.names.positions.contains(&call.args[0])
    }

    /// The keys that put groups in the order of their first rows, as dplyr's `.by` does.
    pub(super) fn first_appearances(&mut self, over: &Over) -> Result<Vec<Key>> {
        // There is one for each key that is seen, so the order doubles each time.
        if self.order.seen.len() > 2 * MOST_ORDER_KEYS {
            self.shorten_orders();
        }
        self.ready_for(over, true);
        let mut firsts = Vec::new();
        for key in self.order.seen.clone() {
            let call = helper(Function::First, &[&key.column], None);
            firsts.push(Key { column: self.window("first row", call, over, None)?, ..key });
        }
        // A step within these groups has no need of them.
        self.order.first_rows.extend(firsts.iter().map(|key| FirstRow {
            column: key.column.clone(),
            keys: vec![key.clone()],
            varying: over.keys.clone(),
        }));
        self.order.sorted(&over.keys);
        Ok(firsts)
    }

    /// Keeps the first row for each value of `columns`, and leaves them in the order seen.
    pub(super) fn distinct(&mut self, columns: &[String], is_grouped: bool) -> Result<()> {
        let keys = self.group_keys(columns)?;
        let mut order = self.order.clone();
        order.present = order.view(is_grouped).to_vec();
        self.break_ties(&keys, &order.present);
        // With no keys a summary makes a row of none.
        if keys.is_empty() {
            self.order = order;
            self.wrap(|input| Op::Head { input, n: 1 });
            return Ok(());
        }
        let mut carried = self.columns.clone();
        carried.extend(order.each().into_iter().flatten().map(|key| key.column.clone()));
        let (mut made, mut calls) = (HashMap::new(), Vec::new());
        made.extend(keys.iter().map(|key| (key.column.clone(), key.column.clone())));
        for column in carried {
            made.entry(column).or_insert_with_key(|column| {
                let first = self.names.like(column);
                calls.push((first.clone(), Call::new(Function::First, vec![column.clone()])));
                first
            });
        }
        let over = Over { groups: keys.len(), keys, warn_ties: false, is_internal: false };
        self.names.forget_levels();
        self.columns.iter_mut().for_each(|column| column.clone_from(&made[column]));
        order.each().into_iter().flatten().for_each(|key| key.column = made[&key.column].clone());
        let wanted = std::mem::replace(&mut order.present, over.keys.clone());
        self.wrap(|input| Op::Summarise { input, over, calls, as_asked: Vec::new() });
        order.first_rows.clear();
        self.order = order;
        self.sort_as_seen(&[], &wanted);
        self.order.present = wanted;
        Ok(())
    }
}
