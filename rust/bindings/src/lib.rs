//! The boundary between R and the engine: a request in, and data, vectors or an Arrow stream out.
//!
//! No function here fails or panics into R. extendr would pass the text to R as a format string,
//! so errors return as data, and R raises them.
//!
//! Ownership of Arrow streams: R allocates each `ArrowArrayStream` and keeps it alive for the
//! call. An input is moved out of it and read here, on R's thread, since reading may call R.
//! An output is moved into it, and R releases it.
//!
//! R is called only on its own thread. If it can't allocate, it jumps out of Rust's frames, so the
//! code that makes vectors keeps nothing there that must be dropped.

// extendr's macros make public functions with no documentation.
#![allow(missing_docs)]

mod json;
mod lazy_text;
mod read;
mod strings;
mod write;

use std::collections::VecDeque;
use std::sync::Once;
use std::time::Duration;

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use extendr_api::prelude::*;
use keyplyr_engine::api::{self, Job};
use keyplyr_engine::base::{self, CountingAllocator, RAnswer, RVector, catch_panic};
use keyplyr_engine::exchange::import;
use keyplyr_engine::run::Tables;
use serde_json::{Value, from_value, json};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// `None` before the job starts and after it ends.
type Handle = ExternalPtr<Option<Running>>;

struct Running {
    job: Job,
    /// Held until the job has ended, so that other packages' arrays are released on R's thread.
    _tables: Tables,
}

/// The vectors of a result that R has yet to take.
type Vectors = ExternalPtr<VecDeque<RVector>>;

/// Runs `work`, and gives R its result or `list(error = )`.
fn answer(work: impl FnOnce() -> base::Result<Value>) -> Robj {
    // A panic is reported as an error, and must not also write to the console.
    static SILENCE: Once = Once::new();
    SILENCE.call_once(|| std::panic::set_hook(Box::new(|_| {})));
    json::to_r(&catch_panic(work).unwrap_or_else(|error| json!({ "error": error })))
}

fn with_job(handle: Robj, work: impl FnOnce(&mut Option<Running>) -> base::Result<Value>) -> Robj {
    answer(|| work(&mut *Handle::try_from(handle).map_err(base::Error::internal)?))
}

fn stream_at(address: &str) -> base::Result<*mut FFI_ArrowArrayStream> {
    Ok(std::ptr::with_exposed_provenance_mut(address.parse().map_err(base::Error::internal)?))
}

/// Reads a named list. Each table is as `to_storage()` gives it, or the address of an Arrow stream.
fn read_tables(tables: &Robj) -> base::Result<Tables> {
    read::release_unused();
    let read = |(id, table): (&str, Robj)| {
        let Some(address) = table.as_str() else { return Ok((id.into(), read::table(&table)?)) };
        // SAFETY: see the module's note on ownership.
        let stream = unsafe { RecordBatchStreamReader::from_raw(stream_at(address)?) }?;
        Ok((id.into(), import(stream)?.1))
    };
    tables.as_list().iter().flat_map(List::iter).map(read).collect()
}

#[extendr]
fn job_new() -> Robj {
    Handle::new(None).into()
}

#[extendr]
fn job_start(handle: Robj, request: Robj, settings: Robj, tables: Robj) -> Robj {
    with_job(handle, |job| {
        let settings = from_value(json::from_r(&settings)?).map_err(base::Error::internal)?;
        let tables = read_tables(&tables)?;
        let started = Job::start(json::from_r(&request)?, settings, tables.clone())?;
        *job = Some(Running { job: started, _tables: tables });
        Ok(Value::Null)
    })
}

#[extendr]
fn job_wait(handle: Robj, seconds: f64) -> Robj {
    with_job(handle, |job| {
        job.as_mut().map_or(Ok(Value::Null), |it| it.job.wait(Duration::from_secs_f64(seconds)))
    })
}

#[extendr]
fn job_answer(handle: Robj, value: Robj, tables: Robj) -> Robj {
    with_job(handle, |job| {
        let rows = read_tables(&tables)?.into_values().flatten().map(|batch| batch.flat());
        let rows = rows.collect::<base::Result<_>>()?;
        let answer = RAnswer { value: json::from_r(&value)?, rows };
        job.as_ref().inspect(|it| it.job.answer(answer));
        Ok(Value::Null)
    })
}

#[extendr]
fn job_export(handle: Robj, address: &str) -> Robj {
    with_job(handle, |job| {
        if let Some(stream) = job.as_mut().and_then(|it| it.job.take_stream()) {
            // SAFETY: see the module's note on ownership. What is overwritten is an empty stream.
            unsafe { stream_at(address)?.write(FFI_ArrowArrayStream::new(stream)) };
        }
        Ok(Value::Null)
    })
}

#[extendr]
fn job_vectors(mut handle: Handle) -> Robj {
    let vectors = Option::as_mut(&mut handle).map(|it| it.job.take_vectors());
    Vectors::new(vectors.unwrap_or_default().into()).into()
}

/// The next vector, which is freed once R has it. Text that `may_wait` is made when it is used.
#[extendr]
fn vectors_next(mut vectors: Vectors, may_wait: bool) -> Robj {
    let made = vectors.front().map_or_else(|| ().into(), |it| write::vector(it, may_wait));
    vectors.pop_front();
    made
}

#[extendr]
fn vectors_end(mut vectors: Vectors) {
    vectors.clear();
}

/// The bytes of text that wait to be made into strings, of which R's collector knows nothing.
#[extendr]
fn waiting_bytes() -> f64 {
    lazy_text::waiting_bytes() as f64
}

/// The positions of the strings that the engine can't read as they are.
#[extendr]
fn unreadable_strings(strings: Robj, is_utf8_locale: bool) -> Vec<f64> {
    read::unreadable_strings(&strings, is_utf8_locale)
}

#[extendr]
fn job_end(handle: Robj) -> Robj {
    with_job(handle, |job| {
        *job = None;
        read::release_unused();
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
        Ok(json!({ "schema": import(stream)?.0 }))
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
    fn job_vectors;
    fn vectors_next;
    fn vectors_end;
    fn waiting_bytes;
    fn unreadable_strings;
    fn job_end;
    fn describe;
    fn minds_order;
    fn stream_schema;
    fn machine;
}
