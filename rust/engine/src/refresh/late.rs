//! The keys that have a new row which belongs before their saved state.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard};

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_cast::cast;
use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

use super::program::LATE;
use crate::base::{Batch, Error, Kind, Result, locked};
use crate::expr::{Expr, Literal};
use crate::types::{Column, Type, position};

/// More keys than this are not run again one by one.
pub const MOST_LATE_KEYS: usize = 10_000;

/// Values of one key column, as the text of a [`Literal`].
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LateKeys {
    ty: Option<Type>,
    values: BTreeSet<Option<String>>,
}

impl LateKeys {
    /// The keys in an array, if a condition can name values of its type exactly.
    fn of(array: &ArrayRef, ty: &Type) -> Result<Option<Self>> {
        let (ty, exact) = match array.data_type() {
            DataType::Float64 if ty.is_unbounded() => (Type::DAYS, array.clone()),
            DataType::Utf8View => (Type::TEXT, array.clone()),
            DataType::Date32 => (Type::DATE, cast(array, &DataType::Int32)?),
            data if data.is_signed_integer() => (Type::INTEGER64, array.clone()),
            data if data.is_floating() => (Type::DOUBLE, cast(array, &DataType::Float64)?),
            _ => return Ok(None),
        };
        let text = cast(&exact, &DataType::Utf8View)?;
        let values = text.as_string_view().iter().map(|it| it.map(String::from)).collect();
        Ok(Some(Self { ty: Some(ty), values }))
    }

    pub fn count(&self) -> usize {
        self.values.len()
    }

    pub fn add(&mut self, other: &Self) {
        self.ty = self.ty.take().or(other.ty.clone());
        self.values.extend(other.values.iter().cloned());
    }

    /// Whether a column's value is one of them, if there are any.
    pub fn test(&self, column: &str) -> Option<Expr> {
        let values = self.values.iter().map(|value| value.clone().into()).collect();
        let ty = self.ty.clone().filter(|_| self.count() > 0)?;
        Some(Expr::call(
            "%in%",
            vec![Expr::column(column), Expr::Literal(Literal::new(ty, values))],
        ))
    }
}

/// Why an instalment can't go on from its state.
pub struct LateRows {
    pub stage: usize,
    /// Whose they are, if they are few.
    pub keys: Option<LateKeys>,
}

/// Finds whose rows are late. The default is for a query that can have none.
#[derive(Default)]
pub struct LateWatch<'a> {
    /// Whether [`LATE`] is the query's flag, and not a column that the user has named.
    pub is_on: bool,
    pub key: Option<&'a str>,
    pub most: usize,
    /// Set once a row is late, to `None` if the keys are many or can't be named.
    pub found: Mutex<Option<Option<LateKeys>>>,
}

impl LateWatch<'_> {
    pub fn found(&self) -> MutexGuard<'_, Option<Option<LateKeys>>> {
        locked(&self.found)
    }

    /// Notes a batch's late rows, and fails once there is no use in looking for more.
    pub fn look(&self, batch: &Batch, schema: &[Column]) -> Result<bool> {
        let flags = position(schema, LATE).ok().filter(|_| self.is_on);
        let (flags, mut found) = (flags.map(|at| batch.columns[at].as_boolean()), self.found());
        let Some(flags) = flags.filter(|flags| flags.true_count() > 0) else {
            return Ok(found.is_some());
        };
        let mut keys = None;
        if let Some(key) = self.key {
            let at = position(schema, key)?;
            keys = LateKeys::of(&batch.select(&[at]).filter(flags)?.columns[0], &schema[at].ty)?;
        }
        let mut all = found.take().unwrap_or(Some(LateKeys::default())).zip(keys);
        all.iter_mut().for_each(|(all, keys)| all.add(keys));
        match found.insert(all.map(|(all, _)| all).filter(|all| all.count() <= self.most)) {
            Some(_) => Ok(true),
            None => Err(Error::new(Kind::Value, "Rows are late.")),
        }
    }
}
