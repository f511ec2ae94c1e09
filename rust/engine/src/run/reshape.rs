//! Opening the stages that make several rows of one, or one wide row of several.

use std::collections::HashMap;

use arrow_array::{ArrayRef, new_null_array};

use super::attempt::{Attempt, Rows};
use crate::base::{Batch, Result};
use crate::operate::{Repeat, SpreadColumn, TieWatch, Widening, widen};
use crate::physical::{Check, Stage};
use crate::plan::{Cells, Wider, columns_of};

fn places(stage: &Stage) -> HashMap<&String, usize> {
    stage.columns.iter().zip(0..).collect()
}

impl Attempt<'_> {
    pub fn repeat(&mut self, stage: &Stage, repeat: &Repeat) -> Result<Rows> {
        let (input, run) = (&stage.inputs[0], self.run.clone());
        let places = places(input);
        let bound = repeat.bind(&|column| (places[column], self.types[column].clone()))?;
        let kept = || stage.columns.iter().filter(|column| places.contains_key(column));
        let picks = input.positions(kept());
        let rows = self.open(input)?.map(move |rows| bound.run(rows, picks.clone(), &run));
        Ok(rows.chosen(kept().chain(repeat.makes()), stage))
    }

    fn fill(&self, cells: &Cells) -> Result<ArrayRef> {
        let missing = |column: &String| new_null_array(&self.types[column].data, 1);
        let Some(fill) = &cells.fill else { return Ok(missing(&cells.column)) };
        let read = columns_of(fill);
        let row = Batch::new(read.iter().map(missing).collect(), 1);
        fill.bind(&self.schema(&read))?.eval(&row, self.run)
    }

    pub fn wider(&mut self, stage: &Stage, check: &Check, wider: &Wider) -> Result<Rows> {
        let places = places(&stage.inputs[0]);
        let spread = |it: &Cells| {
            let labels = it.names.iter().map(|it| it.0).collect();
            Ok(SpreadColumn { column: places[&it.column], labels, fill: self.fill(it)? })
        };
        let columns = Widening {
            ids: wider.ids.iter().map(|it| places[it]).collect(),
            label: places[&wider.label],
            labels: wider.labels,
            values: wider.values.iter().map(spread).collect::<Result<_>>()?,
            place: wider.first.as_ref().map(|it| places[&it.0]),
            row_bytes: wider.gives().map(|it| self.types[it].value_bytes()).sum(),
        };
        let (watch, run) = (self.watcher(stage, &Some(TieWatch::default())), self.run.clone());
        let widened = move |rows| Ok(widen(watch(rows), columns.clone(), &run));
        Ok(self.each_range(stage, check, widened)?.chosen(wider.gives(), stage))
    }
}
