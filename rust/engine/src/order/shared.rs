//! Rows that one process writes and others read: how a cluster's rounds pass on their results.
//!
//! A file is blocks in the form of spill, each behind its size, its rows and a checksum. Unlike
//! parquet, that holds every type as it is in memory, the states of a summary included. A sorted
//! file ends with one more block, its index.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{NullArray, UInt64Array};
use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

use super::merge::{MergeInput, block_bytes, merge, rows_within};
use super::partition::{Detail, KeySpan};
use super::ranged::{KeyRange, Ranged};
use super::sorted_run::SortedRun;
use crate::base::{Batch, Error, Kind, Result, Run, Stream, no_rows, read_exact_at, stream_from};
use crate::key::{KeyColumn, Point, SortKey};
use crate::store::{aligned_zeros, decode, encode};

const HEADER_BYTES: u64 = 24;

/// A file of rows. This is small, and travels with a task's report.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SharedRows {
    path: PathBuf,
    types: Vec<DataType>,
    rows: usize,
    /// Where the rows end.
    end: u64,
    largest_block: usize,
    /// For a sorted file, its first and last keys and the size of its index.
    sorted: Option<(Point, Point, usize)>,
}

fn checksum(rows: u64, bytes: &[u8]) -> u64 {
    u64::from(crc32fast::hash(bytes)) ^ rows.rotate_left(32)
}

fn failure(action: &str, path: &Path, cause: &io::Error) -> Error {
    Error::io(action, path, cause)
        .hint("A cluster's rows pass through this folder: see `shared_dir` in `run_on()`.")
}

/// Gives the size of the block without its header. That is in this machine's byte order, so a
/// machine of the other order refuses it.
fn write_block(file: &mut impl Write, block: &Batch) -> io::Result<usize> {
    let (bytes, rows) = (encode(&block.compact()), block.rows as u64);
    let header = [bytes.len() as u64, rows, checksum(rows, &bytes)];
    file.write_all(header.map(u64::to_ne_bytes).as_flattened())?;
    file.write_all(&bytes).map(|()| bytes.len())
}

impl SharedRows {
    /// Writes rows, or gives `None` if there are none. Rows that are `sorted` by a key are indexed
    /// at between so many places and twice as many. Other rows keep their batches as they are.
    pub fn write(
        rows: Stream,
        sorted: Option<(SortKey, usize)>,
        path: PathBuf,
        run: &Run,
    ) -> Result<Option<Arc<Self>>> {
        let fail = |cause: io::Error| failure("write to", &path, &cause);
        let mut file = BufWriter::with_capacity(1 << 20, File::create_new(&path).map_err(fail)?);
        let place = |block: &Batch, key: SortKey, row: usize, numbers: [u64; 2]| {
            let mut place = block.select(&[key.column]).slice(row..row + 1).compact();
            place.columns.extend(numbers.map(|it| Arc::new(UInt64Array::from(vec![it])) as _));
            place
        };
        let (mut places, mut last, mut largest_block) = (Vec::new(), None, 0);
        let (mut end, mut count, mut blocks, mut stride) = (0, 0, 0, 1);
        for batch in rows {
            let batch = batch?;
            let step = sorted.map_or(batch.rows, |_| rows_within(block_bytes(run), &batch, run));
            for block in batch.chunks(step.max(1)) {
                run.check()?;
                if let Some((key, fewest)) = sorted.filter(|_| blocks % stride == 0) {
                    if places.len() == 2 * fewest {
                        (places, stride) = (places.into_iter().step_by(2).collect(), 2 * stride);
                    }
                    places.push(place(&block, key, 0, [end, count]));
                }
                let bytes = write_block(&mut file, &block).map_err(fail)?;
                (end, count) = (end + HEADER_BYTES + bytes as u64, count + block.rows as u64);
                (blocks, largest_block, last) = (blocks + 1, largest_block.max(bytes), Some(block));
            }
        }
        let Some(last) = last else { return Ok(None) };
        let write_index = |(key, _): (SortKey, usize)| {
            places.push(place(&last, key, last.rows - 1, [end, count]));
            let index = Batch::concat(&places)?;
            let keys = KeyColumn::new(&index.columns[0], key)?;
            let bytes = write_block(&mut file, &index).map_err(fail)?;
            Ok::<_, Error>((keys.point(0), keys.point(index.rows - 1), bytes))
        };
        let sorted = sorted.map(write_index).transpose()?;
        file.flush().map_err(fail)?;
        run.report.bytes_spilled.add(end as usize);
        let types = last.columns.iter().map(|column| column.data_type().clone()).collect();
        Ok(Some(Arc::new(Self { path, types, rows: count as usize, end, largest_block, sorted })))
    }

    fn open(&self) -> Result<File> {
        File::open(&self.path).map_err(|cause| failure("read", &self.path, &cause))
    }

    /// The block at `offset`, which has at most `most` bytes, and the offset of the next.
    fn block(
        &self,
        file: &File,
        offset: u64,
        types: &[DataType],
        most: usize,
    ) -> Result<(Batch, u64)> {
        let fail = |cause: io::Error| failure("read", &self.path, &cause);
        let damaged = || {
            let message = format!("'{}' is not as its task wrote it.", self.path.display());
            Error::new(Kind::Corrupt, message).file(&self.path)
        };
        let mut header = [[0; 8]; 3];
        read_exact_at(file, header.as_flattened_mut(), offset).map_err(fail)?;
        let [bytes, rows, sum] = header.map(u64::from_ne_bytes);
        if bytes > most as u64 || rows == 0 {
            return Err(damaged());
        }
        let mut buffer = aligned_zeros(bytes as usize);
        read_exact_at(file, buffer.as_slice_mut(), offset + HEADER_BYTES).map_err(fail)?;
        if checksum(rows, &buffer) != sum {
            return Err(damaged());
        }
        // SAFETY: `write` made these bytes from a batch of these types. They lie in a folder that
        // only this user can open, and the checksum shows that storage has kept them.
        let batch = unsafe { decode(buffer.into(), types, rows as usize) };
        Ok((batch, offset + HEADER_BYTES + bytes))
    }

    fn blocks(self: Arc<Self>, mut bytes: Range<u64>, run: Arc<Run>) -> Stream {
        let mut held = None;
        stream_from(move || {
            let file = held.take();
            if bytes.is_empty() {
                return Ok(None);
            }
            run.check()?;
            let file = file.map_or_else(|| self.open(), Ok)?;
            let (batch, next) = self.block(&file, bytes.start, &self.types, self.largest_block)?;
            // A merge may have more sorted files in hand than a process may hold open.
            (bytes.start, held) = (next, self.sorted.is_none().then_some(file));
            Ok(Some(batch))
        })
    }

    /// All the rows.
    pub fn read(self: Arc<Self>, run: Arc<Run>) -> Stream {
        let end = self.end;
        self.blocks(0..end, run)
    }

    /// A sorted file, with its index of so many `bytes` read.
    fn as_run(
        self: Arc<Self>,
        key: SortKey,
        bytes: usize,
        run: Arc<Run>,
    ) -> Result<Arc<SortedRun>> {
        let types = [self.types[key.column].clone(), DataType::UInt64, DataType::UInt64];
        let (Batch { columns, rows }, _) = self.block(&self.open()?, self.end, &types, bytes)?;
        let edge = |row| [1, 2].map(|at| columns[at].as_primitive::<UInt64Type>().value(row));
        let read = move |bytes| self.clone().blocks(bytes, run.clone());
        SortedRun::new(key, columns[0].clone(), (0..rows).map(edge).collect(), read)
    }

    fn span(self: &Arc<Self>, key: SortKey, run: &Arc<Run>) -> Option<Arc<KeySpan>> {
        let (this, run, (least, most, bytes)) = (self.clone(), run.clone(), self.sorted.clone()?);
        let detail: Detail = Box::new(move || Ok(this.as_run(key, bytes, run)?.spans(true)));
        // Only `plan_partitions()` shows a split's value, and it doesn't run on a cluster.
        Some(KeySpan::new(least, most, Arc::new(NullArray::new(1)), self.rows, Some(detail)))
    }

    fn input(
        self: &Arc<Self>,
        range: &KeyRange,
        key: SortKey,
        run: &Arc<Run>,
    ) -> Option<MergeInput> {
        let &(.., bytes) = self.sorted.as_ref().filter(|it| range.overlaps(&it.0, &it.1))?;
        let (this, range, run) = (self.clone(), range.clone(), run.clone());
        let open = move || Ok(this.as_run(key, bytes, run)?.rows(&range).unwrap_or_else(no_rows));
        Some(MergeInput { open: Box::new(open), bytes: MergeInput::bytes_for(self.largest_block) })
    }

    /// Files that are each sorted by `keys`, as one table. Ties come in the order of the files.
    pub fn ranged(files: Vec<Arc<Self>>, keys: Vec<SortKey>, run: &Arc<Run>) -> Ranged {
        let spans = files.iter().filter_map(|file| file.span(keys[0], run)).collect();
        let run = run.clone();
        Ranged::new(spans, move |range, _| {
            let inputs = files.iter().filter_map(|file| file.input(range, keys[0], &run));
            merge(inputs.collect(), &keys, &run)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use arrow_array::Int32Array;
    use arrow_array::types::Int32Type;

    use super::*;
    use crate::base::Settings;
    use crate::order::{LastRead, find_splits};

    const KEY: SortKey = SortKey { column: 0, descending: false, nan_is_missing: false };

    fn small_blocks() -> Arc<Run> {
        Run::new(Settings { batch_rows: 3, ..Settings::default() })
    }

    fn write(keys: &[i32], places: usize, path: PathBuf) -> Arc<SharedRows> {
        let batch = Batch::new(vec![Arc::new(Int32Array::from(keys.to_vec()))], keys.len());
        let rows = Box::new(std::iter::once(Ok(batch)));
        SharedRows::write(rows, Some((KEY, places)), path, &small_blocks()).unwrap().unwrap()
    }

    fn read(table: &Ranged, range: &KeyRange) -> Result<Vec<i32>> {
        let mut keys = Vec::new();
        for batch in (table.open)(range, &LastRead::default())? {
            keys.extend(batch?.columns[0].as_primitive::<Int32Type>().values());
        }
        Ok(keys)
    }

    #[test]
    fn ranges_are_even_and_give_each_row_once() {
        let (folder, run) = (tempfile::tempdir().unwrap(), small_blocks());
        let mut random = fastrand::Rng::with_seed(1);
        for places in [1, 5, 400] {
            let mut all = Vec::new();
            let mut file = |at: usize| {
                let mut keys: Vec<_> = (0..2000 + at).map(|_| random.i32(0..900)).collect();
                keys.sort_unstable();
                all.extend_from_slice(&keys);
                write(&keys, places, folder.path().join(format!("{places}-{at}")))
            };
            let table = SharedRows::ranged((0..3).map(&mut file).collect(), vec![KEY], &run);
            all.sort_unstable();
            let splits = find_splits(&table.spans, 8, 0.1, &run).unwrap();
            let ranges = KeyRange::between(splits.into_iter().map(|split| split.point));
            let shares: Vec<_> = ranges.iter().map(|range| read(&table, range).unwrap()).collect();
            assert_eq!(shares.concat(), all);
            assert!(places < 400 || shares.iter().all(|it| it.len() <= all.len() / 8 * 6 / 5));
        }
    }

    #[test]
    fn any_damage_is_an_error() {
        let (folder, run) = (tempfile::tempdir().unwrap(), small_blocks());
        let path = folder.path().join("rows");
        let table =
            SharedRows::ranged(vec![write(&[1, 2, 3, 4], 2, path.clone())], vec![KEY], &run);
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for bytes in [&flipped[..], &whole[..at]] {
                fs::write(&path, bytes).unwrap();
                assert!(read(&table, &KeyRange::default()).is_err(), "at byte {at}");
            }
        }
    }
}
