//! Key ranges of about equal size, for R.

use std::sync::Arc;

use serde_json::json;

use super::Reply;
use crate::base::{Batch, Result};
use crate::exchange::to_r;
use crate::run::Execution;

/// The split points as rows, with the rows below each and what was read to find them.
pub fn plan(
    execution: &mut Execution,
    ranges: usize,
    theta: f64,
    int64_as_double: bool,
) -> Result<Reply> {
    let consulted = Arc::default();
    let (splits, rows) = execution.partitions(ranges, theta, &consulted)?;
    execution.run.clean_up();
    let below: Vec<_> = splits.iter().map(|split| split.rows_below).collect();
    let batches = splits.into_iter().map(|split| Batch::new(vec![split.value], 1)).collect();
    let (vectors, keys) = to_r(&execution.plan.schema, batches, int64_as_double, execution.run)?;
    let value = json!({ "keys": keys, "below": below, "rows": rows, "read": *consulted });
    Ok(Reply { value, vectors: Some(vectors), ..Reply::default() })
}
