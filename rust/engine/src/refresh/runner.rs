//! Where a refresh runs its queries, and keeps the files that they make.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use super::fingerprint::digest_of_ends;
use super::late::LateWatch;
use super::outlets::{Outlet, OutletRows, fill_outlets};
use super::record::{Segment, StateFile};
use crate::base::{Error, Kind, Result, Run, make_private};
use crate::clustered::{HELD, Manifest, Staging, Totals, held_table};
use crate::plan::{Plan, Query, Source};
use crate::run::{Execution, Outcome, Tables, coalesce};
use crate::scan::FileRef;
use crate::types::Schema;
use crate::write::rename;

/// Each task ends a file, so none has fewer rows than this.
const LEAST_TASK_ROWS: u64 = 1 << 17;

pub struct Runner<'a> {
    pub tables: &'a Tables,
    pub run: &'a Arc<Run>,
    pub staging: &'a Staging,
    pub states: PathBuf,
    /// The result's next version, as far as it is known.
    pub manifest: Manifest,
    pub totals: Totals,
    /// The strategies and steps of the queries so far.
    pub outcome: Outcome,
    /// The folders of those queries' files.
    pub scratch: Vec<TempDir>,
}

impl Runner<'_> {
    /// Runs a query into outlets. It gives nothing if `watch` finds a late row.
    pub fn run(
        &mut self,
        query: &Query,
        outlets: &[Outlet],
        watch: &LateWatch,
    ) -> Result<Option<Vec<OutletRows>>> {
        let (plan, run) = (Plan::with_settings(query, &self.run.settings)?, self.run);
        let tasks = (plan.root.source_rows() / LEAST_TASK_ROWS) as usize;
        let mut execution = Execution::new(&plan, self.tables, run);
        let written = execution.consume(|parts, _| {
            *watch.found() = None;
            let parts = coalesce(parts, tasks.clamp(1, run.settings.threads));
            let folder = self.staging.scratch()?;
            Ok((fill_outlets(parts, &plan.schema, outlets, watch, folder.path(), run)?, folder))
        });
        let is_late = watch.found().is_some();
        let (written, folder) = match written {
            Ok(_) if is_late => return Ok(None),
            Err(error) if is_late && error.kind == Kind::Value => {
                // The keys that were found before a failure may not be all.
                *watch.found() = Some(None);
                return Ok(None);
            }
            other => other?,
        };
        self.totals.add(&run.report);
        self.outcome.strategy.extend(execution.outcome.strategy);
        self.scratch.push(folder);
        Ok(Some(written))
    }

    /// Runs a query in which no row can be late into one outlet.
    pub fn run_into(&mut self, query: &Query, outlet: Outlet) -> Result<OutletRows> {
        let all = self.run(query, &[outlet], &LateWatch::default())?;
        Ok(all.and_then(|mut all| all.pop()).unwrap_or_default())
    }

    /// Files that this refresh, or an earlier one, wrote with these columns.
    fn table(&self, files: Vec<FileRef>, schema: &Schema) -> Result<Query> {
        if files.is_empty() {
            return Ok(Query::of(Source::Empty(schema.clone())));
        }
        Ok(Query::of(held_table(files, schema, self.run)?))
    }

    pub fn table_of(&self, written: &OutletRows, schema: &Schema) -> Result<Query> {
        let files = written.files.iter().map(|path| FileRef::of(path));
        self.table(files.collect::<Result<_>>()?, schema)
    }

    /// Moves a table's files among the states.
    pub fn save(&self, written: &OutletRows) -> Result<Vec<StateFile>> {
        let save = |from: &PathBuf| {
            let name =
                Path::new(&self.staging.new_name()).with_extension(HELD).display().to_string();
            let path = self.states.join(&name);
            // States hold what the result may not show, such as the identifiers behind a count.
            let _ = make_private(from);
            rename(from, &path).map_err(|cause| Error::io("write to", &path, cause))?;
            let file = FileRef::of(&path)?;
            Ok(StateFile { name, bytes: file.bytes, ends: digest_of_ends(&file, self.run)? })
        };
        written.files.iter().map(save).collect()
    }

    pub fn saved<'f>(
        &self,
        files: impl IntoIterator<Item = &'f StateFile>,
        schema: &Schema,
    ) -> Result<Query> {
        let open = |saved: &StateFile| {
            let file = FileRef::of(&self.states.join(&saved.name))?;
            if digest_of_ends(&file, self.run)? != saved.ends {
                let message = format!("'{}' is damaged.", file.path.display());
                return Err(Error::new(Kind::Corrupt, message).file(&file.path));
            }
            Ok(file)
        };
        self.table(files.into_iter().map(open).collect::<Result<_>>()?, schema)
    }

    /// One of the tables of these segments.
    pub fn state(&self, segments: &[Segment], table: usize, schema: &Schema) -> Result<Query> {
        self.saved(segments.iter().flat_map(|segment| &segment.tables[table]), schema)
    }
}
