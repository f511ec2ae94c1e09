//! The columns of one file: how each is stored, and the type that it stands for.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, TimeUnit};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::errors::ParquetError;
use parquet::schema::types::{ColumnDescPtr, SchemaDescPtr, SchemaDescriptor, Type, TypePtr};

use super::calendar;
use crate::base::{Error, Kind, Result};
use crate::scan::parquet::damage::fenced;
use crate::scan::parquet::footer::Footer;
use crate::types::{fields_of, map_fields};

/// Even a missing value of a fixed width takes that width in memory.
const MAX_FIXED_WIDTH: i32 = 64 << 20;

/// One top-level column of a file.
#[derive(Debug, PartialEq)]
pub struct ColumnStorage {
    /// A schema of this column alone.
    pub schema: SchemaDescPtr,
    /// The type that it is decoded as.
    pub read: DataType,
    /// The type that it has in the engine, or `Null` if it can hold no value.
    pub data: DataType,
    /// Whether its dates are in Spark's legacy calendar.
    pub is_julian: bool,
}

/// The top-level columns of a file.
pub struct StoredColumns<'a> {
    footer: &'a Footer,
    path: &'a Path,
    fields: &'a [TypePtr],
    /// Where each column's leaves start, and then where the last ends.
    leaves: Vec<usize>,
    /// What an Arrow writer says the columns were.
    hints: Option<Schema>,
}

impl<'a> StoredColumns<'a> {
    pub fn new(footer: &'a Footer, path: &'a Path) -> Result<Self> {
        let schema = footer.metadata.file_metadata().schema_descr();
        let fields = match schema.root_schema() {
            Type::GroupType { fields, .. } => &fields[..],
            Type::PrimitiveType { .. } => &[],
        };
        let mut seen = HashSet::new();
        if let Some(twice) = fields.iter().find(|field| !seen.insert(field.name())) {
            let message =
                format!("'{}' has two columns called `{}`.", path.display(), twice.name());
            let hint = "Write the file again with a different name for each column.";
            return Err(Error::new(Kind::Column, message).hint(hint).file(path));
        }
        if schema.columns().iter().any(|leaf| {
            leaf.physical_type() == Physical::FIXED_LEN_BYTE_ARRAY
                && leaf.type_length() > MAX_FIXED_WIDTH
        }) {
            let (shown, limit) = (path.display(), MAX_FIXED_WIDTH >> 20);
            let message = format!("'{shown}' has a fixed width over the limit of {limit} MiB.");
            return Err(Error::new(Kind::Limit, message).file(path));
        }
        let mut leaves = vec![0; fields.len() + 1];
        for leaf in 0..schema.num_columns() {
            leaves[schema.get_column_root_idx(leaf) + 1] += 1;
        }
        for column in 0..fields.len() {
            leaves[column + 1] += leaves[column];
        }
        Ok(Self { footer, path, fields, leaves, hints: super::hints::read(footer, path) })
    }

    pub fn names(&self) -> Vec<&'a str> {
        self.fields.iter().map(|field| field.name()).collect()
    }

    /// The positions of a column's chunks in each row group.
    pub fn leaves(&self, column: usize) -> Range<usize> {
        self.leaves[column]..self.leaves[column + 1]
    }

    pub fn hint(&self, column: usize) -> Option<&Field> {
        let (hints, name) = (self.hints.as_ref()?.fields(), self.fields[column].name());
        let in_place = hints.get(column).filter(|hint| hint.name() == name);
        in_place.or_else(|| Some(hints.find(name)?.1)).map(AsRef::as_ref)
    }

    pub fn stored(&self, column: usize) -> Result<ColumnStorage> {
        let field = &self.fields[column];
        let hint = self.hint(column).map(Field::data_type);
        fenced(self.path, || {
            let root = Type::group_type_builder("schema").with_fields(vec![readable(field)?]);
            let schema = Arc::new(SchemaDescriptor::new(Arc::new(root.build()?)));
            let Some(plain) = parquet_to_arrow_schema(&schema, None)?.fields().first().cloned()
            else {
                let (read, data) = (DataType::Null, DataType::Null);
                return Ok(ColumnStorage { schema, read, data, is_julian: false });
            };
            let read = match with_hint(plain.data_type(), hint, &mut schema.columns().iter()) {
                DataType::Utf8 => DataType::Utf8View,
                DataType::Binary => DataType::BinaryView,
                other => other,
            };
            let data = match (&read, hint) {
                _ if is_interval(field) => DataType::Duration(TimeUnit::Millisecond),
                (DataType::FixedSizeBinary(16), _) if is_uuid(field) => DataType::Utf8View,
                (DataType::Float16, _) => DataType::Float32,
                (DataType::Date64, _) => DataType::Date32,
                // Parquet has no seconds, so Arrow's are stored in another unit.
                (DataType::Timestamp(unit, Some(_)), Some(DataType::Timestamp(_, Some(zone)))) => {
                    DataType::Timestamp(*unit, Some(zone.clone()))
                }
                _ => map_fields(&read, &mut |_, field| without_metadata(field)),
            };
            let is_julian = (read.is_temporal() || read.is_nested())
                && calendar::is_legacy(self.footer, has_int96(&schema));
            Ok::<_, ParquetError>(ColumnStorage { schema, read, data, is_julian })
        })
    }
}

/// Whether any leaf is in the old form of date-time.
pub fn has_int96(schema: &SchemaDescriptor) -> bool {
    schema.columns().iter().any(|leaf| leaf.physical_type() == Physical::INT96)
}

fn is_interval(field: &Type) -> bool {
    field.is_primitive() && field.get_basic_info().converted_type() == ConvertedType::INTERVAL
}

fn is_uuid(field: &Type) -> bool {
    field.get_basic_info().logical_type_ref() == Some(&LogicalType::Uuid)
}

/// The field with its intervals as plain bytes: the crate would drop their months.
fn readable(field: &TypePtr) -> std::result::Result<TypePtr, ParquetError> {
    Ok(Arc::new(match &**field {
        Type::GroupType { basic_info, fields } => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(readable).collect::<std::result::Result<_, _>>()?,
        },
        _ if is_interval(field) => {
            Type::primitive_type_builder(field.name(), Physical::FIXED_LEN_BYTE_ARRAY)
                .with_repetition(field.get_basic_info().repetition())
                .with_length(12)
                .build()?
        }
        _ => return Ok(field.clone()),
    }))
}

/// Takes from `hint` what parquet's own types can't say, and nothing about layout in memory.
fn with_hint(
    plain: &DataType,
    hint: Option<&DataType>,
    leaves: &mut std::slice::Iter<ColumnDescPtr>,
) -> DataType {
    use DataType as D;
    if plain.is_nested() {
        let hints = hint.map_or(&[][..], fields_of);
        return map_fields(plain, &mut |at, field| {
            let hint = hints.get(at).filter(|_| hints.len() == fields_of(plain).len());
            let data = with_hint(field.data_type(), hint.map(|hint| hint.data_type()), leaves);
            field.clone().with_data_type(data)
        });
    }
    let hint = match hint {
        Some(D::Dictionary(_, values)) => Some(&**values),
        other => other,
    };
    let Some(leaf) = leaves.next() else { return plain.clone() };
    match (plain, hint) {
        (_, Some(hint @ D::Timestamp(..))) if leaf.physical_type() == Physical::INT96 => {
            hint.clone()
        }
        // It is an instant. Nanoseconds would wrap outside the years 1677 to 2262.
        _ if leaf.physical_type() == Physical::INT96 => {
            D::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
        }
        (D::Binary, _) if leaf.converted_type() == ConvertedType::ENUM => D::Utf8,
        (D::Binary, Some(D::Utf8 | D::LargeUtf8 | D::Utf8View)) => D::Utf8,
        (D::Int32, Some(hint @ D::Time32(_))) => hint.clone(),
        (D::Int64, Some(hint @ (D::Timestamp(..) | D::Time64(_) | D::Duration(_) | D::Date64))) => {
            hint.clone()
        }
        (D::Timestamp(unit, _), Some(hint @ D::Timestamp(same, Some(_)))) if unit == same => {
            hint.clone()
        }
        _ => plain.clone(),
    }
}

/// Field ids differ between files that hold the same thing.
fn without_metadata(field: &Field) -> Field {
    let data = map_fields(field.data_type(), &mut |_, field| without_metadata(field));
    Field::new(field.name(), data, field.is_nullable())
}
