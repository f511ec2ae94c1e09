//! Files that are damaged, beyond the limits, or changed while they are read.

use arrow_array::BinaryViewArray;
use parquet::file::metadata::{ParquetMetaDataReader, ParquetMetaDataWriter, RowGroupMetaData};

use super::*;
use crate::scan::fuzz::{each_seed, mutate};

#[test]
fn fuzz_parquet_gives_an_error_or_sound_arrays_that_both_decoders_agree_on() {
    // The largest count of 32 bits, and a negative one.
    let counts: [&[u8]; 2] = [&[0xfe, 0xff, 0xff, 0xff, 0x07], &[0xff, 0xff, 0xff, 0xff, 0x0f]];
    let (mut errors, mut agreements) = (0, 0);
    each_seed(40, |rng| {
        let folder = TestFolder::new();
        let mut columns = random_table(rng, 200);
        rng.shuffle(&mut columns[1..]);
        let path = folder.write_with("a", &columns[rng.usize(..2)..2], random_properties(rng));
        let whole = fs::read(&path).unwrap();
        for round in 0..60 {
            fs::write(&path, mutate(&whole, &counts, false, rng)).unwrap();
            let read = |decoder: MakeDecoder| {
                let table = folder.open(&[])?;
                for group in 0..table.groups().len().min(table.bounds.len()) {
                    table.page_bounds(group, 0)?;
                }
                read_wanted(&table, decoder)
            };
            match (
                read(if round % 4 == 0 { PIECEMEAL } else { decode::decoder }),
                read(decode::ordinary),
            ) {
                (Ok(ours), Ok(theirs)) => {
                    assert_eq!(ours, theirs, "round {round}");
                    agreements += 1;
                }
                (Err(error), _) | (_, Err(error)) => {
                    assert_ne!(error.kind, Kind::Internal, "round {round}: {error}");
                    assert!(error.message.contains("a.parquet"), "{error}");
                    errors += 1;
                }
            }
        }
    });
    assert!(errors > 100 && agreements > 100);
}

#[test]
fn a_file_cut_anywhere_is_an_error() {
    let folder = TestFolder::new();
    let path = folder.write("a", &[("x", numbers(0..10, &DataType::Int32))]);
    let whole = fs::read(&path).unwrap();
    for length in 0..whole.len() {
        fs::write(&path, &whole[..length]).unwrap();
        assert_eq!(folder.source().unwrap_err().kind, Kind::Corrupt);
    }
}

/// Writes the footer again, with each row group changed.
fn rewrite_footer(path: &PathBuf, change: impl Fn(RowGroupMetaData) -> RowGroupMetaData) {
    let mut bytes = fs::read(path).unwrap();
    let footer = ParquetMetaDataReader::new().parse_and_finish(&File::open(path).unwrap());
    let mut footer = footer.unwrap().into_builder();
    let groups = footer.take_row_groups().into_iter().map(change).collect();
    ParquetMetaDataWriter::new(&mut bytes, &footer.set_row_groups(groups).build())
        .finish()
        .unwrap();
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_footer_with_the_wrong_number_of_rows_is_an_error() {
    for data in [DataType::Int32, DataType::Int8, DataType::new_list(DataType::Int64, true)] {
        for (rows, values) in [(50, 50), (95, 95), (101, 101), (50, 100), (1 << 40, 1 << 40)] {
            let folder = TestFolder::new();
            let pages = WriterProperties::builder().set_write_batch_size(10);
            let pages = pages.set_data_page_row_count_limit(10);
            let path = folder.write_with("a", &[("x", numbers(0..100, &data))], pages);
            rewrite_footer(&path, |group| {
                let chunk = group.column(0).clone().into_builder().set_num_values(values);
                let group = group.into_builder().set_column_metadata(vec![chunk.build().unwrap()]);
                group.set_num_rows(rows).build().unwrap()
            });
            assert_eq!(folder.columns().unwrap_err().kind, Kind::Corrupt, "{data} {rows}");
        }
    }
}

#[test]
fn text_that_is_not_utf8_is_an_error() {
    for dictionary in [true, false] {
        let folder = TestFolder::new();
        let properties = WriterProperties::builder().set_dictionary_enabled(dictionary);
        let path = folder.write_with("a", &[("x", text(&[Some("café")]))], properties);
        let mut bytes = fs::read(&path).unwrap();
        let at = bytes.windows(5).position(|it| it == "café".as_bytes()).unwrap();
        bytes[at + 3] = 0xe9;
        fs::write(&path, bytes).unwrap();
        let error = folder.columns().unwrap_err();
        assert!(error.hints[0].contains("`x`") && error.hints[0].contains("UTF-8"), "{error:?}");
    }
}

#[test]
fn a_schema_beyond_the_limits_is_refused() {
    // Each element is a group called `a` with one child.
    let group = [0x35, 0, 0x18, 1, b'a', 0x15, 2, 0];
    for (count, varint, limit) in
        [(90, &[90][..], "nested"), (1 << 17, &[0x80, 0x80, 8], "columns")]
    {
        let footer = [&[0x15, 2, 0x19, 0xfc], varint, &group.repeat(count)].concat();
        let length = (footer.len() as u32).to_le_bytes();
        let folder = TestFolder::new();
        let bytes = [b"PAR1", &footer[..], &length, b"PAR1"].concat();
        fs::write(folder.root.path().join("a.parquet"), bytes).unwrap();
        let error = folder.source().unwrap_err();
        assert!(error.kind == Kind::Limit && error.message.contains(limit), "{error}");
    }
}

#[test]
fn a_page_larger_than_the_budget_that_must_be_held_is_refused() {
    let mut folder = TestFolder::new();
    let value = Arc::new(BinaryViewArray::from_iter_values([vec![0; 20 << 20]]));
    let delta = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_encoding(Encoding::DELTA_LENGTH_BYTE_ARRAY);
    folder.write_with("a", &[("x", value)], delta);
    folder.run = Run::new(Settings { memory: 18 << 20, ..Settings::default() });
    assert_eq!(folder.columns().unwrap_err().kind, Kind::Memory);
}

#[test]
fn a_file_that_changes_midway_is_an_error() {
    for decoder in [decode::decoder as MakeDecoder, decode::ordinary] {
        let folder = TestFolder::new();
        let plain = WriterProperties::builder().set_dictionary_enabled(false);
        folder.write_with("a", &[("x", numbers(0..100_000, &DataType::Int64))], plain);
        let table = folder.open(&[]).unwrap();
        let mut stream = table.read_with(decoder, &[], 0, &[0], &all(100_000), 1000).unwrap();
        stream.next().unwrap().unwrap();
        folder.write("a", &[("x", numbers(0..200_000, &DataType::Int64))]);
        assert_eq!(stream.find_map(Result::err).unwrap().kind, Kind::Changed);
    }
}
