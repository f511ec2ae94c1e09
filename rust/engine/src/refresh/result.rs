//! The folder of a refreshed result: making it, knowing it again, and committing to it.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::choose::{Decision, LastRefresh, RefreshMode, STATES_LOST, SurveyedQuery};
use super::intact::{digests, is_intact, note_stamps};
use super::record::{RefreshRecord, states_folder, sweep};
use super::runner::Runner;
use crate::base::{Error, Kind, Result, Run, close_to_strangers};
use crate::clustered::{self, Folder, Lock, Manifest, RefreshNote, Removal, Staging};
use crate::plan::{Plan, Query, Source};
use crate::run::{Outcome, Tables};
use crate::scan::{FileRef, would_find};
use crate::write::WriteOptions;

/// The newest format of the folder that is understood, and the one that is written.
const FORMAT: u64 = 1;

/// What a refresh did.
#[derive(Serialize)]
pub struct Refreshed {
    mode: RefreshMode,
    /// Why it was no cheaper, as a sentence.
    reason: String,
    /// The strategies of its queries.
    #[serde(skip)]
    pub outcome: Outcome,
}

struct RefreshJob<'a> {
    plan: &'a Plan,
    options: WriteOptions,
    tables: &'a Tables,
    run: &'a Arc<Run>,
}

fn not_ours(path: &Path) -> Error {
    let message =
        format!("'{}' already exists, and `refresh_parquet()` didn't make it.", path.display());
    Error::new(Kind::Exists, message)
        .hint("Write to another path, or remove it yourself.")
        .file(path)
}

/// Makes the folder at `path` hold the result of a query.
pub fn refresh(
    query: &Query,
    path: &Path,
    options: WriteOptions,
    tables: &Tables,
    run: &Arc<Run>,
) -> Result<Refreshed> {
    let plan =
        Plan::divisible(query.unshared().as_ref().unwrap_or(query), run.settings.large_rows)?;
    let (job, folder) = (RefreshJob { plan: &plan, options, tables, run }, Folder::at(path)?);
    if !folder.records.is_dir() {
        let first = |folder: &Folder| {
            job.check_inputs(&Folder::at(path)?)?;
            let _lock = Lock::take(folder, run)?;
            let refreshed = job.commit(folder, None, Err("this is the first refresh"))?;
            let _ = note_stamps(folder, &job.latest(folder)?.0, &states_folder(folder), run);
            Ok(refreshed)
        };
        match clustered::build_beside(path, not_ours(path), run, first) {
            // A rival made it meanwhile.
            Err(error) if error.kind == Kind::Exists && folder.records.is_dir() => {}
            other => return other,
        }
    }
    job.check_inputs(&folder)?;
    // Nothing is written in a folder until it is known to be ours.
    job.latest(&folder)?;
    // Refreshes take turns, since each removes the states that it has no use for.
    let lock = Lock::take(&folder, run)?;
    let (before, is_readable) = job.latest(&folder)?;
    clustered::settle(&folder, &before, run);
    let digest = before.refresh.as_ref().map_or("", |note| &note.record);
    let states = states_folder(&folder);
    let earlier = match RefreshRecord::read(&states, digest) {
        _ if !is_readable => Err("the result's manifest is missing or damaged"),
        // Another version's digests mean nothing here, and its run is full in any case.
        Some(record)
            if record.engine == env!("CARGO_PKG_VERSION")
                && !is_intact(&folder, &before, &record.result, &states, run)? =>
        {
            Err("a file of the result is missing or damaged")
        }
        Some(record) => Ok((record, &before.files[..])),
        None => Err(STATES_LOST),
    };
    let refreshed = job.commit(&folder, Some(&before), earlier);
    if let Ok((latest, true)) = job.latest(&folder) {
        sweep(&states, latest.refresh.as_ref().map_or("", |note| &note.record));
        if refreshed.is_ok() {
            // Without them, the next refresh reads the result through.
            let _ = note_stamps(&folder, &latest, &states, run);
        }
    }
    drop(lock);
    let refreshed = refreshed?;
    if let Err(cause) = clustered::vacuum(path, 1, run) {
        run.report
            .warn("maintenance", format!("The result is right, but old files are left. {cause}"));
    }
    Ok(refreshed)
}

impl RefreshJob<'_> {
    fn check_inputs(&self, folder: &Folder) -> Result<()> {
        let real = |path: &Path| fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let root = real(&folder.root);
        let is_own = |file: &FileRef| {
            file.stored_at().parent().is_some_and(|it| real(it).starts_with(&root))
        };
        let part = folder.root.join("part-000001-000000000000-0000.parquet");
        let reads_result = |source: &&Source| {
            let mut searches = source.format().into_iter().flat_map(|it| it.searches());
            source.files().iter().any(is_own) || searches.any(|it| would_find(it, &part))
        };
        if !self.plan.root.sources().iter().any(reads_result) {
            return Ok(());
        }
        let root = folder.root.display();
        let message = format!("Can't refresh '{root}': the query would read its own result.");
        Err(Error::new(Kind::Argument, message)
            .hint("Keep the result outside the folders that the query reads.")
            .file(&folder.root))
    }

    /// The latest version, and whether it could be read. If not, it stands for whatever is there.
    fn latest(&self, folder: &Folder) -> Result<(Manifest, bool)> {
        match folder.latest(self.run).map(|version| version.manifest) {
            Ok(manifest) => match manifest.refresh.as_ref().map(|note| note.format_version) {
                None => Err(not_ours(&folder.root)),
                Some(format) if format > FORMAT => {
                    let root = folder.root.display();
                    let message = format!(
                        "'{root}' has format version {format}, and this keyplyr knows only version {FORMAT}."
                    );
                    Err(Error::new(Kind::Unsupported, message)
                        .hint("Install a newer version of keyplyr to refresh it.")
                        .file(&folder.root))
                }
                Some(_) => Ok((manifest, true)),
            },
            Err(error) if error.kind == Kind::Corrupt && states_folder(folder).is_dir() => {
                let unknown =
                    Manifest::new("refresh", Vec::new(), Vec::new(), WriteOptions::default());
                let (version, retired) = (folder.last_number()?, folder.own_files());
                Ok((Manifest { version, retired, ..unknown }, false))
            }
            Err(error) => Err(error),
        }
    }

    /// Does the work, and makes the commit if there is anything new to tell.
    fn commit(
        &self,
        folder: &Folder,
        before: Option<&Manifest>,
        earlier: LastRefresh,
    ) -> Result<Refreshed> {
        let Self { plan, ref options, tables, run } = *self;
        let known = earlier.as_ref().map(|(record, _)| record.result.clone()).unwrap_or_default();
        let surveyed = SurveyedQuery::new(plan, options, earlier, tables, run)?;
        let current = match surveyed.current() {
            Some((decision, true)) => return Ok(reported(&decision, Outcome::default())),
            other => other.map(|(decision, _)| decision),
        };
        let (version, states) = (before.map_or(0, |it| it.version) + 1, states_folder(folder));
        fs::create_dir_all(&states).map_err(|cause| Error::io("write to", &states, cause))?;
        let _ = close_to_strangers(&states);
        let staging = Staging::new(folder, version, run)?;
        let manifest = Manifest::new("refresh", Vec::new(), plan.schema.clone(), options.clone());
        let manifest = staging.with_stored_types(manifest, run)?;
        let (totals, outcome, scratch) = Default::default();
        let mut runner =
            Runner { tables, run, staging: &staging, states, manifest, totals, outcome, scratch };
        let decision = match current.zip(before) {
            Some((decision, before)) => {
                runner.manifest.by.clone_from(&before.by);
                decision
            }
            None => surveyed.run(&mut runner)?,
        };
        let refreshed = reported(&decision, runner.outcome);

        let (mut progress, key) =
            (decision.progress, surveyed.program.iter().find_map(|it| it.rerun_by.as_ref()));
        if let Some((condition, before)) = key.and_then(|key| progress.rerun.test(key)).zip(before)
        {
            let mut removal = Removal::new(&condition);
            removal.examine(folder, before, &progress.kept, &staging, run)?;
            removal.apply(&mut progress.kept);
        }
        let mut files = [progress.kept, progress.new].concat();
        if files.is_empty() {
            files.push(staging.write_empty(&runner.manifest)?);
        }
        let (checkpoints, result) = (progress.checkpoints, digests(&files, &known, &staging, run)?);
        let record = RefreshRecord { checkpoints, result, ..surveyed.record.clone() };
        let mode = serde_json::to_value(refreshed.mode).map_err(Error::internal)?;
        let (mode, reason) = (mode.as_str().unwrap_or_default().into(), refreshed.reason.clone());
        let record = record.write(&runner.states)?;
        let refresh = Some(RefreshNote { format_version: FORMAT, mode, reason, record });
        let retired = before.map(|it| it.retired.clone()).unwrap_or_default();
        let next = Manifest { version, refresh, files, retired, ..runner.manifest };
        run.check()?;
        clustered::publish(folder, before, next, &staging, run)?;
        runner.totals.put_in(&run.report);
        run.report.rows_out.set(progress.rows_out);
        Ok(refreshed)
    }
}

fn reported(decision: &Decision, outcome: Outcome) -> Refreshed {
    let mut letters = decision.reason.chars();
    let first: String = letters.next().into_iter().flat_map(char::to_uppercase).collect();
    let reason = format!("{first}{}.", letters.as_str());
    Refreshed { mode: decision.mode, reason, outcome }
}
