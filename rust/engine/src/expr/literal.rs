//! Constants, in a form that survives JSON.

use std::sync::{Arc, OnceLock};

use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, StringViewArray};
use arrow_schema::DataType;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::arrays::storage::cast_storage;
use crate::base::{Error, Result};
use crate::types::{Type, tagged_na};

/// Zero or more values of one type. Only a set, as in `%in%`, has other than one.
///
/// Null is a missing value. Numbers that JSON can't hold (64-bit integers, `Inf`, `NaN`) are
/// text, as is a tagged `NA` (`.a`). Dates and times are whole numbers of their storage's unit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Literal {
    #[serde(rename = "type")]
    ty: Type,
    values: Arc<Vec<Value>>,
    /// A set may have millions of values, and is bound at each stage of planning.
    #[serde(skip)]
    array: Arc<OnceLock<Result<ArrayRef>>>,
}

impl PartialEq for Literal {
    fn eq(&self, other: &Self) -> bool {
        (&self.ty, &self.values) == (&other.ty, &other.values)
    }
}

impl Literal {
    /// These values, written as described above.
    pub fn new(ty: Type, values: Vec<Value>) -> Self {
        Self { ty, values: Arc::new(values), array: Arc::default() }
    }

    pub(super) fn real(x: f64) -> Self {
        let value = if x.is_finite() { x.into() } else { x.to_string().into() };
        Self::new(Type::DOUBLE, vec![value])
    }

    /// The type of the values.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// The values.
    pub fn to_array(&self) -> Result<ArrayRef> {
        self.array.get_or_init(|| self.read_array()).clone()
    }

    fn read_array(&self) -> Result<ArrayRef> {
        let real = |value: &Value| match value.as_str().map(str::as_bytes) {
            Some(&[b'.', tag]) => Some(tagged_na(tag)),
            _ => value.as_f64().or_else(|| value.as_str()?.parse().ok()),
        };
        let whole = |value: &Value| {
            let exact = value.as_i64().or_else(|| value.as_str()?.parse().ok());
            exact.or_else(|| value.as_f64().filter(|x| x.fract() == 0.0).map(|x| x as i64))
        };
        let array: ArrayRef = match self.ty.data {
            DataType::Boolean => Arc::new(BooleanArray::from(self.read(Value::as_bool)?)),
            DataType::Utf8View => Arc::new(StringViewArray::from(self.read(Value::as_str)?)),
            DataType::Float32 | DataType::Float64 => Arc::new(Float64Array::from(self.read(real)?)),
            _ => Arc::new(Int64Array::from(self.read(whole)?)),
        };
        cast_storage(&array, &self.ty.data)
    }

    fn read<'a, T>(&'a self, read: impl Fn(&'a Value) -> Option<T>) -> Result<Vec<Option<T>>> {
        let malformed = || Error::internal(format!("a malformed <{}> constant", self.ty));
        let one = |value: &'a Value| match value {
            Value::Null => Ok(None),
            _ => read(value).map(Some).ok_or_else(malformed),
        };
        self.values.iter().map(one).collect()
    }
}
