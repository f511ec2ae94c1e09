//! Transport files, in versions 5 and 8. All is in records of 80 bytes, with the numbers of IBM's
//! mainframes. Blanks fill the last record, and only its size says how many rows a file has.

use std::sync::Arc;

use super::formats::{meaning, missing, spelling};
use crate::base::{Error, Kind, Result};
use crate::scan::statistical::cursor::{Cursor, Order};
use crate::scan::statistical::dictionary::{Dictionary, Opening, Storage, Variable, unpadded};
use crate::scan::statistical::numbers::Cells;
use crate::scan::statistical::plain::PlainRows;

const RECORD: u64 = 80;
const HEADER: &str = "HEADER RECORD*******";

pub fn transport(mut cursor: Cursor, opening: &Opening) -> Result<Dictionary> {
    cursor.order = Order::Big;
    if !cursor.left().is_multiple_of(RECORD) {
        return Err(cursor.cut_short());
    }
    cursor.skip(3 * RECORD)?;
    let (section, member) = header(&mut cursor)?;
    let (is_long, entry_bytes) = (section == "MEMBV8", digits(&member[26..30]));
    cursor.skip(3 * RECORD)?;
    let (section, names) = header(&mut cursor)?;
    if !section.starts_with("NAM") || !matches!(entry_bytes, 136 | 140) {
        return Err(cursor.damaged("its variables are not described"));
    }
    let (mut variables, mut row_bytes) = (Vec::new(), 0);
    for _ in 0..digits(&names[..10]) {
        let variable = variable(cursor.bytes(entry_bytes)?, row_bytes, is_long);
        let variable = variable.ok_or_else(|| cursor.damaged("a variable has no known type"))?;
        row_bytes += variable.width;
        variables.push(variable);
    }
    let (mut section, mut fields) = header(&mut cursor)?;
    if section.starts_with("LABELV") {
        long_labels(
            &mut cursor,
            digits(fields.trim_ascii_start()),
            section == "LABELV9",
            &mut variables,
        )?;
        (section, fields) = header(&mut cursor)?;
    }
    if !section.starts_with("OBS") {
        return Err(cursor.damaged("its rows are not where they should be"));
    }
    let rows =
        count_rows(&mut cursor, row_bytes as u64, if is_long { digits(&fields[..15]) } else { 0 })?;
    let mut body = PlainRows::new(&mut cursor, row_bytes, rows, opening)?;
    body.check = |block, cursor| match memchr::memmem::find(block, HEADER.as_bytes()) {
        Some(_) => Err(several_members(cursor)),
        None => Ok(()),
    };
    Ok(Dictionary {
        variables,
        label_sets: Default::default(),
        encoding: "UTF-8".into(),
        order: Order::Big,
        row_bytes,
        rows: Some(body.rows()),
        body: Arc::new(body),
    })
}

/// The name and the fields of the header that starts at the next record.
fn header(cursor: &mut Cursor) -> Result<(String, Vec<u8>)> {
    cursor.at = cursor.at.next_multiple_of(RECORD);
    cursor.expect(HEADER)?;
    let rest = cursor.bytes(RECORD - HEADER.len() as u64)?;
    Ok((String::from_utf8_lossy(unpadded(&rest[..8])).into(), rest[28..].to_vec()))
}

/// A number in a field of text, or 0.
fn digits(field: &[u8]) -> u64 {
    // Some writers follow a count of five digits with zeros.
    let field = if field.iter().take_while(|it| it.is_ascii_digit()).count() > 15 {
        &field[..5]
    } else {
        field
    };
    String::from_utf8_lossy(field).trim().parse().unwrap_or(0)
}

fn variable(entry: &[u8], offset: usize, is_long: bool) -> Option<Variable> {
    let field = |at: usize| Order::Big.number(&entry[at..at + 2]) as usize;
    let (width, format) = (field(4), unpadded(&entry[56..64]));
    let long_name = Some(unpadded(&entry[88..120])).filter(|name| is_long && !name.is_empty());
    Some(Variable {
        name: long_name.unwrap_or(unpadded(&entry[8..16])).to_vec(),
        label: unpadded(&entry[16..56]).to_vec(),
        format: spelling(format, field(64), field(66)),
        label_set: format.to_ascii_uppercase(),
        storage: match (field(0), width) {
            (1, 2..=8) => Storage::Number(doubles, meaning(format)),
            (2, 1..) => Storage::Text,
            _ => return None,
        },
        offset,
        width,
        ..Variable::default()
    })
}

/// Names, labels and perhaps formats that were too long for their first places.
fn long_labels(
    cursor: &mut Cursor,
    count: u64,
    has_formats: bool,
    variables: &mut [Variable],
) -> Result<()> {
    for _ in 0..count {
        let at = (cursor.number(2)? as usize).wrapping_sub(1);
        let variable =
            variables.get_mut(at).ok_or_else(|| cursor.damaged("a label has no variable"))?;
        let lengths = (0..if has_formats { 4 } else { 2 }).map(|_| cursor.number(2));
        for (at, length) in lengths.collect::<Result<Vec<_>>>()?.into_iter().enumerate() {
            let text = unpadded(cursor.bytes(length)?).to_vec();
            match at {
                _ if text.is_empty() => {}
                0 => variable.name = text,
                1 => variable.label = text,
                2 => {
                    if let Storage::Number(_, counted) = &mut variable.storage {
                        *counted = meaning(&text);
                    }
                    let name = text.iter().rposition(|it| !it.is_ascii_digit() && *it != b'.');
                    variable.label_set =
                        text[..name.map_or(0, |last| last + 1)].to_ascii_uppercase();
                    variable.format = text;
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// The rows from `cursor` on. Unless their number is `stated`, blank ones that lie wholly in the
/// last record can't be told from padding, and are taken for it.
fn count_rows(cursor: &mut Cursor, row_bytes: u64, stated: u64) -> Result<u64> {
    let (start, length) = (cursor.at, cursor.left());
    cursor.at += length - length.min(RECORD - 1);
    let blanks = cursor.bytes(cursor.left())?.iter().rev().take_while(|it| **it == b' ').count();
    let least = (length - blanks as u64).div_ceil(row_bytes.max(1));
    let rows = least.max(stated);
    cursor.at = start;
    if rows.saturating_mul(row_bytes) > length || stated > 0 && least > stated {
        return Err(cursor
            .cut_short()
            .hint("Or it may hold several data sets, which must be split."));
    }
    Ok(rows)
}

fn several_members(cursor: &Cursor) -> Error {
    cursor
        .refusal(Kind::Unsupported, "it holds several data sets")
        .hint("Write each to a transport file of its own.")
}

/// A sign, a power of 16 and a fraction of 56 bits. A missing value is a character with no fraction.
fn doubles(cells: &Cells, out: &mut Vec<f64>) {
    cells.read(out, |bits| {
        let (sign, first, fraction) = (bits & 1 << 63, (bits >> 56) as u8, bits << 8);
        if fraction == 0 {
            return if matches!(first, b'.' | b'_' | b'A'..=b'Z') { missing(first) } else { 0.0 };
        }
        if bits << 1 == u64::MAX << 1 {
            return f64::from_bits(sign | f64::INFINITY.to_bits());
        }
        let zeros = u64::from(fraction.leading_zeros());
        let exponent = 4 * u64::from(first & 0x7f) + (1023 - 4 * 64 - 1) - zeros;
        f64::from_bits(sign | exponent << 52 | fraction << zeros << 1 >> 12)
    });
}
