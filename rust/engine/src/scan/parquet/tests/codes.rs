//! A column that may keep its dictionary has the same values, whether or not it does.

use super::*;
use crate::scan::{Encoding, OpenScan, ScanRequest};

/// Every batch of the folder, with these of its columns free to keep their codes.
fn batches(folder: &TestFolder, coded: Range<usize>, rows: Vec<Range<u64>>) -> Vec<Batch> {
    let source = folder.source().unwrap();
    let request = ScanRequest {
        encodings: coded.map(|at| (at, Encoding::Dictionary)).collect(),
        rows: Some(rows),
        ..ScanRequest::of(source.schema.iter().map(|it| it.name.clone()).collect())
    };
    let parts = OpenScan::new(&source, request, &folder.run).unwrap().reader(None).parts();
    crate::base::chain(parts).collect::<Result<_>>().unwrap()
}

#[test]
fn codes_stand_for_what_was_written() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..20 {
        let (folder, written) = (TestFolder::new(), random_table(&mut rng, 900));
        folder.write_with("a", &written, random_properties(&mut rng));
        let (start, end) = (rng.usize(0..400), rng.usize(500..=900));
        let rows = vec![start as u64..450, 450..end as u64];
        let read = batches(&folder, 0..written.len(), rows);
        for (at, (name, column)) in written.iter().enumerate() {
            let flat = |batch: &Batch| {
                batch.columns[at].to_data().validate_full().unwrap();
                Batch::new(vec![cast(&batch.columns[at], column.data_type()).unwrap()], batch.rows)
            };
            let whole = Batch::concat(&Vec::from_iter(read.iter().map(flat))).unwrap();
            assert_eq!(&whole.columns[0], &column.slice(start, end - start), "{name}");
        }
    }
}

#[test]
fn only_the_columns_that_may_keep_their_codes() {
    let (folder, firms) = (TestFolder::new(), text(&[Some("b"), None, Some("a"), Some("b")]));
    folder.write("a", &[("x", firms.clone()), ("y", firms)]);
    let read = batches(&folder, 1..2, vec![0..2, 3..4]);
    let types = Vec::from_iter(read[0].columns.iter().map(|it| it.data_type().clone()));
    let coded = DataType::Dictionary(DataType::UInt32.into(), DataType::Utf8View.into());
    assert_eq!(types, [DataType::Utf8View, coded]);
}
