//! The orders of a table's rows, followed through a query as [`Plan`](crate::plan::Plan) does.
//!
//! Each is a list of terms, and rows that tie in them all are in order of arrival: by instalment,
//! and then by place in it. A sort is only noted, and done where a later step can tell.

use super::columns::{Catalogue, Steps, apply, column};
use super::decline;
use crate::base::Result;
use crate::plan::{Order, Step};
use crate::types::{Class, Type};

/// A column to order by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term {
    pub column: String,
    descending: bool,
    /// Whether NaN comes before NA, as among groups of doubles, and doesn't tie with it.
    parts_nan: bool,
}

impl Term {
    pub fn of_groups(keys: &[String], catalogue: &Catalogue) -> Vec<Self> {
        let parts_nan = |key: &str| catalogue.ty(key).data.is_floating();
        let term = |key: &String| Self {
            column: key.clone(),
            descending: false,
            parts_nan: parts_nan(key),
        };
        keys.iter().map(term).collect()
    }

    pub fn of_order(by: &[Order]) -> Vec<Self> {
        let term = |it: &Order| Self {
            column: it.name.clone(),
            descending: it.descending,
            parts_nan: false,
        };
        by.iter().map(term).collect()
    }

    /// Whether it is the order of a clustered table's key.
    pub fn is_as_stored(&self, ty: &Type) -> bool {
        let by_levels = matches!(&ty.class, Class::Factor { levels, .. } if !levels.is_sorted());
        !self.descending && !by_levels && self.parts_nan == ty.data.is_floating()
    }

    fn is_settled_by(&self, terms: &[Self]) -> bool {
        terms.iter().any(|it| it.column == self.column && it.parts_nan >= self.parts_nan)
    }
}

/// One order after another, less the terms that can break no tie.
pub fn then(first: &[Term], rest: &[Term]) -> Vec<Term> {
    let mut terms = Vec::new();
    for term in first.iter().chain(rest) {
        if !term.is_settled_by(&terms) {
            terms.push(term.clone());
        }
    }
    terms
}

pub fn ordered_by(name: &str, descending: bool) -> Order {
    Order { name: name.into(), descending, is_arranged: false }
}

/// The steps of a stable sort.
pub fn sort_steps(terms: &[Term]) -> Vec<Step> {
    let (mut steps, mut by) = (Vec::new(), Vec::new());
    for term in terms {
        by.push(ordered_by(&term.column, term.descending));
        if term.parts_nan {
            let name = format!("{} is nan", term.column);
            steps.derive(&name, apply("is.nan", [column(&term.column)]));
            by.push(ordered_by(&name, true));
        }
    }
    steps.extend((!by.is_empty()).then_some(Step::Sort { by }));
    steps
}

#[derive(Clone, Default)]
pub struct Orders {
    /// What a grouped step sees, and what one with no groups does.
    seen: Vec<Term>,
    ungrouped: Vec<Term>,
    follows_present: bool,
    /// The order in which the whole query would have the rows.
    pub present: Vec<Term>,
    /// As much of that as a merge of instalments needs.
    pub merged_by: Vec<Term>,
    /// The order that an instalment's rows are in.
    stored: Vec<Term>,
    /// The columns that put them back in order of arrival, and whether rows now share their values.
    arrival: Vec<Order>,
    has_multiplied: bool,
    /// Whether a join may have left them in the order of its keys.
    pub is_disturbed: bool,
    /// Whether a row's matches in a join come out in another order than later steps see them in.
    pub has_two_match_orders: bool,
    /// Groups that are seen in the order of their first rows, which only steps within them may see.
    by_first_row: Vec<String>,
}

impl Orders {
    /// The orders of a summary with these keys.
    pub fn of_summary(keys: Vec<Term>) -> Self {
        let mut orders = Self { stored: keys.clone(), ..Self::default() };
        orders.arranged(&keys);
        orders
    }

    /// The order in which a step with these keys sees each key's rows.
    pub fn view(&self, keys: &[String], is_grouped: bool) -> Result<Vec<Term>> {
        if !self.by_first_row.iter().all(|key| keys.contains(key)) {
            return Err(decline("a step sees groups in the order of their first rows"));
        }
        if !is_grouped && self.has_two_match_orders {
            return Err(decline(
                "a step with no groups follows a join to a table that was reordered",
            ));
        }
        Ok(self.unchecked_view(is_grouped).to_vec())
    }

    fn unchecked_view(&self, is_grouped: bool) -> &[Term] {
        match (is_grouped, self.follows_present) {
            (true, _) => &self.seen,
            (false, true) => &self.present,
            (false, false) => &self.ungrouped,
        }
    }

    fn rearranged(&mut self, terms: &[Term]) {
        self.ungrouped = then(terms, self.unchecked_view(false));
        self.seen = then(terms, &self.seen);
        self.follows_present = false;
    }

    pub fn arranged(&mut self, terms: &[Term]) {
        self.rearranged(terms);
        self.comes_out(self.ungrouped.clone());
    }

    pub fn window_ordered(&mut self, terms: &[Term], is_grouped: bool) {
        self.rearranged(terms);
        self.follows_present = is_grouped;
    }

    pub fn regrouped(&mut self, groups: &[Term], within: &[Term], by_first_row: bool) {
        let follows_present = self.follows_present && !groups.is_empty();
        if by_first_row && !groups.is_empty() {
            self.comes_out(then(groups, &self.seen));
            self.by_first_row.extend(groups.iter().map(|term| term.column.clone()));
        }
        self.rearranged(&then(groups, within));
        self.follows_present = follows_present;
    }

    pub fn comes_out(&mut self, terms: Vec<Term>) {
        if terms != self.present {
            (self.merged_by, self.present) = (terms.clone(), terms);
        }
    }

    /// A pass has put the rows in this order, and each key's new rows follow its old ones.
    pub fn passed(&mut self, groups: Vec<Term>, wanted: Vec<Term>, in_window_order: bool) {
        self.follows_present |= in_window_order && !groups.is_empty();
        (self.merged_by, self.present) = (then(&groups, &[]), wanted);
        self.has_two_match_orders = false;
    }

    /// Each row may have become several.
    pub fn multiplied(&mut self) {
        self.has_multiplied = true;
    }

    /// The steps after which a stable sort by `wanted` leaves ties in order of arrival. The caller
    /// does that sort.
    pub fn ready_for(&mut self, wanted: &[Term], catalogue: &mut Catalogue) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        if !self.stored.iter().all(|term| term.is_settled_by(wanted)) {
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
        self.stored == self.present && !self.is_disturbed
    }

    /// The steps that put them so.
    pub fn finish(&mut self, catalogue: &mut Catalogue) -> Result<Vec<Step>> {
        if self.is_finished() {
            return Ok(Vec::new());
        }
        if self.has_two_match_orders {
            return Err(decline("the result is sorted after a join to a table that was reordered"));
        }
        let mut steps = self.ready_for(&self.present.clone(), catalogue)?;
        steps.extend(sort_steps(&self.present));
        if self.present.is_empty() && !self.arrival.is_empty() {
            steps.push(Step::Sort { by: self.arrival.clone() });
        }
        Ok(steps)
    }
}
