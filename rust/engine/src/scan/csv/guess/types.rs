//! Choosing one column's type from what every file's sample showed. Where values could be read in
//! two ways, or some don't fit, the column stays text, which loses nothing.

use arrow_schema::{DataType, TimeUnit};

use super::formats::Formats;
use super::remarks::Remarks;
use super::survey::FileSurvey;
use super::tally::{ColumnTally, NumberCounts};
use crate::base::{Error, Kind, Result};
use crate::scan::csv::options::Asked;
use crate::scan::csv::value::date::century_doubt;
use crate::scan::csv::value::number::NumberMarks;
use crate::scan::csv::value::{Spelling, types_argument};

/// Whole numbers that all have one length of at least this are identifiers, not amounts.
const IDENTIFIER_DIGITS: usize = 11;

const AMBIGUOUS: &str = "ambiguous";
const KEPT_AS_TEXT: &str = "kept_as_text";

/// The column in one file.
pub struct SampledColumn<'a> {
    pub survey: &'a FileSurvey,
    pub tally: &'a ColumnTally,
    pub marks: NumberMarks,
}

impl SampledColumn<'_> {
    fn numbers(&self) -> &NumberCounts {
        self.tally.numbers(self.marks)
    }

    /// "line 5 of 'a.csv'", or as much of that as is known.
    fn place(&self, line: u32) -> String {
        let line = if line == 0 { "a line".into() } else { format!("line {line}") };
        format!("{line} of '{}'", self.survey.file.path.display())
    }
}

pub struct TypeChoice<'a> {
    pub name: &'a str,
    pub seen: Vec<SampledColumn<'a>>,
    pub asked: Option<Asked>,
    pub formats: &'a Formats<'a>,
    pub zone: &'a str,
    pub remarks: &'a mut Remarks,
}

impl TypeChoice<'_> {
    /// The type, and how each file spells it.
    pub fn make(mut self) -> Result<(DataType, Vec<Spelling>)> {
        let name = self.name;
        let has_format = self.formats.given_for(Some(name)) != 0;
        let values = self.sum(|seen| seen.tally.values);
        let are_dates = values > 0 && self.seen.iter().all(|seen| seen.tally.formats != 0);
        let mut date_formats = vec![None; self.seen.len()];
        let data = match self.asked {
            Some(asked) if !matches!(asked, Asked::Date | Asked::Datetime) => asked.data(self.zone),
            None if !has_format && !are_dates => self.undated(values),
            asked => match self.date_formats() {
                Ok(formats) => {
                    date_formats = formats;
                    self.dated()
                }
                Err(rivals) => {
                    let what = format!("The dates in `{name}` can be read in more than one way");
                    let remedy = format!("Say which, with {rivals}.");
                    if asked.is_some() {
                        return Err(Error::new(Kind::Argument, format!("{what}.")).hint(remedy));
                    }
                    self.remarks.warn(AMBIGUOUS, format!("{what}, so they stay text."), remedy);
                    DataType::Utf8View
                }
            },
        };
        let truncates = matches!(data, DataType::Timestamp(TimeUnit::Microsecond, _))
            && self.seen.iter().any(|seen| seen.tally.has_nanos);
        if truncates {
            let what =
                format!("Times in `{name}` are cut to the microsecond, so that distant dates fit.");
            self.remarks.warn("precision", what, self.set("To keep every digit", "character"));
        }
        // Where semicolons separate the fields, `1.234` is as often a thousand as not.
        let is_doubtful = |seen: &SampledColumn| {
            seen.marks == NumberMarks::Unsettled
                && seen.survey.dialect.syntax.delim == b';'
                && seen.numbers().has_two_faced
        };
        if data == DataType::Float64 && self.seen.iter().any(is_doubtful) {
            let what =
                format!("A point in `{name}` is read as a decimal mark, but could mark thousands.");
            self.remarks.warn(AMBIGUOUS, what, r#"Say which, with `decimal_mark = "."` or `","`."#);
        }
        let is_guess = |format: &Option<String>| {
            format.as_ref().is_some_and(|format| self.formats.guesses_century(format))
        };
        let is_future = |(seen, format): (&SampledColumn, &Option<String>)| {
            let is_among = |it: &String| self.formats.is_among(it, seen.tally.future_formats);
            is_guess(format) && format.as_ref().is_some_and(is_among)
        };
        let is_told = self.seen.iter().zip(&date_formats).any(is_future);
        if is_told {
            let [what, remedy] = century_doubt(name);
            self.remarks.warn(AMBIGUOUS, what, remedy);
        }
        let is_number = data.is_numeric();
        let spelling = |(seen, date_format): (&SampledColumn, _)| Spelling {
            watches_century: is_guess(&date_format) && !is_told,
            asked: self.asked.is_some(),
            marks: if is_number { seen.marks } else { NumberMarks::Unsettled },
            date_format,
            truncates,
        };
        Ok((data, self.seen.iter().zip(date_formats).map(spelling).collect()))
    }

    /// The advice to give the column a type.
    fn set(&self, when: &str, ty: &str) -> String {
        format!("{when}, set `{}`.", types_argument(self.name, ty))
    }

    fn sum(&self, count: impl Fn(&SampledColumn) -> u32) -> u64 {
        self.seen.iter().map(|seen| u64::from(count(seen))).sum()
    }

    fn any(&self, is: impl Fn(&NumberCounts) -> bool) -> bool {
        self.seen.iter().any(|seen| is(seen.numbers()))
    }

    /// The length of every value, if they all have the same, as identifiers do.
    fn one_length(&self) -> Option<usize> {
        let least = self.seen.iter().map(|seen| seen.tally.lengths.0).min()?;
        self.seen.iter().all(|seen| seen.tally.lengths.1 <= least).then_some(least)
    }

    fn dated(&self) -> DataType {
        let any = |is: fn(&ColumnTally) -> bool| self.seen.iter().any(|seen| is(seen.tally));
        if self.asked == Some(Asked::Date) || self.asked.is_none() && !any(|tally| tally.has_time) {
            return DataType::Date32;
        }
        let is_fine = any(|tally| tally.has_nanos) && !any(|tally| tally.has_distant);
        let unit = if is_fine { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
        DataType::Timestamp(unit, Some(self.zone.into()))
    }

    /// A format for each file. One file's 31st settles the order of day and month in the others,
    /// unless another shows the opposite.
    fn date_formats(&self) -> std::result::Result<Vec<Option<String>>, String> {
        let mut distinct: Vec<_> = self.seen.iter().map(|seen| seen.tally.formats).collect();
        distinct.sort_unstable();
        distinct.dedup();
        let format = |seen: &SampledColumn| {
            let own = match seen.tally.formats {
                // Reading will stop at the value that ruled these out, and name its line.
                0 => seen.tally.last_formats & seen.tally.last_formats.wrapping_neg(),
                own => own,
            };
            let shared =
                distinct.iter().filter(|&fit| fit & own != 0).fold(own, |all, fit| all & fit);
            match self.formats.choose(if shared == 0 { own } else { shared }) {
                Err(_) if seen.tally.values == 0 => Ok(None),
                chosen => chosen.map(|format| Some(format.into())),
            }
        };
        self.seen.iter().map(format).collect()
    }

    fn undated(&mut self, values: u64) -> DataType {
        let (name, numbers) = (self.name, self.sum(|seen| seen.numbers().all));
        if values > 0 && self.sum(|seen| seen.tally.logical) == values {
            return DataType::Boolean;
        }
        let has_code = self.any(|numbers| numbers.has_code);
        let is_code = has_code
            || self.any(|numbers| numbers.has_spaces) && !self.any(|numbers| numbers.has_fraction);
        if !is_code && numbers == values && self.sum(|seen| seen.numbers().words) < values {
            return self.numeric().unwrap_or(DataType::Utf8View);
        }
        if !is_code {
            self.explain_text(values, numbers);
        } else if numbers == values && self.one_length().is_none() {
            let (what, remedy) = match has_code {
                true => (
                    "has digits that look like codes, so it is text and sorts as text",
                    self.set("If they are amounts", "double"),
                ),
                false => (
                    "stays text, but its digits may be grouped in thousands",
                    format!(
                        "If they are, set `{}` and `decimal_mark`.",
                        types_argument(name, "double")
                    ),
                ),
            };
            self.remarks.inform(KEPT_AS_TEXT, format!("`{name}` {what}."), remedy);
        }
        if self.sum(|seen| seen.tally.clocks) * 2 > values
            && self.seen.iter().any(|seen| seen.tally.has_loose_clock)
        {
            let what =
                format!("`{name}` stays text, so it doesn't sort or compare as a time does.");
            self.remarks.warn(AMBIGUOUS, what, self.set("If it is a time of day", "time"));
        }
        if self.seen.iter().any(|seen| seen.tally.has_maybe_missing) {
            let what = format!("The text column `{name}` has values such as NULL or N/A.");
            let remedy =
                r#"They stay text unless `na` lists them, as in `na = c("", "NA", "NULL")`."#;
            self.remarks.inform("maybe_missing", what, remedy);
        }
        DataType::Utf8View
    }

    /// The type of a column of numbers, unless it must stay text.
    fn numeric(&mut self) -> Option<DataType> {
        let name = self.name;
        let is_unsettled = |seen: &SampledColumn| {
            seen.marks == NumberMarks::Unsettled && seen.numbers().has_thousands
        };
        // A program writes numbers with a fixed count of decimals, or with no zero to spare.
        let quoted = || self.seen.iter().map(|seen| &seen.tally.quoted);
        let fewest = quoted().filter_map(|it| it.fewest_decimals).min().unwrap_or(0);
        if self.seen.iter().any(is_unsettled) {
            let what =
                format!("A comma in `{name}` could mark decimals or thousands, so it stays text.");
            self.remarks.warn(AMBIGUOUS, what, r#"Say which, with `decimal_mark = ","` or `"."`."#);
        } else if quoted().any(|it| it.collide || it.padded_decimals > fewest) {
            let what =
                format!("`{name}` stays text: as numbers, its quoted codes could be confused.");
            self.remarks.warn(AMBIGUOUS, what, self.set("If they are numbers", "double"));
        } else if self.any(|numbers| numbers.has_inexact) {
            let what =
                format!("`{name}` stays text, because it has more digits than a double holds.");
            self.remarks.inform(KEPT_AS_TEXT, what, self.set("To round its decimals", "double"));
        } else if self.any(|numbers| numbers.has_fraction) {
            return Some(DataType::Float64);
        } else if !self.are_identifiers() {
            let has_big = self.any(|numbers| numbers.has_big);
            return Some(if has_big { DataType::Int64 } else { DataType::Int32 });
        }
        None
    }

    fn are_identifiers(&self) -> bool {
        self.one_length().is_some_and(|length| length >= IDENTIFIER_DIGITS)
            && self.any(|numbers| numbers.has_big && !numbers.has_thousands)
            && !self.any(|numbers| numbers.has_negative)
    }

    /// Says why a column is text, if most of it looks like something else.
    fn explain_text(&mut self, values: u64, numbers: u64) {
        const CONFIRM: &str = "To confirm text, use `types`.";
        let first = |is: &dyn Fn(&SampledColumn) -> bool| self.seen.iter().find(|seen| is(seen));
        let (why, remedy) = if numbers < values && self.sum(|seen| seen.tally.comma.all) == values {
            ("but may have decimal commas".into(), r#"If it has, set `decimal_mark = ","`."#.into())
        } else if (numbers + self.sum(|seen| seen.tally.dressed)) * 2 >= values
            && let Some(seen) = first(&|seen| seen.numbers().all < seen.tally.values)
        {
            let line = seen.numbers().stray_line;
            let mut remedy = format!("If the value means missing, list it in `na`. {CONFIRM}");
            if u64::from(line) == seen.survey.dialect.data_line {
                remedy.insert_str(
                    0,
                    "If that line is part of the header, use `skip` and `col_names`. ",
                );
            }
            (format!("because {} is not a plain number", seen.place(line)), remedy)
        } else if self.sum(|seen| seen.tally.date_like) * 2 >= values
            && let Some(seen) = first(&|seen| seen.tally.formats == 0 && seen.tally.values > 0)
        {
            let place = seen.place(seen.tally.undated_line);
            (
                format!("because {place} is not a date in a format that fits the rest"),
                format!("Give its format in `date_format`, or list the value in `na`. {CONFIRM}"),
            )
        } else {
            return;
        };
        self.remarks.inform(KEPT_AS_TEXT, format!("`{}` stays text, {why}.", self.name), remedy);
    }
}
