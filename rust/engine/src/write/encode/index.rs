//! A column chunk's statistics and its column index, from those of its pages.

use arrow_array::Array;
use parquet::basic::{BoundaryOrder, Type as Physical};
use parquet::errors::Result;
use parquet::file::metadata::ColumnIndexBuilder;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::statistics::Statistics;

use super::values::{Counts, PageValues};

struct PageSummary<B> {
    bounds: Option<(B, B)>,
    counts: Counts,
}

/// Readers disagree on whether bounds cover NaN, so a chunk that holds one has no bounds.
pub struct Index<V: PageValues> {
    pages: Vec<PageSummary<V::Bound>>,
}

impl<V: PageValues> Default for Index<V> {
    fn default() -> Self {
        Self { pages: Vec::new() }
    }
}

impl<V: PageValues> Index<V> {
    /// Records a page with these values and this many missing ones.
    pub fn push(&mut self, values: &dyn Array, nulls: usize) {
        let counts = Counts { nulls: nulls as u64, nans: V::nans(values).map(|nans| nans as u64) };
        self.pages.push(PageSummary { bounds: V::bounds(values), counts });
    }

    fn counts(&self) -> Counts {
        let pages = || self.pages.iter().map(|page| page.counts);
        Counts { nulls: pages().map(|c| c.nulls).sum(), nans: pages().map(|c| c.nans).sum() }
    }

    fn has_nan(&self) -> bool {
        self.counts().nans.is_some_and(|nans| nans > 0)
    }

    fn bounds(&self) -> impl Iterator<Item = &(V::Bound, V::Bound)> {
        self.pages.iter().filter_map(|page| page.bounds.as_ref())
    }

    pub fn statistics(&self) -> Statistics {
        let min = self.bounds().map(|(min, _)| min).reduce(|a, b| if b < a { b } else { a });
        let max = self.bounds().map(|(_, max)| max).reduce(|a, b| if b > a { b } else { a });
        V::statistics(min.cloned().zip(max.cloned()).filter(|_| !self.has_nan()), self.counts())
    }

    pub fn column_index(&self, physical: Physical) -> Result<Option<ColumnIndexMetaData>> {
        if self.has_nan() {
            return Ok(None);
        }
        let mut index = ColumnIndexBuilder::new(physical);
        for PageSummary { bounds, counts } in &self.pages {
            let bytes = bounds.as_ref().map(|(a, b)| (V::bound_bytes(a), V::bound_bytes(b)));
            let (min, max) = bytes.unwrap_or_default();
            let nans = counts.nans.map(|nans| nans as i64);
            index.append(bounds.is_none(), min, max, counts.nulls as i64, nans);
        }
        let steps = || self.bounds().zip(self.bounds().skip(1));
        index.set_boundary_order(if steps().all(|(a, b)| a.0 <= b.0 && a.1 <= b.1) {
            BoundaryOrder::ASCENDING
        } else if steps().all(|(a, b)| a.0 >= b.0 && a.1 >= b.1) {
            BoundaryOrder::DESCENDING
        } else {
            BoundaryOrder::UNORDERED
        });
        index.build().map(Some)
    }
}
