//! Running one query into several tables at once, so that a stage saves its state and hands on its
//! rows in one pass.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::cast::AsArray;
use arrow_array::{Array, BooleanArray};

use super::late::LateKeys;
use super::program::LATE;
use super::record::ValueRange;
use crate::base::{Batch, Error, Kind, Part, Result, Run};
use crate::clustered::fit_batch;
use crate::expr::{Bound, convert};
use crate::plan::Step;
use crate::types::{Column, Schema, Type, position};
use crate::write::{Layout, PartWriter};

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
    pub layout: Option<(Layout, &'a [Column])>,
}

impl<'a> Outlet<'a> {
    pub fn of(columns: &'a [Column]) -> Self {
        Self { when: None, takes: columns, steps: &[], gives: columns, ranged: &[], layout: None }
    }
}

/// What went into an outlet.
#[derive(Default)]
pub struct Poured {
    pub files: Vec<PathBuf>,
    pub rows: u64,
    pub ranges: Vec<ValueRange>,
}

/// How to tell whose rows are late.
pub struct LateWatch<'a> {
    pub key: Option<&'a str>,
    pub most: usize,
    /// Set once a row is late, to `None` if the keys are many or can't be named.
    pub found: Mutex<Option<Option<LateKeys>>>,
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

fn only_true(batch: Batch, flags: &dyn Array) -> Result<Batch> {
    let flags: &BooleanArray = flags.as_boolean();
    if flags.true_count() == batch.rows { Ok(batch) } else { batch.filter(flags) }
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
            batch = only_true(batch, &all.columns[at])?;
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
                    let flags = test.eval(&batch, run)?;
                    batch = only_true(batch, &flags)?;
                }
            }
        }
        Ok(batch.select(&self.kept))
    }
}

impl LateWatch<'_> {
    /// Notes a batch's late rows, and fails once there is no use in looking for more.
    fn look(&self, batch: &Batch, schema: &[Column]) -> Result<bool> {
        let flags = position(schema, LATE).ok().map(|at| batch.columns[at].as_boolean());
        let mut found = self.found.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(flags) = flags.filter(|flags| flags.true_count() > 0) else {
            return Ok(found.is_some());
        };
        let keys = match self.key {
            Some(key) => {
                LateKeys::of(&batch.select(&[position(schema, key)?]).filter(flags)?.columns[0])?
            }
            None => None,
        };
        let all =
            found.take().unwrap_or(Some(LateKeys::default())).zip(keys).map(|(mut all, keys)| {
                all.add(&keys);
                all
            });
        match found.insert(all.filter(|all| all.count() <= self.most)) {
            Some(_) => Ok(true),
            None => Err(Error::new(Kind::Value, "Rows are late.")),
        }
    }
}

/// Pours the parts of a query with this `schema` into each outlet, as files in `folder`.
pub fn pour(
    parts: Vec<Part>,
    schema: &[Column],
    outlets: &[Outlet],
    watch: Option<&LateWatch>,
    folder: &Path,
    run: &Arc<Run>,
) -> Result<Vec<Poured>> {
    let channels = outlets.iter().map(|it| Channel::new(it, schema)).collect::<Result<Vec<_>>>()?;
    let nothing = |it: &Outlet| Poured {
        ranges: vec![ValueRange::default(); it.ranged.len()],
        ..Poured::default()
    };
    let each = run.parallel(parts, |part_at, part| {
        let writer = |(at, outlet): (usize, &Channel)| {
            let layout = outlets[at].layout.as_ref().map(|(layout, _)| layout);
            (
                layout.map(|it| PartWriter::new(it, folder, format!("{part_at}-{at}"), run)),
                nothing(outlet.outlet),
            )
        };
        let mut writers: Vec<_> = channels.iter().enumerate().map(writer).collect();
        for batch in part()? {
            let batch = batch?;
            // Once a row is late, all that matters is who else's is.
            if watch.map(|watch| watch.look(&batch, schema)).transpose()? == Some(true) {
                continue;
            }
            for (channel, (writer, poured)) in channels.iter().zip(&mut writers) {
                let rows = channel.rows_of(&batch, run)?;
                poured.rows += rows.rows as u64;
                for (range, &at) in poured.ranges.iter_mut().zip(&channel.ranged) {
                    range.widen(ValueRange::of(&rows.columns[at])?);
                }
                if let (Some(writer), Some((_, types)), 1..) =
                    (writer, &channel.outlet.layout, rows.rows)
                {
                    writer.push(fit_batch(&rows, channel.outlet.gives, types, run)?)?;
                }
            }
        }
        let finish = |(writer, poured): (Option<PartWriter>, Poured)| {
            Ok(Poured { files: writer.map_or(Ok(Vec::new()), PartWriter::finish)?, ..poured })
        };
        writers.into_iter().map(finish).collect::<Result<Vec<_>>>()
    })?;
    let mut all: Vec<_> = outlets.iter().map(nothing).collect();
    for part in each {
        for (all, poured) in all.iter_mut().zip(part) {
            all.files.extend(poured.files);
            all.rows += poured.rows;
            all.ranges.iter_mut().zip(poured.ranges).for_each(|(all, range)| all.widen(range));
        }
    }
    Ok(all)
}
