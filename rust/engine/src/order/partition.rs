//! Progressive partitioning: split points for key ranges of about equal size.
//!
//! A table is described by pieces, each a number of rows between two keys, and a piece may be
//! broken into finer ones at a cost. The pieces bound the number of rows below any key. Each
//! split is sought on its own, and descends only into the pieces that straddle it, until its
//! bound is tight enough. Its path doesn't depend on the tolerance, which only says where to
//! stop, so a larger tolerance never reads more.

use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::ArrayRef;

use super::key::Point;
use crate::base::{Result, Run};

/// Breaks a piece into finer ones that hold the same rows.
pub type Detail = Box<dyn FnOnce() -> Result<Vec<Arc<Piece>>> + Send>;

/// The way to finer pieces until it has been taken, and then those pieces.
type Finer = (Option<Detail>, Vec<Arc<Piece>>);

/// Some rows, and bounds on their keys.
pub struct Piece {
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

impl Piece {
    /// A piece, with the way to finer ones if there is one.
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

    /// The finer pieces, which are found once however many splits ask.
    fn finer(self: &Arc<Self>) -> Result<Vec<Arc<Self>>> {
        let Some(finer) = &self.finer else { return Ok(vec![self.clone()]) };
        let mut finer = finer.lock().unwrap_or_else(PoisonError::into_inner);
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
}

/// The search for the key that has `target` rows below it.
struct Search {
    target: f64,
    /// Rows in pieces that lie wholly below the candidates.
    below: usize,
    pieces: Vec<Arc<Piece>>,
}

/// A candidate, and the fewest and the most rows that may be below it.
type Candidate = (Arc<Piece>, f64, f64);

impl Search {
    /// The least key of each piece, ascending.
    fn candidates(&mut self) -> Vec<Candidate> {
        self.pieces.sort_by(|a, b| a.least.cmp(&b.least));
        let mut by_most: Vec<_> = self.pieces.iter().collect();
        by_most.sort_by(|a, b| a.most.cmp(&b.most));
        let mut ended = by_most.into_iter().peekable();
        let (mut fewest, mut most) = (self.below, self.below);
        let mut candidates = Vec::new();
        for same in self.pieces.chunk_by(|a, b| a.least == b.least) {
            while let Some(piece) = ended.next_if(|piece| piece.most < same[0].least) {
                fewest += piece.rows;
            }
            candidates.push((same[0].clone(), fewest as f64, most as f64));
            most += same.iter().map(|piece| piece.rows).sum::<usize>();
        }
        candidates
    }

    fn run(mut self, tolerance: f64, run: &Run) -> Result<Option<Split>> {
        // Pieces that end below it have been dropped, so lesser candidates have no true bounds.
        let mut floor: Option<Point> = None;
        loop {
            run.check()?;
            let mut candidates = self.candidates();
            candidates
                .retain(|(piece, ..)| floor.as_ref().is_none_or(|floor| piece.least >= *floor));
            let error =
                |(_, fewest, most): &Candidate| (self.target - fewest).max(most - self.target);
            let Some(best) = candidates.iter().min_by(|a, b| error(a).total_cmp(&error(b))) else {
                return Ok(None);
            };
            // The ideal split, and the key edges on either side of it, lie from `low` to `high`.
            let low = candidates.iter().rfind(|(_, _, most)| *most <= self.target);
            let high = candidates.iter().find(|(_, fewest, _)| *fewest >= self.target);
            let low = low.map(|(piece, ..)| piece.least.clone()).or(floor);
            let is_below = |piece: &Piece| low.as_ref().is_some_and(|low| piece.most < *low);
            let is_above = |piece: &Piece| high.is_some_and(|high| piece.least > high.0.least);
            let straddles = |piece: &Piece| {
                let ends_before = high.is_none_or(|high| piece.least < high.0.least);
                piece.finer.is_some() && !is_below(piece) && ends_before
            };
            if error(best) <= tolerance || !self.pieces.iter().any(|piece| straddles(piece)) {
                let (piece, fewest, most) = best;
                let (point, value) = (piece.least.clone(), piece.value.clone());
                return Ok(Some(Split { point, value, rows_below: (fewest + most) / 2.0 }));
            }
            for piece in std::mem::take(&mut self.pieces) {
                if is_below(&piece) {
                    self.below += piece.rows;
                } else if straddles(&piece) {
                    run.check()?;
                    self.pieces.extend(piece.finer()?);
                } else if !is_above(&piece) {
                    self.pieces.push(piece);
                }
            }
            floor = low;
        }
    }
}

/// Up to `ranges - 1` ascending split points. Each is within `theta` of one range's share from
/// its ideal place, or else at the nearest key edge that the finest pieces show.
pub fn find_splits(
    pieces: &[Arc<Piece>],
    ranges: usize,
    theta: f64,
    run: &Run,
) -> Result<Vec<Split>> {
    let share = pieces.iter().map(|piece| piece.rows).sum::<usize>() as f64 / ranges as f64;
    let found = run.parallel((1..ranges).collect(), |_, at| {
        let search = Search { target: at as f64 * share, below: 0, pieces: pieces.to_vec() };
        search.run(theta * share, run)
    })?;
    let mut splits: Vec<_> = found.into_iter().flatten().filter(|s| s.rows_below > 0.0).collect();
    splits.sort_by(|a, b| a.point.cmp(&b.point));
    splits.dedup_by(|a, b| a.point == b.point);
    Ok(splits)
}
