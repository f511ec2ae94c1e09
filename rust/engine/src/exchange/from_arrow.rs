//! Other packages' Arrow streams as the engine's batches.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Date64Type;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, DataType};

use super::cast_exactly;
use crate::base::{Batch, Error, Kind, Result};
use crate::types::{Class, Column, Schema, Type, storage_of};

const MILLIS_PER_DAY: i64 = 86_400_000;

/// Reads a whole stream. Its dictionaries of text become factors.
pub fn import(stream: impl RecordBatchReader) -> Result<(Schema, Vec<Batch>)> {
    let fields = stream.schema();
    let mut schema = import_schema(&fields)?;
    let mut factors: Vec<_> = (0..schema.len())
        .filter(|&at| schema[at].ty == Type::TEXT && fields.field(at).dict_is_ordered().is_some())
        .map(|at| (at, Vec::new(), HashSet::new()))
        .collect();
    let mut batches = Vec::new();
    for batch in stream {
        let batch = batch.map_err(unreadable)?;
        batches.push(import_batch(&batch, &schema)?);
        for (at, levels, seen) in &mut factors {
            let values = batch.column(*at).as_any_dictionary().values();
            let values = cast_exactly(values, &DataType::Utf8View, &schema[*at].name)?;
            for level in values.as_string_view().iter().flatten() {
                if !seen.contains(level) {
                    seen.insert(level.to_owned());
                    levels.push(level.to_owned());
                }
            }
        }
    }
    for (at, levels, _) in factors {
        let ordered = fields.field(at).dict_is_ordered() == Some(true);
        schema[at].ty.class = Class::Factor { levels: Arc::new(levels), ordered };
    }
    batches.retain(|batch| batch.rows > 0);
    Ok((schema, batches))
}

fn unreadable(cause: ArrowError) -> Error {
    Error::new(Kind::Io, "Can't read the Arrow stream.").hint(cause.to_string())
}

/// The columns of a foreign stream. Dictionaries are plain values: no levels are known yet.
pub fn import_schema(schema: &arrow_schema::Schema) -> Result<Schema> {
    let mut names = HashSet::new();
    let column = |field: &Arc<arrow_schema::Field>| {
        let name = field.name();
        if name.is_empty() || !names.insert(name.clone()) {
            let message = format!("Column names must be unique and not empty, unlike `{name}`.");
            return Err(Error::new(Kind::Column, message));
        }
        Ok(Column::new(name, Type::of(storage_of(field.data_type())).with_attributes_of(field)))
    };
    schema.fields().iter().map(column).collect()
}

/// One batch of a foreign stream, in the storages of its [`import_schema`].
pub fn import_batch(batch: &RecordBatch, schema: &Schema) -> Result<Batch> {
    let convert = |(array, column): (&ArrayRef, &Column)| {
        // Nothing checks arrays that cross the C interface, and kernels trust them.
        array.to_data().validate_full().map_err(|_| {
            let message = format!("Column `{}` of the Arrow stream is not valid.", column.name);
            Error::new(Kind::Corrupt, message).hint("Is its text in an encoding other than UTF-8?")
        })?;
        normalise(array, &column.name)
    };
    let columns = batch.columns().iter().zip(schema).map(convert);
    Ok(Batch::new(columns.collect::<Result<_>>()?, batch.num_rows()))
}

/// The array in its [`storage_of`].
pub fn normalise(array: &ArrayRef, name: &str) -> Result<ArrayRef> {
    if let Some(dates) = array.as_primitive_opt::<Date64Type>()
        && dates.iter().flatten().any(|millis| millis % MILLIS_PER_DAY != 0)
    {
        return Err(Error::new(
            Kind::Value,
            format!("Dates in column `{name}` have a time of day."),
        )
        .hint("Cast the column to a timestamp first."));
    }
    cast_exactly(array, &storage_of(array.data_type()), name)
}
