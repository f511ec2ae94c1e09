//! Costly work on text and dates, done once for each distinct value in a batch.
//!
//! A month of pay has 30 dates. So a costly function of one thing that varies is bound to a batch
//! of that thing's distinct values, and its results are spread back over the rows. Whatever else
//! is then done to those results and to constants joins in:
//!
//! ```text
//! year(as.Date(text)) + 1    rows -> codes, distinct texts -> year(as.Date(.)) + 1 -> rows
//! ```
//!
//! Only values that the batch holds are tried, so warnings and errors are those of its rows.

use arrow_array::Array;

use super::bound::{Arguments, Bound, PerValue};
use super::{functions, member};
use crate::base::Result;
use crate::types::Mode;

/// Functions that take less time for a row than finding its code does.
const QUICK: [&str; 31] = [
    "+",
    "-",
    "==",
    "!=",
    "<",
    "<=",
    ">",
    ">=",
    "between",
    "%in%",
    "is.na",
    "is.nan",
    "na_tag",
    "is.finite",
    "is.infinite",
    "if_else",
    "case_when",
    "choose",
    "coalesce",
    "replace_na",
    "na_if",
    "pmin",
    "pmax",
    "from_level",
    "lookup",
    "suppressWarnings",
    "insist",
    "convert",
    "finite",
    "for_file",
    "trunc",
];

/// As [`functions::bind`], and once for each value if that may be quicker.
pub fn bind(name: &str, args: Arguments) -> Result<Bound> {
    let varying: Vec<_> = args.iter().filter(|arg| arg.as_constant().is_none()).collect();
    let source_of = |arg: &Bound| arg.as_per_value().map_or(arg, |it| &it.source).clone();
    // R's code may do anything, so it sees every row.
    let Some(source) = varying.first().map(|arg| source_of(arg)).filter(|_| name != "in_r") else {
        return functions::bind(name, args);
    };
    let is_source =
        |arg: &&Bound| source_of(arg).as_column().is_some_and(|at| Some(at) == source.as_column());
    let joins_in = varying.iter().any(|arg| arg.as_per_value().is_some());
    if !varying[1..].iter().all(is_source) || (!joins_in && is_quick(name, &args)) {
        return functions::bind(name, args);
    }
    let of_value = |arg: &Bound| match arg.as_per_value() {
        Some(shared) => shared.of_value.clone().seen_as(arg.ty().clone()),
        None if arg.as_constant().is_some() => arg.clone(),
        None => Bound::column(0, arg.ty().clone()),
    };
    // Values that don't repeat may give results that do, so those are looked at again.
    let bind_inner = if joins_in { bind } else { functions::bind };
    let of_value = bind_inner(name, args.iter().map(of_value).collect())?;
    if of_value.as_constant().is_some() {
        return Ok(of_value);
    }
    if of_value.as_column().is_some() {
        return Ok(source.seen_as(of_value.ty().clone()));
    }
    if joins_in || is_costly(name, source.mode(), of_value.mode()) {
        return Ok(Bound::per_value(PerValue { source, of_value }));
    }
    functions::bind(name, args)
}

fn is_quick(name: &str, args: &[Bound]) -> bool {
    let is_large = |arg: &Bound| arg.as_constant().is_some_and(|set| set.len() > member::FEW);
    QUICK.contains(&name) && !(name == "%in%" && args.iter().any(is_large))
}

fn is_costly(name: &str, from: Mode, to: Mode) -> bool {
    let is_cast = name.starts_with("as.") || name == "ifelse";
    let on_calendar = !is_cast && (from == Mode::Date || to == Mode::Date);
    from.is_text() || (to.is_text() && name != "ifelse") || on_calendar
}
