//! Text that keyplyr doesn't read as a date, but in which lubridate might find one.
//!
//! lubridate passes over words, and cuts runs of digits where it must. Its choice also depends on
//! the other strings in the column, so such text is an error here, and never `NA`.

use super::days::{MONTHS, day_number};
use super::parse::full_year;
use crate::base::{Error, Kind, Result};

/// Fails if `text` may hold the fields of `order`, such as `dmy`, and then a time of as many
/// fields as one of `clocks`.
pub fn check_no_guess(text: &str, order: &str, clocks: &[usize]) -> Result<()> {
    let fields = |&clock: &usize| [order.as_bytes(), &b"HMS"[..clock]].concat();
    if !clocks.iter().any(|clock| has_fields(text, &fields(clock), false, [2000, 1, 1])) {
        return Ok(());
    }
    Err(Error::new(Kind::Value, "Some text has a date in a form that lubridate would guess at.")
        .hint("Take the date out of it first, as with `str_extract()`.")
        .hint("Or put the call in `in_r()`, for lubridate to read it."))
}

/// `date` is the year, month and day so far. `in_run` says that the last field ended at a digit.
fn has_fields(text: &str, fields: &[u8], in_run: bool, date: [u32; 3]) -> bool {
    let (words, rest) =
        text.split_at(text.find(|c: char| c.is_ascii_digit()).unwrap_or(text.len()));
    let Some((&field, later)) = fields.split_first() else {
        return rest.is_empty() && day_number(date[0].into(), date[1], date[2]).is_some();
    };
    let names_month = |name: &str| {
        words.as_bytes().windows(3).any(|word| word.eq_ignore_ascii_case(&name.as_bytes()[..3]))
    };
    let named = MONTHS.iter().zip(1..).find(|(name, _)| field == b'm' && names_month(name));
    if named.is_some_and(|(_, month)| has_fields(rest, later, false, [date[0], month, date[2]])) {
        return true;
    }
    let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
    let fits = |&width: &usize| match field {
        b'y' => width > 1,
        b'q' => width < 3,
        _ => width == 2 || (width == 1 && digits == 1 && !in_run),
    };
    [1, 2, 4].into_iter().filter(|width| *width <= digits && fits(width)).any(|width| {
        let ([year, month, day], value) = (date, rest[..width].parse().unwrap_or(0));
        let (date, most) = match field {
            b'y' => ([if width == 2 { full_year(value) } else { value }, month, day], 9999),
            b'm' => ([year, value, day], 12),
            b'q' => ([year, value, day], 4),
            b'd' => ([year, month, value], 31),
            b'H' => (date, 24),
            _ => (date, 60),
        };
        // A fraction and an offset may follow the seconds.
        let rest = if field == b'S' && width == digits { "" } else { &rest[width..] };
        value <= most && has_fields(rest, later, width < digits, date)
    })
}
