//! The boundary between R and the engine: a request in, and plain data or an Arrow stream out.
//!
//! No function here fails or panics into R. extendr would pass the text to R as a format string,
//! so errors return as data, and R raises them.
//!
//! Ownership of Arrow streams: R allocates each `ArrowArrayStream` and keeps it alive for the
//! call. An input is moved out of it and read here, on R's thread, since reading may call R.
//! An output is moved into it, and R releases it.

// extendr's macros make public functions with no documentation.
#![allow(missing_docs)]

mod json;

use std::sync::Once;
use std::time::Duration;

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use extendr_api::prelude::*;
use keyplyr_engine::api::{self, Job};
use keyplyr_engine::base::{self, CountingAllocator, RAnswer, catch_panic};
use keyplyr_engine::exchange::import;
use keyplyr_engine::run::Tables;
use keyplyr_engine::types::Schema;
use serde_json::{Value, from_value, json};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// `None` before the job starts and after it ends.
type Handle = ExternalPtr<Option<Job>>;

/// Runs `work`, and gives R its result or `list(error = )`.
fn answer(work: impl FnOnce() -> base::Result<Value>) -> Robj {
    // A panic is reported as an error, and must not also write to the console.
    static SILENCE: Once = Once::new();
    SILENCE.call_once(|| std::panic::set_hook(Box::new(|_| {})));
    json::to_r(&catch_panic(work).unwrap_or_else(|error| json!({ "error": error })))
}

fn with_job(handle: Robj, work: impl FnOnce(&mut Option<Job>) -> base::Result<Value>) -> Robj {
    answer(|| work(&mut *Handle::try_from(handle).map_err(base::Error::internal)?))
}

fn stream_at(address: &str) -> base::Result<*mut FFI_ArrowArrayStream> {
    Ok(std::ptr::with_exposed_provenance_mut(address.parse().map_err(base::Error::internal)?))
}

/// Reads each `list(id, address, schema)`.
fn read_tables(tables: Value) -> base::Result<Tables> {
    let tables: Vec<(String, String, Option<Schema>)> =
        from_value(tables).map_err(base::Error::internal)?;
    let read = |(id, address, schema): (String, String, Option<Schema>)| {
        // SAFETY: see the module's note on ownership.
        let stream = unsafe { RecordBatchStreamReader::from_raw(stream_at(&address)?) }?;
        Ok((id, import(stream, schema.as_ref())?.1))
    };
    tables.into_iter().map(read).collect()
}

#[extendr]
fn job_new() -> Robj {
    Handle::new(None).into()
}

#[extendr]
fn job_start(handle: Robj, request: Robj, settings: Robj, tables: Robj) -> Robj {
    with_job(handle, |job| {
        let settings = from_value(json::from_r(&settings)?).map_err(base::Error::internal)?;
        let tables = read_tables(json::from_r(&tables)?)?;
        *job = Some(Job::start(json::from_r(&request)?, settings, tables)?);
        Ok(Value::Null)
    })
}

#[extendr]
fn job_wait(handle: Robj, seconds: f64) -> Robj {
    with_job(handle, |job| {
        job.as_mut().map_or(Ok(Value::Null), |job| job.wait(Duration::from_secs_f64(seconds)))
    })
}

#[extendr]
fn job_answer(handle: Robj, value: Robj, tables: Robj) -> Robj {
    with_job(handle, |job| {
        let rows = read_tables(json::from_r(&tables)?)?.into_values().flatten().collect();
        let answer = RAnswer { value: json::from_r(&value)?, rows };
        job.as_ref().inspect(|job| job.answer(answer));
        Ok(Value::Null)
    })
}

#[extendr]
fn job_export(handle: Robj, address: &str) -> Robj {
    with_job(handle, |job| {
        if let Some(stream) = job.as_mut().and_then(Job::take_stream) {
            // SAFETY: see the module's note on ownership. What is overwritten is an empty stream.
            unsafe { stream_at(address)?.write(FFI_ArrowArrayStream::new(stream)) };
        }
        Ok(Value::Null)
    })
}

#[extendr]
fn job_end(handle: Robj) -> Robj {
    with_job(handle, |job| {
        *job = None;
        Ok(Value::Null)
    })
}

#[extendr]
fn describe(query: Robj, is_part: bool, zone_dir: &str) -> Robj {
    let schema = || api::describe(json::from_r(&query)?, is_part, zone_dir.as_ref());
    answer(|| Ok(json!({ "schema": schema()? })))
}

#[extendr]
fn minds_order(function: Robj) -> Robj {
    answer(|| Ok(json!({ "value": api::minds_order(json::from_r(&function)?)? })))
}

/// The columns of the Arrow stream at `address`, which is consumed.
#[extendr]
fn stream_schema(address: &str) -> Robj {
    answer(|| {
        // SAFETY: see the module's note on ownership.
        let stream = unsafe { RecordBatchStreamReader::from_raw(stream_at(address)?) }?;
        Ok(json!({ "schema": import(stream, None)?.0 }))
    })
}

#[extendr]
fn machine() -> Robj {
    answer(|| Ok(json!(base::Machine::detect())))
}

extendr_module! {
    mod keyplyr;
    fn job_new;
    fn job_start;
    fn job_wait;
    fn job_answer;
    fn job_export;
    fn job_end;
    fn describe;
    fn minds_order;
    fn stream_schema;
    fn machine;
}
