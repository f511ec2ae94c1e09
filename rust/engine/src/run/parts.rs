//! Small operations on the parts of a table.

use std::sync::Arc;

use arrow_array::Int64Array;

use crate::base::{Part, Result, Run, Stream, chain, stream_from};
use crate::scan::ROW_BITS;

/// The parts, with each one's stream and position passed through `stage`.
pub fn map_parts(
    parts: Vec<Part>,
    stage: impl Fn(usize, Stream) -> Result<Stream> + Send + Sync + 'static,
) -> Vec<Part> {
    let stage = Arc::new(stage);
    let map = |(at, part): (usize, Part)| -> Part {
        let stage = stage.clone();
        Box::new(move || stage(at, part()?))
    };
    parts.into_iter().enumerate().map(map).collect()
}

/// The same table in at most `most` parts.
pub fn coalesce(parts: Vec<Part>, most: usize) -> Vec<Part> {
    let (total, count) = (parts.len(), parts.len().min(most));
    joined_at(parts, (1..=count).map(|at| at * total / count))
}

/// The same, with parts that are shorter towards the end: see [`Run::task_ends`].
pub fn tapered(parts: Vec<Part>, most: usize, run: &Run) -> Vec<Part> {
    let count = parts.len().min(most);
    let spare = (parts.len() - count) as f64;
    let end = |(at, share): (usize, f64)| at + (share * spare).round() as usize;
    joined_at(parts, (1..).zip(run.task_ends(count)).map(end))
}

fn joined_at(parts: Vec<Part>, ends: impl Iterator<Item = usize>) -> Vec<Part> {
    let (mut rest, mut start) = (parts.into_iter(), 0);
    let share = |end: usize| -> Part {
        let parts = rest.by_ref().take(end - std::mem::replace(&mut start, end)).collect();
        Box::new(|| Ok(chain(parts)))
    };
    ends.map(share).collect()
}

/// The first `n` rows. The rest are not read.
pub fn first_rows(mut stream: Stream, mut n: usize) -> Stream {
    stream_from(move || {
        let next = if n == 0 { None } else { stream.next().transpose()? };
        Ok(next.map(|batch| {
            let rows = batch.rows.min(n);
            n -= rows;
            batch.slice(0..rows)
        }))
    })
}

/// The first `n` rows. The rest are read all the same, so that their order is checked.
pub fn drained_after(stream: Stream, mut n: usize) -> Stream {
    Box::new(stream.map(move |batch| {
        let batch = batch?;
        let rows = batch.rows.min(n);
        n -= rows;
        Ok(batch.slice(0..rows))
    }))
}

/// The columns at these positions.
pub fn select(stream: Stream, picks: Vec<usize>) -> Stream {
    Box::new(stream.map(move |batch| Ok(batch?.select(&picks))))
}

/// The stream of the part at `position`, with a last column of row numbers.
pub fn numbered(stream: Stream, position: usize) -> Stream {
    let mut next = (position as i64) << ROW_BITS;
    Box::new(stream.map(move |batch| {
        let mut batch = batch?;
        let numbers = next..next + batch.rows as i64;
        next = numbers.end;
        batch.columns.push(Arc::new(Int64Array::from_iter_values(numbers)));
        Ok(batch)
    }))
}
