//! Starting the stages that work on each key's rows: passes of windows, and summaries.

use super::columns::{AddSteps, without_repeats};
use super::compile::{Compiler, Growing};
use super::orders::{BY_FIRST_ROW, Orders, group_keys, ordered_by};
use super::pass::{PassItem, WindowPass};
use super::summary::SummaryWork;
use super::{Origin, StageWork, decline};
use crate::base::Result;
use crate::expr::Expr;
use crate::operate::{Call, Function, Sensitivity};
use crate::plan::{Grouping, Key, Step, helper, then};
use crate::types::Type;

impl Compiler {
    /// Starts a pass over rows in the order `wanted`, unless the table is in the middle of one.
    pub fn enter(
        &mut self,
        table: &mut Growing,
        grouping: &Grouping,
        wanted: Vec<Key>,
    ) -> Result<&mut WindowPass> {
        if grouping.is_internal {
            return Err(decline("a window function ranks each key's rows"));
        }
        let over = self.catalogue.over(grouping);
        let only_derives = table.pending.iter().all(|step| matches!(step, Step::Derive { .. }));
        let is_in_order = table.orders.is_finished() && table.orders.whole.present == wanted;
        if let (Origin::Stage(at), true) = (table.origin, only_derives && is_in_order)
            && let StageWork::Pass(pass) = &mut self.program.stages[at].work
            && (&pass.over.keys, &pass.over.order) == (&grouping.keys, &grouping.order)
            && pass.over.warn_ties == grouping.warn_ties
        {
            pass.items.extend(table.pending.drain(..).map(PassItem::Derivation));
        } else {
            let ordering = table.orders.ready_for(&wanted, &mut self.catalogue)?;
            let pass = WindowPass::new(grouping.clone(), self.catalogue.tie_break(&over, &wanted));
            self.add_stage(table, ordering, StageWork::Pass(pass));
        }
        table.orders.passed(&over, wanted, grouping.has_window_order);
        let Origin::Stage(at) = table.origin else { unreachable!("a pass is a stage") };
        let StageWork::Pass(pass) = &mut self.program.stages[at].work else {
            unreachable!("it is one")
        };
        Ok(pass)
    }

    pub fn summarise(
        &mut self,
        table: &mut Growing,
        names: &[String],
        calls: &[Call],
        given: &Grouping,
        by_first_row: bool,
    ) -> Result<()> {
        let mut over = table.resolve_over(given);
        let mut shown: Vec<_> = given.keys.iter().cloned().zip(over.keys.clone()).collect();
        over.keys = without_repeats(over.keys);
        let (mut ordering, mut tie_break) = (Vec::new(), Vec::new());
        let seen = by_first_row.then(|| table.orders.view(true)).transpose()?;
        if by_first_row || calls.iter().any(|call| call.sensitivity() != Sensitivity::None) {
            let over = self.catalogue.over(&over);
            let wanted = table.orders.for_pass(&over)?;
            if seen.as_ref().is_some_and(|seen| then(over.group_keys(), seen) != wanted) {
                return Err(decline(BY_FIRST_ROW));
            }
            let ties = seen.as_ref().unwrap_or(&wanted);
            ordering = table.orders.ready_for(ties, &mut self.catalogue)?;
            tie_break = self.catalogue.tie_break(&over, &wanted);
        }
        let (mut work, mut finishing) = (SummaryWork::new(over.clone(), tie_break), Vec::new());
        for (name, call) in names.iter().zip(calls) {
            let call = table.resolve_call(call);
            let (value, made) =
                (work.add(&call, &mut self.catalogue)?, self.catalogue.result_of(&call)?);
            finishing.derive(&made, value);
            shown.push((name.clone(), made));
        }
        let mut first_rows = Vec::new();
        if let Some(mut seen) = seen {
            // Rows that tie in what is seen are in order of arrival: by instalment, and then place.
            let serial = self.catalogue.derive(Expr::double(0.0), &mut table.pending)?;
            let place = self.catalogue.fresh(Type::INTEGER64);
            ordering.push(Step::Number { name: place.clone() });
            seen.extend([&serial, &place].map(Key::ascending));
            work.serial = Some(serial);
            for key in seen {
                let first = helper(Function::First, &[&key.column], None);
                let value = work.add(&first, &mut self.catalogue)?;
                let made = self.catalogue.derive(value, &mut finishing)?;
                first_rows.push(ordered_by(&made, key.descending));
            }
        }
        let is_period =
            |key: &String| !self.stored.contains(key) || self.catalogue.ty(key).data.is_temporal();
        if !work.can_merge() && !over.keys.iter().any(is_period) {
            return Err(decline("an aggregate, such as `median()`, needs all of a group's rows"));
        }
        self.add_stage(table, ordering, StageWork::Summary(work));
        table.orders = Orders::of_summary(&group_keys(&over.keys));
        table.orders.first_rows = first_rows;
        (table.pending, table.shown, table.is_summarised) = (finishing, shown, true);
        Ok(())
    }
}
