//! The order in which steps see a table's rows, kept apart from the order that they are in.
//!
//! A window sorts rows by its key, which dplyr would not do, so a later step must not notice. Each
//! order is therefore tracked as the keys that would sort the table into it, ending in a row's
//! position in its source. A step is given more keys to sort by only if its own stable sort would
//! leave a group in another order than it should see, and only then is the position read.
//!
//! ```text
//! step                         seen       present          sorts by
//! scan                         row        row
//! mutate(.by = c(id, firm))    row        id, firm, row    id, firm
//! mutate(.by = id)             row        id, row          id, row
//! ```
//!
//! Nothing here moves a row. `sorts.rs` does that for a tree, and a refresh for its instalments.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::node::{Key, Over};

/// Three orders of one table. In a tree no two rows tie in any of them. A refresh leaves out the
/// position, so that rows which tie are in order of arrival.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RowOrder {
    /// What a grouped step sees, which is dplyr's order.
    pub seen: Vec<Key>,
    /// What a step with no groups sees.
    pub ungrouped: Vec<Key>,
    /// The order that the rows are in.
    pub present: Vec<Key>,
    /// After a grouped window order, steps with no groups see the rows as they come out.
    follows_present: bool,
    /// For each column of row numbers, its groups and the order that it counts in.
    #[serde(skip)]
    pub(super) counts: HashMap<String, (Vec<Key>, Vec<Key>)>,
}

/// One order after another, less the keys that can break no tie.
pub fn then(first: &[Key], rest: &[Key]) -> Vec<Key> {
    let mut keys: Vec<Key> = Vec::new();
    for key in first.iter().chain(rest) {
        let settles = |it: &Key| it.column == key.column && it.nan_is_missing <= key.nan_is_missing;
        if !keys.iter().any(settles) {
            keys.push(key.clone());
        }
    }
    keys
}

impl RowOrder {
    /// A table whose rows are in this order, and are seen in it.
    pub fn by(keys: Vec<Key>) -> Self {
        Self { seen: keys.clone(), ungrouped: keys.clone(), present: keys, ..Self::default() }
    }

    /// What a step sees.
    pub fn view(&self, is_grouped: bool) -> &[Key] {
        match (is_grouped, self.follows_present) {
            (true, _) => &self.seen,
            (false, true) => &self.present,
            (false, false) => &self.ungrouped,
        }
    }

    /// The order in which a window or a summary sees the rows.
    pub fn for_pass(&self, over: &Over) -> Vec<Key> {
        then(&over.keys, self.view(over.groups > 0))
    }

    /// The same for a side of a join that is sorted by `keys`, which groups make no difference to.
    pub fn for_join(&self, keys: &[Key]) -> Vec<Key> {
        then(keys, &self.seen)
    }

    /// The three orders, to change alike.
    pub fn each(&mut self) -> [&mut Vec<Key>; 3] {
        [&mut self.seen, &mut self.ungrouped, &mut self.present]
    }

    /// Each row has become several, which are in `inner` order among themselves. Every step sees
    /// those in dplyr's order, as a join does when it picks the first match.
    pub fn nest(&mut self, inner: &Self) {
        self.seen = then(&self.seen, &inner.seen);
        self.ungrouped = then(&self.ungrouped, &inner.seen);
        self.present = then(&self.present, &inner.present);
    }

    /// The order that a sort by these keys brings back, if the last is a count within the others.
    pub(super) fn restored_by(&self, keys: &[Key]) -> Option<&Vec<Key>> {
        let (last, groups) = keys.split_last()?;
        let (counted_in, order) = self.counts.get(&last.column)?;
        (counted_in == groups && !last.descending).then_some(order)
    }

    /// The engine has sorted the rows, stably.
    pub fn sorted(&mut self, keys: &[Key]) {
        self.present = self.restored_by(keys).cloned().unwrap_or_else(|| then(keys, &self.present));
    }

    /// dplyr would have sorted the rows, stably.
    fn rearranged(&mut self, keys: &[Key]) {
        self.ungrouped = then(keys, self.view(false));
        self.seen = then(keys, &self.seen);
        self.follows_present = false;
    }

    /// The user has sorted the rows. Gives the order that they are to be put in.
    pub fn arranged(&mut self, keys: &[Key]) -> Vec<Key> {
        self.rearranged(keys);
        self.ungrouped.clone()
    }

    /// dplyr would have put each group's rows together, in the order `within`.
    pub fn regrouped(&mut self, groups: &[Key], within: &[Key]) {
        let follows_present = self.follows_present && !groups.is_empty();
        self.rearranged(&then(groups, within));
        self.follows_present = follows_present;
    }

    /// The user has set a window order.
    pub fn window_ordered(&mut self, keys: &[Key], is_grouped: bool) {
        self.rearranged(keys);
        self.follows_present = is_grouped;
    }

    /// A pass has put the rows in the order of `over`.
    pub fn passed(&mut self, over: &Over, has_window_order: bool) {
        self.sorted(&over.keys);
        let is_ordered = over.keys.len() > over.groups && !over.is_internal;
        self.follows_present |= has_window_order && is_ordered && over.groups > 0;
    }

    /// The pass has numbered each group's rows, so a sort by that number puts them back.
    pub fn counted(&mut self, column: &str, over: &Over) {
        self.counts.insert(column.into(), (over.group_keys().to_vec(), self.present.clone()));
    }

    /// The fewest keys that a stable sort needs to give `keys`, with ties in the order `wanted`.
    pub(super) fn keys_for(&self, keys: &[Key], wanted: &[Key]) -> Vec<Key> {
        let (own, mut all) = (then(keys, &[]).len(), then(keys, wanted));
        let is_enough = |&count: &usize| then(&all[..count], &self.present).starts_with(&all);
        all.truncate((own..all.len()).find(is_enough).unwrap_or(all.len()));
        [keys, &all[own..]].concat()
    }
}
