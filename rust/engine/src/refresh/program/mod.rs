//! A plan, cut into stages that each take only new rows and what they saved last time.
//!
//! ```text
//! new files -> feed (a part of the plan) -> keyed work -> after (row-wise) -> next stage
//!                                             ^      |
//!                                     saved state    state to save
//! ```
//!
//! ```text
//! compile, ending       follow the plan's nodes, or say why they can't go on from saved state
//! orders                how the rows of different instalments stand to each other
//! pass, summary, join   each kind of work
//! ```
//!
//! A stage's work is an ordinary query over the union of its state and its new rows, so it
//! streams, spills and runs on every thread like any other. Columns keep the plan's names.

mod compile;
mod ending;
mod join;
mod orders;
mod pass;
mod steps;
mod summary;

use serde::Serialize;

use self::join::AsOfWork;
use self::pass::WindowPass;
pub use self::steps::{AddSteps, EMIT, KEEP, LATE, SERIAL, appended, apply, names_of, not};
use self::summary::SummaryWork;
use crate::base::{Error, Kind};
use crate::plan::{PlanPart, Query, Source, Step};
use crate::types::Schema;

/// The stages of a query. The last makes the result.
#[derive(Clone, Default, Serialize)]
pub struct Program {
    /// Every source. One that is neither an input nor reread is a lookup table.
    #[serde(skip)]
    pub sources: Vec<Source>,
    /// The places of those that may gain files.
    pub inputs: Vec<usize>,
    /// How many of the last are read whole by every refresh, and so may change in any way.
    pub reread: usize,
    pub stages: Vec<RefreshStage>,
    /// The result is a stable merge, by these columns, of what each instalment added to it.
    pub by: Vec<String>,
    /// The one of those by which the rows of keys that are run again are taken out of the result.
    pub rerun_by: Option<String>,
}

/// Where a stage's new rows come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Origin {
    Input(usize),
    Stage(usize),
}

/// A stage's new rows.
#[derive(Clone, Serialize)]
pub struct StageFeed {
    pub origin: Origin,
    /// The plan's nodes that they pass through first, and the columns that those give.
    pub part: Option<PlanPart>,
    pub columns: Schema,
    /// Those of them that number rows.
    pub positions: Vec<String>,
    pub steps: Vec<Step>,
    /// The column by which some keys can be run again while the others go on from their state.
    pub rerun_by: Option<String>,
}

#[derive(Clone, Serialize)]
pub enum StageWork {
    /// None: the feed's rows go on.
    Plain,
    Pass(WindowPass),
    Summary(SummaryWork),
    AsOf(Box<AsOfWork>),
    /// Keeps the rows, for a result that has to be written anew each time.
    Store,
}

#[derive(Clone, Serialize)]
pub struct RefreshStage {
    pub feed: StageFeed,
    pub work: StageWork,
    /// The keys that may be periods. State that shares no range with new rows in one isn't read.
    pub periods: Schema,
    /// Whether it hands on all its rows each time, and not only the new ones.
    pub emits_all: bool,
    /// The columns that the work hands on, the derivations and filters that follow it, and the
    /// columns that those leave.
    pub made: Schema,
    pub after: Vec<Step>,
    pub output: Schema,
}

impl RefreshStage {
    fn new(feed: StageFeed, work: StageWork, made: Schema) -> Self {
        let (periods, emits_all, after) = Default::default();
        Self { feed, work, periods, emits_all, output: made.clone(), made, after }
    }

    /// Whether its state holds all that it has ever handed on, which it can so hand on again.
    pub fn gathers(&self) -> bool {
        matches!(self.work, StageWork::Summary(_) | StageWork::Store)
    }
}

impl StageFeed {
    fn new(origin: Origin, steps: Vec<Step>) -> Self {
        let (part, columns, positions, rerun_by) = Default::default();
        Self { origin, part, columns, positions, steps, rerun_by }
    }

    /// The rows of its part of the plan, which `change` may narrow.
    pub fn query(&self, source: Source, change: impl FnOnce(&mut PlanPart)) -> Query {
        let mut part = self.part.clone();
        part.as_mut().map(change);
        Query { source, steps: part.into_iter().map(|it| Step::Part(Box::new(it))).collect() }
    }
}

impl Program {
    /// The program that runs all of a query, whose result has these columns, and saves nothing.
    pub fn plain(query: &Query, schema: &Schema) -> Self {
        let feed = StageFeed::new(Origin::Input(0), query.steps.clone());
        let stages = vec![RefreshStage::new(feed, StageWork::Plain, schema.clone())];
        Self { sources: vec![query.source.clone()], stages, ..Self::default() }
    }
}

/// Says why a query can't go on from saved state. `reason` is a clause.
fn decline(reason: &str) -> Error {
    Error::new(Kind::Unsupported, reason)
}
