//! What the lengths of a fixed-width file's lines show: what its positions count, and which lines
//! are not rows.

use foldhash::HashMap;

use super::names::same_name;
use super::remarks::Remarks;
use super::sample::FileSample;
use super::survey::FileSurvey;
use crate::scan::FileRef;
use crate::scan::csv::CsvOptions;
use crate::scan::csv::fixed::{OPEN_END, Positions, Unit, without_end_mark};
use crate::scan::csv::options::{FixedColumn, FixedOptions};

/// A file is even if at most one line in so many has another length.
const EVEN_LINES: usize = 100;
const UNEVEN: &str = "uneven_lines";
const CONFIRM: &str = "If its lines may have any length, set `fill = TRUE`.";

/// A length that lines have too often for chance.
#[derive(Clone, Copy)]
struct UsualLength {
    length: usize,
    lines: usize,
    /// The lines that come before the first of that length, and after the last.
    above: usize,
    below: usize,
}

impl UsualLength {
    fn of(lengths: &[usize], positions: &Positions) -> Option<Self> {
        let mut counts: HashMap<usize, usize> = HashMap::default();
        lengths.iter().for_each(|&length| *counts.entry(length).or_default() += 1);
        let (lines, length) = counts.into_iter().map(|(length, lines)| (lines, length)).max()?;
        let above = lengths.iter().position(|&it| it == length)?;
        let below = lengths.iter().rev().position(|&it| it == length)?;
        let (odd, is_open) = (lengths.len() - lines, positions.is_open());
        let is_usual = odd == 0 && (lines > 1 || !is_open && length == positions.reach())
            || odd == above + below && lines > odd.max(if is_open { 20 } else { 2 })
            || odd > 0 && odd * EVEN_LINES <= lengths.len();
        is_usual.then_some(Self { length, lines, above, below })
    }
}

/// The whole lines of some text that aren't blank.
fn lines_of(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_break = |byte: &u8| matches!(byte, b'\n' | b'\r');
    let whole = &text[..text.iter().rposition(is_break).unwrap_or(0)];
    whole.split(is_break).map(without_end_mark).filter(|line| !line.trim_ascii().is_empty())
}

/// How to cut the file, whose rows start at `data_at` in the head of its sample.
pub fn positions(
    file: &FileRef,
    (sample, data_at): (&FileSample, usize),
    (options, fixed): (&CsvOptions, &FixedOptions),
    remarks: &mut Remarks,
) -> Positions {
    let columns = fixed.layout(&file.path);
    let field = |it: &FixedColumn| (it.begin, it.end.unwrap_or(OPEN_END));
    let (fields, unit, fill) = (columns.iter().map(field).collect(), fixed.unit, fixed.fill);
    let unit = unit.or(sample.encoding.is_single_byte().then_some(Unit::Characters));
    let mut positions = Positions { fields, unit, length: None, is_even: false, fill };

    let texts = [&sample.head[data_at..]].into_iter().chain(sample.spots.iter().map(Vec::as_slice));
    let lines = Vec::from_iter(texts.flat_map(lines_of).map(String::from_utf8_lossy));
    let usual_in = |counted: Unit| {
        let counted = unit.unwrap_or(counted);
        let length = |line: &str| match line.is_ascii() {
            true => line.len(),
            false => line.chars().map(|letter| counted.width(letter, sample.encoding)).sum(),
        };
        let usual = UsualLength::of(&Vec::from_iter(lines.iter().map(|it| length(it))), &positions);
        usual.map(|usual| (usual, Some(counted)))
    };
    let support = |it: &UsualLength| (it.lines, it.length == positions.reach());
    let found = match [Unit::Bytes, Unit::Characters].map(usual_in) {
        [Some((a, _)), Some((b, _))] if support(&a) == support(&b) => {
            (a.length == b.length).then_some((a, unit))
        }
        either => either.into_iter().flatten().max_by_key(|(usual, _)| support(usual)),
    };
    let usual = found.map(|(usual, _)| usual);
    if let Some((usual, unit)) = found {
        positions.is_even = fill != Some(true)
            && !positions.is_open()
            && lines.len() >= EVEN_LINES
            && (lines.len() - usual.lines) * EVEN_LINES <= lines.len();
        (positions.length, positions.unit) = (Some(usual.length), unit);
    }
    if fill == Some(true) {
        return positions;
    }

    let path = file.path.display();
    let is_name = |word: &&str| columns.iter().any(|column| same_name(&column.name, word));
    let has_names = lines.first().is_some_and(|it| it.split(' ').filter(is_name).count() > 1);
    if options.skip.is_none() && (has_names || usual.is_some_and(|it| it.above > 0)) {
        let what = format!("The first line of '{path}' is unlike the rest, but is read as a row.");
        let remedy = "Give the number of lines above the table in `skip`, which may be 0.";
        remarks.warn(UNEVEN, what, remedy);
    }
    if (sample.is_whole || !sample.spots.is_empty()) && usual.is_some_and(|it| it.below > 0) {
        let what = format!("The last line of '{path}' is unlike the rest, but is read as a row.");
        remarks.warn(UNEVEN, what, format!("If it is a trailer, set `skip_end`. {CONFIRM}"));
    }
    if let [only] = &lines[..]
        && sample.is_whole
        && !positions.is_open()
        && only.len() > positions.reach()
        && only.len().is_multiple_of(positions.reach())
    {
        let what = format!("'{path}' is one line, and so one row, but is as long as several.");
        remarks.warn(UNEVEN, what, "Each record must end in a line break.");
    }
    positions
}

/// Files that are cut alike should have lines of one length. If not, a layout has likely changed.
pub fn compare_files(surveys: &[FileSurvey], fixed: &FixedOptions, remarks: &mut Remarks) {
    fn cut(survey: &FileSurvey) -> Option<(&FileSurvey, &Positions)> {
        Some((survey, survey.dialect.positions.as_ref()?))
    }
    let mut models: Vec<(&FileSurvey, &Positions)> = Vec::new();
    let files = surveys.iter().filter(|_| fixed.fill != Some(true)).filter_map(cut);
    for (survey, own) in files.clone() {
        let is_telling = survey.estimated_rows > if own.is_open() { 20 } else { 1 };
        if is_telling && own.length.is_some() && models.iter().all(|it| it.1.fields != own.fields) {
            models.push((survey, own));
        }
    }
    for (survey, own) in files {
        let is_other = |(_, it): &&(_, &Positions)| {
            it.fields == own.fields
                && it.length != own.length
                && (own.length.is_some() || survey.estimated_rows > 1)
        };
        if let Some((model, _)) = models.iter().find(is_other) {
            let (path, model) = (survey.file.path.display(), model.file.path.display());
            let what = format!("The lines of '{path}' are not as long as those of '{model}'.");
            let remedy =
                format!("If its columns lie elsewhere, give each path a layout. {CONFIRM}");
            remarks.warn(UNEVEN, what, remedy);
        }
    }
}
