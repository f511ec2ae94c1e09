//! From cells to typed arrays. A cell that doesn't fit is an error, never a missing value.

pub mod date;
mod missing;
pub mod number;

use std::sync::Arc;

use arrow_array::builder::{BooleanBuilder, StringViewBuilder};
use arrow_array::types::{Date32Type, Float64Type, Int32Type, Int64Type, Time64MicrosecondType};
use arrow_array::types::{TimestampMicrosecondType, TimestampNanosecondType};
use arrow_array::{ArrayRef, ArrowPrimitiveType, PrimitiveArray};
use arrow_buffer::NullBufferBuilder;
use arrow_schema::{DataType, TimeUnit};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

pub use missing::{Missing, is_spelt_missing};

use super::fields::FieldText;
use crate::base::{Error, Kind, Result};
use crate::expr::{Format, Zone};
use date::{ISO, date_format, days, is_distant, ticks, time_of_day, today};
use number::{NumberMarks, NumberText, short_double, short_integer};

/// More distinct dates than a century has are not remembered.
const REMEMBERED_DATES: usize = 40_000;

/// How one file writes the values of one column.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spelling {
    /// Whether the user chose the type, which lets `007` be 7 and `T` be true.
    pub asked: bool,
    pub marks: NumberMarks,
    pub date_format: Option<String>,
    /// Whether date-times lose what is finer than their unit.
    pub truncates: bool,
    /// Whether the user has yet to hear if a two-digit year lands in the future.
    pub watches_century: bool,
}

pub fn zone(name: &str) -> Result<Zone> {
    // R would read an offset such as `+10:00` as UTC.
    Zone::named(name).ok().filter(|_| name.starts_with(char::is_alphabetic)).ok_or_else(|| {
        Error::new(Kind::Argument, format!("`tz` is \"{name}\", which is not a known time zone."))
            .hint("`OlsonNames()` lists them.")
    })
}

/// `T` and `F` are true and false only on request, since a column of `F` may as well be sexes.
pub fn logical(text: &str, asked: bool) -> Option<bool> {
    let known = if asked { 5 } else { 1 };
    let is = |words: &[&str; 5]| words[..known].iter().any(|word| word.eq_ignore_ascii_case(text));
    let is_true = is(&["true", "t", "yes", "y", "1"]);
    (is_true || is(&["false", "f", "no", "n", "0"])).then_some(is_true)
}

/// Reads the cells of one column.
pub struct FieldParser {
    data: DataType,
    spelling: Spelling,
    format: Format,
    zone: Zone,
    number: NumberText,
    /// Dates repeat, and looking one up costs a tenth of parsing it.
    dates: HashMap<Box<str>, i32>,
    /// The latest day so far.
    latest: i64,
}

impl FieldParser {
    pub fn new(data: &DataType, spelling: &Spelling) -> Result<Self> {
        Ok(Self {
            zone: if let DataType::Timestamp(_, Some(name)) = data {
                zone(name)?
            } else {
                Zone::UTC
            },
            data: data.clone(),
            spelling: spelling.clone(),
            format: date_format(spelling.date_format.as_deref().unwrap_or(ISO))?,
            number: NumberText::default(),
            dates: HashMap::default(),
            latest: i64::MIN,
        })
    }

    /// The cells as an array, or the position of the first that doesn't fit.
    pub fn convert<'a>(
        &mut self,
        cells: impl ExactSizeIterator<Item = FieldText<'a>>,
        missing: &Missing,
    ) -> std::result::Result<ArrayRef, usize> {
        let data = self.data.clone();
        if data == DataType::Utf8View {
            let mut texts = StringViewBuilder::with_capacity(cells.len());
            cells.for_each(|cell| texts.append_option(missing.text(cell)));
            return Ok(Arc::new(texts.finish()));
        }
        let texts = cells.map(|cell| missing.typed(cell));
        match data {
            DataType::Int32 => collect::<Int32Type>(texts, data, |text| {
                // The least 32-bit integer is R's missing one.
                self.integer(text)
                    .and_then(|value| value.try_into().ok())
                    .filter(|&v| v != i32::MIN)
            }),
            DataType::Int64 => collect::<Int64Type>(texts, data, |text| self.integer(text)),
            DataType::Float64 => collect::<Float64Type>(texts, data, |text| self.double(text)),
            DataType::Date32 => collect::<Date32Type>(texts, data, |text| self.date(text)),
            DataType::Timestamp(TimeUnit::Nanosecond, _) => {
                collect::<TimestampNanosecondType>(texts, data, |text| self.ticks(text, 1))
            }
            DataType::Timestamp(..) => {
                collect::<TimestampMicrosecondType>(texts, data, |text| self.ticks(text, 1000))
            }
            DataType::Time64(_) => collect::<Time64MicrosecondType>(texts, data, time_of_day),
            _ => {
                let mut values = BooleanBuilder::with_capacity(texts.len());
                for (row, text) in texts.enumerate() {
                    let value = text.map(|text| logical(text, self.spelling.asked).ok_or(row));
                    values.append_option(value.transpose()?);
                }
                Ok(Arc::new(values.finish()))
            }
        }
    }

    /// Whether a two-digit year has landed in the future.
    pub fn doubts_century(&self) -> bool {
        self.spelling.date_format.as_ref().is_some_and(|it| it.contains("%y"))
            && self.latest > today()
    }

    /// Bare texts as an array, if they all fit.
    pub fn convert_texts(&mut self, texts: &[&str]) -> Option<ArrayRef> {
        let cells = texts.iter().map(|&text| FieldText { text, quoted: true, absent: false });
        self.convert(cells, &Missing::default()).ok()
    }

    /// Ways to read `text`, which didn't fit the column called `name`.
    pub fn remedies(&mut self, name: &str, text: &str) -> Vec<String> {
        let text = text.trim();
        if super::guess::is_name(text, name) {
            let remedy = "If files were joined end to end, scan them as they were.";
            return vec![
                "It is the column's name, so the line may repeat the header.".into(),
                remedy.into(),
            ];
        }
        let mut remedies = Vec::new();
        let mut wider = "character";
        match self.data.clone() {
            DataType::Int32 if self.integer(text).is_some() => wider = "integer64",
            DataType::Int32 | DataType::Int64
                if self.double(text).is_some_and(|v| v.abs() < 1e15) =>
            {
                wider = "double";
            }
            DataType::Int32 | DataType::Int64 | DataType::Float64 => {
                let mut fits = |marks| self.number.read(text, marks).is_some();
                let mark = match [self.spelling.marks, NumberMarks::Point, NumberMarks::Comma]
                    .map(&mut fits)
                {
                    [false, true, true] => Some(r#""."` or `",""#),
                    [false, true, false] => Some(r#"".""#),
                    [false, false, true] => Some(r#"",""#),
                    _ => None,
                };
                remedies.extend(mark.map(|it| format!("It is a number if `decimal_mark = {it}`.")));
            }
            DataType::Date32 | DataType::Timestamp(..) if self.format.read(text).is_none() => {
                let format = self.spelling.date_format.as_deref().unwrap_or(ISO);
                remedies.push(format!(
                    "Its dates are read as \"{format}\". Set `date_format` if that is wrong."
                ));
            }
            DataType::Date32 => wider = "datetime",
            DataType::Timestamp(_, Some(zone))
                if self.format.read(text).and_then(|it| ticks(it, 1000, self.zone)).is_none() =>
            {
                remedies.push(format!("Clocks in {zone} skipped that time: is `tz` right?"));
            }
            DataType::Timestamp(..) => {
                remedies.push("It is more precise than the column, or beyond its range.".into());
            }
            _ => {}
        }
        remedies.push(format!("To keep it, set `{}`.", types_argument(name, wider)));
        if wider == "character" {
            remedies.push("If it stands for a missing value, list it in `na`.".into());
        }
        remedies
    }

    fn number(&mut self, text: &str) -> Option<&NumberText> {
        self.number
            .read(text, self.spelling.marks)
            .filter(|number| self.spelling.asked || !number.is_code)
    }

    #[inline]
    fn integer(&mut self, text: &str) -> Option<i64> {
        short_integer(text.as_bytes()).or_else(|| self.number(text)?.integer())
    }

    #[inline]
    fn double(&mut self, text: &str) -> Option<f64> {
        let Spelling { asked: may_round, marks, .. } = self.spelling;
        short_double(text.as_bytes(), marks).or_else(|| self.number(text)?.double(may_round))
    }

    fn date(&mut self, text: &str) -> Option<i32> {
        if let Some(&days) = self.dates.get(text) {
            return Some(days);
        }
        let days = days(self.format.read(text)?)?;
        self.latest = self.latest.max(days.into());
        if self.dates.len() < REMEMBERED_DATES && text.len() <= 32 {
            self.dates.insert(text.into(), days);
        }
        Some(days)
    }

    fn ticks(&mut self, text: &str, tick: u32) -> Option<i64> {
        let reading = self.format.read(text)?;
        self.latest = self.latest.max(reading.day);
        // No unit holds both the year and the last digits of 9999-12-31 23:59:59.9999999.
        let is_exact = reading.time.nanoseconds().is_multiple_of(tick);
        ticks(reading, tick, self.zone)
            .filter(|_| is_exact || self.spelling.truncates || is_distant(reading))
    }
}

/// The R code that gives a column a type.
pub fn types_argument(name: &str, ty: &str) -> String {
    let is_syntactic = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "._".contains(letter));
    let name = if is_syntactic { name.into() } else { format!("{name:?}") };
    format!("types = c({name} = \"{ty}\")")
}

fn collect<'a, T: ArrowPrimitiveType>(
    texts: impl ExactSizeIterator<Item = Option<&'a str>>,
    data: DataType,
    mut parse: impl FnMut(&str) -> Option<T::Native>,
) -> std::result::Result<ArrayRef, usize> {
    let mut values = Vec::with_capacity(texts.len());
    let mut nulls = NullBufferBuilder::new(texts.len());
    for (row, text) in texts.enumerate() {
        nulls.append(text.is_some());
        values.push(text.map_or(Some(T::Native::default()), &mut parse).ok_or(row)?);
    }
    Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls.finish()).with_data_type(data)))
}
