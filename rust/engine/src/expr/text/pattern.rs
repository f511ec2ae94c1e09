//! Finding, extracting and replacing a constant pattern.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Int32Array, StringViewArray};
use regex_automata::meta::Regex;
use regex_automata::util::captures::Captures;
use regex_automata::util::syntax;
use regex_automata::{Anchored, Input, MatchKind};

use super::dialect;
use super::dialect::{RegexDialect, Rewritten};
use super::strings::{at, text};
use crate::base::{Error, Kind, Result};
use crate::expr::arrays::recycle::{logicals, test};
use crate::expr::arrays::text::{map_text, write_all};
use crate::expr::bound::Bound;
use crate::expr::cast::as_integer;
use crate::types::Type;

pub struct Pattern {
    dialect: RegexDialect,
    source: Rewritten,
    first: Regex,
    /// POSIX takes the longest match at a place. One finds its end, and the other its groups.
    longest: Option<(Regex, Regex)>,
    /// Whether it matches no characters at places other than the ends. Dialects differ there.
    slips: bool,
}

fn refusal(cause: &str) -> Error {
    Error::new(Kind::Unsupported, format!("Can't translate a regular expression with {cause}."))
        .hint("Run R code on each key's rows with `map_keys()`, or `collect()` the table first.")
}

impl Pattern {
    /// From three constants: the pattern, its dialect, and whether to ignore case.
    pub fn new(args: &[Bound]) -> Result<Self> {
        let dialect = match args[1].constant_text("The dialect")? {
            "fixed" => RegexDialect::Fixed,
            "perl" => RegexDialect::Perl,
            "icu" => RegexDialect::Icu,
            _ => RegexDialect::Posix,
        };
        let source =
            dialect::rewrite(args[0].constant_text("`pattern`")?, dialect).map_err(refusal)?;
        let config =
            syntax::Config::new().case_insensitive(args[2].constant_flag("`ignore.case`")?);
        let parse = |pattern: &str| {
            syntax::parse_with(pattern, &config).map_err(|_| refusal("invalid syntax"))
        };
        let build = |pattern: &str, kind| {
            let mut builder = Regex::builder();
            builder.configure(Regex::config().match_kind(kind));
            builder.build_from_hir(&parse(pattern)?).map_err(|_| refusal("so many repeats"))
        };
        let first = build(&source.pattern, MatchKind::LeftmostFirst)?;
        let longest = if dialect == RegexDialect::Posix && !source.is_lazy {
            let whole = format!(r"(?:{})\z", source.pattern);
            Some((
                build(&source.pattern, MatchKind::All)?,
                build(&whole, MatchKind::LeftmostFirst)?,
            ))
        } else {
            None
        };
        let shape = parse(&source.pattern)?.properties().clone();
        let slips =
            shape.minimum_len() == Some(0) && !shape.look_set_prefix().contains_anchor_haystack();
        Ok(Self { dialect, source, first, longest, slips })
    }

    /// The first match at or after `from`, with its groups left in `found`.
    fn find(&self, text: &str, from: usize, found: &mut MatchGroups) -> Option<Range<usize>> {
        self.first.search_captures(&Input::new(text).range(from..), &mut found.groups);
        let mut span = found.groups.get_match()?.range();
        if let Some((longest, whole)) = &self.longest {
            let anchored = |text| Input::new(text).range(span.start..).anchored(Anchored::Yes);
            let end = longest.search_half(&anchored(text))?.offset();
            if end > span.end {
                whole.search_captures(&anchored(&text[..end]), &mut found.groups);
                span.end = end;
            }
        }
        let line_end = self.source.line_ends.iter().find_map(|&at| found.groups.get_group(at));
        found.span = span.start..line_end.map_or(span.end, |line_end| line_end.start);
        Some(found.span.clone())
    }

    /// Each match in turn.
    fn matches<'a>(
        &'a self,
        text: &'a str,
        found: &'a mut MatchGroups,
    ) -> impl Iterator<Item = Range<usize>> + 'a {
        let mut from = Some(0);
        std::iter::from_fn(move || {
            let span = self.find(text, from?, found)?;
            let next = text[span.end..].chars().next();
            from = next.map(|c| span.end + if span.is_empty() { c.len_utf8() } else { 0 });
            Some(span)
        })
    }

    fn check_has_width(&self) -> Result<()> {
        if self.slips { Err(refusal("a match of no characters, to be counted")) } else { Ok(()) }
    }

    fn found(&self) -> MatchGroups {
        MatchGroups { groups: self.first.create_captures(), span: 0..0 }
    }

    /// The replacement as text and groups by turns.
    fn template(&self, replacement: &str) -> Result<Vec<ReplacementPart>> {
        if self.dialect == RegexDialect::Fixed {
            return Ok(replacement.chars().map(ReplacementPart::Literal).collect());
        }
        let (mut pieces, mut chars) = (Vec::new(), replacement.chars());
        while let Some(c) = chars.next() {
            pieces.push(match (c == '\\').then(|| chars.next()) {
                None => ReplacementPart::Literal(c),
                Some(Some('0')) if self.dialect == RegexDialect::Icu => ReplacementPart::Group(0),
                Some(Some(digit @ '1'..='9')) => {
                    let group = self.source.groups.get(digit as usize - '1' as usize);
                    ReplacementPart::Group(
                        *group.ok_or_else(|| refusal("too few groups for its replacement"))?,
                    )
                }
                Some(Some(c)) if !c.is_alphanumeric() => ReplacementPart::Literal(c),
                Some(_) => return Err(refusal("that escape in its replacement")),
            });
        }
        Ok(pieces)
    }
}

struct MatchGroups {
    groups: Captures,
    span: Range<usize>,
}

impl MatchGroups {
    fn group<'a>(&self, text: &'a str, at: usize) -> &'a str {
        let span = self.groups.get_group(at);
        span.and_then(|span| text.get(span.start..span.end.min(self.span.end))).unwrap_or_default()
    }
}

enum ReplacementPart {
    Literal(char),
    Group(usize),
}

/// Whether the pattern is there. For missing text `grepl()` is false, and `str_detect()` missing.
pub fn detect(name: &str, x: Bound, pattern: Pattern) -> Result<Bound> {
    let keeps_missing = name != "grepl";
    Ok(text(name, x)?.map(Type::LOGICAL, move |x, _| {
        let mut cache = pattern.first.create_cache();
        let (found, nulls) = map_text(x, |text| {
            let input = Input::new(text).earliest(true);
            Some(pattern.first.search_half_with(&mut cache, &input).is_some())
        });
        Ok(logicals(test(&found, |found| found), nulls.filter(|_| keeps_missing)))
    }))
}

/// The first match, or one of its groups if `group` isn't 0.
pub fn extract(x: Bound, pattern: Pattern, group: usize) -> Result<Bound> {
    let numbered =
        |n: usize| pattern.source.groups.get(n).copied().ok_or(refusal("too few groups"));
    let group = group.checked_sub(1).map_or(Ok(0), numbered)?;
    Ok(text("str_extract", x)?.map(Type::TEXT, move |x, _| {
        let mut found = pattern.found();
        Ok(write_all(x.as_string_view(), |text, out| {
            pattern.find(text?, 0, &mut found)?;
            found.groups.get_group(group)?;
            out.push_str(found.group(text?, group));
            Some(())
        }))
    }))
}

/// The number of pieces that the matches cut each string into.
pub fn count_pieces(x: Bound, pattern: Pattern) -> Result<Bound> {
    pattern.check_has_width()?;
    Ok(text("str_count", x)?.map(Type::INTEGER, move |x, _| {
        let mut found = pattern.found();
        let count = |text: &str| Some(pattern.matches(text, &mut found).count() as i32 + 1);
        let (counts, nulls) = map_text(x, count);
        Ok(Arc::new(Int32Array::new(counts.into(), nulls)))
    }))
}

/// The piece that `index` numbers, from 1, or from the end if it is negative. If there would be
/// more than `most` pieces, the last holds the rest; 0 is no limit.
pub fn piece(x: Bound, pattern: Pattern, index: Bound, most: usize) -> Result<Bound> {
    pattern.check_has_width()?;
    Ok(text("str_split_i", x)?.zip(as_integer(index)?, Type::TEXT, move |x, index, _| {
        let (mut found, mut pieces) = (pattern.found(), Vec::new());
        let nth = |row: usize| {
            let (text, n) =
                (at(x.as_string_view(), row)?, at(index.as_primitive::<Int32Type>(), row)?);
            pieces.clear();
            let mut start = 0;
            let wanted = usize::try_from(n).unwrap_or(usize::MAX);
            for span in pattern.matches(text, &mut found).take(most.wrapping_sub(1).min(wanted)) {
                pieces.push(&text[start..span.start]);
                start = span.end;
            }
            pieces.push(&text[start..]);
            let place = if n < 0 { pieces.len() as i64 + i64::from(n) } else { i64::from(n) - 1 };
            pieces.get(usize::try_from(place).ok()?).copied()
        };
        Ok(Arc::new((0..x.len().max(index.len())).map(nth).collect::<StringViewArray>()))
    }))
}

/// `sub()` and `gsub()`. A missing replacement makes text that matches missing.
pub fn replace(name: &str, x: Bound, pattern: Pattern, replacement: &Bound) -> Result<Bound> {
    let all = name == "gsub";
    let is_missing = replacement.as_constant().is_some_and(|text| text.null_count() > 0);
    let template = pattern.template(if is_missing {
        ""
    } else {
        replacement.constant_text("`replacement`")?
    })?;
    if pattern.dialect == RegexDialect::Posix && pattern.source.is_erratic() {
        return Err(refusal(
            "an empty branch, or both lazy and greedy parts, without `perl = TRUE`",
        ));
    }
    if all && pattern.slips && !template.is_empty() {
        return Err(refusal("a match of no characters, to be replaced everywhere"));
    }
    Ok(text(name, x)?.map(Type::TEXT, move |x, _| {
        let mut found = pattern.found();
        Ok(write_all(x.as_string_view(), |text, out| {
            let (text, mut copied, mut from) = (text?, 0, 0);
            while let Some(span) = pattern.find(text, from, &mut found) {
                if is_missing {
                    return None;
                }
                out.push_str(&text[copied..span.start]);
                template.iter().for_each(|piece| match *piece {
                    ReplacementPart::Literal(c) => out.push(c),
                    ReplacementPart::Group(at) => out.push_str(found.group(text, at)),
                });
                copied = span.end;
                let Some(next) = text[copied..].chars().next().filter(|_| all) else { break };
                from = copied + if span.is_empty() { next.len_utf8() } else { 0 };
            }
            out.push_str(&text[copied..]);
            Some(())
        }))
    }))
}
