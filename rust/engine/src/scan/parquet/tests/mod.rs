//! Tests on files that the parquet crate writes, with what was written as the oracle.

mod codes;
mod damage;
mod decoding;
mod drift;
mod pruning;

use std::fs::{self, File};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Int64Array, RecordBatch, StringViewArray};
use arrow_cast::cast;
use arrow_schema::DataType;
use fastrand::Rng;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};
use tempfile::TempDir;

use super::decode::{DecodeRequest, MakeDecoder};
use super::table::ParquetTable;
use super::*;
use crate::base::{Batch, Kind, Result, Run, Settings};
use crate::scan::{Comparator, Condition, IndexedTable};

/// Our decoder, with every page taken for one too large to hold.
const PIECEMEAL: MakeDecoder =
    |request| decode::decoder(DecodeRequest { page_bytes: 0, ..request });

/// A folder of parquet files.
struct TestFolder {
    root: TempDir,
    run: Arc<Run>,
}

impl TestFolder {
    fn new() -> Self {
        Self { root: tempfile::tempdir().unwrap(), run: Run::new(Settings::default()) }
    }

    fn write(&self, name: &str, columns: &[(&str, ArrayRef)]) -> PathBuf {
        self.write_with(name, columns, WriterProperties::builder())
    }

    fn write_with(
        &self,
        name: &str,
        columns: &[(&str, ArrayRef)],
        properties: WriterPropertiesBuilder,
    ) -> PathBuf {
        let path = self.root.path().join(format!("{name}.parquet"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let nullable = |(name, array): &(&str, ArrayRef)| {
            (name.to_string(), array.clone(), array.is_nullable() || array.len() % 2 == 0)
        };
        let batch = RecordBatch::try_from_iter_with_nullable(columns.iter().map(nullable)).unwrap();
        let file = File::create(&path).unwrap();
        let mut writer =
            ArrowWriter::try_new(file, batch.schema(), Some(properties.build())).unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
        path
    }

    fn source(&self) -> Result<ParquetSource> {
        let files = find_parquet_files(&[self.root.path().display().to_string()], &self.run)?;
        let source = ParquetSource::discover(files, &self.run)?;
        Ok(serde_json::from_str(&serde_json::to_string(&source).unwrap()).unwrap())
    }

    fn open(&self, conditions: &[Condition]) -> Result<Arc<ParquetTable>> {
        let source = self.source()?;
        let names: Vec<_> = source.schema.iter().map(|column| column.name.clone()).collect();
        source.open(&names, conditions, &self.run)
    }

    fn columns(&self) -> Result<Vec<ArrayRef>> {
        read_wanted(&*self.open(&[])?, decode::decoder)
    }
}

/// Every column of the rows that conditions leave, checked as Arrow checks foreign arrays.
fn read_wanted(table: &ParquetTable, decoder: MakeDecoder) -> Result<Vec<ArrayRef>> {
    let columns = Vec::from_iter(0..table.bounds.len());
    let mut batches = vec![Batch::empty(&table.columns[..columns.len()])];
    for group in 0..table.groups().len() {
        for batch in
            table.read_with(decoder, &[], group, &columns, &table.wanted_rows(group)?, 100)?
        {
            batches.push(batch?);
        }
    }
    for column in batches.iter().flat_map(|batch| &batch.columns) {
        column.to_data().validate_full().unwrap();
    }
    Ok(Batch::concat(&batches)?.columns)
}

fn numbers(values: impl IntoIterator<Item = i64>, data: &DataType) -> ArrayRef {
    cast(&Int64Array::from_iter_values(values), data).unwrap()
}

fn text(values: &[Option<&str>]) -> ArrayRef {
    Arc::new(StringViewArray::from(values.to_vec()))
}

/// Values in runs of all lengths, from few or many, with none, some or all missing.
fn random_column(rng: &mut Rng, data: &DataType, rows: usize) -> ArrayRef {
    let distinct = *rng.choice(&[1, 2, 5, 100, 1 << 20]).unwrap();
    let longest_run = *rng.choice(&[1, 3, 40, 300]).unwrap();
    let missing = *rng.choice(&[0.0, 0.0, 0.0, 0.02, 0.5, 1.0]).unwrap();
    let mut values = Vec::new();
    while values.len() < rows {
        let value = (rng.f64() >= missing).then(|| rng.i64(0..distinct) - 1);
        values.extend(std::iter::repeat_n(value, rng.usize(1..=longest_run)));
    }
    values.truncate(rows);
    if !matches!(data, DataType::Utf8View | DataType::BinaryView) {
        let narrow = if *data == DataType::Date32 { DataType::Int32 } else { DataType::Int64 };
        return cast(&cast(&Int64Array::from(values), &narrow).unwrap(), data).unwrap();
    }
    let style = rng.u8(0..5);
    let spell = |value: i64| match style {
        0 => format!("{value:012}"),
        1 => format!("{value:020}"),
        2 => format!("{value:0width$}", width = if value % 50 == 1 { 13 } else { 9 }),
        3 => "é".repeat((value + 1) as usize % 9),
        _ => value.to_string().repeat(value as usize % 40),
    };
    cast(&StringViewArray::from_iter(values.iter().map(|it| it.map(spell))), data).unwrap()
}

fn random_table(rng: &mut Rng, rows: usize) -> Vec<(&'static str, ArrayRef)> {
    use DataType as D;
    [
        ("text", D::Utf8View),
        ("bytes", D::BinaryView),
        ("int", D::Int32),
        ("long", D::Int64),
        ("unsigned", D::UInt32),
        ("small", D::Int8),
        ("float", D::Float32),
        ("double", D::Float64),
        ("date", D::Date32),
        ("time", D::Timestamp(arrow_schema::TimeUnit::Microsecond, Some("Asia/Tokyo".into()))),
        ("flag", D::Boolean),
        ("decimal", D::Decimal128(24, 2)),
        ("cents", D::Decimal128(9, 1)),
        ("amount", D::Decimal128(18, 2)),
        ("longest", D::Decimal128(38, 25)),
        ("list", D::new_list(D::Int64, true)),
    ]
    .map(|(name, data)| (name, random_column(rng, &data, rows)))
    .into()
}

/// Small pages, row groups and dictionaries, so that few rows meet every boundary.
fn random_properties(rng: &mut Rng) -> WriterPropertiesBuilder {
    let codecs = [
        Compression::UNCOMPRESSED,
        Compression::SNAPPY,
        Compression::GZIP(Default::default()),
        Compression::ZSTD(Default::default()),
    ];
    let properties = WriterProperties::builder()
        .set_writer_version(if rng.bool() {
            WriterVersion::PARQUET_1_0
        } else {
            WriterVersion::PARQUET_2_0
        })
        .set_compression(rng.choice(codecs).unwrap())
        .set_dictionary_enabled(rng.u8(..4) > 0)
        .set_dictionary_page_size_limit(rng.choice([64, 1000, 1 << 20]).unwrap())
        .set_max_row_group_row_count(rng.choice([150, 700, 5000]))
        .set_data_page_row_count_limit(rng.choice([5, 60, 5000]).unwrap())
        .set_statistics_truncate_length(rng.choice([3, 64]))
        .set_column_index_truncate_length(rng.choice([3, 64]))
        .set_write_batch_size(rng.usize(1..50));
    if rng.u8(..4) > 0 { properties.set_encoding(Encoding::PLAIN) } else { properties }
}

fn all(rows: usize) -> [Range<usize>; 1] {
    std::array::from_fn(|_| 0..rows)
}
