//! Fixed-width lines, whole and damaged.

use super::super::fixed::Unit;
use super::super::options::{FixedColumn, FixedOptions};
use super::*;

fn cut_at(places: &[(u32, Option<u32>)], unit: Option<Unit>, fill: Option<bool>) -> CsvOptions {
    let column = |&(begin, end)| FixedColumn { name: format!("at{begin}"), begin, end };
    let layouts = vec![places.iter().map(column).collect()];
    let fixed = Some(FixedOptions { layouts, unit, fill, ..FixedOptions::default() });
    CsvOptions { fixed, ..CsvOptions::default() }
}

#[test]
fn a_line_beyond_the_sample_is_counted_in_the_unit_that_fits() {
    let options = cut_at(&[(0, Some(4)), (4, Some(6))], None, None);
    let head = "abcd12\n".repeat(3);
    let table = read_beyond(head.as_bytes(), "éab34\néabc56\n".as_bytes(), options, 9, 2).unwrap();
    assert_eq!(table[3..], [["éab", "34"], ["éabc", "56"]]);
}

#[test]
fn fuzz_fixed_width_gives_an_error_or_the_same_rows_at_every_split() {
    let rows = "007Zoë   2021-09-30 10.5\n012      2021-10-01    7\n";
    let text = rows.repeat(3);
    let files: [Vec<u8>; 6] = [
        text.clone().into(),
        rows.repeat(51).into(),
        text.replace("ë ", "ë").replace('\n', "\r\n").into(),
        encoding_rs::WINDOWS_1252.encode(&text).0.into(),
        encoding_rs::SHIFT_JIS.encode(&text.replace("ë ", "日")).0.into(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    let tokens: [&[u8]; 7] = [b"\n", b"\r", b" ", b"\x1a", b"\0", "€".as_bytes(), b"\xef\xbb\xbf"];
    let (mut errors, mut tables) = (0, 0);
    each_seed(150, |rng| {
        let file = rng.usize(..files.len());
        let bytes = mutate(&files[file], &tokens, true, rng);
        let mut places = vec![(0, Some(3)), (3, Some(9)), (9, Some(19)), (19, Some(24))];
        let begin = rng.u32(..30);
        places[rng.usize(..4)] = (begin, rng.bool().then_some(begin + rng.u32(1..9)));
        let unit = rng.choice([None, None, Some(Unit::Bytes), Some(Unit::Characters)]).unwrap();
        let options = CsvOptions {
            encoding: (file == 4).then(|| "Shift_JIS".into()),
            skip: rng.choice([None, Some(1)]).unwrap(),
            skip_end: rng.usize(..2) * rng.usize(..8),
            keep_empty_rows: rng.bool(),
            ..cut_at(&places, unit, rng.choice([None, Some(true), Some(false)]).unwrap())
        };
        match is_read_at_every_split(&bytes, &options, rng) {
            true => tables += 1,
            false => errors += 1,
        }
    });
    assert!(errors > 10 && tables > 10, "{errors} errors and {tables} tables");
}
