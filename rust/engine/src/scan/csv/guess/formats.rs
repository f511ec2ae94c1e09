//! The date formats in the running for a column, as bits, and the choice among those that fit.

use super::names::same_name;
use crate::base::{Error, Kind, Result};
use crate::expr::Format;
use crate::scan::csv::CsvOptions;
use crate::scan::csv::options::Asked;
use crate::scan::csv::value::date::{CLEAR_FORMATS, RIVAL_FORMATS, date_format};

/// Eight digits are a date only in a column that the user has called one.
const DIGITS: &str = "%Y%m%d";

/// The user's formats, then the clear ones, the rivals and [`DIGITS`].
pub struct Formats<'a> {
    pub all: Vec<Format>,
    texts: Vec<&'a str>,
    options: &'a CsvOptions,
    own: usize,
}

fn bits(places: impl Iterator<Item = usize>) -> u64 {
    places.fold(0, |bits, bit| bits | 1 << bit)
}

impl<'a> Formats<'a> {
    pub fn new(options: &'a CsvOptions) -> Result<Self> {
        let mut texts = Vec::new();
        for setting in &options.date_format {
            if !texts.contains(&&*setting.value) {
                texts.push(&*setting.value);
            }
        }
        let own = texts.len();
        if own > 32 {
            let message = "`date_format` may hold up to 32 distinct formats.";
            return Err(Error::new(Kind::Limit, message));
        }
        texts.extend(CLEAR_FORMATS.into_iter().chain(RIVAL_FORMATS).chain([DIGITS]));
        let all = texts.iter().copied().map(date_format).collect::<Result<_>>()?;
        Ok(Self { all, texts, options, own })
    }

    /// The user's formats that name this column, or with `None` those that name none.
    pub fn given_for(&self, name: Option<&str>) -> u64 {
        let applies = |column: Option<&str>| match (column, name) {
            (Some(column), Some(name)) => same_name(column, name),
            (column, name) => column == name,
        };
        let settings = self.options.date_format.iter().filter(|it| applies(it.column.as_deref()));
        let places = settings.filter_map(|it| self.texts.iter().position(|&text| text == it.value));
        bits(places)
    }

    /// The user's formats that may apply to a column.
    pub fn given(&self, name: &str) -> Vec<&str> {
        self.texts_of(self.candidates(name, None) & bits(0..self.own)).collect()
    }

    fn texts_of(&self, bits: u64) -> impl Iterator<Item = &'a str> {
        (0..self.texts.len()).filter(move |bit| bits >> bit & 1 == 1).map(|bit| self.texts[bit])
    }

    /// Whether `format` leaves the century to be guessed, and is not the user's.
    pub fn guesses_century(&self, format: &str) -> bool {
        format.contains("%y") && !self.texts[..self.own].contains(&format)
    }

    /// Whether `format` is one of these `bits`.
    pub fn is_among(&self, format: &str, bits: u64) -> bool {
        self.texts_of(bits).any(|text| text == format)
    }

    /// The formats to try on a column.
    pub fn candidates(&self, name: &str, asked: Option<Asked>) -> u64 {
        let (named, general) = (self.given_for(Some(name)), self.given_for(None));
        let rivals = self.own + CLEAR_FORMATS.len();
        match asked {
            _ if named != 0 => named,
            // Having said which of day and month comes first, the user has ruled out the other.
            None | Some(Asked::Date | Asked::Datetime) if general != 0 => {
                general | bits(self.own..rivals)
            }
            None => bits(self.own..self.all.len() - 1),
            Some(Asked::Date | Asked::Datetime) => bits(self.own..self.all.len()),
            Some(_) => 0,
        }
    }

    /// The format to use of those that `fit`, which is not 0, or else the rivals as R code.
    pub fn choose(&self, fit: u64) -> std::result::Result<&str, String> {
        let first = fit.trailing_zeros() as usize;
        if first < self.own + CLEAR_FORMATS.len() || fit.is_power_of_two() {
            return Ok(self.texts[first]);
        }
        let rivals = self.texts_of(fit).map(|text| format!("`date_format = \"{text}\"`"));
        Err(Vec::from_iter(rivals).join(" or "))
    }
}
