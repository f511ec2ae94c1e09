//! SPSS's `.sav` and `.zsav`, as the developers of PSPP document them. A row is cells of 8 bytes.
//!
//! No crate is used: `ambers` loads a compressed file whole, `polars-readstat-rs` brings Polars
//! with it, and `pspp` is under the GPL.

mod coded;
mod extensions;
mod input;
mod values;

use std::sync::Arc;

use super::cursor::{Cursor, Order};
use super::dictionary::{Body, Dictionary, LabelSet, LabelSets, Opening, Variable, unpadded};
use super::plain::PlainRows;
use crate::base::Result;
use coded::CodedRows;
use extensions::Extensions;
use input::Layout;

/// The records of a dictionary that have been read. A string of over 255 bytes is still several
/// variables, and names are still the short ones.
#[derive(Default)]
struct Records {
    variables: Vec<Variable>,
    row_bytes: usize,
    label_sets: LabelSets,
    extensions: Extensions,
}

pub fn dictionary(mut cursor: Cursor, opening: &Opening) -> Result<Dictionary> {
    cursor.at = 64;
    cursor.order = if matches!(cursor.number(4)?, 2 | 3) { Order::Little } else { Order::Big };
    cursor.skip(4)?;
    let compression = cursor.number(4)?;
    cursor.skip(4)?;
    let (rows, bias) = (cursor.number(4)? as i32, f64::from_bits(cursor.number(8)?));
    cursor.skip(84)?;
    let mut records = Records::default();
    while records.read_next(&mut cursor)? {
        opening.run.check()?;
    }
    let Records { mut variables, row_bytes, mut label_sets, extensions } = records;
    let order = cursor.order;
    let filled = variables.last().is_some_and(|last| last.offset + last.width <= row_bytes);
    if !filled || extensions.apply(&mut variables, &mut label_sets, order).is_none() {
        return Err(cursor.damaged("its variables are not all described"));
    }
    let mut rows = u64::try_from(rows).ok().filter(|&rows| rows > 0).or(extensions.rows(order));
    let body: Arc<dyn Body> = match compression {
        0 => {
            let held = cursor.left() / row_bytes as u64;
            let body = PlainRows::new(&mut cursor, row_bytes, rows.unwrap_or(held), opening)?;
            if rows.is_none() && cursor.left() > 0 || body.rows() < held {
                return Err(cursor.cut_short());
            }
            rows = Some(held);
            Arc::new(body)
        }
        1 | 2 => {
            let layout = Layout::read(&mut cursor, compression == 2)?;
            rows = rows.or(layout.is_empty().then_some(0));
            Arc::new(CodedRows::new(layout, order, bias, row_bytes, rows, opening))
        }
        _ => return Err(cursor.damaged("its compression is not known")),
    };
    let encoding = extensions.encoding(order);
    Ok(Dictionary { variables, label_sets, encoding, order, row_bytes, rows, body })
}

impl Records {
    /// Gives whether there are more.
    fn read_next(&mut self, cursor: &mut Cursor) -> Result<bool> {
        match cursor.number(4)? {
            2 => self.variable(cursor)?,
            3 => self.value_labels(cursor)?,
            6 => cursor.number(4).and_then(|lines| cursor.skip(80 * lines))?,
            7 => self.extensions.read_next(cursor)?,
            999 => return cursor.skip(4).map(|()| false),
            _ => return Err(cursor.damaged("its dictionary has a record of no known kind")),
        }
        Ok(true)
    }

    /// There is a record for each cell. A string's later cells have the width -1.
    fn variable(&mut self, cursor: &mut Cursor) -> Result<()> {
        let (width, has_label) = (cursor.number(4)? as i32, cursor.number(4)? != 0);
        let (declared, format) = (cursor.number(4)? as i32, cursor.number(4)? as u32);
        cursor.skip(4)?;
        let name = unpadded(cursor.bytes(8)?).to_vec();
        let mut label = Vec::new();
        if has_label {
            let length = cursor.number(4)?;
            label =
                unpadded(&cursor.bytes(length.next_multiple_of(4))?[..length as usize]).to_vec();
        }
        let offset = self.row_bytes;
        self.row_bytes += 8;
        let is_within_last = self.variables.last().is_some_and(|it| it.offset + it.width > offset);
        if !(-1..=255).contains(&width)
            || !(-3..=3).contains(&declared)
            || is_within_last != (width < 0)
        {
            return Err(cursor.damaged("a variable has no known type"));
        }
        let order = cursor.order;
        let codes = cursor.bytes(8 * u64::from(declared.unsigned_abs()))?;
        if let Ok(width) = usize::try_from(width) {
            let mut variable = Variable { name, label, offset, ..values::variable(width, format) };
            variable.missing = values::declared(codes, declared < -1, variable.is_number(), order);
            self.variables.push(variable);
        }
        Ok(())
    }

    /// Values and their labels, and then a record of the variables that have them.
    fn value_labels(&mut self, cursor: &mut Cursor) -> Result<()> {
        let (mut set, mut codes) = (LabelSet::default(), Vec::new());
        for _ in 0..cursor.number(4)? {
            codes.extend_from_slice(cursor.bytes(8)?);
            let length = cursor.number(1)?;
            set.labels.push(unpadded(&cursor.bytes(length | 7)?[..length as usize]).to_vec());
        }
        if cursor.number(4)? != 4 {
            return Err(cursor.damaged("value labels have no variables"));
        }
        let (name, mut is_number) = (self.label_sets.len().to_string().into_bytes(), true);
        for _ in 0..cursor.number(4)? {
            let offset = 8 * cursor.number(4)? as usize;
            if let Ok(at) = self.variables.binary_search_by_key(&offset, |it| it.offset + 8) {
                self.variables[at].label_set = name.clone();
                is_number = self.variables[at].is_number();
            }
        }
        set.codes = values::codes(&codes, is_number, cursor.order);
        self.label_sets.insert(name, set);
        Ok(())
    }
}
