//! Stata's `.dta`, in formats 108 to 121 (Stata 6 and later).
//!
//! The `dta` crate is not used: it lacks formats 120 and 121, holds long strings in memory, and
//! decodes every value of a row. All that it would save is this parsing of the dictionary.

mod long;
mod values;

use std::sync::Arc;

pub use long::{LongReader, LongStrings};

use super::cursor::{Cursor, Order};
use super::dictionary::{Dictionary, LabelSet, LabelSets, Opening, Storage, Variable, unpadded};
use super::plain::PlainRows;
use crate::base::{Kind, Result};

/// The most that any edition of Stata allows.
const MOST_VARIABLES: u64 = 120_000;
/// From this format, sections are between tags, as in XML.
const TAGGED: u8 = 117;
/// The type of a variable that stands for one in another file, and has no values here.
const ALIAS: u64 = 65525;
const LONG_STRING: u64 = 32768;

/// A file that is being parsed.
struct Parser {
    cursor: Cursor,
    version: u8,
}

pub fn dictionary(cursor: Cursor, opening: &Opening) -> Result<Dictionary> {
    let mut parser = Parser { cursor, version: 0 };
    let (count, rows, labels_at) = parser.header()?;
    let (mut variables, types) = parser.variables(count)?;
    parser.skip_characteristics(opening)?;
    let row_bytes = variables.iter().map(|it| it.width).sum();
    parser.tag("<data>")?;
    let body = PlainRows::new(&mut parser.cursor, row_bytes, rows, opening)?;
    parser.tag("</data><strls>")?;
    let (version, order) = (parser.version, parser.cursor.order);
    if version >= TAGGED {
        let start = parser.cursor.at;
        let length = labels_at.checked_sub(start + "</strls>".len() as u64);
        parser.cursor.skip(length.ok_or_else(|| parser.cursor.damaged("its map is wrong"))?)?;
        let strings =
            Arc::new(LongStrings::new(opening.file, version, order, start..parser.cursor.at));
        for (variable, _) in variables.iter_mut().zip(&types).filter(|(_, it)| **it == LONG_STRING)
        {
            variable.storage = Storage::Long(strings.clone());
        }
        parser.tag("</strls><value_labels>")?;
    }
    variables.retain(|variable| variable.width > 0);
    Ok(Dictionary {
        variables,
        label_sets: if opening.with_labels {
            parser.label_sets(opening)?
        } else {
            LabelSets::new()
        },
        encoding: if version >= 118 { "UTF-8" } else { "windows-1252" }.into(),
        order,
        row_bytes,
        rows: Some(body.rows()),
        body: Arc::new(body),
    })
}

impl Parser {
    /// Moves past tags, in the formats that have them.
    fn tag(&mut self, tags: &str) -> Result<()> {
        if self.version >= TAGGED { self.cursor.expect(tags) } else { Ok(()) }
    }

    /// The last of these sizes that this format is new enough for, each after its first format.
    fn size(&self, sizes: &[(u8, u64)]) -> u64 {
        sizes.iter().rfind(|(since, _)| *since <= self.version).map_or(0, |(_, size)| *size)
    }

    fn name_bytes(&self) -> u64 {
        self.size(&[(0, 9), (110, 33), (118, 129)])
    }

    /// The size of a count of variables.
    fn count_bytes(&self) -> u64 {
        if matches!(self.version, 119 | 121) { 4 } else { 2 }
    }

    /// The numbers of variables and rows, and where the value labels of a tagged file start.
    fn header(&mut self) -> Result<(u64, u64, u64)> {
        let cursor = &mut self.cursor;
        let is_tagged = cursor.take("<stata_dta><header><release>")?;
        let is_big = if is_tagged {
            self.version = String::from_utf8_lossy(cursor.bytes(3)?).parse().unwrap_or(0);
            cursor.expect("</release><byteorder>")?;
            cursor.take("MSF")? || cursor.expect("LSF").map(|()| false)?
        } else {
            let start = cursor.bytes(4)?;
            self.version = start[0];
            start[1] == 1
        };
        cursor.order = if is_big { Order::Big } else { Order::Little };
        if !matches!((is_tagged, self.version), (false, 108 | 110..=115) | (true, 117..=121)) {
            let reason = format!("it is in format {}, and 108 to 121 are read", self.version);
            return Err(cursor.refusal(Kind::Unsupported, &reason).hint("Save it again in Stata."));
        }
        self.tag("</byteorder><K>")?;
        let count = self.cursor.number(self.count_bytes())?;
        self.tag("</K><N>")?;
        let rows = self.cursor.number(self.size(&[(0, 4), (118, 8)]))?;
        if count > MOST_VARIABLES {
            return Err(self.cursor.damaged("it claims more variables than Stata allows"));
        }
        if !is_tagged {
            return self.cursor.skip(81 + 18).map(|()| (count, rows, 0));
        }
        self.tag("</N><label>")?;
        self.cursor.counted(self.size(&[(0, 1), (118, 2)]))?;
        self.tag("</label><timestamp>")?;
        self.cursor.counted(1)?;
        self.tag("</timestamp></header><map>")?;
        let map = (0..14).map(|_| self.cursor.number(8)).collect::<Result<Vec<_>>>()?;
        self.tag("</map>").map(|()| (count, rows, map[11]))
    }

    /// A section that has a text for each variable.
    fn texts(&mut self, section: &str, count: u64, width: u64) -> Result<Vec<Vec<u8>>> {
        self.tag(&format!("<{section}>"))?;
        let texts = (0..count).map(|_| Ok(unpadded(self.cursor.bytes(width)?).to_vec()));
        let texts = texts.collect::<Result<_>>()?;
        self.tag(&format!("</{section}>")).map(|()| texts)
    }

    /// The variables, and the code for the type of each.
    fn variables(&mut self, count: u64) -> Result<(Vec<Variable>, Vec<u64>)> {
        self.tag("<variable_types>")?;
        let width = self.size(&[(0, 1), (TAGGED, 2)]);
        let types = (0..count).map(|_| self.cursor.number(width)).collect::<Result<Vec<_>>>()?;
        self.tag("</variable_types>")?;
        let names = self.texts("varnames", count, self.name_bytes())?;
        self.texts("sortlist", count + 1, self.count_bytes())?;
        let formats = self.texts("formats", count, self.size(&[(0, 12), (114, 49), (118, 57)]))?;
        let sets = self.texts("value_label_names", count, self.name_bytes())?;
        let labels = self.texts("variable_labels", count, self.size(&[(0, 81), (118, 321)]))?;
        let (mut variables, mut offset) = (Vec::new(), 0);
        let texts = names.into_iter().zip(formats).zip(sets).zip(labels);
        for (&code, (((name, format), label_set), label)) in types.iter().zip(texts) {
            let (storage, width) = match code {
                ALIAS if self.version >= 120 => (Storage::Text, 0),
                LONG_STRING => (Storage::Text, 8),
                _ => values::storage(code, self.version, &format)
                    .ok_or_else(|| self.cursor.damaged("a variable has no known type"))?,
            };
            let rest = Variable::default();
            variables.push(Variable {
                name,
                label,
                format,
                label_set,
                storage,
                offset,
                width,
                ..rest
            });
            offset += width;
        }
        Ok((variables, types))
    }

    fn skip_characteristics(&mut self, opening: &Opening) -> Result<()> {
        self.tag("<characteristics>")?;
        while self.version < TAGGED || self.cursor.take("<ch>")? {
            opening.run.check()?;
            let is_last = self.version < TAGGED && self.cursor.number(1)? == 0;
            let length = self.cursor.number(self.size(&[(0, 2), (110, 4)]))?;
            if is_last {
                return if length == 0 {
                    Ok(())
                } else {
                    Err(self.cursor.damaged("its notes don't end"))
                };
            }
            self.cursor.skip(length)?;
            self.tag("</ch>")?;
        }
        self.tag("</characteristics>")
    }

    /// Reads to the end of the file.
    fn label_sets(&mut self, opening: &Opening) -> Result<LabelSets> {
        let (mut sets, order) = (LabelSets::new(), self.cursor.order);
        while if self.version >= TAGGED {
            self.cursor.take("<lbl>")?
        } else {
            self.cursor.left() > 0
        } {
            opening.run.check()?;
            let length = self.cursor.number(4)?;
            let name = unpadded(self.cursor.bytes(self.name_bytes())?).to_vec();
            self.cursor.skip(3)?;
            let set = label_set(self.cursor.bytes(length)?, order, self.version);
            sets.insert(
                name,
                set.ok_or_else(|| self.cursor.damaged("value labels can't be parsed"))?,
            );
            self.tag("</lbl>")?;
        }
        self.tag("</value_labels></stata_dta>").map(|()| sets)
    }
}

/// A table has a count, the size of its text, each label's place in that, each value, and the text.
fn label_set(table: &[u8], order: Order, version: u8) -> Option<LabelSet> {
    /// Labels may share their text, but not so much as to fill memory.
    const MOST_BYTES: usize = 256 << 20;
    let count = order.count(table, 0, 4)?;
    let text = table.get(8 + 8 * count..)?.get(..order.count(table, 4, 4)?)?;
    let (mut set, mut room) = (LabelSet::default(), MOST_BYTES);
    for at in 0..count {
        let label = unpadded(text.get(order.count(table, 8 + 4 * at, 4)?..)?);
        room = room.checked_sub(label.len())?;
        set.labels.push(label.to_vec());
        let code = order.count(table, 8 + 4 * (count + at), 4)? as i32;
        set.codes.numbers.push(values::labelled(code, version));
    }
    Some(set)
}
