//! The tree of operations.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Grouping, Join, Shared, Source, Union, Walk, Wider};
use crate::base::Result;
use crate::expr::Expr;
use crate::operate::{Call, Repeat};
use crate::scan::{Condition, distinct_sources};
use crate::types::{Column, Schema, Type};

/// Parts the user's name for a column from the number that makes it unique.
pub(super) const SUFFIX: char = '\u{1f}';

/// The user's name for a column of the tree.
pub fn label(column: &str) -> &str {
    let name = column.rsplit_once(SUFFIX).map_or(column, |(name, _)| name);
    name.strip_prefix(".keyplyr").unwrap_or(name)
}

/// The columns that an expression reads.
pub fn columns_of(expr: &Expr) -> BTreeSet<String> {
    let mut columns = BTreeSet::new();
    expr.columns(&mut columns);
    columns
}

/// Checks an expression and gives its type, from those of the columns that it reads.
pub fn type_of_expr(expr: &Expr, type_of: impl Fn(&str) -> Result<Type>) -> Result<Type> {
    let read = columns_of(expr).into_iter().map(|name| Ok(Column { ty: type_of(&name)?, name }));
    Ok(expr.bind(&read.collect::<Result<Schema>>()?)?.ty().clone())
}

/// A column to order by. The fields are those of [`SortKey`](crate::key::SortKey).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Key {
    pub column: String,
    pub descending: bool,
    pub nan_is_missing: bool,
}

/// The order that a keyed operation needs, and leaves its rows in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Over {
    /// The keys, then the window order.
    pub keys: Vec<Key>,
    /// How many of `keys` make a group.
    pub groups: usize,
    /// Whether to warn when a result depends on tied rows.
    pub warn_ties: bool,
    /// Whether the order is one that a call needs for itself, and not the user's.
    pub is_internal: bool,
}

impl Key {
    /// A column of this type as a group's key, or else as a term of an order, where NaN is as NA.
    pub fn new(column: impl Into<String>, ty: &Type, descending: bool, is_group: bool) -> Self {
        Self {
            column: column.into(),
            descending,
            nan_is_missing: !is_group && ty.data.is_floating(),
        }
    }

    /// A column in the order of groups: ascending, with NaN apart from NA.
    pub fn ascending(column: impl Into<String>) -> Self {
        Self { column: column.into(), descending: false, nan_is_missing: false }
    }
}

impl Over {
    /// A grouping, given the keys for its groups and for its order.
    pub fn new(grouping: &Grouping, groups: Vec<Key>, order: Vec<Key>) -> Self {
        Self {
            groups: groups.len(),
            warn_ties: grouping.warn_ties && !order.is_empty(),
            is_internal: grouping.is_internal,
            keys: [groups, order].concat(),
        }
    }

    /// The columns that make a group.
    pub fn group_keys(&self) -> &[Key] {
        &self.keys[..self.groups]
    }
}

/// How a column is made from others in its row.
#[derive(Clone, Debug)]
pub enum Formula {
    /// By an expression.
    Expr(Expr),
    /// By lossless conversion of this column to the new one's type.
    Convert(String),
    /// As the value of the state that this call merges.
    Finish(Box<Call>),
}

impl Formula {
    /// Whether it runs the user's R code.
    pub fn calls_r(&self) -> bool {
        matches!(self, Self::Expr(expr) if expr.calls_r())
    }

    /// The columns read.
    pub fn columns(&self) -> BTreeSet<String> {
        match self {
            Self::Expr(expr) => columns_of(expr),
            Self::Convert(column) => [column.clone()].into(),
            Self::Finish(call) => call.columns().cloned().collect(),
        }
    }
}

/// How a column is made during a pass over rows in key order.
#[derive(Clone, Debug)]
pub enum PassColumn {
    /// From its row.
    Row(Formula),
    /// From its key's rows.
    Window(Call),
}

impl PassColumn {
    /// Its call, if it needs other rows.
    pub fn call(&self) -> Option<&Call> {
        if let Self::Window(call) = self { Some(call) } else { None }
    }

    /// The columns read.
    pub fn columns(&self) -> BTreeSet<String> {
        match self {
            Self::Row(formula) => formula.columns(),
            Self::Window(call) => call.columns().cloned().collect(),
        }
    }
}

/// The reading of a source.
#[derive(Clone, Debug)]
pub struct Scan {
    /// The source.
    pub source: Source,
    /// The tree's name for each of its columns.
    pub columns: Vec<String>,
    /// A column that the reader makes, which ascends with input order.
    pub number: String,
    /// Filters that stand directly above, by which statistics may rule rows out.
    pub filters: Vec<Expr>,
    /// What a run has learnt, from the other side of a join, of the rows that can match.
    pub joined: Vec<Condition>,
    /// Only the first so many rows in the order of this column are needed, and those that tie.
    pub leading: Option<(Key, usize)>,
}

impl Scan {
    /// A reading of all of a source.
    pub(super) fn new(source: Source, columns: Vec<String>, number: String) -> Self {
        Self { source, columns, number, filters: Vec::new(), joined: Vec::new(), leading: None }
    }

    /// The source's own column for one of the tree's.
    pub fn stored(&self, column: &str) -> Option<&Column> {
        Some(&self.source.schema()[self.columns.iter().position(|it| it == column)?])
    }

    /// Text that is the same for the same filters.
    pub fn filters_id(&self) -> String {
        serde_json::to_string(&self.filters).unwrap_or_default()
    }
}

/// An operation, with its inputs.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Op {
    Scan(Scan),
    Derive {
        input: Box<Node>,
        name: String,
        formula: Formula,
    },
    /// Keeps the rows that pass each condition in turn.
    Filter {
        input: Box<Node>,
        exprs: Vec<Expr>,
    },
    /// A stable sort. If it `is_total` no rows tie, so the order of its input doesn't matter.
    Sort {
        input: Box<Node>,
        keys: Vec<Key>,
        is_total: bool,
    },
    /// One pass in key order, which makes these columns one after the other.
    Window {
        input: Box<Node>,
        over: Over,
        items: Vec<(String, PassColumn)>,
        /// The filter above keeps only so many of each key's first rows, and any that tie.
        limit: Option<usize>,
    },
    /// The `calls` need no memory for a key, since windows below have prepared their arguments.
    /// Those `as_asked` give the same columns from the values themselves.
    Summarise {
        input: Box<Node>,
        over: Over,
        calls: Vec<(String, Call)>,
        as_asked: Vec<(String, Call)>,
    },
    /// Makes a column that ascends with the rows. On a `detour` they are sorted by its first
    /// keys to be numbered, and then back by its second.
    Number {
        input: Box<Node>,
        name: String,
        detour: Option<(Vec<Key>, Vec<Key>)>,
        /// Whether it counts every row from zero, on one thread. Otherwise it leaves gaps between
        /// parts, and so its values depend on where those are cut.
        is_dense: bool,
    },
    /// Row-wise: each row gives any number of rows, in its place.
    Repeat {
        input: Box<Node>,
        repeat: Repeat,
    },
    /// Gives one row for each key, from all of that key's rows.
    Wider {
        input: Box<Node>,
        over: Over,
        wider: Wider,
    },
    /// Puts `columns` of `side` beside the rows with the same `number`, and NA beside the rest.
    Attach {
        input: Box<Node>,
        side: Box<Node>,
        number: Key,
        columns: Vec<String>,
    },
    Shared(Shared),
    Head {
        input: Box<Node>,
        n: usize,
    },
    Join(Box<Join>),
    Walk(Box<Walk>),
    Union(Union),
}

/// A table in the tree. It offers columns, and makes only those that are asked for.
#[derive(Clone, Debug)]
pub struct Node {
    /// The same in every attempt at a query, so that a failed strategy can be remembered.
    pub id: usize,
    /// How the table is made.
    pub op: Op,
}

impl Node {
    /// Moves the node out, so that a parent can be put in its place.
    pub(super) fn take(&mut self) -> Self {
        let nothing = Op::Scan(Scan::new(Source::Empty(Vec::new()), Vec::new(), String::new()));
        std::mem::replace(self, Self { id: 0, op: nothing })
    }

    /// The tables that this one alone is made from.
    pub fn inputs(&self) -> Vec<&Self> {
        match &self.op {
            Op::Scan(_) | Op::Shared(_) => Vec::new(),
            Op::Join(join) => vec![&join.left, &join.right],
            Op::Walk(walk) => walk.inputs.iter().collect(),
            Op::Union(union) => union.inputs.iter().map(|(input, _)| input).collect(),
            Op::Derive { input, .. }
            | Op::Filter { input, .. }
            | Op::Sort { input, .. }
            | Op::Window { input, .. }
            | Op::Summarise { input, .. }
            | Op::Wider { input, .. }
            | Op::Number { input, .. }
            | Op::Repeat { input, .. }
            | Op::Attach { input, .. }
            | Op::Head { input, .. } => vec![input],
        }
    }

    /// The first of those.
    pub(super) fn first_input_mut(&mut self) -> Option<&mut Self> {
        match &mut self.op {
            Op::Scan(_) | Op::Shared(_) => None,
            Op::Join(join) => Some(&mut join.left),
            Op::Walk(walk) => Some(&mut walk.inputs[0]),
            Op::Union(union) => Some(&mut union.inputs[0].0),
            Op::Derive { input, .. }
            | Op::Filter { input, .. }
            | Op::Sort { input, .. }
            | Op::Window { input, .. }
            | Op::Summarise { input, .. }
            | Op::Wider { input, .. }
            | Op::Number { input, .. }
            | Op::Repeat { input, .. }
            | Op::Attach { input, .. }
            | Op::Head { input, .. } => Some(input),
        }
    }

    /// Every source below.
    pub fn sources(&self) -> Vec<&Source> {
        match &self.op {
            Op::Scan(scan) => vec![&scan.source],
            Op::Shared(shared) => shared.table.sources.iter().collect(),
            _ => self.inputs().into_iter().flat_map(Self::sources).collect(),
        }
    }

    /// The rows in all those sources, each counted once.
    pub fn source_rows(&self) -> u64 {
        distinct_sources(self.sources()).iter().map(|source| source.rows()).sum()
    }

    /// Whether the first rows can be given without reading all of the input.
    pub fn is_row_wise(&self) -> bool {
        let is_own = matches!(
            self.op,
            Op::Scan(_)
                | Op::Derive { .. }
                | Op::Filter { .. }
                | Op::Repeat { .. }
                | Op::Head { .. }
                | Op::Union(_)
        );
        is_own && self.inputs().into_iter().all(Self::is_row_wise)
    }

    /// Whether it runs the user's R code.
    pub fn calls_r(&self) -> bool {
        let is_own = match &self.op {
            Op::Derive { formula, .. } => formula.calls_r(),
            Op::Filter { exprs, .. } => exprs.iter().any(Expr::calls_r),
            Op::Window { items, .. } => {
                items.iter().any(|it| matches!(&it.1, PassColumn::Row(it) if it.calls_r()))
            }
            Op::Shared(shared) => shared.table.calls_r,
            _ => false,
        };
        is_own || self.inputs().into_iter().any(Self::calls_r)
    }

    /// Whether there is a filter, here or below.
    pub fn is_filtered(&self) -> bool {
        match &self.op {
            Op::Filter { .. } => true,
            Op::Shared(shared) => shared.table.is_filtered,
            _ => self.inputs().into_iter().any(Self::is_filtered),
        }
    }

    /// The order that the rows are sure to be in.
    pub fn order(&self) -> &[Key] {
        match &self.op {
            Op::Sort { keys, .. } => keys,
            Op::Shared(shared) => &shared.order,
            Op::Window { over, .. } if !over.keys.is_empty() => &over.keys,
            Op::Summarise { over, .. } | Op::Wider { over, .. } => over.group_keys(),
            Op::Derive { input, .. }
            | Op::Filter { input, .. }
            | Op::Window { input, .. }
            | Op::Number { input, .. }
            | Op::Repeat { input, .. }
            | Op::Attach { input, .. }
            | Op::Head { input, .. } => input.order(),
            Op::Walk(walk) if walk.restored.is_empty() => walk.group_keys(),
            Op::Walk(walk) => walk.inputs[0].order(),
            Op::Join(join) if join.is_look_up => join.left.order(),
            Op::Join(join) if join.as_of.is_some() => &join.left_order,
            Op::Scan(_) | Op::Join(_) | Op::Union(_) => &[],
        }
    }
}
