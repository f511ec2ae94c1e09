//! Split points for a table's key, from the cheapest evidence that places them well enough.

use std::sync::Arc;

use super::execution::Execution;
use crate::base::{Result, Run};
use crate::key::SortKey;
use crate::order::{KeyRange, KeySpan, LastRead, Split, SplitCost, bucket};
use crate::order::{distinct_splits, exact_splits, find_splits, search_splits};
use crate::order::{index_spans, sample_keys, table_spans};
use crate::plan::{Node, Op, Scan};
use crate::scan::{IndexedTable, OpenTable};

/// Split points, and the rows that they divide.
type Cuts = (Vec<Split>, usize);

/// The scan that stores `column`, if every step above it keeps or only filters its rows.
fn scan_of<'a>(node: &'a Node, column: &String) -> Option<&'a Scan> {
    match &node.op {
        Op::Scan(scan) => scan.columns.contains(column).then_some(scan),
        Op::Derive { input, .. }
        | Op::Filter { input, .. }
        | Op::Sort { input, .. }
        | Op::Window { input, .. }
        | Op::Number { input, .. } => scan_of(input, column),
        _ => None,
    }
}

fn rows_in(spans: &[Arc<KeySpan>]) -> usize {
    spans.iter().map(|span| span.rows).sum()
}

/// Descends a table's hierarchy. `None` if that would have to read unsorted row groups: each of
/// them straddles many splits, so it is cheaper to sort the key column once.
fn descend(
    table: &Arc<dyn IndexedTable>,
    (ranges, theta): (usize, f64),
    consulted: &Arc<SplitCost>,
    run: &Arc<Run>,
) -> Result<Option<Cuts>> {
    if let Some(spans) = index_spans(table, 0, consulted, run)? {
        let (splits, rows) = (search_splits(&spans, ranges, theta, run)?, rows_in(&spans));
        if splits.iter().all(|split| split.error <= theta * rows as f64 / ranges as f64) {
            return Ok(Some((distinct_splits(splits), rows)));
        }
    }
    if !sample_keys(table, 0, &consulted.key_rows)?.is_sorted() {
        return Ok(None);
    }
    let spans = table_spans(table, 0, consulted, run)?;
    Ok(Some((find_splits(&spans, ranges, theta, run)?, rows_in(&spans))))
}

impl Execution<'_> {
    /// The points that cut the result's one column into `ranges`, and the rows that they divide.
    pub fn partitions(
        &mut self,
        ranges: usize,
        theta: f64,
        consulted: &Arc<SplitCost>,
    ) -> Result<Cuts> {
        let (plan, run) = (self.plan, self.run);
        let column = &plan.columns[0];
        if let Some(scan) = scan_of(&plan.root, column)
            && let Some(format) = scan.source.format()
            && let OpenTable::Indexed(table) =
                &self.sources.open(scan, format, &plan.columns[..1])?.table
            && let Some(cuts) = descend(table, (ranges, theta), consulted, run)?
        {
            return Ok(cuts);
        }
        let sorted = self.consume(|parts, _| {
            bucket(super::coalesce(parts, 4 * run.settings.threads), vec![SortKey::group(0)], run)
        })?;
        consulted.key_rows.add(run.report.rows_read.get() as usize);
        let (keys, rows) =
            ((sorted.open)(&KeyRange::default(), &LastRead::default())?, sorted.rows());
        Ok((exact_splits(keys, rows, ranges)?, rows))
    }
}
