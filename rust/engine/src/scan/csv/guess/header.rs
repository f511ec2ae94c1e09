//! Finding the delimiter, and the header beneath any title.

use std::path::Path;

use super::tally::looks_typed;
use crate::base::{Error, Kind, Result};
use crate::scan::csv::CsvOptions;
use crate::scan::csv::dialect::RowFault;
use crate::scan::csv::fields::Fields;
use crate::scan::csv::syntax::Syntax;
use crate::scan::has_extension;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// The delimiter that a file's name gives is taken unless another fits more rows.
const NAMED: [(&[&str], u8); 2] = [
    (&["tsv", "tsv.gz", "tsv.zst", "tab", "tab.gz", "tab.zst"], b'\t'),
    (&["psv", "psv.gz", "psv.zst"], b'|'),
];
const ROWS_SEEN: usize = 200;
const FIELDS_SEEN: usize = 500_000;
const MOST_TITLE_ROWS: usize = 100;

/// Where the table stands in the head of a file.
pub struct HeaderRow {
    pub syntax: Syntax,
    /// As written; empty strings if the file has none.
    pub names: Vec<String>,
    /// Where the table starts, with its names if it has them.
    pub at: usize,
    pub data_at: usize,
    /// The fields in a row, of which there may be more than names.
    pub width: usize,
    /// Whether rows above it were taken for a title.
    pub has_title: bool,
    /// Whether it has names, and no quote among them.
    pub is_bare: bool,
    /// What is wrong with the first row.
    pub fault: Option<RowFault>,
    /// How many rows bear it out.
    support: usize,
}

/// A row that isn't blank. One that breaks the rules for quotes, as a title may, is one field.
struct SampledRow {
    at: usize,
    next: usize,
    fields: Vec<String>,
    has_quotes: bool,
    fault: Option<RowFault>,
}

impl SampledRow {
    fn filled(&self) -> usize {
        self.fields.iter().filter(|field| !field.is_empty()).count()
    }

    /// The number of fields up to the last that isn't empty.
    fn reach(&self) -> usize {
        self.fields.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1)
    }

    /// Whether it has no missing value among its fields. The first may name the rows, and be empty.
    fn is_gapless(&self) -> bool {
        let mut names = self.fields[..self.reach()].iter().enumerate();
        names.all(|(at, name)| name != "NA" && (at == 0 || !name.is_empty()))
    }
}

impl HeaderRow {
    /// The header of `text`, or `None` if it has no rows.
    pub fn find(
        text: &[u8],
        is_whole: bool,
        options: &CsvOptions,
        path: &Path,
    ) -> Result<Option<Self>> {
        let mut at = if text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        let mut delim = options.delim.map(|delim| delim as u8);
        at = (0..options.skip.unwrap_or(0).min(text.len())).fold(at, |at, _| next_line(text, at));
        if let Some(fixed) = &options.fixed {
            let has_rows = !text[at..].iter().all(|byte| matches!(byte, b'\n' | b'\r' | 0x1a));
            return Ok(has_rows.then(|| Self::given(fixed.names(path), at)));
        }
        // Excel's way to name the delimiter.
        if let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', named, b'\r' | b'\n', ..] = text[at..]
            && DELIMITERS.contains(&named)
        {
            delim = delim.or(Some(named));
            at = next_line(text, at);
        }
        let candidates = delim.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
        let under = |&delim: &u8| {
            let syntax = options.syntax(delim);
            Self::among(&rows(text, at, is_whole, syntax), syntax, options)
        };
        let mut found: Vec<_> = candidates.iter().filter_map(under).collect();
        let named = NAMED.iter().find(|(ends, _)| has_extension(path, ends));
        let is_named = |one: &Self| named.is_some_and(|(_, delim)| *delim == one.syntax.delim);
        // The sort is stable, so a table of one column takes the comma.
        found.sort_by_key(|one| {
            let is_too_wide = one.fault == Some(RowFault::TooWide);
            std::cmp::Reverse((one.support, is_named(one), one.width, is_too_wide))
        });
        if let [best, rival, ..] = &found[..]
            && best.support == rival.support
            && best.support > 1
            && !is_named(best)
        {
            let [best, rival] =
                [best, rival].map(|one| char::from(one.syntax.delim).escape_default());
            let message = format!(
                "The fields of '{}' could be separated by \"{best}\" or by \"{rival}\".",
                path.display()
            );
            return Err(Error::new(Kind::Argument, message)
                .hint(format!("Say which, as in `delim = \"{best}\"`."))
                .file(path));
        }
        Ok(found.into_iter().next())
    }

    /// For a fixed-width file, in which only a line break ends anything.
    fn given(names: Vec<String>, at: usize) -> Self {
        Self {
            syntax: Syntax { delim: b'\n', quote: None, backslash: false },
            width: names.len(),
            names,
            at,
            data_at: at,
            has_title: false,
            is_bare: false,
            fault: None,
            support: 0,
        }
    }

    fn among(rows: &[SampledRow], syntax: Syntax, options: &CsvOptions) -> Option<Self> {
        let has_names = options.header.unwrap_or(options.col_names.is_none());
        let mut usual = usual_width(rows)?;
        if options.fill {
            let named = options.col_names.as_ref().map(Vec::len);
            usual = rows.iter().map(|row| row.fields.len()).chain(named).max()?;
        }
        let title = || title_rows(rows, usual).or_else(|| rows_of_other_width(rows, usual));
        let top = if has_names && options.skip.is_none() { title().unwrap_or(0) } else { 0 };
        let (first, below) = (&rows[top], &rows[top + 1..]);

        // A delimiter may trail the header, the rows or both, but it trails every row or none.
        let written = first.fields.len();
        let reach =
            below.iter().filter(|row| row.fields.len() == usual).map(SampledRow::reach).max();
        let reach = reach.unwrap_or(0).max(first.reach());
        let is_usual = if has_names { reach <= written.min(usual) } else { options.fill };
        let width = if is_usual { usual } else { written };
        let mut names = first.fields.clone();
        if !has_names {
            names.fill(String::new());
        } else if !below.is_empty() || written > 1 {
            names.truncate(reach.min(width).max(1));
        }
        let agree = below.iter().filter(|row| row.fields.len() == width).count();
        Some(Self {
            syntax,
            names,
            at: first.at,
            data_at: if has_names { first.next } else { first.at },
            width,
            has_title: top > 0,
            is_bare: has_names && !first.has_quotes,
            fault: first.fault,
            support: if width > 1 { agree + 1 } else { 0 },
        })
    }
}

fn next_line(text: &[u8], at: usize) -> usize {
    let Some(end) = memchr::memchr2(b'\n', b'\r', &text[at..]) else { return text.len() };
    at + end + if text[at + end..].starts_with(b"\r\n") { 2 } else { 1 }
}

fn rows(text: &[u8], mut at: usize, is_whole: bool, syntax: Syntax) -> Vec<SampledRow> {
    let (mut fields, mut rows, mut seen) = (Fields::new(syntax), Vec::new(), 0);
    while at < text.len() && rows.len() < ROWS_SEEN && seen < FIELDS_SEEN {
        fields.clear();
        let name = |bytes: &[u8]| {
            let name = String::from_utf8_lossy(&bytes[..bytes.len().min(10_000)]);
            name.trim_matches(|letter: char| letter.is_whitespace() || letter == '\u{feff}').into()
        };
        let parsed = fields.row(text, at).and_then(|next| match next {
            None if is_whole => Err(RowFault::Unclosed),
            next => Ok(next),
        });
        let (next, names, fault) = match parsed {
            Ok(None) => break,
            Ok(Some(next)) => {
                let names = fields.spans.iter().map(|&span| name(fields.bytes(text, span)));
                (next, names.collect(), None)
            }
            Err(fault) => {
                (next_line(text, at), vec![name(&text[at..next_line(text, at)])], Some(fault))
            }
        };
        let has_quotes = fault.is_none() && fields.spans.iter().any(|span| span.quoted);
        let row = SampledRow { at, next, fields: names, has_quotes, fault };
        at = next;
        if row.filled() > 0 {
            seen += row.fields.len();
            rows.push(row);
        }
    }
    rows
}

/// The commonest number of fields in the later rows, where there is no title.
fn usual_width(rows: &[SampledRow]) -> Option<usize> {
    let widths = || rows[rows.len() / 3..].iter().map(|row| row.fields.len());
    widths().max_by_key(|&width| (widths().filter(|&other| other == width).count(), width))
}

/// How many rows stand above the header. To skip a real header would lose a row of data as well,
/// so the rows must be sparse, and the row after them must look like names and nothing else.
fn title_rows(rows: &[SampledRow], width: usize) -> Option<usize> {
    let is_sparse = |row: &SampledRow| {
        let is_other_width = row.reach() > width || row.fields.len() + 1 < width;
        row.filled() == 1
            || row.filled() * 2 <= width
            || is_other_width
            || row.fields[0].starts_with('#')
    };
    let is_names = |row: &SampledRow| {
        row.fields.len().abs_diff(width) <= 1
            && row.filled() > 1
            && row.reach() + 1 >= width
            && row.is_gapless()
            && !row.fields.iter().any(|name| looks_typed(name))
    };
    let is_padded_title =
        |row: &SampledRow| row.filled() * 2 <= width && row.fields.len() == width && width > 3;
    let is_header = |row: &SampledRow| is_names(row) && !is_padded_title(row);
    let top =
        rows.iter().take(MOST_TITLE_ROWS).position(|row| is_header(row) || !is_sparse(row))?;
    let (titles, header, below) = (&rows[..top], &rows[top], &rows[top + 1..]);
    if top == 0 || width == 1 || !is_names(header) {
        return None;
    }
    let is_set_apart = width > 2 || titles[top - 1].next < header.at;
    let are_lone_texts = titles.iter().all(|row| row.reach() == 1);
    (has_typed_column(below, width) || are_lone_texts && is_set_apart).then_some(top)
}

fn has_typed_column(rows: &[SampledRow], width: usize) -> bool {
    (0..width).any(|field| {
        let typed = |row: &&SampledRow| row.fields.get(field).is_some_and(|text| looks_typed(text));
        rows.iter().filter(typed).count() * 2 > rows.len()
    })
}

/// The same, for lines that hold delimiters and so look like rows. None of them has the table's
/// width, so none is its header, and the file could not be read with them.
fn rows_of_other_width(rows: &[SampledRow], width: usize) -> Option<usize> {
    let fits = |row: &SampledRow| row.fields.len() == width || row.reach() == width;
    let top =
        rows.iter().take(MOST_TITLE_ROWS).position(fits).filter(|&top| top > 0 && width > 1)?;
    let (titles, header, below) = (&rows[..top], &rows[top], &rows[top + 1..]);
    // A header may lack a delimiter that trails the rows.
    let reach = rows[top..].iter().filter(|row| fits(row)).map(SampledRow::reach).max()?;
    if below.is_empty() || (reach..=width).contains(&titles[0].fields.len()) {
        return None;
    }
    let names = &header.fields[..header.reach()];
    let is_year = |name: &str| name.parse().is_ok_and(|year: u32| (1800..2200).contains(&year));
    let are_words = names.iter().all(|name| !looks_typed(name));
    let are_years = names.iter().filter(|name| is_year(name)).count() > 1
        && names.iter().all(|name| is_year(name) || !looks_typed(name));
    let is_set_apart =
        titles[top - 1].next < header.at && titles.iter().all(|row| row.reach() < width);
    let is_header = is_set_apart || (are_words || are_years) && has_typed_column(below, width);
    (header.is_gapless() && !looks_typed(&names[0]) && is_header).then_some(top)
}
