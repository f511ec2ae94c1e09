//! Running one query into several tables at once, so that a stage saves its state and hands on its
//! rows in one pass.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;

use super::late::LateWatch;
use super::record::ValueRange;
use crate::base::{Batch, Error, Part, Result, Run};
use crate::clustered::{HELD, fit_batch};
use crate::expr::{Bound, convert};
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
    pub ranged: &'a [String],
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
        OutletRows {
            ranges: vec![ValueRange::default(); self.ranged.len()],
            ..OutletRows::default()
        }
    }
}

/// What went into an outlet.
#[derive(Default)]
pub struct OutletRows {
    pub files: Vec<PathBuf>,
    pub rows: u64,
    pub ranges: Vec<ValueRange>,
}

enum RowStep {
    Derive(Bound, Type),
    Filter(Bound),
}

/// An outlet, bound to the query's columns.
struct Channel<'a> {
    outlet: &'a Outlet<'a>,
    when: Option<usize>,
    taken: Vec<usize>,
    given: Schema,
    steps: Vec<RowStep>,
    kept: Vec<usize>,
    ranged: Vec<usize>,
}

fn places<'a>(
    schema: &[Column],
    names: impl IntoIterator<Item = &'a String>,
) -> Result<Vec<usize>> {
    names.into_iter().map(|name| position(schema, name)).collect()
}

impl<'a> Channel<'a> {
    fn new(outlet: &'a Outlet<'a>, query: &[Column]) -> Result<Self> {
        let taken = places(query, outlet.takes.iter().map(|it| &it.name))?;
        let (mut schema, mut steps) = (outlet.takes.to_vec(), Vec::new());
        for step in outlet.steps {
            match step {
                Step::Filter { expr } => steps.push(RowStep::Filter(expr.bind(&schema)?)),
                Step::Derive { name, expr, like } => {
                    let bound = expr.bind(&schema)?;
                    let like = like.as_ref().map(|like| position(&schema, like)).transpose()?;
                    let ty = like.map_or(bound.ty(), |at| &schema[at].ty).clone();
                    schema.push(Column::new(name, ty.clone()));
                    steps.push(RowStep::Derive(bound, ty));
                }
                _ => return Err(Error::internal("an outlet was given a step that isn't row-wise")),
            }
        }
        Ok(Self {
            outlet,
            when: outlet.when.and_then(|flag| position(query, flag).ok()),
            given: taken.iter().map(|&at| query[at].clone()).collect(),
            taken,
            steps,
            kept: places(&schema, outlet.gives.iter().map(|it| &it.name))?,
            ranged: places(outlet.gives, outlet.ranged)?,
        })
    }

    fn rows_of(&self, all: &Batch, run: &Arc<Run>) -> Result<Batch> {
        let mut batch = all.select(&self.taken);
        if let Some(at) = self.when {
            batch = batch.filter(all.columns[at].as_boolean())?;
        }
        batch = fit_batch(&batch, &self.given, self.outlet.takes, run)?;
        for step in &self.steps {
            match step {
                _ if batch.rows == 0 => return Ok(Batch::empty(self.outlet.gives)),
                RowStep::Derive(bound, ty) => {
                    let values = convert(&bound.eval(&batch, run)?, bound.ty(), ty, run)?;
                    batch.columns.push(values);
                }
                RowStep::Filter(test) => {
                    batch = batch.filter(test.eval(&batch, run)?.as_boolean())?
                }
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
    let channels = outlets.iter().map(|it| Channel::new(it, schema)).collect::<Result<Vec<_>>>()?;
    let each = run.parallel(parts, |part_at, part| {
        let writer = |(at, channel): (usize, &Channel)| {
            let (name, layout) = (format!("{part_at}-{at}"), outlets[at].layout.as_ref());
            (layout.map(|(it, _)| PartWriter::new(it, folder, name, run)), channel.outlet.nothing())
        };
        let mut writers: Vec<_> = channels.iter().enumerate().map(writer).collect();
        for batch in part()? {
            let batch = batch?;
            // Once a row is late, all that matters is who else's is.
            if watch.look(&batch, schema)? {
                continue;
            }
            for (channel, (writer, written)) in channels.iter().zip(&mut writers) {
                let rows = channel.rows_of(&batch, run)?;
                written.rows += rows.rows as u64;
                for (range, &at) in written.ranges.iter_mut().zip(&channel.ranged) {
                    range.widen(ValueRange::of(&rows.columns[at])?);
                }
                if let (Some(writer), Some((_, types)), 1..) =
                    (writer, &channel.outlet.layout, rows.rows)
                {
                    writer.push(fit_batch(&rows, channel.outlet.gives, types, run)?)?;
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
