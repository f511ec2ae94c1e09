//! Calls that go on from saved states, against one pass over all the rows.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int32Array, StringViewArray};
use arrow_select::concat::concat;
use serde_json::{Value, json};

use super::{Aggregate, BoundCall, Call, Frame, Reach, ValueQueue, summarise_batches};
use crate::base::{Batch, Run, Settings};
use crate::order::Marks;
use crate::types::Type;

const ROWS: usize = 40;

/// One key's values. Sums of `x` lose digits, and the last rows of `y` hold a missing value.
fn column(name: &str) -> ArrayRef {
    let mut random = fastrand::Rng::with_seed(name.len() as u64);
    let rows = 0..ROWS as i32;
    match name {
        "x" => Arc::new(Float64Array::from_iter_values(
            rows.map(|row| random.f64() + [1e15, 0.0, -1e15][row as usize % 3]),
        )),
        "y" => Arc::new(Float64Array::from_iter(rows.map(|row| (row != 30).then(|| random.f64())))),
        "time" => Arc::new(Int32Array::from_iter_values(rows.map(|row| 3 * row + row % 3))),
        "flag" => Arc::new(BooleanArray::from_iter(rows.map(|row| Some(row % 7 == 5)))),
        _ => {
            Arc::new(StringViewArray::from_iter_values(rows.map(|_| "é".repeat(random.usize(..9)))))
        }
    }
}

fn call(function: Value, args: &[&str]) -> Call {
    serde_json::from_value(json!({ "function": function, "args": args })).unwrap()
}

fn aggregates() -> Vec<Call> {
    let numeric = ["sum", "mean", "product", "var", "min", "max", "first", "last"];
    let mut calls: Vec<_> = numeric
        .into_iter()
        .flat_map(|name| ["x", "y", "time"].map(|arg| (name, arg)))
        .chain([("any", "flag"), ("all", "flag")])
        .chain(["concatenate", "min", "last"].map(|name| (name, "text")))
        .map(|(name, arg)| call(json!({ "name": name, "na_rm": false }), &[arg]))
        .collect();
    calls
        .push(call(json!({ "name": "covariance", "na_rm": true, "is_scaled": true }), &["x", "y"]));
    calls.push(call(json!({ "name": "count" }), &[]));
    calls.into_iter().flat_map(|call| [call.clone(), call.filtered("flag")]).collect()
}

fn types_of(columns: &[ArrayRef]) -> Vec<Type> {
    columns.iter().map(|column| Type::of(column.data_type().clone())).collect()
}

fn no_states(rows: usize) -> ArrayRef {
    arrow_array::new_null_array(&Type::STATES.data, rows)
}

fn new_run() -> Arc<Run> {
    Run::new(Settings::default())
}

/// The columns of a call, from row `from`.
fn columns(call: &Call, states: Option<&ArrayRef>, from: usize, rows: usize) -> Vec<ArrayRef> {
    let one = |name: &String| match states {
        Some(states) if name == "states" => states.clone(),
        _ => column(name).slice(from, rows),
    };
    call.columns().map(one).collect()
}

fn in_window(call: &Call, args: Vec<ArrayRef>, rows: usize) -> ArrayRef {
    let (run, marks) = (new_run(), Marks { rows, starts: vec![0], ..Marks::default() });
    let columns = (0..args.len()).collect();
    let bound = BoundCall { call: call.clone(), columns, types: types_of(&args) };
    let (mut kernel, mut values) = (bound.kernel(&run).unwrap(), ValueQueue::new(&run));
    kernel.push(&args, &marks, &mut values).unwrap();
    kernel.finish(&mut values).unwrap();
    values.take(rows).unwrap()
}

fn in_summary(call: &Call, mut args: Vec<ArrayRef>, rows: usize) -> ArrayRef {
    let key = args.len();
    let aggregate = Aggregate::new(call, &types_of(&args), (0..key).collect()).unwrap();
    args.push(Arc::new(Int32Array::from(vec![1; rows])));
    let input = Box::new([Ok(Batch::new(args, rows))].into_iter());
    let mut summary = summarise_batches(input, vec![key], vec![aggregate], false, &new_run());
    summary.next().unwrap().unwrap().columns[1].clone()
}

#[test]
fn a_window_goes_on_from_a_state_as_one_pass_does() {
    let by_time = Some(Frame { descending: Some(false), ..Frame::RUNNING });
    let mut calls = vec![
        call(json!({ "name": "row_number" }), &[]),
        call(json!({ "name": "first" }), &["text"]),
        call(json!({ "name": "washout", "gap": 10 }), &["time"]),
        call(json!({ "name": "opens_spell", "max_gap": 2 }), &["time", "time", "flag"]),
    ];
    for call in aggregates() {
        calls.push(Call { frame: Some(Frame::RUNNING), ..call.clone() });
        calls.push(Call { frame: by_time, ..call.along("time") });
    }
    for (call, from) in calls.iter().flat_map(|call| [(call, 0), (call, 12), (call, 33)]) {
        let args = columns(call, None, 0, ROWS);
        assert_eq!(call.reach(&types_of(&args)), Reach::State, "{call:?}");
        let resumed = call.clone().resuming("states", call.result_type(&types_of(&args)).unwrap());
        let expected = in_window(call, args, ROWS);
        let states_of =
            |rows| in_window(&call.clone().giving_states(), columns(call, None, 0, rows), rows);

        // Of two saved rows, only the second has a state.
        let rows = ROWS - from;
        let (saved, none) = (states_of(from + 2).slice(from + 1, 1), no_states(rows - 2));
        let states = concat(&[&no_states(1), &saved, &none]).unwrap();
        let args = columns(&resumed, Some(&states), from, rows);
        let values = in_window(&resumed, args.clone(), rows);
        assert_eq!(&values.slice(2, rows - 2), &expected.slice(from + 2, rows - 2), "{call:?}");
        let states = in_window(&resumed.giving_states(), args, rows);
        assert_eq!(&states.slice(rows - 1, 1), &states_of(ROWS).slice(ROWS - 1, 1), "{call:?}");
    }
}

#[test]
fn a_summary_goes_on_from_a_state_as_one_pass_does() {
    for (call, saved) in aggregates().iter().flat_map(|it| [(it, 1), (it, 13), (it, 35)]) {
        let args = columns(call, None, 0, ROWS);
        assert!(call.has_state(&types_of(&args)), "{call:?}");
        let result = call.result_type(&types_of(&args)).unwrap();
        let expected = in_summary(call, args, ROWS);

        let early = in_summary(&call.clone().giving_states(), columns(call, None, 0, saved), saved);
        let none = no_states(ROWS - saved);
        let (states, rows) = (concat(&[&early, &none]).unwrap(), ROWS - saved + 1);
        let resumed = call.clone().resuming("states", result.clone());
        let args = columns(&resumed, Some(&states), saved - 1, rows);
        assert_eq!(&in_summary(&resumed, args.clone(), rows), &expected, "{call:?}");

        let all = in_summary(&resumed.giving_states(), args, rows);
        let merging = call.clone().merging("states", result);
        let finish = Aggregate::new(&merging, &[Type::STATES], vec![0]).unwrap();
        let finished = finish.of_each_row(&Batch::new(vec![all], 1), &new_run()).unwrap();
        assert_eq!(&finished, &expected, "{call:?}");
    }
}

#[test]
fn a_call_says_what_it_needs_of_other_rows() {
    let median = json!({ "name": "quantile", "prob": 0.5, "na_rm": true, "na_fails": false });
    let (median, sum) =
        (call(median, &["x"]), call(json!({ "name": "sum", "na_rm": true }), &["x"]));
    let framed =
        |call: &Call, from, to| Call { frame: Some(Frame::of_rows(from, to)), ..call.clone() };
    let in_time = Some(Frame { descending: Some(false), ..Frame::of_rows(-7.0, 0.0) });
    for (call, reach) in [
        (call(json!({ "name": "lag", "n": 3 }), &["x"]), Reach::Rows(3)),
        (call(json!({ "name": "lead", "n": 1 }), &["x"]), Reach::Future),
        (call(json!({ "name": "first" }), &["x"]).filtered("flag"), Reach::Future),
        (framed(&median, -4.0, -1.0), Reach::Rows(4)),
        (framed(&median, f64::NEG_INFINITY, 0.0), Reach::Past),
        (framed(&sum, f64::NEG_INFINITY, -1.0), Reach::Past),
        (framed(&sum, -1.0, 1.0), Reach::Future),
        (Call { frame: in_time, ..sum.clone().along("time") }, Reach::Span(7.0.into())),
        (sum, Reach::Future),
    ] {
        assert_eq!(call.reach(&types_of(&columns(&call, None, 0, ROWS))), reach, "{call:?}");
    }
    assert!(!median.has_state(&[Type::DOUBLE]));
}
