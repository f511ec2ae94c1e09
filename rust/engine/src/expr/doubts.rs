//! Warnings for calls that run in R, but whose answer is seldom the one that was meant.

use arrow_array::cast::AsArray;

use super::bound::Bound;
use crate::types::Mode;

/// The result of a call, which warns as it is computed if its arguments' types call for it.
pub fn with_doubts(name: &str, args: &[Bound], result: Bound) -> Bound {
    let Some(message) = doubt(name, args) else { return result };
    let ty = result.ty().clone();
    result.map(ty, move |values, run| {
        run.warn("comparison", &message);
        Ok(values.clone())
    })
}

fn doubt(name: &str, args: &[Bound]) -> Option<String> {
    let by_order = matches!(name, "<" | "<=" | ">" | ">=" | "between");
    let compares = by_order || matches!(name, "==" | "!=" | "%in%" | "match");
    let known = || args.iter().filter(|arg| !arg.is_unspecified());
    let text = known().find(|arg| arg.mode().is_text());
    let other = known().find(|arg| !arg.mode().is_text());
    let (text, other) = text.zip(other).filter(|_| compares)?;
    is_misleading(text, other, by_order).then(|| comparison(other))
}

fn comparison(other: &Bound) -> String {
    let (how, cast) = match other.mode() {
        Mode::Date => ("by reading it as year, month and day", "as.Date"),
        Mode::Datetime => ("by reading it as year, month and day", "as.POSIXct"),
        Mode::Logical => ("as text", "as.logical"),
        _ => ("as text", "as.numeric"),
    };
    let ty = other.ty();
    format!("Text was compared with <{ty}> {how}.\nConvert the text first, with `{cast}()`.")
}

/// A constant string may stand for a date, or test for a whole number as R writes it.
fn is_misleading(text: &Bound, other: &Bound, by_order: bool) -> bool {
    let Some(strings) = text.as_constant() else { return true };
    let is_plain = |text: &str| {
        let is_written_so = |n: i64| !other.ty().data.is_floating() || n % 100_000 != 0 || n == 0;
        text.parse().is_ok_and(|n: i64| n.to_string() == text && is_written_so(n))
    };
    let all = |test: &dyn Fn(&str) -> bool| strings.as_string_view().iter().flatten().all(test);
    match other.mode() {
        Mode::Logical => by_order || !all(&|text| matches!(text, "TRUE" | "FALSE")),
        // Text that is no number at all equals none, however they are compared.
        mode if mode.is_number() => {
            by_order || !all(&|text| is_plain(text) || text.trim().parse::<f64>().is_err())
        }
        _ => false,
    }
}
