//! The records that later versions of SPSS added: the encoding, long names and long strings.

use std::collections::HashMap;

use crate::base::Result;
use crate::scan::statistical::cursor::{Cursor, Order};
use crate::scan::statistical::dictionary::{LabelSet, LabelSets, Variable, unpadded};

const MACHINE: u64 = 3;
const DISPLAY: u64 = 11;
const LONG_NAMES: u64 = 13;
const LONG_WIDTHS: u64 = 14;
const ROW_COUNT: u64 = 16;
const ENCODING: u64 = 20;
const STRING_LABELS: u64 = 21;
const STRING_MISSING: u64 = 22;

/// The bytes of each kind of record.
#[derive(Default)]
pub struct Extensions(HashMap<u64, Vec<u8>>);

/// The rest of a record whose fields follow their own lengths.
struct Fields<'a>(&'a [u8], Order);

impl<'a> Fields<'a> {
    fn count(&mut self, width: usize) -> Option<usize> {
        self.1.count(self.0.split_off(..width)?, 0, width)
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        let length = self.count(4)?;
        self.0.split_off(..length).map(unpadded)
    }
}

/// Where each variable stands, by its name in upper case.
fn places(variables: &[Variable]) -> HashMap<Vec<u8>, usize> {
    variables.iter().enumerate().rev().map(|(at, it)| (it.name.to_ascii_uppercase(), at)).collect()
}

impl Extensions {
    pub fn read_next(&mut self, cursor: &mut Cursor) -> Result<()> {
        let (kind, length) = (cursor.number(4)?, cursor.number(4)? * cursor.number(4)?);
        if !matches!(
            kind,
            MACHINE | DISPLAY | LONG_NAMES | LONG_WIDTHS | ROW_COUNT | ENCODING..=STRING_MISSING
        ) {
            return cursor.skip(length);
        }
        let record = self.0.entry(kind).or_default();
        record.extend_from_slice(cursor.bytes(length)?);
        record.extend(matches!(kind, LONG_NAMES | LONG_WIDTHS).then_some(b'\t'));
        Ok(())
    }

    fn record(&self, kind: u64) -> &[u8] {
        self.0.get(&kind).map_or(&[], Vec::as_slice)
    }

    /// The count of rows, where the header has no room for it.
    pub fn rows(&self, order: Order) -> Option<u64> {
        order.count(self.record(ROW_COUNT), 8, 8).filter(|&rows| rows > 0).map(|rows| rows as u64)
    }

    /// Old versions give only the number of a code page, or 2 or 3 whatever it was.
    pub fn encoding(&self, order: Order) -> String {
        match (unpadded(self.record(ENCODING)), order.count(self.record(MACHINE), 28, 4)) {
            (name @ [_, ..], _) => String::from_utf8_lossy(&name[..name.len().min(40)]).into(),
            (_, None) => "UTF-8".into(),
            (_, Some(2 | 3)) => "windows-1252".into(),
            (_, Some(20127)) => "US-ASCII".into(),
            (_, Some(20866)) => "KOI8-R".into(),
            (_, Some(page @ 28591..=28605)) => format!("ISO-8859-{}", page - 28590),
            (_, Some(51932)) => "EUC-JP".into(),
            (_, Some(51949)) => "EUC-KR".into(),
            (_, Some(54936)) => "GB18030".into(),
            (_, Some(page)) => format!("CP{page}"),
        }
    }

    /// The pairs `NAME=value` in a record, with each name in upper case.
    fn pairs(&self, kind: u64) -> impl Iterator<Item = (Vec<u8>, &[u8])> {
        self.record(kind).split(|&byte| byte == b'\t').filter_map(|pair| {
            let (name, value) = pair.split_at(memchr::memchr(b'=', pair)?);
            Some((unpadded(name).to_ascii_uppercase(), unpadded(&value[1..])))
        })
    }

    /// Gives the variables their whole widths, names, labels and missing values.
    pub fn apply(
        &self,
        variables: &mut Vec<Variable>,
        sets: &mut LabelSets,
        order: Order,
    ) -> Option<()> {
        let display = self.record(DISPLAY);
        let has_widths = display.len() == 12 * variables.len();
        for (at, variable) in variables.iter_mut().enumerate() {
            let width =
                order.count(display, 12 * at + 4, 4).filter(|&width| has_widths && width > 0);
            let width = width.map(|width| width as u32).or(variable.display_width);
            variable.display_width = width.filter(|&width| width != 8 && width < 1 << 31);
        }
        self.join_segments(variables)?;
        let short = places(variables);
        for (name, long) in self.pairs(LONG_NAMES) {
            short.get(&name).into_iter().for_each(|&at| variables[at].name = long.to_vec());
        }
        let long = places(variables);
        let place = |name: &[u8]| {
            let name = name.to_ascii_uppercase();
            long.get(&name).or(short.get(&name)).copied()
        };
        let mut fields = Fields(self.record(STRING_LABELS), order);
        while !fields.0.is_empty() {
            let (at, _, mut set) = (place(fields.text()?)?, fields.count(4)?, LabelSet::default());
            for _ in 0..fields.count(4)? {
                set.codes.texts.push(fields.text()?.to_vec());
                set.labels.push(fields.text()?.to_vec());
            }
            variables[at].label_set = sets.len().to_string().into_bytes();
            sets.insert(variables[at].label_set.clone(), set);
        }
        let mut fields = Fields(self.record(STRING_MISSING), order);
        while !fields.0.is_empty() {
            let (at, count, length) = (place(fields.text()?)?, fields.count(1)?, fields.count(4)?);
            for nth in 0..count {
                // Some writers repeat the length for each value.
                if nth > 0 && order.count(fields.0, 0, 4) == Some(length) {
                    fields.count(4)?;
                }
                let code = unpadded(fields.0.split_off(..length)?).to_vec();
                variables.get_mut(at).filter(|it| !it.is_number())?.missing.values.texts.push(code);
            }
        }
        Some(())
    }

    /// A string of over 255 bytes is stored as one variable for each 252, though each holds 255.
    fn join_segments(&self, variables: &mut Vec<Variable>) -> Option<()> {
        let widths: HashMap<_, _> = self.pairs(LONG_WIDTHS).collect();
        let mut segments = std::mem::take(variables).into_iter();
        while let Some(mut variable) = segments.next() {
            if let Some(width) =
                widths.get(&variable.name.to_ascii_uppercase()).filter(|_| variable.width == 255)
            {
                let width: usize = std::str::from_utf8(width).ok()?.trim().parse().ok()?;
                for _ in 1..width.div_ceil(252) {
                    let next = segments
                        .next()
                        .filter(|it| !it.is_number() && variable.width % 256 == 255)?;
                    variable.width += 1 + next.width;
                }
                variable.width = variable.width.min(width + width.saturating_sub(1) / 255);
                variable.format = format!("A{width}").into_bytes();
            }
            variables.push(variable);
        }
        Some(())
    }
}
