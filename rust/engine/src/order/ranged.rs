//! Tables that can be read in key order, for any range of keys.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::partition::KeySpan;
use crate::base::{Part, Result, Stream, chain};
use crate::key::{KeyColumn, Point};
use crate::scan::LastRead;

/// A range of the first key column. Since it is of one column, it never cuts a key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KeyRange {
    /// Included. `None` is an open end.
    pub lower: Option<Point>,
    /// Excluded. `None` is an open end, which takes in NA.
    pub upper: Option<Point>,
}

impl KeyRange {
    /// The ranges between ascending split points, which together hold every key.
    pub fn between(splits: impl IntoIterator<Item = Point>) -> Vec<Self> {
        let mut lower = None;
        let uppers = splits.into_iter().map(Some).chain([None]);
        let range = |upper: Option<Point>| Self {
            lower: std::mem::replace(&mut lower, upper.clone()),
            upper,
        };
        uppers.map(range).collect()
    }

    /// Whether any key from `least` to `most` is in the range.
    pub fn overlaps(&self, least: &Point, most: &Point) -> bool {
        self.lower.as_ref().is_none_or(|lower| lower <= most)
            && self.upper.as_ref().is_none_or(|upper| least < upper)
    }

    /// Whether `point` is in the range.
    pub fn contains(&self, point: &Point) -> bool {
        self.overlaps(point, point)
    }

    /// The rows of a sorted column that are in the range.
    pub fn rows_of(&self, column: &KeyColumn) -> std::ops::Range<usize> {
        let start = self.lower.as_ref().map_or(0, |lower| column.rows_before(lower));
        start..self.upper.as_ref().map_or(column.rows(), |upper| column.rows_before(upper))
    }
}

type Open = dyn Fn(&KeyRange, &LastRead) -> Result<Stream> + Send + Sync;

/// A table that claims to give the rows of any key range, stably sorted.
///
/// Whatever the data, ranges that meet give each row exactly once. So if every range's rows are
/// found to be sorted and within it, the claim is true.
#[derive(Clone)]
pub struct Ranged {
    /// Starts to read a range.
    pub open: Arc<Open>,
    /// How the keys are spread, from which to choose ranges.
    pub spans: Vec<Arc<KeySpan>>,
    /// The size of its rows if they have been put away, and otherwise zero.
    pub kept_bytes: usize,
    /// What each open range takes from the pool, so as to merge its runs in one pass.
    pub pool_bytes: usize,
}

impl Ranged {
    /// A table that keeps no rows, and merges none.
    pub fn new(
        spans: Vec<Arc<KeySpan>>,
        open: impl Fn(&KeyRange, &LastRead) -> Result<Stream> + Send + Sync + 'static,
    ) -> Self {
        Self { open: Arc::new(open), spans, kept_bytes: 0, pool_bytes: 0 }
    }

    /// A table that opens the same range of each of these `inputs`.
    pub fn of_all(
        inputs: Vec<Self>,
        open: impl Fn(&[Self], &KeyRange, &LastRead) -> Result<Stream> + Send + Sync + 'static,
    ) -> Self {
        Self {
            spans: inputs.iter().flat_map(|it| it.spans.clone()).collect(),
            kept_bytes: inputs.iter().map(|it| it.kept_bytes).sum(),
            pool_bytes: inputs.iter().map(|it| it.pool_bytes).sum(),
            open: Arc::new(move |range, last_read| open(&inputs, range, last_read)),
        }
    }

    /// The same table, which is not to be cut unless it `has_key`.
    #[must_use]
    pub fn cut_if(self, has_key: bool) -> Self {
        if has_key { self } else { Self { spans: Vec::new(), ..self } }
    }

    /// About how many rows there are.
    pub fn rows(&self) -> usize {
        self.spans.iter().map(|span| span.rows).sum()
    }

    /// If a split would cut many files, each of which must then be searched, the spans with only a
    /// few of those files, which stand for their neighbours.
    pub fn sampled_spans(&self) -> Option<Vec<Arc<KeySpan>>> {
        const SAMPLES: usize = 2;
        let middle = self.spans.get(self.spans.len() / 2)?;
        let is_cut = |span: &Arc<KeySpan>| {
            span.has_detail() && span.least < middle.most && middle.least < span.most
        };
        let (cut, mut spans): (Vec<_>, Vec<_>) = self.spans.iter().cloned().partition(is_cut);
        if cut.len() <= 2 * SAMPLES {
            return None;
        }
        for neighbours in cut.chunks(cut.len().div_ceil(SAMPLES)) {
            let rows: usize = neighbours.iter().map(|span| span.rows).sum();
            let largest = neighbours.iter().max_by_key(|span| span.rows)?;
            spans.push(largest.scaled(rows as f64 / largest.rows.max(1) as f64));
        }
        Some(spans)
    }

    /// The same table, for tasks that open long ranges and read only their starts. A merge of many
    /// files may work through all that it opens, so it is opened from one split to the next.
    #[must_use]
    pub fn in_stretches(&self, splits: Vec<Point>) -> Self {
        let whole = self.open.clone();
        let open = move |range: &KeyRange, last_read: &LastRead| {
            let is_within = |it: &&Point| range.contains(it) && range.lower.as_ref() != Some(it);
            let stretch = |KeyRange { lower, upper }| -> Part {
                let (lower, upper) = (lower.or(range.lower.clone()), upper.or(range.upper.clone()));
                let (whole, last_read) = (whole.clone(), last_read.clone());
                Box::new(move || whole(&KeyRange { lower, upper }, &last_read))
            };
            let stretches = KeyRange::between(splits.iter().filter(is_within).cloned());
            Ok(chain(stretches.into_iter().map(stretch).collect()))
        };
        Self { open: Arc::new(open), ..self.clone() }
    }

    /// The same table with each range passed through a stage that keeps its order.
    #[must_use]
    pub fn map(self, stage: impl Fn(Stream) -> Stream + Send + Sync + 'static) -> Self {
        let open = self.open;
        Self { open: Arc::new(move |range, last_read| open(range, last_read).map(&stage)), ..self }
    }
}
