//! The requests that R can make, and the jobs that serve them.

mod clustered;
mod describe;
mod job;
mod partitions;
mod results;
mod sinks;

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::RecordBatchReader;
pub use describe::{describe, minds_order};
pub use job::Job;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use sinks::SinkFormat;

use crate::base::{Error, RVector, Result, Run};
use crate::plan::{Plan, Query};
use crate::run::{Execution, Outcome, Tables, Task};
use crate::scan::csv::{CsvOptions, CsvSource};
use crate::scan::{StatisticalOptions, StatisticalSource};

/// Something for the engine to do.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Request {
    /// Finds parquet files and reads their footers.
    ScanParquet { paths: Vec<String> },
    /// Finds delimited or fixed-width files and samples them.
    ScanCsv { paths: Vec<String>, options: CsvOptions },
    /// Finds files of SAS, Stata or SPSS, and gives their table and its labels.
    ScanStatistical { paths: Vec<String>, options: StatisticalOptions, catalog: Option<PathBuf> },
    /// Gives the columns of a query that saves its order, and that order.
    SavedOrder { query: Query },
    /// Gives a query's steps in words.
    Explain { query: Query },
    /// Runs a query to no output, and gives its steps in words with what each cost.
    Analyse { query: Query },
    /// Runs a query, for R to convert. The result may take up to `most_bytes`.
    Collect { query: Query, int64_as_double: bool, most_bytes: usize },
    /// As `Collect`, for the first `n` rows, or gives nothing if they can't be had at once.
    Preview { query: Query, int64_as_double: bool, n: usize },
    /// Hands a query's rows to R in order, as questions, each of about `most_bytes` or `most_rows`.
    Pieces { query: Query, int64_as_double: bool, most_bytes: usize, most_rows: usize },
    /// Runs a query into files, and gives their paths.
    Sink { query: Query, path: PathBuf, overwrite: bool, format: SinkFormat },
    /// Makes a private folder, which lasts as long as the reply's stream.
    KeepFolder {},
    /// Gives a query as an Arrow stream, once its order is proven.
    Stream { query: Query, r_metadata: Option<String> },
    /// Gives the keys that cut a query's one column into `n` ranges of about equal size.
    PlanPartitions { query: Query, n: usize, theta: f64, int64_as_double: bool },
    /// Does one task of a query as a cluster's worker, and gives its report for the driver.
    Task { query: Query, task: Task },
    /// Makes, changes or describes a clustered table.
    Cluster(clustered::Action),
}

/// The answer to a request.
#[derive(Default)]
pub struct Reply {
    /// Plain data.
    pub value: Value,
    /// Rows for R.
    pub vectors: Option<Vec<RVector>>,
    /// Rows for another package.
    pub stream: Option<Box<dyn RecordBatchReader + Send>>,
    /// What was done, if a query was run.
    pub outcome: Option<Outcome>,
}

impl Reply {
    /// A reply of plain data alone.
    pub fn of(value: impl Serialize) -> Result<Self> {
        Ok(Self { value: serde_json::to_value(value).map_err(Error::internal)?, ..Self::default() })
    }
}

impl Request {
    /// Does the work, on this thread and those that it starts.
    pub fn serve(self, tables: &Tables, run: &Arc<Run>) -> Result<Reply> {
        let execute = |query: &Query, work: &dyn Fn(&mut Execution) -> Result<Reply>| {
            let plan = Plan::with_settings(query, &run.settings)?;
            let mut execution = Execution::new(&plan, tables, run);
            let reply = work(&mut execution)?;
            Ok(Reply { outcome: Some(execution.outcome), ..reply })
        };
        match self {
            Self::ScanParquet { paths } => Reply::of(crate::clustered::scan(&paths, run)?),
            Self::ScanCsv { paths, options } => Reply::of(CsvSource::open(&paths, options, run)?),
            Self::ScanStatistical { paths, options, catalog } => {
                Reply::of(StatisticalSource::discover(&paths, options, catalog.as_deref(), run)?)
            }
            Self::SavedOrder { query } => {
                let plan = Plan::with_settings(&query, &run.settings)?;
                Reply::of(serde_json::json!({ "schema": plan.schema, "order": plan.saved_order }))
            }
            Self::Explain { query } => {
                let plan = Plan::with_settings(&query, &run.settings)?;
                let mut execution = Execution::new(&plan, tables, run);
                execution.explain()?;
                Reply::of(execution.outcome)
            }
            Self::Analyse { query } => execute(&query, &|execution| {
                execution.analyse()?;
                Reply::of(&execution.outcome)
            }),
            Self::Collect { query, int64_as_double, most_bytes } => execute(&query, &|execution| {
                results::collect(execution, int64_as_double, most_bytes)
            }),
            Self::Preview { query, int64_as_double, n } => results::preview(
                &mut Execution::new(&Plan::with_settings(&query, &run.settings)?, tables, run),
                int64_as_double,
                n,
            ),
            Self::Pieces { query, int64_as_double, most_bytes, most_rows } => {
                execute(&query, &|execution| {
                    results::pieces(execution, int64_as_double, most_bytes, most_rows)
                })
            }
            Self::Sink { query, path, overwrite, format } => {
                execute(&query, &|execution| sinks::sink(execution, &path, overwrite, &format))
            }
            Self::KeepFolder {} => sinks::keep_folder(run),
            Self::Stream { query, r_metadata } => {
                execute(&query, &|execution| results::stream(execution, r_metadata.as_deref()))
            }
            Self::PlanPartitions { query, n, theta, int64_as_double } => {
                let plan = Plan::with_settings(&query, &run.settings)?;
                partitions::plan(&mut Execution::new(&plan, tables, run), n, theta, int64_as_double)
            }
            Self::Task { query, task } => {
                let report = task.run(&query, run);
                run.clean_up();
                Reply::of(report?)
            }
            Self::Cluster(action) => action.serve(tables, run),
        }
    }
}
