//! The sort and the scans of neighbours, against Arrow's own comparison of two rows.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BinaryViewArray, Decimal128Array, Int32Array, Int64Array};
use arrow_ord::ord::make_comparator;
use arrow_schema::SortOptions;
use fastrand::Rng;

use super::*;
use crate::base::{Batch, Run, Settings, coded, flat};

/// Bytes from a small or a full alphabet, behind a shared prefix, of one length or many.
fn random_bytes(rng: &mut Rng, count: usize) -> Vec<Vec<u8>> {
    let (prefix, longest) =
        ([0, 0, 3, 20, 110][rng.usize(..5)], [2, 9, 12, 13, 40][rng.usize(..5)]);
    let (last_letter, shortest) = ([1, 15, 255][rng.usize(..3)], longest * rng.usize(..2));
    let value = |_| {
        let length = rng.usize(shortest..=longest);
        (0..prefix + length)
            .map(|at| if at < prefix { 7 } else { rng.u8(..=last_letter) })
            .collect()
    };
    (0..count).map(value).collect()
}

fn random_column(rng: &mut Rng, rows: usize) -> ArrayRef {
    let (distinct, missing) = ([1, 3, 40, 5000][rng.usize(..4)], [0, 0, 30, 255][rng.usize(..4)]);
    let picks: Vec<_> =
        (0..rows).map(|_| (rng.u8(..) >= missing).then(|| rng.usize(..distinct))).collect();
    let shift = [0, 20, 50, 60][rng.usize(..4)];
    let mut numbers: Vec<_> = (0..distinct).map(|_| rng.i64(..) >> shift).collect();
    if shift == 0 && distinct > 1 {
        numbers[..2].copy_from_slice(&[i64::MIN, i64::MAX]);
    }
    match rng.u8(..5) {
        4 => {
            let (digits, times) = [(18, 1), (38, 1), (38, 1 << 20)][rng.usize(..3)];
            let values = picks.iter().map(|at| at.map(|at| i128::from(numbers[at] / 16) * times));
            Arc::new(
                Decimal128Array::from_iter(values).with_precision_and_scale(digits, 2).unwrap(),
            )
        }
        0 => Arc::new(Int64Array::from_iter(picks.iter().map(|at| at.map(|at| numbers[at])))),
        1 => {
            Arc::new(Int32Array::from_iter(picks.iter().map(|at| at.map(|at| numbers[at] as i32))))
        }
        _ => {
            let values = random_bytes(rng, distinct.min(rows + 1));
            let value = |at: &Option<usize>| at.map(|at| &values[at % values.len()]);
            Arc::new(BinaryViewArray::from_iter(picks.iter().map(value)))
        }
    }
}

fn comparator(batch: &Batch, keys: &[SortKey]) -> impl Fn(u32, u32) -> Ordering + use<> {
    let column = |key: &SortKey| {
        let (array, descending) = (&batch.columns[key.column], key.descending);
        make_comparator(array, array, SortOptions { descending, nulls_first: false }).unwrap()
    };
    let columns: Vec<_> = keys.iter().map(column).collect();
    move |a, b| {
        columns
            .iter()
            .fold(Ordering::Equal, |so_far, it| so_far.then_with(|| it(a as usize, b as usize)))
    }
}

/// The stable order of each `run` rows by `keys`.
fn expected_order(batch: &Batch, keys: &[SortKey], run: usize) -> Vec<u32> {
    let (compare, mut order) = (comparator(batch, keys), Vec::from_iter(0..batch.rows as u32));
    order.chunks_mut(run.max(1)).for_each(|rows| rows.sort_by(|&a, &b| compare(a, b)));
    order
}

fn random_cases() -> impl Iterator<Item = (u64, Batch, Vec<SortKey>)> {
    (0..300).map(|seed| {
        let mut rng = Rng::with_seed(seed);
        let rows = [0, 1, 49, 64, 130, 700, 700, 2500][rng.usize(..8)];
        let columns: Vec<_> = (0..rng.usize(1..4)).map(|_| random_column(&mut rng, rows)).collect();
        let key = |column| SortKey { descending: rng.u8(..3) == 0, ..SortKey::group(column) };
        let keys = (0..columns.len()).map(key).collect();
        (seed, Batch::new(columns, rows), keys)
    })
}

#[test]
fn the_sort_is_stable_whatever_is_known_of_the_order() {
    for (seed, batch, keys) in random_cases() {
        let arranged = |keys, run| batch.take(&expected_order(&batch, keys, run).into()).unwrap();
        let cases = [
            (Presorted::No, batch.clone()),
            (Presorted::ByColumns(1), arranged(&keys[..1], batch.rows)),
        ];
        for (presorted, rows) in cases {
            let order = sort_order(&Keys::new(&rows, &keys).unwrap(), presorted);
            let expected = expected_order(&rows, &keys, rows.rows);
            assert!(order.values()[..] == expected, "seed {seed}, {presorted:?}");
        }
        let (rows, mut sorter) =
            (arranged(&keys, batch.rows / (2 + seed as usize % 9)), RunSorter::default());
        let (own, expected) =
            (Keys::new(&rows, &keys).unwrap(), expected_order(&rows, &keys, rows.rows));
        let compare = comparator(&rows, &keys);
        let heads = expected.iter().filter(|&&row| row == 0 || compare(row - 1, row).is_ne());
        assert!(RunSorter::default().heads(&own).values().iter().eq(heads), "seed {seed}");
        // The second time, it knows whether the values repeat.
        for _ in 0..2 {
            assert!(sorter.order(&own).values()[..] == expected, "seed {seed}");
        }
    }
}

#[test]
fn later_keys_of_few_values_are_sorted_by_counting() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let (rows, ids) = (rng.usize(1..2000), random_bytes(&mut rng, 40));
        let first = BinaryViewArray::from_iter_values((0..rows).map(|_| &ids[rng.usize(..40)]));
        let mut columns = vec![Arc::new(first) as ArrayRef];
        for _ in 0..rng.usize(1..5) {
            let (span, missing) = ([1, 5, 300][rng.usize(..3)], [0, 40][rng.usize(..2)]);
            let least = [i32::MIN, -2, i32::MAX - span][rng.usize(..3)];
            let value = |_| (rng.u8(..) >= missing).then(|| least + rng.i32(0..=span));
            columns.push(Arc::new(Int32Array::from_iter((0..rows).map(value))));
        }
        let key = |column| SortKey { descending: rng.bool(), ..SortKey::group(column) };
        let keys = Vec::from_iter((0..columns.len()).map(key));
        let batch = Batch::new(columns, rows);
        let order = RunSorter::default().order(&Keys::new(&batch, &keys).unwrap());
        assert!(order.values()[..] == expected_order(&batch, &keys, rows), "seed {seed}");
    }
}

#[test]
fn each_row_gets_the_number_of_its_run() {
    let mut rng = Rng::with_seed(1);
    for longest in [1, 4, 40, 100, 1000].repeat(10) {
        let runs = (0..rng.u32(1..60)).flat_map(|run| vec![run; rng.usize(1..=longest)]);
        let expected = Vec::from_iter(runs);
        let column = Arc::new(Int32Array::from_iter_values(expected.iter().map(|&it| it as i32)));
        let (keys, rows) = (Keys::of_groups(&[column], expected.len()).unwrap(), expected.len());
        let numbers = Vec::from_iter(0..=expected[rows - 1]);
        for starts in [run_starts(&keys.columns, rows), run_edges(&keys.columns, rows)] {
            assert_eq!(spread(&numbers, &starts, rows), expected);
        }
    }
}

#[test]
fn changes_and_descents_are_those_of_neighbours() {
    for (seed, batch, keys) in random_cases().filter(|case| case.1.rows > 1) {
        let (batch, keys) = (batch.slice(1..batch.rows), &keys[..1]);
        let (column, compare) =
            (&Keys::new(&batch, keys).unwrap().columns[0], comparator(&batch, keys));
        let rows_where = |test: fn(Ordering) -> bool| {
            Vec::from_iter((1..batch.rows as u32).filter(|&row| test(compare(row - 1, row))))
        };
        assert!(
            !column.is_plainly_sorted() || rows_where(Ordering::is_gt).is_empty(),
            "seed {seed}"
        );
        let changed = changes(column, &Bits::none(batch.rows));
        assert!(changed.to_rows() == rows_where(Ordering::is_ne), "seed {seed}");
        let mut settled = Bits::none(batch.rows);
        (0..batch.rows).step_by(3).for_each(|row| settled.insert(row));
        let others = changed.iter().filter(|row| row % 3 > 0);
        assert!(changes(column, &settled).iter().eq(others), "seed {seed}");
        assert!(column.descents(&changed).to_rows() == rows_where(Ordering::is_gt), "seed {seed}");
    }
}

#[test]
fn the_index_numbers_equal_keys_alike_and_ranks_follow_the_order() {
    let mut rng = Rng::with_seed(5);
    for round in 0..150 {
        let rows = if round == 0 { 100_000 } else { rng.usize(..1500) };
        let mut columns: Vec<_> =
            (0..rng.usize(1..4)).map(|_| random_column(&mut rng, rows)).collect();
        if round == 0 {
            columns.push(Arc::new(Int32Array::from_iter_values(0..rows as i32)));
        }
        let mut batch = Batch::new(columns, rows);
        let keys_of = |batch: &Batch| Keys::of_groups(&batch.columns, batch.rows).unwrap();
        if rng.bool() {
            batch = batch.take(&sort_order(&keys_of(&batch), Presorted::No)).unwrap();
        }
        let (keys, known) = (keys_of(&batch), rng.usize(..=rows));
        let mut seen = std::collections::HashMap::new();
        let mut number = |row: usize| {
            let (next, key) = (seen.len() as u32, keys.columns.iter().map(|it| it.point(row)));
            let key: Vec<_> = key.collect();
            if row < known {
                *seen.entry(key).or_insert(next)
            } else {
                *seen.get(&key).unwrap_or(&ABSENT)
            }
        };
        let expected: Vec<_> = (0..rows).map(&mut number).collect();
        let mut index = KeyIndex::default();
        let inserted =
            batch.slice(0..known).chunks(700).flat_map(|it| index.insert(&keys_of(&it)).0);
        assert_eq!(Vec::from_iter(inserted), expected[..known]);
        assert_eq!(index.find(&keys), expected);

        let key = SortKey { descending: rng.bool(), ..SortKey::group(0) };
        let first = Keys::new(&batch, &[key]).unwrap();
        let (ranks, order) = (first.columns[0].ranks(), sort_order(&first, Presorted::No));
        assert!(order.values().iter().map(|&row| ranks[row as usize]).is_sorted());
    }
}

/// Clustered tables store them.
#[test]
fn a_decimal_s_point_is_its_sixteen_bytes_whatever_its_precision() {
    let column = |value: i128, digits| {
        let array = Decimal128Array::from(vec![value]).with_precision_and_scale(digits, 2).unwrap();
        KeyColumn::new(&(Arc::new(array) as ArrayRef), SortKey::group(0))
    };
    let minus_two = Point::Bytes([&[0x7F][..], &[0xFF; 14], &[0xFE]].concat());
    assert_eq!([9, 38].map(|it| column(-2, it).unwrap().point(0)), [minus_two.clone(), minus_two]);
    assert!(column(1 << 64, 18).is_err());
}

#[test]
fn a_value_s_position_is_that_of_its_first_equal() {
    let mut rng = Rng::with_seed(6);
    for _ in 0..100 {
        let (column, size) = (random_column(&mut rng, 200), rng.usize(..100));
        let compare = comparator(&Batch::new(vec![column.clone()], 200), &[SortKey::group(0)]);
        let first = |row| (0..size as i32).find(|&at| compare(at as u32, row).is_eq());
        let expected = Int32Array::from_iter((0..200).map(|row| Some(first(row)? + 1)));
        let positions = Positions::new(&column.slice(0, size));
        assert_eq!(positions.find(&column), expected);
        assert!(positions.contains(&column).iter().eq((0..200).map(|row| expected.is_valid(row))));
    }
}

#[test]
fn places_give_the_numbers_of_the_index_whatever_the_dictionaries() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let half = [20, 150][rng.usize(..2)];
        let columns =
            Vec::from_iter((0..rng.usize(1..4)).map(|_| random_column(&mut rng, 2 * half)));
        let (mut plain, mut index, mut places) =
            (KeyIndex::default(), KeyIndex::default(), KeyPlaces::within(1 << 20));
        let mut dictionaries = columns.clone();
        for _ in 0..30 {
            let rows = rng.usize(..3000);
            let column = |(all, dictionary): (&ArrayRef, &mut ArrayRef)| {
                if rng.u8(..10) == 0 {
                    *dictionary = all.slice(rng.usize(..half), rng.usize(1..half));
                }
                let codes = (0..rows).map(|_| rng.usize(..dictionary.len()));
                let codes = codes.map(|at| dictionary.is_valid(at).then_some(at as u32)).collect();
                let column = coded(codes, dictionary.clone());
                if seed % 3 == 0 || rng.u8(..10) == 0 { flat(&column).unwrap() } else { column }
            };
            let batch =
                Batch::new(columns.iter().zip(&mut dictionaries).map(column).collect(), rows);
            let keys = Keys::of_groups(&batch.columns, rows).unwrap();
            let found = KeyPlaces::within(1 << 20).find(&batch, &index).unwrap();
            assert!(found == plain.find(&keys), "seed {seed}");
            assert!(
                places.insert(&batch, &mut index).unwrap() == plain.insert(&keys),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn keys_hashed_at_once_have_the_numbers_of_their_first_rows() {
    for (seed, batch, _) in random_cases().filter(|case| case.1.rows > 0) {
        let settings = Settings { threads: 3, batch_rows: 50, ..Settings::default() };
        let keys = Keys::of_groups(&batch.columns, batch.rows).unwrap();
        let (numbers, firsts) = KeyIndex::default().insert(&keys);
        let expected = Vec::from_iter(numbers.iter().map(|&number| firsts[number as usize]));
        let (index, found) = KeyIndex::of_all(&batch, &Run::new(settings)).unwrap();
        assert!(found == expected && index.find(&keys) == expected, "seed {seed}");

        let written = |row: &u32| {
            let mut bytes = Vec::new();
            keys.write(*row as usize, &mut bytes);
            bytes
        };
        let distinct = std::collections::HashSet::<_>::from_iter(firsts.iter().map(written));
        assert_eq!(distinct.len(), firsts.len(), "seed {seed}");
        assert!((0..).zip(&expected).all(|(row, first)| written(&row) == written(first)));
    }
}
