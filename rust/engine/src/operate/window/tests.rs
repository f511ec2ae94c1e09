//! Each kernel against the slow, obvious way to the same values: in batches of several sizes, with
//! and without spilling, and saved and restored between batches.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array};
use arrow_schema::DataType;
use serde_json::{Value, json};

use super::paged::Paged;
use super::{BoundCall, Transfer, ValueQueue};
use crate::base::{Run, Settings};
use crate::order::Marks;
use crate::types::Type;

#[derive(Clone, Copy)]
struct Observation {
    time: i64,
    x: Option<f64>,
    is_wanted: bool,
}

fn random_keys() -> Vec<Vec<Observation>> {
    let mut random = fastrand::Rng::with_seed(1);
    let key = |rows| {
        let mut time = 0;
        let row = |_| {
            time += random.i64(0..3);
            let x = (random.u8(..8) > 0).then(|| f64::from(random.i8(-20..20)) / 2.0);
            Observation { time, x, is_wanted: random.u8(..4) > 0 }
        };
        (0..rows).map(row).collect()
    };
    [3, 1, 600, 12, 1, 1, 40].map(key).into()
}

/// For each row, the distance in this direction to the next with the same value.
fn distances(key: &[Observation], step: isize) -> impl Iterator<Item = Option<i64>> {
    (0..key.len()).map(move |at| {
        let others = (1..).map_while(|by| key.get(at.checked_add_signed(by * step)?));
        let is_same = |it: &Observation| (it.x, it.is_wanted) == (key[at].x, key[at].is_wanted);
        others.zip(1..).find(|(it, _)| is_same(it)).map(|(_, by)| by)
    })
}

fn column(name: &str, keys: &[Vec<Observation>]) -> ArrayRef {
    let rows = keys.iter().flatten();
    match name {
        "time" => Arc::new(Int64Array::from_iter_values(rows.map(|row| row.time))),
        "x" => Arc::new(Float64Array::from_iter(rows.map(|row| row.x))),
        "wanted" => Arc::new(BooleanArray::from_iter(rows.map(|row| Some(row.is_wanted)))),
        "back" => Arc::new(Int64Array::from_iter(keys.iter().flat_map(|key| distances(key, -1)))),
        _ => Arc::new(Int64Array::from_iter(keys.iter().flat_map(|key| distances(key, 1)))),
    }
}

fn new_run(batch_rows: usize, memory: usize) -> Arc<Run> {
    Run::new(Settings { batch_rows, memory, ..Settings::default() })
}

/// Checks a call against `slow`, which gets a key's rows and the place of one.
fn check(call: Value, slow: impl Fn(&[Observation], usize) -> Option<f64>) {
    let keys = random_keys();
    let expected: Vec<_> =
        keys.iter().flat_map(|key| (0..key.len()).map(|at| slow(key, at))).collect();
    let places: Vec<_> = keys.iter().flat_map(|key| 0..key.len()).collect();
    let call: crate::operate::Call = serde_json::from_value(call).unwrap();
    let columns: Vec<_> = call.columns().map(|name| column(name, &keys)).collect();
    let types = columns.iter().map(|column| Type::of(column.data_type().clone())).collect();
    let call = BoundCall { call, columns: (0..columns.len()).collect(), types };
    for (size, memory, saves) in
        [(1000, 1 << 30, false), (1, 1 << 30, false), (7, 2000, false), (61, 2000, true)]
    {
        let run = new_run(size, memory);
        let (mut kernel, mut values) = (call.kernel(&run).unwrap(), ValueQueue::new(&run));
        for (at, places) in places.chunks(size).enumerate() {
            let starts = (0..).zip(places).filter(|it| *it.1 == 0).map(|it| it.0).collect();
            let marks = Marks { rows: places.len(), starts, ..Marks::default() };
            let args: Vec<_> = columns.iter().map(|it| it.slice(at * size, marks.rows)).collect();
            kernel.push(&args, &marks, &mut values).unwrap();
            if saves {
                let mut state = Vec::new();
                kernel.transfer(&mut Transfer::Save(&mut state)).unwrap();
                kernel = call.kernel(&run).unwrap();
                kernel.transfer(&mut Transfer::Restore(&state)).unwrap();
            }
        }
        kernel.finish(&mut values).unwrap();
        assert_eq!(values.rows(), expected.len());
        let result = values.take(expected.len()).unwrap();
        let result = arrow_cast::cast(&result, &DataType::Float64).unwrap();
        for (row, pair) in result.as_primitive::<Float64Type>().iter().zip(&expected).enumerate() {
            let is_close = |(a, b): (f64, f64)| a.total_cmp(&b).is_eq() || (a - b).abs() < 1e-9;
            let is_nan = |x: Option<f64>| x.is_some_and(f64::is_nan);
            assert!(
                pair.0.zip(*pair.1).map_or(pair.0 == *pair.1, is_close)
                    || (is_nan(pair.0) && is_nan(*pair.1)),
                "{call:?} in batches of {size}, row {row}: {pair:?}"
            );
        }
    }
}

fn call(function: Value, args: &[&str]) -> Value {
    json!({ "function": function, "args": args })
}

fn of_wanted(function: Value, args: &[&str]) -> Value {
    json!({ "function": function, "args": args, "filter": "wanted" })
}

fn flag(is_true: bool) -> Option<f64> {
    Some(f64::from(u8::from(is_true)))
}

#[test]
fn values_move_within_their_key() {
    for n in [0, 1, 2, 70] {
        check(call(json!({ "name": "lag", "n": n }), &["x"]), |key, at| key[at.checked_sub(n)?].x);
        check(call(json!({ "name": "lead", "n": n }), &["x"]), |key, at| key.get(at + n)?.x);
    }
    check(call(json!({ "name": "reverse" }), &["x"]), |key, at| key[key.len() - 1 - at].x);
}

#[test]
fn scans_agree_with_a_look_at_earlier_rows() {
    check(call(json!({ "name": "row_number" }), &[]), |_, at| Some(at as f64 + 1.0));
    check(call(json!({ "name": "is_new" }), &["wanted"]), |key, at| {
        flag(at == 0 || key[at].is_wanted != key[at - 1].is_wanted)
    });
    check(call(json!({ "name": "opens_spell", "max_gap": 1 }), &["time", "time"]), |key, at| {
        flag(at == 0 || key[at].time - key[at - 1].time > 1)
    });
    check(call(json!({ "name": "washout", "gap": 2, "since_any": true }), &["time"]), |key, at| {
        flag(at == 0 || key[at].time - key[at - 1].time >= 2)
    });
    check(call(json!({ "name": "washout", "gap": 5 }), &["time"]), |key, at| {
        let later =
            |kept: usize, row: usize| if key[row].time - key[kept].time >= 5 { row } else { kept };
        flag((1..=at).fold(0, later) == at)
    });
}

#[test]
fn ranks_agree_with_counting_the_other_rows() {
    let kinds = ["first", "min", "max", "average", "dense", "percent", "cumulative"];
    for kind in kinds.map(Value::from).into_iter().chain([json!({ "tile": 7 })]) {
        check(call(json!({ "name": "rank", "kind": kind }), &["x"]), |key, at| {
            let own = key[at].x?;
            let count = |rows: &[Observation], test: &dyn Fn(f64) -> bool| {
                rows.iter().filter(|row| row.x.is_some_and(test)).count() as f64
            };
            let (less, known) = (count(key, &|x| x < own), count(key, &|_| true));
            let (most, first) =
                (count(key, &|x| x <= own), less + count(&key[..=at], &|x| x == own));
            let lesser = key.iter().filter_map(|row| row.x.filter(|&x| x < own).map(f64::to_bits));
            let tile_ends =
                (1..=7).map(|tile| tile * (known as usize / 7) + tile.min(known as usize % 7));
            Some(match kind.as_str() {
                Some("first") => first,
                Some("min") => less + 1.0,
                Some("max") => most,
                Some("average") => (less + 1.0 + most) / 2.0,
                Some("dense") => lesser.collect::<BTreeSet<_>>().len() as f64 + 1.0,
                Some("percent") => less / (known - 1.0),
                Some("cumulative") => most / known,
                _ => tile_ends.filter(|&end| end < first as usize).count() as f64 + 1.0,
            })
        });
    }
}

/// Checks an aggregate in many frames against `slow`, which gets the rows of one.
fn check_frames(call: Value, slow: impl Fn(Vec<Observation>) -> Option<f64>) {
    let end =
        |x: f64| if x.is_finite() { json!(x) } else { json!(if x < 0.0 { "-Inf" } else { "Inf" }) };
    for (from, to) in
        [(-2.0, 0.0), (f64::NEG_INFINITY, 0.0), (-90.0, 45.0), (1.0, 3.0), (2.0, f64::INFINITY)]
    {
        for in_time in [false, true] {
            let mut call = call.clone();
            call["along"] = json!(in_time.then_some("time"));
            call["frame"] =
                json!({ "from": end(from), "to": end(to), "descending": in_time.then_some(false) });
            check(call, |key, at| {
                let position = |row: usize| if in_time { key[row].time as f64 } else { row as f64 };
                let is_inside =
                    |row: &usize| (from..=to).contains(&(position(*row) - position(at)));
                slow((0..key.len()).filter(is_inside).map(|row| key[row]).collect())
            });
        }
    }
}

fn wanted(rows: Vec<Observation>) -> impl DoubleEndedIterator<Item = Option<f64>> {
    rows.into_iter().filter(|row| row.is_wanted).map(|row| row.x)
}

#[test]
fn frames_agree_with_each_frame_on_its_own() {
    let args = ["x"];
    check_frames(of_wanted(json!({ "name": "sum", "na_rm": false }), &args), |rows| {
        wanted(rows).sum()
    });
    check_frames(of_wanted(json!({ "name": "max", "na_rm": true }), &args), |rows| {
        Some(wanted(rows).flatten().fold(f64::NEG_INFINITY, f64::max))
    });
    check_frames(of_wanted(json!({ "name": "first" }), &args), |rows| wanted(rows).next()?);
    check_frames(of_wanted(json!({ "name": "nth", "n": 3 }), &args), |rows| wanted(rows).nth(2)?);
    check_frames(of_wanted(json!({ "name": "nth", "n": -30 }), &args), |rows| {
        wanted(rows).nth_back(29)?
    });
    check_frames(of_wanted(json!({ "name": "distinct" }), &["back", "ahead"]), |rows| {
        Some(wanted(rows).map(|x| x.map(f64::to_bits)).collect::<BTreeSet<_>>().len() as f64)
    });
    let quantile = json!({ "name": "quantile", "prob": 0.3, "na_rm": true, "na_fails": false });
    check_frames(call(quantile, &["x"]), |rows| {
        let mut values: Vec<_> = rows.iter().filter_map(|row| row.x).collect();
        values.sort_by(f64::total_cmp);
        let index = values.len().checked_sub(1)? as f64 * 0.3;
        let (low, high) = (values[index as usize], values[index.ceil() as usize]);
        Some(low + index.fract() * (high - low))
    });
}

#[test]
fn aggregates_see_the_whole_key_or_the_rest_of_it() {
    let args = ["x"];
    check(of_wanted(json!({ "name": "last" }), &args), |key, _| wanted(key.into()).next_back()?);
    let mut next = of_wanted(json!({ "name": "first" }), &args);
    next["frame"] = json!({ "from": 0, "to": "Inf" });
    check(next, |key, at| wanted(key[at..].into()).next()?);
}

#[test]
fn a_paged_queue_is_a_queue() {
    let (run, mut random) = (new_run(8, 2000), fastrand::Rng::with_seed(2));
    let (mut paged, mut plain) = (Paged::new(&run), VecDeque::new());
    for step in 0..6000 {
        let is_growing = step % 2000 < 1000;
        match random.u8(..if is_growing { 8 } else { 3 }) {
            0 => assert_eq!(paged.pop_front().unwrap(), plain.pop_front()),
            1 => assert_eq!(paged.pop_back().unwrap(), plain.pop_back()),
            _ => {
                plain.push_back("x".repeat(random.usize(..40)));
                paged.push_back(plain[plain.len() - 1].clone()).unwrap();
            }
        }
        assert_eq!(
            (paged.len(), paged.front(), paged.back()),
            (plain.len(), plain.front(), plain.back())
        );
    }
    assert!(run.report.bytes_spilled.get() > 0);
}
