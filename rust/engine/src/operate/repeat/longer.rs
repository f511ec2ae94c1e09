//! From columns to rows: each copy of a row takes its values from the next of the columns.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use arrow_select::interleave::interleave;
use serde::{Deserialize, Serialize};

use super::{BatchCopies, Copier};
use crate::base::{Batch, Result, Run};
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
            let read = |from: &Vec<Bound>| from.iter().map(|it| it.eval(batch, run)).collect();
            let sources: Vec<Vec<ArrayRef>> = sources.iter().map(read).collect::<Result<_>>()?;
            let make = move |rows: &[u32], index: &[i32]| {
                let place = |(&row, &copy): (&u32, &i32)| (copy as usize - 1, row as usize);
                let places: Vec<_> = rows.iter().zip(index).map(place).collect();
                let stack = |from: &Vec<ArrayRef>| {
                    let from: Vec<&dyn Array> = from.iter().map(AsRef::as_ref).collect();
                    Ok(interleave(&from, &places)?)
                };
                sources.iter().map(stack).collect()
            };
            Ok(BatchCopies { counts: vec![count; batch.rows], make: Box::new(make) })
        };
        Ok((Arc::new(copier), types))
    }
}
