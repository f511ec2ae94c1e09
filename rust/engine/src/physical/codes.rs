//! Choosing which columns stay [coded](crate::base::Coded), and which row-wise work is done on each
//! run of a merge, where rows still have their codes and a filter spares merging them.
//!
//! A stage that gains by codes asks its input for them, and the request goes down through those
//! that can pass them on. Any other stage gives flat columns.

use std::collections::{HashMap, HashSet};

use arrow_schema::DataType;

use super::stage::{Check, JoinWork, Stage, Work};
use super::window::Items;
use crate::base::can_code;
use crate::expr::Expr;
use crate::operate::join::JoinedColumn;
use crate::plan::{Formula, PassColumn, columns_of};
use crate::types::Type;

/// With more runs, a merge reads batches too small to work on one by one.
const MOST_WORKED_RUNS: usize = 128;

type Names = HashSet<String>;

pub(super) struct CodePlanner<'a>(pub &'a HashMap<String, Type>);

/// The one column that an expression reads.
fn only_column(expr: &Expr) -> Option<String> {
    let mut columns = columns_of(expr);
    columns.pop_first().filter(|_| columns.is_empty() && !expr.calls_r())
}

impl CodePlanner<'_> {
    fn is_text(&self, column: &String) -> bool {
        self.0[column].data == DataType::Utf8View
    }

    fn row_bytes(&self, stage: &Stage) -> usize {
        let bytes = |column| match &self.0[column].data {
            DataType::Boolean => 0,
            data => data.primitive_width().unwrap_or(16),
        };
        stage.columns.iter().map(bytes).sum()
    }

    /// If this stage and those below it are better done on each run of a merge, tells its scan.
    fn work_on_runs(&self, top: &mut Stage) -> bool {
        let (columns, bytes) = (top.columns.clone(), self.row_bytes(top));
        let (mut stage, mut steps, mut is_filtered) = (top, 0, false);
        loop {
            let is_row_wise = match &stage.work {
                Work::Compute(formulas) => !formulas.iter().any(|it| it.1.calls_r()),
                Work::Filter(conditions) => !conditions.iter().any(Expr::calls_r),
                _ => stage.takes_batches_alone(),
            };
            if !is_row_wise {
                break;
            }
            is_filtered |= matches!(stage.work, Work::Filter(_) | Work::DropRepeats);
            (stage, steps) = (&mut stage.inputs[0], steps + 1);
        }
        let is_lighter = steps > 0 && (is_filtered || bytes <= self.row_bytes(stage));
        match &mut stage.work {
            Work::ScanSorted {
                scan, runs: 2..=MOST_WORKED_RUNS, each_run, steps_on_runs, ..
            } if is_lighter
                && scan.source.is_indexed()
                && each_run.keys.iter().all(|key| columns.contains(&key.column)) =>
            {
                *steps_on_runs = steps;
                true
            }
            _ => false,
        }
    }

    /// Plans a stage whose reader would like the columns `wanted` as codes.
    pub fn plan(&self, stage: &mut Stage, wanted: Names) {
        self.plan_within(stage, wanted, false);
    }

    fn plan_within(&self, stage: &mut Stage, mut wanted: Names, mut is_on_runs: bool) {
        let own: HashSet<_> = stage.columns.iter().collect();
        wanted.retain(|it| own.contains(it) && can_code(&self.0[it].data));
        if !is_on_runs && self.work_on_runs(stage) {
            (wanted, is_on_runs) = (Names::new(), true);
        }
        let asked = self.asked_of_input(stage, &mut wanted, is_on_runs);
        stage.coded = wanted;
        let mut asked = Some(asked);
        for input in &mut stage.inputs {
            self.plan_within(input, asked.take().unwrap_or_default(), is_on_runs);
        }
    }

    /// What a stage would like of its first input. `wanted` is cut to what it may give.
    fn asked_of_input(&self, stage: &Stage, wanted: &mut Names, is_on_runs: bool) -> Names {
        let mut asked = wanted.clone();
        match &stage.work {
            Work::Scan(_) | Work::Select | Work::CountMissing(..) | Work::Result => {}
            Work::ScanSorted { runs: ..2, .. } => {}
            Work::ScanSorted { each_run, .. } => {
                let is_key = |it: &String| each_run.keys.iter().any(|key| key.column == *it);
                wanted.retain(|it| is_on_runs && !is_key(it));
            }
            Work::Window { check, items, .. } => {
                asked = self.asked_by_window(stage, check, items, wanted)
            }
            Work::Summary { check, .. } => {
                asked = check
                    .keys
                    .iter()
                    .take(1)
                    .map(|it| it.column.clone())
                    .filter(|it| self.is_text(it))
                    .collect();
                wanted.clear();
            }
            Work::Rename { from, .. } => {
                let pairs = stage.columns.iter().zip(from).filter(|it| wanted.contains(it.0));
                asked = pairs.filter_map(|(_, from)| from.clone()).collect();
            }
            Work::Filter(_) | Work::DropRepeats => {
                // Values are made only for the rows that pass.
                asked.extend(stage.inputs[0].columns.iter().filter(|it| self.is_text(it)).cloned());
            }
            Work::Compute(formulas) => {
                let read = formulas.iter().filter_map(|(_, formula)| match formula {
                    Formula::Expr(expr) => only_column(expr),
                    Formula::Convert(_) | Formula::Finish(_) => None,
                });
                asked.extend(read.filter(|it| self.is_text(it)));
            }
            Work::HashJoin { join, .. } => asked = self.asked_of_left(stage, join, wanted),
            Work::PartialSummary(reduction, _) => {
                let keys = reduction.keys.iter().map(|key| &key.column);
                asked = keys.filter(|it| self.is_text(it)).cloned().collect();
                wanted.clear();
            }
            _ => (asked, *wanted) = Default::default(),
        }
        asked
    }

    /// A window checks the order of its first key's codes, and moves those of a lag.
    fn asked_by_window(
        &self,
        stage: &Stage,
        check: &Check,
        items: &Items,
        wanted: &Names,
    ) -> Names {
        let given: HashSet<_> = stage.columns.iter().collect();
        let is_welcome = |it: &String| wanted.contains(it) || !given.contains(it);
        let mut as_values: Names =
            check.keys.iter().skip(1).map(|key| key.column.clone()).collect();
        for (name, item) in items {
            if !matches!(item, PassColumn::Window(call) if call.takes_codes() && is_welcome(name)) {
                as_values.extend(item.columns());
            }
        }
        let read = stage.inputs[0].columns.iter().filter(|it| self.is_text(it));
        read.filter(|it| is_welcome(it) && !as_values.contains(*it)).cloned().collect()
    }

    fn asked_of_left(&self, stage: &Stage, join: &JoinWork, wanted: &mut Names) -> Names {
        if join.rules.tracks_right() || !join.inequalities.is_empty() {
            wanted.clear();
            return Names::new();
        }
        let passed =
            stage.columns.iter().zip(&join.outputs).filter_map(|(name, from)| match from {
                JoinedColumn::Left(at) if wanted.contains(name) => {
                    Some(&stage.inputs[0].columns[*at])
                }
                _ => None,
            });
        let mut asked: Names = passed.cloned().collect();
        for (key, _) in &join.keys {
            match self.is_text(key) {
                true => asked.insert(key.clone()),
                false => asked.remove(key),
            };
        }
        asked
    }
}
