//! Checking the steps that cut intervals, and pairing the two tables of a walk.

use serde::{Deserialize, Serialize};

use super::join::comparable;
use super::node::{Key, Node, Op};
use super::query::{Grouping, Query};
use super::row_order::{RowOrder, then};
use super::table::Table;
use super::walk::{Walk, WalkWork};
use crate::base::{Error, Result};
use crate::expr::Expr;
use crate::operate::Call;
use crate::types::{Mode, Type, common_type};

/// Cuts the table's intervals before each day on which another has a row of their key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SplitJoin {
    /// The other table, in which no day is missing or the end of time.
    pub right: Query,
    /// The left's column and the right's, for each equality.
    pub keys: Vec<(String, String)>,
    /// The columns of first and last days, which the pieces' replace.
    pub ends: [String; 2],
    /// The right's column of days.
    pub at: String,
    /// The columns of the right that each piece gets.
    pub right_columns: Vec<String>,
    /// Their names in the result.
    pub names: Vec<String>,
}

/// Gives the keys, then the `ends` of each piece, and then these `names`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct OverlayStep {
    pub ends: [String; 2],
    pub names: Vec<String>,
    pub calls: Vec<Call>,
    pub over: Grouping,
}

/// The rows of the sources that a table's own rows come from.
fn leading_rows(node: &Node) -> u64 {
    match node.op {
        Op::Walk(_)
        | Op::Derive { .. }
        | Op::Filter { .. }
        | Op::Sort { .. }
        | Op::Window { .. } => leading_rows(node.inputs()[0]),
        _ => node.source_rows(),
    }
}

/// The type of a column of `own` dates that some of `other`'s may join.
fn with_dates_of(own: &Type, other: &Type) -> Result<Type> {
    let ty = common_type(own, &Type { attributes: None, ..other.clone() });
    ty.filter(|ty| Mode::of(ty) == Mode::Date).ok_or_else(|| Error::internal("no dates to cut"))
}

/// The right table of a walk, apart from the names that it shares with the left.
pub(super) struct RightTable {
    pub node: Node,
    /// Its keys, and their types.
    pub keys: Vec<Key>,
    pub types: Vec<Type>,
}

impl Table<'_> {
    /// Gives the keys of a right table the types in which they meet the left's, which are in the
    /// tree's columns `left`, and drops the rows that can't match.
    pub(super) fn keyed_as_right(
        &mut self,
        keys: &[(String, String)],
        left: &[String],
    ) -> Result<(Vec<Key>, Vec<Type>)> {
        let (mut columns, mut types) = (Vec::new(), Vec::new());
        for ((x, y), left) in keys.iter().zip(left) {
            let column = self.resolve(y)?;
            types.push(comparable((x, &self.type_of(left)), (y, &self.type_of(&column)))?);
            self.filter(Expr::call("!", vec![Expr::call("is.na", vec![Expr::column(&column)])]));
            columns.push(column);
        }
        Ok((self.compared(&columns, &types, keys.len(), false)?.order, types))
    }

    /// Starts a walk in which this table is the left, with the tree's `columns` as its keys. The
    /// right is read in the order of its keys and then `within`.
    pub(super) fn paired(
        &mut self,
        columns: &[String],
        right: RightTable,
        within: &[Key],
        work: WalkWork,
    ) -> Result<Walk> {
        let keys = self.compared(columns, &right.types, columns.len(), false)?.order;
        let is_small = leading_rows(&self.node) <= self.names.large_rows && !columns.is_empty();
        let restored = if is_small { self.order.present.clone() } else { Vec::new() };
        if !is_small && !columns.is_empty() {
            self.order.sorted(&keys);
        }
        Ok(Walk {
            is_selective: is_small && right.node.source_rows() > self.names.large_rows,
            inputs: vec![self.node.take(), right.node],
            keys: keys.len(),
            orders: vec![keys, [&right.keys, within].concat()],
            work,
            restored,
            searched: None,
        })
    }

    pub(super) fn split_join(&mut self, step: &SplitJoin) -> Result<()> {
        let left = step.keys.iter().map(|(left, _)| self.resolve(left));
        let left = left.collect::<Result<Vec<_>>>()?;
        let ends = [self.resolve(&step.ends[0])?, self.resolve(&step.ends[1])?];

        let mut right = Table::of(&step.right, self.names)?;
        let (keys, types) = right.keyed_as_right(&step.keys, &left)?;
        let (at, shown) = (right.resolve(&step.at)?, right.resolve_all(&step.right_columns)?);
        let by_day = right.keys(&at, false, false)?;
        let order = [&keys[..], &by_day].concat();
        right.break_ties(&order, &right.order.for_join(&order));
        let right = RightTable { node: right.node, keys, types };

        let levels = shown.iter().filter_map(|column| self.names.levels.get(column));
        let mut columns = Vec::from_iter(shown.iter().chain(levels).cloned());
        columns.sort();
        columns.dedup();
        let mut piece = |end: usize| -> Result<String> {
            let ty = with_dates_of(&self.type_of(&ends[end]), &self.type_of(&at))?;
            Ok(self.names.column(&step.ends[end], ty))
        };
        let pieces = [piece(0)?, piece(1)?];
        let work = WalkWork::Split { ends, pieces: pieces.clone(), at, columns };
        let walk = self.paired(&left, right, &by_day, work)?;
        self.node = self.names.node(Op::Walk(Box::new(walk)));
        self.order.nest(&RowOrder::by(vec![Key::ascending(&pieces[0])]));
        let made = pieces.into_iter().chain(shown);
        step.ends.iter().chain(&step.names).zip(made).for_each(|(name, it)| self.show(name, it));
        Ok(())
    }

    pub(super) fn overlay(&mut self, step: &OverlayStep) -> Result<()> {
        let calls = self.with_results(&step.names, &step.calls)?;
        let (keys, mut over) = (self.resolve_all(&step.over.keys)?, self.over(&step.over)?);
        match calls.iter().any(|(_, call)| call.function.minds_order()) {
            true => self.ready_for(&over, true),
            false => over.keys.truncate(over.groups),
        }
        let ends = [self.resolve(&step.ends[0])?, self.resolve(&step.ends[1])?];
        let first = Type { attributes: None, ..self.type_of(&ends[0]) };
        let ty = with_dates_of(&first, &self.type_of(&ends[1]))?;
        let pieces = step.ends.each_ref().map(|name| self.names.column(name, ty.clone()));
        self.order = RowOrder::by(then(over.group_keys(), &[Key::ascending(&pieces[0])]));
        let work = WalkWork::Overlay { ends, pieces, calls };
        let columns = keys.iter().chain(work.makes()).cloned().collect();
        let walk = Walk {
            inputs: vec![self.node.take()],
            keys: over.groups,
            orders: vec![over.keys],
            work,
            restored: Vec::new(),
            is_selective: false,
            searched: None,
        };
        self.node = self.names.node(Op::Walk(Box::new(walk)));
        self.show_only(&[&step.over.keys, &step.ends[..], &step.names].concat(), columns);
        Ok(())
    }

    /// The calls in the tree's names, each with a new column for its result.
    pub(super) fn with_results(
        &mut self,
        names: &[String],
        calls: &[Call],
    ) -> Result<Vec<(String, Call)>> {
        let with_result = |(name, call): (&String, _)| {
            let call = self.resolve_call(call)?;
            Ok((self.result_column(name, &call)?, call))
        };
        names.iter().zip(calls).map(with_result).collect()
    }
}
