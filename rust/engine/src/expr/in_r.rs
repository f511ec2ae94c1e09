//! `in_r()`: a batch's columns go to R's thread as a question, and a column is the answer.

use arrow_array::Array;
use serde_json::json;

use super::arrays::recycle::widen;
use super::arrays::storage::to_days;
use super::bound::Bound;
use crate::base::{Batch, Error, Kind, RQuestion, Result, concat_arrays};
use crate::exchange::to_r;
use crate::types::{Column, Schema, Type};

/// The most rows that R holds at once. It is too few for [`to_r`] to start threads.
const MOST_ROWS: usize = 1 << 15;

/// The values that R's function `id` gives for `args`, in the type of `like`.
pub fn in_r(id: &str, like: &Bound, int64_as_double: bool, args: &[Bound]) -> Result<Bound> {
    let schema: Schema = args.iter().map(|arg| Column::new("in_r()", arg.ty().clone())).collect();
    let (id, args, data) = (id.to_owned(), args.to_vec(), like.ty().data.clone());
    Ok(Bound::computed(like.ty().clone(), move |batch, run| {
        let columns = args.iter().map(|arg| widen(&arg.values(batch, run)?, batch.rows));
        let inputs = Batch::new(columns.collect::<Result<_>>()?, batch.rows);
        let mut answers = Vec::new();
        for piece in inputs.chunks(MOST_ROWS) {
            let (vectors, columns) = to_r(&schema, vec![piece], int64_as_double, run)?;
            let value = json!({ "in_r": id, "columns": columns });
            let answer = run.mailbox.exchange(RQuestion { value, vectors }, || run.check())?;
            for values in answer.rows.into_iter().flat_map(|batch| batch.columns) {
                let is_date = values.data_type() == &Type::DATE.data;
                answers.push(if is_date { to_days(&values)? } else { values });
            }
        }
        let answers: Vec<&dyn Array> = answers.iter().map(AsRef::as_ref).collect();
        if answers.iter().any(|answer| answer.data_type() != &data) {
            return Err(Error::new(Kind::Type, "`in_r()` gave values of two types."));
        }
        concat_arrays(&answers)
    }))
}
