//! Expressions on the storages and layouts that R's own vectors never have.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::*;
use arrow_schema::{DataType as D, TimeUnit};
use keyplyr_engine::base::{Batch, Kind, Result, Run, Settings};
use keyplyr_engine::expr::{Expr, Literal, convert};
use keyplyr_engine::types::{Class, Column, Type, common_type};

fn array(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}

fn type_of(array: &ArrayRef) -> Type {
    Type::of(array.data_type().clone())
}

/// `name` of the columns, and then of the constants.
fn call(name: &str, columns: &[&ArrayRef], constants: &[Expr]) -> Result<ArrayRef> {
    let column = |(at, array): (usize, &&ArrayRef)| Column::new(at.to_string(), type_of(array));
    let schema: Vec<_> = columns.iter().enumerate().map(column).collect();
    let args = schema.iter().map(|column| Expr::column(&column.name)).chain(constants.to_vec());
    let batch = Batch::new(columns.iter().copied().cloned().collect(), columns[0].len());
    Expr::call(name, args.collect()).bind(&schema)?.eval(&batch, &Run::new(Settings::default()))
}

fn converted(array: &ArrayRef, to: &Type) -> std::result::Result<ArrayRef, Kind> {
    convert(array, &type_of(array), to, &Run::new(Settings::default())).map_err(|error| error.kind)
}

fn decimals(values: Vec<i128>, precision: u8, scale: i8) -> ArrayRef {
    array(Decimal128Array::from(values).with_precision_and_scale(precision, scale).unwrap())
}

fn logicals(values: &[bool]) -> ArrayRef {
    array(BooleanArray::from(values.to_vec()))
}

#[test]
fn text_compares_and_merges_as_in_arrow_whatever_its_buffers() {
    let mut random = fastrand::Rng::with_seed(1);
    let words = ["", "a", "twelve bytes", "thirteen byte", "thirteen bytf", "thirteen bytes more"];
    for rows in [1, 2, 63, 64, 65, 200] {
        let mut column = || {
            let mut word = || (random.u8(..5) > 0).then(|| words[random.usize(..words.len())]);
            array((0..rows + 3).map(|_| word()).collect::<StringViewArray>())
        };
        let (first, second) = (column(), column());
        let a = first.slice(3, rows);
        for b in [first.slice(2, rows), second.slice(1, rows)] {
            let differs = arrow_ord::cmp::neq(&a, &b).unwrap();
            assert_eq!(call("!=", &[&a, &b], &[]).unwrap().as_boolean(), &differs);
            let at_least = arrow_ord::cmp::gt_eq(&a, &b).unwrap();
            assert_eq!(call(">=", &[&a, &b], &[]).unwrap().as_boolean(), &at_least);
            let mask: BooleanArray = (0..rows).map(|_| Some(random.bool())).collect();
            let merged = call("if_else", &[&array(mask.clone()), &a, &b], &[]).unwrap();
            merged.to_data().validate_full().unwrap();
            assert_eq!(&merged, &arrow_select::zip::zip(&mask, &a, &b).unwrap());
        }
    }
}

#[test]
fn narrow_and_unsigned_numbers_compute_as_r_sees_them() {
    let bytes = array(Int8Array::from(vec![127, -128]));
    let product = call("*", &[&bytes, &bytes], &[]).unwrap();
    assert_eq!(&product, &array(Int32Array::from(vec![16129, 16384])));
    let unsigned = array(UInt32Array::from(vec![u32::MAX]));
    let next = call("+", &[&unsigned], &[Expr::integer(1)]).unwrap();
    assert_eq!(&next, &array(Float64Array::from(vec![4_294_967_296.0])));
    let singles = array(Float32Array::from(vec![0.5, f32::NAN]));
    assert_eq!(&call("is.na", &[&singles], &[]).unwrap(), &logicals(&[false, true]));
    let cents = decimals(vec![10, 1999], 9, 2);
    assert_eq!(&call("==", &[&cents], &[Expr::double(19.99)]).unwrap(), &logicals(&[false, true]));
}

#[test]
fn long_identifiers_are_never_rounded() {
    let odd = (1 << 53) + 1;
    let wanted = [Expr::Literal(Literal::new(Type::INTEGER64, vec![odd.to_string().into()]))];
    let unsigned = array(UInt64Array::from(vec![odd - 1, odd, u64::MAX]));
    let decimal = decimals(vec![(odd - 1).into(), odd.into(), u64::MAX.into()], 38, 0);
    for ids in [&unsigned, &decimal] {
        for name in ["==", "%in%"] {
            assert_eq!(&call(name, &[ids], &wanted).unwrap(), &logicals(&[false, true, false]));
        }
        let text = call("as.character", &[ids], &[Expr::integer(0)]).unwrap();
        assert_eq!(text.as_string_view().value(2), u64::MAX.to_string());
    }
    assert_eq!(call("+", &[&unsigned], &[Expr::integer(1)]).unwrap_err().kind, Kind::Value);
}

#[test]
fn times_compare_across_units_without_overflow() {
    let seconds = array(TimestampSecondArray::from(vec![1, 1, 253_402_300_799]));
    let nanos = array(TimestampNanosecondArray::from(vec![1_000_000_000, 1_000_000_001, 0]));
    assert_eq!(&call("==", &[&seconds, &nanos], &[]).unwrap(), &logicals(&[true, false, false]));
    assert_eq!(&call(">", &[&seconds, &nanos], &[]).unwrap(), &logicals(&[false, false, true]));
}

#[test]
fn periods_change_where_the_local_calendar_does() {
    let name = "America/St_Johns";
    let file = std::fs::read(Settings::default().zone_dir.join(name)).unwrap();
    let zone = jiff::tz::TimeZone::tzif(name, &file).unwrap();
    let instants: Vec<i64> = (-20_000..20_000).map(|step| step * 20_011).collect();
    let times = array(TimestampSecondArray::from(instants.clone()).with_timezone(name));
    for unit in ["day", "week", "month", "quarter", "year"] {
        let label = |instant: i64| {
            let time = zone.to_datetime(jiff::Timestamp::from_second(instant).unwrap());
            match unit {
                "day" => time.day_of_year(),
                "week" => time.iso_week_date().week().into(),
                "month" => time.month().into(),
                "quarter" => ((time.month() - 1) / 3).into(),
                _ => time.year(),
            }
        };
        let periods = call("period", &[&times], &[Expr::text(unit)]).unwrap();
        let periods = periods.as_primitive::<Int32Type>().values();
        for (instants, periods) in instants.windows(2).zip(periods.windows(2)) {
            assert_eq!(
                periods[1] - periods[0],
                i32::from(label(instants[0]) != label(instants[1]))
            );
        }
    }
}

#[test]
fn common_types_hold_both_sides() {
    let time = |unit| D::Timestamp(unit, Some("UTC".into()));
    for (a, b, common) in [
        (D::Boolean, D::Int8, Some(D::Int32)),
        (D::UInt32, D::Int32, Some(D::Float64)),
        (D::UInt32, D::Int64, Some(D::Int64)),
        (D::UInt64, D::UInt8, Some(D::UInt64)),
        (D::Float32, D::Int32, Some(D::Float64)),
        (D::Decimal128(9, 2), D::Decimal128(10, 0), Some(D::Decimal128(12, 2))),
        (D::Decimal128(38, 0), D::Int64, Some(D::Decimal128(38, 0))),
        (D::Date32, time(TimeUnit::Second), Some(time(TimeUnit::Second))),
        (time(TimeUnit::Second), time(TimeUnit::Nanosecond), Some(time(TimeUnit::Nanosecond))),
        (D::FixedSizeBinary(2), D::BinaryView, Some(D::BinaryView)),
        (D::Int64, D::Float64, None),
        (D::Utf8View, D::Int32, None),
        (D::Date32, D::Int32, None),
    ] {
        let (a, b, common) = (Type::of(a), Type::of(b), common.map(Type::of));
        assert_eq!((common_type(&a, &b), common_type(&b, &a)), (common.clone(), common));
    }
    assert_eq!(common_type(&Type::COUNT, &Type::INTEGER), Some(Type::COUNT));
    assert_eq!(common_type(&Type::COUNT, &Type::DOUBLE), Some(Type::DOUBLE));
}

#[test]
fn conversions_that_keep_every_value_go_both_ways() {
    let pairs = [
        (
            array(Float64Array::from(vec![Some(-2.0), None])),
            array(Int32Array::from(vec![Some(-2), None])),
        ),
        (array(Int64Array::from(vec![1 << 60])), array(Float64Array::from(vec![2f64.powi(60)]))),
        (array(Float64Array::from(vec![0.0, 1.0])), logicals(&[false, true])),
        (array(Float64Array::from(vec![0.1, 1e-2])), decimals(vec![10, 1], 9, 2)),
        (array(Date32Array::from(vec![-1])), array(TimestampSecondArray::from(vec![-86_400]))),
        (
            array(Time32SecondArray::from(vec![2])),
            array(Time64MicrosecondArray::from(vec![2_000_000])),
        ),
        (
            array(BinaryViewArray::from(vec![&b"ab"[..]])),
            array(FixedSizeBinaryArray::try_from_iter([b"ab"].into_iter()).unwrap()),
        ),
    ];
    for (a, b) in pairs {
        assert_eq!(converted(&a, &type_of(&b)), Ok(b.clone()));
        assert_eq!(converted(&b, &type_of(&a)), Ok(a));
    }
    let list = Type::of(D::new_list(D::Int32, true));
    assert_eq!(
        converted(&new_null_array(&D::Boolean, 2), &list),
        Ok(new_null_array(&list.data, 2))
    );
}

#[test]
fn conversions_that_would_change_a_value_fail() {
    let factor = Class::Factor { levels: Arc::new(vec!["a".into()]), ordered: false };
    for (values, to) in [
        (array(Float64Array::from(vec![1.5])), Type::INTEGER),
        (array(Float64Array::from(vec![3e9])), Type::INTEGER),
        (array(Float64Array::from(vec![2.0])), Type::LOGICAL),
        (array(Float64Array::from(vec![0.1])), Type::of(D::Float32)),
        (array(Float64Array::from(vec![0.125])), Type::of(D::Decimal128(9, 2))),
        (array(Float64Array::from(vec![2f64.powi(63)])), Type::INTEGER64),
        (array(Int64Array::from(vec![(1 << 53) + 1])), Type::DOUBLE),
        (array(Int64Array::from(vec![i64::MAX])), Type::DOUBLE),
        (array(UInt64Array::from(vec![u64::MAX])), Type::INTEGER64),
        (decimals(vec![(1 << 53) + 1], 20, 0), Type::DOUBLE),
        (array(StringViewArray::from(vec!["b"])), Type::TEXT.with_class(factor)),
        (array(TimestampSecondArray::from(vec![1])), Type::DATE),
        (
            array(Date32Array::from(vec![200_000])),
            Type::of(D::Timestamp(TimeUnit::Nanosecond, None)),
        ),
    ] {
        assert_eq!(converted(&values, &to), Err(Kind::Value), "{values:?} to {to:?}");
    }
}

#[test]
fn depth_is_limited() {
    let nested = |depth| (0..depth).fold(Expr::integer(1), |x, _| Expr::call("-", vec![x]));
    let check = move || {
        let (batch, run) = (Batch::new(Vec::new(), 1), Run::new(Settings::default()));
        let deepest = nested(Expr::MAX_DEPTH).bind(&[]).unwrap().eval(&batch, &run).unwrap();
        assert_eq!(&deepest, &array(Int32Array::from(vec![1])));
        assert_eq!(nested(Expr::MAX_DEPTH + 1).bind(&[]).unwrap_err().kind, Kind::Limit);
    };
    std::thread::Builder::new().stack_size(Run::STACK_BYTES).spawn(check).unwrap().join().unwrap();
}
