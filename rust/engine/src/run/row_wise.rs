//! Opening the stages that work on each row alone.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, BooleanArray, Int32Array};
use arrow_buffer::NullBuffer;

use super::attempt::{Attempt, Rows};
use crate::base::{Batch, Result, StreamWork, as_coded, bare_codes, flat};
use crate::expr::{Expr, PerCode, convert};
use crate::key::{Keys, run_starts};
use crate::operate::Aggregate;
use crate::physical::{Stage, Work, positions};
use crate::plan::{Formula, columns_of};
use crate::types::without_tags;

/// Makes a column for a batch.
pub(super) type Maker = Box<dyn Fn(&Batch) -> Result<ArrayRef> + Send + Sync>;

/// Row-wise work on a batch.
pub(super) type BatchWork = Box<dyn Fn(Batch) -> Result<Batch> + Send + Sync>;

/// Makes the values of those columns of a stage that it may not give as codes.
pub(super) fn flattener(stage: &Stage) -> impl Fn(Batch) -> Result<Batch> + Send + Sync + use<> {
    let may_be_coded: Vec<_> = stage.columns.iter().map(|it| stage.coded.contains(it)).collect();
    move |mut batch| {
        for (column, _) in batch.columns.iter_mut().zip(&may_be_coded).filter(|it| !it.1) {
            *column = flat(column)?;
        }
        Ok(batch)
    }
}

impl Rows {
    /// The table with each batch passed through `stage`.
    pub fn each_batch(
        self,
        stage: impl Fn(Batch) -> Result<Batch> + Send + Sync + 'static,
    ) -> Self {
        let stage = Arc::new(stage);
        self.map(move |rows| {
            let stage = stage.clone();
            Box::new(rows.map(move |batch| stage(batch?)))
        })
    }
}

impl Attempt<'_> {
    /// The work of a stage that takes each batch alone.
    pub fn row_work(&mut self, stage: &Stage) -> Result<StreamWork> {
        let input = &stage.inputs[0];
        let work: BatchWork = match &stage.work {
            Work::Rename { from, input: number } => renamer(input, from, *number),
            Work::Compute(formulas) => self.compute(stage, formulas)?,
            Work::Filter(conditions) => self.sieve(&input.columns, conditions, &stage.columns)?,
            Work::DropRepeats => Box::new(|batch| without_repeats(&batch)),
            Work::CountMissing(keys, weight) => self.count_missing(stage, keys, weight),
            _ => {
                let picks = input.positions(&stage.columns);
                Box::new(move |batch| Ok(batch.select(&picks)))
            }
        };
        let both = Arc::new((work, flattener(stage)));
        Ok(Arc::new(move |rows| {
            let both = both.clone();
            Box::new(rows.map(move |batch| both.0(batch?).and_then(&both.1)))
        }))
    }

    /// How to work out an expression, given where each column that it reads stands.
    fn evaluator(&self, expr: &Expr, place: impl Fn(&String) -> usize) -> Result<Maker> {
        let (read, run) = (columns_of(expr), self.run.clone());
        let (expr, places) =
            (PerCode::new(expr, &self.schema(&read))?, Vec::from_iter(read.iter().map(place)));
        Ok(Box::new(move |batch| expr.eval(&batch.select(&places), &run)))
    }

    /// How to make the column `name`, given where each column that it reads stands.
    pub fn maker(
        &self,
        name: &str,
        formula: &Formula,
        place: impl Fn(&String) -> usize,
    ) -> Result<Maker> {
        let run = self.run.clone();
        Ok(match formula {
            Formula::Expr(expr) => self.evaluator(expr, place)?,
            Formula::Convert(column) => {
                let (from, to) = (self.types[column].clone(), self.types[name].clone());
                let at = place(column);
                Box::new(move |batch| convert(&flat(&batch.columns[at])?, &from, &to, &run))
            }
            Formula::Finish(call) => {
                let types = Vec::from_iter(call.columns().map(|it| self.types[it].clone()));
                let aggregate = Aggregate::new(call, &types, call.columns().map(place).collect())?;
                Box::new(move |batch| aggregate.of_each_row(batch, &run))
            }
        })
    }

    fn compute(&self, stage: &Stage, formulas: &[(String, Formula)]) -> Result<BatchWork> {
        let (input, made) = (&stage.inputs[0], formulas.iter().map(|(name, _)| name));
        let places: std::collections::HashMap<_, _> =
            input.columns.iter().chain(made).zip(0..).collect();
        let maker = |(name, formula): &(String, _)| self.maker(name, formula, |it| places[it]);
        let makers = formulas.iter().map(maker).collect::<Result<Vec<_>>>()?;
        let picks: Vec<_> = stage.columns.iter().map(|column| places[column]).collect();
        Ok(Box::new(move |mut batch| {
            for make in &makers {
                batch.columns.push(make(&batch)?);
            }
            Ok(batch.select(&picks))
        }))
    }

    /// Of batches that hold `have`, the columns `kept` of the rows that meet the conditions.
    pub fn sieve(
        &self,
        have: &[String],
        conditions: &[Expr],
        kept: &[String],
    ) -> Result<BatchWork> {
        let places: std::collections::HashMap<_, _> = have.iter().zip(0..).collect();
        let tests = conditions.iter().map(|expr| self.evaluator(expr, |it| places[it]));
        let (tests, picks) = (tests.collect::<Result<Vec<_>>>()?, positions(have, kept));
        // A comparison of columns can't fail or warn, so it may see rows that are already
        // rejected. Then conditions share one copy of the rows that pass.
        let sees_all: Vec<_> = conditions.iter().map(Expr::is_harmless).collect();
        Ok(Box::new(move |mut batch: Batch| {
            let mut keep: Option<BooleanArray> = None;
            for (test, &sees_all) in tests.iter().zip(&sees_all) {
                if let Some(keep) = keep.take_if(|_| !sees_all) {
                    batch = batch.filter(&keep)?;
                }
                let passed = test(&batch)?;
                let known = passed.nulls().map(|it| it.inner());
                let others = known.into_iter().chain(keep.as_ref().map(|it| it.values()));
                let flags = others.fold(passed.as_boolean().values().clone(), |all, it| &all & it);
                keep = Some(BooleanArray::new(flags, None));
            }
            let batch = batch.select(&picks);
            keep.map_or_else(|| Ok(batch.clone()), |keep| batch.filter(&keep))
        }))
    }

    fn count_missing(
        &mut self,
        stage: &Stage,
        keys: &[String],
        weight: &Option<String>,
    ) -> BatchWork {
        let weight = stage.positions(weight).pop();
        let (tally, keys) = (self.tally(stage.id), stage.positions(keys));
        Box::new(move |batch| {
            let keys = Vec::from_iter(keys.iter().map(|&at| without_tags(&batch.columns[at])));
            let nulls = NullBuffer::union_many(keys.iter().map(|it| it.nulls()));
            tally.missing_keys.add(match (nulls, weight) {
                (None, _) => 0,
                (Some(nulls), None) => nulls.null_count(),
                (Some(nulls), Some(at)) => {
                    let rows = batch.columns[at].as_primitive::<Int64Type>();
                    (!nulls.inner()).set_indices().map(|row| rows.value(row) as usize).sum()
                }
            });
            Ok(batch)
        })
    }
}

/// Codes stand in for their values, so a value that has two codes may stay twice.
fn without_repeats(batch: &Batch) -> Result<Batch> {
    let stand_in = |column: &ArrayRef| as_coded(column).map_or_else(|| column.clone(), bare_codes);
    let keys = Keys::of_groups(&Vec::from_iter(batch.columns.iter().map(stand_in)), batch.rows)?;
    let starts = run_starts(&keys.columns, batch.rows);
    match starts.count() == batch.rows {
        true => Ok(batch.clone()),
        false => batch.take(&starts.to_rows().into()),
    }
}

fn renamer(input: &Stage, from: &[Option<String>], number: usize) -> BatchWork {
    let mut places = positions(&input.columns, from.iter().flatten()).into_iter();
    let picks: Vec<_> = from.iter().map(|it| it.as_ref().and_then(|_| places.next())).collect();
    Box::new(move |batch| {
        let numbers = || Arc::new(Int32Array::from_value(number as i32, batch.rows)) as _;
        let pick = |at: &Option<usize>| at.map_or_else(numbers, |at| batch.columns[at].clone());
        Ok(Batch::new(picks.iter().map(pick).collect(), batch.rows))
    })
}
