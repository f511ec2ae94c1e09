//! Deleting rows, by rewriting just the files that hold them.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use arrow_array::BooleanArray;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;

use super::commit::commit;
use super::folder::Folder;
use super::manifest::{Entry, Manifest};
use super::open::source;
use super::stage::Staging;
use crate::base::{Batch, Error, Part, Result, Run, Stream, chain, no_rows};
use crate::expr::Expr;
use crate::plan::{Plan, Query, Source, Step};
use crate::run::{Execution, Tables};
use crate::scan::{IndexedTable, ROW_BITS};

/// What a delete makes of one file.
struct Rewrite {
    deleted: u64,
    left: Vec<Entry>,
}

/// Rows on their way out of a table. It outlasts attempts to commit, so that a rival's commit
/// costs only the files that it made.
pub struct Removal<'a> {
    condition: &'a Expr,
    rewrites_all: bool,
    /// By name, with a rewrite for each that has rows to delete.
    examined: HashMap<String, Option<Rewrite>>,
}

impl<'a> Removal<'a> {
    /// The removal of the rows for which `condition` is true.
    pub fn new(condition: &'a Expr) -> Self {
        Self { condition, rewrites_all: false, examined: HashMap::new() }
    }

    /// Has it rewrite even the files that lose no row, which gives them the manifest's types.
    pub fn rewriting_all(self, rewrites_all: bool) -> Self {
        Self { rewrites_all, ..self }
    }

    /// Stages what is left of each of these files, of a version that the caller keeps pinned.
    pub fn examine(
        &mut self,
        folder: &Folder,
        manifest: &Manifest,
        files: &[Entry],
        staging: &Staging,
        run: &Arc<Run>,
    ) -> Result<()> {
        let new = files.iter().filter(|file| !self.examined.contains_key(&file.name));
        let new: Vec<_> = new.cloned().collect();
        let rewrites = rewrite(folder, manifest, &new, self, staging, run)?;
        self.examined.extend(new.into_iter().map(|file| file.name).zip(rewrites));
        Ok(())
    }

    pub fn has_examined(&self, files: &[Entry]) -> bool {
        files.iter().all(|file| self.examined.contains_key(&file.name))
    }

    fn rewrite_of(&self, file: &Entry) -> Option<&Rewrite> {
        self.examined.get(&file.name)?.as_ref()
    }

    /// Puts what is left of each file in its place, and gives the number of rows deleted.
    pub fn apply(&self, files: &mut Vec<Entry>) -> u64 {
        let deleted = files.iter().filter_map(|file| self.rewrite_of(file)).map(|it| it.deleted);
        let deleted = deleted.sum();
        let successors = |file: &Entry| match self.rewrite_of(file) {
            None => vec![file.clone()],
            Some(Rewrite { left, .. }) => {
                let (level, appended) = (file.level, file.appended);
                left.iter().map(|it| Entry { level, appended, ..it.clone() }).collect()
            }
        };
        *files = files.iter().flat_map(successors).collect();
        deleted
    }
}

/// Deletes the rows for which `condition` is true, and gives their number.
pub fn delete(path: &Path, condition: &Expr, run: &Arc<Run>) -> Result<u64> {
    let folder = Folder::to_change(path, run)?;
    let staging = Staging::new(&folder, folder.latest(run)?.manifest.version + 1, run)?;
    let mut removal = Removal::new(condition);
    loop {
        let version = folder.latest(run)?;
        let files = &version.manifest.files;
        removal.examine(&folder, &version.manifest, files, &staging, run)?;
        let touched: Vec<_> = files.iter().filter(|it| removal.rewrite_of(it).is_some()).collect();
        let mut deleted = 0;
        let change = |next: &mut Manifest| {
            let live = next.names();
            if touched.iter().all(|file| live.contains(file.name.as_str())) {
                deleted = removal.apply(&mut next.files);
            }
            Ok(deleted > 0)
        };
        if touched.is_empty() || commit(&folder, "delete", &staging, run, change)? {
            return Ok(deleted);
        }
    }
}

/// How many rows match in each file that has any. It reads only what statistics allow to match.
fn count_matches(source: Source, condition: &Expr, run: &Arc<Run>) -> Result<BTreeMap<usize, u64>> {
    let name = String::from(".keyplyr_row");
    let steps = vec![
        Step::Filter { expr: condition.clone() },
        Step::Number { name: name.clone() },
        Step::Select { names: vec![name.clone()], from: vec![name] },
    ];
    let plan = Plan::new(&Query { source, steps })?;
    let found = Execution::new(&plan, &Tables::new(), run).consume(|parts, _| {
        run.parallel(parts, |_, part| {
            let mut counts = Vec::new();
            for batch in part()? {
                let batch = batch?;
                let numbers = batch.columns[0].as_primitive::<Int64Type>().values();
                let files = numbers.chunk_by(|a, b| a >> ROW_BITS == b >> ROW_BITS);
                counts.extend(files.map(|rows| ((rows[0] >> ROW_BITS) as usize, rows.len())));
            }
            Ok(counts)
        })
    })?;
    let mut counts = BTreeMap::new();
    for (file, rows) in found.into_iter().flatten() {
        *counts.entry(file).or_default() += rows as u64;
    }
    Ok(counts)
}

/// For each of `files`, its rewrite if it has rows to delete.
fn rewrite(
    folder: &Folder,
    manifest: &Manifest,
    files: &[Entry],
    &Removal { condition, rewrites_all, .. }: &Removal,
    staging: &Staging,
    run: &Arc<Run>,
) -> Result<Vec<Option<Rewrite>>> {
    let all = Source::Parquet(Arc::new(source(folder, manifest, files, run)?));
    let mut counts = count_matches(all, condition, run)?;
    for at in (0..files.len()).filter(|_| rewrites_all) {
        counts.entry(at).or_default();
    }
    let names: Vec<_> = manifest.columns.iter().map(|column| column.name.clone()).collect();
    let test = Arc::new(condition.bind(&manifest.columns)?);
    let survivors = |(&at, &deleted): (&usize, &u64)| -> Result<Part> {
        if deleted == files[at].rows {
            return Ok(Box::new(|| Ok(no_rows())));
        }
        let table = source(folder, manifest, &files[at..=at], run)?.open(&names, &[], run)?;
        let group = |(group, rows): (usize, usize)| -> Part {
            let (table, columns, rows) = (table.clone(), Vec::from_iter(0..names.len()), 0..rows);
            let batch_rows = run.settings.batch_rows;
            Box::new(move || table.read(group, &columns, &[rows], batch_rows))
        };
        let groups = table.groups().iter().map(|group| group.rows).enumerate().map(group).collect();
        let (test, run) = (test.clone(), run.clone());
        let keep = move |batch: Result<Batch>| {
            let batch = batch?;
            let matched = test.eval(&batch, &run)?;
            let mut kept = !matched.as_boolean().values();
            if let Some(known) = matched.nulls() {
                kept = &kept | &!known.inner();
            }
            batch.filter(&BooleanArray::new(kept, None))
        };
        Ok(Box::new(|| Ok(Box::new(chain(groups).map(keep)) as Stream)))
    };
    let written =
        staging.write(counts.iter().map(survivors).collect::<Result<_>>()?, manifest, run)?;
    let mut rewrites: Vec<_> = files.iter().map(|_| None).collect();
    for ((at, deleted), left) in counts.into_iter().zip(written) {
        if deleted + left.iter().map(|file| file.rows).sum::<u64>() != files[at].rows {
            return Err(Error::internal("a delete kept other rows than it counted"));
        }
        rewrites[at] = Some(Rewrite { deleted, left });
    }
    Ok(rewrites)
}
