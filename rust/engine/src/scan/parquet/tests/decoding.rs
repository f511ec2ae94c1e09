//! Both decoders against what was written, and the bounds on what a stream holds.

use std::time::Duration;

use arrow_array::BinaryViewArray;
use bytes::Bytes;

use super::*;

fn random_ranges(rng: &mut Rng, rows: usize) -> Vec<Range<usize>> {
    let mut edges: Vec<_> =
        (0..2 * rng.choice([1, 3, 40]).unwrap()).map(|_| rng.usize(..=rows)).collect();
    edges.sort_unstable();
    if rng.u8(..3) == 0 {
        all(rows).into()
    } else {
        edges.chunks(2).map(|it| it[0]..it[1]).collect()
    }
}

#[test]
fn any_rows_come_back_as_they_were_written() {
    // A footer may leave an encoding out, and then our decoder hands over midway.
    let misled: MakeDecoder = |mut request| {
        request.chunks[0].simple = true;
        decode::decoder(request)
    };
    for seed in 0..80 {
        let (rng, folder) = (&mut Rng::with_seed(seed), TestFolder::new());
        let rows = rng.usize(1..1500);
        let written = random_table(rng, rows);
        folder.write_with("a", &written, random_properties(rng));
        let written = Batch::new(written.into_iter().map(|(_, array)| array).collect(), rows);
        let (table, columns) =
            (folder.open(&[]).unwrap(), Vec::from_iter(0..written.columns.len()));
        for (at, group) in table.groups().iter().enumerate() {
            let ranges = random_ranges(rng, group.rows);
            let whole = written.slice(group.first_row as usize..rows);
            let expected: Vec<_> = ranges.iter().map(|range| whole.slice(range.clone())).collect();
            for decoder in [decode::decoder, decode::ordinary, misled, PIECEMEAL] {
                let batch_rows = rng.choice([1, 7, 100, 100, 8192, 8192]).unwrap();
                let mut batches = vec![written.slice(0..0)];
                for batch in
                    table.read_with(decoder, &[], at, &columns, &ranges, batch_rows).unwrap()
                {
                    let batch = batch.unwrap();
                    assert!((1..=batch_rows).contains(&batch.rows));
                    batch.columns[0].to_data().validate_full().unwrap();
                    batches.push(batch);
                }
                let (got, expected) = (Batch::concat(&batches), Batch::concat(&expected));
                assert_eq!(got.unwrap().columns, expected.unwrap().columns, "seed {seed}");
            }
        }
    }
}

#[test]
fn codes_of_every_width_unpack() {
    let mut rng = Rng::with_seed(1);
    let bytes = Bytes::from_iter((0..32 * 5).map(|_| rng.u8(..)));
    for width in 0..=32 {
        let mut groups = [[0; 8]; 5];
        decode::for_width(width).unwrap()(&bytes[..5 * width], &mut groups);
        let bit = |at: usize| u32::from(bytes[at / 8] >> (at % 8) & 1);
        for (at, &code) in groups.as_flattened().iter().enumerate() {
            assert_eq!(code, (0..width).map(|place| bit(at * width + place) << place).sum::<u32>());
        }
    }
}

#[test]
fn no_columns_still_give_rows() {
    let folder = TestFolder::new();
    folder.write("a", &[("x", numbers(0..25, &DataType::Int32))]);
    let stream = folder.open(&[]).unwrap().read(0, &[], &[2..9, 10..25], 10).unwrap();
    assert_eq!(stream.map(|batch| batch.unwrap().rows).collect::<Vec<_>>(), [10, 10, 2]);
}

#[test]
fn wide_values_come_in_small_batches() {
    let wide = vec![7; 1 << 20];
    let values = (0..1020).map(|row| if row < 1000 { &wide[..3] } else { &wide[..] });
    let values: ArrayRef = Arc::new(BinaryViewArray::from_iter_values(values));
    let pages =
        || WriterProperties::builder().set_write_batch_size(1).set_data_page_row_count_limit(1);
    let plain = || pages().set_dictionary_enabled(false);
    let dictionary = pages().set_dictionary_page_size_limit(8 << 20);
    for properties in [dictionary, plain(), plain().set_encoding(Encoding::DELTA_LENGTH_BYTE_ARRAY)]
    {
        let folder = TestFolder::new();
        folder.write_with("a", &[("x", values.clone())], properties);
        let stream = folder.open(&[]).unwrap().read(0, &[0], &all(1020), 8192).unwrap();
        let batches: Vec<_> = stream.map(Result::unwrap).collect();
        for batch in &batches {
            assert!(batch.bytes().max(batch.columns[0].get_buffer_memory_size()) < 4 << 20);
        }
        assert!(Batch::concat(&batches).unwrap().columns[0] == values.clone());
    }
}

#[test]
fn a_page_larger_than_the_budget_is_read_in_pieces() {
    let mut rng = Rng::with_seed(1);
    let mut value = |_| Vec::from_iter((0..5000).map(|_| rng.u8(..))).repeat(200);
    let values: ArrayRef = Arc::new(BinaryViewArray::from_iter_values((0..20).map(&mut value)));
    for dictionary in [true, false] {
        let mut folder = TestFolder::new();
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(dictionary)
            .set_dictionary_page_size_limit(1 << 30)
            .set_data_page_size_limit(1 << 30);
        folder.write_with("a", &[("x", values.clone())], properties);
        folder.run = Run::new(Settings { memory: 16 << 20, ..Settings::default() });
        assert!(folder.columns().unwrap()[0] == values.clone());
        assert_eq!(folder.run.report.bytes_spilled.get() > 0, dictionary);
    }
}

/// Reads `ranges` of the first row group, calling `between` before each batch.
fn read_ranges(table: &Arc<ParquetTable>, ranges: &[Range<usize>], between: impl Fn()) -> Batch {
    between();
    let stream = table.read(0, &Vec::from_iter(0..table.bounds.len()), ranges, 3000).unwrap();
    let empty = Batch::empty(&table.columns);
    let batches = stream.map(Result::unwrap).inspect(|_| between());
    Batch::concat(&Vec::from_iter(std::iter::once(empty).chain(batches))).unwrap()
}

fn assert_rows(got: &Batch, written: &[(&str, ArrayRef)], ranges: &[Range<usize>]) {
    let columns = Vec::from_iter(written.iter().map(|(_, array)| array.clone()));
    let whole = Batch::new(columns, written[0].1.len());
    let expected = Vec::from_iter(ranges.iter().map(|range| whole.slice(range.clone())));
    assert!(got.columns == Batch::concat(&expected).unwrap().columns);
}

#[test]
fn a_slow_drive_gives_the_same_rows_and_its_memory_back() {
    const ROWS: usize = 120_000;
    let rng = &mut Rng::with_seed(1);
    let noise = numbers((0..ROWS).map(|_| rng.i64(..)), &DataType::Int64);
    let written = [("flag", random_column(rng, &DataType::Boolean, ROWS)), ("noise", noise)];
    for (page_rows, dictionary) in [(500, false), (7000, true), (ROWS, false)] {
        let mut folder = TestFolder::new();
        let properties = WriterProperties::builder()
            .set_dictionary_enabled(dictionary)
            .set_dictionary_page_size_limit(200_000)
            .set_write_batch_size(500)
            .set_data_page_row_count_limit(page_rows);
        folder.write_with("a", &written, properties);
        for memory in [1 << 20, 2 << 20, 4 << 20, 1 << 30] {
            folder.run = Run::new(Settings { memory, ..Settings::default() });
            let table = folder.open(&[]).unwrap();
            let is_slow = || (0..5).for_each(|_| table.handles.drive.record(1, Duration::MAX));
            let ranges = random_ranges(rng, ROWS);
            assert_rows(&read_ranges(&table, &ranges, is_slow), &written, &ranges);
            assert!(folder.run.pool.reserve(folder.run.pool.size()).is_some());
        }
        let table = folder.open(&[]).unwrap();
        (0..5).for_each(|_| table.handles.drive.record(1, Duration::MAX));
        let _unread = table.read(0, &[1], &all(ROWS), 100).unwrap();
        let pool = &folder.run.pool;
        assert!(pool.reserve(pool.size() - ROWS * 8).is_none(), "nothing was fetched");
    }
}

#[test]
fn columns_that_the_budget_cannot_hold_at_once_are_put_away() {
    let (rng, mut folder) = (&mut Rng::with_seed(2), TestFolder::new());
    let mut arrays = Vec::from_iter(random_table(rng, 4000).into_iter().map(|(_, array)| array));
    arrays.extend((0..40).map(|_| numbers((0..4000).map(|_| rng.i64(..)), &DataType::Int64)));
    let names = Vec::from_iter((0..arrays.len()).map(|at| format!("v{at}")));
    let written = Vec::from_iter(names.iter().map(String::as_str).zip(arrays));
    folder.write("a", &written);
    for (memory, spills) in [(1 << 20, true), (16 << 20, false)] {
        folder.run = Run::new(Settings { memory, ..Settings::default() });
        let table = folder.open(&[]).unwrap();
        for ranges in [all(4000).into(), random_ranges(rng, 4000)] {
            assert_rows(&read_ranges(&table, &ranges, || ()), &written, &ranges);
        }
        assert_eq!(folder.run.report.bytes_spilled.get() > 0, spills);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn many_streams_share_few_descriptors() {
    let folder = TestFolder::new();
    for file in 0..100 {
        folder.write(&format!("part-{file}"), &[("x", numbers([file, file], &DataType::Int64))]);
    }
    let table = folder.open(&[]).unwrap();
    let mut streams: Vec<_> =
        (0..100).map(|at| table.read(at, &[0], &all(2), 1).unwrap()).collect();
    for (file, stream) in streams.iter_mut().enumerate() {
        let expected = numbers([file as i64], &DataType::Int64);
        assert_eq!(stream.next().unwrap().unwrap().columns, [expected]);
    }
    let open =
        fs::read_dir("/proc/self/fd").unwrap().filter_map(|it| fs::read_link(it.ok()?.path()).ok());
    assert!((1..=16).contains(&open.filter(|path| path.starts_with(&folder.root)).count()));
}
