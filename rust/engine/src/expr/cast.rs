//! R's `as.*()` functions for plain vectors. Unlike [`convert`](super::arrays::convert), they may truncate
//! a value or make it missing, and warn where R does.

use std::fmt::Write;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type};
use arrow_array::{Array, ArrowPrimitiveType, PrimitiveArray};
use arrow_schema::DataType as D;

use super::arrays::digits::{read_double, read_long, unpadded, write_double};
use super::arrays::recycle::{logicals, unknown};
use super::arrays::text::{map_text, write_each};
use super::bound::{Bound, wrong_types};
use super::number::arithmetic::truncated;
use super::{logic, time};
use crate::base::{Error, Result};
use crate::key::Positions;
use crate::types::{Class, Mode, Type, difftime};

pub fn as_logical(x: Bound) -> Result<Bound> {
    if !x.mode().is_text() {
        return logic::truth("as.logical", as_number("as.logical", x)?);
    }
    Ok(x.map(Type::LOGICAL, |x, _| {
        let (values, nulls) = map_text(x, |text| match text {
            "T" | "TRUE" | "True" | "true" => Some(true),
            "F" | "FALSE" | "False" | "false" => Some(false),
            _ => None,
        });
        Ok(logicals(values.into(), nulls))
    }))
}

/// What is left of a value without its class: a factor's level, a date's days, a time's seconds.
pub fn as_number(name: &str, x: Bound) -> Result<Bound> {
    match x.mode() {
        Mode::Factor => level(x),
        Mode::Text => Ok(parsed::<Float64Type>(x, read_double)),
        Mode::Datetime => Ok(time::in_seconds(x)),
        Mode::Date | Mode::Difftime => Ok(x.doubles()),
        Mode::Binary | Mode::Other => Err(wrong_types(name, &[&x])),
        _ => Ok(x),
    }
}

pub fn as_double(x: Bound) -> Result<Bound> {
    let x = as_number("as.double", x)?;
    if x.mode() != Mode::Integer64 {
        return Ok(x.doubles());
    }
    Ok(x.doubles().map(Type::DOUBLE, |x, run| {
        if x.as_primitive::<Float64Type>().iter().flatten().any(|x| x.abs() >= (1u64 << 53) as f64)
        {
            run.warn("precision", "Integer precision lost in converting to double.");
        }
        Ok(x.clone())
    }))
}

/// A difftime as a number of `units`. Other values ignore the units, as in R.
pub fn as_double_in(x: Bound, units: &str) -> Result<Bound> {
    as_double(if x.mode() == Mode::Difftime { x.converted(&difftime(units)) } else { x })
}

pub const OUT_OF_RANGE: &str = "NAs introduced by coercion to integer range.";

/// A double without its fraction, if an integer can hold that.
pub fn to_integer(x: f64) -> Option<i32> {
    (x.abs() < -f64::from(i32::MIN)).then_some(x as i32)
}

pub fn as_integer(x: Bound) -> Result<Bound> {
    if matches!(x.mode(), Mode::Logical | Mode::Integer) || x.ty().data == D::Date32 {
        return Ok(x.stored_as(Type::INTEGER));
    }
    Ok(as_number("as.integer", x)?.doubles().map(Type::INTEGER, |x, run| {
        let integers = x.as_primitive::<Float64Type>().unary_opt::<_, Int32Type>(to_integer);
        if integers.null_count() > unknown(x).count_set_bits() {
            run.warn("coercion", OUT_OF_RANGE);
        }
        Ok(Arc::new(integers))
    }))
}

pub fn as_integer64(x: Bound) -> Result<Bound> {
    Ok(match x.mode() {
        Mode::Text => parsed::<arrow_array::types::Int64Type>(x, read_long),
        _ if is_whole_decimal(x.ty()) => as_integer64(digits_of(x))?,
        _ => truncated(as_number("as.integer64", x)?),
    })
}

/// readr's `parse_number()`: the first number in the text, whose commas are passed over.
pub fn parse_number(x: Bound) -> Result<Bound> {
    if x.mode() != Mode::Text {
        return Err(wrong_types("parse_number", &[&x]));
    }
    let form = r"^-?(?:[0-9][0-9,]*(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?";
    let form = regex::Regex::new(form).map_err(Error::internal)?;
    Ok(x.map(Type::DOUBLE, move |text, run| {
        let mut failed = false;
        let (values, nulls) = map_text(text, |text| {
            let number =
                text.find(|c: char| c.is_ascii_digit() || "-.".contains(c)).and_then(|start| {
                    form.find(&text[start..])?.as_str().replace(',', "").parse().ok()
                });
            failed |= number.is_none() && !matches!(text.trim(), "" | "NA");
            number
        });
        if failed {
            run.warn("parse", "NAs produced by text that holds no number.");
        }
        Ok(Arc::new(PrimitiveArray::<Float64Type>::new(values.into(), nulls)))
    }))
}

/// Numbers read from text. Blank text is missing, and so is other text, with a warning.
fn parsed<T: ArrowPrimitiveType>(text: Bound, read: fn(&str) -> Option<T::Native>) -> Bound {
    text.map(Type::of(T::DATA_TYPE), move |text, run| {
        let mut failed = false;
        let (values, nulls) = map_text(text, |text| {
            let text = unpadded(text);
            let number = read(text);
            failed |= number.is_none() && !text.is_empty();
            number
        });
        if failed {
            run.warn("coercion", "NAs introduced by coercion.");
        }
        Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls)))
    })
}

/// Whether a decimal has no fraction, and so may be an identifier too long for a double.
pub fn is_whole_decimal(ty: &Type) -> bool {
    matches!(ty.data, D::Decimal128(_, 0) | D::Decimal256(_, 0))
}

/// Every digit of each whole number.
pub fn digits_of(x: Bound) -> Bound {
    x.map(Type::TEXT, |x, _| Ok(arrow_cast::cast(x, &D::Utf8View)?))
}

/// `scipen` is R's option of that name.
pub fn as_character(x: Bound, scipen: i64) -> Result<Bound> {
    Ok(match x.mode() {
        Mode::Text | Mode::Factor => x.seen_as(Type::TEXT),
        Mode::Date | Mode::Datetime => time::as_text(x)?,
        _ if x.ty().data.is_integer() || is_whole_decimal(x.ty()) => digits_of(x),
        Mode::Logical => x.map(Type::TEXT, |x, _| {
            Ok(write_each(x.as_boolean(), |x, out| out.push_str(if x { "TRUE" } else { "FALSE" })))
        }),
        Mode::Whole => x.map(Type::TEXT, |x, _| {
            Ok(write_each(x.as_primitive::<Float64Type>(), |x, out| match x.is_finite() {
                true => drop(write!(out, "{}", x + 0.0)),
                false => write_double(x, 0, out),
            }))
        }),
        Mode::Double | Mode::Difftime if !matches!(x.ty().data, D::Time32(_) | D::Time64(_)) => {
            x.doubles().untagged().map(Type::TEXT, move |x, _| {
                Ok(write_each(x.as_primitive::<Float64Type>(), |x, out| {
                    write_double(x, scipen, out)
                }))
            })
        }
        _ => return Err(wrong_types("as.character", &[&x])),
    })
}

/// A factor's level numbers, from 1.
pub fn level(x: Bound) -> Result<Bound> {
    let Class::Factor { levels, .. } = &x.ty().class.clone() else {
        return Err(wrong_types("level", &[&x]));
    };
    Ok(x.position_in(Positions::of_levels(levels)))
}
