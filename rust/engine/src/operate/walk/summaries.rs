//! Summaries of each left row's matches, with no pair made: its matches are ranges of the right.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, new_empty_array};
use arrow_schema::DataType;

use super::index::{EVERYTHING, Extent, Index, NOTHING, hull, overlap};
use super::pairing::{Meeting, Paired, SharedKey};
use super::ranges::{Link, RangeFold, STATE_BYTES, minds_order, range_folds};
use super::whole_keys::{Room, with_places};
use crate::base::{Batch, Result, Run, Stream};
use crate::key::SortKey;
use crate::operate::join::InequalitySign;
use crate::operate::{Aggregate, Axis};
use crate::order::Sorter;
use crate::store::{KeptRows, Store, Stored};

/// Links are folded once there are this many, while they are in the cache.
const MOST_LINKS: usize = 2048;
/// What an inequality holds for each row of either side.
const LIMIT_BYTES: usize = 24;

/// An inequality between two columns of one type.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct Limit {
    pub left: usize,
    pub comparison: InequalitySign,
    pub right: usize,
    pub axis: Axis,
}

/// Which rows of a key match, and what is made of them.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct Search {
    pub limits: Vec<Limit>,
    pub aggregates: Vec<Aggregate>,
}

/// The blocks of a long key, each with the extent of the column that is searched.
type Blocks = Vec<(Arc<Stored>, Extent)>;

struct Searcher {
    /// The limits on each of the right's columns. The first has the most.
    limits: Vec<Vec<Limit>>,
    folds: Vec<Box<dyn RangeFold>>,
    index: Index,
    links: Vec<Link>,
}

impl Searcher {
    fn new(search: &Search, places: usize) -> Result<Self> {
        let mut all = search.limits.clone();
        all.sort_by_key(|limit| limit.right);
        let mut limits: Vec<_> = all.chunk_by(|a, b| a.right == b.right).map(Vec::from).collect();
        limits.sort_by_key(|same| Reverse(same.len()));
        let folds = range_folds(&search.aggregates, places)?;
        Ok(Self { limits, folds, index: Index::default(), links: Vec::new() })
    }

    fn lead(&self) -> Option<&Limit> {
        self.limits.first().map(|same| &same[0])
    }

    fn read(&mut self, rows: &Batch, edges: &[u32]) -> Result<()> {
        let values = self.limits.iter().map(|it| it[0].axis.positions(&rows.columns[it[0].right]));
        let order;
        (self.index, order) = Index::new(&values.collect::<Result<Vec<_>>>()?, edges);
        let rows = order.map_or_else(|| Ok(rows.clone()), |order| rows.take(&order))?;
        self.folds.iter_mut().try_for_each(|fold| fold.read(&rows))
    }

    /// Opens a result for each row, and gives the rows' bounds on each of the right's columns.
    fn start(&mut self, left: &Batch) -> Result<Vec<Vec<Extent>>> {
        self.folds.iter_mut().for_each(|fold| fold.start(left.rows));
        let bounds = |same: &Vec<Limit>| {
            let mut bounds = vec![EVERYTHING; left.rows];
            for Limit { left: column, comparison, axis, .. } in same {
                let (_, values, known) = axis.positions(&left.columns[*column])?.into_parts();
                let (is_most, gap) = (comparison.looks_back(), i64::from(comparison.is_strict()));
                for (bounds, value) in bounds.iter_mut().zip(&values) {
                    match value.checked_add(if is_most { -gap } else { gap }) {
                        Some(most) if is_most => bounds[1] = bounds[1].min(most),
                        Some(least) => bounds[0] = bounds[0].max(least),
                        None => *bounds = NOTHING,
                    }
                }
                if let Some(known) = known {
                    (!known.inner()).set_indices().for_each(|row| bounds[row] = NOTHING);
                }
            }
            Ok(bounds)
        };
        self.limits.iter().map(bounds).collect()
    }

    fn add(&mut self, keys: &[SharedKey], bounds: &[Vec<Extent>], run: &Run) -> Result<()> {
        let Self { folds, index, links, .. } = self;
        let mut fold = |links: &mut Vec<Link>| {
            folds.iter_mut().for_each(|fold| fold.gather(links));
            links.clear();
        };
        let mut found = |row, rows| {
            links.push(Link::new(row, rows));
            if links.len() == MOST_LINKS {
                fold(links);
            }
        };
        for SharedKey { left, key } in keys {
            for start in left.clone().step_by(256) {
                run.check()?;
                index.search(*key, start..left.end.min(start + 256), bounds, &mut found);
            }
        }
        fold(links);
        Ok(())
    }
}

struct Summaries {
    searchers: Vec<Searcher>,
    /// A long key's rows, by the column that they are sorted by.
    long: HashMap<Option<usize>, Blocks>,
    kept: Vec<usize>,
    room: Room,
    run: Arc<Run>,
}

/// The kept columns of each left row, and then the aggregates of each search.
pub fn summarise_matches(mut sides: Paired, searches: &[Search]) -> Result<Stream> {
    let places = sides.no_right.columns.len();
    if searches.iter().any(|it| minds_order(&it.aggregates)) {
        let [left, right] = sides.inputs;
        sides.inputs = [left, with_places(right)];
        sides.no_right.columns.push(new_empty_array(&DataType::Int64));
    }
    let searchers = searches.iter().map(|it| Searcher::new(it, places)).collect::<Result<_>>()?;
    let bytes = |it: &Search| LIMIT_BYTES * it.limits.len() + STATE_BYTES * it.aggregates.len();
    let (kept, run) = (sides.kept.clone(), sides.run.clone());
    let room = Room::new(&run, searches.iter().map(bytes).sum());
    sides.walk(Summaries { searchers, long: HashMap::new(), kept, room, run }, room)
}

impl Summaries {
    fn finish(&mut self, left: &Batch) -> Result<Stream> {
        let folds = self.searchers.iter_mut().flat_map(|it| &mut it.folds);
        let results: Vec<ArrayRef> = folds.map(|it| it.finish(&self.run)).collect::<Result<_>>()?;
        let mut rows = left.select(&self.kept);
        rows.columns.extend(results);
        Ok(Box::new(rows.chunks(self.run.settings.batch_rows).map(Ok)))
    }

    /// The rows in blocks whose extents ascend, so that a left row reaches few in vain.
    fn sorted_blocks(&self, rows: &KeptRows, lead: Option<&Limit>) -> Result<Blocks> {
        let Some(Limit { right, axis, .. }) = lead else {
            return Ok(rows.blocks.iter().map(|it| (it.clone(), EVERYTHING)).collect());
        };
        let extent = |rows: &Batch| -> Result<Extent> {
            self.run.check()?;
            Ok(hull(axis.positions(&rows.columns[*right])?.iter().flatten().map(|it| [it, it])))
        };
        let blocks = rows.blocks.iter().map(|it| Ok((it.clone(), extent(&it.load()?)?)));
        let mut blocks = blocks.collect::<Result<Blocks>>()?;
        if !blocks.iter().flat_map(|it| it.1).is_sorted() {
            let store = Store::new(&self.run);
            let mut sorter = Sorter::new(vec![SortKey::group(*right)], Store::new(&self.run));
            blocks.drain(..).try_for_each(|(block, _)| sorter.push(block.load()?))?;
            let mut sorted = sorter.into_stream()?.fuse();
            while let Some(block) = self.room.fill(|| sorted.next().transpose())? {
                blocks.push((Arc::new(store.put(&block)?), extent(&block)?));
            }
        }
        Ok(blocks)
    }
}

impl Meeting for Summaries {
    fn take_keys(&mut self, rows: Batch, edges: Vec<u32>) -> Result<()> {
        self.long.clear();
        self.searchers.iter_mut().try_for_each(|it| it.read(&rows, &edges))
    }

    fn meet(&mut self, left: Batch, keys: &[SharedKey]) -> Result<Stream> {
        for searcher in &mut self.searchers {
            let bounds = searcher.start(&left)?;
            searcher.add(keys, &bounds, &self.run)?;
        }
        self.finish(&left)
    }

    fn take_long_key(&mut self, rows: KeptRows) -> Result<()> {
        self.long.clear();
        for lead in self.searchers.iter().map(Searcher::lead) {
            let column = lead.map(|it| it.right);
            if !self.long.contains_key(&column) {
                let blocks = self.sorted_blocks(&rows, lead)?;
                self.long.insert(column, blocks);
            }
        }
        Ok(())
    }

    fn meet_long_key(&mut self, left: Batch) -> Result<Stream> {
        let all = [SharedKey { left: 0..left.rows, key: 0 }];
        for searcher in &mut self.searchers {
            let bounds = searcher.start(&left)?;
            let reach = bounds.first().map_or(EVERYTHING, |it| hull(it.iter().copied()));
            let blocks = &self.long[&searcher.lead().map(|it| it.right)];
            for (block, _) in blocks.iter().filter(|it| overlap(it.1, reach)) {
                searcher.read(&block.load()?, &[0, block.rows() as u32])?;
                searcher.add(&all, &bounds, &self.run)?;
            }
        }
        self.finish(&left)
    }
}
