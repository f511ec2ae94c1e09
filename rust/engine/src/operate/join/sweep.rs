//! Inequalities within one key whose right rows don't fit in memory.
//!
//! Both sides are sorted by the first inequality and cut into blocks, so a block of the left
//! reaches few of the right's that don't hold its matches. Each row carries its place in its own
//! side as a last column, by which the pairs are sorted back.
//!
//! ```text
//! left    |--- 1 ---|--- 2 ---|--- 3 ---|
//! right   |-- a --|-- b --|-- c --|-- d --|      a short window takes 2 to b and c only
//! ```

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array};
use smallvec::SmallVec;

use super::candidates::Candidates;
use super::operands::Operands;
use super::probe::{MatchedRows, Picks};
use super::{Matching, Multiple, NONE, Side};
use crate::base::{Batch, Result, Stream, stream_from};
use crate::key::{Keys, Point, Presorted, SortKey, sort_order};
use crate::order::Sorter;
use crate::store::{Store, Stored};

/// A place is the number of a row's batch, above this many bits for the row within it.
const BATCH_BITS: u32 = 32;

/// The least and greatest value of each operand.
type OperandRanges = SmallVec<[(Point, Point); 2]>;

/// `None` if there are no rows.
fn extent(operands: &Operands, rows: &[u32]) -> Option<OperandRanges> {
    let rows = || rows.iter().map(|&row| row as usize);
    let ends = operands.values.iter().map(|values| {
        let order = |a: &usize, b: &usize| values.compare(*a, values, *b);
        Some((values.point(rows().min_by(order)?), values.point(rows().max_by(order)?)))
    });
    ends.collect()
}

fn place_column(rows: &Batch) -> &ArrayRef {
    &rows.columns[rows.columns.len() - 1]
}

fn places(rows: &Batch) -> &[i64] {
    place_column(rows).as_primitive::<Int64Type>().values()
}

/// A side with its places, in blocks that ascend in its first operand.
fn sorted_blocks(
    batches: impl Iterator<Item = Result<Batch>>,
    side: &Side,
    matching: &Arc<Matching>,
) -> Result<Stream> {
    let mut sorter = Sorter::new(vec![SortKey::group(side.operands[0])], Store::new(&matching.run));
    for (batch, number) in batches.zip(0i64..) {
        let (mut batch, first) = (batch?, number << BATCH_BITS);
        let places = Int64Array::from_iter_values(first..first + batch.rows as i64);
        batch.columns.push(Arc::new(places));
        sorter.push(batch)?;
    }
    let (mut sorted, matching) = (sorter.into_stream()?.fuse(), matching.clone());
    Ok(stream_from(move || matching.gather_plenty(|| sorted.next().transpose())))
}

/// Right rows that can all match.
struct Block {
    rows: Stored,
    extent: OperandRanges,
    /// The least [`Sweep::rank`] of its rows.
    rank: i64,
}

/// What a left row has found so far.
#[derive(Clone, Default)]
struct MatchesSoFar {
    count: usize,
    /// The value of its closest matches.
    value: Option<Point>,
    /// The rank, block and row of its one match, if `multiple` picks one.
    pick: Option<(i64, u32, u32)>,
}

pub(super) struct Sweep<'a> {
    matching: &'a Arc<Matching>,
    /// Those whose matches would displace others come first.
    blocks: Vec<Block>,
    /// The rows that have matched, for each batch that the right came in.
    seen: &'a [Arc<MatchedRows>],
}

impl<'a> Sweep<'a> {
    pub fn new(
        right: impl Iterator<Item = Result<Batch>>,
        seen: &'a [Arc<MatchedRows>],
        matching: &'a Arc<Matching>,
    ) -> Result<Self> {
        let mut this = Self { matching, blocks: Vec::new(), seen };
        let store = Store::new(&matching.run);
        let picks_by_place = !matching.closest && matching.rules.multiple != Multiple::All;
        for rows in sorted_blocks(right, &matching.right, matching)? {
            let mut rows = matching.eligible(rows?, &matching.right)?;
            let operands = Operands::new(&rows, &matching.right, matching)?;
            let Some(extent) = extent(&operands, &Vec::from_iter(0..rows.rows as u32)) else {
                continue;
            };
            // `Candidates` picks by position. Ties for closest are in order of place already.
            if picks_by_place {
                let keys = Keys::of_groups(&[place_column(&rows).clone()], rows.rows)?;
                rows = rows.take(&sort_order(&keys, Presorted::No))?;
            }
            let rank = places(&rows).iter().fold(i64::MAX, |least, &it| least.min(this.rank(it)));
            this.blocks.push(Block { rows: store.put(&rows)?, extent, rank });
        }
        if picks_by_place {
            this.blocks.sort_by_key(|block| block.rank);
        } else if matching.comparisons[0].looks_back() {
            this.blocks.reverse();
        }
        Ok(this)
    }

    /// The number that is least for the place which `multiple` prefers.
    fn rank(&self, place: i64) -> i64 {
        if self.matching.rules.multiple == Multiple::Last { -place } else { place }
    }

    /// The result's rows for all the left, in its order.
    pub fn join(&self, left: impl Iterator<Item = Result<Batch>>) -> Result<Stream> {
        let (matching, width) = (self.matching, self.matching.outputs.len());
        let by_places = vec![SortKey::group(width), SortKey::group(width + 1)];
        let mut pairs = Sorter::new(by_places, Store::new(&matching.run));
        for rows in sorted_blocks(left, &matching.left, matching)? {
            let rows = rows?;
            let finds = self.search(&rows, &mut pairs)?;
            self.conclude(&rows, &finds, &mut pairs)?;
        }
        let outputs = Vec::from_iter(0..width);
        Ok(Box::new(pairs.into_stream()?.map(move |batch| Ok(batch?.select(&outputs)))))
    }

    fn reaches(&self, left: &Option<OperandRanges>, block: &Block) -> bool {
        let Some(left) = left else { return false };
        left.iter().zip(&block.extent).zip(&self.matching.comparisons).all(|((x, y), test)| {
            test.holds(if test.looks_back() { x.1.cmp(&y.0) } else { x.0.cmp(&y.1) })
        })
    }

    /// Whether neither this block nor any after it has a match that would count.
    fn is_settled(&self, finds: &MatchesSoFar, block: &Block) -> bool {
        let (least, most) = &block.extent[0];
        match (&finds.value, finds.pick) {
            _ if self.matching.rules.is_filter() => finds.count > 0,
            (Some(value), _) => value < least || value > most,
            (None, Some((rank, ..))) => rank < block.rank,
            (None, None) => false,
        }
    }

    /// Looks rows up in the blocks that they reach, and sends the pairs that nothing can displace.
    fn search(&self, left: &Batch, pairs: &mut Sorter) -> Result<Vec<MatchesSoFar>> {
        let (matching, rules, run) = (self.matching, &self.matching.rules, &self.matching.run);
        let operands = Operands::new(left, &matching.left, matching)?;
        let mut open = Vec::from_iter(0..left.rows as u32);
        open.retain(|&row| operands.is_eligible(row as usize));
        let mut reach = extent(&operands, &open);
        let (mut finds, mut found) = (vec![MatchesSoFar::default(); left.rows], Vec::new());
        for (at, block) in self.blocks.iter().enumerate() {
            if self.reaches(&reach, block) {
                open.retain(|&row| !self.is_settled(&finds[row as usize], block));
                reach = extent(&operands, &open);
            }
            if !self.reaches(&reach, block) {
                continue;
            }
            let right = Candidates::of_one_key(block.rows.load()?, matching)?;
            let (places, mut lefts, mut rights) = (places(&right.rows), Vec::new(), Vec::new());
            for &row in &open {
                run.check()?;
                let matches = right.matches((&operands, row as usize), 0, matching, &mut found);
                let (finds, Some(&first)) = (&mut finds[row as usize], matches.first()) else {
                    continue;
                };
                if matching.closest {
                    let value = right.operands.values[0].point(first as usize);
                    if *finds.value.get_or_insert_with(|| value.clone()) != value {
                        continue;
                    }
                }
                if rules.multiple != Multiple::All {
                    let pick = (self.rank(places[first as usize]), at as u32, first);
                    (finds.count, finds.pick) = (1, Some(finds.pick.unwrap_or(pick).min(pick)));
                    continue;
                }
                finds.count += matches.len();
                if !rules.is_filter() {
                    rights.extend_from_slice(matches);
                    lefts.resize(rights.len(), row);
                }
                if lefts.len() >= run.settings.batch_rows {
                    self.send((left, &lefts), (&right.rows, &rights), pairs)?;
                    lefts.clear();
                    rights.clear();
                }
            }
            self.send((left, &lefts), (&right.rows, &rights), pairs)?;
        }
        Ok(finds)
    }

    /// Sends the pairs that `multiple` has picked, and the left rows that stand alone.
    fn conclude(&self, left: &Batch, finds: &[MatchesSoFar], pairs: &mut Sorter) -> Result<()> {
        let (mut lone, mut picked) = (Vec::new(), Vec::new());
        for (finds, row) in finds.iter().zip(0u32..) {
            lone.extend(self.matching.rules.stands_alone(finds.count)?.then_some(row));
            picked.extend(finds.pick.map(|(_, block, right)| (block, row, right)));
        }
        picked.sort_unstable();
        for same in picked.chunk_by(|a, b| a.0 == b.0) {
            let (lefts, rights): (Vec<_>, Vec<_>) = same.iter().map(|it| (it.1, it.2)).unzip();
            let right = self.blocks[same[0].0 as usize].rows.load()?;
            self.send((left, &lefts), (&right, &rights), pairs)?;
        }
        let mut nothing = self.matching.right.empty.clone();
        nothing.columns.push(place_column(left).slice(0, 0));
        self.send((left, &lone), (&nothing, &vec![NONE; lone.len()]), pairs)
    }

    fn send(
        &self,
        (left, lefts): (&Batch, &[u32]),
        (right, rights): (&Batch, &[u32]),
        pairs: &mut Sorter,
    ) -> Result<()> {
        let (rules, step) = (&self.matching.rules, self.matching.run.settings.batch_rows);
        for &row in rights.iter().filter(|&&row| rules.tracks_right() && row != NONE) {
            let place = places(right)[row as usize];
            self.seen[(place >> BATCH_BITS) as usize].mark(&[place as u32], rules)?;
        }
        lefts.chunks(step).zip(rights.chunks(step)).try_for_each(|(lefts, rights)| {
            let mut batch = self.matching.gather((left, lefts), (right, rights))?;
            batch.columns.push(Picks::new(lefts).of(place_column(left))?);
            batch.columns.push(Picks::new(rights).of(place_column(right))?);
            pairs.push(batch)
        })
    }
}
