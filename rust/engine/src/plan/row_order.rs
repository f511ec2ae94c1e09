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
//! The groups of a `.by` summary are seen in the order of a column that holds each one's first
//! position. It is worked out only if a step sorts by it.
//!
//! Nothing here moves a row. `sorts.rs` does that.

use serde::{Deserialize, Serialize};

use super::node::{Key, Over};

/// Three orders of one table. No two rows tie in any of them.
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
    /// The columns in those orders that say where a summary's groups first appeared.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) first_rows: Vec<FirstRow>,
}

/// A column that has one value for each group, and says where the group first appeared.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct FirstRow {
    pub column: String,
    /// What may stand for it where no step can tell: a summary's keys, or else itself.
    pub keys: Vec<Key>,
    /// The groups' keys that may differ between rows whose order it decides.
    pub varying: Vec<Key>,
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

    /// The rows, which the keys `groups` tell apart if there are any, are seen in the order `by`.
    pub(super) fn seen_by(&mut self, by: &[Key], groups: &[Key]) {
        self.rearranged(by);
        let first_row = |key: &Key| FirstRow {
            column: key.column.clone(),
            keys: groups.into(),
            varying: groups.into(),
        };
        self.first_rows.extend(by.iter().filter(|_| !groups.is_empty()).map(first_row));
    }

    /// The groups of a summary, which are in the order of their keys, first appeared at `column`.
    pub(super) fn appeared_at(&mut self, column: &str) {
        self.seen.clear();
        self.ungrouped.clear();
        self.seen_by(&[Key::ascending(column)], &self.present.clone());
    }

    fn first_row(&self, key: &Key) -> Option<&FirstRow> {
        self.first_rows.iter().find(|it| it.column == key.column)
    }

    /// As [`then`], less any first row that comes after the keys of its summary.
    pub(super) fn deciding(&self, first: &[Key], rest: &[Key]) -> Vec<Key> {
        let mut keys: Vec<Key> = Vec::new();
        for key in then(first, rest) {
            let is_settled =
                |own: &Key| keys.iter().any(|it| it.column == own.column && !it.nan_is_missing);
            if !self.first_row(&key).is_some_and(|it| it.varying.iter().all(is_settled)) {
                keys.push(key);
            }
        }
        keys
    }

    /// An order in which each summary's groups go by their keys, and not by their first rows.
    pub(super) fn by_keys(&self, order: &[Key]) -> Vec<Key> {
        let keys = |key: &Key| self.first_row(key).map_or(vec![key.clone()], |it| it.keys.clone());
        order.iter().flat_map(keys).collect()
    }

    /// Rows will be compared only with those that agree with them in these `columns`.
    pub(super) fn within(&mut self, columns: &[String]) {
        for first in &mut self.first_rows {
            first.varying.retain(|key| !columns.contains(&key.column));
        }
        if self.first_rows.iter().all(|it| it.varying.is_empty()) {
            self.seen = self.by_keys(&self.seen);
        }
    }

    /// Forgets what is known of columns that are in none of the orders.
    pub(super) fn forget_unused(&mut self) {
        let keys = [&self.seen, &self.ungrouped, &self.present];
        self.first_rows.retain(|it| keys.into_iter().flatten().any(|key| key.column == it.column));
    }

    /// The three orders, to change alike.
    pub fn each(&mut self) -> [&mut Vec<Key>; 3] {
        [&mut self.seen, &mut self.ungrouped, &mut self.present]
    }

    /// Changes the name of every column that the orders use.
    pub(super) fn rename(&mut self, mut change: impl FnMut(&mut String)) {
        self.each().into_iter().flatten().for_each(|key| change(&mut key.column));
        for FirstRow { column, keys, varying } in &mut self.first_rows {
            change(column);
            keys.iter_mut().chain(varying).for_each(|key| change(&mut key.column));
        }
    }

    /// Each row has become several, which are in `inner` order among themselves. Every step sees
    /// those in dplyr's order, as a join does when it picks the first match.
    pub fn nest(&mut self, inner: &Self) {
        self.seen = then(&self.seen, &inner.seen);
        self.ungrouped = then(&self.ungrouped, &inner.seen);
        self.present = then(&self.present, &inner.present);
        self.first_rows.extend_from_slice(&inner.first_rows);
    }

    /// The engine has sorted the rows, stably.
    pub fn sorted(&mut self, keys: &[Key]) {
        self.present = then(keys, &self.present);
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

    /// The fewest keys that a stable sort needs to give `keys`, with ties in the order `wanted`.
    pub(super) fn keys_for(&self, keys: &[Key], wanted: &[Key]) -> Vec<Key> {
        let (own, mut all) = (self.deciding(keys, &[]).len(), self.deciding(keys, wanted));
        let is_enough =
            |&count: &usize| self.deciding(&all[..count], &self.present).starts_with(&all);
        all.truncate((own..all.len()).find(is_enough).unwrap_or(all.len()));
        [keys, &all[own..]].concat()
    }
}
