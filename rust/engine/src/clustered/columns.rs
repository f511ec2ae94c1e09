//! How a manifest stores the table's columns. It is spelt out here, with types as the format
//! strings of Arrow's C data interface, so that no change to a crate or to [`Type`] can alter it.

use std::sync::Arc;

use arrow_schema::ffi::{FFI_ArrowSchema as CSchema, Flags};
use arrow_schema::{ArrowError, DataType};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::base::{Error, catch_panic};
use crate::types::{Class, Column, Schema, Type};

/// A column, or a field within a nested one.
#[derive(Default, Serialize, Deserialize)]
struct StoredColumn {
    name: String,
    #[serde(rename = "type")]
    format: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    fields: Vec<Self>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    required: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    levels: Option<Arc<Vec<String>>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    ordered: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    units: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    whole: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    attributes: Option<Arc<str>>,
}

impl StoredColumn {
    fn of_field(field: &CSchema) -> Self {
        Self {
            name: field.name().unwrap_or_default().into(),
            format: field.format().into(),
            fields: field.children().map(Self::of_field).collect(),
            required: !field.nullable(),
            ..Self::default()
        }
    }

    fn of(Column { name, ty }: &Column) -> Result<Self, ArrowError> {
        let mut stored = Self {
            name: name.clone(),
            required: false,
            attributes: ty.attributes.clone(),
            ..Self::of_field(&CSchema::try_from(&ty.data)?)
        };
        match ty.class.clone() {
            Class::Plain => {}
            Class::Days | Class::Endless => {
                return Err(ArrowError::SchemaError("files hold only whole, finite dates".into()));
            }
            Class::Whole => stored.whole = true,
            Class::Factor { levels, ordered } => {
                (stored.levels, stored.ordered) = (Some(levels), ordered);
            }
            Class::Difftime { units } => stored.units = Some(units),
        }
        Ok(stored)
    }

    fn storage(&self) -> Result<CSchema, ArrowError> {
        let field = |it: &Self| {
            let flags = if it.required { Flags::empty() } else { Flags::NULLABLE };
            it.storage()?.with_name(&it.name)?.with_flags(flags)
        };
        let fields = self.fields.iter().map(field).collect::<Result<_, _>>()?;
        CSchema::try_new(&self.format, fields, None)
    }

    fn into_column(self) -> Result<Column, ArrowError> {
        let data = DataType::try_from(&self.storage()?)?;
        let class = match (self.levels, self.units) {
            (Some(levels), _) => Class::Factor { levels, ordered: self.ordered },
            (_, Some(units)) => Class::Difftime { units },
            _ if self.whole => Class::Whole,
            _ => Class::Plain,
        };
        Ok(Column::new(self.name, Type { data, class, attributes: self.attributes }))
    }
}

pub fn serialize<S: Serializer>(columns: &Schema, to: S) -> Result<S::Ok, S::Error> {
    let stored: Result<Vec<_>, _> = columns.iter().map(StoredColumn::of).collect();
    stored.map_err(ser::Error::custom)?.serialize(to)
}

pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Schema, D::Error> {
    let columns = Vec::deserialize(from)?.into_iter().map(StoredColumn::into_column);
    // The crate panics on a nested type that lacks its fields.
    let schema = catch_panic(|| columns.collect::<Result<_, _>>().map_err(Error::internal));
    schema.map_err(|_| de::Error::custom("a malformed type"))
}
