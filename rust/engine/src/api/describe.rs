//! Checking a query. R asks this several times for each verb, so it is answered without a job.

use std::path::Path;
use std::thread;

use serde_json::Value;

use crate::base::{Error, Result, Run, catch_panic};
use crate::expr::ZoneFiles;
use crate::operate::Function;
use crate::plan::{Plan, Query};
use crate::types::Schema;

/// Checking recurses, and the caller's stack is sure to have room only for a query of this many
/// steps, nested this deep.
const SMALL_STEPS: usize = 256;
const SMALL_DEPTH: usize = 40;

fn is_within(value: &Value, depth: usize) -> bool {
    let Some(depth) = depth.checked_sub(1) else { return false };
    match value {
        Value::Array(items) => items.iter().all(|item| is_within(item, depth)),
        Value::Object(fields) => fields.values().all(|field| is_within(field, depth)),
        _ => true,
    }
}

/// The columns that a query gives, with the rules of time zones from `zone_dir`. If it
/// `is_part` of a step, their units may be yet to be chosen.
pub fn describe(query: Value, is_part: bool, zone_dir: &Path) -> Result<Schema> {
    ZoneFiles::read_from(zone_dir);
    let steps = query["steps"].as_array().map_or(0, Vec::len);
    let is_small = steps <= SMALL_STEPS && is_within(&query, SMALL_DEPTH);
    let check = || {
        let query: Query = serde_json::from_value(query).map_err(Error::internal)?;
        let Plan { mut schema, columns, types, .. } = Plan::new(&query)?;
        for (shown, column) in schema.iter_mut().zip(&columns).filter(|_| is_part) {
            shown.ty = types[column].clone();
        }
        Ok(schema)
    };
    if is_small {
        return check();
    }
    thread::scope(|scope| {
        let roomy = thread::Builder::new().stack_size(Run::STACK_BYTES);
        let checking = roomy.spawn_scoped(scope, || catch_panic(check)).map_err(Error::internal)?;
        checking.join().map_err(|_| Error::internal("a check was lost"))?
    })
}

/// Whether the result of an aggregate or a window function depends on the order of rows.
pub fn minds_order(function: Value) -> Result<bool> {
    serde_json::from_value(function).map(Function::minds_order).map_err(Error::internal)
}
