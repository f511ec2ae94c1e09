//! Cutting a line into fields by position.

use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};

use super::dialect::RowFault;

/// The end of a field that takes the rest of its line.
pub const OPEN_END: u32 = u32::MAX;

/// What positions count. They differ only beyond ASCII, and programs pad by either.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// Bytes of the file's own encoding.
    Bytes,
    /// Characters.
    Characters,
}

impl Unit {
    /// How many positions a character takes.
    pub(super) fn width(self, letter: char, encoding: &'static Encoding) -> usize {
        // Nothing pads UTF-16 by bytes.
        let is_one = encoding.is_single_byte() || encoding.output_encoding() != encoding;
        match self {
            Self::Bytes if encoding == UTF_8 => letter.len_utf8(),
            Self::Bytes if !is_one && !letter.is_ascii() => {
                encoding.encode(letter.encode_utf8(&mut [0; 4])).0.len()
            }
            _ => 1,
        }
    }
}

/// Where the fields of one file lie, and what its lines must be like.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Positions {
    /// Where each starts and ends, counting from 0.
    pub fields: Vec<(u32, u32)>,
    /// `None` if that must be worked out for each line.
    pub unit: Option<Unit>,
    /// The length that the sample's lines have, if they have one.
    pub length: Option<usize>,
    /// Whether so many have it that another length is damage.
    pub is_even: bool,
    /// Whether a line may be short, if the user has said.
    pub fill: Option<bool>,
}

impl Positions {
    pub fn is_open(&self) -> bool {
        self.fields.iter().any(|&(_, end)| end == OPEN_END)
    }

    /// The length of the shortest line that has every field.
    pub fn reach(&self) -> usize {
        let end = |&(start, end): &(u32, u32)| if end == OPEN_END { start } else { end };
        self.fields.iter().map(end).max().unwrap_or(0) as usize
    }

    /// Whether a last line with no line break has lost its end.
    pub fn is_cut_short(&self, line: &[u8], encoding: &'static Encoding) -> bool {
        let unit = self.unit.unwrap_or(Unit::Bytes);
        let length: usize =
            String::from_utf8_lossy(line).chars().map(|it| unit.width(it, encoding)).sum();
        self.fill != Some(true) && (1..self.length.unwrap_or(self.reach())).contains(&length)
    }
}

/// A line without the mark that DOS put at the end of a file.
pub fn without_end_mark(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\x1a").unwrap_or(line)
}

/// Cuts the lines of one file.
pub struct LineCutter {
    positions: Positions,
    /// Those of its fields that are read.
    wanted: Vec<(u32, u32)>,
    encoding: &'static Encoding,
    /// For each unit, where each position of the line in hand starts in its UTF-8.
    offsets: [Vec<u32>; 2],
}

/// The offset of a position that lies within a character.
const WITHIN: u32 = u32::MAX;

impl LineCutter {
    pub fn new(positions: &Positions, fields: &[usize], encoding: &'static Encoding) -> Self {
        let wanted = fields.iter().map(|&field| positions.fields[field]).collect();
        Self { positions: positions.clone(), wanted, encoding, offsets: <_>::default() }
    }

    pub fn width(&self) -> usize {
        self.wanted.len()
    }

    /// Gives `add` the bytes of each wanted field of a line that isn't blank.
    #[inline]
    pub fn cut(&mut self, line: &[u8], mut add: impl FnMut(Range<usize>)) -> Result<(), RowFault> {
        if line.is_ascii() {
            self.check_length(line.len(), line)?;
            let at = |position: u32| line.len().min(position as usize);
            self.wanted.iter().for_each(|&(start, end)| add(at(start)..at(end)));
            return Ok(());
        }
        let text = simdutf8::basic::from_utf8(line).map_err(|_| RowFault::Encoding)?;
        let unit = self.unit_of(text)?;
        self.check_length(self.length(unit), line)?;
        self.ranges(unit).try_for_each(|range| range.map(&mut add).ok_or(RowFault::WithinCharacter))
    }

    #[inline]
    fn check_length(&self, found: usize, line: &[u8]) -> Result<(), RowFault> {
        let Positions { fields, length, is_even, fill, .. } = &self.positions;
        let expected = match (fill, *length) {
            (Some(false), _) if found < self.positions.reach() => self.positions.reach(),
            (_, Some(usual)) if *is_even && found != usual => {
                let unpadded = found - (line.len() - line.trim_ascii_end().len());
                let lacks_whole_fields = fields.iter().any(|&(_, end)| end as usize == found);
                if if found < usual { lacks_whole_fields } else { unpadded <= usual } {
                    return Ok(());
                }
                usual
            }
            _ => return Ok(()),
        };
        Err(RowFault::Length { found, expected })
    }

    /// The unit in which to cut a line that goes beyond ASCII. Its offsets are then ready.
    fn unit_of(&mut self, line: &str) -> Result<Unit, RowFault> {
        let units = [Unit::Bytes, Unit::Characters];
        if let Some(unit) = self.positions.unit {
            self.measure(line, unit);
            return Ok(unit);
        }
        units.into_iter().for_each(|unit| self.measure(line, unit));
        let is_usual = |unit: &Unit| Some(self.length(*unit)) == self.positions.length;
        if let Some(unit) = units.into_iter().find(is_usual) {
            return Ok(unit);
        }
        let values = |unit| -> Option<Vec<_>> {
            self.ranges(unit).map(|range| Some(line[range?].trim_ascii())).collect()
        };
        match units.map(values) {
            [None, _] => Ok(Unit::Characters),
            [bytes, characters] if bytes == characters => Ok(Unit::Bytes),
            _ => Err(RowFault::TwoUnits),
        }
    }

    fn measure(&mut self, line: &str, unit: Unit) {
        let offsets = &mut self.offsets[unit as usize];
        offsets.clear();
        for (at, letter) in line.char_indices() {
            offsets.push(at as u32);
            if !letter.is_ascii() {
                offsets.resize(offsets.len() + unit.width(letter, self.encoding) - 1, WITHIN);
            }
        }
        offsets.push(line.len() as u32);
    }

    fn length(&self, unit: Unit) -> usize {
        self.offsets[unit as usize].len() - 1
    }

    fn ranges(&self, unit: Unit) -> impl Iterator<Item = Option<Range<usize>>> {
        let (offsets, length) = (&self.offsets[unit as usize], self.length(unit));
        let at = move |position: u32| {
            Some(offsets[length.min(position as usize)]).filter(|&it| it != WITHIN)
        };
        self.wanted.iter().map(move |&(start, end)| Some(at(start)? as usize..at(end)? as usize))
    }
}
