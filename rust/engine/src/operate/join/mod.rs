//! Joins. The left side streams, and each of its rows is looked up among rows of the right.
//!
//! ```text
//! hashed.rs     the whole right side is in memory, and the left may be in any order
//! merged.rs     both sides are in key order, and a few keys of the right are in memory
//! long_key.rs   one key of the right is too long for memory
//! sweep.rs      the same, with inequalities
//! asof.rs       both sides are in order of key and time, and two rows are remembered
//! ```

mod asof;
mod candidates;
mod hashed;
mod long_key;
mod merged;
mod operands;
mod probe;
mod rules;
mod sweep;

use std::sync::Arc;

pub use asof::{AsOf, Direction};
pub use hashed::{Hashed, KeyFilter};
pub use merged::merge_join;
pub(super) use probe::Picks;
pub use rules::{InequalitySign, JoinKind, Multiple, Rules};

use crate::base::{Batch, Run};

/// Stands for no row, or no key.
const NONE: u32 = crate::key::ABSENT;

/// Where a column of the result comes from.
#[derive(Clone, Copy, Debug)]
pub enum JoinedColumn {
    /// This column of the left.
    Left(usize),
    /// This column of the right.
    Right(usize),
    /// The first, of the left, unless the row has no left side.
    Either(usize, usize),
}

/// The columns of one side's batches.
#[derive(Clone, Debug)]
pub struct Side {
    /// A batch with no rows.
    pub empty: Batch,
    /// The columns that must be equal.
    pub keys: Vec<usize>,
    /// The column of each inequality.
    pub operands: Vec<usize>,
}

/// A join, with its columns by position. Those that are compared have one type on both sides.
pub struct Matching {
    /// What to do with matches, and with their lack.
    pub rules: Rules,
    /// The side that streams.
    pub left: Side,
    /// The side that is searched.
    pub right: Side,
    /// How the left operand must stand to the right, for each inequality.
    pub comparisons: Vec<InequalitySign>,
    /// Whether only the matches that are closest in the first inequality count.
    pub closest: bool,
    /// The result's columns.
    pub outputs: Vec<JoinedColumn>,
    /// The run.
    pub run: Arc<Run>,
}
