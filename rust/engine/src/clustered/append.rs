//! Adding rows to a table, perhaps in place of others.

use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_schema::DataType;

use super::commit::commit;
use super::delete::Removal;
use super::fit::{Misfits, add_levels, check_columns, fit_batch, may_be_empty, may_fit, spelt_as};
use super::folder::Folder;
use super::manifest::{Entry, Manifest};
use super::open::source;
use super::stage::Staging;
use super::totals::Totals;
use super::widen::{Labels, is_vacant, wider_type};
use crate::base::{Batch, Error, Kind, Result, Run};
use crate::expr::Expr;
use crate::plan::{Plan, Query, Step};
use crate::run::{Execution, Outcome, Tables};
use crate::types::{Column, Schema, position};

/// Adds a query's rows to the table, at level 0. The same commit deletes the rows that were there
/// and meet `replace`, and rewrites every file if a column has to widen.
pub fn append(
    query: Query,
    path: &Path,
    replace: Option<&Expr>,
    labels: &[Labels],
    tables: &Tables,
    run: &Arc<Run>,
) -> Result<Outcome> {
    let folder = Folder::to_change(path, run)?;
    let job = Append { folder, path, replace, labels, tables, run };
    loop {
        if let Some(outcome) = job.attempt(query.clone())? {
            return Ok(outcome);
        }
    }
}

struct Append<'a> {
    folder: Folder,
    path: &'a Path,
    replace: Option<&'a Expr>,
    labels: &'a [Labels],
    tables: &'a Tables,
    run: &'a Arc<Run>,
}

fn is_stored_alike(a: &[Column], b: &[Column]) -> bool {
    a.iter().map(|it| &it.ty.data).eq(b.iter().map(|it| &it.ty.data))
}

impl Append<'_> {
    /// Gives nothing if a rival changed the table's types meanwhile.
    fn attempt(&self, mut query: Query) -> Result<Option<Outcome>> {
        let Self { ref folder, path, replace, labels, tables, run } = *self;
        let version = folder.latest(run)?;
        let before = &version.manifest;
        // A table that has lost a file is refused now, and not once the rows are in it.
        source(folder, before, &before.files, run)?;
        let mut given = Plan::new(&query)?.schema;
        let from = given.iter().map(|column| column.name.clone()).collect();
        query.steps.push(Step::Select { names: spelt_as(&mut given, &before.columns), from });
        let from_files = query.source.format().is_some();
        let mut manifest = before.clone();
        self.widen(&mut manifest, before, &given, |_, column, new| {
            // R's bare NA is logical, which says nothing of the values to come.
            let is_bare = column.ty.data == DataType::Boolean && new.ty.data != DataType::Boolean;
            Ok(!may_be_empty(&new.ty, from_files)
                && (!may_fit(&new.ty, column, run)
                    || is_bare && is_vacant(folder, before, &column.name, run)?))
        })?;
        check_columns(&given, from_files, &manifest.columns, path, run)?;
        add_levels(&mut manifest.columns, &given)?;
        let names: Vec<_> = manifest.columns.iter().map(|column| column.name.clone()).collect();
        query.steps.push(Step::Select { names: names.clone(), from: names });
        let staging = Staging::new(folder, manifest.version + 1, run)?;
        // Only the rows can show that a double has fractions, or an integer is large.
        let (files, outcome) = loop {
            if !is_stored_alike(&manifest.columns, &before.columns) {
                manifest = staging.with_stored_types(manifest, run)?;
            }
            if Labels::apply(labels, &mut manifest.columns, &before.columns) {
                // This key would give the arrow package the labels as they were.
                manifest.metadata.remove("r");
            }
            let (rows, misfits) = (query.clone(), Misfits::default());
            match write_sorted(rows, &manifest, replace, &misfits, &staging, tables, run) {
                Ok(written) => break written,
                Err(error) => {
                    let is_misfit = |at: usize, column: &Column, _: &Column| {
                        Ok(misfits.has(at) && column.ty.data == before.columns[at].ty.data)
                    };
                    if !self.widen(&mut manifest, before, &given, is_misfit)? {
                        return Err(error);
                    }
                }
            }
        };
        let before = before.clone();
        drop(version);
        Ok(self.commit(&before, &manifest, &files, &staging)?.then_some(outcome))
    }

    /// Widens the columns for which `is_due`, given their place and the new rows' column. Returns
    /// whether any changed.
    fn widen(
        &self,
        manifest: &mut Manifest,
        before: &Manifest,
        given: &[Column],
        is_due: impl Fn(usize, &Column, &Column) -> Result<bool>,
    ) -> Result<bool> {
        let mut has_widened = false;
        for (at, column) in manifest.columns.iter_mut().enumerate() {
            if let Ok(new) = position(given, &column.name).map(|at| &given[at])
                && is_due(at, column, new)?
                && let Some(ty) = wider_type(&self.folder, before, column, &new.ty, self.run)?
                && ty.data != column.ty.data
            {
                (column.ty, has_widened) = (ty, true);
            }
        }
        Ok(has_widened)
    }

    /// The version `latest` with the columns that this append makes of those it had `before`, unless
    /// a rival has changed their types.
    fn rebased(
        &self,
        latest: &Manifest,
        before: &Manifest,
        ours: &Manifest,
    ) -> Result<Option<Manifest>> {
        // The folder may hold another table by now.
        let names = |columns: &Schema| Vec::from_iter(columns.iter().map(|it| it.name.clone()));
        if (&latest.by, names(&latest.columns)) != (&before.by, names(&before.columns))
            || latest.refresh.is_some()
        {
            let message = format!("'{}' was replaced during the append.", self.path.display());
            return Err(Error::new(Kind::Changed, message).file(self.path));
        }
        if !is_stored_alike(&latest.columns, &before.columns) {
            return Ok(None);
        }
        let mut next = latest.clone();
        for ((column, was), now) in next.columns.iter_mut().zip(&before.columns).zip(&ours.columns)
        {
            if now.ty.data != was.ty.data {
                column.ty = now.ty.clone();
            } else if now.ty.attributes != was.ty.attributes {
                column.ty.attributes.clone_from(&now.ty.attributes);
            }
        }
        next.metadata.retain(|key, _| ours.metadata.contains_key(key));
        add_levels(&mut next.columns, &ours.columns)?;
        Ok(Some(next))
    }

    /// Returns false, and changes nothing, if a rival has changed the table's types.
    fn commit(
        &self,
        before: &Manifest,
        ours: &Manifest,
        files: &[Entry],
        staging: &Staging,
    ) -> Result<bool> {
        let Self { ref folder, replace, run, .. } = *self;
        // The run's counts and warnings are to be those of the new rows.
        let mut told = Totals::default();
        told.add(&run.report);
        let widens = !files.is_empty() && !is_stored_alike(&ours.columns, &before.columns);
        let ours = if files.is_empty() { before } else { ours };
        let no_rows = Expr::logical(Some(false));
        let mut removal = (widens || replace.is_some())
            .then(|| Removal::new(replace.unwrap_or(&no_rows)).rewriting_all(widens));
        let operation = if replace.is_some() { "replace" } else { "append" };
        let mut is_done = false;
        while !is_done {
            let version = folder.latest(run)?;
            let Some(wide) = self.rebased(&version.manifest, before, ours)? else {
                return Ok(false);
            };
            if let Some(removal) = &mut removal {
                removal.examine(folder, &wide, &wide.files, staging, run)?;
            }
            commit(folder, operation, staging, run, |next| {
                let Some(wide) = self.rebased(next, before, ours)? else { return Ok(false) };
                *next = wide;
                // A rival's rows must go too, or two runs at once would both be in the table.
                is_done = removal.as_ref().is_none_or(|it| it.has_examined(&next.files));
                let deleted = removal.as_ref().map_or(0, |it| it.apply(&mut next.files));
                let appended = next.version;
                next.files.extend(files.iter().map(|file| Entry { appended, ..file.clone() }));
                Ok(is_done && (deleted > 0 || !files.is_empty()))
            })?;
        }
        if removal.is_some() {
            told.put_in(&run.report);
        }
        Ok(true)
    }
}

/// Sorts and stages the rows of a query that has the table's columns, in the table's order. Each
/// must meet `condition`.
pub(super) fn write_sorted(
    mut query: Query,
    manifest: &Manifest,
    condition: Option<&Expr>,
    misfits: &Misfits,
    staging: &Staging,
    tables: &Tables,
    run: &Arc<Run>,
) -> Result<(Vec<Entry>, Outcome)> {
    query.steps.push(Step::Cluster { by: manifest.by.clone() });
    let plan = Plan::new(&query)?;
    let (given, wanted, shared) = (plan.schema.clone(), manifest.columns.clone(), run.clone());
    let test = Arc::new(condition.map(|it| it.bind(&wanted)).transpose()?);
    let misfits = misfits.clone();
    let fit = move |batch: Batch| {
        let batch = fit_batch(&batch, &given, &wanted, &shared)
            .inspect_err(|_| misfits.find(&batch, &given, &wanted, &shared))?;
        match &*test {
            Some(test) if test.eval(&batch, &shared)?.as_boolean().true_count() < batch.rows => {
                Err(Error::new(Kind::Value, "A new row doesn't meet the condition `replace`.")
                    .hint("Running the same append again would add that row twice.")
                    .hint("Widen the condition, or `filter()` the new rows by it."))
            }
            _ => Ok(batch),
        }
    };
    let mut execution = Execution::new(&plan, tables, run);
    let files = staging.write_query(&mut execution, manifest, fit)?;
    Ok((files, execution.outcome))
}
