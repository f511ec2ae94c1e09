//! The names and types of a tree's columns, and the numbers of its nodes.

use std::collections::{HashMap, HashSet};

use super::calls::AskedCall;
use super::detour::WayBack;
use super::node::{Key, Node, Op, SUFFIX, label};
use super::row_order::RowOrder;
use super::shared::Definition;
use crate::types::Type;

/// In every name that R's `spare_names()` gives.
const SPARE_MARK: &str = "_keyplyr_";

/// More than the columns or the nodes of any plan.
const FIRST_DIVISIBLE: usize = 1 << 30;

/// What the tables of one plan share.
#[derive(Default)]
pub(super) struct Namespace {
    pub types: HashMap<String, Type>,
    pub named: HashMap<String, String>,
    /// The column that holds each factor's level numbers.
    pub levels: HashMap<String, String>,
    /// The columns that number a table's rows.
    pub positions: HashSet<String>,
    /// Those that a scan makes, whose values don't depend on how the work is cut into parts.
    pub steady_positions: HashSet<String>,
    /// Those whose rows may be filtered before they are numbered.
    pub rankings: HashSet<String>,
    pub asked: HashMap<String, AskedCall>,
    /// By the column of their places, for rows that are yet to be put back.
    pub ways_back: HashMap<String, WayBack>,
    pub saved_order: Option<RowOrder>,
    /// The tables that the query uses more than once.
    pub shared: Vec<Definition>,
    /// The steps that have been built.
    pub steps: usize,
    /// Where the numbers of columns and nodes start.
    first: usize,
    nodes: usize,
    pub large_rows: u64,
}

impl Namespace {
    pub fn new(large_rows: u64, is_divisible: bool) -> Self {
        let first = if is_divisible { FIRST_DIVISIBLE } else { 0 };
        Self { large_rows, first, nodes: first, ..Self::default() }
    }

    pub fn is_divisible(&self) -> bool {
        self.first > 0
    }

    /// The number that the next column's name will end in.
    pub fn next_column(&self) -> usize {
        self.first + self.types.len()
    }

    /// A new column, whose name ends in a number of its own.
    pub fn column(&mut self, label: &str, ty: Type) -> String {
        let name = format!("{label}{SUFFIX}{}", self.next_column());
        self.types.insert(name.clone(), ty);
        name
    }

    /// Notes that a column has come into sight. R hides a name that has its own prefix, and marks
    /// one that a verb uses only for itself.
    pub fn shown_as(&mut self, column: &str, name: &str) {
        if label(name) == name && !name.contains(SPARE_MARK) && !self.named.contains_key(column) {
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

    pub fn next_id(&mut self) -> usize {
        self.nodes += 1;
        self.nodes
    }

    pub fn node(&mut self, op: Op) -> Node {
        Node { id: self.next_id(), op }
    }

    /// For when the columns of level numbers made so far are out of reach.
    pub fn forget_levels(&mut self) {
        self.levels.clear();
    }

    pub fn type_of(&self, column: &str) -> &Type {
        &self.types[column]
    }
}
