//! Checking a join, and bringing the columns that it compares to one type.

use std::collections::BTreeSet;
use std::ops::Range;

use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

use super::names::Namespace;
use super::node::{Formula, Key, Node, Op, SUFFIX, label};
use super::query::Query;
use super::row_order::then;
use super::table::Table;
use crate::base::{Error, Kind, Result};
use crate::expr::Expr;
use crate::operate::Axis;
use crate::operate::join::{Direction, InequalitySign, JoinKind, Multiple, Rules};
use crate::types::{Mode, Type, common_type};

/// A join as R asks for it. The table so far is its left side.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JoinStep {
    /// The other side.
    pub right: Query,
    /// What is kept.
    pub rules: Rules,
    /// The left's column and the right's, for each equality.
    pub keys: Vec<(String, String)>,
    /// The other conditions.
    pub inequalities: Vec<Inequality>,
    /// Whether a left row matches only the closest rows in the first inequality.
    pub closest: bool,
    /// Makes it an as-of join, along its one inequality.
    pub as_of: Option<Direction>,
    /// Whether the left's keys stand for both sides' in the result.
    pub merges_keys: bool,
    /// The result's name for each of the left's columns, and then for each of `right_columns`.
    pub names: Vec<String>,
    /// The columns of the right that are in the result.
    pub right_columns: Vec<String>,
}

impl JoinStep {
    /// Each side's columns for the equalities, and then for the inequalities.
    pub fn compared(&self) -> (Vec<String>, Vec<String>) {
        let others = self.inequalities.iter().map(|it| (it.left.clone(), it.right.clone()));
        self.keys.iter().cloned().chain(others).unzip()
    }
}

/// A condition on a column of each side.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Inequality {
    pub left: String,
    pub comparison: InequalitySign,
    pub right: String,
}

/// A join in the tree. Fields with the names of [`JoinStep`]'s have their meanings.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Join {
    pub left: Node,
    pub right: Node,
    pub rules: Rules,
    /// The order in which the left is merged: its keys and, for an as-of join, then its time.
    pub left_order: Vec<Key>,
    /// The same for the right.
    pub right_order: Vec<Key>,
    /// How many of those are keys.
    pub keys: usize,
    pub inequalities: Vec<Inequality>,
    pub closest: bool,
    pub as_of: Option<Direction>,
    /// The columns made here, each from a column of the left or else one of the right.
    pub merged: Vec<(String, String, String)>,
    /// The columns that give the result dplyr's order: the left's row number, and the right's
    /// if rows of the right can stand alone.
    pub numbers: Vec<String>,
    /// Whether each side reads sources that are too large to hash without a second thought.
    pub is_large: [bool; 2],
    /// Whether the right's rows are all from sources that are not large, and so are likely to fit.
    pub is_right_of_small_tables: bool,
    /// Whether the lesser side reads so many rows that their hash table is not in the cache.
    pub is_dear_to_hash: bool,
    /// Whether it is a [`LookUp`](super::look_up::LookUp).
    pub is_look_up: bool,
    /// The numbers in the names of the right's columns.
    right_names: Range<usize>,
}

/// A semi or anti join gives only rows of its left, however large its right.
fn is_of_small_tables(node: &Node, large: u64) -> bool {
    match &node.op {
        Op::Derive { input, .. } | Op::Filter { input, .. } => is_of_small_tables(input, large),
        Op::Join(join) if join.rules.is_filter() => is_of_small_tables(&join.left, large),
        _ => node.sources().iter().all(|it| it.rows() <= large),
    }
}

impl Join {
    /// Whether the result is in key order, and not in that of the left side.
    pub fn is_in_key_order(&self) -> bool {
        self.as_of.is_some() || self.is_large == [true, true]
    }

    /// Whether each row of the left gives rows that depend on it alone, and can't fail.
    pub fn takes_left_rows_alone(&self) -> bool {
        self.as_of.is_none()
            && !self.is_look_up
            && !self.rules.has_checks()
            && !self.rules.keeps_right()
    }

    /// Whether a column comes from the right side.
    pub fn is_of_right(&self, column: &str) -> bool {
        let number = column.rsplit_once(SUFFIX).and_then(|(_, number)| number.parse().ok());
        number.is_some_and(|number| self.right_names.contains(&number))
    }

    /// The column of the result, if any, that holds the key at this position in every row.
    pub fn key_in_result(&self, at: usize) -> Option<Key> {
        let key = &self.left_order[at];
        if !self.rules.keeps_right() {
            return Some(key.clone());
        }
        let (column, ..) = self.merged.iter().find(|(_, left, _)| *left == key.column)?;
        Some(Key { column: column.clone(), ..key.clone() })
    }

    /// As [`Self::key_in_result`], making the column if there is none.
    fn key_of_either(&mut self, at: usize, names: &mut Namespace) -> Key {
        self.key_in_result(at).unwrap_or_else(|| {
            let (left, right) = (&self.left_order[at], &self.right_order[at]);
            let column = names.like(&left.column);
            self.merged.push((column.clone(), left.column.clone(), right.column.clone()));
            Key { column, ..left.clone() }
        })
    }

    /// Whether a filter on these columns gives the same rows on the left side as on the result.
    /// If the join drops rows, the filter would then see more, so it must be harmless.
    pub(super) fn lets_pass(&self, columns: &BTreeSet<String>, is_harmless: bool) -> bool {
        (self.rules.kind == JoinKind::Left || (is_harmless && !self.rules.keeps_right()))
            && !self.rules.has_checks()
            && !columns.iter().any(|column| self.is_of_right(column))
    }

    /// Whether a harmless filter gives the same rows on the right side as on the result.
    pub(super) fn lets_pass_to_right(&self) -> bool {
        self.rules.kind == JoinKind::Inner
            && self.takes_left_rows_alone()
            && self.rules.multiple == Multiple::All
            && !self.closest
    }

    /// The right's key for one of the left's.
    pub(super) fn right_key(&self, column: &str) -> Option<&str> {
        let at = self.left_order[..self.keys].iter().position(|key| key.column == column)?;
        Some(&self.right_order[at].column)
    }
}

/// The type in which two columns are compared, which loses nothing of either.
pub(super) fn comparable((x, a): (&str, &Type), (y, b): (&str, &Type)) -> Result<Type> {
    let is_number = |ty: &Type| ty.data.is_numeric() && common_type(ty, &Type::INTEGER).is_some();
    let is_text = |ty: &Type| ty.data == DataType::Utf8View;
    let is_date = |ty: &Type| Mode::of(ty) == Mode::Date;
    let is_datetime = |ty: &Type| matches!(ty.data, DataType::Timestamp(..));
    let way_out = |(name, ty): (&str, &Type), other: &Type| {
        let call = match () {
            () if is_datetime(ty) && is_date(other) => "as.Date",
            () if is_text(ty) && is_date(other) => "as.Date",
            () if is_text(ty) && is_datetime(other) => "as.POSIXct",
            () if is_number(ty) && is_text(other) => "as.character",
            () => return None,
        };
        Some(format!("Convert one side first, as with `mutate({name} = {call}({name}))`"))
    };
    let hint = way_out((x, a), b).map(|it| it + " on `x`.");
    let hint = hint.or_else(|| way_out((y, b), a).map(|it| it + " on `y`."));
    match common_type(a, b) {
        // A key that needs no cast keeps its variable label.
        Some(ty) if hint.is_none() && ty.is_flat() => {
            let is_own = ty.attributes.is_none() && (&ty.data, &ty.class) == (&a.data, &a.class);
            Ok(if is_own { a.clone() } else { ty })
        }
        // A double can't hold every 64-bit integer, so it is the double that must be whole.
        None if is_number(a) && is_number(b) && (a.data.is_integer() || b.data.is_integer()) => {
            Ok(Type::INTEGER64)
        }
        _ => {
            let message = format!("Can't join `x${x}` <{a}> with `y${y}` <{b}>.");
            let general = "Use `mutate()` to give them one type, which can't be nested.";
            Err(Error::new(Kind::Type, message).hint(hint.unwrap_or(general.into())))
        }
    }
}

/// One side's columns in the types in which they are compared.
pub(super) struct Compared {
    /// A column for each equality.
    keys: Vec<String>,
    pub order: Vec<Key>,
    operands: Vec<String>,
}

impl Table<'_> {
    /// The column in the type in which it is compared.
    pub(super) fn in_type(&mut self, column: &str, ty: &Type) -> String {
        match self.type_of(column) == *ty {
            true => column.into(),
            false => self.derive(label(column), ty.clone(), Formula::Convert(column.into())),
        }
    }

    /// `columns` are those of so many `keys`, and then of the inequalities.
    pub(super) fn compared(
        &mut self,
        columns: &[String],
        types: &[Type],
        keys: usize,
        is_as_of: bool,
    ) -> Result<Compared> {
        let converted: Vec<_> =
            columns.iter().zip(types).map(|(column, ty)| self.in_type(column, ty)).collect();
        let (keys, others) = converted.split_at(keys);
        let (mut order, mut operands) = (self.group_keys(keys)?, Vec::new());
        for column in others {
            let key = self.keys(column, false, false)?.remove(0);
            operands.push(key.column.clone());
            order.extend(is_as_of.then_some(key));
        }
        if order.is_empty() {
            let constant = self.compute("one key for all rows", Expr::integer(0))?;
            order = self.group_keys(&[constant])?;
        }
        Ok(Compared { keys: keys.to_vec(), order, operands })
    }

    /// A lone row of the right side is last because it lacks the left's order keys. So may a row of
    /// the left, unless its order is a position, and then it needs a key that it is sure to have.
    fn put_before_lone_rows(&mut self) -> Result<()> {
        let mark = [Key::ascending(self.compute("row of x", Expr::integer(0))?)];
        // Lone rows lack a summary's keys too, and are not of the group that lacks them.
        self.order.first_rows.clear();
        for order in self.order.each() {
            if !matches!(&order[..], [only] if self.names.is_position(only)) {
                *order = then(order, &mark);
            }
        }
        Ok(())
    }

    pub(super) fn join(&mut self, step: &JoinStep) -> Result<()> {
        let (x_names, y_names) = step.compared();
        let x_columns = self.resolve_all(&x_names)?;

        let first_name = self.names.next_column();
        let mut right = Table::of(&step.right, self.names)?;
        let y_columns = right.resolve_all(&y_names)?;
        let ty = |at: usize| {
            let (a, b) = (right.type_of(&x_columns[at]), right.type_of(&y_columns[at]));
            comparable((&x_names[at], &a), (&y_names[at], &b))
        };
        let types = (0..x_names.len()).map(ty).collect::<Result<Vec<_>>>()?;
        if let (Some(direction), Some(time)) = (step.as_of, types.last()) {
            let axis = Axis::new(time, false).map_err(|_| {
                Error::new(Kind::Type, format!("Can't join as of a <{time}> column."))
                    .hint("Use a date, a date-time or a number, or `left_join()` with `closest()`.")
            })?;
            axis.check(direction.tolerance)?;
        }
        let y = right.compared(&y_columns, &types, step.keys.len(), step.as_of.is_some())?;
        let right_columns = right.resolve_all(&step.right_columns)?;
        if step.as_of.is_some() || step.rules.multiple != Multiple::All {
            // A sort by the keys would show in the order of the right's lone rows.
            let keys = if step.rules.keeps_right() { &[] } else { &y.order[..] };
            right.break_ties(keys, &right.order.for_join(keys));
        }
        let right_number = step.rules.keeps_right().then(|| right.number());
        if !step.rules.keeps_right() {
            let mut matched = y_columns[..step.keys.len()].to_vec();
            matched.extend(y.order.iter().map(|key| key.column.clone()));
            right.order.within(&matched);
        }
        let (right, right_order) = (right.node, right.order);
        let right_names = first_name..self.names.next_column();

        let x = self.compared(&x_columns, &types, step.keys.len(), step.as_of.is_some())?;
        if step.as_of.is_some() {
            self.break_ties(&x.order, &self.order.for_join(&x.order));
        }
        let left_number = step.as_of.is_none().then(|| self.rank_in(self.order.present.clone()));
        if step.rules.keeps_right() {
            self.put_before_lone_rows()?;
        }
        let (mut columns, mut merged) = (self.columns.clone(), Vec::new());
        for at in (0..step.keys.len()).filter(|_| step.merges_keys) {
            let mut key = x.keys[at].clone();
            if step.rules.keeps_right() {
                key = self.names.column(&x_names[at], types[at].clone());
                merged.push((key.clone(), x.keys[at].clone(), y.keys[at].clone()));
            }
            // A hidden copy of a key holds the window order, which lone right rows need too.
            for (column, shown) in columns.iter_mut().zip(&self.schema) {
                let is_copy = label(&shown.name) != shown.name && *column == x_columns[at];
                if shown.name == x_names[at] || is_copy {
                    column.clone_from(&key);
                }
            }
        }
        let operands = x.operands.into_iter().zip(y.operands).zip(&step.inequalities);
        let inequality = |((left, right), it): (_, &Inequality)| Inequality { left, right, ..*it };
        let large = self.names.large_rows;
        // With no key, a merge would give the order of the left too.
        let is_large = |side: &Node| side.source_rows() > large && !step.keys.is_empty();
        let mut join = Join {
            is_large: [&self.node, &right].map(is_large),
            is_right_of_small_tables: is_of_small_tables(&right, large),
            is_dear_to_hash: self.node.source_rows().min(right.source_rows()) > large / 8,
            left: self.node.take(),
            right,
            rules: step.rules,
            keys: x.order.len() - usize::from(step.as_of.is_some()),
            left_order: x.order,
            right_order: y.order,
            inequalities: operands.map(inequality).collect(),
            closest: step.closest,
            as_of: step.as_of,
            merged,
            numbers: left_number.into_iter().chain(right_number).collect(),
            is_look_up: false,
            right_names,
        };
        if join.as_of.is_none() && !join.rules.is_filter() {
            self.order.nest(&right_order);
        }
        if join.is_in_key_order() {
            let keys = (0..join.left_order.len()).map(|at| join.key_of_either(at, self.names));
            self.order.present = then(&keys.collect::<Vec<_>>(), &self.order.present);
        }
        self.node = self.names.node(Op::Join(Box::new(join)));
        self.show_only(&step.names, [columns, right_columns].concat());
        Ok(())
    }
}
