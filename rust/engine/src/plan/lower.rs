//! Checking a query's steps, and building its tree.

use std::collections::{BTreeSet, HashMap, HashSet};

use arrow_schema::DataType;

use super::node::{Formula, Item, Key, Node, Op, Over, SUFFIX, Scan, label};
use super::query::{Grouping, Order, Query, Step};
use super::row_order::RowOrder;
use crate::base::{Error, Kind, Result, Settings};
use crate::expr::{Expr, common_type};
use crate::operate::{Call, Function, Sensitivity};
use crate::types::{Class, Column, Schema, Type, position};

/// The most steps in one query. Building and running its tree recurse.
const MAX_STEPS: usize = 20_000;

/// A query that has been checked.
#[derive(Clone, Debug)]
pub struct Plan {
    /// What it was made from, which a cluster's workers are sent.
    pub query: Query,
    /// The tree.
    pub root: Node,
    /// The result's columns, as the user names them.
    pub schema: Schema,
    /// The tree's name for each of those.
    pub columns: Vec<String>,
    /// The type of every column in the tree.
    pub types: HashMap<String, Type>,
    /// The user's name for each column that has had one.
    pub named: HashMap<String, String>,
    /// What the last [`Step::SaveOrder`] gave.
    pub saved_order: Option<RowOrder>,
}

impl Plan {
    /// Checks every step of a query.
    pub fn new(query: &Query) -> Result<Self> {
        Self::with_settings(query, &Settings::default())
    }

    /// As [`Self::new`], for settings that may have another idea of a large table.
    pub fn with_settings(query: &Query, settings: &Settings) -> Result<Self> {
        let mut names = Names { large_rows: settings.large_rows, ..Names::default() };
        let Table { node, schema, columns, .. } = Table::of(query, &mut names)?;
        let settled = |it: Column| Column::new(it.name, it.ty.with_settled_units());
        let schema = schema.into_iter().map(settled).collect();
        Ok(Self {
            query: query.clone(),
            root: node,
            schema,
            columns,
            types: names.types,
            named: names.named,
            saved_order: names.saved_order,
        })
    }
}

/// What the tables of one plan share.
#[derive(Default)]
pub(super) struct Names {
    types: HashMap<String, Type>,
    named: HashMap<String, String>,
    /// The column that holds each factor's level numbers.
    levels: HashMap<String, String>,
    /// The columns that number a table's rows.
    positions: HashSet<String>,
    saved_order: Option<RowOrder>,
    nodes: usize,
    pub large_rows: u64,
}

/// A table in the making: its tree, and the columns in the user's sight.
pub(super) struct Table<'a> {
    pub names: &'a mut Names,
    pub node: Node,
    pub schema: Schema,
    pub columns: Vec<String>,
    pub order: RowOrder,
    /// Where each name stands in `schema`.
    places: HashMap<String, usize>,
}

impl Names {
    pub fn column(&mut self, label: &str, ty: Type) -> String {
        let name = format!("{label}{SUFFIX}{}", self.types.len());
        self.types.insert(name.clone(), ty);
        name
    }

    /// Notes that a column has come into sight. R hides a name that has its own prefix.
    fn shown_as(&mut self, column: &str, name: &str) {
        if label(name) == name && !self.named.contains_key(column) {
            self.named.insert(column.into(), name.into());
        }
    }

    /// A new column for the values of another.
    pub fn like(&mut self, column: &str) -> String {
        let name = self.column(label(column), self.type_of(column).clone());
        if self.positions.contains(column) {
            self.positions.insert(name.clone());
        }
        name
    }

    /// A new column that numbers a table's rows.
    pub fn position(&mut self) -> String {
        let name = self.column("row", Type::INTEGER64);
        self.positions.insert(name.clone());
        name
    }

    pub fn is_position(&self, key: &Key) -> bool {
        !key.descending && self.positions.contains(&key.column)
    }

    /// How many columns have been named. Each one's name ends in the count before it.
    pub fn count(&self) -> usize {
        self.types.len()
    }

    pub fn node(&mut self, op: Op) -> Node {
        self.nodes += 1;
        Node { id: self.nodes, op }
    }

    /// For when the columns of level numbers made so far are out of reach.
    pub fn forget_levels(&mut self) {
        self.levels.clear();
    }

    pub fn type_of(&self, column: &str) -> &Type {
        &self.types[column]
    }
}

fn looks_at_order(call: &Call) -> bool {
    call.sensitivity() != Sensitivity::None
}

impl<'a> Table<'a> {
    /// A table with no column in sight yet.
    pub fn new(names: &'a mut Names, node: Node, order: RowOrder) -> Self {
        Self { names, node, schema: Vec::new(), columns: Vec::new(), order, places: HashMap::new() }
    }

    pub fn of(query: &Query, names: &'a mut Names) -> Result<Self> {
        if query.steps.len() > MAX_STEPS {
            let error = Error::new(Kind::Limit, format!("A pipeline has over {MAX_STEPS} steps."));
            return Err(error.hint("Store a part of it with `compute()`."));
        }
        let (source, number) = (query.source.clone(), names.position());
        let new_column = |it: &Column| (it.name.clone(), names.column(&it.name, it.ty.clone()));
        let (shown, columns): (Vec<_>, Vec<_>) = source.schema().iter().map(new_column).unzip();
        let order = RowOrder::by(vec![Key::ascending(&number)]);
        let scan = Scan::new(source, columns.clone(), number);
        let node = names.node(Op::Scan(scan));
        let mut table = Self::new(names, node, order);
        table.show_only(&shown, columns);
        // A clustered table has one order, however far its files have been merged.
        if let Some(snapshot) = query.source.snapshot().filter(|snapshot| !snapshot.is_sorted) {
            table.apply(&Step::Cluster { by: snapshot.by.clone() })?;
        }
        query.steps.iter().try_for_each(|step| table.apply(step))?;
        Ok(table)
    }

    pub fn apply(&mut self, step: &Step) -> Result<()> {
        match step {
            Step::Derive { name, expr, like } => {
                let ty = self.shown_type(expr)?;
                let mut column = match self.resolve_in(expr)? {
                    Expr::Column(column) => column,
                    expr => self.derive(name, ty, Formula::Expr(expr)),
                };
                if let Some(like) = like {
                    column = self.convert(&column, self.type_of(&self.resolve(like)?))?;
                }
                self.show(name, column);
            }
            Step::Select { names, from } => {
                let columns = self.resolve_all(from)?;
                self.show_only(names, columns);
            }
            Step::Filter { expr } => {
                let ty = self.shown_type(expr)?;
                if ty.data != DataType::Boolean {
                    let message = format!("A condition must be <logical>, not <{ty}>.");
                    return Err(Error::new(Kind::Type, message));
                }
                self.filter(self.resolve_in(expr)?);
            }
            Step::Sort { by } => {
                let keys = self.order_keys(by)?;
                self.arrange(&keys);
            }
            Step::WindowOrder { by, is_grouped } => {
                let keys = self.order_keys(by)?;
                self.order.window_ordered(&keys, *is_grouped);
            }
            Step::Regroup { keys, by_first_row, by } => {
                let (keys, is_internal) = (keys.clone(), true);
                let over = self.over(&Grouping { keys, is_internal, ..Grouping::default() })?;
                let groups = match *by_first_row && over.groups > 0 {
                    true => self.first_appearances(&over)?,
                    false => over.keys,
                };
                let within = self.order_keys(by)?;
                self.order.regrouped(&groups, &within);
            }
            Step::SaveOrder { prefix } => self.names.saved_order = Some(self.save_order(prefix)),
            Step::ResumeOrder(saved) => self.resume_order(saved)?,
            Step::Distinct { keys, is_grouped } => {
                self.distinct(&self.resolve_all(keys)?, *is_grouped)?;
            }
            Step::Repeat { times, index } => {
                let times = self.convert(&self.resolve(times)?, Type::INTEGER)?;
                let made = self.names.column(index, Type::INTEGER);
                self.order.nest(&RowOrder::by(vec![Key::ascending(&made)]));
                self.wrap(|input| Op::Repeat { input, times, index: made.clone() });
                self.show(index, made);
            }
            Step::Cluster { by } => {
                let mut keys = Vec::new();
                for column in self.resolve_all(by)? {
                    if !self.type_of(&column).is_flat() {
                        let message =
                            format!("Can't cluster by `{}`, which is nested.", label(&column));
                        return Err(Error::new(Kind::Type, message));
                    }
                    keys.push(Key::ascending(column));
                }
                self.arrange(&keys);
            }
            Step::Order { over: asked } => {
                let over = self.over(asked)?;
                self.ready_for(&over, false);
                self.enter(&over);
                self.order.passed(&over, asked.has_window_order);
            }
            Step::Window { name, call, over: asked, order_by } => {
                let over = self.over(&asked.for_call(call))?;
                let order_by = order_by.as_ref().map(|by| self.order_keys(by)).transpose()?;
                self.ready_for(&over, order_by.is_some() || looks_at_order(call));
                let is_count = call.function == Function::RowNumber && order_by.is_none();
                let column = self.window(name, self.resolve_call(call)?, &over, order_by)?;
                self.order.passed(&over, asked.has_window_order);
                if is_count {
                    self.order.counted(&column, &over);
                }
                self.show(name, column);
            }
            Step::Summarise { names, calls, over } => {
                let calls = calls.iter().map(|call| self.resolve_call(call));
                let calls = calls.collect::<Result<Vec<_>>>()?;
                let (keys, grouping) = (self.resolve_all(&over.keys)?, self.over(over)?);
                if calls.iter().any(looks_at_order) {
                    self.ready_for(&grouping, true);
                }
                let order = RowOrder::by(grouping.group_keys().to_vec());
                let results = self.summarise(names, calls.clone(), grouping)?;
                self.keep_as_asked(calls);
                self.order = order;
                self.show_only(&[&over.keys[..], names].concat(), [keys, results].concat());
            }
            Step::Number { name } => {
                let column = self.number_in(self.order.view(false).to_vec());
                self.show(name, column);
            }
            Step::Attach { sides } => self.attach(sides)?,
            Step::Head { n } => self.wrap(|input| Op::Head { input, n: *n }),
            Step::Join(step) => self.join(step)?,
            Step::Union { other, names } => self.union(other, names)?,
        }
        Ok(())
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

    /// The type of an expression of the columns in sight.
    fn shown_type(&self, expr: &Expr) -> Result<Type> {
        let mut read = BTreeSet::new();
        expr.columns(&mut read);
        let column = |name: &String| Ok(self.schema[self.place(name)?].clone());
        Ok(expr.bind(&read.iter().map(column).collect::<Result<Schema>>()?)?.ty().clone())
    }

    pub fn resolve(&self, name: &str) -> Result<String> {
        Ok(self.columns[self.place(name)?].clone())
    }

    pub fn resolve_all(&self, names: &[String]) -> Result<Vec<String>> {
        names.iter().map(|name| self.resolve(name)).collect()
    }

    fn resolve_in(&self, expr: &Expr) -> Result<Expr> {
        Ok(match expr {
            Expr::Column(name) => Expr::Column(self.resolve(name)?),
            Expr::Literal(_) => expr.clone(),
            Expr::Call { name, args } => Expr::call(
                name,
                args.iter().map(|arg| self.resolve_in(arg)).collect::<Result<_>>()?,
            ),
        })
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
            Op::Window { items, .. } => items.push((name.clone(), Item::Row(formula))),
            _ => self.wrap(|input| Op::Derive { input, name: name.clone(), formula }),
        }
        name
    }

    pub fn expr_type(&self, expr: &Expr) -> Result<Type> {
        let mut columns = BTreeSet::new();
        expr.columns(&mut columns);
        let schema: Schema = columns.iter().map(|it| Column::new(it, self.type_of(it))).collect();
        Ok(expr.bind(&schema)?.ty().clone())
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

    /// A stable sort that a call makes for itself, to put rows back as they were.
    pub fn sort(&mut self, keys: Vec<Key>) {
        if !keys.is_empty() {
            self.wrap(|input| Op::Sort { input, keys, is_total: false });
        }
    }

    /// Notes the quantiles and distinct counts of the summary just made, as they were asked for.
    fn keep_as_asked(&mut self, asked: Vec<Call>) {
        let Op::Summarise { calls, as_asked, .. } = &mut self.node.op else { return };
        let either = |((name, made), asked): (&(String, Call), Call)| match asked.function {
            Function::Quantile { .. } | Function::Distinct => (name.clone(), asked),
            _ => (name.clone(), made.clone()),
        };
        *as_asked = calls.iter().zip(asked).map(either).collect();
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

    fn order_keys(&mut self, by: &[Order]) -> Result<Vec<Key>> {
        let keys = by.iter().map(|it| self.keys(&self.resolve(&it.name)?, it.descending, false));
        Ok(keys.collect::<Result<Vec<_>>>()?.concat())
    }

    pub fn group_keys(&mut self, columns: &[String]) -> Result<Vec<Key>> {
        let keys = columns.iter().map(|column| self.keys(column, false, true));
        Ok(keys.collect::<Result<Vec<_>>>()?.concat())
    }

    fn over(&mut self, grouping: &Grouping) -> Result<Over> {
        let groups = self.group_keys(&self.resolve_all(&grouping.keys)?)?;
        Ok(Over::new(grouping, groups, self.order_keys(&grouping.order)?))
    }
}
