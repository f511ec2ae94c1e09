//! One conversion of C's `printf()`, such as `%05d`, as `sprintf()` and `formatC()` apply it.

use std::fmt::Write;
use std::iter::repeat_n;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};

use crate::base::{Error, Kind, Result};
use crate::expr::arrays::text::write_all;
use crate::expr::bound::{Bound, wrong_types};
use crate::expr::cast::as_number;
use crate::types::{Mode, Type, is_na};

/// R's own limit on a field.
const WIDEST: i64 = 8191;

/// What stands between a `%` and its letter, and that letter.
pub struct PrintfSpec {
    letter: char,
    flags: String,
    width: usize,
    precision: Option<usize>,
    /// What goes between thousands.
    big_mark: String,
}

impl PrintfSpec {
    /// A negative `precision` is none.
    pub fn new(letter: &str, width: i64, precision: i64, flags: &str, mark: &str) -> Result<Self> {
        if width.max(precision) > WIDEST {
            let message = format!("A format's width and precision must be at most {WIDEST}.");
            return Err(Error::new(Kind::Limit, message));
        }
        Ok(Self {
            letter: letter.chars().next().unwrap_or('s'),
            flags: flags.into(),
            width: width.max(0) as usize,
            precision: precision.try_into().ok(),
            big_mark: mark.into(),
        })
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn sign(&self, is_negative: bool) -> &str {
        let positive = ["+", " "].into_iter().find(|sign| self.flags.contains(sign));
        if is_negative { "-" } else { positive.unwrap_or("") }
    }

    fn text(&self, text: &str, out: &mut String) {
        let spaces = repeat_n(" ", self.width.saturating_sub(text.chars().count()));
        if self.has('-') {
            out.extend([text].into_iter().chain(spaces));
        } else {
            out.extend(spaces.chain([text]));
        }
    }

    /// `digits` has no sign. It is filled with zeros if the flags say so and it `may_fill`.
    fn number(&self, is_negative: bool, digits: &str, may_fill: bool, out: &mut String) {
        let sign = self.sign(is_negative);
        let fills = may_fill && self.has('0') && !self.has('-');
        let zeros = if fills { self.width.saturating_sub(sign.len() + digits.len()) } else { 0 };
        let mut text: String =
            [sign].into_iter().chain(repeat_n("0", zeros)).chain([digits]).collect();
        if !self.big_mark.is_empty() {
            let whole = text[sign.len()..].bytes().take_while(u8::is_ascii_digit).count();
            for place in (1..whole).rev().filter(|place| (whole - place) % 3 == 0) {
                text.insert_str(sign.len() + place, &self.big_mark);
            }
        }
        self.text(&text, out);
    }

    fn whole(&self, x: i64, out: &mut String) {
        let (least, unsigned) = (
            self.precision.unwrap_or(1),
            i32::try_from(x).map_or(x as u64, |x| u64::from(x as u32)),
        );
        let (is_negative, digits) = match self.letter {
            'x' => (false, format!("{unsigned:0least$x}")),
            'X' => (false, format!("{unsigned:0least$X}")),
            'o' => (false, format!("{unsigned:0least$o}")),
            _ if x == 0 && least == 0 => (false, String::new()),
            _ => (x < 0, format!("{:0least$}", x.unsigned_abs())),
        };
        self.number(is_negative, &digits, self.precision.is_none(), out);
    }

    fn real(&self, x: Option<f64>, out: &mut String) {
        let blank = if self.has(' ') { " " } else { "" };
        let x = match x.filter(|&x| !is_na(x)) {
            None => return self.text(&format!("{blank}NA"), out),
            Some(x) if x.is_nan() => return self.text(&format!("{blank}NaN"), out),
            Some(x) if x.is_infinite() => return self.number(x < 0.0, "Inf", false, out),
            Some(x) => x,
        };
        let (size, precision) = (x.abs(), self.precision.unwrap_or(6));
        let scientific = |decimals: usize| {
            let mut mantissa = format!("{size:.decimals$e}");
            let exponent = mantissa.split_off(mantissa.find('e').unwrap_or_default());
            (mantissa, exponent[1..].parse::<i64>().ok())
        };
        let (mut digits, exponent) = match self.letter {
            'f' => (format!("{size:.precision$}"), None),
            'e' | 'E' => scientific(precision),
            _ => {
                let decimals = precision.max(1) - 1;
                let (mut digits, exponent) = match scientific(decimals) {
                    (_, Some(power)) if (-4..=decimals as i64).contains(&power) => {
                        (format!("{size:.*}", (decimals as i64 - power) as usize), None)
                    }
                    other => other,
                };
                if digits.contains('.') {
                    digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
                }
                (digits, exponent)
            }
        };
        if let Some(exponent) = exponent {
            let letter = if self.letter.is_uppercase() { 'E' } else { 'e' };
            let _ = write!(digits, "{letter}{exponent:+03}");
        }
        self.number(x.is_sign_negative(), &digits, true, out);
    }
}

/// Each value as text. A missing one is written `NA`. For `%s`, `x` is text already.
pub fn write(x: Bound, how: PrintfSpec) -> Result<Bound> {
    if how.letter == 's' && x.mode().is_text() {
        return Ok(x.map(Type::TEXT, move |x, _| {
            Ok(write_known(x.as_string_view(), |text, out| {
                let text = text.unwrap_or("NA");
                let end = how.precision.and_then(|most| text.char_indices().nth(most));
                how.text(&text[..end.map_or(text.len(), |(end, _)| end)], out);
            }))
        }));
    }
    if how.letter == 's' || x.mode() == Mode::Text {
        let hint = format!("`%{}` can't write it.", how.letter);
        return Err(wrong_types("sprintf", &[&x]).hint(hint));
    }
    let x = as_number("sprintf", x)?;
    if "feEgG".contains(how.letter) {
        return Ok(x.doubles().map(Type::TEXT, move |x, _| {
            Ok(write_known(x.as_primitive::<Float64Type>(), |x, out| how.real(x, out)))
        }));
    }
    Ok(x.working().converted(&Type::INTEGER64).map(Type::TEXT, move |wholes, _| {
        Ok(write_known(wholes.as_primitive::<Int64Type>(), |x, out| match x {
            Some(x) => how.whole(x, out),
            None => how.text("NA", out),
        }))
    }))
}

/// As [`write_all`], where every value is written.
fn write_known<T>(values: impl IntoIterator<Item = T>, write: impl Fn(T, &mut String)) -> ArrayRef {
    write_all(values, |value, out| {
        write(value, out);
        Some(())
    })
}
