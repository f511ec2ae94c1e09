//! What a task does with its parts.

use std::path::Path;
use std::sync::Arc;

use super::protocol::{Files, SinkTarget};
use crate::base::{Error, Part, Result, Run};
use crate::key::SortKey;
use crate::order::{SharedRows, Sorter};
use crate::run::parts::{coalesce, drained_after};
use crate::store::Store;
use crate::types::Schema;
use crate::write::{Layout, sync_files, write_parts};

/// A sorted file is indexed at this many places for each range that may be cut from it.
const PLACES_PER_RANGE: usize = 16;

/// The end of a round.
#[derive(Clone, Copy)]
pub enum RoundEnd<'a> {
    /// Keeps the first so many rows of each share. The rest are still read, to check their order.
    Keep(usize),
    /// Keeps each share sorted.
    Sort(&'a [SortKey]),
    /// Writes the result.
    Write(&'a Schema, &'a SinkTarget),
}

impl RoundEnd<'_> {
    /// Runs parts into a new folder within `parent`, which is removed if they fail. What they make
    /// may be cut into so many `ranges`.
    pub(super) fn run(
        self,
        parts: Vec<Part>,
        parent: &Path,
        ranges: usize,
        run: &Arc<Run>,
    ) -> Result<Files> {
        let parts = coalesce(parts, run.settings.threads);
        if let Self::Write(schema, SinkTarget { sorted, options, .. }) = self {
            let layout = Layout::new(schema, sorted, options)?;
            let parquet = write_parts(parts, &layout, parent, run)?.concat();
            // A network file system may report a failed write only now.
            sync_files(&parquet, run)?;
            return Ok(Files { parquet, ..Files::default() });
        }
        let folder = tempfile::Builder::new().rand_bytes(16).prefix("task-").tempdir_in(parent);
        let folder = folder.map_err(|cause| {
            Error::io("write to", parent, std::io::Error::from(cause.kind()))
                .hint("Workers must run as the same user as the driver.")
        })?;
        let share = |at: usize, part: Part| {
            let (mut rows, mut sorted) = (part()?, None);
            if let Self::Keep(most) = self {
                rows = drained_after(rows, most);
            } else if let Self::Sort(keys) = self {
                let mut sorter = Sorter::new(keys.to_vec(), Store::new(run));
                rows.try_for_each(|batch| sorter.push(batch?))?;
                (rows, sorted) =
                    (sorter.into_stream()?, Some((keys[0], PLACES_PER_RANGE * ranges)));
            }
            SharedRows::write(rows, sorted, folder.path().join(at.to_string()), run)
        };
        let rows = run.parallel(parts, share)?.into_iter().flatten().collect();
        let _ = folder.keep();
        Ok(Files { rows, ..Files::default() })
    }
}
