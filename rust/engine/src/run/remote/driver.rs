//! The driver's side of a round: leaving the orders, asking R to run the tasks, and adding up.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::json;

use super::folder::SharedFolder;
use super::protocol::{FAILED, Failure, Files, Round, TaskReport, TaskResult};
use super::protocol::{counters, from_text, to_text};
use super::rounds::{Remote, TASKS_PER_WORKER};
use super::work::RoundEnd;
use crate::base::{Error, Kind, Result, Run};
use crate::expr::ZoneFiles;
use crate::order::SharedRows;
use crate::run::Tables;
use crate::run::attempt::Attempt;

impl Remote {
    pub(super) fn shared_folder(&mut self) -> Result<Arc<SharedFolder>> {
        if let Some(folder) = &self.folder {
            return Ok(folder.clone());
        }
        let folder = SharedFolder::create(&self.workers.folder)
            .map_err(|error| error.hint("Give `run_on()` another `shared_dir`."))?;
        Ok(self.folder.insert(Arc::new(folder)).clone())
    }

    /// Writes the tables in memory, in the batches that a scan of them gives.
    fn share_tables(&mut self, tables: &Tables, folder: &Path, run: &Run) -> Result<()> {
        let shared = &mut self.script.tables;
        for (at, (id, batches)) in tables.iter().enumerate().skip(shared.len()) {
            let rows = run.settings.batch_rows;
            let rows =
                batches.clone().into_iter().flat_map(move |it| it.chunks(rows)).map(|it| it.flat());
            let path = folder.join(format!("table-{at}"));
            shared.insert(id.clone(), SharedRows::write(Box::new(rows), None, path, run)?);
        }
        Ok(())
    }
}

impl Attempt<'_> {
    /// Has the workers run the `parts` of a stage's input, and gives their files if every task
    /// succeeded.
    pub(super) fn dispatch(
        &mut self,
        remote: &mut Remote,
        stage: usize,
        parts: usize,
        end: RoundEnd,
    ) -> Result<Files> {
        if parts == 0 {
            return Ok(Files::default());
        }
        let shared = remote.shared_folder()?;
        remote.share_tables(self.sources.tables(), &shared.path, self.run)?;
        let output = if let RoundEnd::Write(_, output) = end { Some(output) } else { None };
        let staged = output.map(|output| SharedFolder::create(&output.folder)).transpose()?;
        if let Some(query) = &remote.query {
            remote.script.zones = ZoneFiles::of(query, &self.run.settings)?;
        }
        let workers = remote.workers.clone();
        let tasks = parts.div_ceil(workers.threads).min(TASKS_PER_WORKER * workers.count);
        let round = Round {
            stage,
            workers,
            script: remote.script.clone(),
            parts,
            tasks,
            folder: staged.as_ref().unwrap_or(&shared).path.clone(),
            output: output.cloned(),
        };
        let orders = shared.path.join(format!("round-{stage}.json"));
        fs::write(&orders, to_text(&round)?).map_err(|it| Error::io("write to", &orders, it))?;

        let (folder, query) = (&shared.path, remote.query.take());
        let question = json!({ "folder": folder, "query": query, "round": orders, "tasks": tasks });
        let answer = self.run.mailbox.ask(question, || self.run.check())?;
        let texts: Vec<String> = serde_json::from_value(answer).map_err(Error::internal)?;
        if texts.len() != tasks {
            return Err(Error::internal("a round came back with another number of tasks"));
        }
        let reports = texts.iter().map(|text| from_text(text)).collect::<Result<Vec<_>>>()?;
        let mut files: Files =
            all_done(reports, &orders)?.into_iter().map(|done| self.add_up(done)).collect();
        if let Some(output) = output {
            for (at, file) in files.parquet.iter_mut().enumerate() {
                let kept = output.folder.join(format!("task-{at}.parquet"));
                crate::write::rename(file, &kept)
                    .map_err(|cause| Error::io("move", file, cause))?;
                *file = kept;
            }
        }
        Ok(files)
    }

    fn add_up(&mut self, done: TaskResult) -> Files {
        for (counter, count) in counters(&self.run.report).into_iter().zip(done.counts) {
            counter.add(count as usize);
        }
        for (stage, ties, missing_keys, ties_matter) in done.tallies {
            let tally = self.tally(stage);
            tally.ties.add(ties as usize);
            tally.missing_keys.add(missing_keys as usize);
            tally.ties_matter.fetch_or(ties_matter, Relaxed);
        }
        for notice in done.notices {
            self.run.report.notify(notice.severity, notice.class, notice.lines);
        }
        done.files
    }
}

/// The cause is reported, not the interruptions that it brought about.
fn all_done(reports: Vec<TaskReport>, orders: &Path) -> Result<Vec<TaskResult>> {
    let (mut done, mut was_stopped) = (Vec::new(), false);
    for report in reports {
        match report {
            Ok(task) => done.push(task),
            Err(failure) if failure.error.kind == Kind::Interrupted => was_stopped = true,
            Err(failure) => return Err(as_error(failure)),
        }
    }
    if !was_stopped {
        return Ok(done);
    }
    // The report of the attempt that failed may have been lost with its worker.
    let cause = fs::read_to_string(orders.with_extension(FAILED)).ok();
    let stopped = || Error::new(Kind::Worker, "A worker was stopped before its task was done.");
    Err(cause.and_then(|text| from_text(&text).ok()).map_or_else(stopped, as_error))
}

fn as_error(Failure { error, is_unseen }: Failure) -> Error {
    match error.file.as_deref().map(Path::new) {
        Some(path) if is_unseen && path.exists() => {
            Error::new(Kind::Worker, format!("A worker can't see '{}'.", path.display()))
                .hint("Every worker must see the input and the output at the driver's paths.")
                .file(path)
        }
        _ if error.setback.is_some() => error,
        _ => error.hint("This happened on a worker."),
    }
}
