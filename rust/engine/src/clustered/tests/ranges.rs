//! Depth, width and the choice of batches, on ranges alone.

use std::collections::HashMap;

use crate::clustered::depth::{Span, average_depth, depths, widths};
use crate::clustered::manifest::{ClusterKey, Entry};
use crate::clustered::select::{BATCH_FULL_FILES, ReclusterWork, Selector};
use crate::clustered::sequence::{Sequence, arrange, replace};
use crate::key::Point;

fn overlap(a: Span, b: Span) -> bool {
    a.0 < b.1 && b.0 < a.1
}

#[test]
fn depth_and_width_match_a_count_of_every_subset() {
    for seed in 0..500 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (count, keys) = (rng.usize(0..9), rng.usize(1..8));
        let span = |_| {
            let (a, b) = (rng.usize(0..keys), rng.usize(0..keys));
            (a.min(b), a.max(b))
        };
        let spans: Vec<Span> = (0..count).map(span).collect();
        let others =
            |a: usize| (0..count).filter(|&b| a != b && overlap(spans[a], spans[b])).count();
        // Ranges that overlap in pairs have a point in common.
        let mut deepest = vec![0; count];
        for subset in 0..1 << count {
            let members: Vec<_> = (0..count).filter(|at| subset >> at & 1 == 1).collect();
            let meets_all =
                |&a: &usize| members.iter().all(|&b| a == b || overlap(spans[a], spans[b]));
            if members.iter().all(meets_all) {
                members.iter().for_each(|&at| deepest[at] = deepest[at].max(members.len()));
            }
        }
        assert_eq!(widths(&spans), Vec::from_iter((0..count).map(others)), "{spans:?}");
        assert_eq!(depths(&spans), deepest, "{spans:?}");
    }
}

/// A key, and the place of the row among all that were appended.
type Row = (u32, usize);

/// A table whose files are lists of rows.
#[derive(Default)]
struct Model {
    files: Vec<Entry>,
    rows: HashMap<String, Vec<Row>>,
    file_rows: usize,
    appended: Vec<Row>,
    appends: u64,
    written: usize,
}

impl Model {
    fn write(&mut self, mut rows: Vec<Row>, level: u32, appended: u64) -> Vec<Entry> {
        rows.sort_by_key(|row| row.0);
        self.written += rows.len();
        let key = |row: Row| ClusterKey(vec![Point::Number(row.0.into())]);
        let file = |rows: &[Row]| {
            let name = self.rows.len().to_string();
            self.rows.insert(name.clone(), rows.to_vec());
            let (first, last) = (key(rows[0]), key(rows[rows.len() - 1]));
            let rows = rows.len() as u64;
            Entry { name, rows, level, appended, first, last, ..Entry::default() }
        };
        rows.chunks(self.file_rows).map(file).collect()
    }

    fn append(&mut self, keys: impl Iterator<Item = u32>) {
        let rows: Vec<_> = keys.zip(self.appended.len()..).collect();
        self.appended.extend(&rows);
        self.appends += 1;
        let new = self.write(rows, 0, self.appends);
        self.files.extend(new);
        arrange(&mut self.files);
    }

    fn read(&self, files: &[Entry]) -> Vec<Row> {
        files.iter().flat_map(|file| &self.rows[&file.name]).copied().collect()
    }

    /// Does one piece of work, if there is any, and gives the rows that it wrote.
    fn step(&mut self, target: Option<f64>) -> Option<usize> {
        let selector = Selector::new(&self.files, self.file_rows, u64::MAX);
        let before = self.written;
        match target.map_or_else(|| selector.routine(), |target| selector.towards(target))? {
            ReclusterWork::Promote(files) => {
                files.into_iter().for_each(|at| self.files[at].level += 1)
            }
            ReclusterWork::Merge(files) => {
                let inputs: Vec<_> = files.iter().map(|&at| self.files[at].clone()).collect();
                let level = inputs.iter().map(|file| file.level + 1).max()?;
                let appended = inputs.iter().map(|file| file.appended).max()?;
                let outputs = self.write(self.read(&inputs), level, appended);
                assert!(replace(&mut self.files, &inputs, &outputs));
                arrange(&mut self.files);
            }
        }
        Some(self.written - before)
    }

    fn assert_ties_are_in_append_order(&self) {
        let (mut found, mut expected) = (self.read(&self.files), self.appended.clone());
        found.sort_by_key(|row| row.0);
        expected.sort_unstable();
        assert!(found == expected);
    }
}

#[test]
fn any_merges_keep_ties_in_append_order_and_end_in_one_run() {
    for seed in 0..150 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut model = Model { file_rows: rng.usize(1..6), ..Model::default() };
        let keys = rng.u32(1..40);
        for _ in 0..rng.usize(1..14) {
            let (least, rows) = (rng.u32(0..keys), rng.usize(1..25));
            let most = rng.u32(least..keys);
            model.append((0..rows).map(|_| rng.u32(least..=most)));
            for _ in 0..rng.usize(0..3) {
                model.step([None, None, Some(1.0), Some(2.5)][rng.usize(0..4)]);
                model.assert_ties_are_in_append_order();
            }
        }
        while model.step(Some(1.0)).is_some() {
            model.assert_ties_are_in_append_order();
        }
        assert!(model.read(&model.files).is_sorted(), "seed {seed}");
    }
}

#[test]
fn a_table_of_many_batches_stays_shallow_for_bounded_work() {
    // A week is three files, so the year is five batches.
    let mut model = Model { file_rows: 40, ..Model::default() };
    let (mut rng, most) = (fastrand::Rng::with_seed(1), 40 * BATCH_FULL_FILES as usize);
    for week in 1..=52 {
        model.append((0..120).map(|_| rng.u32(0..100_000)));
        for _ in 0..4 {
            assert!(model.step(None).unwrap_or(0) <= most);
        }
        let depth = average_depth(&Sequence::of(&model.files).0);
        assert!(depth <= 8.0, "depth {depth} in week {week}");
    }
    let (routine, all) = (model.written, model.appended.len());
    assert!(routine <= 6 * all, "{routine} rows written for {all}");
    while let Some(rows) = model.step(Some(1.0)) {
        assert!(rows <= most);
    }
    assert!(model.written - routine <= 3 * all, "{} rows written", model.written - routine);
    assert!(model.read(&model.files).is_sorted());
}

#[test]
fn a_large_sorted_table_is_not_rewritten_for_small_appends() {
    let mut model = Model { file_rows: 100, ..Model::default() };
    model.append(0..5000);
    let original: Vec<_> = model.files.iter().map(|file| file.name.clone()).collect();
    for week in 0..20 {
        model.append((0..20).map(|at| at * 250 + week));
        while model.step(None).is_some() {}
    }
    while model.step(Some(2.0)).is_some() && average_depth(&Sequence::of(&model.files).0) > 2.0 {}
    assert!(original.iter().all(|name| model.files.iter().any(|file| file.name == *name)));
}
