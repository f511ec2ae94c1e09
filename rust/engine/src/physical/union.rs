//! Planning a union: its inputs one after the other, or merged by key.

use super::need::Need;
use super::ordering::{RangedStage, WantedOrder};
use super::planner::Planner;
use super::stage::{Stage, Work};
use crate::base::Result;
use crate::plan::{Key, Union};

/// What is needed of an input, and the work that makes the union's columns from that.
fn need_of(union: &Union, input: usize, need: &Need) -> (Need, Work) {
    let own = |it: &String| (*it != union.input_number).then(|| union.column_of(input, it));
    let from: Vec<_> = need.columns.iter().map(own).collect();
    (Need::nothing(need.order).with(from.iter().flatten()), Work::Rename { from, input })
}

impl Planner<'_> {
    pub fn union(&mut self, union: &Union, need: &Need) -> Result<Stage> {
        let mut inputs = Vec::new();
        for (at, (input, _)) in union.inputs.iter().enumerate() {
            let (inner, rename) = need_of(union, at, need);
            let rows = self.flow(input, &inner)?;
            inputs.push(self.stage(rename, [rows], &need.columns));
        }
        Ok(self.stage(Work::Union, inputs, &need.columns))
    }

    /// If the first input is in key order the inputs are merged, and any that isn't is sorted.
    pub fn union_ranged(
        &mut self,
        union: &Union,
        need: &Need,
        wanted: &WantedOrder,
    ) -> Result<Option<RangedStage>> {
        let stored = wanted.keys.iter().take_while(|key| key.column != union.input_number).count();
        let Some(wanted) = wanted.through(&wanted.keys[..stored]) else { return Ok(None) };
        let mut inputs = Vec::new();
        for (at, (input, _)) in union.inputs.iter().enumerate() {
            let (inner, rename) = need_of(union, at, need);
            let own = |key: &Key| Key { column: union.column_of(at, &key.column), ..key.clone() };
            let keys: Vec<_> = wanted.keys.iter().map(own).collect();
            let wanted = WantedOrder { keys: &keys, ..wanted };
            let rows = match self.ranged(input, &inner, &wanted)? {
                Some(rows) => rows,
                None if at == 0 => return Ok(None),
                None => {
                    let rows = self.flow(input, &inner)?;
                    self.bucketed(rows, &wanted)
                }
            };
            inputs.push(self.stage(rename, [rows.stage], &need.columns));
        }
        let each_run = self.each_run(&wanted);
        let sorted = each_run.keys.len();
        let stage = self.stage(Work::MergeUnion(each_run), inputs, &need.columns);
        Ok(Some(RangedStage { stage, sorted, in_input_order: false }))
    }
}
