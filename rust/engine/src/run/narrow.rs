//! Passing the keys of a join's small side to the scan of its other side, whose statistics may
//! then rule out most of it.

use arrow_array::{Array, ArrayRef};

use crate::base::{Batch, Result, Run, compact_array};
use crate::key::{KeyColumn, SortKey};
use crate::physical::{Stage, Work};
use crate::scan::{Comparator, Condition};
use crate::store::KeptRows;

/// Up to this many keys are passed themselves. Of more, only the least and the greatest are.
const LISTED_KEYS: usize = 1 << 14;

/// The stage that reads a column from its source, if the steps above it take each row alone.
fn scan_of<'a>(stage: &'a mut Stage, column: &String) -> Option<&'a mut Stage> {
    match &stage.work {
        Work::Scan(scan) | Work::ScanSorted { scan, .. } => {
            scan.columns.contains(column).then_some(stage)
        }
        Work::Select | Work::Compute(_) | Work::Filter(_) => scan_of(&mut stage.inputs[0], column),
        _ => None,
    }
}

/// The rows of a column with its least and its greatest value, and a missing one if it has any.
fn extremes(values: &ArrayRef) -> Result<Batch> {
    let keys = KeyColumn::new(values, SortKey::group(0))?;
    let known = (0..values.len()).filter(|&row| values.is_valid(row));
    let order = |&a: &usize, &b: &usize| keys.compare(a, &keys, b);
    let missing = (0..values.len()).find(|&row| values.is_null(row));
    let rows = [known.clone().min_by(order), known.max_by(order), missing].into_iter().flatten();
    Batch::new(vec![values.clone()], values.len()).take(&rows.map(|row| row as u32).collect())
}

/// What is true of a column that must match one of the `keys`, or be missing if one of them is.
fn condition(column: String, keys: &KeptRows, at: usize, run: &Run) -> Result<Condition> {
    let is_listed = keys.rows <= LISTED_KEYS;
    let found = run.parallel(keys.blocks.iter().collect(), |_, block| {
        let block = block.load()?.select(&[at]);
        Ok(if is_listed { block } else { extremes(&block.columns[0])? }.compact())
    })?;
    let values = compact_array(&Batch::concat(&found)?.columns[0]);
    let ends = extremes(&values)?.columns.remove(0);
    if is_listed || ends.is_null(0) {
        return Ok(Condition::OneOf { column, values });
    }
    let end = |op, at| Condition::Compare { column: column.clone(), op, value: ends.slice(at, 1) };
    let mut either = vec![vec![end(Comparator::Ge, 0), end(Comparator::Le, 1)]];
    either.extend((ends.len() > 2).then(|| vec![Condition::Missing { column, missing: true }]));
    Ok(Condition::Any(either))
}

/// The stage, less some rows that can't match. Each of `columns` is paired with where it stands
/// among the `keys`.
pub(super) fn narrowed<'a>(
    stage: &Stage,
    columns: impl Iterator<Item = (&'a String, usize)>,
    keys: &KeptRows,
    run: &Run,
) -> Result<Stage> {
    let mut stage = stage.clone();
    for (column, at) in columns.filter(|_| keys.rows > 0) {
        let Some(Stage { work: Work::Scan(scan) | Work::ScanSorted { scan, .. }, .. }) =
            scan_of(&mut stage, column)
        else {
            continue;
        };
        let stored = scan.stored(column).expect("the scan has the column").clone();
        // Statistics leave NaN out, and it may match.
        if scan.source.is_indexed() && !stored.ty.data.is_floating() {
            scan.joined.push(condition(stored.name, keys, at, run)?);
        }
    }
    Ok(stage)
}
