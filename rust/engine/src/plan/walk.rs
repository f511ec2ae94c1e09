//! The steps that walk along each key's intervals, as they stand in the tree.

use super::join::Inequality;
use super::node::{Key, Node};
use super::summarise_join::SearchedTable;
use crate::operate::Call;

/// A walk along one table, or a left and a right.
#[derive(Clone, Debug)]
pub struct Walk {
    /// The tables.
    pub inputs: Vec<Node>,
    /// The order in which each is read.
    pub orders: Vec<Vec<Key>>,
    /// How many of those are keys.
    pub keys: usize,
    /// What it makes. Any other column is the first table's.
    pub work: WalkWork,
    /// The left's own order, if the result is in that and not in key order.
    pub restored: Vec<Key>,
    /// Whether the left is small and the right large.
    pub is_selective: bool,
    /// What another summary needs to search the same right table.
    pub(super) searched: Option<SearchedTable>,
}

/// Some aggregates of the rows of a key that meet inequalities.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Matches {
    pub inequalities: Vec<Inequality>,
    pub calls: Vec<(String, Call)>,
}

/// What a walk makes. `ends` are the first and last days of the first table's rows, and `pieces`
/// those of the result's.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum WalkWork {
    /// For each row of the left, summaries of the right.
    Summaries(Vec<Matches>),
    /// The left's intervals, cut where the right's day `at` brings its `columns`.
    Split { ends: [String; 2], pieces: [String; 2], at: String, columns: Vec<String> },
    /// The intervals cut at each other's ends, and summaries of those over each piece.
    Overlay { ends: [String; 2], pieces: [String; 2], calls: Vec<(String, Call)> },
}

impl Walk {
    /// The first table's keys.
    pub fn group_keys(&self) -> &[Key] {
        &self.orders[0][..self.keys]
    }

    /// Whether each row of the result is from one row of the first table.
    pub fn keeps_rows(&self) -> bool {
        !matches!(self.work, WalkWork::Overlay { .. })
    }

    /// Whether a column is one that it makes.
    pub fn makes(&self, column: &String) -> bool {
        self.work.makes().contains(&column)
    }

    /// The right's key for one of the left's.
    pub(super) fn right_key(&self, column: &str) -> Option<&str> {
        let at = self.group_keys().iter().position(|key| key.column == column)?;
        Some(&self.orders.get(1)?[at].column)
    }
}

impl WalkWork {
    /// Its aggregates.
    pub fn calls(&self) -> Vec<&(String, Call)> {
        match self {
            Self::Summaries(searches) => searches.iter().flat_map(|it| &it.calls).collect(),
            Self::Split { .. } => Vec::new(),
            Self::Overlay { calls, .. } => calls.iter().collect(),
        }
    }

    /// The columns that it makes, in the order in which it gives them.
    pub fn makes(&self) -> Vec<&String> {
        let results = self.calls().into_iter().map(|(name, _)| name);
        match self {
            Self::Summaries(_) => results.collect(),
            Self::Split { pieces, columns, .. } => pieces.iter().chain(columns).collect(),
            Self::Overlay { pieces, .. } => pieces.iter().chain(results).collect(),
        }
    }

    /// The columns that it reads of each table.
    pub fn reads(&self) -> [Vec<&String>; 2] {
        let args = self.calls().into_iter().flat_map(|(_, call)| call.columns());
        match self {
            Self::Summaries(searches) => {
                let all = searches.iter().flat_map(|it| &it.inequalities);
                let (left, right): (_, Vec<_>) = all.map(|it| (&it.left, &it.right)).unzip();
                [left, right.into_iter().chain(args).collect()]
            }
            Self::Split { ends, at, columns, .. } => {
                [ends.iter().collect(), columns.iter().chain([at]).collect()]
            }
            Self::Overlay { ends, .. } => [ends.iter().chain(args).collect(), Vec::new()],
        }
    }

    /// Whether a value depends on the order of the last table's rows.
    pub fn minds_order(&self) -> bool {
        matches!(self, Self::Split { .. })
            || self.calls().iter().any(|(_, call)| call.function.minds_order())
    }

    /// The same rows, without such columns as it can leave unmade.
    #[must_use]
    pub fn making_only(&self, is_wanted: impl Fn(&String) -> bool) -> Self {
        let mut work = self.clone();
        match &mut work {
            Self::Summaries(searches) => searches.retain_mut(|search| {
                search.calls.retain(|(name, _)| is_wanted(name));
                !search.calls.is_empty()
            }),
            Self::Split { columns, .. } => columns.retain(is_wanted),
            Self::Overlay { calls, .. } => calls.retain(|(name, _)| is_wanted(name)),
        }
        work
    }
}
