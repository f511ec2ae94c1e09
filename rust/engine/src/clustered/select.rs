//! Choosing the next files to merge, from the manifest alone.
//!
//! A batch grows from one file by way of files that are tangled with it, so each merge shortens
//! the total stretch of the sorted table that the files span, and reclustering comes to an end.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::depth::average_depth;
use super::manifest::Entry;
use super::sequence::Sequence;

/// Routine maintenance lets a level be this deep. After `n` appends that each span all keys, a
/// row has been merged about log3(n) times, and the depth is at most twice that.
const LEVEL_DEPTH: f64 = 2.0;
/// A batch holds at most this many files, and this many full files' worth of rows.
const BATCH_FILES: usize = 128;
pub const BATCH_FULL_FILES: u64 = 32;

/// The next piece of work, as positions among the files.
#[derive(Debug)]
pub enum ReclusterWork {
    /// Merge these files, in this order.
    Merge(Vec<usize>),
    /// Move these files up a level as they are.
    Promote(Vec<usize>),
}

pub struct Selector<'a> {
    files: &'a [Entry],
    sequence: Sequence,
    /// The files of each level that may be chosen.
    levels: BTreeMap<u32, Vec<usize>>,
    most_rows: u64,
}

impl<'a> Selector<'a> {
    /// Appends after the version `until` are left alone, so that they can't keep a run going.
    pub fn new(files: &'a [Entry], file_rows: usize, until: u64) -> Self {
        let mut levels = BTreeMap::<_, Vec<_>>::new();
        for (at, file) in files.iter().enumerate().filter(|(_, file)| file.appended <= until) {
            levels.entry(file.level).or_default().push(at);
        }
        let most_rows = BATCH_FULL_FILES.saturating_mul(file_rows as u64);
        Self { files, sequence: Sequence::of(files), levels, most_rows }
    }

    fn depth(&self, files: &[usize]) -> f64 {
        average_depth(&files.iter().map(|&at| self.sequence.0[at]).collect::<Vec<_>>())
    }

    fn rows<'b>(&self, files: impl IntoIterator<Item = &'b usize>) -> u64 {
        files.into_iter().map(|&at| self.files[at].rows).sum()
    }

    fn in_levels(&self, wanted: impl Fn(u32) -> bool) -> Vec<usize> {
        let levels = self.levels.iter().filter(|(level, _)| wanted(**level));
        levels.flat_map(|(_, files)| files).copied().collect()
    }

    /// The oldest run among `files`, if it has most of the rows of a `batch` of them. Such a run
    /// moves up unwritten, and waits there for others of its size.
    fn heavy_run(&self, files: &[usize], batch: &[usize]) -> Option<Vec<usize>> {
        let oldest = batch.iter().map(|&at| self.files[at].appended).min()?;
        let is_oldest = |at: &&usize| self.files[**at].appended == oldest;
        let run: Vec<_> = files.iter().filter(is_oldest).copied().collect();
        let is_heavy = self.rows(batch.iter().filter(is_oldest)) * 5 > self.rows(batch) * 3;
        let is_some = (1..files.len()).contains(&run.len());
        (is_heavy && is_some && self.depth(&run) <= LEVEL_DEPTH).then_some(run)
    }

    /// Work for the lowest level that is too deep.
    pub fn routine(&self) -> Option<ReclusterWork> {
        let level = self.levels.values().find(|files| self.depth(files) > LEVEL_DEPTH)?;
        let batch = self.batch(level)?;
        Some(
            self.heavy_run(level, &batch)
                .map_or(ReclusterWork::Merge(batch), ReclusterWork::Promote),
        )
    }

    /// Work that brings a table which is too deep nearer to `target`.
    pub fn towards(&self, target: f64) -> Option<ReclusterWork> {
        // Files are left alone if one run of all the others would do.
        let can_stay = |files: &[usize]| 1.0 + self.depth(files) <= target;
        let above = |level: u32| self.in_levels(|it| it > level);
        let ceiling = *self.levels.keys().find(|&&level| can_stay(&above(level)))?;
        let below = self.in_levels(|level| level <= ceiling);
        // A level that is a large share of them would only be written twice.
        let is_worthwhile = |files: &&Vec<usize>| {
            self.depth(files) > target && self.rows(*files) * 3 <= self.rows(&below)
        };
        let lowest = self.levels.range(..=ceiling).map(|(_, files)| files).find(is_worthwhile);
        if let Some(batch) = lowest.and_then(|files| self.batch(files)) {
            return Some(ReclusterWork::Merge(batch));
        }
        let Some(batch) = self.batch(&below) else {
            return self.batch(&self.in_levels(|_| true)).map(ReclusterWork::Merge);
        };
        let heavy = self.heavy_run(&below, &batch);
        let spared = heavy.filter(|run| can_stay(&[&above(ceiling)[..], run].concat()));
        Some(spared.map_or(ReclusterWork::Merge(batch), ReclusterWork::Promote))
    }

    /// A closed set of bounded size around the widest of `candidates`, if any are tangled.
    fn batch(&self, candidates: &[usize]) -> Option<Vec<usize>> {
        let tangled_with = |at: usize| {
            candidates.iter().copied().filter(move |&other| self.sequence.tangled(at, other))
        };
        let widths = candidates.iter().map(|&at| (tangled_with(at).count(), Reverse(at)));
        let (_, Reverse(widest)) = widths.max().filter(|(width, _)| *width > 0)?;
        let (mut batch, mut queue) = (BTreeSet::from([widest]), VecDeque::from([widest]));
        'grow: while let Some(at) = queue.pop_front() {
            // The nearest in order bring the fewest others with them.
            let mut others: Vec<_> = tangled_with(at).collect();
            others.sort_by_key(|other| other.abs_diff(at));
            for other in others {
                if batch.contains(&other) {
                    continue;
                }
                let wider = self.sequence.closure(&(&batch | &BTreeSet::from([other])));
                if batch.len() > 1
                    && (wider.len() > BATCH_FILES || self.rows(&wider) > self.most_rows)
                {
                    break 'grow;
                }
                queue.extend(wider.difference(&batch));
                batch = wider;
            }
        }
        Some(batch.into_iter().collect())
    }
}
