//! Planning a walk along intervals: its tables in key order.

use super::need::Need;
use super::ordering::{RangedStage, WantedOrder};
use super::planner::Planner;
use super::stage::{JoinWork, SortReason, Stage, Work};
use crate::base::Result;
use crate::operate::join::{JoinKind, Rules};
use crate::plan::Walk;

impl Planner<'_> {
    /// A walk's result in its own order.
    pub fn walk(&mut self, walk: &Walk, need: &Need) -> Result<Stage> {
        let is_kept = walk.inputs[0].order().starts_with(walk.group_keys());
        let back = if need.order && !is_kept { &walk.restored[..] } else { &[] };
        let RangedStage { mut stage, in_input_order, .. } =
            self.walked(walk, &need.with_keys(back))?;
        if !back.is_empty() && !in_input_order {
            stage = self.bucket(stage, back, SortReason::Unsorted);
        }
        Ok(self.select(stage, &need.columns))
    }

    /// The same in the order wanted, if that needs no sort. Ties must be in the result's order.
    pub fn walk_ranged(
        &mut self,
        walk: &Walk,
        need: &Need,
        wanted: &WantedOrder,
    ) -> Result<Option<RangedStage>> {
        let (keys, sorted) = (walk.group_keys(), wanted.keys_shared_with(walk.group_keys()));
        let keeps_ties = walk.restored.is_empty()
            || !need.order
            || keys.iter().all(|key| wanted.keys.contains(key));
        let rows = (sorted > 0 && keeps_ties).then(|| self.walked(walk, need)).transpose()?;
        Ok(rows.map(|rows| RangedStage { sorted, ..rows }))
    }

    /// The result in key order.
    fn walked(&mut self, walk: &Walk, need: &Need) -> Result<RangedStage> {
        let work = walk.work.making_only(|column| need.has(column));
        let order = if walk.keeps_rows() { need.order } else { work.minds_order() };
        let own = [need.without(work.makes()).in_order(order), Need::nothing(work.minds_order())];
        let needs = own.iter().zip(&walk.orders).zip(work.reads());
        let needs: Vec<_> = needs.map(|((need, keys), it)| need.with_keys(keys).with(it)).collect();
        let wanted = walk.inputs.iter().zip(&walk.orders);
        let wanted: Vec<_> =
            wanted.map(|(it, keys)| WantedOrder::of(it, keys, walk.keys)).collect();
        let mut sides = Vec::new();
        if walk.is_selective && !self.facts.always_sorts {
            sides = self.selective_sides(walk, &needs, &wanted)?;
        }
        for at in sides.len()..walk.inputs.len() {
            sides.push(self.sorted(&walk.inputs[at], &needs[at], &wanted[at], None)?);
        }
        let in_input_order =
            walk.restored.is_empty() || (sides[0].in_input_order && walk.keys == 1);
        let checks = sides.iter().zip(&wanted).map(|(it, keys)| self.check(keys, it.sorted));
        let work = Work::Walk { checks: checks.collect(), work };
        let inputs: Vec<_> = sides.into_iter().map(|it| it.stage).collect();
        Ok(RangedStage {
            stage: self.stage(work, inputs, &need.columns),
            sorted: 1,
            in_input_order,
        })
    }

    /// A small left and a large right, of which only the left's keys are sorted, if any must be.
    fn selective_sides(
        &mut self,
        walk: &Walk,
        needs: &[Need],
        wanted: &[WantedOrder],
    ) -> Result<Vec<RangedStage>> {
        let (left, right) = (&walk.inputs[0], &walk.inputs[1]);
        if let Some(right) = self.presorted(right, &needs[1], &wanted[1])? {
            return Ok(vec![self.sorted(left, &needs[0], &wanted[0], None)?, right]);
        }
        let (rows, right) = (self.flow(left, &needs[0])?, self.flow(right, &needs[1])?);
        let [left, keys] = self.read_twice(rows, self.is_made_by_workers(left, false));
        let pairs = walk.group_keys().iter().zip(&walk.orders[1]);
        let join = JoinWork {
            is_swapped: false,
            rules: Rules::of(JoinKind::Inner),
            keys: pairs.map(|(left, right)| (left.column.clone(), right.column.clone())).collect(),
            inequalities: Vec::new(),
            closest: false,
            outputs: Vec::new(),
        };
        let right = self.stage(Work::KeepKeys(join), [keys, right], &needs[1].columns);
        Ok(vec![self.bucketed(left, &wanted[0]), self.bucketed(right, &wanted[1])])
    }
}
