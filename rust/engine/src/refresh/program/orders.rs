//! The order of a node's rows, in terms that hold between instalments.
//!
//! A row's position counts from the start of its instalment, so it orders only that instalment's
//! rows. Rows of different instalments go by the keys that come before it, and then by arrival.

use super::compile::{Compiler, is_distinct};
use super::decline;
use super::steps::{AddSteps, apply, column};
use crate::base::Result;
use crate::plan::{Grouping, Key, Node, Op, Order, Over, Step, columns_of, then};
use crate::types::Class;

pub const BY_POSITION: &str = "a step numbers all the rows, or sees groups by their first rows";

pub fn ordered_by(name: &str, descending: bool) -> Order {
    Order { name: name.into(), descending, is_arranged: false }
}

pub fn columns(keys: &[Key]) -> Vec<String> {
    keys.iter().map(|key| key.column.clone()).collect()
}

pub fn grouping(over: &Over) -> Grouping {
    let order = over.keys[over.groups..].iter().map(|it| ordered_by(&it.column, it.descending));
    let keys = columns(&then(over.group_keys(), &[]));
    Grouping { order: order.collect(), warn_ties: over.warn_ties, ..Grouping::by(keys) }
}

/// The columns that say which row of the files, or of the last summary, a node's row came from.
fn identity(node: &Node) -> Vec<String> {
    match &node.op {
        Op::Scan(scan) => vec![scan.number.clone()],
        Op::Summarise { input, calls, .. } if is_distinct(node) => {
            let copy = |own: &String| calls.iter().find(|(_, call)| call.args[0] == *own);
            identity(input).iter().map(|own| copy(own).map_or(own, |it| &it.0).clone()).collect()
        }
        Op::Summarise { over, .. } => columns(over.group_keys()),
        _ => node.inputs().first().map_or(Vec::new(), |input| identity(input)),
    }
}

impl Compiler<'_> {
    /// The keys that a node's rows are in order of, but for those that came from one row.
    pub fn present(&self, node: &Node) -> Vec<Key> {
        let own = match &node.op {
            Op::Scan(scan) => return vec![Key::ascending(&scan.number)],
            Op::Summarise { over, .. } => return over.group_keys().to_vec(),
            Op::Sort { keys, .. } | Op::Window { over: Over { keys, .. }, .. } => &keys[..],
            Op::Join(join) if join.is_in_key_order() => &join.left_order,
            _ => &[],
        };
        then(own, &self.plan.input_as_asked(node).map_or(Vec::new(), |it| self.present(it)))
    }

    /// The order that a node's rows were numbered in, unless `number` is their place in the files.
    pub fn numbered_in(&self, node: &Node, number: &Key) -> Vec<Key> {
        match &node.op {
            Op::Number { input, name, detour, .. } if *name == number.column => {
                detour.as_ref().map_or_else(|| self.present(input), |(there, _)| there.clone())
            }
            _ => node.inputs().first().map_or(Vec::new(), |it| self.numbered_in(it, number)),
        }
    }

    /// As much of an order of a node's rows as can tell those of different instalments apart.
    pub fn between_instalments(&self, order: &[Key], node: &Node) -> Result<Vec<Key>> {
        let (mut unsettled, mut keys) = (identity(node), Vec::new());
        for key in order {
            if unsettled.is_empty() {
                break;
            } else if !self.plan.positions.contains(&key.column) {
                keys.push(key.clone());
            } else if key.descending || unsettled != [key.column.clone()] {
                return Err(decline(BY_POSITION));
            }
            unsettled.retain(|column| *column != key.column || key.nan_is_missing);
        }
        Ok(keys)
    }

    /// That of a stable sort of a node's rows by `keys`, and the part of it that breaks their ties.
    pub fn sorted_by(&self, keys: &[Key], node: &Node) -> Result<(Vec<Key>, Vec<Key>)> {
        let order = self.between_instalments(&then(keys, &self.present(node)), node)?;
        let ties = order.iter().skip(then(keys, &[]).len()).cloned().collect();
        Ok((order, ties))
    }

    /// Whether all that follows a summary compares positions only among rows that share this key.
    pub fn sees_places_within(&self, key: &String, summary: &Node) -> bool {
        let (mut node, places) = (&self.plan.root, &self.plan.positions);
        let (mut orders, mut read) = (vec![self.present(node)], Vec::new());
        while node.id != summary.id {
            let sorted = |keys: &[Key]| then(keys, &self.present(node.inputs()[0]));
            match &node.op {
                Op::Window { over, items, .. } => {
                    orders.push(sorted(&over.keys));
                    read.extend(items.iter().flat_map(|it| it.1.columns()));
                }
                Op::Summarise { over, calls, .. } => {
                    orders.push(sorted(&over.keys));
                    let values = calls.iter().filter(|it| !places.contains(&it.0));
                    read.extend(values.flat_map(|it| it.1.columns().cloned()));
                }
                Op::Head { .. } => orders.push(sorted(&[])),
                Op::Derive { formula, .. } => read.extend(formula.columns()),
                Op::Filter { exprs, .. } => read.extend(exprs.iter().flat_map(columns_of)),
                Op::Sort { .. } | Op::Number { .. } | Op::Repeat { .. } | Op::Join(_) => {}
                _ => return false,
            }
            node = node.inputs()[0];
        }
        let is_other = |it: &&Key| it.column != *key || it.nan_is_missing;
        let across_keys = orders.iter().flat_map(|order| order.iter().take_while(is_other));
        self.check_values(across_keys.map(|it| &it.column).chain(&read)).is_ok()
    }

    /// Whether it is a factor that the plan orders by a column of its level numbers.
    pub fn has_level_order(&self, column: &str) -> bool {
        matches!(&self.types[column].class, Class::Factor { levels, .. } if !levels.is_sorted())
    }

    /// The steps of a stable sort.
    pub fn sort_steps(&self, keys: &[Key]) -> Vec<Step> {
        let (mut steps, mut by) = (Vec::new(), Vec::new());
        for key in keys {
            by.push(ordered_by(&key.column, key.descending));
            // Among groups NaN comes before NA, and in a sort they tie.
            if self.types[&key.column].data.is_floating() && !key.nan_is_missing {
                let name = format!("{} is nan", key.column);
                steps.derive(&name, apply("is.nan", [column(&key.column)]));
                by.push(ordered_by(&name, true));
            }
        }
        steps.extend((!by.is_empty()).then_some(Step::Sort { by }));
        steps
    }
}
