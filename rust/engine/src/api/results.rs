//! Where a query's rows go: to R, or to another package.

use serde_json::json;

use super::Reply;
use crate::base::{Batch, Counter, Error, Kind, RQuestion, Result, Run, chain, non_empty};
use crate::exchange::{check_fits_r, to_arrow, to_r};
use crate::run::{Execution, first_rows};
use crate::types::Schema;

/// A preview reads no more rows than this.
const PREVIEW_ROWS: u64 = 500_000;

fn for_r(schema: &Schema, batches: Vec<Batch>, int64_as_double: bool, run: &Run) -> Result<Reply> {
    let (vectors, value) = to_r(schema, batches, int64_as_double, run)?;
    Ok(Reply { value, vectors: Some(vectors), ..Reply::default() })
}

pub fn collect(
    execution: &mut Execution,
    int64_as_double: bool,
    most_bytes: usize,
) -> Result<Reply> {
    let run = execution.run;
    let batches = execution.consume(|parts, _| {
        let bytes = Counter::default();
        let keep = |batch: Result<Batch>| {
            let batch = batch?.compact();
            run.report.rows_out.add(batch.rows);
            check_fits_r(run.report.rows_out.get() as usize)?;
            bytes.add(batch.bytes());
            if bytes.get() as usize > most_bytes {
                let error =
                    Error::new(Kind::Limit, "The result is too large for this machine's memory.");
                return Err(error.hint("Write it to disk with `sink_parquet()`."));
            }
            Ok(batch)
        };
        run.parallel(parts, |_, part| non_empty(part()?).map(keep).collect::<Result<Vec<_>>>())
    })?;
    for_r(&execution.plan.schema, batches.into_iter().flatten().collect(), int64_as_double, run)
}

pub fn preview(execution: &mut Execution, int64_as_double: bool, n: usize) -> Result<Reply> {
    let (root, run) = (&execution.plan.root, execution.run);
    let is_small = root.source_rows() <= PREVIEW_ROWS;
    if !is_small && !root.is_row_wise() {
        return Ok(Reply::default());
    }
    let batches = execution.consume(|parts, unproven| {
        let (mut batches, mut rows) = (Vec::new(), 0);
        for batch in if unproven { chain(parts) } else { first_rows(chain(parts), n) } {
            let batch = batch?;
            let kept = batch.rows.min(n - rows);
            batches.extend((kept > 0).then(|| batch.slice(0..kept)));
            rows += kept;
            if !is_small && rows < n && run.report.rows_read.get() > PREVIEW_ROWS {
                return Ok(None);
            }
        }
        Ok(Some(batches))
    })?;
    batches
        .map_or(Ok(Reply::default()), |it| for_r(&execution.plan.schema, it, int64_as_double, run))
}

/// The last piece says so, and has no rows only if the table has none.
pub fn pieces(
    execution: &mut Execution,
    int64_as_double: bool,
    most_bytes: usize,
    most_rows: usize,
) -> Result<Reply> {
    let (schema, run) = (&execution.plan.schema, execution.run);
    let mut batches = non_empty(chain(execution.proven()?)).peekable();
    loop {
        let (mut piece, mut bytes, mut rows) = (Vec::new(), 0, 0);
        while let Some(batch) = batches.next_if(|_| bytes < most_bytes && rows < most_rows) {
            let batch = batch?.compact();
            (bytes, rows) = (bytes + batch.bytes(), rows + batch.rows);
            piece.push(batch);
        }
        run.report.rows_out.add(rows);
        let is_last = batches.peek().is_none();
        let (vectors, columns) = to_r(schema, piece, int64_as_double, run)?;
        let value = json!({ "piece": { "bytes": bytes, "is_last": is_last }, "columns": columns });
        run.mailbox.exchange(RQuestion { value, vectors }, || run.check())?;
        if is_last {
            return Ok(Reply::default());
        }
    }
}

pub fn stream(execution: &mut Execution, r_metadata: Option<&str>) -> Result<Reply> {
    let stream = to_arrow(&execution.plan.schema, r_metadata, chain(execution.proven()?))?;
    Ok(Reply { stream: Some(stream), ..Reply::default() })
}
