//! A result as the bare vectors that R's `from_storage()` builds a tibble from.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::LargeBinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::DurationNanosecondType;
use arrow_array::types::{Date32Type, Decimal128Type, Decimal256Type, Int32Type, Int64Type};
use arrow_array::types::{IntervalMonthDayNanoType, UInt64Type};
use arrow_array::{Array, ArrayRef, BooleanArray, StructArray};
use arrow_schema::{DataType, Field, FieldRef, Fields, IntervalUnit, TimeUnit};
use arrow_select::nullif::nullif;
use serde::Serialize;
use serde_json::{Value, json};

use super::from_arrow::normalise;
use super::vectors::{NA_INTEGER, gather, total_rows};
use super::{cast_exactly, levels, numbers, text};
use crate::base::{Batch, Error, Kind, RVector, Result, Run};
use crate::key::Positions;
use crate::types::{Class, Column, NA_REAL, Schema, Type, per_second, storage_of};

/// The most rows in a data frame.
const MOST_ROWS: usize = i32::MAX as usize;
/// Below this, starting threads costs more than they save.
const PARALLEL_ROWS: usize = 1 << 16;

/// How R makes a column from the vectors that come next.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum VectorForm {
    Logical,
    Integer,
    Double,
    /// The bits of 64-bit integers, in doubles.
    Integer64,
    Text,
    Bytes,
    /// Sizes, then the one child.
    List,
    /// The children.
    Frame,
}

#[derive(Debug, Serialize)]
struct Description {
    #[serde(flatten)]
    column: Column,
    rows: usize,
    form: VectorForm,
    children: Vec<Description>,
}

pub(super) struct Converted {
    form: VectorForm,
    vectors: Vec<RVector>,
    children: Vec<Description>,
}

impl Converted {
    pub(super) fn flat(form: VectorForm, vector: RVector) -> Self {
        Self { form, vectors: vec![vector], children: Vec::new() }
    }
}

/// The vectors of a result, and the description that says which columns they make.
pub fn to_r(
    schema: &Schema,
    batches: Vec<Batch>,
    int64_as_double: bool,
    run: &Run,
) -> Result<(Vec<RVector>, Value)> {
    let rows = batches.iter().map(|batch| batch.rows).sum();
    check_fits_r(rows)?;
    let mut columns = vec![Vec::with_capacity(batches.len()); schema.len()];
    for batch in batches {
        columns.iter_mut().zip(batch.columns).for_each(|(chunks, array)| chunks.push(array));
    }
    let convert = |at: usize, chunks| {
        Converter { name: &schema[at].name, int64_as_double, run }
            .column(schema[at].clone(), chunks)
    };
    let converted = if rows < PARALLEL_ROWS {
        let columns = columns.into_iter().enumerate();
        columns.map(|(at, chunks)| convert(at, chunks)).collect::<Result<_>>()?
    } else {
        run.parallel(columns, convert)?
    };
    let (columns, vectors): (Vec<_>, Vec<_>) = converted.into_iter().unzip();
    Ok((vectors.into_iter().flatten().collect(), json!({ "rows": rows, "columns": columns })))
}

/// Fails if no data frame has room for this many rows.
pub fn check_fits_r(rows: usize) -> Result<()> {
    if rows <= MOST_ROWS {
        return Ok(());
    }
    Err(Error::new(Kind::Limit, "The result has more rows than an R data frame can hold.")
        .hint("Write it to disk with `sink_parquet()`."))
}

/// Converts one column of the result, and whatever is nested in it.
pub(super) struct Converter<'a> {
    pub name: &'a str,
    pub int64_as_double: bool,
    pub run: &'a Run,
}

impl Converter<'_> {
    fn column(&self, column: Column, chunks: Vec<ArrayRef>) -> Result<(Description, Vec<RVector>)> {
        self.run.check()?;
        let rows = total_rows(&chunks);
        check_fits_r(rows)?;
        let Converted { form, vectors, children } = self.convert(&column.ty, chunks)?;
        Ok((Description { column, rows, form, children }, vectors))
    }

    fn convert(&self, ty: &Type, chunks: Vec<ArrayRef>) -> Result<Converted> {
        use DataType as D;
        Ok(match (&ty.class, &ty.data) {
            (Class::Factor { levels, .. }, _) => {
                let levels = Positions::of_levels(levels);
                let code = |chunk| Ok(Arc::new(levels::codes(&chunk, &levels, self.name)?) as _);
                let codes = chunks.into_iter().map(code).collect::<Result<_>>()?;
                numbers::exact_integers(VectorForm::Integer, codes)
            }
            (Class::Whole, _) => numbers::whole(self.cast(chunks, &D::Float64)?),
            (_, D::Boolean) => {
                numbers::exact_integers(VectorForm::Logical, self.cast(chunks, &D::Int32)?)
            }
            (_, D::Int8 | D::Int16 | D::Int32 | D::UInt8 | D::UInt16) => {
                numbers::int32(self.cast(chunks, &D::Int32)?)
            }
            (_, D::UInt32 | D::Float32 | D::Float64) => {
                numbers::float64(self.cast(chunks, &D::Float64)?)
            }
            (_, D::Int64) => self.int64::<Int64Type>(chunks)?,
            (_, D::UInt64) => self.int64::<UInt64Type>(chunks)?,
            (_, D::Decimal128(_, scale)) => {
                self.decimal::<Decimal128Type>(chunks, *scale, |x| x.try_into().ok())?
            }
            (_, D::Decimal256(_, scale)) => {
                self.decimal::<Decimal256Type>(chunks, *scale, |x| x.to_i128()?.try_into().ok())?
            }
            (_, D::Date32) => {
                numbers::as_doubles(gather::<Date32Type, _>(chunks, NA_REAL, f64::from))
            }
            (_, D::Timestamp(unit, _) | D::Time64(unit) | D::Duration(unit)) => {
                self.seconds(chunks, per_second(*unit), ty.is_unbounded())?
            }
            (_, D::Time32(unit)) => {
                self.seconds(self.cast(chunks, &D::Int32)?, per_second(*unit), false)?
            }
            (_, D::Utf8View) => self.text(chunks)?,
            (_, D::BinaryView | D::FixedSizeBinary(_)) => self.bytes(chunks)?,
            (_, D::Interval(_)) => self.interval(chunks)?,
            (_, D::Struct(fields)) => self.frame(fields, &chunks)?,
            (_, D::List(item) | D::LargeList(item) | D::FixedSizeList(item, _))
            | (_, D::ListView(item) | D::LargeListView(item) | D::Map(item, _)) => {
                self.list(item, chunks)?
            }
            (_, other) => {
                let message = format!("R has no type for column `{}`, a {other}.", self.name);
                return Err(Error::new(Kind::Unsupported, message).hint("Drop it with `select()`."));
            }
        })
    }

    pub fn cast(&self, chunks: Vec<ArrayRef>, to: &DataType) -> Result<Vec<ArrayRef>> {
        chunks.into_iter().map(|chunk| cast_exactly(&chunk, to, self.name)).collect()
    }

    pub fn text(&self, chunks: Vec<ArrayRef>) -> Result<Converted> {
        Ok(Converted::flat(VectorForm::Text, text::for_r(&chunks, self.name, self.run)?))
    }

    fn bytes(&self, chunks: Vec<ArrayRef>) -> Result<Converted> {
        let mut values = LargeBinaryBuilder::new();
        for chunk in chunks {
            match chunk.as_fixed_size_binary_opt() {
                Some(chunk) => values.extend(chunk),
                None => values.extend(chunk.as_binary_view()),
            }
        }
        Ok(Converted::flat(VectorForm::Bytes, RVector::Bytes(values.finish())))
    }

    fn child(&self, parent: &mut Converted, field: &Field, chunks: Vec<ArrayRef>) -> Result<()> {
        let column = Column::new(field.name(), Type::of(storage_of(field.data_type())));
        let chunks = chunks.into_iter().map(|chunk| normalise(&chunk, self.name));
        let (description, vectors) = self.column(column, chunks.collect::<Result<_>>()?)?;
        parent.children.push(description);
        parent.vectors.extend(vectors);
        Ok(())
    }

    /// A data frame has no missing rows, so a missing struct is missing in each field.
    fn frame(&self, fields: &Fields, chunks: &[ArrayRef]) -> Result<Converted> {
        let mut frame =
            Converted { form: VectorForm::Frame, vectors: Vec::new(), children: Vec::new() };
        for (at, field) in fields.iter().enumerate() {
            let masked = |chunk: &ArrayRef| {
                let values = normalise(chunk.as_struct().column(at), self.name)?;
                let Some(nulls) = chunk.nulls() else { return Ok(values) };
                Ok(nullif(&values, &BooleanArray::new(!nulls.inner(), None))?)
            };
            self.child(&mut frame, field, chunks.iter().map(masked).collect::<Result<_>>()?)?;
        }
        Ok(frame)
    }

    fn list(&self, item: &FieldRef, chunks: Vec<ArrayRef>) -> Result<Converted> {
        let (mut sizes, mut items) = (Vec::with_capacity(total_rows(&chunks)), Vec::new());
        for chunk in chunks {
            let (values, ends): (ArrayRef, Vec<usize>) = if let Some(map) = chunk.as_map_opt() {
                let ends = map.offsets().iter().map(|&end| end as usize);
                (Arc::new(map.entries().clone()), ends.collect())
            } else {
                let list = cast_exactly(&chunk, &DataType::LargeList(item.clone()), self.name)?;
                let list = list.as_list::<i64>();
                (list.values().clone(), list.offsets().iter().map(|&end| end as usize).collect())
            };
            // A missing list may still span items, which are left out.
            let mut spans: Vec<Range<usize>> = Vec::new();
            for (row, span) in ends.windows(2).enumerate() {
                if chunk.is_null(row) {
                    sizes.push(NA_INTEGER);
                    continue;
                }
                sizes.push((span[1] - span[0]) as i32);
                match spans.last_mut() {
                    Some(last) if last.end == span[0] => last.end = span[1],
                    _ => spans.push(span[0]..span[1]),
                }
            }
            items.extend(spans.into_iter().map(|span| values.slice(span.start, span.len())));
        }
        let mut list = Converted::flat(VectorForm::List, RVector::Integers(vec![sizes.into()]));
        self.child(&mut list, item, items)?;
        Ok(list)
    }

    /// Months, days and time don't add up to one number.
    fn interval(&self, chunks: Vec<ArrayRef>) -> Result<Converted> {
        let fields = Fields::from(vec![
            Field::new("months", DataType::Int32, true),
            Field::new("days", DataType::Int32, true),
            Field::new("time", DataType::Duration(TimeUnit::Nanosecond), true),
        ]);
        let split = |chunk: ArrayRef| -> ArrayRef {
            let chunk = chunk.as_primitive::<IntervalMonthDayNanoType>();
            let parts: Vec<ArrayRef> = vec![
                Arc::new(chunk.unary::<_, Int32Type>(|x| x.months)),
                Arc::new(chunk.unary::<_, Int32Type>(|x| x.days)),
                Arc::new(chunk.unary::<_, DurationNanosecondType>(|x| x.nanoseconds)),
            ];
            Arc::new(StructArray::new(fields.clone(), parts, None))
        };
        let chunks = self.cast(chunks, &DataType::Interval(IntervalUnit::MonthDayNano))?;
        self.frame(&fields, &chunks.into_iter().map(split).collect::<Vec<_>>())
    }
}
