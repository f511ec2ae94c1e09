//! What the sampled values of one column in one file could be.

use std::cmp::Ordering;
use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;

use crate::expr::Format;
use crate::scan::csv::fields::FieldText;
use crate::scan::csv::value::date::{is_distant, today};
use crate::scan::csv::value::number::{NumberMarks, NumberText, SAFE_DIGITS};
use crate::scan::csv::value::{Missing, logical};

/// Counts of values that are numbers under one decimal mark.
#[derive(Clone, Copy, Debug, Default)]
pub struct NumberCounts {
    pub all: u32,
    /// Those with a decimal mark that are no number under the other.
    pub decisive: u32,
    /// One with thousands marks that is no number under the other mark: `1,204,000`.
    pub has_groups: bool,
    /// One that is another number under the other mark: `1,234`.
    pub has_two_faced: bool,
    /// Infinite or NaN.
    pub words: u32,
    pub has_code: bool,
    pub has_fraction: bool,
    pub has_thousands: bool,
    /// Thousands set off by spaces, as many identifiers are too.
    pub has_spaces: bool,
    pub has_big: bool,
    pub has_negative: bool,
    /// One that a double would round.
    pub has_inexact: bool,
    /// The line of the first value that is no number, or 0 if that isn't known.
    pub stray_line: u32,
}

#[derive(Debug, Default)]
pub struct ColumnTally {
    /// Values that would not be missing in a typed column. The counts below are of these.
    pub values: u32,
    /// One that would be missing only in a typed column: `NULL`, `N/A`.
    pub has_maybe_missing: bool,
    /// The first, and whether any other differs.
    first: Option<String>,
    varies: bool,
    pub logical: u32,
    pub point: NumberCounts,
    pub comma: NumberCounts,
    /// Values that look like numbers with a currency, a unit or an accountant's minus.
    pub dressed: u32,
    /// The least and greatest length.
    pub lengths: (usize, usize),
    /// A bit for each format that all values fit.
    pub formats: u64,
    /// Those that were left before the last value that was tried.
    pub last_formats: u64,
    /// Those that put some value in the future.
    pub future_formats: u64,
    pub date_like: u32,
    /// The line of the value that ruled out the last format, or 0 if that isn't known.
    pub undated_line: u32,
    pub has_time: bool,
    pub has_nanos: bool,
    /// A date that nanoseconds can't count to, such as one in the year 9999.
    pub has_distant: bool,
    /// Values shaped as `H:MM`, and whether the order of any is not that of its bytes.
    pub clocks: u32,
    pub has_loose_clock: bool,
    pub quoted: QuotedNumbers,
}

/// Evidence that numbers in quotes are codes, such as `"1.1"` and `"1.10"`.
#[derive(Clone, Debug, Default)]
pub struct QuotedNumbers {
    /// Whether one number is spelt in two ways.
    pub collide: bool,
    /// The fewest decimals in any that has some, and the most in any that ends in zero.
    pub fewest_decimals: Option<usize>,
    pub padded_decimals: usize,
    /// The length of each number's text, by its bits.
    lengths: HashMap<u64, usize>,
}

impl QuotedNumbers {
    fn add(&mut self, text: &str, number: &NumberText) {
        if number.decimals > 0 && !number.has_exponent {
            self.fewest_decimals = self.fewest_decimals.into_iter().chain([number.decimals]).min();
            if text.ends_with('0') && number.double(false) != Some(0.0) {
                self.padded_decimals = self.padded_decimals.max(number.decimals);
            }
        }
        if let Some(value) = number.double(false).filter(|value| value.is_normal()) {
            self.collide |=
                *self.lengths.entry(value.to_bits()).or_insert(text.len()) != text.len();
        }
    }
}

fn shape(pattern: &str) -> Regex {
    Regex::new(&format!("(?i-u)^({pattern})")).expect("a valid pattern")
}

static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let month = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*";
    shape(&format!(r"\d{{1,4}}([-/.]\d\d?[-/.]|[-/ ]?{month}[-/ ]?)\d\d(\d\d)?([ T:]|$)"))
});
static DRESSED: LazyLock<Regex> = LazyLock::new(|| {
    let amount = r"\d[\d.,]*";
    shape(&format!(r"(\({amount}\)|{amount} ?(-|%|(?u:€))|-?(\$|(?u:€|£)) ?-?{amount})$"))
});
static CLOCK: LazyLock<Regex> =
    LazyLock::new(|| shape(r"\d{1,3}:[0-5]\d(:\d\d([.,]\d+)?)? ?([ap]m)?$"));

/// Whether `text` is a number or a date, as a column's name seldom is.
pub fn looks_typed(text: &str) -> bool {
    let is_number =
        |marks| NumberText::default().read(text, marks).is_some_and(|number| !number.is_word);
    is_number(NumberMarks::Point) || is_number(NumberMarks::Comma) || DATE.is_match(text)
}

impl NumberCounts {
    fn add(&mut self, number: Option<&NumberText>, fits_other: bool, values: u32, line: u32) {
        let Some(number) = number else {
            if self.all + 1 == values {
                self.stray_line = line;
            }
            return;
        };
        let is_whole = !(number.has_mark || number.has_exponent || number.is_word);
        let by_mark = matches!(number.thousands, Some(b'.' | b','));
        self.all += 1;
        self.decisive += u32::from(number.has_mark && !fits_other);
        self.has_groups |= by_mark && !fits_other;
        self.has_two_faced |= fits_other && (number.has_mark || by_mark);
        self.words += u32::from(number.is_word);
        self.has_code |= number.is_code || is_whole && number.whole_digits > SAFE_DIGITS;
        self.has_fraction |= !is_whole;
        self.has_negative |= number.is_negative();
        self.has_thousands |= number.thousands.is_some();
        self.has_spaces |= number.thousands.is_some() && !by_mark;
        if is_whole {
            let is_big = |value: i64| value.unsigned_abs() > i32::MAX as u64;
            self.has_big |= number.whole_digits > 9 && number.integer().is_none_or(is_big);
        } else {
            self.has_inexact |= number.double(false).is_none();
        }
    }
}

impl ColumnTally {
    /// Nothing seen, and so every format in `formats` still possible.
    pub fn new(formats: u64) -> Self {
        Self { lengths: (usize::MAX, 0), formats, last_formats: formats, ..Self::default() }
    }

    /// Lets go of what only more values would need.
    pub fn finish(&mut self) {
        self.quoted.lengths = HashMap::default();
    }

    pub fn numbers(&self, marks: NumberMarks) -> &NumberCounts {
        if marks == NumberMarks::Comma { &self.comma } else { &self.point }
    }

    /// The decimal mark that the values show, if they are mostly numbers and show one.
    pub fn marks(&self) -> Option<NumberMarks> {
        let (marks, numbers) = match self.point.decisive.cmp(&self.comma.decisive) {
            Ordering::Greater => (NumberMarks::Point, &self.point),
            Ordering::Less => (NumberMarks::Comma, &self.comma),
            Ordering::Equal => return None,
        };
        (numbers.all * 2 > self.values).then_some(marks)
    }

    /// The only decimal mark under which the values are all numbers, by their thousands marks.
    /// Digits that points part into groups of one length are more likely addresses or codes.
    pub fn marks_by_groups(&self) -> Option<NumberMarks> {
        let is_code = self.lengths.0 == self.lengths.1 && self.lengths.0 > "1.204.000".len() + 1;
        let shows = |numbers: &NumberCounts| numbers.has_groups && numbers.all == self.values;
        let comma = (shows(&self.comma) && !is_code).then_some(NumberMarks::Comma);
        shows(&self.point).then_some(NumberMarks::Point).or(comma)
    }

    /// Whether every value is the one that a folder's name gives.
    pub fn is_only(&self, text: &str) -> bool {
        let as_number = |text: &str| text.parse::<f64>().ok();
        let is_same = |first: &String| {
            first == text || as_number(first).is_some_and(|it| Some(it) == as_number(text))
        };
        !self.varies && self.first.as_ref().is_none_or(is_same)
    }

    /// Counts cells, each with its line or 0.
    pub fn add<'a>(
        &mut self,
        cells: impl Iterator<Item = (FieldText<'a>, u32)>,
        missing: &Missing,
        formats: &[Format],
    ) {
        let (mut point, mut comma) = (NumberText::default(), NumberText::default());
        for (cell, line) in cells {
            let Some(text) = missing.typed(cell) else {
                let is_doubtful = |text: &str| !matches!(text.trim(), "" | "NA" | "None");
                self.has_maybe_missing |= missing.text(cell).is_some_and(is_doubtful);
                continue;
            };
            self.varies |= self.first.get_or_insert_with(|| text.into()) != text;
            if self.is_surely_text() {
                continue;
            }
            self.values += 1;
            self.logical += u32::from(logical(text, false).is_some());
            self.lengths = (self.lengths.0.min(text.len()), self.lengths.1.max(text.len()));
            let (point, comma) =
                (point.read(text, NumberMarks::Point), comma.read(text, NumberMarks::Comma));
            self.point.add(point, comma.is_some(), self.values, line);
            self.comma.add(comma, point.is_some(), self.values, line);
            // A comma may be all that the quotes are for.
            if let Some(number) = point.filter(|_| cell.quoted && !text.contains(',')) {
                self.quoted.add(text, number);
            }
            if point.is_none() && comma.is_none() {
                if CLOCK.is_match(text) {
                    self.clocks += 1;
                    self.has_loose_clock |= text.find(':') != Some(2) || text.ends_with(['m', 'M']);
                }
                self.date_like += u32::from(DATE.is_match(text));
                self.dressed += u32::from(DRESSED.is_match(text));
            }
            if self.formats != 0 {
                self.rule_out_formats(text, formats);
                self.undated_line = line;
            }
        }
    }

    /// Whether so few values look like anything else that more could change nothing.
    fn is_surely_text(&self) -> bool {
        let numbers = self.point.all + self.comma.all + self.dressed;
        let others = numbers + self.logical + self.date_like + self.clocks;
        self.formats == 0 && self.values > 100 + others * 10
    }

    fn rule_out_formats(&mut self, text: &str, formats: &[Format]) {
        let (alive, today) = (self.formats, today());
        self.last_formats = alive;
        for (bit, format) in formats.iter().enumerate().filter(|(bit, _)| alive >> bit & 1 == 1) {
            match format.read(text) {
                Some(reading) => {
                    let is_fine = !reading.time.nanoseconds().is_multiple_of(1000);
                    self.future_formats |= u64::from(reading.day > today) << bit;
                    self.has_time |= reading.time.fields > 0;
                    self.has_distant |= is_distant(reading);
                    self.has_nanos |= is_fine && !is_distant(reading);
                }
                None => self.formats &= !(1 << bit),
            }
        }
    }
}
