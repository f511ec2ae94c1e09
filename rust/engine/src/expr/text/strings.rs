//! Joining, cutting, measuring and changing the case of text. Positions count characters.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow_array::builder::StringViewBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayAccessor, ArrayRef, Int32Array};

use crate::base::Result;
use crate::expr::arrays::recycle::{either_null, logicals, test};
use crate::expr::arrays::text::{map_text, write_all};
use crate::expr::bound::{Bound, wrong_types};
use crate::expr::cast::{as_character, as_integer};
use crate::types::{Mode, Type};

/// The argument, if it is text or a bare `NA`.
pub fn text(name: &str, x: Bound) -> Result<Bound> {
    if x.mode().is_text() || x.is_unspecified() {
        return Ok(x.converted(&Type::TEXT));
    }
    Err(wrong_types(name, &[&x]).hint("Use `as.character()` first."))
}

/// The function that writes new text for each string of `x`.
fn rewritten(
    name: &str,
    x: Bound,
    write: impl Fn(&str, &mut String) + Send + Sync + 'static,
) -> Result<Bound> {
    Ok(text(name, x)?.map(Type::TEXT, move |x, _| {
        Ok(write_all(x.as_string_view(), |text, out| text.map(|text| write(text, out))))
    }))
}

/// The value in a row of an array that may be recycled.
pub fn at<A: ArrayAccessor>(array: A, row: usize) -> Option<A::Item> {
    let row = row.min(array.len() - 1);
    array.is_valid(row).then(|| array.value(row))
}

/// `paste()` writes a missing value as `NA`; with `str_c()` the result is missing.
pub fn join(name: &str, separator: &str, parts: &[Bound]) -> Result<Bound> {
    let parts = parts.iter().map(|part| text(name, part.clone())).collect::<Result<Vec<_>>>()?;
    let (separator, missing) = (separator.to_owned(), (name == "paste").then_some("NA"));
    Ok(Bound::computed(Type::TEXT, move |batch, run| {
        let parts = parts.iter().map(|part| part.values(batch, run)).collect::<Result<Vec<_>>>()?;
        let parts: Vec<_> = parts.iter().map(|part| part.as_string_view()).collect();
        let rows = parts.iter().map(|part| part.len()).max().unwrap_or(1);
        Ok(write_all(0..rows, |row, out| {
            parts.iter().enumerate().try_for_each(|(n, &part)| {
                out.push_str(if n == 0 { "" } else { &separator });
                at(part, row).or(missing).map(|text| out.push_str(text))
            })
        }))
    }))
}

/// The characters `first` to `last`, from 1. With `str_sub()` negative ones count from the end.
pub fn substring(name: &str, x: Bound, first: Bound, last: Bound) -> Result<Bound> {
    let (x, first, last) = (text(name, x)?, as_integer(first)?, as_integer(last)?);
    let from_end = name == "str_sub";
    Ok(Bound::computed(Type::TEXT, move |batch, run| {
        let (x, first, last) =
            (x.values(batch, run)?, first.values(batch, run)?, last.values(batch, run)?);
        let (first, last) = (first.as_primitive::<Int32Type>(), last.as_primitive::<Int32Type>());
        let cut = |text, row| Some(between(text, at(first, row)?, at(last, row)?, from_end));
        let rows = x.len().max(first.len()).max(last.len());
        let mut builder = StringViewBuilder::with_capacity(rows);
        builder.extend((0..rows).map(|row| cut(at(x.as_string_view(), row)?, row)));
        Ok(Arc::new(builder.finish()))
    }))
}

fn between(text: &str, first: i32, last: i32, from_end: bool) -> &str {
    let is_ascii = text.is_ascii();
    let place = |n: i32| match i64::from(n) {
        n if n < 0 && from_end => n + 1 + text.chars().count() as i64,
        n => n,
    };
    let offset = |n: i64| match n.max(0) as usize {
        n if is_ascii => n.min(text.len()),
        n => text.char_indices().nth(n).map_or(text.len(), |(offset, _)| offset),
    };
    text.get(offset(place(first) - 1)..offset(place(last))).unwrap_or_default()
}

/// The length in characters, or in bytes. R would measure the numbers beneath a date or a factor.
pub fn length(x: Bound, in_bytes: bool, scipen: i64) -> Result<Bound> {
    if x.mode() != Mode::Text && !x.mode().is_number() {
        return Err(wrong_types("nchar", &[&x]).hint("Use `as.character()` first."));
    }
    Ok(as_character(x, scipen)?.map(Type::INTEGER, move |x, _| {
        let x = x.as_string_view();
        let count = |text: &str| if in_bytes { text.len() } else { text.chars().count() } as i32;
        Ok(Arc::new(Int32Array::from_unary(x, count)))
    }))
}

/// A function from text to text. Base R maps case one character to one, and stringr in full.
pub fn transform(name: &str, x: Bound) -> Result<Bound> {
    let write: fn(&str, &mut String) = match name {
        "toupper" => |text, out| {
            let upper = |c: char| Some(c.to_uppercase()).filter(|all| all.len() == 1)?.next();
            out.extend(text.chars().map(|c| upper(c).unwrap_or(c)));
        },
        "tolower" => |text, out| out.extend(text.chars().filter_map(|c| c.to_lowercase().next())),
        "str_to_upper" => |text, out| out.push_str(&text.to_uppercase()),
        "str_to_lower" => |text, out| out.push_str(&text.to_lowercase()),
        _ => |text, out| out.push_str(&text.split_whitespace().collect::<Vec<_>>().join(" ")),
    };
    rewritten(name, x, write)
}

/// The columns that a character takes on a screen: none for accents and controls, and two for
/// the wide scripts of East Asia and for emoji.
fn columns(c: char) -> usize {
    match u32::from(c) {
        0..0x20 | 0x7F..0xA0 | 0x300..0x370 | 0x200B..0x2010 | 0xFE00..0xFE10 | 0xFEFF => 0,
        0x1100..0x1160 | 0x2E80..0x303F | 0x3041..0xA4D0 | 0xAC00..0xD7A4 | 0xF900..0xFB00 => 2,
        0xFE30..0xFE70 | 0xFF01..0xFF61 | 0xFFE0..0xFFE7 | 0x1F300..0x1FB00 | 0x20000..0x40000 => 2,
        _ => 1,
    }
}

/// Text with `fill` added on the `left`, the `right` or `both`, until it is `width` columns wide.
pub fn pad(x: Bound, width: i64, side: &str, fill: &str) -> Result<Bound> {
    let (side, fill) = (side.to_owned(), fill.to_owned());
    rewritten("str_pad", x, move |text, out| {
        let lacking = (width as usize).saturating_sub(text.chars().map(columns).sum());
        let before = match side.as_str() {
            "left" => lacking,
            "both" => lacking / 2,
            _ => 0,
        };
        out.extend(
            repeat_n(&*fill, before).chain([text]).chain(repeat_n(&*fill, lacking - before)),
        );
    })
}

/// `side` is `left`, `right` or `both`. Base R trims four characters, and stringr any space.
pub fn trim(name: &str, x: Bound, side: &str) -> Result<Bound> {
    let (left, right, any) = (side != "right", side != "left", name == "str_trim");
    let is_space = move |c: char| if any { c.is_whitespace() } else { " \t\r\n".contains(c) };
    rewritten(name, x, move |text, out| {
        let text = if left { text.trim_start_matches(is_space) } else { text };
        out.push_str(if right { text.trim_end_matches(is_space) } else { text });
    })
}

/// `startsWith()` and `endsWith()`.
pub fn affix(name: &str, x: Bound, affix: Bound) -> Result<Bound> {
    let at_start = name == "startsWith";
    let has = move |x: &str, affix: &str| {
        if at_start { x.starts_with(affix) } else { x.ends_with(affix) }
    };
    Ok(text(name, x)?.zip(text(name, affix)?, Type::LOGICAL, move |x: &ArrayRef, affix, _| {
        let affixes = affix.as_string_view();
        let found = if affix.len() == 1 {
            map_text(x, |text| Some(has(text, affixes.value(0)))).0
        } else {
            let pair =
                |row| at(x.as_string_view(), row).is_some_and(|x| has(x, affixes.value(row)));
            (0..affix.len()).map(pair).collect()
        };
        Ok(logicals(test(&found, |found| found), either_null(x, affix)))
    }))
}
