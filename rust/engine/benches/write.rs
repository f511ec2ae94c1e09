//! The parquet sink on the shapes of column that panels have.

use std::sync::Arc;

use arrow_array::{ArrayRef, Date32Array, Float64Array, StringViewArray};
use criterion::{Criterion, Throughput};
use keyplyr_engine::base::{Batch, Run, Settings};
use keyplyr_engine::types::{Column, Type};
use keyplyr_engine::write::{Layout, PartWriter, WriteOptions};

const ROWS: usize = 1_000_000;

fn identifiers(mut number: impl FnMut(usize) -> u64) -> ArrayRef {
    let ids = (0..ROWS).map(|row| format!("{:012X}", number(row)));
    Arc::new(StringViewArray::from_iter_values(ids))
}

fn scramble(number: u64) -> u64 {
    number.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 16
}

fn columns() -> Vec<(&'static str, ArrayRef)> {
    let mut rng = fastrand::Rng::with_seed(1);
    let weeks = (0..ROWS).map(|_| 18_812 + 7 * rng.i32(0..52)).collect::<Vec<_>>();
    let pay = (0..ROWS).map(|_| f64::from(rng.u32(..400_000)) / 100.0).collect::<Vec<_>>();
    vec![
        ("sorted keys in runs", identifiers(|row| row as u64 / 23 * 4_000_037)),
        ("sorted distinct keys", identifiers(|row| row as u64 * 4_000_037)),
        ("text in runs", identifiers(|row| scramble(row as u64 / 17))),
        ("varied text", identifiers(|_| scramble((9e5 * rng.f64().powi(3)) as u64))),
        ("repeated text", identifiers(|_| scramble(rng.u64(..3000)))),
        ("dates", Arc::new(Date32Array::from(weeks))),
        ("amounts", Arc::new(Float64Array::from(pay))),
    ]
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("write");
    group.throughput(Throughput::Elements(ROWS as u64)).sample_size(10);
    let folder = tempfile::tempdir().unwrap();
    let (run, options) = (Run::new(Settings::default()), WriteOptions::default());
    for (name, array) in columns() {
        let schema = vec![Column::new("x", Type::of(array.data_type().clone()))];
        let layout = Layout::new(&schema, &[], &options).unwrap();
        let table = Batch::new(vec![array], ROWS);
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                let stream = Box::new(table.clone().chunks(run.settings.batch_rows).map(Ok));
                PartWriter::new(&layout, folder.path(), "a".into(), &run).write_all(stream).unwrap()
            });
        });
    }
    group.finish();
    criterion.final_summary();
}
