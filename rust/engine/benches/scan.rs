//! Decoding speed of the parquet reader, beside the parquet crate's, on the shapes of column that
//! panels have.

use std::fs::File;
use std::hint::black_box;
use std::sync::Arc;

use arrow_array::{ArrayRef, Date32Array, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow_schema::{Field, Schema};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use keyplyr_engine::base::{Run, Settings};
use keyplyr_engine::scan::{FileRef, IndexedTable, ParquetSource};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;

const ROWS: usize = 1 << 20;

fn columns() -> Vec<(&'static str, ArrayRef)> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut person = 0;
    let mut next_person = |_| {
        person += if rng.u8(..23) == 0 { rng.i64(1..1 << 22) } else { 0 };
        person
    };
    let people: Vec<_> = (0..ROWS).map(&mut next_person).collect();
    let id = |number: i64| format!("{number:012X}");
    let shuffled = StringArray::from_iter_values((0..ROWS).map(|_| id(rng.i64(..1 << 44))));
    let weeks = Date32Array::from_iter_values((0..ROWS).map(|_| 18_812 + 7 * rng.i32(0..52)));
    let pay = Float64Array::from_iter((0..ROWS).map(|_| (rng.u8(..10) > 0).then(|| rng.f64())));
    vec![
        ("text in runs", Arc::new(StringArray::from_iter_values(people.iter().copied().map(id)))),
        ("integers in runs", Arc::new(Int64Array::from(people))),
        ("distinct text", Arc::new(shuffled)),
        ("weeks", Arc::new(weeks)),
        ("doubles with gaps", Arc::new(pay)),
    ]
}

fn decode(criterion: &mut Criterion) {
    let (folder, run) = (tempfile::tempdir().unwrap(), Run::new(Settings::default()));
    let batch = RecordBatch::try_from_iter(columns()).unwrap();
    let zstd = Compression::ZSTD(ZstdLevel::default());
    for (name, codec) in [("snappy", Compression::SNAPPY), ("zstd", zstd)] {
        let path = folder.path().join(name);
        let properties = Some(WriterProperties::builder().set_compression(codec).build());
        let file = File::create(&path).unwrap();
        let mut writer = ArrowWriter::try_new(file, batch.schema(), properties).unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
        let source = ParquetSource::discover(vec![FileRef::of(&path).unwrap()], &run).unwrap();
        let mut group = criterion.benchmark_group(format!("scan/{name}"));
        group.throughput(Throughput::Elements(ROWS as u64));
        // The crate is asked for the same types, and its footer too is read beforehand.
        let fields = source.schema.iter().zip(batch.schema_ref().fields());
        let fields = fields.map(|(ours, it)| Field::clone(it).with_data_type(ours.ty.data.clone()));
        let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
        let (file, options) = (File::open(&path).unwrap(), ArrowReaderOptions::new());
        let footer = ArrowReaderMetadata::load(&file, options.with_schema(schema)).unwrap();
        for (at, column) in source.schema.iter().enumerate() {
            let table = source.open(std::slice::from_ref(&column.name), &[], &run).unwrap();
            let rows = table.wanted_rows(0).unwrap();
            group.bench_function(&column.name, |bencher| {
                bencher.iter(|| {
                    for batch in table.read(0, &[0], &rows, run.settings.batch_rows).unwrap() {
                        black_box(batch.unwrap());
                    }
                });
            });
            group.bench_function(format!("{} (crate)", column.name), |bencher| {
                bencher.iter(|| {
                    let (file, footer) = (file.try_clone().unwrap(), footer.clone());
                    let mask = ProjectionMask::roots(footer.parquet_schema(), [at]);
                    let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file, footer)
                        .with_projection(mask)
                        .with_batch_size(run.settings.batch_rows);
                    for batch in reader.build().unwrap() {
                        black_box(batch.unwrap());
                    }
                });
            });
        }
    }
}

criterion_group!(benches, decode);
criterion_main!(benches);
