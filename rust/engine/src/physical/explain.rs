//! The tree of stages in words, the last step first.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::stage::{Check, JoinWork, Reduction, SortReason, Stage, Work};
use super::titles::{Titles, list};
use crate::base::StageCost;
use crate::expr::Expr;
use crate::operate::Copies;
use crate::plan::{Plan, Scan, WalkWork};

/// Deeper lines are not set further in.
const MOST_INDENT: usize = 20;

/// What each stage of a run cost, by its id.
pub type Costs = HashMap<usize, Arc<StageCost>>;

/// The id under which a scan's merge is costed, apart from its reading.
pub fn merge_of(scan: &Stage) -> usize {
    !scan.id
}

/// A line for each stage that does something which a user would ask about, with any of its `costs`.
pub fn explain<'a>(
    plan: &'a Plan,
    root: &'a Stage,
    has_workers: bool,
    costs: &'a Costs,
) -> Vec<String> {
    let mut writer = Explainer {
        titles: Titles::new(plan),
        has_workers,
        costs,
        root,
        kept: Vec::new(),
        lines: Vec::new(),
    };
    writer.write(root, 0);
    writer.lines
}

struct Explainer<'a> {
    titles: Titles<'a>,
    has_workers: bool,
    costs: &'a Costs,
    root: &'a Stage,
    /// The stages that keep rows for several readers, as they are met.
    kept: Vec<usize>,
    lines: Vec<String>,
}

fn cost_in_words(cost: &StageCost) -> String {
    let (rows, seconds) = (cost.rows.get(), cost.nanoseconds.get() as f64 / 1e9);
    let held = cost.peak_bytes.load(Relaxed).div_ceil(1 << 20);
    format!("  [{rows} row{}, {seconds:.2} s, {held} MiB]", if rows == 1 { "" } else { "s" })
}

fn follows_last_round(stage: &Stage) -> bool {
    matches!(stage.work, Work::Sort { last_round: true, .. })
        || stage.inputs.iter().any(follows_last_round)
}

impl<'a> Explainer<'a> {
    fn write(&mut self, mut stage: &'a Stage, mut depth: usize) {
        let mut lines = self.words(stage);
        if let Work::Kept(read) = &stage.work {
            if let Some(at) = self.kept.iter().position(|it| *it == read.stage) {
                lines.push(format!("The rows kept above as table {}", at + 1));
            } else {
                self.kept.push(read.stage);
                lines.push(format!("Keep the rows as table {}", self.kept.len()));
                stage = self.root.kept(read);
            }
        }
        let ids = matches!(stage.work, Work::ScanSorted { .. }).then(|| merge_of(stage));
        for (line, id) in lines.iter_mut().zip(ids.into_iter().chain([stage.id])) {
            line.extend(self.costs.get(&id).map(|cost| cost_in_words(cost)));
        }
        for line in lines.into_iter().chain(self.place(stage)) {
            self.lines.push(format!("{}{line}", "  ".repeat(depth.min(MOST_INDENT))));
            depth += 1;
        }
        let is_root = matches!(stage.work, Work::Result);
        let inputs = if is_root { &stage.inputs[..1] } else { &stage.inputs };
        inputs.iter().for_each(|input| self.write(input, depth));
    }

    /// Where the input of a stage that ends a cluster's round is run.
    fn place(&self, stage: &Stage) -> Option<String> {
        let on_workers = match stage.work {
            Work::Result => "On the workers:",
            Work::Sort { .. } => "On the workers, each sorting its share into shared storage:",
            Work::Keep { on_workers: true, .. } => "On the workers, into shared storage:",
            _ => return None,
        };
        let is_spread = || stage.inputs[0].is_spread() && !follows_last_round(&stage.inputs[0]);
        self.has_workers.then(|| if is_spread() { on_workers } else { "On the driver:" }.into())
    }

    fn words(&self, stage: &Stage) -> Vec<String> {
        let titles = &self.titles;
        let strategy = |why: String| format!("Strategy {}: {why}", stage.strategy().unwrap_or(""));
        vec![match &stage.work {
            Work::Scan(scan) => self.scan(scan, stage),
            Work::ScanSorted { scan, runs, each_run, .. } => {
                let key = titles.keys(&each_run.keys[..1]);
                let why = match runs {
                    0 | 1 => format!("the rows are sorted by {key}"),
                    _ => format!("the rows form {runs} runs, each sorted by {key}"),
                };
                return vec![strategy(why), self.scan(scan, stage)];
            }
            Work::Compute(formulas) if !formulas.is_empty() => {
                format!("Compute {}", self.made(formulas, stage))
            }
            Work::Filter(conditions) => self.filter(conditions),
            Work::Repeat(repeat) => match repeat.copies {
                Copies::Times(_) => "Repeat rows".into(),
                Copies::Longer(_) => format!("Pivot longer: {}", titles.columns(repeat.reads())),
                Copies::Cut(_) => format!("Cut intervals: {}", titles.columns(repeat.reads())),
            },
            Work::Wider { check, wider } => {
                let cells = wider.cells().map(|name| titles.definition(name));
                format!("Pivot wider{}: {}", self.over(check), list(cells))
            }
            Work::Head(n) => format!("First {n} rows"),
            Work::Top { groups, by, n, .. } => {
                let each = if groups.is_empty() { "" } else { " of each group" };
                let by = titles.keys(std::slice::from_ref(by));
                format!("Drop rows that can't be in the first {n}{each} by {by}")
            }
            Work::Sort { keys, reason, .. } => strategy(match reason {
                SortReason::Unsorted => format!("the rows are not sorted by {}", titles.keys(keys)),
                SortReason::OutOfOrder => "a row was out of order".into(),
                SortReason::Unindexed => "workers need statistics to find a key range".into(),
                SortReason::Attaching => return vec!["Put back in the table's order".into()],
            }),
            Work::SortInShares { check, .. } => strategy(format!(
                "the rows are not sorted by {}, so they are dealt into shares by its hash",
                titles.keys(&check.keys[..check.groups])
            )),
            Work::Keep { most: usize::MAX, .. } => "Keep the rows".into(),
            Work::InOrder(check) => format!("Sort by {}", titles.keys(&check.keys)),
            Work::Window { check, items, .. } => {
                format!("Window{}: {}", self.over(check), self.made(items, stage))
            }
            Work::Relay(items) => {
                format!("Window, from its state before each part: {}", self.made(items, stage))
            }
            Work::Summary { check, reduction: Reduction { aggregates, .. }, .. } => {
                format!("Summarise{}: {}", self.over(check), self.made(aggregates, stage))
            }
            Work::KeyStates { check, items, conditions, .. } => {
                let (over, made) = (self.over(check), self.made(items, stage));
                return vec![
                    self.filter(conditions),
                    format!("Window{over}, from a state for each key: {made}"),
                ];
            }
            Work::BatchSummary { reduction: Reduction { keys, aggregates, .. }, .. } => {
                format!("Summarise by {}: {}", titles.keys(keys), self.made(aggregates, stage))
            }
            Work::PartialSummary(..) => "Hash the keys of each part".into(),
            Work::HashJoin { join, .. } if join.is_swapped => {
                let kind = if join.rules.keeps_right() { "Left" } else { "Inner" };
                self.join(join, kind, "hash `x`, which is shown last, if it fits in memory")
            }
            Work::HashJoin { join, .. } => {
                self.join(join, &format!("{:?}", join.rules.kind), "hash `y`, if it fits in memory")
            }
            Work::KeepKeys(_) => "Keep the keys that `x` has".into(),
            Work::MergeJoin { join, as_of, .. } => {
                let kind = as_of.map_or(format!("{:?}", join.rules.kind), |_| "As-of".into());
                self.join(join, &kind, "merge in key order")
            }
            Work::Walk { checks, work } => {
                let verb = match work {
                    WalkWork::Summaries(_) => "Summarise the matches",
                    WalkWork::Split { .. } => "Cut intervals at the days of `y`",
                    WalkWork::Overlay { .. } => "Overlay intervals",
                };
                let made = work.makes().into_iter().map(|name| match work {
                    WalkWork::Split { .. } => titles.column(name),
                    _ => titles.definition(name),
                });
                format!("{verb}{}: {}", self.over(&checks[0]), list(made))
            }
            Work::Union => format!("Union of {} tables", stage.inputs.len()),
            Work::MergeUnion(_) => format!("Union of {} tables, merged by key", stage.inputs.len()),
            Work::Attach => {
                format!("Attach by row: {}", titles.columns(&stage.inputs[1].columns[1..]))
            }
            Work::Select
            | Work::Rename { .. }
            | Work::Compute(_)
            | Work::DropRepeats
            | Work::Number { .. }
            | Work::CountMissing(..)
            | Work::Keep { .. }
            | Work::Kept(_)
            | Work::OneRange
            | Work::Result => return Vec::new(),
        }]
    }

    /// The columns made that have a name or leave the stage. The rest are parts of those.
    fn made<T>(&self, made: &[(String, T)], stage: &Stage) -> String {
        let leaving: HashSet<_> = stage.columns.iter().collect();
        let is_shown = |name: &&String| self.titles.name(name).is_some() || leaving.contains(name);
        let shown = made.iter().map(|(name, _)| name).filter(is_shown);
        list(shown.map(|name| self.titles.definition(name)))
    }

    fn filter(&self, conditions: &[Expr]) -> String {
        format!("Filter {}", list(conditions.iter().map(|it| self.titles.expression(it))))
    }

    fn over(&self, check: &Check) -> String {
        let (groups, order) = check.keys.split_at(check.groups);
        let clauses = [("by", groups), ("in order of", order)].into_iter();
        let clause = |(words, keys)| format!(" {words} {}", self.titles.keys(keys));
        clauses.filter(|(_, keys)| !keys.is_empty()).map(clause).collect()
    }

    fn join(&self, join: &JoinWork, kind: &str, how: &str) -> String {
        let keys = join.keys.iter().map(|(left, _)| left);
        let columns = keys.chain(join.inequalities.iter().map(|it| &it.left));
        if columns.clone().next().is_none() {
            return "Pair each row of `x` with every row of `y`".into();
        }
        format!("{kind} join by {}: {how}", self.titles.columns(columns))
    }

    fn scan(&self, scan: &Scan, stage: &Stage) -> String {
        let what = match scan.source.format().map(|it| it.files().len()) {
            None => "a table in memory".into(),
            Some(1) => "1 file".into(),
            Some(files) => format!("{files} files"),
        };
        let read: HashSet<_> = stage.columns.iter().collect();
        let columns = scan.columns.iter().chain([&scan.number]).filter(|it| read.contains(it));
        format!("Scan {what}: {}", self.titles.columns(columns))
    }
}
