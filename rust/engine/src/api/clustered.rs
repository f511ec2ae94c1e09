//! The requests about clustered tables.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::new_null_array;
use serde::Deserialize;
use serde_json::json;

use super::Reply;
use crate::base::{Batch, Result, Run};
use crate::clustered;
use crate::exchange::to_r;
use crate::expr::Expr;
use crate::plan::Query;
use crate::run::Tables;
use crate::scan::ParquetSource;
use crate::types::{Class, Column, Type, position};
use crate::write::WriteOptions;

/// Something to do with a clustered table.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Action {
    Create {
        query: Query,
        path: PathBuf,
        by: Vec<String>,
        options: WriteOptions,
    },
    Append {
        query: Query,
        path: PathBuf,
        replace: Option<Expr>,
        #[serde(default)]
        labels: Vec<clustered::Labels>,
    },
    Delete {
        path: PathBuf,
        condition: Expr,
    },
    Refresh {
        query: Query,
        path: PathBuf,
        options: WriteOptions,
    },
    /// Gives what the refresh that made a version did, if one did.
    Note {
        manifest: PathBuf,
    },
    Recluster {
        path: PathBuf,
        target_depth: f64,
        max_batches: u64,
    },
    /// The routine work after an append.
    Maintain {
        path: PathBuf,
    },
    /// Gives the latest version as a source.
    Open {
        path: PathBuf,
    },
    /// Gives an earlier version as a source.
    Version {
        path: PathBuf,
        version: u64,
    },
    History {
        path: PathBuf,
    },
    Restore {
        path: PathBuf,
        version: u64,
    },
    Vacuum {
        path: PathBuf,
        keep: usize,
    },
    /// Gives the figures of each row group, and its least and greatest key as rows.
    Info {
        source: ParquetSource,
        column: String,
    },
}

impl Action {
    /// Does the work.
    pub fn serve(self, tables: &Tables, run: &Arc<Run>) -> Result<Reply> {
        let ran = |outcome| Reply { outcome: Some(outcome), ..Reply::default() };
        match self {
            Self::Create { query, path, by, options } => {
                clustered::create(query, &path, by, options, tables, run).map(ran)
            }
            Self::Append { query, path, replace, labels } => {
                clustered::append(query, &path, replace.as_ref(), &labels, tables, run).map(ran)
            }
            Self::Delete { path, condition } => {
                Reply::of(clustered::delete(&path, &condition, run)?)
            }
            Self::Refresh { query, path, options } => {
                let refreshed = crate::refresh::refresh(&query, &path, options, tables, run)?;
                let reply = Reply::of(&refreshed)?;
                Ok(Reply { outcome: Some(refreshed.outcome), ..reply })
            }
            Self::Note { manifest } => {
                let folder =
                    manifest.ancestors().nth(2).and_then(|it| clustered::Folder::at(it).ok());
                let version = folder.and_then(|folder| folder.pinned(&manifest).ok()?);
                Reply::of(version.and_then(|it| it.manifest.refresh))
            }
            Self::Recluster { path, target_depth, max_batches } => {
                Reply::of(clustered::recluster(&path, target_depth, max_batches, run)?)
            }
            Self::Maintain { path } => Reply::of(clustered::maintain(&path, run)?),
            Self::Open { path } => Reply::of(clustered::open(&path, run)?),
            Self::Version { path, version } => {
                Reply::of(clustered::scan_version(&path, version, run)?)
            }
            Self::History { path } => Reply::of(clustered::history(&path, run)?),
            Self::Restore { path, version } => Reply::of(clustered::restore(&path, version, run)?),
            Self::Vacuum { path, keep } => Reply::of(clustered::vacuum(&path, keep, run)?),
            Self::Info { source, column } => {
                let (info, bounds) = clustered::info(&source, &column, run)?;
                let ty = &source.schema[position(&source.schema, &column)?].ty;
                // A bound that was cut short is no level.
                let is_factor = matches!(ty.class, Class::Factor { .. });
                let ty =
                    if is_factor { Type::TEXT } else { Type { attributes: None, ..ty.clone() } };
                let unknown =
                    Batch::new(vec![new_null_array(&ty.data, bounds.rows); 2], bounds.rows);
                let schema = vec![Column::new("min", ty.clone()), Column::new("max", ty)];
                // The bounds only label a plot, so it does without any that R can't hold.
                let (vectors, bounds) = to_r(&schema, vec![bounds], false, run)
                    .or_else(|_| to_r(&schema, vec![unknown], false, run))?;
                let value = json!({ "info": info, "bounds": bounds });
                Ok(Reply { value, vectors: Some(vectors), ..Reply::default() })
            }
        }
    }
}
