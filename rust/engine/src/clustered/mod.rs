//! Clustered tables: parquet folders that stay sorted as they grow.
//!
//! ```text
//! folder, manifest,  the stored format, which `?"keyplyr-cluster-format"` describes
//!   columns
//! open               a version of the table, as a source for queries
//! stage, commit      writing new files with no lock, then making them live under a short one
//! sequence           the order of files, which keeps rows with equal keys in append order
//! create, append,    changes of rows
//!   delete
//! history            earlier versions
//! fit, widen         giving new rows the table's types, or the table wider ones
//! select, recluster  choosing files to merge, from the manifest alone, and merging them
//! vacuum             removing what nothing reads any more
//! totals             the counts and warnings of a request that runs several queries
//! depth, info        how well any parquet table is clustered
//! ```

mod append;
mod columns;
mod commit;
mod create;
mod delete;
mod depth;
mod fit;
mod folder;
mod history;
mod info;
mod manifest;
mod open;
mod recluster;
mod select;
mod sequence;
mod stage;
#[cfg(test)]
mod tests;
mod totals;
mod vacuum;
mod widen;

pub use append::append;
pub use create::create;
pub use delete::delete;
pub use history::{Commit, history, restore};
pub use info::{Info, info};
pub use open::{open, scan, scan_version};
pub use recluster::{Reclustered, maintain, recluster};
pub use vacuum::{Vacuumed, vacuum};
pub use widen::Labels;
// A refreshed result is a clustered table, with the same commits.
pub(crate) use {
    commit::{Lock, publish, settle},
    create::build_beside,
    delete::Removal,
    fit::fit_batch,
    folder::{Folder, Version},
    manifest::{Entry, HELD, Manifest, RefreshNote},
    open::{held_table, source},
    stage::Staging,
    totals::Totals,
};
