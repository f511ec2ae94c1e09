//! The reader against csv-core alone, and against the values that were written.

mod archive;
mod fixed;

use std::io::Read;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use fastrand::Rng;

use super::syntax::QuoteState;
use super::value::date::{CLEAR_FORMATS, RIVAL_FORMATS, date_format, days, ticks, time_of_day};
use super::value::number::{NumberMarks, NumberText, short_double, short_integer};
use super::*;
use crate::base::{Kind, Settings};
use crate::expr::Zone;
use crate::scan::OpenScan;
use crate::scan::fuzz::{each_seed, mutate};

type TextRows = Vec<Vec<String>>;

fn as_text() -> CsvOptions {
    CsvOptions {
        types: vec![ForColumn { column: None, value: Asked::Character }],
        delim: Some(','),
        skip: Some(0),
        na: Some(Vec::new()),
        keep_blanks: true,
        keep_empty_rows: true,
        ..CsvOptions::default()
    }
}

fn read(
    bytes: &[u8],
    options: CsvOptions,
    part_bytes: usize,
    batch_rows: usize,
) -> Result<TextRows> {
    read_beyond(bytes, b"", options, part_bytes, batch_rows)
}

/// Reads a file of which only the start was sampled. The parts, of about `part_bytes`, are read
/// last to first, so that none can lean on the one before.
fn read_beyond(
    sampled: &[u8],
    rest: &[u8],
    options: CsvOptions,
    part_bytes: usize,
    batch_rows: usize,
) -> Result<TextRows> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, sampled).unwrap();
    let run = Run::new(Settings { memory: part_bytes, batch_rows, ..Settings::default() });
    let mut source = CsvSource::discover(vec![FileRef::of(file.path())?], options, &run)?;
    std::fs::write(&file, [sampled, rest].concat()).unwrap();
    source.files = vec![FileRef::of(file.path())?];
    rows_of(source, &run)
}

fn rows_of(source: CsvSource, run: &Arc<Run>) -> Result<TextRows> {
    let source: CsvSource = serde_json::from_value(serde_json::to_value(source).unwrap()).unwrap();
    let names: Vec<_> = source.schema.iter().map(|column| column.name.clone()).collect();
    let mut parts = Vec::new();
    let scan = OpenScan::new(&source, ScanRequest::of(names), run)?;
    for part in scan.reader(None).parts().into_iter().rev() {
        parts.push(part()?.collect::<Result<Vec<_>>>()?);
    }
    let mut table = TextRows::new();
    for batch in parts.into_iter().rev().flatten() {
        assert!((1..=run.settings.batch_rows).contains(&batch.rows));
        let text = |column| {
            arrow_cast::cast(
                &crate::types::spellable(column).unwrap(),
                &arrow_schema::DataType::Utf8,
            )
            .unwrap()
        };
        let columns: Vec<Arc<_>> = batch.columns.iter().map(text).collect();
        let row =
            |at| columns.iter().map(|column| column.as_string::<i32>().value(at).into()).collect();
        table.extend((0..batch.rows).map(row));
    }
    assert_eq!(run.report.rows_read.get(), table.len() as u64);
    Ok(table)
}

fn csv_core_rows(mut bytes: &[u8], backslash: bool) -> TextRows {
    let mut reader = csv_core::ReaderBuilder::new().escape(backslash.then_some(b'\\')).build();
    let (mut table, mut row, mut field) = (TextRows::new(), Vec::new(), Vec::new());
    loop {
        let mut output = [0; 64];
        let (result, read, written) = reader.read_field(bytes, &mut output);
        bytes = &bytes[read..];
        field.extend(&output[..written]);
        match result {
            csv_core::ReadFieldResult::End => return table,
            csv_core::ReadFieldResult::Field { record_end } => {
                row.push(String::from_utf8(std::mem::take(&mut field)).unwrap());
                table.extend(record_end.then(|| std::mem::take(&mut row)));
            }
            _ => {}
        }
    }
}

fn text_of(rng: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(..=most)).map(|_| *rng.choice(pieces).unwrap()).collect()
}

/// A good file in which quoted values look like rows, and plain ones have stray quotes.
fn awkward_file(rng: &mut Rng, backslash: bool) -> String {
    let (mut file, quoted) = ("a,b,c\n".to_owned(), rng.f64().powi(2));
    let inside = [
        "x",
        "é",
        ",",
        "\n",
        "\r\n",
        "\"\"",
        " ",
        "1,2,3\n",
        "\\\\",
        if backslash { "\\\"" } else { "\\" },
    ];
    for _ in 0..rng.usize(..40) {
        let field = |rng: &mut Rng| match rng.f64() < quoted {
            true => format!("\"{}\"", text_of(rng, &inside, 6)),
            false if rng.u8(..5) == 0 => String::new(),
            false => {
                format!("p{}", text_of(rng, &["y", "\"", " ", "\u{feff}", "\\", "0123456"], 3))
            }
        };
        file += &[field(rng), field(rng), field(rng)].join(",");
        file += rng.choice(["\n", "\n", "\r\n", "\n\n", "\r"]).unwrap();
    }
    if rng.bool() { file.trim_end_matches(['\n', '\r']).into() } else { file }
}

#[test]
fn every_split_gives_the_rows_of_csv_core() {
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let escape_backslash = rng.bool();
        let file = awkward_file(&mut rng, escape_backslash);
        let expected = csv_core_rows(file.as_bytes(), escape_backslash).split_off(1);
        for (part_bytes, batch_rows) in
            [(rng.usize(1..20), 2), (rng.usize(20..300), 7), (1 << 20, 1000)]
        {
            let options = CsvOptions { escape_backslash, ..as_text() };
            assert_eq!(
                read(file.as_bytes(), options, part_bytes, batch_rows).unwrap(),
                expected,
                "seed {seed}"
            );
        }
    }
}

#[test]
fn threads_that_share_the_search_find_the_same_edges() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, awkward_file(&mut rng, false)).unwrap();
        let run = Run::new(Settings { threads: 8, ..Settings::default() });
        let file = FileRef::of(file.path()).unwrap();
        let source = CsvSource::discover(vec![file.clone()], as_text(), &run).unwrap();
        let (open, part_bytes) = (file.open().unwrap(), rng.u64(1..30));
        let [alone, shared] = [(); 2]
            .map(|()| Edges::new(file.clone(), source.layouts[0].dialect.clone(), part_bytes));
        let mut parts = Vec::from_iter(0..alone.parts());
        rng.shuffle(&mut parts);
        let expected = parts.iter().map(|&part| alone.range(part, &open, &run).unwrap());
        let found = run.parallel(parts.clone(), |_, part| shared.range(part, &open, &run));
        assert_eq!(found.unwrap(), Vec::from_iter(expected), "seed {seed}");
    }
}

#[test]
fn a_damaged_file_is_read_alike_at_every_split() {
    let (mut errors, mut tables) = (0, 0);
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let mut file = awkward_file(&mut rng, false).into_bytes();
        let at = rng.usize(..file.len());
        file[at] = rng.choice(*b"\"\"\",\nx\0\xff").unwrap();
        let whole = read_beyond(b"a,b,c\n", &file, as_text(), 1 << 30, 100);
        let split = read_beyond(b"a,b,c\n", &file, as_text(), rng.usize(1..100), 100);
        match (whole, split) {
            (Ok(whole), Ok(split)) => {
                assert!(whole == split, "seed {seed}");
                tables += 1;
            }
            (Err(whole), Err(split)) => {
                assert_eq!((whole.kind, split.kind), (Kind::Corrupt, Kind::Corrupt), "seed {seed}");
                errors += 1;
            }
            _ => panic!("seed {seed}: only one reading failed"),
        }
    }
    assert!(errors > 50 && tables > 50, "{errors} errors and {tables} tables");
}

/// Whether the file gives rows, and not an error. Split or whole, it must do the same.
fn is_read_at_every_split(bytes: &[u8], options: &CsvOptions, rng: &mut Rng) -> bool {
    match [1 << 30, rng.usize(1..100)].map(|part| read(bytes, options.clone(), part, 3)) {
        [Ok(whole), Ok(split)] => {
            assert_eq!(whole, split);
            true
        }
        [Err(whole), Err(split)] => {
            assert!(whole.kind != Kind::Internal && split.kind != Kind::Internal, "{whole}");
            false
        }
        other => panic!("only one reading failed: {other:?}"),
    }
}

#[test]
fn fuzz_csv_gives_an_error_or_the_same_rows_at_every_split() {
    let rows =
        "\"é \"\"a\"\";\nx\";007;30Sep21;2021-09-30T10:00+10:00;1.234,5;TRUE;9:40\n".repeat(4);
    let text = format!("Pay; by week\n\nnote;id;day;seen;pay;ok;at\n{rows}");
    let files: [Vec<u8>; 4] = [
        text.clone().into(),
        text.replace('\n', "\r").replace(';', ",").into(),
        encoding_rs::WINDOWS_1252.encode(&text).0.into(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    let tokens: [&[u8]; 9] =
        [b"\"", b";", b",", b"\n", b"\r", b"\\", b"\x1a", b"e999", b"\xef\xbb\xbf"];
    let (mut errors, mut tables) = (0, 0);
    each_seed(150, |rng| {
        let bytes = mutate(rng.choice(&files).unwrap(), &tokens, true, rng);
        let options = CsvOptions {
            fill: rng.bool(),
            skip_end: rng.usize(..2) * rng.usize(..14),
            skip: rng.choice([None, None, Some(2), Some(99)]).unwrap(),
            escape_backslash: rng.bool(),
            keep_empty_rows: rng.bool(),
            ..CsvOptions::default()
        };
        match is_read_at_every_split(&bytes, &options, rng) {
            true => tables += 1,
            false => errors += 1,
        }
    });
    assert!(errors > 10 && tables > 10, "{errors} errors and {tables} tables");
}

#[test]
fn fuzz_dates_and_numbers_are_refused_or_in_range() {
    let formats = CLEAR_FORMATS.iter().chain(&RIVAL_FORMATS).chain(&["%Y%m%d%H%M%OS%z"]);
    let formats = Vec::from_iter(formats.map(|format| date_format(format).unwrap()));
    let texts = [
        "2021-09-30T13:45:10.123456789+10:00",
        "9999-12-31 23:59:59.9999999",
        "30SEP2021:1:45 PM",
        "Sep 30, 2021",
        "30/09/21 0:30",
        "20210930134510.5Z",
        "12:45:10.5 am",
        "-1,234,567.25e-3",
    ];
    let tokens =
        ["0", "99999999999999999999", "-", ":", " ", ".", "é", "\u{2212}"].map(str::as_bytes);
    let mut dates = 0;
    each_seed(3000, |rng| {
        let bytes = mutate(rng.choice(texts).unwrap().as_bytes(), &tokens, true, rng);
        let text = String::from_utf8_lossy(&bytes);
        for moment in formats.iter().filter_map(|format| format.read(&text)) {
            // The years 0 to 9999, and a day on either side for an offset.
            let seconds = ticks(moment, 1000, Zone::UTC).unwrap() / 1_000_000;
            assert!((-62_167_305_600..=253_402_387_200).contains(&seconds), "{text}");
            dates += 1;
        }
        assert!(
            time_of_day(&text).is_none_or(|time| (0..86_400_000_000).contains(&time)),
            "{text}"
        );
        if let Some(number) = NumberText::default().read(&text, NumberMarks::Point)
            && let (Some(whole), Some(double)) = (number.integer(), number.double(false))
        {
            assert_eq!(whole as f64, double, "{text}");
        }
    });
    assert!(dates > 100);
}

#[test]
fn a_date_format_may_have_any_field_of_strptime() {
    let micros = |format, text| ticks(date_format(format).unwrap().read(text)?, 1000, Zone::UTC);
    let expected = micros("%F", "2021-09-30 13:45:10").unwrap();
    assert_eq!(expected, 1_633_009_510_000_000);
    for (format, text) in [
        ("%D %r", "09/30/21 01:45:10 PM"),
        ("%c", "Thu Sep 30 13:45:10 2021"),
        ("%-d.%-m.%C%y %k.%M.%S", "30.9.2021 13.45.10"),
        ("%Y %j %X %Z", "2021 273 13:45:10 UTC"),
        ("%Y %U %w %T", "2021 39 4 13:45:10"),
        ("%Y %W %u W%V %T", "2021 39 4 W39 13:45:10"),
        ("%F %T %z", "2021-09-30 09:15:10 -04 30"),
        ("%FT%T%:z", "+2021-09-30T23:45:10+10:00"),
    ] {
        assert_eq!(micros(format, text), Some(expected), "{format}");
    }
    for format in ["%F %R:%OS", "%F %R:%OS3", "%F %T.%f", "%F %T%.f"] {
        assert_eq!(micros(format, "2021-09-30 13:45:10.25"), Some(expected + 250_000), "{format}");
    }
}

#[test]
fn a_date_that_is_doubtful_or_contradicts_itself_is_refused() {
    for (format, text) in [
        ("%d/%m/%Y", "30/09/21"),
        ("%y/%m/%d", "5/05/01"),
        ("%a %F", "Mon 2021-09-30"),
        ("%F %j", "2021-09-30 1"),
        ("%F %I:%M", "2021-09-30 1:45"),
        ("%F %R %p", "2021-09-30 1:45 PM"),
        ("%F %R", "2021-09-30 24:00"),
        ("%F", "2021-09-30 and more"),
        ("%Y-%m", "2021-09"),
    ] {
        assert_eq!(date_format(format).unwrap().read(text).map(days), None, "{text}");
    }
}

#[test]
fn a_zone_keeps_its_summer_time_in_any_year() {
    let (format, zone) = (date_format("%F").unwrap(), value::zone("America/New_York").unwrap());
    for year in [2021, 2099, 2100, 2150] {
        let seconds = |text: &str, zone| ticks(format.read(text).unwrap(), 1000, zone);
        let noon = seconds(&format!("{year}-07-15 12:00"), zone);
        assert_eq!(noon, seconds(&format!("{year}-07-15 16:00"), Zone::UTC), "{year}");
    }
}

#[test]
fn leaping_over_text_is_stepping_through_it() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..20_000 {
        let syntax = CsvOptions { escape_backslash: rng.bool(), ..as_text() }.syntax(b',');
        let text = text_of(&mut rng, &["a", " ", ",", "\n", "\"", "\\"], 12);
        let step = |state, (at, byte)| syntax.step(state, byte).ok_or(at);
        let stepped = text.bytes().enumerate().try_fold(QuoteState::FieldStart, step);
        assert_eq!(syntax.skip(QuoteState::FieldStart, text.as_bytes()), stepped, "{text:?}");
    }
}

#[test]
fn a_late_error_names_its_line_in_any_part() {
    let rows = "1,\"two\r\nlines\"\r\n";
    for (bad, kind) in [
        ("x,y", Kind::Value),
        ("1", Kind::Corrupt),
        ("1,\"a\"b", Kind::Corrupt),
        ("1,\0", Kind::Corrupt),
    ] {
        let head = format!("Title\r\n\r\nn,text\r\n{}", rows.repeat(50));
        let rest = format!("{}{bad}\r\n{}", rows.repeat(500), rows.repeat(100));
        for part_bytes in [100, 1000, 1 << 30] {
            let options = CsvOptions::default();
            let error =
                read_beyond(head.as_bytes(), rest.as_bytes(), options, part_bytes, 64).unwrap_err();
            assert_eq!(error.kind, kind);
            assert!(error.message.starts_with("Line 1104 of"), "{bad:?}: {}", error.message);
        }
    }
}

#[test]
fn legacy_text_is_split_after_a_title_with_accents() {
    let text = format!("Résumé €\n\nnom;âge\n{}", "Zoë;1\n".repeat(100));
    let table = read(&encoding_rs::WINDOWS_1252.encode(&text).0, CsvOptions::default(), 50, 7);
    assert_eq!(table.unwrap(), vec![vec!["Zoë", "1"]; 100]);
}

#[test]
fn text_that_ends_within_a_character_is_refused_at_any_length() {
    for length in 0..150 {
        let text = format!("a\n{}", "x".repeat(length));
        let bytes = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes).chain([b'y']));
        let options = CsvOptions { encoding: Some("UTF-16LE".into()), ..as_text() };
        assert!(read(&bytes, options, 1 << 20, 7).unwrap_err().message.starts_with("Line 2 "));
    }
}

#[test]
fn decoded_text_is_the_same_in_reads_of_any_size() {
    for size in 1..6 {
        let mut text = input::decode(Box::new(&b"\xe9\0\xac\x20y"[..]), encoding_rs::UTF_16LE);
        let (mut whole, mut piece) = (Vec::new(), vec![0; size]);
        while let count @ 1.. = text.read(&mut piece).unwrap() {
            whole.extend_from_slice(&piece[..count]);
        }
        assert_eq!(whole, ["é€".as_bytes(), &[0xff]].concat(), "{size}");
    }
    for room in 0..64 {
        let mut whole = Vec::with_capacity(room);
        let bytes = std::io::Cursor::new(b"\xac\x20".repeat(40));
        input::decode(Box::new(bytes), encoding_rs::UTF_16LE).read_to_end(&mut whole).unwrap();
        assert_eq!(whole, "€".repeat(40).as_bytes());
    }
}

#[test]
fn quick_numbers_are_those_of_the_standard_library() {
    let (mut rng, mut quick) = (Rng::with_seed(2), 0);
    for _ in 0..50_000 {
        let text = text_of(&mut rng, &["0", "1", "7", "9", "35", "862", "4", "5", ".", "-"], 11);
        if let Some(value) = short_double(text.as_bytes(), NumberMarks::Point) {
            assert_eq!(value.to_bits(), text.parse::<f64>().unwrap().to_bits(), "{text}");
            quick += 1;
        }
        if let Some(value) = short_integer(text.as_bytes()) {
            assert_eq!(Ok(value), text.parse());
        }
    }
    assert!(quick > 10_000);
}

#[test]
fn a_double_is_taken_only_if_it_holds_the_digits() {
    let double = |text: &str| NumberText::default().read(text, NumberMarks::Point)?.double(false);
    let mut rng = Rng::with_seed(3);
    for value in (0..2000).map(|_| f64::from_bits(rng.u64(..))).filter(|value| value.is_finite()) {
        for text in [format!("{value:e}"), format!("{value:.16e}"), format!("{value:.18e}")] {
            assert_eq!(double(&text), Some(value), "{text}");
        }
    }
    assert_eq!(double("9007199254740992"), Some(9_007_199_254_740_992.0));
    assert_eq!(double("100000000000000000000"), Some(1e20));
    assert_eq!(double("1.50000000000000000000000"), Some(1.5));
    for text in [
        "9007199254740993",
        "12345678901234567890.12",
        "0.12345678901234567890123",
        "1e999",
        "1e-999",
    ] {
        assert_eq!(double(text), None, "{text}");
    }
}
