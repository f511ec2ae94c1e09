//! Merging the batches that [`select`](super::select) chooses, each in a commit of its own.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::commit::commit;
use super::folder::{Folder, Version};
use super::info::info;
use super::manifest::{Entry, Manifest};
use super::open::source;
use super::select::{BATCH_FULL_FILES, ReclusterWork, Selector};
use super::sequence::replace;
use super::stage::Staging;
use crate::base::{Error, Result, Run};
use crate::plan::{Plan, Query, Source, Step};
use crate::run::{Execution, Tables};

/// Routine maintenance merges this many batches, and as many again for each batch's worth of
/// rows at level 0.
const ROUTINE_BATCHES: u64 = 4;
/// A run gives up when this many batches in a row have lost to other writers.
const MOST_ROLLBACKS: u64 = 10;

/// What a run did.
#[derive(Debug, Default, Serialize)]
pub struct Reclustered {
    /// The average depth of the row groups at the start.
    pub depth_before: f64,
    /// And at the end.
    pub depth_after: f64,
    /// The size of the files that were committed.
    pub bytes_written: u64,
    /// Batches that were committed.
    pub batches: u64,
    /// Batches that were thrown away, because another writer changed their files first.
    pub rolled_back: u64,
}

/// Merges overlapping files until the average depth is at most `target`. At 1, the table ends as
/// one sorted run.
pub fn recluster(
    path: &Path,
    target: f64,
    max_batches: u64,
    run: &Arc<Run>,
) -> Result<Reclustered> {
    let folder = Folder::to_change(path, run)?;
    let depth_of = |manifest: &Manifest| -> Result<f64> {
        let source = source(&folder, manifest, &manifest.files, run)?;
        Ok(info(&source, &manifest.by[0], run)?.0.average_depth.max(1.0))
    };
    let start = folder.latest(run)?;
    let depth_before = depth_of(&start.manifest)?;
    let top = start.manifest.files.iter().map(|file| file.level).max().unwrap_or(0);
    let choose = |manifest: &Manifest, selector: Selector| {
        let will_do = target > 1.0 && depth_of(manifest)? <= target;
        Ok(if will_do { None } else { selector.towards(target) })
    };
    let report = work_through(&folder, start, max_batches, top.saturating_add(1), choose, run)?;
    let depth_after = depth_of(&folder.latest(run)?.manifest)?;
    Ok(Reclustered { depth_before, depth_after, ..report })
}

/// Keeps each level shallow, for a bounded amount of work.
pub fn maintain(path: &Path, run: &Arc<Run>) -> Result<()> {
    let folder = Folder::to_change(path, run)?;
    let start = folder.latest(run)?;
    let Manifest { files, file_rows, .. } = &start.manifest;
    let new: u64 = files.iter().filter(|file| file.level == 0).map(|file| file.rows).sum();
    let max_batches = ROUTINE_BATCHES * (1 + new / (*file_rows).max(1) as u64 / BATCH_FULL_FILES);
    let choose = |_: &Manifest, selector: Selector| Ok(selector.routine());
    work_through(&folder, start, max_batches, u32::MAX, choose, run).map(drop)
}

/// Does what `choose` picks in each latest version, writing to no level above `highest`.
fn work_through(
    folder: &Folder,
    mut version: Version,
    max_batches: u64,
    highest: u32,
    choose: impl Fn(&Manifest, Selector) -> Result<Option<ReclusterWork>>,
    run: &Arc<Run>,
) -> Result<Reclustered> {
    let (first, mut report, mut losses) = (version.manifest.version, Reclustered::default(), 0);
    while report.batches < max_batches {
        let manifest = &version.manifest;
        let pick =
            |files: Vec<usize>| Vec::from_iter(files.iter().map(|&at| manifest.files[at].clone()));
        match choose(manifest, Selector::new(&manifest.files, manifest.file_rows, first))? {
            None => break,
            Some(ReclusterWork::Promote(files)) => promote(folder, manifest, &pick(files), run)?,
            Some(ReclusterWork::Merge(files)) => {
                let written = merge(folder, manifest, &pick(files), highest, run)?;
                report.bytes_written += written.unwrap_or(0);
                report.batches += u64::from(written.is_some());
                report.rolled_back += u64::from(written.is_none());
                losses = if written.is_some() { 0 } else { losses + 1 };
            }
        }
        if losses == MOST_ROLLBACKS {
            let message = "Reclustering stopped early: other writers kept changing its files.";
            run.report.warn("contention", message);
            break;
        }
        version = folder.latest(run)?;
    }
    Ok(report)
}

fn promote(folder: &Folder, manifest: &Manifest, files: &[Entry], run: &Run) -> Result<()> {
    let change = |next: &mut Manifest| {
        let unchanged = next.files.iter_mut().filter(|file| files.contains(file));
        Ok(unchanged.map(|file| file.level = file.level.saturating_add(1)).count() > 0)
    };
    commit(folder, "promote", &Staging::new(folder, manifest.version + 1, run)?, run, change)
        .map(drop)
}

/// Gives the bytes written, or `None` if another writer changed the inputs meanwhile.
pub(super) fn merge(
    folder: &Folder,
    manifest: &Manifest,
    inputs: &[Entry],
    highest: u32,
    run: &Arc<Run>,
) -> Result<Option<u64>> {
    let source = source(folder, manifest, inputs, run)?;
    let (rows, steps) = (source.rows, vec![Step::Cluster { by: manifest.by.clone() }]);
    let plan = Plan::new(&Query { source: Source::Parquet(Arc::new(source)), steps })?;
    let staging = Staging::new(folder, manifest.version + 1, run)?;
    let mut outputs =
        staging.write_query(&mut Execution::new(&plan, &Tables::new(), run), manifest, Ok)?;
    if outputs.iter().map(|file| file.rows).sum::<u64>() != rows {
        return Err(Error::internal("a merge changed the number of rows"));
    }
    // Files of one level go up to the next, and files of several join the highest.
    let up = inputs.iter().map(|file| file.level.saturating_add(1)).min().unwrap_or(1).min(highest);
    let level = inputs.iter().map(|file| file.level).fold(up, u32::max);
    let appended = inputs.iter().map(|file| file.appended).max().unwrap_or(0);
    for file in &mut outputs {
        (file.level, file.appended) = (level, appended);
    }
    let change = |next: &mut Manifest| Ok(replace(&mut next.files, inputs, &outputs));
    let is_committed = commit(folder, "recluster", &staging, run, change)?;
    Ok(is_committed.then(|| outputs.iter().map(|file| file.bytes).sum()))
}
