//! Bringing each key's rows together, when the keys themselves needn't be in order.
//!
//! Rows are dealt into shares by the hash of their key, and each share is then sorted alone. That
//! is one sort in the cache, where the `bucket` strategy takes a larger one and a merge.

use std::sync::Arc;

use arrow_array::UInt32Array;

use super::sorter::Sorter;
use crate::base::{Batch, Part, Result, Run, Stream, no_rows};
use crate::key::{Keys, RunSorter, SortKey, shares_of};
use crate::store::{Store, Stored};

/// A thread deals this much at a time, which its cache holds.
const CHUNK_BYTES: usize = 8 << 20;
/// A share gets no less than this of a chunk, on average.
const BLOCK_BYTES: usize = 32 << 10;
/// A share is meant to have so many batches.
const SHARE_BATCHES: usize = 16;
/// Shares that prove smaller than this are put together.
const LEAST_SHARE_BYTES: usize = 8 * BLOCK_BYTES;
/// About what a column takes for a row, with its part of the sort.
const COLUMN_BYTES: usize = 32;

/// The blocks of one share in input order, and their size.
#[derive(Default)]
struct Share(Vec<Stored>, usize);

fn deal(chunk: &[Batch], groups: &[SortKey], shares: &mut [Share], store: &Store) -> Result<()> {
    let rows = Batch::concat(chunk)?;
    let (order, ends) = shares_of(&Keys::new(&rows, groups)?, shares.len());
    let (order, mut start) = (UInt32Array::from(order), 0);
    for (share, end) in shares.iter_mut().zip(ends) {
        if start < end {
            let block = rows.take(&order.slice(start, end - start))?;
            share.0.push(store.put_small(&block)?);
            share.1 += block.bytes() + COLUMN_BYTES * block.rows;
        }
        start = end;
    }
    Ok(())
}

fn sorted(Share(blocks, bytes): Share, keys: Vec<SortKey>, run: Arc<Run>) -> Result<Stream> {
    let mut blocks = blocks.into_iter().map(|block| run.check().and_then(|()| block.load()));
    if bytes == 0 {
        return Ok(no_rows());
    } else if bytes > run.working_bytes() {
        let mut sorter = Sorter::new(keys, Store::new(&run));
        blocks.try_for_each(|block| sorter.push(block?))?;
        return sorter.into_stream();
    }
    let rows = Batch::concat(&blocks.collect::<Result<Vec<_>>>()?)?;
    let (order, step) =
        (RunSorter::default().order(&Keys::new(&rows, &keys)?), run.settings.batch_rows);
    Ok(Box::new((0..rows.rows).step_by(step).map(move |start| {
        run.check()?;
        rows.take(&order.slice(start, step.min(rows.rows - start)))
    })))
}

fn chunk_bytes(run: &Run) -> usize {
    CHUNK_BYTES.min(run.working_bytes() / 2)
}

/// The shares for a table of at most this size, or `None` if they would be too large to sort at once.
pub fn share_count(rows: usize, columns: usize, run: &Run) -> Option<usize> {
    let most = (chunk_bytes(run) / BLOCK_BYTES).max(4);
    let count = rows.div_ceil(SHARE_BATCHES * run.settings.batch_rows).clamp(1, most);
    (rows / count * columns * COLUMN_BYTES <= 2 * run.working_bytes()).then_some(count)
}

/// Reads `parts` now. It gives up to `count` parts, each stably sorted by `keys`, and no two
/// have a value of the first `groups` of those in common.
pub fn sort_in_shares(
    parts: Vec<Part>,
    (keys, groups): (Vec<SortKey>, usize),
    count: usize,
    run: &Arc<Run>,
) -> Result<Vec<Part>> {
    let empty = || Vec::from_iter((0..count).map(|_| Share::default()));
    let dealt = run.parallel(parts, |_, part| {
        let (store, mut shares, mut chunk, mut bytes) = (Store::new(run), empty(), Vec::new(), 0);
        for batch in part()? {
            let batch = batch?.compact();
            bytes += batch.footprint();
            chunk.push(batch);
            if bytes >= chunk_bytes(run) {
                deal(&std::mem::take(&mut chunk), &keys[..groups], &mut shares, &store)?;
                bytes = 0;
            }
        }
        if !chunk.is_empty() {
            deal(&chunk, &keys[..groups], &mut shares, &store)?;
        }
        Ok(shares)
    })?;
    let mut shares = empty();
    for (all, own) in dealt.into_iter().flat_map(|own| own.into_iter().enumerate()) {
        shares[all].0.extend(own.0);
        shares[all].1 += own.1;
    }
    shares.dedup_by(|next, share| {
        let is_small = share.1 + next.1 < LEAST_SHARE_BYTES.min(chunk_bytes(run));
        if is_small {
            share.0.append(&mut next.0);
            share.1 += next.1;
        }
        is_small
    });
    let part = |share: Share| -> Part {
        let (keys, run) = (keys.clone(), run.clone());
        Box::new(move || sorted(share, keys, run))
    };
    Ok(shares.into_iter().map(part).collect())
}
