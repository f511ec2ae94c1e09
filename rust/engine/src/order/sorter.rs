//! The `bucket` strategy, which is also the external sort.
//!
//! One pass cuts the input into memory-sized chunks and sorts each into a run of small blocks.
//! A bucket is a range of keys: the blocks of every run that hold it, merged. So buckets are
//! chosen once the keys have been seen, none can overflow, and a hot key needs nothing special.

use std::borrow::Borrow;
use std::sync::Arc;

use arrow_array::ArrayRef;

use super::merge::{MergeInput, block_bytes, merge, rows_within};
use super::ranged::{KeyRange, Ranged};
use super::sorted_run::SortedRun;
use crate::base::{Batch, Part, Result, Run, Stream, array_bytes, compact_array};
use crate::key::{Keys, RunSorter, SortKey};
use crate::store::{Store, Stored};

/// A small chunk stays in the processor's caches. Chunks grow with the input, so that there are
/// few enough runs to merge, up to what can be sorted between two looks for an interrupt.
const CHUNK_BYTES: (usize, usize) = (16 << 20, 64 << 20);
/// Each run makes the next chunk this much larger.
const CHUNK_GROWTH: usize = 512 << 10;
/// What the sort needs for each row, beyond the row.
const ITEM_BYTES: usize = 28;
/// Threads spread their writes over this many files.
const SPILL_FILES: usize = 8;
/// Edges stay in memory, so there are this many bytes of rows for each byte of one.
const BYTES_PER_EDGE_BYTE: usize = 512;

/// A run, and the sizes of its largest block and of them all.
type KeptRun = (Arc<SortedRun>, usize, usize);

/// The run of blocks in a store, which has an edge at every `stretch` of them with these `values`.
fn stored_run(
    blocks: Vec<impl Borrow<Stored> + Send + Sync + 'static>,
    (values, stretch): (ArrayRef, usize),
    key: SortKey,
    run: &Arc<Run>,
) -> Result<Arc<SortedRun>> {
    let (mut edges, mut edge) = (vec![[0, 0]], [0, 0]);
    for blocks in blocks.chunks(stretch) {
        edge[0] += blocks.len() as u64;
        edge[1] += blocks.iter().map(|block| block.borrow().rows()).sum::<usize>() as u64;
        edges.push(edge);
    }
    let kept = Arc::new((blocks, run.clone()));
    SortedRun::new(key, values, edges, move |places| {
        let kept = kept.clone();
        Box::new(
            places.map(move |at| kept.1.check().and_then(|()| kept.0[at as usize].borrow().load())),
        )
    })
}

/// Sorts any number of rows within the budget.
pub struct Sorter {
    keys: Vec<SortKey>,
    store: Store,
    sorter: RunSorter,
    chunk: Vec<Batch>,
    chunk_bytes: usize,
    runs: Vec<KeptRun>,
}

impl Sorter {
    /// A sorter with no rows yet. There is at least one key.
    pub fn new(keys: Vec<SortKey>, store: Store) -> Self {
        let (sorter, chunk, chunk_bytes, runs) = Default::default();
        Self { keys, store, sorter, chunk, chunk_bytes, runs }
    }

    /// Adds rows.
    pub fn push(&mut self, batch: Batch) -> Result<()> {
        if batch.rows == 0 {
            return Ok(());
        }
        self.chunk_bytes += batch.footprint() + batch.rows * ITEM_BYTES;
        self.chunk.push(batch.compact());
        let full = (CHUNK_BYTES.0 + self.runs.len() * CHUNK_GROWTH).min(CHUNK_BYTES.1);
        if self.chunk_bytes >= self.store.run.working_bytes().min(full) {
            self.sort_chunk()?;
        }
        Ok(())
    }

    fn sort_chunk(&mut self) -> Result<()> {
        if self.chunk.is_empty() {
            return Ok(());
        }
        let run = &self.store.run;
        let rows = Batch::concat(&std::mem::take(&mut self.chunk))?;
        self.chunk_bytes = 0;
        let order = self.sorter.order(&Keys::new(&rows, &self.keys)?);
        let step = rows_within(block_bytes(run), &rows, run);
        let (mut blocks, mut largest) = (Vec::new(), 0);
        for start in (0..rows.rows).step_by(step) {
            run.check()?;
            let block = rows.take(&order.slice(start, step.min(rows.rows - start)))?;
            largest = largest.max(block.bytes());
            blocks.push(self.store.put_small(&block)?);
        }
        let key = self.keys[0];
        let key_bytes = array_bytes(&rows.columns[key.column]) / rows.rows;
        let stretch = (BYTES_PER_EDGE_BYTE * key_bytes / block_bytes(run).max(1)).max(1);
        let edges = order.values().iter().step_by(step * stretch).chain(order.values().last());
        let edges = rows.select(&[key.column]).take(&edges.copied().collect())?;
        let edges = (compact_array(&edges.columns[0]), stretch);
        self.runs.push((stored_run(blocks, edges, key, run)?, largest, rows.bytes()));
        Ok(())
    }

    fn into_runs(mut self) -> Result<Vec<KeptRun>> {
        self.sort_chunk()?;
        Ok(self.runs)
    }

    /// All the rows, in order.
    pub fn into_stream(self) -> Result<Stream> {
        let (keys, run) = (self.keys.clone(), self.store.run.clone());
        read_runs(&self.into_runs()?, &keys, &KeyRange::default(), &run)
    }
}

fn read_runs(
    runs: &[KeptRun],
    keys: &[SortKey],
    range: &KeyRange,
    run: &Arc<Run>,
) -> Result<Stream> {
    let input = |(sorted, block_bytes, _): &KeptRun| {
        let rows = sorted.rows(range)?;
        Some(MergeInput { open: Box::new(|| Ok(rows)), bytes: MergeInput::bytes_for(*block_bytes) })
    };
    merge(runs.iter().filter_map(input).collect(), keys, run)
}

fn ranged(runs: Vec<KeptRun>, keys: Vec<SortKey>, run: &Arc<Run>) -> Ranged {
    let spans = runs.iter().flat_map(|(sorted, ..)| sorted.spans(false)).collect();
    let (kept_bytes, run) = (runs.iter().map(|(.., bytes)| bytes).sum(), run.clone());
    Ranged {
        kept_bytes,
        ..Ranged::new(spans, move |range, _| read_runs(&runs, &keys, range, &run))
    }
}

/// Reads `parts` now, in parallel, and keeps their rows sorted by `keys`.
pub fn bucket(parts: Vec<Part>, keys: Vec<SortKey>, run: &Arc<Run>) -> Result<Ranged> {
    let files = run.settings.threads.min(SPILL_FILES);
    let stores: Vec<_> = (0..files).map(|_| Store::new(run)).collect();
    let runs = run.parallel(parts, |at, part| {
        let mut sorter = Sorter::new(keys.clone(), stores[at % files].clone());
        part()?.try_for_each(|batch| sorter.push(batch?))?;
        sorter.into_runs()
    })?;
    Ok(ranged(runs.concat(), keys, run))
}

/// Batches that are sorted by `key` and have been put away, as one run. None of them is empty.
pub fn sorted_blocks(blocks: Vec<Arc<Stored>>, key: SortKey, run: &Arc<Run>) -> Result<Ranged> {
    let mut runs = Vec::new();
    if let Some(last) = blocks.last() {
        let starts = blocks.iter().map(|block| (block, 0));
        let edges = run
            .parallel(starts.chain([(last, last.rows() - 1)]).collect(), |_, edge| {
                Ok(edge.0.load()?.select(&[key.column]).slice(edge.1..edge.1 + 1).compact())
            })?;
        let edges = Batch::concat(&edges)?.columns.remove(0);
        runs.push((stored_run(blocks, (edges, 1), key, run)?, 0, 0));
    }
    Ok(ranged(runs, vec![key], run))
}
