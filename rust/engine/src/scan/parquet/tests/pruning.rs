//! Skipping by statistics: it loses no row, and it does skip.

use Comparator::*;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Float64Array, UInt32Array};
use arrow_ord::ord::make_comparator;

use super::*;

fn compare(column: &str, op: Comparator, value: ArrayRef) -> Condition {
    Condition::Compare { column: column.into(), op, value }
}

fn doubles(values: &[f64]) -> ArrayRef {
    Arc::new(Float64Array::from(values.to_vec()))
}

/// The values of the last column, which numbers the rows, in those that conditions leave.
fn rows_left(folder: &TestFolder, conditions: &[Condition]) -> Vec<i64> {
    let columns = read_wanted(&folder.open(conditions).unwrap(), decode::decoder).unwrap();
    columns.last().unwrap().as_primitive::<Int64Type>().values().to_vec()
}

/// A condition, and whether each row meets it.
fn random_condition(rng: &mut Rng, columns: &[(&str, ArrayRef)]) -> (Condition, Vec<bool>) {
    let (name, array) = rng.choice(columns).unwrap();
    let (column, rows) = (name.to_string(), 0..array.len());
    let order = make_comparator(array, array, Default::default()).unwrap();
    let picks: Vec<_> = (0..3).map(|_| rng.usize(rows.clone())).collect();
    match rng.u8(..6) {
        0 => {
            let missing = rng.bool();
            let meets = rows.map(|row| array.is_null(row) == missing).collect();
            (Condition::Missing { column, missing }, meets)
        }
        1 => {
            let at = UInt32Array::from_iter_values(picks.iter().map(|&row| row as u32));
            let values = arrow_select::take::take(array, &at, None).unwrap();
            let meets = rows.map(|row| picks.iter().any(|&pick| order(row, pick).is_eq()));
            (Condition::OneOf { column, values }, meets.collect())
        }
        2 => {
            let [a, b, c] = [(); 3].map(|()| random_condition(rng, columns));
            let meets = rows.map(|row| a.1[row] && b.1[row] || c.1[row]).collect();
            (Condition::Any(vec![vec![a.0, b.0], vec![c.0]]), meets)
        }
        _ => {
            let (op, pick) = (rng.choice([Eq, Ne, Lt, Le, Gt, Ge]).unwrap(), picks[0]);
            let holds = |row| match (op, order(row, pick)) {
                (Eq, order) => order.is_eq(),
                (Ne, order) => order.is_ne(),
                (Lt, order) => order.is_lt(),
                (Le, order) => order.is_le(),
                (Gt, order) => order.is_gt(),
                (Ge, order) => order.is_ge(),
            };
            let meets = rows.map(|row| array.is_valid(row) && array.is_valid(pick) && holds(row));
            (compare(name, op, array.slice(pick, 1)), meets.collect())
        }
    }
}

#[test]
fn no_row_that_meets_the_conditions_is_lost() {
    let mut dropped = 0;
    for seed in 0..40 {
        let (rng, folder) = (&mut Rng::with_seed(seed), TestFolder::new());
        let mut columns = random_table(rng, 400);
        rng.shuffle(&mut columns);
        columns.truncate(4);
        columns.push(("row", numbers(0..400, &DataType::Int64)));
        folder.write_with("a", &columns, random_properties(rng));
        for _ in 0..12 {
            let (condition, meets) = random_condition(rng, &columns);
            let left = rows_left(&folder, std::slice::from_ref(&condition));
            let lost =
                (0..400).find(|&row| meets[row as usize] && left.binary_search(&row).is_err());
            assert_eq!(lost, None, "seed {seed}: {condition:?}");
            dropped += 400 - left.len();
        }
    }
    assert!(dropped > 20_000);
}

fn paged(columns: &[(&str, ArrayRef)], page_rows: usize) -> TestFolder {
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(page_rows * 10))
        .set_data_page_row_count_limit(page_rows)
        .set_write_batch_size(page_rows);
    let folder = TestFolder::new();
    folder.write_with("a", columns, properties);
    folder
}

#[test]
fn row_groups_and_pages_are_skipped() {
    let folder = paged(&[("row", numbers(0..1000, &DataType::Int64))], 10);
    let between = [compare("row", Ge, doubles(&[295.0])), compare("row", Lt, doubles(&[310.0]))];
    assert_eq!(rows_left(&folder, &between), Vec::from_iter(290..310));
    assert_eq!(folder.run.report.row_groups_skipped.get(), 8);
    let table = folder.open(&between).unwrap();
    assert_eq!(&table.bounds(0).unwrap().max, &numbers([299, 399], &DataType::Int64));
    let (pages, starts, bytes) = table.page_bounds(1, 0).unwrap().unwrap();
    assert_eq!(&pages.min, &numbers((300..400).step_by(10), &DataType::Int64));
    assert!(starts == Vec::from_iter((0..100).step_by(10)) && bytes > 0);
}

#[test]
fn a_constant_that_the_column_cannot_hold_rules_nothing_out() {
    let big = 1 << 53;
    let rows = numbers(0..3, &DataType::Int64);
    let folder = paged(&[("x", numbers([2, 3, big + 1], &DataType::Int64)), ("row", rows)], 1);
    for value in
        [doubles(&[2.5]), doubles(&[big as f64]), doubles(&[f64::INFINITY]), text(&[Some("2")])]
    {
        assert_eq!(rows_left(&folder, &[compare("x", Eq, value)]), [0, 1, 2]);
    }
}

#[test]
fn zeros_are_equal_and_nan_is_missing() {
    let x = doubles(&[-0.0, -1.0, 0.0, 1.0, f64::NAN, 5.0, 7.0, 8.0]);
    let folder = paged(&[("x", x), ("row", numbers(0..8, &DataType::Int64))], 2);
    for zero in [0.0, -0.0] {
        assert_eq!(rows_left(&folder, &[compare("x", Eq, doubles(&[zero]))]), [0, 1, 2, 3]);
    }
    let missing = Condition::Missing { column: "x".into(), missing: true };
    let among = Condition::OneOf { column: "x".into(), values: doubles(&[f64::NAN]) };
    assert!(rows_left(&folder, &[missing, among]).contains(&4));
}
