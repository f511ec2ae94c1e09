//! Getting an instalment's rows into the orders that [`RowOrder`] says each step sees and leaves.
//!
//! Rows that tie in all of an order's keys are in order of arrival: by instalment, and then by
//! place in it. A sort is only noted, and done where a later step can tell.

use super::columns::{AddSteps, Catalogue, apply, column};
use super::decline;
use crate::base::Result;
use crate::plan::{Grouping, Key, Order, Over, RowOrder, Step, then};
use crate::types::{Class, Type};

pub const BY_FIRST_ROW: &str = "a step sees groups in the order of their first rows";

pub fn ordered_by(name: &str, descending: bool) -> Order {
    Order { name: name.into(), descending, is_arranged: false }
}

pub fn group_keys(names: &[String]) -> Vec<Key> {
    names.iter().map(Key::ascending).collect()
}

impl Catalogue {
    pub fn order_keys(&self, by: &[Order]) -> Vec<Key> {
        by.iter().map(|it| Key::new(&it.name, self.ty(&it.name), it.descending, false)).collect()
    }

    pub fn over(&self, grouping: &Grouping) -> Over {
        Over::new(grouping, group_keys(&grouping.keys), self.order_keys(&grouping.order))
    }

    /// Whether it is the order of a clustered table's key.
    pub fn is_as_stored(&self, key: &Key) -> bool {
        let class = &self.ty(&key.column).class;
        let by_levels = matches!(class, Class::Factor { levels, .. } if !levels.is_sorted());
        !key.descending && !key.nan_is_missing && !by_levels
    }

    /// The steps of a stable sort.
    pub fn sort_steps(&self, keys: &[Key]) -> Vec<Step> {
        let (mut steps, mut by) = (Vec::new(), Vec::new());
        for key in keys {
            by.push(ordered_by(&key.column, key.descending));
            // Among groups NaN comes before NA, and in a sort they tie.
            if self.ty(&key.column).data.is_floating() && !key.nan_is_missing {
                let name = format!("{} is nan", key.column);
                steps.derive(&name, apply("is.nan", [column(&key.column)]));
                by.push(ordered_by(&name, true));
            }
        }
        steps.extend((!by.is_empty()).then_some(Step::Sort { by }));
        steps
    }

    /// The sort by the part of the order `wanted` that a step's own keys and order leave open.
    pub fn tie_break(&self, over: &Over, wanted: &[Key]) -> Vec<Step> {
        self.sort_steps(&wanted[then(&over.keys, &[]).len()..])
    }
}

#[derive(Clone, Default)]
pub struct Orders {
    /// Those that the whole query would have.
    pub whole: RowOrder,
    /// As much of its present order as a merge of instalments needs.
    pub merged_by: Vec<Key>,
    /// The order that an instalment's rows are in.
    stored: Vec<Key>,
    /// The columns that put them back in order of arrival, and whether rows now share their values.
    arrival: Vec<Order>,
    pub has_multiplied: bool,
    /// Whether a join may have left them in the order of its keys.
    pub is_disturbed: bool,
    /// Whether a row's matches in a join come out in another order than later steps see them in.
    pub has_two_match_orders: bool,
    /// Groups that are seen in the order of their first rows, which only steps within them may see.
    by_first_row: Vec<Key>,
    /// The order in which the groups of the summary that was just made first appeared.
    pub first_rows: Vec<Order>,
}

impl Orders {
    /// The orders of a summary with these keys.
    pub fn of_summary(keys: &[Key]) -> Self {
        let (whole, merged_by) = (RowOrder::by(keys.into()), keys.into());
        Self { whole, merged_by, stored: keys.into(), ..Self::default() }
    }

    /// Declines a step by these groups if what it would see isn't known of an instalment.
    fn check(&self, groups: &[Key], is_grouped: bool) -> Result<()> {
        if !self.by_first_row.iter().all(|key| groups.contains(key)) {
            return Err(decline(BY_FIRST_ROW));
        }
        if !is_grouped && self.has_two_match_orders {
            return Err(decline(
                "a step with no groups follows a join to a table that was reordered",
            ));
        }
        Ok(())
    }

    /// What a step sees that compares the rows of different groups.
    pub fn view(&self, is_grouped: bool) -> Result<Vec<Key>> {
        self.check(&[], is_grouped).map(|()| self.whole.view(is_grouped).to_vec())
    }

    pub fn for_pass(&self, over: &Over) -> Result<Vec<Key>> {
        self.check(over.group_keys(), over.groups > 0).map(|()| self.whole.for_pass(over))
    }

    pub fn for_join(&self, over: &Over) -> Result<Vec<Key>> {
        self.check(over.group_keys(), true).map(|()| self.whole.for_join(&over.keys))
    }

    pub fn arranged(&mut self, keys: &[Key]) -> Result<()> {
        self.check(&[], false)?;
        let wanted = self.whole.arranged(keys);
        self.comes_out(wanted);
        Ok(())
    }

    pub fn regrouped(&mut self, groups: &[Key], within: &[Key], by_first_row: bool) {
        if by_first_row && !groups.is_empty() {
            self.comes_out(then(groups, self.whole.view(true)));
            self.by_first_row.extend_from_slice(groups);
        }
        self.whole.regrouped(groups, within);
    }

    pub fn comes_out(&mut self, keys: Vec<Key>) {
        if keys != self.whole.present {
            (self.merged_by, self.whole.present) = (keys.clone(), keys);
        }
    }

    /// A pass has put the rows in the order `wanted`, and each key's new rows follow its old ones.
    pub fn passed(&mut self, over: &Over, wanted: Vec<Key>, has_window_order: bool) {
        (self.merged_by, self.whole.present) = (then(over.group_keys(), &[]), wanted);
        self.whole.passed(over, has_window_order);
        self.has_two_match_orders = false;
    }

    /// The steps after which a stable sort by `wanted` leaves ties in order of arrival. The caller
    /// does that sort.
    pub fn ready_for(&mut self, wanted: &[Key], catalogue: &mut Catalogue) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        if then(wanted, &self.stored) != wanted {
            if self.arrival.is_empty() {
                return Err(decline("a step needs the order of the input, which is not kept"));
            }
            steps.push(Step::Sort { by: self.arrival.clone() });
            self.stored.clear();
        }
        if self.stored.is_empty() {
            self.arrival.clear();
        }
        // A summary's rows arrive in the order of its keys, and have no number yet either.
        if self.arrival.is_empty() || self.has_multiplied {
            let name = catalogue.fresh(Type::INTEGER64);
            self.arrival.push(ordered_by(&name, false));
            steps.push(Step::Number { name });
        }
        (self.stored, self.has_multiplied, self.is_disturbed) = (wanted.to_vec(), false, false);
        Ok(steps)
    }

    /// Whether an instalment's rows are in the order in which they are to come out.
    pub fn is_finished(&self) -> bool {
        self.stored == self.whole.present && !self.is_disturbed
    }

    /// The steps that put them so.
    pub fn finish(&mut self, catalogue: &mut Catalogue) -> Result<Vec<Step>> {
        if self.is_finished() {
            return Ok(Vec::new());
        }
        if self.has_two_match_orders {
            return Err(decline("the result is sorted after a join to a table that was reordered"));
        }
        let mut steps = self.ready_for(&self.whole.present.clone(), catalogue)?;
        steps.extend(catalogue.sort_steps(&self.whole.present));
        if self.whole.present.is_empty() && !self.arrival.is_empty() {
            steps.push(Step::Sort { by: self.arrival.clone() });
        }
        Ok(steps)
    }
}
