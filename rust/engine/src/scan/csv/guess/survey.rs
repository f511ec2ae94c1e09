//! All that a sample tells about one file.

use super::formats::Formats;
use super::header::HeaderRow;
use super::lines;
use super::names::{self, setting_for};
use super::remarks::Remarks;
use super::sample::{FileSample, SampleSize};
use super::tally::{ColumnTally, looks_typed};
use crate::base::{Error, Kind, Result, Run};
use crate::scan::FileRef;
use crate::scan::csv::dialect::{FileDialect, RowFault};
use crate::scan::csv::fields::{FieldTable, Fields};
use crate::scan::csv::value::Missing;
use crate::scan::csv::{CsvOptions, MAX_ROW_BYTES};

/// A head with fewer rows than this is read again, at greater length.
const FEWEST_ROWS: usize = 20;
const ROWS_AT_ONCE: usize = 256;
const TOTALS: [&str; 3] = ["total", "totals", "grand total"];

pub struct FileSurvey {
    pub file: FileRef,
    pub dialect: FileDialect,
    pub missing: Missing,
    pub names: Vec<String>,
    pub tallies: Vec<ColumnTally>,
    pub estimated_rows: u64,
    pub remarks: Remarks,
    rows_seen: usize,
    /// How many of the rows seen start with "Total", and whether the last does.
    totals: (usize, bool),
    /// The line of the first row seen that repeats the header, or 0 if that isn't known.
    second_header: Option<u32>,
}

impl FileSurvey {
    /// Looks at a file. One with no rows and no header gives `None`.
    pub fn of(
        file: FileRef,
        mut effort: SampleSize,
        options: &CsvOptions,
        formats: &Formats,
        run: &Run,
    ) -> Result<Option<Self>> {
        loop {
            run.check()?;
            let sample = FileSample::take(&file, effort, options, run)?;
            let is_last_try = sample.is_whole || effort.head_bytes > MAX_ROW_BYTES as u64;
            match HeaderRow::find(&sample.head, sample.is_whole, options, &file.path)? {
                Some(header) => {
                    let mut survey = Self::start(&file, &sample, &header, options, formats)?;
                    survey.tally(&sample, header.data_at, formats, run)?;
                    if survey.rows_seen == 0
                        && !sample.is_whole
                        && is_last_try
                        && options.fixed.is_some()
                    {
                        return Err(RowFault::TooLong.error(&file.path, survey.dialect.data_line));
                    }
                    if is_last_try || survey.rows_seen >= FEWEST_ROWS {
                        survey.finish(&header, options);
                        return Ok(Some(survey));
                    }
                }
                None if sample.is_whole => return Ok(None),
                None if is_last_try => {
                    let line = options.skip.unwrap_or(0) as u64 + 1;
                    return Err(RowFault::TooLong.error(&file.path, line));
                }
                None => {}
            }
            effort.head_bytes = (effort.head_bytes * 8).min(MAX_ROW_BYTES as u64 + 1);
        }
    }

    fn start(
        file: &FileRef,
        sample: &FileSample,
        header: &HeaderRow,
        options: &CsvOptions,
        formats: &Formats,
    ) -> Result<Self> {
        let (head, path) = (&sample.head, file.path.display());
        let count = |byte, end: usize| memchr::memchr_iter(byte, &head[..end]).count() as u64;
        let line_end =
            if count(b'\r', head.len()) > 2 * count(b'\n', head.len()) { b'\r' } else { b'\n' };
        let line = count(line_end, header.at) + 1;
        let written = &head[header.at..header.data_at];
        let unreadable = str::from_utf8(written).is_err().then_some(RowFault::Encoding);
        if let Some(fault) =
            written.contains(&0).then_some(RowFault::Nul).or(unreadable).or(header.fault)
        {
            return Err(fault.error(&file.path, line));
        }

        let mut remarks = Remarks::default();
        if header.has_title {
            let what = format!("The header of '{path}' was taken to be line {line}.");
            let remedy = format!("Confirm it with `skip = {}`, or give another number.", line - 1);
            remarks.inform("title", what, remedy);
        }
        if sample.encoding_is_assumed {
            let what = format!("'{path}' is not UTF-8, and is read as Windows-1252.");
            let remedy = r#"Confirm it with `encoding = "windows-1252"`, or name another."#;
            remarks.inform("encoding", what, remedy);
        }
        let mut names = match &options.col_names {
            Some(given) if (header.names.len()..=header.width).contains(&given.len()) => {
                given.clone()
            }
            Some(given) => {
                let (given, width) = (given.len(), header.width);
                let message = format!(
                    "`col_names` has length {given}, but line {line} of '{path}' has {width} fields."
                );
                return Err(Error::new(Kind::Argument, message)
                    .hint("If that line is not part of the table, set `skip`.")
                    .file(&file.path));
            }
            None if options.header == Some(false) => {
                (1..=header.width).map(|at| format!("X{at}")).collect()
            }
            None => header.names.clone(),
        };
        let repaired = names::repair(&mut names);
        if !repaired.is_empty() {
            let what =
                format!("Empty or repeated names in '{path}' became {}.", names::list(&repaired));
            remarks.inform("names", what, "Use `rename()` to choose others.");
        }

        let positions = options.fixed.as_ref().map(|fixed| {
            lines::positions(file, (sample, header.data_at), (options, fixed), &mut remarks)
        });
        let known = if options.header == Some(false) { &names } else { &header.names };
        let dialect = FileDialect {
            compression: sample.compression,
            encoding: sample.encoding.name().into(),
            syntax: header.syntax,
            line_end,
            data_at: sample.offset(header.data_at),
            data_end: sample.end,
            data_line: count(line_end, header.data_at) + 1,
            width: header.width,
            columns: names.len(),
            fill: options.fill,
            header: if positions.is_none() { known.clone() } else { Vec::new() },
            positions,
        };
        let (spellings, keep_blanks) = (options.na.clone(), options.keep_blanks);
        let tally = |name: &String| {
            ColumnTally::new(formats.candidates(name, setting_for(&options.types, name)))
        };
        Ok(Self {
            file: file.clone(),
            dialect,
            missing: Missing { spellings, keep_blanks, quotes_all: true },
            tallies: names.iter().map(tally).collect(),
            names,
            estimated_rows: 0,
            remarks,
            rows_seen: 0,
            totals: (0, false),
            second_header: None,
        })
    }

    fn tally(
        &mut self,
        sample: &FileSample,
        data_at: usize,
        formats: &Formats,
        run: &Run,
    ) -> Result<()> {
        let head = &sample.head[data_at..];
        let (used, fault) = self.tally_text(head, Some(self.dialect.data_line), formats, run)?;
        let unclosed = (sample.is_whole && used < head.len()).then_some(RowFault::Unclosed);
        if let Some(fault) = fault.or(unclosed) {
            let line = self.dialect.data_line + self.dialect.count_lines(&head[..used]);
            return Err(fault.error(&self.file.path, line));
        }
        let bytes = sample.head.len() as f64 / sample.share - data_at as f64;
        self.estimated_rows = match sample.is_whole {
            true => self.rows_seen as u64,
            false => (self.rows_seen as f64 * bytes / used.max(1) as f64) as u64,
        };
        self.totals.1 &= sample.is_whole;
        for spot in &sample.spots {
            // A spot that starts inside quotes could only make a type wider than it need be.
            let start = self.dialect.syntax.certain_row_start(spot).unwrap_or(0);
            self.tally_text(&spot[start..], None, formats, run)?;
        }
        Ok(())
    }

    /// Counts the whole rows of `text`, and returns where they end, or where a fault stopped them.
    fn tally_text(
        &mut self,
        text: &[u8],
        mut line: Option<u64>,
        formats: &Formats,
        run: &Run,
    ) -> Result<(usize, Option<RowFault>)> {
        let every_field = Vec::from_iter(0..self.dialect.width);
        let (mut fields, mut done) = (Fields::of(&self.dialect, &every_field), 0);
        let most = (ROWS_AT_ONCE * 100 / self.dialect.width).clamp(1, ROWS_AT_ONCE);
        loop {
            run.check()?;
            let (rest, mut taken) = (&text[done..], 0);
            if let Err(fault) = fields.fill(rest, &mut taken, most, &self.dialect, false) {
                return Ok((done + taken, Some(fault)));
            }
            if let Some(at) = fields.dropped_header.take() {
                let line = line.map_or(0, |line| line + self.dialect.count_lines(&rest[..at]));
                self.second_header.get_or_insert(line as u32);
            }
            let cells = match FieldTable::new(&rest[..taken], &fields, self.dialect.width) {
                Err((at, fault)) => return Ok((done + at, Some(fault))),
                Ok(_) if taken == 0 => return Ok((done, None)),
                Ok(cells) => cells,
            };
            let mut from = 0;
            let mut line_at = |at: usize| {
                line = line.map(|line| line + self.dialect.count_lines(&rest[from..at]));
                from = at;
                line.map_or(0, |line| line as u32)
            };
            let lines: Vec<_> = fields.starts.iter().map(|&at| line_at(at as usize)).collect();
            line_at(taken);
            for (field, tally) in self.tallies.iter_mut().enumerate() {
                self.missing.quotes_all &=
                    cells.column(field).all(|cell| cell.quoted || cell.absent);
                let cells = cells.column(field).zip(lines.iter().copied());
                tally.add(cells, &self.missing, &formats.all);
            }
            for cell in cells.column(0) {
                let label = cell.text.trim().trim_end_matches(':');
                let is_total = TOTALS.iter().any(|word| word.eq_ignore_ascii_case(label));
                self.totals = (self.totals.0 + usize::from(is_total), is_total);
            }
            if let Some(row) = self.other_header_in(cells) {
                return Ok((done + fields.starts[row] as usize, Some(RowFault::OtherHeader)));
            }
            self.rows_seen += cells.rows();
            done += taken;
        }
    }

    /// The first row that has all the names, in a table where a name is no value of its column.
    fn other_header_in(&self, cells: FieldTable) -> Option<usize> {
        let names = &self.dialect.header;
        let is_in = |row: usize, name: &String| {
            let mut fields = (0..names.len()).filter_map(|field| cells.column(field).nth(row));
            fields.any(|cell| names::is_name(cell.text, name))
        };
        let is_mostly_typed = |(name, tally): (&String, &ColumnTally)| {
            !looks_typed(name) && (tally.point.all + tally.date_like) * 2 > tally.values
        };
        if names.len() < 2 || !names.iter().zip(&self.tallies).any(is_mostly_typed) {
            return None;
        }
        let is_named = |text: &str| names.iter().any(|name| names::is_name(text, name));
        let rows = cells.column(0).enumerate().filter(|(_, cell)| is_named(cell.text));
        rows.map(|(row, _)| row).find(|&row| names.iter().all(|name| is_in(row, name)))
    }

    fn finish(&mut self, header: &HeaderRow, options: &CsvOptions) {
        let path = self.file.path.display();
        let is_typed = |tally: &ColumnTally| {
            tally.values > 0
                && (tally.point.all.max(tally.comma.all) == tally.values || tally.formats != 0)
        };
        // Among nothing but text, the names could be a row's values.
        let mut columns = self.dialect.header.iter().zip(&self.tallies);
        if !columns.any(|(name, tally)| is_typed(tally) && !looks_typed(name)) {
            self.dialect.header.clear();
        }
        if let Some(line) = self.second_header.filter(|_| self.dialect.header.is_empty()) {
            let line = if line == 0 { "A line".into() } else { format!("Line {line}") };
            let what = format!("{line} of '{path}' repeats the header, and is read as data.");
            let remedy = "If files were joined end to end, scan them as they were. Or drop it with `filter()`.";
            self.remarks.warn("repeated_header", what, remedy);
        }
        if self.totals == (1, true) {
            let what = format!("The last row of '{path}' looks like a row of totals.");
            let remedy = "It is read as data. Drop it with `skip_end` or `filter()`.";
            self.remarks.warn("totals", what, remedy);
        }
        // Quotes around text alone, and not around names, mark it as text.
        self.missing.quotes_all &= !header.is_bare || self.tallies.iter().any(is_typed);
        let mut typed =
            header.names.iter().zip(&self.tallies).filter(|(_, tally)| is_typed(tally)).peekable();
        if options.header.is_none()
            && options.fixed.is_none()
            && typed.peek().is_some()
            && typed.all(|(name, _)| looks_typed(name))
        {
            let what = format!("The first row of '{path}' looks like data, but is read as names.");
            let remedy = "Set `col_names = FALSE` if it is data, or `TRUE` if not.";
            self.remarks.warn("header", what, remedy);
        }
        self.tallies.iter_mut().for_each(ColumnTally::finish);
    }
}
