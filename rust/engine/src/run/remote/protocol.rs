//! What the driver and the workers tell each other. R carries it as text, unread.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::base::{Counter, Error, Notice, Report, Result, Workers};
use crate::expr::ZoneFiles;
use crate::key::Point;
use crate::order::SharedRows;
use crate::physical::Facts;
use crate::write::{SortedBy, WriteOptions};

/// Where a sink's files go, and their shape.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SinkTarget {
    /// The staging folder.
    pub folder: PathBuf,
    /// The order to declare.
    pub sorted: Vec<SortedBy>,
    /// The rest.
    pub options: WriteOptions,
}

/// What the driver has decided so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DriverDecisions {
    pub facts: Facts,
    /// A worker's own machine may have older rules.
    pub zones: ZoneFiles,
    /// The tables in memory, once they have been put in shared storage. Those with no rows are not.
    pub tables: HashMap<String, Option<Arc<SharedRows>>>,
    /// By stage.
    pub splits: HashMap<usize, Vec<Point>>,
    /// The files of each stage whose round is over.
    pub rounds: HashMap<usize, Vec<Arc<SharedRows>>>,
}

/// The orders for a round, which the driver leaves in the shared folder.
#[derive(Debug, Serialize, Deserialize)]
pub struct Round {
    pub stage: usize,
    pub workers: Workers,
    pub script: DriverDecisions,
    /// The parts that a worker must find, or it has made another plan.
    pub parts: usize,
    pub tasks: usize,
    /// Where attempts make their folders.
    pub folder: PathBuf,
    pub output: Option<SinkTarget>,
}

/// One task of a round.
#[derive(Debug, Deserialize)]
pub struct Task {
    /// The file that holds the round's orders.
    pub round: PathBuf,
    /// Counted from zero.
    pub index: usize,
}

/// What a share of a round wrote, in row order.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Files {
    pub rows: Vec<Arc<SharedRows>>,
    pub parquet: Vec<PathBuf>,
}

impl FromIterator<Self> for Files {
    fn from_iter<I: IntoIterator<Item = Self>>(shares: I) -> Self {
        let mut all = Self::default();
        for share in shares {
            all.rows.extend(share.rows);
            all.parquet.extend(share.parquet);
        }
        all
    }
}

/// A task that succeeded.
#[derive(Debug, Serialize, Deserialize)]
pub struct TaskResult {
    pub files: Files,
    /// What it added to each of the run's [`counters`].
    pub counts: [u64; 4],
    /// For each stage, its ties, its missing keys, and whether the ties matter.
    pub tallies: Vec<(usize, u64, u64, bool)>,
    pub notices: Vec<Notice>,
}

/// The counts that tasks add to.
pub fn counters(it: &Report) -> [&Counter; 4] {
    [&it.rows_read, &it.rows_out, &it.row_groups_read, &it.bytes_spilled]
}

/// A task that failed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    pub error: Error,
    /// Whether the error's file is absent on the worker.
    pub is_unseen: bool,
}

pub type TaskReport = std::result::Result<TaskResult, Failure>;

/// A task that fails leaves its [`Failure`] in a file with this extension beside the round's
/// orders, which stops the others.
pub const FAILED: &str = "failed";

pub fn to_text(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(Error::internal)
}

pub fn from_text<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(Error::internal)
}
