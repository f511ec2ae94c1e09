//! SPSS's values, and the formats that tell a date from a number.

use crate::scan::statistical::cursor::Order;
use crate::scan::statistical::dictionary::{
    Codes, DeclaredMissing, Meaning, Storage, Variable, unpadded,
};
use crate::scan::statistical::numbers::Cells;
use crate::types::NA_REAL;

/// The days from 14 October 1582 to 1970.
const ORIGIN: f64 = 141_428.0;
pub const SYSTEM_MISSING: f64 = f64::MIN;
/// `LO` and `HI`, which end an open range.
const LOWEST: f64 = f64::MIN.next_up();
const HIGHEST: f64 = f64::MAX;

/// By their numbers, from 0.
const FORMATS: [&str; 42] = [
    "", "A", "AHEX", "COMMA", "DOLLAR", "F", "IB", "PIBHEX", "P", "PIB", "PK", "RB", "RBHEX", "",
    "", "Z", "N", "E", "", "", "DATE", "TIME", "DATETIME", "ADATE", "JDATE", "DTIME", "WKDAY",
    "MONTH", "MOYR", "QYR", "WKYR", "PCT", "DOT", "CCA", "CCB", "CCC", "CCD", "CCE", "EDATE",
    "SDATE", "MTIME", "YMDHMS",
];

fn doubles(cells: &Cells, out: &mut Vec<f64>) {
    cells.read(out, |bits| match f64::from_bits(bits) {
        x if x.is_nan() | (x == SYSTEM_MISSING) | (x == LOWEST) | (x == HIGHEST) => NA_REAL,
        x => x,
    });
}

/// A variable of this `width`, which is 0 for a number, with this format for printing.
pub fn variable(width: usize, format: u32) -> Variable {
    let [decimals, columns, kind, _] = format.to_le_bytes();
    let name = FORMATS.get(usize::from(kind)).copied().unwrap_or_default();
    let format = match (name, columns, decimals) {
        ("", ..) => String::new(),
        ("F", ..) | (_, _, 1..) => format!("{name}{columns}.{decimals}"),
        (_, 0, _) => name.into(),
        _ => format!("{name}{columns}"),
    };
    let meaning = match name {
        "DATETIME" => Meaning::DateTime { per_second: 1.0, origin: ORIGIN },
        "DATE" | "ADATE" | "EDATE" | "JDATE" | "SDATE" => {
            Meaning::Date { per_day: 86400.0, origin: ORIGIN }
        }
        "TIME" | "DTIME" => Meaning::Time,
        _ => Meaning::Plain,
    };
    let (storage, width) = if width == 0 {
        (Storage::Number(doubles, meaning), 8)
    } else {
        (Storage::Segments, width)
    };
    let display_width = Some(columns.into());
    Variable { format: format.into_bytes(), display_width, storage, width, ..Variable::default() }
}

/// The values in some cells of the dictionary.
pub fn codes(cells: &[u8], are_numbers: bool, order: Order) -> Codes {
    let (cells, mut codes) = (cells.chunks(8), Codes::default());
    if are_numbers {
        let number =
            |cell| Some(f64::from_bits(order.number(cell))).filter(|&x| x != SYSTEM_MISSING);
        codes.numbers.extend(cells.map(|cell| number(cell).unwrap_or(f64::NAN)));
    } else {
        codes.texts.extend(cells.map(|cell| unpadded(cell).to_vec()));
    }
    codes
}

/// The values that are declared missing, of which the first two may be the ends of a range.
pub fn declared(cells: &[u8], has_range: bool, are_numbers: bool, order: Order) -> DeclaredMissing {
    let (ends, singles) = cells.split_at(if has_range && are_numbers { 16 } else { 0 });
    let mut missing = DeclaredMissing { values: codes(singles, are_numbers, order), range: None };
    if !ends.is_empty() {
        let ends = [0, 8].map(|at| match f64::from_bits(order.number(&ends[at..at + 8])) {
            x if x <= LOWEST => f64::NEG_INFINITY,
            x if x >= HIGHEST => f64::INFINITY,
            x => x,
        });
        match ends[0] == ends[1] {
            true => missing.values.numbers.insert(0, ends[0]),
            false => missing.range = Some(ends),
        }
    }
    missing
}
