//! Wider types for a table whose new rows don't fit it: those that a scan of both would have.

use std::slice;
use std::sync::Arc;

use arrow_schema::DataType;
use serde::Deserialize;

use super::folder::Folder;
use super::manifest::Manifest;
use super::open::source;
use crate::base::{Result, Run};
use crate::types::{Column, Type, stored_type};

/// The labels that a column has between the table and the new rows. Only R can read them.
#[derive(Clone, Debug, Deserialize)]
pub struct Labels {
    name: String,
    /// Its attributes if it keeps its storage, and if it becomes a double.
    kept: Option<Arc<str>>,
    as_double: Option<Arc<str>>,
}

impl Labels {
    /// Gives the table's columns those that are theirs. Returns whether any changed.
    pub fn apply(all: &[Self], columns: &mut [Column], before: &[Column]) -> bool {
        let mut has_changed = false;
        for (column, was) in columns.iter_mut().zip(before) {
            let Some(labels) = all.iter().find(|it| it.name == column.name) else { continue };
            match &column.ty.data {
                data if *data == was.ty.data => column.ty.attributes.clone_from(&labels.kept),
                DataType::Float64 => column.ty.attributes.clone_from(&labels.as_double),
                _ => {}
            }
            has_changed |= was.ty.attributes.is_some()
                && (column.ty.attributes != was.ty.attributes || column.ty.data != was.ty.data);
        }
        has_changed
    }
}

/// The type for a column of a version that the caller keeps pinned, if another than its own would
/// hold values of the type `given` as well. A column with no values takes any.
pub fn wider_type(
    folder: &Folder,
    manifest: &Manifest,
    column: &Column,
    given: &Type,
    run: &Arc<Run>,
) -> Result<Option<Type>> {
    let both = stored_type(&column.ty, given).filter(|both| both.data != column.ty.data);
    if both.is_some() {
        return Ok(both.map(|both| Type { attributes: column.ty.attributes.clone(), ..both }));
    }
    Ok(is_vacant(folder, manifest, &column.name, run)?.then(|| given.clone()))
}

/// Whether every value of the column is missing.
pub fn is_vacant(
    folder: &Folder,
    manifest: &Manifest,
    name: &String,
    run: &Arc<Run>,
) -> Result<bool> {
    for file in &manifest.files {
        let file = source(folder, manifest, slice::from_ref(file), run)?;
        if !file.all(name, run, |values| Ok(values.logical_null_count() == values.len()))? {
            return Ok(false);
        }
    }
    Ok(true)
}
