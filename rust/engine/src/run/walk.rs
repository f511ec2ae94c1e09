//! Opening the walks along intervals.

use super::attempt::{Attempt, Rows};
use crate::base::{Batch, Result, Stream};
use crate::operate::walk::{Limit, Overlay, Paired, Search, Splitting, summarise_matches};
use crate::operate::{Aggregate, Axis, Call};
use crate::order::{LastRead, Ranged, check_order};
use crate::physical::{Check, Stage};
use crate::plan::{Inequality, Matches, WalkWork};

fn both(rows: &Stage, columns: &[String; 2]) -> [usize; 2] {
    columns.each_ref().map(|column| rows.positions([column])[0])
}

impl Attempt<'_> {
    pub fn walk(&mut self, stage: &Stage, checks: &[Check], work: &WalkWork) -> Result<Rows> {
        let (first, last) = (&stage.inputs[0], &stage.inputs[stage.inputs.len() - 1]);
        let made = work.makes();
        let own = || stage.columns.iter().filter(|column| !made.contains(column));
        let kept = first.positions(own());
        let rows = match work {
            WalkWork::Summaries(all) => {
                let searches = all.iter().map(|it| self.search(it, [first, last]));
                let searches = searches.collect::<Result<Vec<_>>>()?;
                self.paired(stage, checks, kept, move |it| summarise_matches(it, &searches))?
            }
            WalkWork::Split { ends, pieces, at, columns } => {
                let splitting = Splitting {
                    ends: both(first, ends),
                    types: pieces.each_ref().map(|it| self.types[it].clone()),
                    at: last.positions([at])[0],
                    columns: last.positions(columns),
                };
                self.paired(stage, checks, kept, move |sides| splitting.split(sides))?
            }
            WalkWork::Overlay { ends, pieces, calls } => {
                let overlay = Overlay {
                    ends: both(first, ends),
                    ty: self.types[&pieces[0]].clone(),
                    kept,
                    aggregates: self.aggregates(calls, first)?,
                    width: first.columns.len(),
                };
                let run = self.run.clone();
                self.each_range(stage, &checks[0], move |rows| overlay.pieces(rows, &run))?
            }
        };
        Ok(rows.chosen(own().chain(made.iter().copied()), stage))
    }

    fn aggregates(&self, calls: &[(String, Call)], rows: &Stage) -> Result<Vec<Aggregate>> {
        let aggregate = |(_, call): &(String, Call)| {
            let types = Vec::from_iter(call.columns().map(|it| self.types[it].clone()));
            Aggregate::new(call, &types, rows.positions(call.columns()))
        };
        calls.iter().map(aggregate).collect()
    }

    fn search(&self, matches: &Matches, [left, right]: [&Stage; 2]) -> Result<Search> {
        let limit = |it: &Inequality| {
            Ok(Limit {
                left: left.positions([&it.left])[0],
                comparison: it.comparison,
                right: right.positions([&it.right])[0],
                axis: Axis::new(&self.types[&it.left], false)?,
            })
        };
        let limits = matches.inequalities.iter().map(limit).collect::<Result<_>>()?;
        Ok(Search { limits, aggregates: self.aggregates(&matches.calls, right)? })
    }

    /// Each range of both of a stage's inputs, checked and passed through `work`.
    fn paired(
        &mut self,
        stage: &Stage,
        checks: &[Check],
        kept: Vec<usize>,
        work: impl Fn(Paired) -> Result<Stream> + Send + Sync + 'static,
    ) -> Result<Rows> {
        let sides = vec![self.ranges(&stage.inputs[0])?, self.ranges(&stage.inputs[1])?];
        let specs = [0, 1].map(|at| self.order_check(&checks[at], &stage.inputs[at]));
        let keys = specs.each_ref().map(|spec| {
            Vec::from_iter(spec.keys[..spec.group_columns].iter().map(|key| key.column))
        });
        let (no_right, run) =
            (Batch::empty(&self.schema(&stage.inputs[1].columns)), self.run.clone());
        Ok(Rows::Ranges(Ranged::of_all(sides, move |sides, range, last_read| {
            let read = |side: usize, last_read: &LastRead| -> Result<_> {
                let rows = (sides[side].open)(range, last_read)?;
                Ok(check_order(rows, specs[side].clone(), range, last_read, &run))
            };
            work(Paired {
                inputs: [read(0, last_read)?, read(1, &LastRead::default())?],
                keys: keys.clone(),
                kept: kept.clone(),
                no_right: no_right.clone(),
                run: run.clone(),
            })
        })))
    }
}
