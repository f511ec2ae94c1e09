//! Values, statistics and indexes, as another implementation reads them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, StringViewArray};
use arrow_ord::ord::make_comparator;
use arrow_schema::{DataType, SortOptions};
use fastrand::Rng;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReaderBuilder, RowSelection, RowSelector};
use parquet::basic::{ColumnOrder, Encoding};
use parquet::column::page::Page;
use parquet::file::reader::{FileReader, SerializedFileReader};

use super::tables::{LEVELS, one_column, random_table};
use super::{open, read, stream};
use crate::base::{Batch, Part, Run, Settings, Stream};
use crate::exchange::cast_exactly;
use crate::types::{Column, Schema, Type};
use crate::write::{
    Codec, Destination, Layout, PartWriter, SortedBy, WriteOptions, write_joined, write_parts,
};

fn write_part(rows: Stream, layout: &Layout, folder: &Path, run: &Arc<Run>) -> Vec<PathBuf> {
    PartWriter::new(layout, folder, "a".into(), run).write_all(rows).unwrap()
}

fn write(folder: &Path, (schema, table): &(Schema, Batch), sorted: &[SortedBy]) -> PathBuf {
    let run = Run::new(Settings { memory: 32 << 20, threads: 1, ..Settings::default() });
    let layout = Layout::new(schema, sorted, &WriteOptions::default()).unwrap();
    write_part(stream(table, 8192), &layout, folder, &run).remove(0)
}

#[test]
fn random_tables_read_back_with_true_statistics() {
    let run = Run::new(Settings::default());
    let codecs = [Codec::Snappy, Codec::Zstd, Codec::Gzip, Codec::Uncompressed];
    for seed in 0..48 {
        let mut rng = Rng::with_seed(seed);
        let is_large = seed % 8 == 0;
        let rows = if is_large { 40_000 } else { rng.usize(..1200) * rng.usize(..3) / 2 };
        let (schema, table) = random_table(&mut rng, rows);
        let mut options = WriteOptions::default();
        let mut batch_rows = 7001;
        if !is_large {
            options.compression = codecs[rng.usize(..4)];
            (options.row_group_rows, options.file_rows) =
                (rng.usize(90..900), rng.usize(200..2000));
            batch_rows = [1, 2, 7, 5000][rng.usize(..4)];
        }
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(if rng.bool() { "out.parquet" } else { "out" });
        let output = Destination::prepare(&path, false, &[]).unwrap();
        let cut = rng.usize(..=rows / 4);
        let parts = Vec::from([0..cut, cut..cut, cut..rows].map(|rows| -> Part {
            let part = stream(&table.slice(rows), batch_rows);
            Box::new(|| Ok(part))
        }));
        let layout = Layout::new(&schema, &[], &options).unwrap();
        // Row groups may all wait in memory for their turn, or only a few, or none.
        let (threads, memory) = (rng.usize(1..4), [1 << 30, 400_000, 0][rng.usize(..3)]);
        let narrow = Run::new(Settings { threads, memory, ..Settings::default() });
        let staged = match rng.bool() {
            true => write_joined(parts, &layout, output.staging(), &narrow).unwrap(),
            false => write_parts(parts, &layout, output.staging(), &run).unwrap().concat(),
        };
        let files = output.commit(staged, &layout, &run).unwrap();
        let found = read(&files, &schema);
        for (at, column) in schema.iter().enumerate() {
            assert!(found.columns[at] == table.columns[at].clone(), "seed {seed}, {column:?}");
        }
        files.iter().for_each(|file| check_statistics(file, &schema));
    }
}

/// The bounds and null counts of each flat column's pages and row groups are those of their rows.
fn check_statistics(path: &Path, schema: &Schema) {
    let (reader, table) = (open(path), read(&[path.to_owned()], schema));
    let footer = reader.metadata();
    // The converter knows no durations, which are plain integers without Arrow's own schema.
    let fields = parquet::arrow::parquet_to_arrow_schema(reader.parquet_schema(), None).unwrap();
    for (column, values) in schema.iter().zip(&table.columns).filter(|(c, _)| c.ty.is_flat()) {
        let converter =
            StatisticsConverter::try_new(&column.name, &fields, reader.parquet_schema());
        let converter = converter.unwrap();
        let leaf = converter.parquet_column_index().unwrap();
        let mut start = 0;
        for (at, group) in footer.row_groups().iter().enumerate() {
            let values = values.slice(start, group.num_rows() as usize);
            start += values.len();
            let min = converter.row_group_mins([group]).unwrap();
            let max = converter.row_group_maxes([group]).unwrap();
            let statistics = group.column(leaf).statistics().unwrap();
            assert_eq!(statistics.null_count_opt(), Some(values.null_count() as u64));
            if statistics.nan_count_opt().is_some_and(|nans| nans > 0) {
                assert!(min.is_null(0) && max.is_null(0));
                continue;
            }
            check_bounds(
                &values,
                &min,
                &max,
                statistics.min_is_exact() && statistics.max_is_exact(),
            );
            let index = footer.page_index().unwrap().as_ref();
            let mins = converter.data_page_mins(index, [&at]).unwrap();
            let maxes = converter.data_page_maxes(index, [&at]).unwrap();
            let pages = index.offset_index(at, leaf).unwrap().page_locations();
            let starts = pages.iter().map(|page| page.first_row_index as usize);
            let starts: Vec<_> = starts.chain([values.len()]).collect();
            for (page, rows) in starts.windows(2).enumerate() {
                let values = values.slice(rows[0], rows[1] - rows[0]);
                check_bounds(&values, &mins.slice(page, 1), &maxes.slice(page, 1), false);
            }
        }
    }
}

fn check_bounds(values: &ArrayRef, min: &ArrayRef, max: &ArrayRef, exact: bool) {
    let rows = || (0..values.len()).filter(|&row| values.is_valid(row));
    for (bound, descending) in [(min, false), (max, true)] {
        assert_eq!(bound.is_valid(0), rows().next().is_some(), "{}", values.data_type());
        let bound = cast_exactly(bound, values.data_type(), "").unwrap();
        let options = SortOptions { descending, nulls_first: false };
        let compare = make_comparator(values, &bound, options).unwrap();
        assert!(rows().all(|row| compare(row, 0).is_ge()), "{}", values.data_type());
        // A bound of zero may have the other sign.
        if exact && bound.is_valid(0) && !values.data_type().is_floating() {
            assert!(rows().any(|row| compare(row, 0).is_eq()), "{}", values.data_type());
        }
    }
}

#[test]
fn the_offset_index_of_a_stitched_file_finds_its_pages() {
    let folder = tempfile::tempdir().unwrap();
    let (schema, table) = one_column(Int64Array::from_iter_values((0..100_000).map(|x| x / 3)));
    let (run, options) = (
        Run::new(Settings::default()),
        WriteOptions { file_rows: 40_000, ..WriteOptions::default() },
    );
    let output = Destination::prepare(&folder.path().join("x.parquet"), false, &[]).unwrap();
    let layout = Layout::new(&schema, &[], &options).unwrap();
    let files = write_part(stream(&table, 999), &layout, output.staging(), &run);
    let files = output.commit(files, &layout, &run).unwrap();
    let selection = RowSelection::from(vec![RowSelector::skip(75_000), RowSelector::select(9)]);
    let found = open(&files[0]).with_row_selection(selection).build().unwrap().next().unwrap();
    assert_eq!(found.unwrap().column(0), &table.columns[0].slice(75_000, 9));
}

fn data_encodings(path: &Path) -> Vec<Encoding> {
    let reader = SerializedFileReader::try_from(path).unwrap();
    let pages = reader.get_row_group(0).unwrap().get_column_page_reader(0).unwrap();
    let pages = pages.map(Result::unwrap).filter(Page::is_data_page);
    let mut encodings: Vec<_> = pages.map(|page| page.encoding()).collect();
    encodings.dedup();
    encodings
}

#[test]
fn a_dictionary_is_used_only_while_it_pays() {
    use Encoding::{PLAIN, RLE_DICTIONARY};
    let folder = tempfile::tempdir().unwrap();
    type Numbering = fn(usize) -> Option<usize>;
    let cases: [(Numbering, &[Encoding]); 6] = [
        (|row| Some(row / 9), &[RLE_DICTIONARY]),
        (Some, &[PLAIN]),
        (|row| Some(if row < 5000 { 0 } else { row }), &[RLE_DICTIONARY, PLAIN]),
        (|row| (row > 20_000).then_some(row), &[PLAIN]),
        (|row| (row > 20_000).then_some(1), &[RLE_DICTIONARY]),
        // There is never a dictionary with no entries.
        (|_| None, &[PLAIN]),
    ];
    for (number, encodings) in cases {
        let values = (0..50_000).map(|row| number(row).map(|number| format!("{number:060}")));
        let table = one_column(values.collect::<StringViewArray>());
        let path = write(folder.path(), &table, &[]);
        assert_eq!(data_encodings(&path), encodings);
        assert!(read(&[path], &table.0).columns == table.1.columns);
    }
}

#[test]
fn a_factors_dictionary_is_its_levels_and_its_order_is_not_declared() {
    let folder = tempfile::tempdir().unwrap();
    let table = random_table(&mut Rng::with_seed(1), 50);
    let last = table.0.len() - 1;
    let sorted = [(1, true), (last, false), (2, false)];
    let sorted = sorted.map(|(column, descending)| SortedBy { column, descending });
    let reader = SerializedFileReader::try_from(write(folder.path(), &table, &sorted).as_path());
    let reader = reader.unwrap();
    let group = reader.get_row_group(0).unwrap();
    // The first column has two leaves.
    let declared = group.metadata().sorting_columns().unwrap();
    let declared: Vec<_> = declared.iter().map(|by| (by.column_idx, by.descending)).collect();
    assert_eq!(declared, [(2, true)]);
    let page = group.get_column_page_reader(last + 1).unwrap().next().unwrap().unwrap();
    let plain =
        LEVELS.map(|level| [&(level.len() as u32).to_le_bytes(), level.as_bytes()].concat());
    assert_eq!(page.buffer(), &plain.concat());
}

#[test]
fn wide_values_end_a_row_group_at_its_share_of_memory() {
    let folder = tempfile::tempdir().unwrap();
    let mut bytes = vec![0; 20 << 20];
    Rng::with_seed(1).fill(&mut bytes);
    let table = one_column(arrow_array::BinaryViewArray::from_iter_values(bytes.chunks(300_000)));
    let path = write(folder.path(), &table, &[]);
    let footer = open(&path).metadata().clone();
    assert!(footer.row_groups().iter().all(|group| group.compressed_size() < 6 << 20));
    check_statistics(&path, &table.0);
    let found = read(&[path], &table.0);
    assert!(found.columns[0].as_binary_view() == table.1.columns[0].as_binary_view());
}

#[test]
fn many_columns_spill_their_pages_and_keep_long_row_groups() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(1));
    // Values that are all different, in runs that outgrow a dictionary, and few.
    let mut column = |at: usize| -> ArrayRef {
        let value = |row: usize| [rng.f64(), (row / 3) as f64, (row % 7) as f64][at % 3];
        Arc::new(Float64Array::from_iter_values((0..12_000).map(value)))
    };
    let table = Batch::new((0..150).map(&mut column).collect(), 12_000);
    let schema: Schema = (0..150).map(|at| Column::new(at.to_string(), Type::DOUBLE)).collect();
    let run = Run::new(Settings { memory: 1, ..Settings::default() });
    let layout = Layout::new(&schema, &[], &WriteOptions::default()).unwrap();
    let files = write_part(stream(&table, 50), &layout, folder.path(), &run);
    assert!(run.report.bytes_spilled.get() > 2 << 20);
    let reader = ParquetRecordBatchReaderBuilder::try_new(fs::File::open(&files[0]).unwrap());
    let reader = reader.unwrap().with_batch_size(table.rows);
    assert_eq!((files.len(), reader.metadata().num_row_groups()), (1, 1));
    assert!(reader.build().unwrap().next().unwrap().unwrap().columns() == table.columns);
}

#[test]
fn a_changed_byte_fails_its_checksum() {
    let folder = tempfile::tempdir().unwrap();
    let table = one_column(Float64Array::from_iter_values((0..5000).map(|x| f64::from(x).sin())));
    let path = write(folder.path(), &table, &[]);
    let mut bytes = fs::read(&path).unwrap();
    bytes[1000] ^= 1;
    fs::write(&path, bytes).unwrap();
    let error = open(&path).build().unwrap().next().unwrap().unwrap_err();
    assert!(error.to_string().contains("checksum"));
}

#[test]
fn the_footer_has_types_and_orders_that_old_readers_know() {
    let folder = tempfile::tempdir().unwrap();
    let table = random_table(&mut Rng::with_seed(2), 5);
    let reader = open(&write(folder.path(), &table, &[]));
    let footer = reader.metadata().file_metadata();
    let is_old = |order: &ColumnOrder| matches!(order, ColumnOrder::TYPE_DEFINED_ORDER(_));
    assert!(footer.column_orders().unwrap().iter().all(is_old));
    let is_view = |data: &DataType| matches!(data, DataType::Utf8View | DataType::BinaryView);
    assert!(!reader.schema().fields().iter().any(|field| is_view(field.data_type())));
    let columns = reader.schema().metadata().get("keyplyr.columns").unwrap();
    let columns: Schema = serde_json::from_str(columns).unwrap();
    assert_eq!((columns.len(), columns.last()), (table.0.len(), table.0.last()));
}
