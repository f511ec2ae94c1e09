//! Summarising before a join, when the rows are sorted by its key and each key has several.
//!
//! ```text
//! pay -> join -> summarise by region      pay -> states by person -> join -> merge by region
//! ```
//!
//! A state goes wherever each of its rows would have gone, so any number of matches is right.

use std::collections::BTreeSet;

use super::facts::Arrangement;
use super::need::Need;
use super::ordering::WantedOrder;
use super::planner::Planner;
use super::stage::{Reduction, Stage, Work};
use super::summary::Calls;
use crate::base::Result;
use crate::operate::{Call, Form, Function, Takes};
use crate::plan::{Join, Key, Node, Op, columns_of};

/// The first join under a summary by `keys`, and the columns of its left that the steps above read.
/// `None` unless those are all keys of joins, and `args` are all of that left.
fn first_join<'n>(
    mut node: &'n Node,
    keys: &[Key],
    args: &Need,
) -> Option<(&'n Join, Vec<String>)> {
    let mut read: BTreeSet<_> = keys.iter().map(|key| key.column.clone()).collect();
    let mut joined = BTreeSet::new();
    loop {
        node = match &node.op {
            Op::Derive { input, name, formula } if !args.has(name) && !formula.calls_r() => {
                if read.remove(name) {
                    read.extend(formula.columns());
                }
                input
            }
            Op::Filter { input, exprs } if !exprs.iter().any(|it| it.calls_r()) => {
                read.extend(exprs.iter().flat_map(columns_of));
                input
            }
            Op::Number { input, name, .. } if !args.has(name) && !read.contains(name) => input,
            Op::Join(join) if join.takes_left_rows_alone() => {
                if args.columns.iter().any(|it| join.is_of_right(it)) {
                    return None;
                }
                read.retain(|it| !join.is_of_right(it));
                read.extend(join.inequalities.iter().map(|it| it.left.clone()));
                read.extend(join.left_order.iter().map(|key| key.column.clone()));
                joined.extend(join.left_order.iter().map(|key| key.column.clone()));
                if join.left.is_row_wise() {
                    let lead = read.take(&join.left_order[0].column)?;
                    let is_of_joins = read.is_subset(&joined);
                    return is_of_joins
                        .then(|| (&**join, [lead].into_iter().chain(read).collect()));
                }
                &join.left
            }
            _ => return None,
        };
    }
}

impl Planner<'_> {
    /// For a summary of `input` that sees no order: rows that bring states, and its work on those.
    pub fn states_through_joins(
        &mut self,
        input: &Node,
        keys: &[Key],
        calls: &Calls,
        step: usize,
    ) -> Result<Option<(Stage, Reduction)>> {
        let args = Need::nothing(false).with(calls.iter().flat_map(|(_, call)| call.columns()));
        let Some((join, columns)) = first_join(input, keys, &args) else { return Ok(None) };
        // Doubles that are one key, as 0 and -0 are, may differ in an expression.
        if columns.iter().any(|it| self.plan.types[it].data.is_floating())
            || calls.iter().any(|(_, call)| call.uses_states() || call.holds_values())
        {
            return Ok(None);
        }
        let by: Vec<_> = columns.iter().map(Key::ascending).collect();
        let wanted = WantedOrder::of(&join.left, &by, by.len());
        let Some(rows) = self.presorted(&join.left, &args.with(&columns), &wanted)? else {
            return Ok(None);
        };
        let Some(Arrangement::Runs { keys_repeat: true, .. }) = self.facts.arrangement(&by[0])
        else {
            return Ok(None);
        };
        // Nothing needs the rows' numbers, so that column is free to count them.
        let weight = (join.numbers[0].clone(), Call::new(Function::Count, Vec::new()));
        let all = [calls, std::slice::from_ref(&weight)].concat();
        let mut first = self.reduction(&by, &all, &rows.stage, step)?;
        first.aggregates[..calls.len()].iter_mut().for_each(|(_, it)| it.gives = Form::States);
        let mut second = Reduction { keys: keys.to_vec(), ..first.clone() };
        let rows = self.by_key(rows, &wanted, true);
        let states = self.reduce(rows, first, None);

        self.stand_ins.insert(join.left.id, (states, by[0].clone()));
        let need = Need::nothing(false).with_keys(keys).with(all.iter().map(|it| &it.0));
        let rows = self.flow(input, &need);
        self.stand_ins.remove(&join.left.id);
        let counted = keys.iter().map(|key| key.column.clone()).collect();
        let rows = self.wrap(Work::CountMissing(counted, Some(weight.0)), rows?);
        second.aggregates.pop();
        for (name, aggregate) in &mut second.aggregates {
            (aggregate.takes, aggregate.gives) = (Takes::States, Form::Values);
            aggregate.args = rows.positions([&*name]);
        }
        Ok(Some((rows, second)))
    }

    /// The states that stand for a node's rows, if any do, and the key that they are sorted by.
    pub fn stand_in(&mut self, node: &Node, need: &Need) -> Option<(Stage, Key)> {
        let (states, key) = self.stand_ins.get(&node.id)?.clone();
        Some((self.select(states, &need.columns), key))
    }
}
