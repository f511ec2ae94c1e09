//! From columns to rows: each copy of a row takes its values from the next of the columns.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{BatchCopies, Copier};
use crate::base::{Batch, Error, Result, Run, concat_arrays};
use crate::expr::{Bound, in_one_type};
use crate::types::Type;

/// The columns that a longer table gathers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Longer {
    /// How many copies each row has.
    pub count: i32,
    pub values: Vec<Stacked>,
}

/// A column of values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stacked {
    pub name: String,
    /// For each copy, the column that has its value, if any does.
    pub from: Vec<Option<String>>,
}

impl Longer {
    pub(super) fn bind(
        &self,
        column: &dyn Fn(&String) -> (usize, Type),
    ) -> Result<(Arc<Copier>, Vec<Type>)> {
        let bind = |it: &Stacked| {
            in_one_type("pivot_longer", it.from.iter().map(|it| it.as_ref().map(column)).collect())
        };
        let bound = self.values.iter().map(bind).collect::<Result<Vec<_>>>()?;
        let (sources, types): (Vec<_>, Vec<_>) = bound.into_iter().unzip();
        let count = self.count;
        let copier = move |batch: &Batch, run: &Run| {
            let end_to_end = |from: &Vec<Bound>| {
                let from = from.iter().map(|it| it.eval(batch, run)).collect::<Result<Vec<_>>>()?;
                concat_arrays(&Vec::from_iter(from.iter().map(AsRef::as_ref)))
            };
            let values = sources.iter().map(end_to_end).collect::<Result<_>>()?;
            let length = u32::try_from(batch.rows * count as usize).map_err(Error::internal)?;
            let (values, step) = (Batch::new(values, length as usize), batch.rows as u32);
            let make = move |rows: &[u32], index: &[i32]| {
                let place = |(&row, &copy): (&u32, &i32)| (copy as u32 - 1) * step + row;
                Ok(values.take(&Vec::from_iter(rows.iter().zip(index).map(place)).into())?.columns)
            };
            Ok(BatchCopies { counts: vec![count; batch.rows], make: Box::new(make) })
        };
        Ok((Arc::new(copier), types))
    }
}
