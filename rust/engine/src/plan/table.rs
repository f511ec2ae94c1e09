//! A tree in the making, with the columns that the user sees, and the ways to make more.

use std::collections::HashMap;

use arrow_schema::DataType;

use super::names::Namespace;
use super::node::{Formula, Key, Node, Op, Over, PassColumn, label, type_of_expr};
use super::query::{Grouping, Order};
use super::row_order::RowOrder;
use crate::base::{Error, Kind, Result};
use crate::expr::Expr;
use crate::types::{Class, Column, Schema, Type, common_type, position};

/// A table in the making: its tree, and the columns in the user's sight.
pub(super) struct Table<'a> {
    pub names: &'a mut Namespace,
    pub node: Node,
    pub schema: Schema,
    pub columns: Vec<String>,
    pub order: RowOrder,
    /// Where each name stands in `schema`.
    places: HashMap<String, usize>,
}

impl<'a> Table<'a> {
    /// A table with no column in sight yet.
    pub fn new(names: &'a mut Namespace, node: Node, order: RowOrder) -> Self {
        Self { names, node, schema: Vec::new(), columns: Vec::new(), order, places: HashMap::new() }
    }

    pub fn wrap(&mut self, op: impl FnOnce(Box<Node>) -> Op) {
        let op = op(Box::new(self.node.take()));
        self.node = self.names.node(op);
    }

    pub fn type_of(&self, column: &str) -> Type {
        self.names.type_of(column).clone()
    }

    fn place(&self, name: &str) -> Result<usize> {
        self.places.get(name).copied().map_or_else(|| position(&self.schema, name), Ok)
    }

    pub fn resolve(&self, name: &str) -> Result<String> {
        Ok(self.columns[self.place(name)?].clone())
    }

    pub fn resolve_all(&self, names: &[String]) -> Result<Vec<String>> {
        names.iter().map(|name| self.resolve(name)).collect()
    }

    /// An expression of the columns in sight as one of the tree's, and its type. It is checked
    /// first, so that an error has the user's names.
    pub fn resolve_expr(&self, expr: &Expr) -> Result<(Expr, Type)> {
        let ty = type_of_expr(expr, |name| Ok(self.schema[self.place(name)?].ty.clone()))?;
        Ok((expr.renamed(&|name| self.columns[self.places[name]].clone()), ty))
    }

    /// Brings a column into sight under `name`.
    pub fn show(&mut self, name: &str, column: String) {
        self.names.shown_as(&column, name);
        let shown = Column::new(name, self.type_of(&column));
        if let Some(&at) = self.places.get(name) {
            (self.schema[at], self.columns[at]) = (shown, column);
        } else {
            self.places.insert(name.into(), self.schema.len());
            self.schema.push(shown);
            self.columns.push(column);
        }
    }

    pub fn show_only(&mut self, names: &[String], columns: Vec<String>) {
        columns.iter().zip(names).for_each(|(column, name)| self.names.shown_as(column, name));
        let shown =
            names.iter().zip(&columns).map(|(name, it)| Column::new(name, self.type_of(it)));
        (self.schema, self.columns) = (shown.collect(), columns);
        self.places = names.iter().cloned().zip(0..).collect();
    }

    /// Makes a column from its row. After a window it joins that pass, so the next window can too.
    pub fn derive(&mut self, label: &str, ty: Type, formula: Formula) -> String {
        let name = self.names.column(label, ty);
        match &mut self.node.op {
            Op::Window { items, .. } => items.push((name.clone(), PassColumn::Row(formula))),
            _ => self.wrap(|input| Op::Derive { input, name: name.clone(), formula }),
        }
        name
    }

    pub fn expr_type(&self, expr: &Expr) -> Result<Type> {
        type_of_expr(expr, |column| Ok(self.type_of(column)))
    }

    /// Makes a column by an expression of the tree's columns.
    pub fn compute(&mut self, label: &str, expr: Expr) -> Result<String> {
        Ok(self.derive(label, self.expr_type(&expr)?, Formula::Expr(expr)))
    }

    /// The column with its values in another type. A value that would change fails the run.
    pub fn convert(&mut self, column: &str, to: Type) -> Result<String> {
        let from = self.type_of(column);
        if from == to {
            return Ok(column.into());
        }
        if from.data != DataType::Boolean
            && from.data != to.data
            && common_type(&from, &to).is_none()
        {
            return Err(Error::new(Kind::Type, format!("Can't convert <{from}> to <{to}>.")));
        }
        Ok(self.derive(label(column), to, Formula::Convert(column.into())))
    }

    /// The keys that order by a column. A factor is ordered by its levels, which takes a column
    /// of level numbers unless they are in the order of their text.
    pub fn keys(&mut self, column: &str, descending: bool, is_group: bool) -> Result<Vec<Key>> {
        let ty = self.type_of(column);
        if !ty.is_flat() {
            let message = format!("Can't group or order by `{}`, which is nested.", label(column));
            return Err(Error::new(Kind::Type, message));
        }
        let mut columns = vec![column.to_owned()];
        if matches!(&ty.class, Class::Factor { levels, .. } if !levels.is_sorted()) {
            if !self.names.levels.contains_key(column) {
                let numbers = Expr::call("level", vec![Expr::column(column)]);
                let numbers = self.compute(&format!("level of {}", label(column)), numbers)?;
                self.names.levels.insert(column.into(), numbers);
            }
            columns.insert(0, self.names.levels[column].clone());
        }
        Ok(columns.into_iter().map(|column| Key::new(column, &ty, descending, is_group)).collect())
    }

    pub fn order_keys(&mut self, by: &[Order]) -> Result<Vec<Key>> {
        let keys = by.iter().map(|it| self.keys(&self.resolve(&it.name)?, it.descending, false));
        Ok(keys.collect::<Result<Vec<_>>>()?.concat())
    }

    pub fn group_keys(&mut self, columns: &[String]) -> Result<Vec<Key>> {
        let keys = columns.iter().map(|column| self.keys(column, false, true));
        Ok(keys.collect::<Result<Vec<_>>>()?.concat())
    }

    pub fn over(&mut self, grouping: &Grouping) -> Result<Over> {
        let groups = self.group_keys(&self.resolve_all(&grouping.keys)?)?;
        Ok(Over::new(grouping, groups, self.order_keys(&grouping.order)?))
    }
}
