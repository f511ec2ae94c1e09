//! R's lists as JSON values, and back.
//!
//! A named list is an object, and an unnamed list an array. A vector is a scalar if it has one
//! value, and an array if it has another number or is wrapped in `I()`. `NULL` and NA are null.

use extendr_api::prelude::*;
use keyplyr_engine::base::{self, Kind, Real};
use serde_json::{Value, json};

/// Conversion recurses on R's own stack.
const MAX_DEPTH: usize = 2000;

/// The value of an R object made of lists and plain vectors.
pub fn from_r(object: &Robj) -> base::Result<Value> {
    convert(object, MAX_DEPTH)
}

fn number(x: f64) -> Value {
    let is_whole = x.fract() == 0.0 && x.abs() <= 2f64.powi(53) && x.to_bits() != (-0f64).to_bits();
    match x {
        _ if x.is_na() => Value::Null,
        _ if is_whole => json!(x as i64),
        _ => json!(Real(x)),
    }
}

/// extendr takes R's strings for UTF-8 unseen.
fn text(string: &str) -> base::Result<Value> {
    if string.is_na() {
        return Ok(Value::Null);
    }
    let checked = std::str::from_utf8(std::hint::black_box(string.as_bytes()));
    let invalid = |_| base::Error::new(Kind::Argument, "A name or a string is not valid UTF-8.");
    Ok(checked.map_err(invalid)?.into())
}

fn convert(object: &Robj, depth: usize) -> base::Result<Value> {
    let Some(depth) = depth.checked_sub(1) else {
        return Err(base::Error::new(Kind::Limit, "A pipeline is nested too deeply.")
            .hint("Store a part of it with `compute()`."));
    };
    let mut values: Vec<Value> = if object.is_null() {
        return Ok(Value::Null);
    } else if let Some(list) = object.as_list() {
        let values = list.values().map(|value| convert(&value, depth));
        let values = values.collect::<base::Result<Vec<_>>>()?;
        return Ok(match object.names() {
            Some(names) => Value::Object(names.map(String::from).zip(values).collect()),
            None => Value::Array(values),
        });
    } else if let Some(flags) = object.as_logical_slice() {
        flags.iter().map(|flag| json!((!flag.is_na()).then(|| flag.is_true()))).collect()
    } else if let Some(numbers) = object.as_integer_slice() {
        numbers.iter().map(|x| json!((!x.is_na()).then_some(x))).collect()
    } else if let Some(numbers) = object.as_real_slice() {
        numbers.iter().copied().map(number).collect()
    } else if let Some(strings) = object.as_str_iter() {
        strings.map(text).collect::<base::Result<_>>()?
    } else {
        return Err(base::Error::internal(format!("a request held a {:?}", object.rtype())));
    };
    Ok(if values.len() == 1 && !object.inherits("AsIs") { values.remove(0) } else { values.into() })
}

/// R's strings can't hold NUL.
fn r_string(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// The R object for a value. Numbers are doubles, and an array of strings is `I(character)`.
pub fn to_r(value: &Value) -> Robj {
    match value {
        Value::Null => ().into(),
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_f64().into(),
        Value::String(text) => r_string(text).into(),
        Value::Array(values) if !values.is_empty() && values.iter().all(Value::is_string) => {
            let strings: Vec<_> = values.iter().filter_map(Value::as_str).map(r_string).collect();
            let mut strings = Robj::from(strings);
            let _ = strings.set_class(["AsIs"]);
            strings
        }
        Value::Array(values) => {
            List::from_values(values.iter().map(to_r).collect::<Vec<_>>()).into()
        }
        Value::Object(fields) => {
            let mut list = List::from_values(fields.values().map(to_r).collect::<Vec<_>>());
            let _ = list.set_names(fields.keys().map(|name| r_string(name)).collect::<Vec<_>>());
            list.into()
        }
    }
}
