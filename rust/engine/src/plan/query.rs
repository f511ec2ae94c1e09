//! A query as plain data: a source, and the steps that verbs have added to it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::edit::Edit;
use super::intervals::{OverlayStep, SplitJoin};
use super::look_up::LookUp;
use super::row_order::RowOrder;
use super::summarise_join::SummariseJoin;
use super::top::Top;
use super::wider::WiderStep;
use super::{JoinStep, PlanPart, Source};
use crate::expr::Expr;
use crate::operate::{Call, Repeat};
use crate::types::Type;

/// A lazy table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    /// Where the rows come from.
    pub source: Source,
    /// What is done to them, in order.
    #[serde(default)]
    pub steps: Vec<Step>,
}

impl Query {
    /// All of a source, as it is.
    pub fn of(source: Source) -> Self {
        Self { source, steps: Vec::new() }
    }
}

/// A step's second table, borrowed as the step is.
macro_rules! second_table {
    ($step:expr, $($borrow:tt)+) => {
        match $step {
            Step::Join(join) => Some($($borrow)+ join.right),
            Step::SummariseJoin(step) => Some($($borrow)+ step.right),
            Step::SplitJoin(step) => Some($($borrow)+ step.right),
            Step::LookUp(step) => Some($($borrow)+ step.other),
            Step::Edit(edit) => Some($($borrow)+ edit.other),
            Step::Union { other, .. } => Some(other),
            _ => None,
        }
    };
}

impl Step {
    /// Its second table, if it has one.
    pub fn other_mut(&mut self) -> Option<&mut Query> {
        second_table!(self, &mut)
    }

    /// Visits these steps and those of their second tables, but not of the tables they define.
    pub(super) fn walk(steps: &[Self], visit: &mut impl FnMut(&Self)) {
        for step in steps {
            visit(step);
            let other: Option<&Query> = second_table!(step, &);
            if let Some(other) = other {
                Self::walk(&other.steps, visit);
            }
        }
    }

    /// How many steps there are in all, with those of a shared table counted once.
    pub(super) fn count(steps: &[Self]) -> usize {
        let mut count = 0;
        Self::walk(steps, &mut |step| match step {
            Self::Define { tables } => {
                count += tables.iter().map(|it| Self::count(&it.steps)).sum::<usize>();
            }
            _ => count += 1,
        });
        count
    }
}

/// One operation. A step that makes a column replaces any of that name, in its place.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Step {
    /// As a query's first step, gives the tables that it uses more than once. Each may read those
    /// before it.
    Define {
        tables: Vec<Arc<Query>>,
    },
    /// Goes on from one of those, in place of a source, which is then empty.
    Read {
        table: usize,
    },
    /// As a query's first step, goes on from a part of another's plan, which reads this source.
    Part(Box<PlanPart>),
    /// Makes a column by lossless conversion.
    Convert {
        name: String,
        from: String,
        to: Type,
    },
    /// Makes a column, converted without loss to the type of the column `like` if that is given.
    Derive {
        name: String,
        expr: Expr,
        like: Option<String>,
    },
    /// Keeps the columns `from`, under these `names`.
    Select {
        names: Vec<String>,
        from: Vec<String>,
    },
    Filter {
        expr: Expr,
    },
    /// A stable sort, as `arrange()` is.
    Sort {
        by: Vec<Order>,
    },
    /// A stable sort in the order that statistics describe: a factor goes by its text.
    Cluster {
        by: Vec<String>,
    },
    /// Counts as a stable sort for what later steps see, and moves no row.
    WindowOrder {
        by: Vec<Order>,
        is_grouped: bool,
    },
    /// The same for a verb after which dplyr has each group's rows together, and then in the order
    /// `by`. Groups are in the order of their `keys`, or else of their first rows.
    Regroup {
        keys: Vec<String>,
        by_first_row: bool,
        by: Vec<Order>,
    },
    /// Later steps see the rows in the order `by`, and none moves. If these are where the groups of
    /// a summary first appeared, `keys` are its keys, by which some steps can do without them.
    SeenBy {
        by: Vec<Order>,
        #[serde(default)]
        keys: Vec<String>,
    },
    /// Shows the columns that a stored copy needs for later steps to see its rows as they would
    /// have, under names that start with `prefix`.
    SaveOrder {
        prefix: String,
    },
    /// Takes up the order that was saved, on a scan of the stored copy.
    ResumeOrder(RowOrder),
    /// Keeps the first row for each value of `keys`.
    Distinct {
        keys: Vec<String>,
        is_grouped: bool,
    },
    /// Makes several rows of each: copies, a longer table, or the pieces of an interval.
    Repeat(Repeat),
    Wider(WiderStep),
    Top(Top),
    /// Puts rows in key and window order.
    Order {
        over: Grouping,
    },
    /// Numbers each key's rows, which later steps may reorder. Unless it is `quiet`, ties matter.
    Place {
        name: String,
        over: Grouping,
        quiet: bool,
    },
    /// Puts the rows back as they were when that column was made.
    PutBack {
        place: String,
    },
    /// Makes a column from each key's rows, taken in the order `order_by` if that is given.
    Window {
        name: String,
        call: Call,
        over: Grouping,
        order_by: Option<Vec<Order>>,
    },
    /// Gives the keys and then these `names`, one row for each key. Later steps see them in the
    /// order of the keys, or else of each key's first row.
    Summarise {
        names: Vec<String>,
        calls: Vec<Call>,
        over: Grouping,
        #[serde(default)]
        by_first_row: bool,
    },
    /// Makes a column of the value of each row's state, by a call that merges states.
    Finish {
        name: String,
        call: Call,
    },
    /// Makes a column that ascends with the order in which the rows are seen.
    Number {
        name: String,
    },
    /// The same, with values that no setting changes, nor what later steps ask for.
    SteadyNumber {
        name: String,
    },
    /// Makes a column that ascends with the rows, and is the same in every reading of the table.
    Identify {
        name: String,
    },
    /// Adds the columns that each side makes, keeping every row and its place.
    Attach {
        sides: Vec<AttachedSide>,
    },
    Head {
        n: usize,
        #[serde(default)]
        order: HeadOrder,
    },
    Join(Box<JoinStep>),
    SummariseJoin(Box<SummariseJoin>),
    SplitJoin(Box<SplitJoin>),
    Overlay(OverlayStep),
    LookUp(Box<LookUp>),
    Edit(Box<Edit>),
    /// Appends the rows of a table that has these `names` and no others, which are all that stay.
    Union {
        other: Box<Query>,
        names: Vec<String>,
    },
}

/// The order in which a table's first rows are taken.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HeadOrder {
    /// That in which they come out.
    #[default]
    Present,
    /// That in which a step with no groups sees them.
    Seen,
    /// dplyr's, even after a grouped window order.
    Arranged,
}

/// Work on a copy of a table. It may drop rows and reorder them, but makes none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttachedSide {
    /// The work.
    pub steps: Vec<Step>,
    /// The columns to bring back.
    pub names: Vec<String>,
}

/// A column to sort by.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    /// Its name.
    pub name: String,
    /// Largest first.
    #[serde(default)]
    pub descending: bool,
    /// Set on the keys of an `arrange()` that came after a window order, and so go before it.
    #[serde(default)]
    pub is_arranged: bool,
}

/// The keys of a table and the order of rows within them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Grouping {
    /// The key columns.
    pub keys: Vec<String>,
    /// The window order.
    pub order: Vec<Order>,
    /// Whether to warn when a result depends on rows that tie in that order.
    pub warn_ties: bool,
    /// Whether a `window_order()` is in force. A slice or a panel verb has an order without one.
    pub has_window_order: bool,
    /// Whether the order is one that a call needs for itself, and not the user's.
    pub is_internal: bool,
}

impl Grouping {
    /// These keys, with no order within them.
    pub fn by(keys: Vec<String>) -> Self {
        Self { keys, ..Self::default() }
    }

    /// As a window call sees it. A frame that is a range is measured along the window order itself.
    #[must_use]
    pub fn for_call(&self, call: &Call) -> Self {
        let is_range = call.frame.is_some_and(|frame| frame.descending.is_some());
        let order = self.order.iter().filter(|it| !(is_range && it.is_arranged));
        Self { order: order.cloned().collect(), ..self.clone() }
    }
}
