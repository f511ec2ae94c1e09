//! A query's rows into files, and a folder for those that last as long as R needs them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatchIterator;
use serde::Deserialize;

use super::Reply;
use crate::base::{Part, Result, Run};
use crate::plan::Plan;
use crate::run::{Execution, SinkTarget, coalesce};
use crate::write::{CsvSink, CsvStyle, Destination, Layout, OutputShape, PartitionedSink};
use crate::write::{SortedBy, WriteOptions, write_joined, write_parts};

/// What a sink writes.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum SinkFormat {
    Parquet(WriteOptions),
    Partitioned { by: Vec<String>, options: WriteOptions },
    Csv(CsvStyle),
}

/// The result's order, as far as its own columns show it.
fn sorted_by(plan: &Plan) -> Vec<SortedBy> {
    let shown = plan.root.order().iter().map_while(|key| {
        let column = plan.columns.iter().position(|column| *column == key.column)?;
        Some(SortedBy { column, descending: key.descending })
    });
    shown.collect()
}

/// Several tasks for each thread even out their lengths.
fn as_tasks(parts: Vec<Part>, run: &Run) -> Vec<Part> {
    let threads = run.settings.threads;
    coalesce(parts, if threads == 1 { 1 } else { 4 * threads })
}

/// For one file, in which what a task makes may have to wait for the tasks before it.
fn as_short_tasks(parts: Vec<Part>, run: &Run) -> Vec<Part> {
    let threads = run.settings.threads;
    coalesce(parts, if threads == 1 { 1 } else { 32.max(4 * threads) })
}

/// Runs a query into parquet, and gives the output's files.
fn write_query(
    execution: &mut Execution,
    to: Destination,
    options: &WriteOptions,
) -> Result<Vec<PathBuf>> {
    let (sorted, staging, run) = (sorted_by(execution.plan), to.staging(), execution.run);
    let layout = Layout::new(&execution.plan.schema, &sorted, options)?;
    let output = SinkTarget { folder: staging.into(), sorted, options: options.clone() };
    let files = execution.write(&output, |parts| match to.shape() {
        OutputShape::ParquetFile => write_joined(as_short_tasks(parts, run), &layout, staging, run),
        _ => Ok(write_parts(as_tasks(parts, run), &layout, staging, run)?.concat()),
    });
    let files = files.map_err(|it| to.claim(it))?;
    to.commit(files, &layout, run)
}

/// Runs a query into `path`, and gives the paths that a scan of the result should name.
pub fn sink(
    execution: &mut Execution,
    path: &Path,
    overwrite: bool,
    format: &SinkFormat,
) -> Result<Reply> {
    let (plan, run) = (execution.plan, execution.run);
    let inputs = plan.root.sources().into_iter().flat_map(|source| source.files());
    let inputs: Vec<_> = inputs.map(|file| file.stored_at().to_owned()).collect();
    match format {
        SinkFormat::Parquet(options) => {
            let to = Destination::prepare(path, overwrite, &inputs)?;
            return Reply::of(write_query(execution, to, options)?);
        }
        SinkFormat::Partitioned { by, options } => {
            let sink = PartitionedSink::new(&plan.schema, by, &sorted_by(plan), options, run)?;
            let to = Destination::prepare_as(OutputShape::Partitions, path, overwrite, &inputs)?;
            // Each task makes a file in every folder that it has rows for.
            let write = |parts, _| sink.write(coalesce(parts, run.settings.threads), to.staging());
            sink.commit(execution.consume(write).map_err(|it| to.claim(it))?, to)?;
        }
        SinkFormat::Csv(style) => {
            let sink = CsvSink::new(&plan.schema, style, run)?;
            let to = Destination::prepare_as(OutputShape::TextFile, path, overwrite, &inputs)?;
            let write = |parts, _| sink.write(as_tasks(parts, run), to.staging());
            sink.commit(&execution.consume(write).map_err(|it| to.claim(it))?, to)?;
        }
    }
    Reply::of([path])
}

/// The run's scratch folder, with a stream of no rows that keeps it until R releases the stream.
/// If R is killed first, a later run sweeps the folder as it does spill.
pub fn keep_folder(run: &Run) -> Result<Reply> {
    let folder = run.scratch()?;
    let reply = Reply::of(folder.path())?;
    let keeper = std::iter::from_fn(move || {
        let _kept = &folder;
        None
    });
    let stream = RecordBatchIterator::new(keeper, Arc::new(arrow_schema::Schema::empty()));
    Ok(Reply { stream: Some(Box::new(stream)), ..reply })
}
