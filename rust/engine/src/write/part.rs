//! Cuts a stream of batches into pages, row groups and files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::encode::{EncodedGroup, RowGroup};
use super::file::ParquetFile;
use super::layout::Layout;
use crate::base::{Batch, Error, Part, Result, Run, Stream, as_coded};

/// The most rows in a page. A batch of half as many is a page by itself, which spares a copy.
const PAGE_ROWS: usize = 1 << 14;
/// The memory that a thread's writing may take in the smallest budget.
const LEAST_SHARE: usize = 4 << 20;
/// More arrays than this would outweigh their rows while they wait for a page.
const MOST_WAITING_ARRAYS: usize = 4096;
/// About what a footer holds in memory for each column of each row group, until its file ends.
const FOOTER_BYTES_PER_CHUNK: usize = 512;

/// Writes parts on the run's threads, and gives the files of each in row order. They are in a new
/// folder within `parent`, and not yet durable: see [`sync_files`](super::sync_files).
pub fn write_parts(
    parts: Vec<Part>,
    layout: &Layout,
    parent: &Path,
    run: &Arc<Run>,
) -> Result<Vec<Vec<PathBuf>>> {
    each_part(parts, parent, run, |at, rows, folder| {
        PartWriter::new(layout, folder, at.to_string(), run).write_all(rows)
    })
}

/// Gives `write` each part's position and rows, which count as the run's output, and a new folder
/// within `parent`. If any part fails, the folder goes, so another attempt starts afresh.
pub(super) fn each_part<T: Send>(
    parts: Vec<Part>,
    parent: &Path,
    run: &Arc<Run>,
    write: impl Fn(usize, Stream, &Path) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let folder = tempfile::Builder::new().rand_bytes(16).tempdir_in(parent);
    let folder = folder
        .map_err(|cause| Error::io("write to", parent, std::io::Error::from(cause.kind())))?;
    let written = run.parallel(parts, |at, part| {
        let run = run.clone();
        let rows = part()?.inspect(move |batch| {
            run.report.rows_out.add(batch.as_ref().map_or(0, |batch| batch.rows));
        });
        write(at, Box::new(rows), folder.path())
    })?;
    let _ = folder.keep();
    Ok(written)
}

/// The memory for the row groups that one thread is making.
pub(super) fn thread_share(run: &Run) -> usize {
    run.working_bytes().max(LEAST_SHARE)
}

/// Writes a file with no rows.
pub fn write_empty(layout: &Layout, path: &Path) -> Result<()> {
    ParquetFile::create(path.into(), layout)?.finish().map(drop)
}

/// Rows that don't yet fill a page.
#[derive(Default)]
struct UnpagedRows {
    batches: Vec<Batch>,
    rows: usize,
    bytes: usize,
}

/// Takes a row group, or gives it back.
type Outlet<'a> = &'a dyn Fn(EncodedGroup) -> Result<Option<EncodedGroup>>;

/// Writes one part's rows to new files. With no rows it writes none.
pub struct PartWriter<'a> {
    layout: &'a Layout,
    folder: &'a Path,
    stem: String,
    run: &'a Arc<Run>,
    /// The memory that it may hold.
    share: usize,
    waiting: UnpagedRows,
    group: Option<RowGroup<'a>>,
    file: Option<ParquetFile>,
    /// Rows encoded for the file, those of its open row group included.
    file_rows: usize,
    file_groups: usize,
    files: Vec<PathBuf>,
    outlet: Option<Outlet<'a>>,
}

impl<'a> PartWriter<'a> {
    /// A writer of files called `<stem>-0.parquet` and so on, with a whole thread's share of memory.
    pub fn new(layout: &'a Layout, folder: &'a Path, stem: String, run: &'a Arc<Run>) -> Self {
        let (waiting, group, file, file_rows, file_groups, files) = Default::default();
        let share = thread_share(run);
        Self {
            layout,
            folder,
            stem,
            run,
            share,
            waiting,
            group,
            file,
            file_rows,
            file_groups,
            files,
            outlet: None,
        }
    }

    /// The same, but row groups go to an `outlet` instead, until it gives one back.
    pub(super) fn with_outlet(self, outlet: Outlet<'a>) -> Self {
        Self { outlet: Some(outlet), ..self }
    }

    /// Makes do with less memory from now on.
    pub fn shrink_to(&mut self, share: usize) -> Result<()> {
        self.share = share;
        if self.waiting.bytes >= share / 4 { self.encode_waiting() } else { self.fit() }
    }

    /// Ends the last file, and gives them all in row order. They are not yet durable.
    pub fn finish(mut self) -> Result<Vec<PathBuf>> {
        self.encode_waiting()?;
        self.end_file()?;
        Ok(self.files)
    }

    /// Adds all of a stream, and then does as [`Self::finish`].
    pub fn write_all(mut self, mut rows: Stream) -> Result<Vec<PathBuf>> {
        rows.try_for_each(|batch| self.push(batch?))?;
        self.finish()
    }

    /// Adds rows.
    pub fn push(&mut self, batch: Batch) -> Result<()> {
        let most_bytes = self.share / 4;
        if batch.rows >= PAGE_ROWS / 2 && batch.columns.iter().any(|it| as_coded(it).is_some()) {
            // Rows that wait are flat, and the batch would lose its codes beside them.
            self.encode_waiting()?;
        }
        let mut rest = Some(batch).filter(|batch| batch.rows > 0);
        while let Some(mut piece) = rest.take() {
            self.run.check()?;
            let room = self.page_room() - self.waiting.rows;
            let mut rows = piece.rows.min(room);
            let mut bytes =
                if rows == piece.rows { piece.bytes() } else { piece.slice(0..rows).bytes() };
            while bytes > most_bytes && rows > 1 {
                rows /= 2;
                bytes = piece.slice(0..rows).bytes();
            }
            if rows < piece.rows {
                rest = Some(piece.slice(rows..piece.rows));
                piece = piece.slice(0..rows);
            }
            self.waiting.rows += rows;
            self.waiting.bytes += bytes;
            if rows == room
                || self.waiting.rows >= PAGE_ROWS / 2
                || self.waiting.bytes >= most_bytes
            {
                self.waiting.batches.push(piece);
                self.encode_waiting()?;
            } else {
                // Many small batches may wait, and each could pin a page of its source.
                let batches = &mut self.waiting.batches;
                batches.push(piece.compact());
                if batches.len() > 8.max(MOST_WAITING_ARRAYS / piece.columns.len()) {
                    *batches = vec![Batch::concat(batches)?];
                }
            }
        }
        Ok(())
    }

    /// The most rows that the next page may have.
    fn page_room(&self) -> usize {
        let options = &self.layout.options;
        let group_rows = self.group.as_ref().map_or(0, RowGroup::rows);
        let in_group = options.row_group_rows.max(1) - group_rows;
        PAGE_ROWS.min(in_group).min(options.file_rows.max(1) - self.file_rows)
    }

    fn encode_waiting(&mut self) -> Result<()> {
        let UnpagedRows { batches, rows, .. } = std::mem::take(&mut self.waiting);
        if rows == 0 {
            return Ok(());
        }
        let group = match &mut self.group {
            Some(group) => group,
            empty => empty.insert(RowGroup::new(self.layout, self.run)?),
        };
        let batch = Batch::concat(&batches)?;
        drop(batches);
        group.push(&batch, self.share)?;
        self.file_rows += rows;
        self.fit()
    }

    /// Ends the row group or the file if it is full.
    fn fit(&mut self) -> Result<()> {
        let (Some(group), options) = (&mut self.group, &self.layout.options) else { return Ok(()) };
        if self.file_rows >= options.file_rows {
            return self.end_file();
        }
        if group.rows() < options.row_group_rows && group.make_room(self.share)? {
            return Ok(());
        }
        self.end_group()?;
        let footer = self.file_groups * self.layout.parquet.num_columns() * FOOTER_BYTES_PER_CHUNK;
        if footer > self.share.max(LEAST_SHARE) { self.end_file() } else { Ok(()) }
    }

    fn end_group(&mut self) -> Result<()> {
        let mut group = self.group.take().map(RowGroup::finish).transpose()?;
        if let Some(outlet) = self.outlet {
            group = group.map_or(Ok(None), outlet)?;
        }
        let Some(group) = group else { return Ok(()) };
        self.outlet = None;
        let file = match &mut self.file {
            Some(file) => file,
            empty => {
                let (number, end) = (self.files.len(), &self.layout.options.extension);
                let path = self.folder.join(format!("{}-{number}.{end}", self.stem));
                empty.insert(ParquetFile::create(path, self.layout)?)
            }
        };
        self.file_groups += 1;
        file.row_group(|writer| group.append_to(writer))
    }

    fn end_file(&mut self) -> Result<()> {
        self.end_group()?;
        self.files.extend(self.file.take().map(ParquetFile::finish).transpose()?);
        (self.file_rows, self.file_groups) = (0, 0);
        Ok(())
    }
}
