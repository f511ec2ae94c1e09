//! Speed of the order check, the sort and the window kernels, on a panel in memory.

use std::hint::black_box;
use std::sync::Arc;

use arrow_array::{ArrayRef, Date32Array, Float64Array, StringViewArray, UInt32Array};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use keyplyr_engine::base::{Batch, Run, Settings};
use keyplyr_engine::key::{Keys, Presorted, SortKey, sort_order};
use keyplyr_engine::operate::{BoundCall, Call, Frame, Function, window};
use keyplyr_engine::order::{KeyRange, KeyedBatch, KeyedStream, LastRead, OrderCheck, check_order};
use keyplyr_engine::types::Type;

const ROWS: usize = 1 << 19;

/// A person, a week and a pay, sorted by the first two.
fn panel() -> Batch {
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut person, mut week) = (0, 0);
    let mut next = |_| {
        (person, week) =
            if rng.u8(..23) == 0 { (person + rng.u64(1..1 << 22), 0) } else { (person, week + 7) };
        (format!("{person:012X}"), week)
    };
    let (people, weeks): (Vec<_>, Vec<_>) = (0..ROWS).map(&mut next).unzip();
    let columns: Vec<ArrayRef> = vec![
        Arc::new(StringViewArray::from_iter_values(people)),
        Arc::new(Date32Array::from(weeks)),
        Arc::new(Float64Array::from_iter_values((0..ROWS).map(|_| rng.f64()))),
    ];
    Batch::new(columns, ROWS)
}

fn keys() -> Vec<SortKey> {
    vec![SortKey::group(0), SortKey::group(1)]
}

fn checked(rows: &Batch, run: &Arc<Run>) -> KeyedStream {
    let batches = Box::new(rows.clone().chunks(run.settings.batch_rows).map(Ok));
    let spec =
        OrderCheck { keys: keys(), sorted_columns: 1, group_columns: 1, ..Default::default() };
    check_order(batches, spec, &KeyRange::default(), &LastRead::default(), run)
}

fn drain(stream: KeyedStream) {
    stream.for_each(|marked| drop(black_box(marked.unwrap())));
}

fn order(criterion: &mut Criterion) {
    let (rows, run) = (panel(), Run::new(Settings::default()));
    let mut places: Vec<_> = (0..ROWS as u32).collect();
    fastrand::Rng::with_seed(2).shuffle(&mut places);
    let shuffled = Keys::new(&rows.take(&UInt32Array::from(places)).unwrap(), &keys()).unwrap();
    let mut group = criterion.benchmark_group("order");
    group.throughput(Throughput::Elements(ROWS as u64));
    group.bench_function("check", |bencher| bencher.iter(|| drain(checked(&rows, &run))));
    group.bench_function("sort", |bencher| bencher.iter(|| sort_order(&shuffled, Presorted::No)));
}

fn windows(criterion: &mut Criterion) {
    let run = Run::new(Settings::default());
    let marked: Vec<KeyedBatch> = checked(&panel(), &run).map(Result::unwrap).collect();
    let rows =
        |from: f64, to: f64| Some(Frame { from: from.into(), to: to.into(), descending: None });
    let (mean, max) = (Function::Mean { na_rm: false }, Function::Max { na_rm: false });
    let calls = [
        ("lag", Function::Lag { n: 1 }, None),
        ("lead", Function::Lead { n: 1 }, None),
        ("last", Function::Last, None),
        ("running sum", Function::Cumsum, Some(Frame::RUNNING)),
        ("mean of 3", mean, rows(-3.0, -1.0)),
        ("max of 100", max, rows(-99.0, 0.0)),
    ];
    let mut group = criterion.benchmark_group("window");
    group.throughput(Throughput::Elements(ROWS as u64));
    for (name, function, frame) in calls {
        let call = Call { frame, ..Call::new(function, vec!["pay".into()]) };
        let calls = [BoundCall { call, columns: vec![2].into(), types: vec![Type::DOUBLE] }];
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                let input = Box::new(marked.clone().into_iter().map(Ok));
                drain(window(input, &calls, &run).unwrap());
            });
        });
    }
}

criterion_group!(benches, order, windows);
criterion_main!(benches);
