//! Tables whose files differ, factors, and Hive partitions.

use DataType as D;
use arrow_array::new_null_array;
use arrow_schema::{Field, TimeUnit};
use parquet::file::metadata::KeyValue;

use super::*;
use crate::types::{Class, Column, Type};

fn names(folder: &TestFolder) -> Vec<String> {
    folder.source().unwrap().schema.into_iter().map(|column| column.name).collect()
}

fn factor(values: &[&str]) -> ArrayRef {
    let data = D::Dictionary(Box::new(D::Int32), Box::new(D::Utf8));
    cast(&arrow_array::StringArray::from(values.to_vec()), &data).unwrap()
}

fn class(levels: &[&str], ordered: bool) -> Class {
    Class::Factor { levels: Arc::new(levels.iter().map(|it| it.to_string()).collect()), ordered }
}

#[test]
fn columns_match_by_name_in_any_order_and_case() {
    let (folder, int) = (TestFolder::new(), |value| numbers([value], &D::Int32));
    folder.write("1", &[("id", int(1)), ("pay", int(10))]);
    folder.write("2", &[("PAY", int(20)), ("note", text(&[Some("x")])), ("Id", int(2))]);
    assert_eq!(names(&folder), ["id", "pay", "note"]);
    let expected =
        [numbers([1, 2], &D::Int32), numbers([10, 20], &D::Int32), text(&[None, Some("x")])];
    assert_eq!(folder.columns().unwrap(), expected);
    let notices = folder.run.report.notices();
    assert!(notices.len() == 1 && notices[0].lines[1].contains("`note`"));
    folder.write("3", &[("ID", int(30)), ("id", int(3))]);
    assert_eq!(names(&folder), ["id", "pay", "note", "ID"]);
    assert_eq!(&folder.columns().unwrap()[0], &numbers([1, 2, 3], &D::Int32));
}

#[test]
fn types_widen_only_without_loss() {
    let time = |unit, zone: Option<&str>| D::Timestamp(unit, zone.map(Into::into));
    let list = |name, data| D::List(Arc::new(Field::new(name, data, true)));
    let (ms, us) = (TimeUnit::Millisecond, TimeUnit::Microsecond);
    for (a, b, united) in [
        (D::Int32, D::Int64, Some(D::Int64)),
        (D::UInt8, D::Int8, Some(D::Int16)),
        (D::UInt32, D::Int16, Some(D::Int64)),
        (D::UInt16, D::UInt64, Some(D::UInt64)),
        (D::Int32, D::Float32, Some(D::Float64)),
        (D::Float16, D::Float32, Some(D::Float32)),
        (D::Boolean, D::Int32, Some(D::Int32)),
        (D::Decimal128(20, 0), D::Decimal128(21, 2), Some(D::Decimal128(22, 2))),
        (D::Int32, D::Decimal128(21, 20), Some(D::Decimal128(31, 20))),
        (time(ms, Some("UTC")), time(us, Some("UTC")), Some(time(us, Some("UTC")))),
        (D::Duration(ms), D::Duration(us), Some(D::Duration(us))),
        (D::LargeUtf8, D::Utf8, Some(D::Utf8View)),
        (list("item", D::Int32), list("item", D::Int64), Some(list("item", D::Int64))),
        (D::Int64, D::Float64, Some(D::Float64)),
        (D::UInt64, D::Float32, Some(D::Float64)),
        (D::Decimal128(9, 2), D::Float64, Some(D::Float64)),
        (D::UInt64, D::Int8, None),
        (D::Int32, D::Utf8, None),
        (D::Date32, D::Int32, None),
        (time(us, None), time(us, Some("UTC")), None),
        (list("item", D::Int32), D::Int32, None),
    ] {
        for pair in [[&a, &b], [&b, &a]] {
            let (folder, written) = (TestFolder::new(), pair.map(|data| numbers([0, 1], data)));
            folder.write("first", &[("x", written[0].clone())]);
            folder.write("second", &[("x", written[1].clone())]);
            let Some(united) = &united else {
                let error = folder.source().unwrap_err();
                assert_eq!(error.kind, Kind::Schema);
                assert!(["`x`", "first.", "second."].iter().all(|it| error.message.contains(it)));
                continue;
            };
            let [first, second] = written.map(|array| cast(&array, united).unwrap());
            let expected = arrow_select::concat::concat(&[&first, &second]).unwrap();
            assert_eq!(folder.columns().unwrap(), [expected], "{a} and {b}");
        }
    }
}

#[test]
fn a_time_that_overflows_the_finer_unit_is_an_error() {
    let folder = TestFolder::new();
    folder.write("1", &[("x", numbers([1 << 50], &D::Timestamp(TimeUnit::Millisecond, None)))]);
    folder.write("2", &[("x", numbers([1], &D::Timestamp(TimeUnit::Nanosecond, None)))]);
    assert_eq!(folder.columns().unwrap_err().kind, Kind::Value);
}

#[test]
fn a_column_with_no_values_takes_any_type() {
    let folder = TestFolder::new();
    folder.write("1", &[("x", new_null_array(&D::Null, 1))]);
    assert_eq!(folder.columns().unwrap(), [new_null_array(&D::Boolean, 1)]);
    folder.write("2", &[("x", new_null_array(&D::Boolean, 1))]);
    folder.write("3", &[("x", numbers([], &D::Float64))]);
    folder.write("4", &[("x", text(&[Some("a")]))]);
    assert_eq!(folder.columns().unwrap(), [text(&[None, None, Some("a")])]);
}

#[test]
fn spark_s_legacy_dates_are_those_that_it_shows() {
    // Julian 0001-01-01, 1000-02-29, 1000-03-01 and 1582-10-04, then Gregorian 1582-10-15.
    let stored = [-719_164, -354_221, -354_220, -141_428, -141_427, 0];
    let shown =
        [(1, 1, 1), (1000, 3, 1), (1000, 3, 1), (1582, 10, 4), (1582, 10, 15), (1970, 1, 1)].map(
            |(y, m, d)| {
                i64::from(chrono::NaiveDate::from_ymd_opt(y, m, d).unwrap().to_epoch_days())
            },
        );
    let time = D::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
    let table = |days: [i64; 6]| {
        let dates = cast(&numbers(days, &D::Int32), &D::Date32).unwrap();
        let lists = cast(&dates, &D::new_list(D::Date32, true)).unwrap();
        [
            ("day", dates),
            ("at", numbers(days.map(|day| day * 86_400_000_000 + 5), &time)),
            ("days", lists),
        ]
    };
    for (version, flag, days) in
        [("2.4.8", "other", shown), ("3.5.1", "legacyDateTime", shown), ("3.5.1", "other", stored)]
    {
        let pair = |key: &str, value: &str| {
            KeyValue::new(format!("org.apache.spark.{key}"), value.to_owned())
        };
        let keys = Some(vec![pair("version", version), pair(flag, "")]);
        let folder = TestFolder::new();
        folder.write_with(
            "a",
            &table(stored),
            WriterProperties::builder().set_key_value_metadata(keys),
        );
        let expected = table(days).map(|(_, column)| column);
        assert_eq!(folder.columns().unwrap(), expected);
        assert_eq!(&folder.open(&[]).unwrap().bounds(0).unwrap().min, &expected[0].slice(0, 1));
    }
}

#[test]
fn levels_unite_in_order_of_appearance() {
    let folder = TestFolder::new();
    let class_now = || folder.source().unwrap().schema[0].ty.class.clone();
    let small_groups = WriterProperties::builder().set_max_row_group_row_count(Some(2));
    folder.write_with("1", &[("x", factor(&["m", "b", "b", "z"]))], small_groups);
    folder.write("2", &[("x", factor(&["a", "m"]))]);
    assert_eq!(class_now(), class(&["m", "b", "z", "a"], false));
    let plain = WriterProperties::builder().set_dictionary_enabled(false);
    folder.write_with("3", &[("x", factor(&["q"]))], plain);
    assert_eq!(class_now(), Class::Plain);
}

#[test]
fn our_own_description_of_columns_is_used_unless_it_is_stale() {
    let stated = class(&["lo", "mid", "hi"], true);
    let schema = [Column::new("x", Type::TEXT.with_class(stated.clone()))];
    let key = KeyValue::new("keyplyr.columns".into(), serde_json::to_string(&schema).unwrap());
    for (values, expected) in [
        (text(&[Some("hi"), None, Some("lo")]), stated),
        (text(&[Some("hi"), Some("new")]), Class::Plain),
        (numbers([1], &D::Int32), Class::Plain),
    ] {
        let folder = TestFolder::new();
        let properties =
            WriterProperties::builder().set_key_value_metadata(Some(vec![key.clone()]));
        folder.write_with("a", &[("x", values)], properties);
        assert_eq!(folder.source().unwrap().schema[0].ty.class, expected);
    }
}

#[test]
fn partitions_are_columns_and_are_ruled_out_unopened() {
    let (folder, x) = (TestFolder::new(), [("x", numbers([1], &D::Int32))]);
    let first = folder.write("y=9/id=007/on=1970-01-02/x=5/a", &x);
    folder.write("y=10/id=__HIVE_DEFAULT_PARTITION__/on=1970-01-03/x=5/a", &x);
    assert_eq!(names(&folder), ["x", "y", "id", "on"]);
    let expected =
        [numbers([9, 10], &D::Int32), text(&[Some("007"), None]), numbers([1, 2], &D::Date32)];
    assert_eq!(folder.columns().unwrap()[1..], expected);
    assert_eq!(folder.run.report.notices(), []);

    let source = folder.source().unwrap();
    fs::remove_file(first).unwrap();
    let is = |column: &str, value| Condition::Compare {
        column: column.into(),
        op: Comparator::Eq,
        value: numbers([value], &D::Float64),
    };
    let table = source.open(&["x".into()], &[is("y", 10), is("x", 1)], &folder.run).unwrap();
    assert_eq!(read_wanted(&table, decode::decoder).unwrap(), [x[0].1.clone()]);
    assert_eq!(folder.run.report.row_groups_skipped.get(), 1);
}
