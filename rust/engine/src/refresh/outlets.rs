//! Running one query into several tables at once, so that a stage saves its state and hands on its
//! rows in one pass.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;

use super::late::LateWatch;
use super::record::ValueRange;
use crate::base::{Batch, Error, Part, Result, Run};
use crate::clustered::{HELD, fit_batch};
use crate::expr::{Bound, Expr, convert};
use crate::plan::Step;
use crate::types::{Column, Schema, Type, position};
use crate::write::{Layout, PartWriter, WriteOptions};

/// A table to be made from some of a query's rows and columns.
pub struct Outlet<'a> {
    /// The flag of its rows. If the query has no such column, it gets them all. A query whose
    /// columns the user has named can have no flag.
    pub when: Option<&'a str>,
    /// The columns that it takes, in these types.
    pub takes: &'a [Column],
    /// Derivations and filters on those, and the columns that are left.
    pub steps: &'a [Step],
    pub gives: &'a [Column],
    /// The columns whose range is wanted.
    pub ranged: &'a [Column],
    /// How to write it, and the types that it is written in. With none, only ranges are found.
    pub layout: Option<(Layout, Schema)>,
}

impl<'a> Outlet<'a> {
    pub fn of(columns: &'a [Column]) -> Self {
        Self { when: None, takes: columns, steps: &[], gives: columns, ranged: &[], layout: None }
    }

    /// Writes it as a table that only the refresh reads.
    pub fn private(self) -> Result<Self> {
        let options = WriteOptions { extension: HELD.into(), ..WriteOptions::default() };
        let schema = self.gives.to_vec();
        Ok(Self { layout: Some((Layout::new(&schema, &[], &options)?, schema)), ..self })
    }

    fn nothing(&self) -> OutletRows {
        let ranges = vec![ValueRange::default(); self.ranged.len()];
        OutletRows { ranges, ..OutletRows::default() }
    }
}

/// What went into an outlet.
#[derive(Default)]
pub struct OutletRows {
    pub files: Vec<PathBuf>,
    pub rows: u64,
    pub ranges: Vec<ValueRange>,
}

/// An outlet, bound to the query's columns.
struct BoundOutlet<'a> {
    outlet: &'a Outlet<'a>,
    when: Option<usize>,
    taken: Vec<usize>,
    given: Schema,
    /// Each makes a column of its type, or else is a filter.
    steps: Vec<(Bound, Option<Type>)>,
    kept: Vec<usize>,
    ranged: Vec<usize>,
}

fn places(schema: &[Column], wanted: &[Column]) -> Result<Vec<usize>> {
    wanted.iter().map(|it| position(schema, &it.name)).collect()
}

impl<'a> BoundOutlet<'a> {
    fn new(outlet: &'a Outlet<'a>, query: &[Column]) -> Result<Self> {
        let taken = places(query, outlet.takes)?;
        let (mut schema, mut steps) = (outlet.takes.to_vec(), Vec::new());
        for step in outlet.steps {
            let (bound, made) = match step {
                Step::Filter { expr } => (expr.bind(&schema)?, None),
                Step::Derive { name, expr, .. } => (expr.bind(&schema)?, Some((name, None))),
                Step::Convert { name, from, to } => {
                    (Expr::column(from).bind(&schema)?, Some((name, Some(to))))
                }
                _ => return Err(Error::internal("an outlet was given a step that isn't row-wise")),
            };
            let made = made.map(|(name, to)| Column::new(name, to.unwrap_or(bound.ty()).clone()));
            schema.extend(made.clone());
            steps.push((bound, made.map(|it| it.ty)));
        }
        Ok(Self {
            outlet,
            when: outlet.when.and_then(|flag| position(query, flag).ok()),
            given: taken.iter().map(|&at| query[at].clone()).collect(),
            taken,
            steps,
            kept: places(&schema, outlet.gives)?,
            ranged: places(outlet.gives, outlet.ranged)?,
        })
    }

    fn rows_of(&self, all: &Batch, run: &Arc<Run>) -> Result<Batch> {
        let mut batch = all.select(&self.taken);
        if let Some(at) = self.when {
            batch = batch.filter(all.columns[at].as_boolean())?;
        }
        batch = fit_batch(&batch, &self.given, self.outlet.takes, run)?;
        for (bound, ty) in &self.steps {
            if batch.rows == 0 {
                return Ok(Batch::empty(self.outlet.gives));
            }
            let values = bound.eval(&batch, run)?;
            match ty {
                Some(ty) => batch.columns.push(convert(&values, bound.ty(), ty, run)?),
                None => batch = batch.filter(values.as_boolean())?,
            }
        }
        Ok(batch.select(&self.kept))
    }
}

/// Sends the parts of a query with this `schema` into each outlet, as files in `folder`.
pub fn fill_outlets(
    parts: Vec<Part>,
    schema: &[Column],
    outlets: &[Outlet],
    watch: &LateWatch,
    folder: &Path,
    run: &Arc<Run>,
) -> Result<Vec<OutletRows>> {
    let bound =
        outlets.iter().map(|it| BoundOutlet::new(it, schema)).collect::<Result<Vec<_>>>()?;
    let each = run.parallel(parts, |part_at, part| {
        let writer = |(at, it): (usize, &BoundOutlet)| {
            let (name, layout) = (format!("{part_at}-{at}"), outlets[at].layout.as_ref());
            (layout.map(|(it, _)| PartWriter::new(it, folder, name, run)), it.outlet.nothing())
        };
        let mut writers: Vec<_> = bound.iter().enumerate().map(writer).collect();
        for batch in part()? {
            let batch = batch?;
            // Once a row is late, all that matters is who else's is.
            if watch.look(&batch, schema)? {
                continue;
            }
            for (it, (writer, written)) in bound.iter().zip(&mut writers) {
                let rows = it.rows_of(&batch, run)?;
                written.rows += rows.rows as u64;
                for (range, &at) in written.ranges.iter_mut().zip(&it.ranged) {
                    range.widen(ValueRange::of(&rows.columns[at])?);
                }
                if let (Some(writer), Some((_, types)), 1..) =
                    (writer, &it.outlet.layout, rows.rows)
                {
                    writer.push(fit_batch(&rows, it.outlet.gives, types, run)?)?;
                }
            }
        }
        let finish = |(writer, written): (Option<PartWriter>, OutletRows)| {
            Ok(OutletRows { files: writer.map_or(Ok(Vec::new()), PartWriter::finish)?, ..written })
        };
        writers.into_iter().map(finish).collect::<Result<Vec<_>>>()
    })?;
    let mut all: Vec<_> = outlets.iter().map(Outlet::nothing).collect();
    for part in each {
        for (all, written) in all.iter_mut().zip(part) {
            all.files.extend(written.files);
            all.rows += written.rows;
            all.ranges.iter_mut().zip(written.ranges).for_each(|(all, range)| all.widen(range));
        }
    }
    Ok(all)
}
