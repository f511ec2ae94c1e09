//! How well a parquet table is clustered, from its footers alone.

use std::sync::Arc;

use serde::Serialize;

use super::depth::{Span, average_depth, depths, spans, widths};
use crate::base::{Batch, Error, Kind, Result, Run};
use crate::order::extents;
use crate::scan::{IndexedTable, ParquetSource};
use crate::types::position;

/// Figures for each row group that has rows, in input order. Those that need statistics are
/// `None` where there are none.
#[derive(Debug, Default, Serialize)]
pub struct Info {
    /// Where its file stands in the source.
    pub file: Vec<usize>,
    /// Its rows.
    pub rows: Vec<usize>,
    /// Its level, which is 0 outside a clustered table.
    pub level: Vec<u32>,
    /// The rank of its least key among the ends of all the ranges.
    pub lower: Vec<Option<usize>>,
    /// The rank of its greatest key.
    pub upper: Vec<Option<usize>>,
    /// The most row groups that overlap at one point of its range.
    pub depth: Vec<Option<usize>>,
    /// The same, among those of its own level.
    pub level_depth: Vec<Option<usize>>,
    /// The other row groups that overlap it.
    pub width: Vec<Option<usize>>,
    /// How many ascending runs those with statistics form.
    pub runs: usize,
    /// The mean of `depth`, or 0 if there is none.
    pub average_depth: f64,
}

/// The figures for a key column, and the least and greatest value of each row group.
pub fn info(source: &ParquetSource, column: &str, run: &Arc<Run>) -> Result<(Info, Batch)> {
    if !source.schema[position(&source.schema, column)?].ty.is_flat() {
        return Err(Error::new(
            Kind::Type,
            format!("Can't cluster by `{column}`, which is nested."),
        ));
    }
    let table = source.open(&[column.into()], &[], run)?;
    let (groups, bounds) = (table.groups(), table.bounds(0)?);
    let rows: Vec<_> = groups.iter().map(|group| group.rows).collect();
    let level_of = |file: usize| source.snapshot.as_ref()?.levels.get(file).copied();
    let level: Vec<_> = groups.iter().map(|group| level_of(group.file).unwrap_or(0)).collect();
    let extents = extents(&bounds, &rows)?;
    let known: Vec<_> = (0..groups.len()).filter(|&at| extents[at].is_some()).collect();
    let spans = spans(extents.iter().flatten().map(|(least, most, _)| (least, most)));
    let spread = |values: Vec<usize>| {
        let mut all = vec![None; groups.len()];
        known.iter().zip(values).for_each(|(&at, value)| all[at] = Some(value));
        all
    };
    let mut by_level = Vec::from_iter(0..known.len());
    by_level.sort_by_key(|&at| level[known[at]]);
    let mut level_depth = vec![0; known.len()];
    for peers in by_level.chunk_by(|&a, &b| level[known[a]] == level[known[b]]) {
        let theirs: Vec<Span> = peers.iter().map(|&at| spans[at]).collect();
        peers.iter().zip(depths(&theirs)).for_each(|(&at, depth)| level_depth[at] = depth);
    }
    let info = Info {
        file: groups.iter().map(|group| group.file).collect(),
        rows,
        level,
        lower: spread(spans.iter().map(|span| span.0).collect()),
        upper: spread(spans.iter().map(|span| span.1).collect()),
        depth: spread(depths(&spans)),
        level_depth: spread(level_depth),
        width: spread(widths(&spans)),
        runs: spans.chunk_by(|a, b| a.1 <= b.0).count(),
        average_depth: average_depth(&spans),
    };
    Ok((info, Batch::new(vec![bounds.min, bounds.max], groups.len())))
}
