//! Checking a summary of each row's matches. One that searches the same table by the same keys as
//! an earlier one joins that one's walk, so the table is read once.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::intervals::RightTable;
use super::join::{Inequality, comparable};
use super::node::{Node, Op};
use super::query::{Query, Step};
use super::row_order::RowOrder;
use super::table::Table;
use super::walk::{Matches, Walk, WalkWork};
use crate::base::{Error, Result};
use crate::operate::Call;
use crate::types::common_type;

/// Gives each row of the table aggregates of the rows of another that it matches.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SummariseJoin {
    /// The other table.
    pub right: Query,
    /// The left's column and the right's, for each equality.
    pub keys: Vec<(String, String)>,
    /// The other conditions, on columns that have an axis.
    pub inequalities: Vec<Inequality>,
    /// Row-wise steps that make the calls' arguments of the right.
    pub steps: Vec<Step>,
    /// Aggregates that have a fold, and either pick an end or don't mind the order of rows.
    pub calls: Vec<Call>,
    /// The name of each one's result.
    pub names: Vec<String>,
}

/// The right table of a walk, as it was before any search added to it.
#[derive(Clone, Debug)]
pub(super) struct SearchedTable {
    /// The same for the same table and keys.
    identity: String,
    shown: Vec<String>,
    columns: Vec<String>,
    /// Its order now.
    order: RowOrder,
}

/// For each node above the walk with this identity, whether it must go below for the walk to have
/// the columns `needed`. `None` if there is no such walk, or they can't be had there.
fn way_down(mut node: &Node, identity: &str, mut needed: BTreeSet<String>) -> Option<Vec<bool>> {
    let mut moves = Vec::new();
    loop {
        let is_moved = match &node.op {
            Op::Walk(walk) if !needed.iter().any(|column| walk.makes(column)) => {
                if walk.searched.as_ref()?.identity == identity {
                    return Some(moves);
                }
                false
            }
            Op::Derive { name, formula, .. } if needed.contains(name) => {
                needed.extend(formula.columns());
                true
            }
            Op::Derive { .. } | Op::Sort { .. } => false,
            // A formula might fail on the rows that a filter drops.
            Op::Filter { .. } if !moves.contains(&true) => false,
            _ => return None,
        };
        moves.push(is_moved);
        node = node.inputs()[0];
    }
}

/// Puts nodes that lack their first inputs on top of `node`, the last first.
fn stack(node: &mut Node, above: Vec<Node>) {
    for mut parent in above.into_iter().rev() {
        *parent.first_input_mut().expect("the node had an input") = node.take();
        *node = parent;
    }
}

impl Table<'_> {
    pub(super) fn summarise_join(&mut self, step: &SummariseJoin) -> Result<()> {
        let keys = step.keys.iter().map(|(left, _)| self.resolve(left));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let operands = step.inequalities.iter().map(|it| self.resolve(&it.left));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let identity = serde_json::to_string(&(&step.right, &step.keys, &keys));
        let identity = identity.map_err(Error::internal)?;
        let (mut moved, mut above) = (Vec::new(), Vec::new());
        match way_down(&self.node, &identity, operands.iter().cloned().collect()) {
            None => self.start_walk(step, &keys, identity)?,
            Some(moves) => moves.into_iter().for_each(|is_moved| {
                let below = self.node.first_input_mut().expect("the walk is below").take();
                let own = std::mem::replace(&mut self.node, below);
                if is_moved { moved.push(own) } else { above.push(own) }
            }),
        }
        let mut node = self.node.take();
        let Op::Walk(walk) = &mut node.op else { unreachable!("not a walk") };
        stack(&mut walk.inputs[0], moved);
        self.add_search(walk, step, &operands)?;
        stack(&mut node, above);
        self.node = node;
        Ok(())
    }

    fn start_walk(
        &mut self,
        step: &SummariseJoin,
        left: &[String],
        identity: String,
    ) -> Result<()> {
        let mut right = Table::of(&step.right, self.names)?;
        let (keys, types) = right.keyed_as_right(&step.keys, left)?;
        let Table { node, schema, columns, order, .. } = right;
        let shown = schema.into_iter().map(|it| it.name).collect();
        let searched = Some(SearchedTable { identity, shown, columns, order });
        let right = RightTable { node, keys, types };
        let walk = self.paired(left, right, &[], WalkWork::Summaries(Vec::new()))?;
        self.node = self.names.node(Op::Walk(Box::new(Walk { searched, ..walk })));
        Ok(())
    }

    fn add_search(&mut self, walk: &mut Walk, step: &SummariseJoin, left: &[String]) -> Result<()> {
        let (Some(searched), WalkWork::Summaries(searches)) = (&mut walk.searched, &mut walk.work)
        else {
            unreachable!("not a walk for summaries")
        };
        let mut right = Table::new(self.names, walk.inputs[1].take(), searched.order.clone());
        right.show_only(&searched.shown, searched.columns.clone());
        let (mut types, mut inequalities) = (Vec::new(), step.inequalities.clone());
        for (it, left) in inequalities.iter_mut().zip(left) {
            let column = right.resolve(&it.right)?;
            let [a, b] = [left, &column].map(|column| right.type_of(column));
            types.push(comparable((&it.left, &a), (&it.right, &b))?);
            it.right = column;
        }
        // Bounds on one column are searched together if they are compared in one type.
        for (at, it) in inequalities.iter().enumerate() {
            let same = (0..types.len()).filter(|&other| inequalities[other].right == it.right);
            let widest = same.fold(types[at].clone(), |ty, other| {
                common_type(&ty, &types[other]).filter(|_| ty != types[other]).unwrap_or(ty)
            });
            types[at] = widest;
        }
        let mut converted = HashMap::new();
        for (it, ty) in inequalities.iter_mut().zip(&types) {
            let column = converted.entry((it.right.clone(), ty.data.clone()));
            it.right = column.or_insert_with(|| right.in_type(&it.right, ty)).clone();
        }
        step.steps.iter().try_for_each(|step| right.apply(step))?;
        let calls = right.with_results(&step.names, &step.calls)?;
        if calls.iter().any(|(_, call)| call.function.minds_order()) {
            right.break_ties(&walk.orders[1], &right.order.for_join(&walk.orders[1]));
        }
        (walk.inputs[1], searched.order) = (right.node, right.order);

        self.node = walk.inputs[0].take();
        for ((it, left), ty) in inequalities.iter_mut().zip(left).zip(&types) {
            it.left = self.in_type(left, ty);
        }
        walk.inputs[0] = self.node.take();
        step.names.iter().zip(&calls).for_each(|(name, it)| self.show(name, it.0.clone()));
        searches.push(Matches { inequalities, calls });
        Ok(())
    }
}
