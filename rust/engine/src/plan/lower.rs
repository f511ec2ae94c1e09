//! Checking a query's steps, and building its tree.

use std::collections::{HashMap, HashSet};

use arrow_schema::DataType;

use super::calls::AskedCall;
use super::names::Namespace;
use super::node::{Formula, Key, Node, Op, Scan, label};
use super::query::{Grouping, Query, Step};
use super::row_order::RowOrder;
use super::table::Table;
use crate::base::{Error, Kind, Result, Settings};
use crate::expr::Expr;
use crate::operate::{Call, Repeat, Sensitivity};
use crate::types::{Column, Schema, Type};

/// The most steps in one query, with a shared table's counted once. Building and running recurse.
const MAX_STEPS: usize = 20_000;
/// The most that are built, since row-wise steps are built again for each use.
const MAX_BUILT: usize = 10 * MAX_STEPS;

fn check_size(steps: usize, most: usize) -> Result<()> {
    if steps <= most {
        return Ok(());
    }
    let error = Error::new(Kind::Limit, format!("A pipeline has over {MAX_STEPS} steps."));
    Err(error.hint("Store a part of it with `compute()`."))
}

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
    /// The columns that number a table's rows.
    pub positions: HashSet<String>,
    /// The call for each result of a summary, and for each distinct count in a frame.
    pub asked: HashMap<String, AskedCall>,
}

impl Plan {
    /// Checks every step of a query.
    pub fn new(query: &Query) -> Result<Self> {
        Self::with_settings(query, &Settings::default())
    }

    /// As [`Self::new`], for settings that may have another idea of a large table.
    pub fn with_settings(query: &Query, settings: &Settings) -> Result<Self> {
        Self::build(query, Namespace::new(settings.large_rows, false))
    }

    /// One whose parts can be taken by [`Step::Part`]. Its names and ids are apart from those of
    /// any other plan, and don't change when a clustered table is reclustered.
    pub fn divisible(query: &Query, large_rows: u64) -> Result<Self> {
        Self::build(query, Namespace::new(large_rows, true))
    }

    /// A node's first input, less the sorts and windows that its calls were rewritten as.
    pub fn input_as_asked<'n>(&self, node: &'n Node) -> Option<&'n Node> {
        let first_result = match &node.op {
            Op::Window { items, .. } => items.first().map(|it| &it.0),
            Op::Summarise { calls, .. } => calls.first().map(|it| &it.0),
            _ => None,
        };
        let of = first_result.and_then(|name| self.asked.get(name)).map_or(usize::MAX, |it| it.of);
        let mut below = *node.inputs().first()?;
        while let Op::Sort { input, .. } | Op::Window { input, .. } = &below.op
            && below.id > of
        {
            below = input;
        }
        Some(below)
    }

    fn build(query: &Query, mut names: Namespace) -> Result<Self> {
        check_size(Step::count(&query.steps), MAX_STEPS)?;
        let Table { node: root, schema, columns, .. } = Table::of(query, &mut names)?;
        let settled = |it: Column| Column::new(it.name, it.ty.with_settled_units());
        let schema = schema.into_iter().map(settled).collect();
        let (query, Namespace { types, named, saved_order, positions, asked, .. }) =
            (query.clone(), names);
        Ok(Self { query, root, schema, columns, types, named, saved_order, positions, asked })
    }
}

fn looks_at_order(call: &Call) -> bool {
    call.sensitivity() != Sensitivity::None
}

impl<'a> Table<'a> {
    pub fn of(query: &Query, names: &'a mut Namespace) -> Result<Self> {
        names.steps += query.steps.len();
        check_size(names.steps, MAX_BUILT)?;
        let (source, number) = (query.source.clone(), names.position());
        names.steady_positions.insert(number.clone());
        let new_column = |it: &Column| (it.name.clone(), names.column(&it.name, it.ty.clone()));
        let (shown, columns): (Vec<_>, Vec<_>) = source.schema().iter().map(new_column).unzip();
        let order = RowOrder::by(vec![Key::ascending(&number)]);
        let scan = Scan::new(source, columns.clone(), number);
        let node = names.node(Op::Scan(scan));
        let mut table = Self::new(names, node, order);
        table.show_only(&shown, columns);
        // A clustered table has one order, however far its files have been merged.
        let is_divisible = table.names.is_divisible();
        if let Some(snapshot) = query.source.snapshot().filter(|it| !it.is_sorted || is_divisible) {
            table.apply(&Step::Cluster { by: snapshot.by.clone() })?;
        }
        if let Some(Step::Define { tables }) = query.steps.first() {
            table.define(tables, &query.steps)?;
        }
        query.steps.iter().try_for_each(|step| table.apply(step))?;
        Ok(table)
    }

    fn repeat(&mut self, asked: &Repeat) -> Result<()> {
        let mut repeat = asked.clone();
        let [read, _] = repeat.columns_mut();
        for column in read {
            *column = self.resolve(column)?;
        }
        let types = repeat.bind(&|column| (0, self.type_of(column)))?.types;
        let [_, made] = repeat.columns_mut();
        for (column, ty) in made.into_iter().zip(types) {
            let name = std::mem::take(column);
            *column = self.names.column(&name, ty);
            self.show(&name, column.clone());
        }
        self.order.nest(&RowOrder::by(vec![Key::ascending(&repeat.index)]));
        self.wrap(|input| Op::Repeat { input, repeat });
        Ok(())
    }

    pub fn apply(&mut self, step: &Step) -> Result<()> {
        match step {
            Step::Define { .. } => {}
            Step::Read { table } => self.read(*table)?,
            Step::Derive { name, expr, like } => {
                let mut column = match self.resolve_expr(expr)? {
                    (Expr::Column(column), _) => column,
                    (expr, ty) => self.derive(name, ty, Formula::Expr(expr)),
                };
                // Only a hidden column's label differs from its name.
                if label(name) == name {
                    self.type_of(&column).check_known_units()?;
                }
                if let Some(like) = like {
                    let to = self.type_of(&self.resolve(like)?);
                    column = self.convert(&column, to.with_room_for(&self.type_of(&column)))?;
                }
                self.show(name, column);
            }
            Step::Part(part) => self.part(part)?,
            Step::Convert { name, from, to } => {
                let column = self.derive(name, to.clone(), Formula::Convert(self.resolve(from)?));
                self.show(name, column);
            }
            Step::Select { names, from } => {
                let columns = self.resolve_all(from)?;
                self.show_only(names, columns);
            }
            Step::Filter { expr } => {
                let (expr, ty) = self.resolve_expr(expr)?;
                if ty.data != DataType::Boolean {
                    let message = format!("A condition must be <logical>, not <{ty}>.");
                    return Err(Error::new(Kind::Type, message));
                }
                self.filter(expr);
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
                let over =
                    self.over(&Grouping { is_internal: true, ..Grouping::by(keys.clone()) })?;
                let groups = match *by_first_row && over.groups > 0 {
                    true => self.first_appearances(&over)?,
                    false => over.keys,
                };
                let within = self.order_keys(by)?;
                self.order.regrouped(&groups, &within);
            }
            Step::SeenBy { by, keys } => {
                let (by, groups) = (self.order_keys(by)?, self.resolve_all(keys)?);
                let groups = self.group_keys(&groups)?;
                self.order.seen_by(&by, &groups);
            }
            Step::SaveOrder { prefix } => self.names.saved_order = Some(self.save_order(prefix)),
            Step::ResumeOrder(saved) => self.resume_order(saved)?,
            Step::Distinct { keys, is_grouped } => {
                self.distinct(&self.resolve_all(keys)?, *is_grouped)?;
            }
            Step::Repeat(repeat) => self.repeat(repeat)?,
            Step::Top(top) => self.top(top)?,
            Step::Wider(step) => self.wider(step)?,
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
            Step::Place { name, over: asked, quiet } => {
                let over = self.over(asked)?;
                self.ready_for(&over, true);
                self.order.passed(&over, asked.has_window_order);
                let column = self.place_in(&over, *quiet)?;
                self.show(name, column);
            }
            Step::PutBack { place } => self.put_back(&self.resolve(place)?)?,
            Step::Window { name, call, over: asked, order_by } => {
                let over = self.over(&asked.for_call(call))?;
                let order_by = order_by.as_ref().map(|by| self.order_keys(by)).transpose()?;
                self.ready_for(&over, order_by.is_some() || looks_at_order(call));
                let column = self.window(name, self.resolve_call(call)?, &over, order_by)?;
                self.order.passed(&over, asked.has_window_order);
                self.show(name, column);
            }
            Step::Summarise { names, calls, over, by_first_row } => {
                let calls = calls.iter().map(|call| self.resolve_call(call));
                let mut calls = calls.collect::<Result<Vec<_>>>()?;
                let (keys, grouping) = (self.resolve_all(&over.keys)?, self.over(over)?);
                let (mut labels, groups) = (names.clone(), grouping.group_keys().to_vec());
                if *by_first_row && !keys.is_empty() {
                    labels.push("first row".into());
                    calls.push(self.first_row());
                }
                if calls.iter().any(looks_at_order) {
                    self.ready_for(&grouping, true);
                }
                let is_place = Vec::from_iter(calls.iter().map(|it| self.is_first_row(it)));
                let mut results = self.summarise(&labels, calls, grouping)?;
                let places = results.iter().zip(is_place).filter(|it| it.1);
                self.names.positions.extend(places.map(|it| it.0.clone()));
                self.order = RowOrder::by(groups);
                if let Some(first) = results.split_off(names.len()).pop() {
                    self.order.appeared_at(&first);
                }
                self.show_only(&[&over.keys[..], names].concat(), [keys, results].concat());
            }
            Step::Finish { name, call } => {
                let column = self.finish(name, self.resolve_call(call)?)?;
                self.show(name, column);
            }
            Step::Number { name } => {
                let column = self.number_in(self.order.view(false).to_vec());
                self.show(name, column);
            }
            Step::SteadyNumber { name } => {
                let column = self.steady_number();
                self.show(name, column);
            }
            Step::Identify { name } => {
                let column = self.lasting_number();
                self.show(name, column);
            }
            Step::Attach { sides } => self.attach(sides)?,
            Step::Head { n, order } => self.head(*n, *order),
            Step::Join(step) => self.join(step)?,
            Step::SummariseJoin(step) => self.summarise_join(step)?,
            Step::SplitJoin(step) => self.split_join(step)?,
            Step::Overlay(step) => self.overlay(step)?,
            Step::LookUp(step) => self.look_up(step)?,
            Step::Edit(edit) => {
                let shown = self.schema.iter().map(|it| it.name.clone()).collect();
                edit.steps(shown).iter().try_for_each(|step| self.apply(step))?;
            }
            Step::Union { other, names } => self.union(other, names)?,
        }
        Ok(())
    }
}
