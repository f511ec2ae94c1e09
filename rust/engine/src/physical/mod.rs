//! From what a query means to how it is run: a tree of stages, as plain data.
//!
//! Planning is a pure function of the plan and the [`Facts`]. It starts no thread and reads no
//! row. What it would like to know of a source comes back as a [`Question`], and an assumption
//! that fails in a run comes back to it as a [`Setback`](crate::base::Setback). So the driver and
//! every worker, given the same facts, plan the same tree.
//!
//! A node is asked for some of its columns in one of three forms:
//!
//! ```text
//! flow     parts, in the table's own order                                      planner.rs
//! ranged   any range of keys, in key order, if that needs no sort; unchecked    ordering.rs
//! sorted   any range of keys, in key order, by whatever means; with its check   ordering.rs
//! ```

mod before_join;
mod codes;
mod explain;
mod facts;
mod join;
mod need;
mod ordering;
mod planner;
mod shared;
mod stage;
mod summary;
#[cfg(test)]
mod tests;
mod titles;
mod union;
mod unsorted;
mod walk;
mod window;

pub use explain::{Costs, explain, merge_of};
pub use facts::{Arrangement, Facts, Question};
pub use need::{Need, positions};
pub use planner::{bypassed, plan_stages};
pub use stage::{Check, JoinWork, KeptRead, Reduction, SortReason, Stage, Work};
