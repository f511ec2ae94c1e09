//! Doubles to and from text, as R writes and reads them.

use std::fmt::Write;

/// Appends `x` to 15 significant digits, in fixed notation unless that is more than `scipen`
/// characters longer than scientific.
pub fn write_double(x: f64, scipen: i64, out: &mut String) {
    if !x.is_finite() {
        out.push_str(if x.is_nan() {
            "NaN"
        } else if x > 0.0 {
            "Inf"
        } else {
            "-Inf"
        });
        return;
    }
    if x < 0.0 {
        out.push('-');
    }
    let (size, start) = (x.abs(), out.len());
    if size < 1e5 && scipen >= 0 && f64::from(size as u32) == size {
        let _ = write!(out, "{}", size as u32);
        return;
    }
    let _ = write!(out, "{size:.14e}");
    let exponent: i64 = out[start + 17..].parse().unwrap_or_default();
    let mantissa = out[start..start + 16].trim_end_matches('0').trim_end_matches('.').len();
    let decimals = (mantissa.saturating_sub(2) as i64 - exponent).max(0);
    let fixed = exponent.max(0) + 1 + decimals + i64::from(decimals > 0);
    let scientific = mantissa as i64 + if exponent.abs() < 100 { 4 } else { 5 };
    let _ = if fixed <= scientific.saturating_add(scipen) {
        out.truncate(start);
        write!(out, "{size:.*}", decimals as usize)
    } else {
        out.truncate(start + mantissa);
        write!(out, "e{exponent:+03}")
    };
}

/// Text without the spaces that R allows around a number.
pub fn unpadded(text: &str) -> &str {
    text.trim_start_matches(|c: char| c.is_ascii() && c.is_whitespace()).trim_end_matches(
        |c: char| c.is_whitespace() && !"\u{85}\u{a0}\u{2007}\u{202f}".contains(c),
    )
}

/// The number that unpadded text spells, in decimal or hexadecimal.
pub fn read_double(text: &str) -> Option<f64> {
    text.parse().ok().or_else(|| {
        let (sign, digits) = hexadecimal(text)?;
        let (digits, power) = digits.split_once(['p', 'P']).unwrap_or((digits, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let mut digits = whole.chars().chain(fraction.chars()).peekable();
        digits.peek()?;
        let size =
            digits.try_fold(0.0, |size, c| Some(size * 16.0 + f64::from(c.to_digit(16)?)))?;
        let power = power.parse::<f64>().ok()? - 4.0 * fraction.len() as f64;
        Some(sign as f64 * size * power.exp2())
    })
}

/// The whole number that unpadded text spells. The lowest of 64 bits is bit64's `NA`.
pub fn read_long(text: &str) -> Option<i64> {
    let in_hexadecimal = || {
        let (sign, digits) = hexadecimal(text)?;
        Some(sign * i64::try_from(u64::from_str_radix(digits, 16).ok()?).ok()?)
    };
    text.parse().ok().or_else(in_hexadecimal).filter(|&x| x != i64::MIN)
}

/// The sign, and what follows `0x`.
fn hexadecimal(text: &str) -> Option<(i64, &str)> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let digits = unsigned.strip_prefix("0x").or_else(|| unsigned.strip_prefix("0X"))?;
    Some((if text.starts_with('-') { -1 } else { 1 }, digits))
}
