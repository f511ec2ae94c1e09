//! A query, rewritten as stages that each take only new rows and what they saved last time.
//!
//! ```text
//! new files -> feed (row-wise steps, joins) -> keyed work -> after (row-wise) -> next stage
//!                                               ^      |
//!                                       saved state    state to save
//! ```
//!
//! ```text
//! compile, keyed, lookup, ending   cut the steps into stages, or say why they can't be
//! orders, columns, prune           what is tracked on the way
//! pass, windows, summary, folds,   each kind of work
//!   as_of
//! ```
//!
//! A stage's work is an ordinary query over the union of its state and its new rows, so it
//! streams, spills and runs on every thread like any other. Nothing here reads a row.

mod as_of;
mod columns;
mod compile;
mod ending;
mod folds;
mod keyed;
mod lookup;
mod orders;
mod pass;
mod prune;
mod summary;
mod windows;

use serde::Serialize;

pub use self::as_of::AsOfWork;
pub use self::columns::{AddSteps, EMIT, KEEP, LATE, names_of, not};
pub use self::pass::WindowPass;
pub use self::summary::SummaryWork;
use crate::base::{Error, Kind};
use crate::plan::{Query, Source, Step};
use crate::types::Schema;

/// The stages of a query. The last makes the result.
#[derive(Clone, Default, Serialize)]
pub struct Program {
    /// The sources that may gain files.
    #[serde(skip)]
    pub inputs: Vec<Source>,
    /// How many of the query's last sources are read whole by every refresh, and so may change in
    /// any way. A source of neither kind is a lookup table.
    #[serde(skip)]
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
    /// Steps that treat each row alone.
    pub steps: Vec<Step>,
    /// Then, steps that see all of the instalment.
    pub ordering: Vec<Step>,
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
    pub periods: Vec<String>,
    /// Whether it hands on all its rows each time, and not only the new ones.
    pub emits_all: bool,
    /// The columns that the work hands on, the derivations and filters that follow it, and the
    /// columns that those leave.
    pub made: Schema,
    pub after: Vec<Step>,
    pub output: Schema,
}

impl RefreshStage {
    fn new(feed: StageFeed, work: StageWork, periods: Vec<String>) -> Self {
        let (emits_all, made, after, output) = Default::default();
        Self { feed, work, periods, emits_all, made, after, output }
    }

    /// The stage that runs the user's own `steps` on all the rows, and gives these columns.
    fn whole(origin: Origin, steps: Vec<Step>, schema: &Schema) -> Self {
        let stage =
            Self::new(StageFeed::new(origin, steps, Vec::new()), StageWork::Plain, Vec::new());
        Self { made: schema.clone(), output: schema.clone(), ..stage }
    }

    /// Whether its state holds all that it has ever handed on, which it can so hand on again.
    pub fn gathers(&self) -> bool {
        matches!(self.work, StageWork::Summary(_) | StageWork::Store)
    }
}

impl StageFeed {
    fn new(origin: Origin, steps: Vec<Step>, ordering: Vec<Step>) -> Self {
        Self { origin, steps, ordering, rerun_by: None }
    }
}

impl Program {
    /// The program that runs all of a query, whose result has these columns, and saves nothing.
    pub fn plain(query: &Query, schema: &Schema) -> Self {
        let stage = RefreshStage::whole(Origin::Input(0), query.steps.clone(), schema);
        Self { inputs: vec![query.source.clone()], stages: vec![stage], ..Self::default() }
    }
}

/// Says why a query can't go on from saved state. `reason` is a clause.
fn decline(reason: &str) -> Error {
    Error::new(Kind::Unsupported, reason)
}
