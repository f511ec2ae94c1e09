//! Tables that a query uses more than once. Each is checked and built once, and each use is a leaf
//! with names of its own for the columns, so that a table can be joined to itself.
//!
//! The exception is a table that is only row-wise work on its sources. That is built again for each
//! use, since filters and keys can then reach the scan, and reading it costs less than keeping it.

use std::collections::HashMap;
use std::sync::Arc;

use super::node::{Key, Node, Op};
use super::query::{Query, Step};
use super::row_order::RowOrder;
use super::table::Table;
use crate::base::Result;
use crate::scan::{Source, distinct_sources};

/// The most times that any step is run, where running it again needs no memory.
const MOST_RUNS: usize = 4;

/// A table that stands in several places.
#[derive(Debug)]
pub struct SharedTable {
    /// Greater than that of any shared table which this one reads.
    pub id: usize,
    /// How it is made.
    pub node: Node,
    /// How often it and those below would be run if none were kept, or `None` if it must be kept.
    pub runs: Option<usize>,
    /// Each source below, once.
    pub(super) sources: Vec<Source>,
    pub(super) calls_r: bool,
    pub(super) is_filtered: bool,
}

/// One use of a shared table.
#[derive(Clone, Debug)]
pub struct Shared {
    /// The table.
    pub table: Arc<SharedTable>,
    /// The table's name for each column that is offered.
    pub columns: HashMap<String, String>,
    /// The order that the rows are in.
    pub order: Vec<Key>,
}

impl Shared {
    /// These keys in the table's own names.
    pub fn keys_within(&self, keys: &[Key]) -> Vec<Key> {
        keys.iter().map(|key| Key { column: self.columns[&key.column].clone(), ..*key }).collect()
    }
}

/// What a use of one of a query's shared tables is made from.
#[derive(Clone)]
pub(super) enum Definition {
    Steps(Arc<Query>),
    Built(Arc<BuiltTable>),
}

pub(super) struct BuiltTable {
    table: Arc<SharedTable>,
    shown: Vec<String>,
    columns: Vec<String>,
    order: RowOrder,
}

fn runs_below(node: &Node) -> usize {
    match &node.op {
        Op::Shared(shared) => shared.table.runs.unwrap_or(1),
        _ => node.inputs().into_iter().map(runs_below).max().unwrap_or(1),
    }
}

impl Table<'_> {
    /// Builds the `tables`, for `steps` and for each other.
    pub(super) fn define(&mut self, tables: &[Arc<Query>], steps: &[Step]) -> Result<()> {
        let mut uses = vec![0; tables.len()];
        for steps in tables.iter().map(|table| &table.steps[..]).chain([steps]) {
            Step::walk(steps, &mut |step| {
                if let Step::Read { table } = step {
                    uses[*table] += 1;
                }
            });
        }
        for (query, uses) in tables.iter().zip(uses) {
            let mut table = Table::of(query, self.names)?;
            let sources = table.node.sources();
            let is_plain = table.node.is_row_wise()
                && !table.node.calls_r()
                && distinct_sources(sources.iter().copied()).len() == sources.len();
            let definition = if is_plain {
                Definition::Steps(query.clone())
            } else {
                // An order has the keys of both sides of each join, so it doubles when a table is
                // joined to itself.
                table.shorten_orders();
                let runs = uses * runs_below(&table.node);
                let runs = (runs <= MOST_RUNS && !table.node.calls_r()).then_some(runs);
                let shown = table.schema.iter().map(|it| it.name.clone()).collect();
                let (shared, Table { columns, order, .. }) = (table.share(runs), table);
                Definition::Built(Arc::new(BuiltTable { table: shared, shown, columns, order }))
            };
            self.names.shared.push(definition);
        }
        Ok(())
    }

    /// Takes the node, to be made once for all who read it.
    pub(super) fn share(&mut self, runs: Option<usize>) -> Arc<SharedTable> {
        let node = self.node.take();
        Arc::new(SharedTable {
            id: self.names.next_id(),
            runs,
            sources: distinct_sources(node.sources()).into_iter().cloned().collect(),
            calls_r: node.calls_r(),
            is_filtered: node.is_filtered(),
            node,
        })
    }

    /// Becomes the shared table with this number.
    pub(super) fn read(&mut self, table: usize) -> Result<()> {
        let built = match self.names.shared[table].clone() {
            Definition::Built(built) => built,
            Definition::Steps(query) => {
                let Table { node, schema, columns, order, .. } = Table::of(&query, self.names)?;
                (self.node, self.order) = (node, order);
                self.show_only(&Vec::from_iter(schema.into_iter().map(|it| it.name)), columns);
                return Ok(());
            }
        };
        let mut own: HashMap<String, String> = HashMap::new();
        let mut rename = |column: &mut String| {
            let name = own.entry(column.clone()).or_insert_with_key(|it| self.names.like(it));
            column.clone_from(name);
        };
        let (mut columns, mut order) = (built.columns.clone(), built.order.clone());
        columns.iter_mut().for_each(&mut rename);
        order.rename(&mut rename);
        for (theirs, column) in &own {
            if self.names.steady_positions.contains(theirs) {
                self.names.steady_positions.insert(column.clone());
            }
            let level = self.names.levels.get(theirs).and_then(|level| own.get(level)).cloned();
            self.names.levels.extend(level.map(|level| (column.clone(), level)));
        }
        self.node = self.names.node(Op::Shared(Shared {
            table: built.table.clone(),
            columns: own.into_iter().map(|(theirs, column)| (column, theirs)).collect(),
            order: order.present.clone(),
        }));
        self.order = order;
        self.show_only(&built.shown, columns);
        Ok(())
    }
}

impl Query {
    /// The same query with each shared table written out where it is used, unless that would
    /// multiply its size.
    pub fn unshared(&self) -> Option<Self> {
        let Some(Step::Define { tables }) = self.steps.first() else { return Some(self.clone()) };
        let mut room = MOST_RUNS * Step::count(&self.steps);
        let mut query = Self { source: self.source.clone(), steps: self.steps[1..].to_vec() };
        query.write_out(tables, &mut room).map(|()| query)
    }

    fn write_out(&mut self, tables: &[Arc<Self>], room: &mut usize) -> Option<()> {
        while let Some(&Step::Read { table }) = self.steps.first() {
            *room = room.checked_sub(Step::count(&tables[table].steps))?;
            self.source = tables[table].source.clone();
            self.steps.splice(..1, tables[table].steps.iter().cloned());
        }
        let mut others = self.steps.iter_mut().filter_map(Step::other_mut);
        others.try_for_each(|other| other.write_out(tables, room))
    }
}
