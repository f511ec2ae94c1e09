//! Opening the stages that work on each row alone.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, Int32Array};

use super::attempt::{Attempt, Rows};
use crate::base::{Batch, Result};
use crate::expr::{Expr, convert};
use crate::key::Keys;
use crate::operate::Aggregate;
use crate::physical::{Stage, positions};
use crate::plan::Formula;

/// Makes a column for a batch.
pub(super) type Maker = Box<dyn Fn(&Batch) -> Result<ArrayRef> + Send + Sync>;

/// Filters a batch.
pub(super) type Sieve = Box<dyn Fn(Batch) -> Result<Batch> + Send + Sync>;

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
    /// How to make the column `name`, given where each column that it reads stands.
    pub fn maker(
        &self,
        name: &str,
        formula: &Formula,
        place: impl Fn(&String) -> usize,
    ) -> Result<Maker> {
        let run = self.run.clone();
        Ok(match formula {
            Formula::Expr(expr) => {
                let read = formula.columns();
                let (bound, places) =
                    (expr.bind(&self.schema(&read))?, Vec::from_iter(read.iter().map(place)));
                Box::new(move |batch| bound.eval(&batch.select(&places), &run))
            }
            Formula::Convert(column) => {
                let (from, to) = (self.types[column].clone(), self.types[name].clone());
                let at = place(column);
                Box::new(move |batch| convert(&batch.columns[at], &from, &to, &run))
            }
            Formula::Finish(call) => {
                let types = Vec::from_iter(call.columns().map(|it| self.types[it].clone()));
                let aggregate = Aggregate::new(call, &types, call.columns().map(place).collect())?;
                Box::new(move |batch| aggregate.of_each_row(batch, &run))
            }
        })
    }

    pub fn compute(&mut self, stage: &Stage, formulas: &[(String, Formula)]) -> Result<Rows> {
        let (input, made) = (&stage.inputs[0], formulas.iter().map(|(name, _)| name));
        let places: std::collections::HashMap<_, _> =
            input.columns.iter().chain(made).zip(0..).collect();
        let maker = |(name, formula): &(String, _)| self.maker(name, formula, |it| places[it]);
        let makers = formulas.iter().map(maker).collect::<Result<Vec<_>>>()?;
        let picks: Vec<_> = stage.columns.iter().map(|column| places[column]).collect();
        Ok(self.open(input)?.each_batch(move |mut batch| {
            for make in &makers {
                batch.columns.push(make(&batch)?);
            }
            Ok(batch.select(&picks))
        }))
    }

    /// Of batches that hold `have`, the columns `kept` of the rows that meet the conditions.
    pub fn sieve(&self, have: &[String], conditions: &[Expr], kept: &[String]) -> Result<Sieve> {
        let (schema, picks, run) = (self.schema(have), positions(have, kept), self.run.clone());
        let tests = conditions.iter().map(|expr| expr.bind(&schema)).collect::<Result<Vec<_>>>()?;
        // A comparison of columns can't fail or warn, so it may see rows that are already
        // rejected. Then conditions share one copy of the rows that pass.
        let sees_all: Vec<_> = conditions.iter().map(Expr::is_harmless).collect();
        Ok(Box::new(move |mut batch: Batch| {
            let mut keep: Option<BooleanArray> = None;
            for (test, &sees_all) in tests.iter().zip(&sees_all) {
                if let Some(keep) = keep.take_if(|_| !sees_all) {
                    batch = batch.filter(&keep)?;
                }
                let passed = test.eval(&batch, &run)?;
                let known = passed.nulls().map(|it| it.inner());
                let others = known.into_iter().chain(keep.as_ref().map(|it| it.values()));
                let flags = others.fold(passed.as_boolean().values().clone(), |all, it| &all & it);
                keep = Some(BooleanArray::new(flags, None));
            }
            let batch = batch.select(&picks);
            keep.map_or_else(|| Ok(batch.clone()), |keep| batch.filter(&keep))
        }))
    }

    pub fn rename(
        &mut self,
        input: &Stage,
        from: &[Option<String>],
        number: usize,
    ) -> Result<Rows> {
        let mut places = positions(&input.columns, from.iter().flatten()).into_iter();
        let picks: Vec<_> = from.iter().map(|it| it.as_ref().and_then(|_| places.next())).collect();
        Ok(self.open(input)?.each_batch(move |batch| {
            let numbers = || Arc::new(Int32Array::from_value(number as i32, batch.rows)) as _;
            let pick = |at: &Option<usize>| at.map_or_else(numbers, |at| batch.columns[at].clone());
            Ok(Batch::new(picks.iter().map(pick).collect(), batch.rows))
        }))
    }

    pub fn count_missing(&mut self, stage: &Stage, keys: &[String]) -> Result<Rows> {
        let (tally, keys) = (self.tally(stage.id), stage.positions(keys));
        Ok(self.open(&stage.inputs[0])?.each_batch(move |batch| {
            let keys = Keys::of_columns(&batch, &keys)?;
            tally.missing_keys.add(keys.count_missing(keys.columns.len()));
            Ok(batch)
        }))
    }
}
