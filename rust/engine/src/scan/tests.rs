//! What every format does with a request.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use ::parquet::arrow::ArrowWriter;
use ::parquet::file::properties::WriterProperties;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use arrow_schema::DataType;

use super::csv::{CsvOptions, CsvSource};
use super::*;
use crate::base::{Run, Settings, chain};

const ROWS: i64 = 300;

/// In each format, two files whose column `x` counts the rows.
fn sources(folder: &Path, run: &Arc<Run>) -> [Source; 2] {
    let write = |extension: &str, write: &dyn Fn(&Path, Vec<i64>)| {
        let file = |at: i64| {
            let path = folder.join(format!("{at}.{extension}"));
            write(&path, (at * ROWS..(at + 1) * ROWS).collect());
            FileRef::of(&path).unwrap()
        };
        vec![file(0), file(1)]
    };
    let text = write("csv", &|path, values| {
        fs::write(path, values.iter().fold("x\n".into(), |all: String, x| format!("{all}{x}\n")))
            .unwrap();
    });
    let parquet = write("parquet", &|path, values| {
        let column: ArrayRef = Arc::new(Int64Array::from(values));
        let batch = RecordBatch::try_from_iter([("x", column)]).unwrap();
        let groups = WriterProperties::builder().set_max_row_group_row_count(Some(70)).build();
        let file = File::create(path).unwrap();
        let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(groups)).unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
    });
    let text = CsvSource::discover(text, CsvOptions::default(), run).unwrap();
    [Source::Csv(text.into()), ParquetSource::discover(parquet, run).unwrap().into()]
}

/// The number and the value of each row.
fn read(source: &Source, request: ScanRequest, run: &Arc<Run>) -> Vec<(u64, i64)> {
    let scan = OpenScan::new(source.format().unwrap(), request, run).unwrap();
    let mut rows = Vec::new();
    for batch in chain(scan.reader(Some(0)).parts()) {
        let batch = batch.unwrap();
        let [numbers, values] = [0, 1].map(|at| {
            let column = arrow_cast::cast(&batch.columns[at], &DataType::Int64).unwrap();
            column.as_primitive::<Int64Type>().values().to_vec()
        });
        rows.extend(numbers.into_iter().map(|it| it as u64).zip(values));
    }
    rows
}

#[test]
fn a_selection_gives_just_the_rows_of_those_numbers() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    // So little memory cuts a text file into several parts.
    let run = Run::new(Settings { memory: 400, batch_rows: 7, ..Settings::default() });
    let request = ScanRequest::of(vec!["x".into()]);
    for source in sources(folder.path(), &run) {
        let all = read(&source, request.clone(), &run);
        assert_eq!(Vec::from_iter(all.iter().map(|it| it.1)), Vec::from_iter(0..2 * ROWS));
        assert!(all.is_sorted_by(|a, b| a.0 < b.0));
        for count in [0, 1, 1, 2, 5, 40] {
            let mut edges = Vec::from_iter((0..2 * count).map(|_| all[rng.usize(..all.len())].0));
            edges.sort_unstable();
            let rows = Vec::from_iter(edges.chunks(2).map(|it| it[0]..it[1]));
            let mut expected = all.clone();
            expected.retain(|(number, _)| rows.iter().any(|it| it.contains(number)));
            let request = ScanRequest { rows: Some(rows), ..request.clone() };
            assert_eq!(read(&source, request, &run), expected);
        }
    }
}
