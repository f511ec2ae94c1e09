//! Progressive partitioning: split points for key ranges of about equal size.
//!
//! A table is described by spans, each a number of rows between two keys, and a span may be
//! broken into finer ones at a cost. The spans bound the number of rows below any key. Each
//! split is sought on its own, and descends only into the spans that straddle it, until its
//! bound is tight enough. Its path doesn't depend on the tolerance, which only says where to
//! stop, so a larger tolerance never reads more.

use std::sync::{Arc, Mutex};

use arrow_array::ArrayRef;

use super::neighbours::Neighbours;
use crate::base::{Error, Result, Run, Stream, compact_array, locked, non_empty};
use crate::key::{KeyColumn, Keys, Point, SortKey};

/// Breaks a span into finer ones that hold the same rows.
pub type Detail = Box<dyn FnOnce() -> Result<Vec<Arc<KeySpan>>> + Send>;

/// The way to finer spans until it has been taken, and then those spans.
type Finer = (Option<Detail>, Vec<Arc<KeySpan>>);

/// Some rows, and bounds on their keys.
pub struct KeySpan {
    /// No key is less.
    pub least: Point,
    /// No key is greater.
    pub most: Point,
    /// `least` as an array of one value.
    pub value: ArrayRef,
    /// How many rows.
    pub rows: usize,
    finer: Option<Mutex<Finer>>,
}

impl KeySpan {
    /// A span, with the way to finer ones if there is one.
    pub fn new(
        least: Point,
        most: Point,
        value: ArrayRef,
        rows: usize,
        detail: Option<Detail>,
    ) -> Arc<Self> {
        let finer = detail.filter(|_| least < most).map(|it| Mutex::new((Some(it), Vec::new())));
        Arc::new(Self { least, most, value, rows, finer })
    }

    /// Whether it can be broken into finer ones.
    pub(super) fn has_detail(&self) -> bool {
        self.finer.is_some()
    }

    /// The same keys, with so many times the rows.
    pub(super) fn scaled(self: &Arc<Self>, times: f64) -> Arc<Self> {
        let this = self.clone();
        let detail: Detail =
            Box::new(move || Ok(this.finer()?.iter().map(|span| span.scaled(times)).collect()));
        let (least, most, value) = (self.least.clone(), self.most.clone(), self.value.clone());
        let rows = (self.rows as f64 * times).round() as usize;
        Self::new(least, most, value, rows, self.has_detail().then_some(detail))
    }

    /// The finer spans, which are found once however many splits ask.
    fn finer(self: &Arc<Self>) -> Result<Vec<Arc<Self>>> {
        let Some(finer) = &self.finer else { return Ok(vec![self.clone()]) };
        let mut finer = locked(finer);
        if let Some(detail) = finer.0.take() {
            finer.1 = detail()?;
        }
        Ok(finer.1.clone())
    }
}

/// The key at which a range starts.
#[derive(Clone, Debug)]
pub struct Split {
    /// The key.
    pub point: Point,
    /// The same as an array of one value.
    pub value: ArrayRef,
    /// An estimate of the rows with a lesser key.
    pub rows_below: f64,
    /// The most rows by which it may miss its ideal place.
    pub error: f64,
}

/// The search for the key that has `target` rows below it.
struct Search {
    target: f64,
    /// Rows in spans that lie wholly below the candidates.
    below: usize,
    spans: Vec<Arc<KeySpan>>,
}

/// A candidate, and the fewest and the most rows that may be below it.
type Candidate = (Arc<KeySpan>, f64, f64);

impl Search {
    /// The least key of each span, ascending.
    fn candidates(&mut self) -> Vec<Candidate> {
        self.spans.sort_by(|a, b| a.least.cmp(&b.least));
        let mut by_most: Vec<_> = self.spans.iter().collect();
        by_most.sort_by(|a, b| a.most.cmp(&b.most));
        let mut ended = by_most.into_iter().peekable();
        let (mut fewest, mut most) = (self.below, self.below);
        let mut candidates = Vec::new();
        for same in self.spans.chunk_by(|a, b| a.least == b.least) {
            while let Some(span) = ended.next_if(|span| span.most < same[0].least) {
                fewest += span.rows;
            }
            candidates.push((same[0].clone(), fewest as f64, most as f64));
            most += same.iter().map(|span| span.rows).sum::<usize>();
        }
        candidates
    }

    fn run(mut self, tolerance: f64, run: &Run) -> Result<Option<Split>> {
        // Spans that end below it have been dropped, so lesser candidates have no true bounds.
        let mut floor: Option<Point> = None;
        loop {
            run.check()?;
            let mut candidates = self.candidates();
            candidates.retain(|(span, ..)| floor.as_ref().is_none_or(|floor| span.least >= *floor));
            let error =
                |(_, fewest, most): &Candidate| (self.target - fewest).max(most - self.target);
            let Some(best) = candidates.iter().min_by(|a, b| error(a).total_cmp(&error(b))) else {
                return Ok(None);
            };
            // The ideal split, and the key edges on either side of it, lie from `low` to `high`.
            let low = candidates.iter().rfind(|(_, _, most)| *most <= self.target);
            let high = candidates.iter().find(|(_, fewest, _)| *fewest >= self.target);
            let low = low.map(|(span, ..)| span.least.clone()).or(floor);
            let is_below = |span: &KeySpan| low.as_ref().is_some_and(|low| span.most < *low);
            let is_above = |span: &KeySpan| high.is_some_and(|high| span.least > high.0.least);
            let straddles = |span: &KeySpan| {
                let ends_before = high.is_none_or(|high| span.least < high.0.least);
                span.finer.is_some() && !is_below(span) && ends_before
            };
            if error(best) <= tolerance || !self.spans.iter().any(|span| straddles(span)) {
                let (span, fewest, most) = best;
                let (point, value) = (span.least.clone(), span.value.clone());
                let rows_below = (fewest + most) / 2.0;
                return Ok(Some(Split { point, value, rows_below, error: error(best) }));
            }
            // Small spans wait for the large ones, which may well settle the matter.
            let straddling = self.spans.iter().filter(|span| straddles(span));
            let largest = straddling.map(|span| span.rows).max().unwrap_or(0);
            for span in std::mem::take(&mut self.spans) {
                if is_below(&span) {
                    self.below += span.rows;
                } else if straddles(&span) && 8 * span.rows >= largest {
                    run.check()?;
                    self.spans.extend(span.finer()?);
                } else if !is_above(&span) {
                    self.spans.push(span);
                }
            }
            floor = low;
        }
    }
}

/// The best place found for each of `ranges - 1` splits. Some may coincide.
pub fn search_splits(
    spans: &[Arc<KeySpan>],
    ranges: usize,
    theta: f64,
    run: &Run,
) -> Result<Vec<Split>> {
    let ends = Vec::from_iter((1..=ranges).map(|at| at as f64 / ranges as f64));
    splits_near(spans, &ends, theta, run)
}

/// As [`search_splits`], for ranges that end at these shares of the rows.
pub fn splits_near(
    spans: &[Arc<KeySpan>],
    ends: &[f64],
    theta: f64,
    run: &Run,
) -> Result<Vec<Split>> {
    let rows = spans.iter().map(|span| span.rows).sum::<usize>() as f64;
    let found = run.parallel(ends[..ends.len().saturating_sub(1)].to_vec(), |_, end| {
        let search = Search { target: end * rows, below: 0, spans: spans.to_vec() };
        search.run(theta * rows / ends.len() as f64, run)
    })?;
    Ok(found.into_iter().flatten().collect())
}

/// The splits in ascending order, less those that would end an empty range.
pub fn distinct_splits(mut splits: Vec<Split>) -> Vec<Split> {
    splits.retain(|split| split.rows_below > 0.0);
    splits.sort_by(|a, b| a.point.cmp(&b.point));
    splits.dedup_by(|a, b| a.point == b.point);
    splits
}

/// Up to `ranges - 1` ascending split points. Each is within `theta` of one range's share from
/// its ideal place, or else at the nearest key edge that the finest spans show.
pub fn find_splits(
    spans: &[Arc<KeySpan>],
    ranges: usize,
    theta: f64,
    run: &Run,
) -> Result<Vec<Split>> {
    search_splits(spans, ranges, theta, run).map(distinct_splits)
}

/// As [`find_splits`] with no tolerance, from one reading of a sorted column of `rows` keys.
pub fn exact_splits(keys: Stream, rows: usize, ranges: usize) -> Result<Vec<Split>> {
    let share = rows as f64 / ranges as f64;
    let mut targets = (1..ranges).map(|at| at as f64 * share).peekable();
    let (mut splits, mut before, mut previous) = (Vec::new(), 0, None);
    // The latest key edge, as the rows below it and a row of a column.
    let mut edge: Option<(f64, ArrayRef, usize)> = None;
    let mut choose = |(rows_below, column, row): &(f64, ArrayRef, usize), target: f64| {
        let value = compact_array(&column.slice(*row, 1));
        let point = KeyColumn::new(&value, SortKey::group(0))?.point(0);
        let error = (target - rows_below).abs();
        splits.push(Split { point, value, rows_below: *rows_below, error });
        Ok::<_, Error>(())
    };
    for batch in non_empty(keys) {
        let batch = batch?;
        let keys = Keys::new(&batch, &[SortKey::group(0)])?;
        for row in Neighbours::new(&keys, previous.as_ref(), 1, 1).marks.starts {
            let next = ((before + row as usize) as f64, batch.columns[0].clone(), row as usize);
            while let Some(target) = targets.next_if(|target| *target <= next.0) {
                let nearer = edge.as_ref().filter(|edge| target - edge.0 <= next.0 - target);
                choose(nearer.unwrap_or(&next), target)?;
            }
            edge = Some(next);
        }
        (before, previous) = (before + batch.rows, Some(keys));
    }
    if let Some((edge, target)) = edge.zip(targets.next()) {
        choose(&edge, target)?;
    }
    Ok(distinct_splits(splits))
}
