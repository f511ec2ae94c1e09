//! What all the files of a table share: the parquet schema and what the footer says of it.

use std::sync::Arc;

use arrow_schema::{DataType, Field, IntervalUnit, TimeUnit};
use parquet::arrow::{ArrowSchemaConverter, add_encoded_arrow_schema_to_metadata};
use parquet::file::metadata::{KeyValue, SortingColumn};
use parquet::file::properties::WriterProperties;
use parquet::schema::types::SchemaDescriptor;

use super::encode::BOUND_BYTES;
use super::{SortedBy, WriteOptions};
use crate::base::{Error, Kind, Result};
use crate::exchange::ordinary_field;
use crate::types::{COLUMNS_KEY, Class, Column, Schema};

/// The shape of a table's files.
#[derive(Clone)]
pub struct Layout {
    pub(super) columns: Schema,
    /// The Arrow type that the file declares for each column.
    pub(super) fields: Vec<Field>,
    pub(super) parquet: SchemaDescriptor,
    pub(super) properties: Arc<WriterProperties>,
    pub(super) options: WriteOptions,
    /// Whether the files are soon to be copied and removed, and so need never reach the disk.
    pub(super) is_draft: bool,
}

impl Layout {
    /// Fails if parquet can't hold a column.
    pub fn new(schema: &Schema, sorted: &[SortedBy], options: &WriteOptions) -> Result<Self> {
        if schema.is_empty() {
            return Err(Error::new(Kind::Argument, "Can't write a table with no columns."));
        }
        let fields = schema.iter().map(stored_field).collect::<Result<Vec<_>>>()?;
        let arrow = arrow_schema::Schema::new(fields.clone());
        let parquet = ArrowSchemaConverter::new().convert(&arrow).map_err(Error::internal)?;
        let declared: Schema = schema.iter().zip(&fields).map(as_read_back).collect();
        let columns = serde_json::to_string(&declared).map_err(Error::internal)?;
        let mut metadata = options.metadata.clone();
        metadata.insert(COLUMNS_KEY.into(), columns);
        let metadata = metadata.into_iter().map(|(key, value)| KeyValue::new(key, value));
        let mut properties = WriterProperties::builder()
            .set_created_by(format!("keyplyr version {}", env!("CARGO_PKG_VERSION")))
            .set_compression(options.compression.into())
            .set_statistics_truncate_length(Some(BOUND_BYTES))
            .set_column_index_truncate_length(Some(BOUND_BYTES))
            .set_sorting_columns(sorting_columns(schema, sorted, &parquet))
            .set_key_value_metadata(Some(metadata.collect()))
            .build();
        add_encoded_arrow_schema_to_metadata(&arrow, &mut properties);
        let (columns, options) = (schema.clone(), options.clone());
        Ok(Self {
            columns,
            fields,
            parquet,
            properties: Arc::new(properties),
            options,
            is_draft: false,
        })
    }

    /// The position of a column's first leaf.
    pub fn leaf(&self, column: usize) -> usize {
        first_leaf(&self.parquet, column)
    }
}

fn first_leaf(parquet: &SchemaDescriptor, column: usize) -> usize {
    // A column has at least one leaf, so the search starts at its own position.
    let leaves = parquet.num_columns();
    (column..leaves).find(|&leaf| parquet.get_column_root_idx(leaf) == column).unwrap_or(leaves)
}

fn stored_field(column: &Column) -> Result<Field> {
    let field = ordinary_field(column);
    if !is_storable(field.data_type()) {
        let message = format!("Parquet has no type for column `{}`.", column.name);
        return Err(Error::new(Kind::Unsupported, message).hint("Drop it with `select()`."));
    }
    // Parquet's coarsest unit of time is the millisecond.
    let data = match field.data_type() {
        DataType::Timestamp(TimeUnit::Second, zone) => {
            DataType::Timestamp(TimeUnit::Millisecond, zone.clone())
        }
        DataType::Time32(_) => DataType::Time32(TimeUnit::Millisecond),
        _ => return Ok(field),
    };
    Ok(field.with_data_type(data))
}

/// The reader trusts a declared type only if it has the storage that it finds.
fn as_read_back((column, field): (&Column, &Field)) -> Column {
    let mut column = column.clone();
    if column.ty.data.is_nested() || column.ty.data.is_temporal() {
        column.ty.data = field.data_type().clone();
    }
    column
}

fn is_storable(data: &DataType) -> bool {
    use DataType as D;
    match data {
        D::Union(..) | D::Interval(IntervalUnit::MonthDayNano) => false,
        D::Decimal128(_, scale) | D::Decimal256(_, scale) => *scale >= 0,
        D::List(item) | D::LargeList(item) | D::FixedSizeList(item, _) | D::Map(item, _) => {
            is_storable(item.data_type())
        }
        D::Struct(fields) => {
            !fields.is_empty() && fields.iter().all(|field| is_storable(field.data_type()))
        }
        _ => true,
    }
}

/// As much of the order as holds for a reader that compares the stored values.
fn sorting_columns(
    schema: &Schema,
    sorted: &[SortedBy],
    parquet: &SchemaDescriptor,
) -> Option<Vec<SortingColumn>> {
    let holds = |by: &&SortedBy| match &schema[by.column].ty.class {
        Class::Factor { levels, .. } => levels.is_sorted(),
        _ => schema[by.column].ty.is_flat(),
    };
    let declare = |by: &SortedBy| SortingColumn {
        column_idx: first_leaf(parquet, by.column) as i32,
        descending: by.descending,
        nulls_first: false,
    };
    let columns: Vec<_> = sorted.iter().take_while(holds).map(declare).collect();
    (!columns.is_empty()).then_some(columns)
}
