//! What a format of files provides. Outside this folder, a source is read only through these.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::ArrayRef;

use super::files::{FileRef, Snapshot};
use super::request::{Encoding, ScanRequest};
use super::source::Source;
use crate::base::{Result, Run, Stream};
use crate::types::Schema;

/// Files of one format that make up a table. It is plain data, which R keeps and workers are sent.
pub trait Format {
    /// The columns.
    fn schema(&self) -> &Schema;

    /// The files, in input order.
    fn files(&self) -> &[FileRef];

    /// The number of rows, or an estimate that depends on the data alone.
    fn rows(&self) -> u64;

    /// Prepares to read. A format must give the request's columns, and may pass over the rest.
    fn scan(&self, request: &ScanRequest, run: &Arc<Run>) -> Result<OpenTable>;

    /// The same table over just these files.
    fn only(&self, files: &[usize]) -> Result<Source>;

    /// All that decides a file's rows, besides its bytes and the schema.
    fn reading(&self, file: usize) -> serde_json::Value;

    /// Whether it opens as [`OpenTable::Indexed`].
    fn is_indexed(&self) -> bool {
        false
    }

    /// Whether a column is read without the others, so that a second reading is cheap.
    fn is_columnar(&self) -> bool {
        false
    }

    /// Whether a file is known to have no rows.
    fn is_empty_file(&self, _file: usize) -> bool {
        false
    }

    /// The version of a clustered table that the files make up.
    fn snapshot(&self) -> Option<&Snapshot> {
        None
    }

    /// The folders and globs that were searched, if a refreshed result would be found in them.
    fn searches(&self) -> &[PathBuf] {
        &[]
    }
}

/// A table that is ready to be read, in shares that threads can take in any order. The shares
/// don't depend on the columns asked for, nor on the process that asks.
#[derive(Clone)]
pub enum OpenTable {
    /// Each part is read from its start. Its first keys show whether the table is sorted.
    Sequential(Arc<[TablePart]>),
    /// Any rows can be read, and statistics may say where a key lies.
    Indexed(Arc<dyn IndexedTable>),
}

/// Consecutive rows of a sequential table.
pub struct TablePart {
    /// About how many there are.
    pub rows: usize,
    /// Starts a reading of them all.
    pub open: Box<dyn Fn() -> Result<Stream> + Send + Sync>,
}

/// Consecutive rows of an indexed table, of which there is at least one.
pub struct TableGroup {
    /// Its file.
    pub path: Arc<Path>,
    /// Where that file stands in the source.
    pub file: usize,
    /// The rows before it in its file.
    pub first_row: u64,
    /// The rows in it.
    pub rows: usize,
}

/// Bounds on a column's values in each of some pieces (row groups or pages), in the column's
/// storage. They need not be values, since statistics may be truncated. NaN lies outside them.
#[derive(Clone, Debug)]
pub struct Bounds {
    /// No value is less. Null if that is unknown, or if there is no value.
    pub min: ArrayRef,
    /// No value is greater. Null in the same pieces as `min`.
    pub max: ArrayRef,
    /// The missing values, NaN aside.
    pub nulls: Vec<Option<u64>>,
}

/// The bounds of a column in each page of a row group, the first row of each page, and the bytes
/// of index that were read.
pub type PageBounds = (Bounds, Vec<usize>, usize);

/// Some columns of the row groups that may hold rows wanted. A `column` is a position among those
/// of the request, and a `group` one in [`Self::groups`].
pub trait IndexedTable: Send + Sync {
    /// The row groups that were not ruled out, in input order.
    fn groups(&self) -> &[TableGroup];

    /// The bounds of a column in each row group.
    fn bounds(&self, column: usize) -> Result<Bounds>;

    /// `None` if there is no page index that makes sense.
    fn page_bounds(&self, group: usize, column: usize) -> Result<Option<PageBounds>>;

    /// The rows of a row group that the conditions don't rule out, whichever columns are read.
    fn wanted_rows(&self, group: usize) -> Result<Vec<Range<usize>>>;

    /// About the memory that one stream of all the open columns holds between batches, besides
    /// what it takes from the pool.
    fn reader_bytes(&self, group: usize) -> usize;

    /// Just these `rows` of a row group, which must ascend, in the table's types or one of the
    /// `encodings`. Batches have at most `batch_rows` rows, and fewer if they are wide.
    fn read_encoded(
        &self,
        group: usize,
        columns: &[usize],
        encodings: &[(usize, Encoding)],
        rows: &[Range<usize>],
        batch_rows: usize,
    ) -> Result<Stream>;

    /// The same, with every column flat.
    fn read(
        &self,
        group: usize,
        columns: &[usize],
        rows: &[Range<usize>],
        batch_rows: usize,
    ) -> Result<Stream> {
        self.read_encoded(group, columns, &[], rows, batch_rows)
    }
}
