//! A result as a stream of the Arrow types that every other package reads.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{DurationMicrosecondType, Float64Type, Int32Type};
use arrow_array::{ArrayRef, DictionaryArray, StringArray};
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchOptions, RecordBatchReader};
use arrow_schema::{ArrowError, DataType, Field, SchemaRef, TimeUnit};

use super::clock::{MICROS_PER_SECOND, to_ticks};
use super::{cast_exactly, levels};
use crate::base::{Batch, Error, Kind, Result, Stream, catch_panic};
use crate::key::Positions;
use crate::types::{Class, Column, Schema, map_leaves, unit_seconds, without_tags};

/// `Utf8` and `Binary` have 32-bit offsets, so a larger batch is cut.
const MOST_BATCH_BYTES: usize = 1 << 30;

/// The column as other packages know it: text and bytes without views, a factor as a dictionary.
pub fn ordinary_field(column: &Column) -> Field {
    let field = |data| Field::new(&column.name, data, true);
    match (&column.ty.class, &column.ty.data) {
        (Class::Factor { ordered, .. }, _) => {
            field(DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8)))
                .with_dict_is_ordered(*ordered)
        }
        (_, data) => field(map_leaves(data, &|leaf| match leaf {
            DataType::Utf8View => DataType::Utf8,
            DataType::BinaryView => DataType::Binary,
            other => other.clone(),
        })),
    }
}

/// The stream to export through the C interface, which a panic or a NUL in an error would abort.
/// `r_metadata` is where the arrow package looks for labels.
pub fn to_arrow(
    schema: &Schema,
    r_metadata: Option<&str>,
    stream: Stream,
) -> Result<Box<dyn RecordBatchReader + Send>> {
    let (fields, steps): (Vec<_>, Vec<_>) = schema.iter().map(export_step).unzip();
    let metadata = std::collections::HashMap::from_iter(
        r_metadata.map(|text| ("r".to_owned(), text.to_owned())),
    );
    let schema = Arc::new(arrow_schema::Schema::new_with_metadata(fields, metadata));
    let export = Export { stream: Some(stream), cut: Vec::new(), schema: schema.clone(), steps };
    Ok(Box::new(RecordBatchIterator::new(export, schema)))
}

/// Makes a column's values what its field says.
type ExportStep = Box<dyn Fn(&ArrayRef, &Field) -> Result<ArrayRef> + Send>;

fn export_step(column: &Column) -> (Field, ExportStep) {
    let field = ordinary_field(column);
    match &column.ty.class {
        Class::Factor { levels, .. } => {
            let values: ArrayRef = Arc::new(StringArray::from_iter_values(levels.iter()));
            let levels = Positions::of_levels(levels);
            let encode = move |array: &ArrayRef, field: &Field| -> Result<ArrayRef> {
                let codes = levels::codes(array, &levels, field.name())?;
                let codes = codes.unary::<_, Int32Type>(|code| code - 1);
                Ok(Arc::new(DictionaryArray::try_new(codes, values.clone())?))
            };
            (field, Box::new(encode))
        }
        Class::Difftime { units } => {
            let unit = unit_seconds(units);
            let field = field.with_data_type(DataType::Duration(TimeUnit::Microsecond));
            (
                field,
                Box::new(move |array, field| durations(&without_tags(array), unit, field.name())),
            )
        }
        _ => (
            field,
            Box::new(|array, field| {
                cast_exactly(&without_tags(array), field.data_type(), field.name())
            }),
        ),
    }
}

fn durations(counts: &ArrayRef, unit_seconds: f64, name: &str) -> Result<ArrayRef> {
    let micros = |count: f64| {
        to_ticks(count * unit_seconds, MICROS_PER_SECOND).ok_or_else(|| {
            let message = format!("Column `{name}` is NaN or too long for a duration.");
            Error::new(Kind::Value, message).hint("Convert it with `as.double()`.")
        })
    };
    let counts = counts.as_primitive::<Float64Type>();
    Ok(Arc::new(counts.try_unary::<_, DurationMicrosecondType, _>(micros)?))
}

struct Export {
    /// Dropped at the end or the first error, which frees its files and threads.
    stream: Option<Stream>,
    /// The pieces of an oversized batch, last first.
    cut: Vec<Batch>,
    schema: SchemaRef,
    steps: Vec<ExportStep>,
}

impl Export {
    fn pull(&mut self) -> Result<Option<RecordBatch>> {
        let batch = loop {
            let next = self.cut.pop().map(Ok).or_else(|| self.stream.as_mut()?.next());
            let Some(batch) = next.transpose()? else { return Ok(None) };
            if batch.rows > 1 && batch.bytes() > MOST_BATCH_BYTES {
                let half = batch.rows / 2;
                self.cut.extend([batch.slice(half..batch.rows), batch.slice(0..half)]);
            } else if batch.rows > 0 {
                break batch;
            }
        };
        let columns = self.steps.iter().zip(&batch.columns).zip(self.schema.fields());
        let columns = columns.map(|((step, array), field)| step(array, field));
        let columns = columns.collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.rows));
        Ok(Some(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?))
    }
}

impl Iterator for Export {
    type Item = std::result::Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = catch_panic(|| self.pull());
        match &next {
            Ok(Some(_)) => {}
            Ok(None) => self.stream = None,
            // A caller that pulls again must not take the failure for the end of the rows.
            Err(error) => {
                self.cut.clear();
                self.stream = Some(Box::new(std::iter::repeat(Err(error.clone()))));
            }
        }
        let describe = |error: Error| {
            let text = [&[error.message][..], &error.hints].concat().join(" ");
            ArrowError::ExternalError(text.replace('\0', "\\0").into())
        };
        next.map_err(describe).transpose()
    }
}
