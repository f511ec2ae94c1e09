//! Joins. The right side of most is a lookup table, which must stay as it is.

use std::collections::HashMap;

use super::as_of::AsOfWork;
use super::columns::{AddSteps, column, is_alike};
use super::compile::{Compiler, Growing};
use super::orders::{Orders, ordered_by};
use super::{Origin, StageWork, decline};
use crate::base::Result;
use crate::operate::join::Multiple;
use crate::plan::{Grouping, Inequality, JoinStep, Over, Plan, Query, Source, Step, then};
use crate::types::{Column, Schema, Type, position};

/// Whether its rows come out in the order in which steps see them.
fn has_one_order(query: &Query) -> bool {
    use Step::{Derive, Filter, Select, Sort, Summarise};
    let is_by_key = |step: &Step| matches!(step, Summarise { by_first_row: false, .. });
    let mut since = query.steps.iter().rev().take_while(|step| !is_by_key(step));
    since.all(|step| matches!(step, Derive { .. } | Select { .. } | Filter { .. } | Sort { .. }))
}

impl Compiler {
    /// The columns after a join.
    fn joined(&self, table: &Growing, join: &JoinStep) -> Result<Schema> {
        let shown =
            |(name, own): &(String, String)| Column::new(name, self.catalogue.ty(own).clone());
        let source = Source::Empty(table.shown.iter().map(shown).collect());
        Ok(Plan::new(&Query { source, steps: vec![Step::Join(Box::new(join.clone()))] })?.schema)
    }

    pub fn join(&mut self, table: &mut Growing, given: &JoinStep) -> Result<()> {
        if given.rules.tracks_right() {
            return Err(decline("a join keeps or checks the unmatched rows of its second table"));
        }
        let (schema, right) = (self.joined(table, given)?, Plan::new(&given.right)?);
        let right_rows = right.root.source_rows();
        let (left, added) = schema.split_at(table.shown.len());
        let keys = given.keys.iter().map(|(x, y)| (table.resolve(x), y.clone())).collect();
        let resolve = |it: &Inequality| Inequality { left: table.resolve(&it.left), ..it.clone() };
        let inequalities = given.inequalities.iter().map(resolve).collect();
        let mut join = JoinStep { keys, inequalities, merges_keys: false, ..given.clone() };

        let mut own = self.convert_keys(table, &mut join, left);
        let is_both_large = table.rows.min(right_rows) > self.large_rows && !given.keys.is_empty();
        let is_sorted = given.as_of.is_some() || is_both_large;
        if is_sorted {
            self.check_key_order(&join, &right.schema)?;
        }
        let over = self.merge_order(&join, join.compared().0);
        join.names = match self.growing_as_of(table, &join, &over) {
            Ok(names) => names,
            Err(_) => {
                join.names = added.iter().map(|it| self.catalogue.fresh(it.ty.clone())).collect();
                self.stored.extend(join.names.iter().cloned());
                table.pending.push(Step::Join(Box::new(join.clone())));
                order_after_lookup(&mut table.orders, &join, &over, is_both_large)?;
                table.orders.is_disturbed |= given.as_of.is_some() || right_rows > self.large_rows;
                join.names
            }
        };
        own.extend(join.names);
        table.shown = schema.into_iter().map(|it| it.name).zip(own).collect();
        table.rows = table.rows.saturating_add(right_rows);
        Ok(())
    }

    /// Gives the left's columns after the join, whose types are those of `after`. A key that takes
    /// the type of both sides is joined as a copy, which the join converts.
    fn convert_keys(
        &mut self,
        table: &mut Growing,
        join: &mut JoinStep,
        after: &[Column],
    ) -> Vec<String> {
        let (mut own, mut converted) = (Vec::new(), HashMap::new());
        for ((_, name), after) in table.shown.iter().zip(after) {
            if self.catalogue.ty(name).clone().with_settled_units() == after.ty {
                own.push(name.clone());
            } else {
                let copy = converted.entry(name.clone());
                own.push(copy.or_insert_with(|| self.catalogue.fresh(after.ty.clone())).clone());
            }
        }
        join.merges_keys = !converted.is_empty();
        for (key, _) in join.keys.iter_mut().filter(|_| !converted.is_empty()) {
            let ty = self.catalogue.ty(key).clone();
            let copy = converted.get(key).cloned().unwrap_or_else(|| self.catalogue.fresh(ty));
            table.pending.derive(&copy, column(key));
            *key = copy;
        }
        own
    }

    /// The order in which a side is merged, given the columns of it that are compared.
    fn merge_order(&self, join: &JoinStep, mut keys: Vec<String>) -> Over {
        let times = keys.split_off(join.keys.len()).into_iter().filter(|_| join.as_of.is_some());
        let order = times.map(|time| ordered_by(&time, false)).collect();
        self.catalogue.over(&Grouping { order, ..Grouping::by(keys) })
    }

    /// A join's order is that of the type in which its sides are compared.
    fn check_key_order(&self, join: &JoinStep, right: &Schema) -> Result<()> {
        let ((x, y), sorted) =
            (join.compared(), join.keys.len() + usize::from(join.as_of.is_some()));
        for (x, y) in x.iter().zip(&y).take(sorted) {
            let (x, y) = (self.catalogue.ty(x), &right[position(right, y)?].ty);
            if x.data == Type::TEXT.data && x.class != y.class {
                return Err(decline(
                    "a join sorts by a factor whose levels differ between its tables",
                ));
            }
        }
        Ok(())
    }

    /// Adds an as-of join whose right side may grow too, and gives the columns that it adds. If it
    /// fails it has changed nothing.
    fn growing_as_of(
        &mut self,
        table: &mut Growing,
        join: &JoinStep,
        over: &Over,
    ) -> Result<Vec<String>> {
        let unfit = || decline("a lookup");
        let looks_back = join.as_of.is_some_and(|it| !it.nearest)
            && join.inequalities[0].comparison.looks_back();
        if !looks_back || join.merges_keys {
            return Err(unfit());
        }
        let (mut this, mut left, mut join) = (self.clone(), table.clone(), join.clone());
        let mut right = this.open(&join.right.source)?;
        join.right.steps.iter().try_for_each(|step| this.apply(&mut right, step))?;
        join.right = Query::of(Source::Empty(Vec::new()));
        let times = join.inequalities.iter_mut().map(|it| (&it.left, &mut it.right));
        let mut compared = Vec::new();
        for (x, y) in join.keys.iter_mut().map(|(x, y)| (&*x, y)).chain(times) {
            *y = right.resolve(y);
            if !is_alike(this.catalogue.ty(x), this.catalogue.ty(y)) || compared.contains(y) {
                return Err(unfit());
            }
            compared.push(y.clone());
        }
        let own = this.merge_order(&join, compared);
        let wanted = right.orders.for_join(&own)?;
        // When a summary hands on all its rows again, the other side has to be read again too.
        let can_start_afresh = !table.is_summarised || matches!(right.origin, Origin::Input(_));
        if right.is_summarised || !can_start_afresh || wanted != own.keys {
            return Err(unfit());
        }
        let ordering = right.orders.ready_for(&wanted, &mut this.catalogue)?;
        let right_feed = this.feed(&mut right, ordering);
        join.right_columns = right.resolve_all(&join.right_columns);
        let types = this.catalogue.schema(&join.right_columns);
        join.names = types.into_iter().map(|it| this.catalogue.fresh(it.ty)).collect();

        let wanted = left.orders.for_join(over)?;
        let mut ordering = left.orders.ready_for(&wanted, &mut this.catalogue)?;
        ordering.extend(this.catalogue.tie_break(over, &wanted));
        left.orders.comes_out(wanted);
        let names = join.names.clone();
        let work =
            StageWork::AsOf(Box::new(AsOfWork { right: right_feed, join, state: Vec::new() }));
        this.add_stage(&mut left, ordering, work);
        (*self, *table) = (this, left);
        Ok(names)
    }
}

fn order_after_lookup(
    orders: &mut Orders,
    join: &JoinStep,
    over: &Over,
    is_both_large: bool,
) -> Result<()> {
    if join.as_of.is_some() {
        orders.comes_out(orders.for_join(over)?);
        return Ok(());
    }
    let rules = &join.rules;
    if !rules.is_filter() && rules.multiple == Multiple::All && !rules.left_matches_once {
        orders.has_multiplied = true;
        orders.has_two_match_orders |= !has_one_order(&join.right);
    }
    if is_both_large {
        orders.comes_out(then(&over.keys, &orders.whole.present));
    }
    Ok(())
}
