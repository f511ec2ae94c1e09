//! The table of functions: from a name and its arguments to the module that binds them.

use super::arithmetic::{self, Operator};
use super::{Bound, choose, compare, logic};
use crate::base::{Error, Kind, Result};

pub fn bind(name: &str, args: Vec<Bound>) -> Result<Bound> {
    let args = args.into_iter().map(Bound::single).collect::<Result<Vec<_>>>()?;
    let arg = |at: usize| args[at].clone();
    if let (Some(operator), 2) = (Operator::named(name), args.len()) {
        return arithmetic::operate(name, operator, arg(0), arg(1));
    }
    match (name, args.len()) {
        ("-" | "+", 1) => arithmetic::signed(name, arg(0)),
        ("==" | "!=" | "<" | "<=" | ">" | ">=", 2) => compare::compare(name, arg(0), arg(1)),
        ("!", 1) => logic::not(arg(0)),
        ("&" | "|", 2) => logic::connect(name, arg(0), arg(1)),
        ("is.na", 1) => Ok(logic::is_na(arg(0))),
        ("is.nan", 1) => logic::classify(name, arg(0), f64::is_nan),
        ("is.finite", 1) => logic::classify(name, arg(0), f64::is_finite),
        ("is.infinite", 1) => logic::classify(name, arg(0), f64::is_infinite),
        ("if_else", 3 | 4) => choose::if_else(arg(0), args[1..].to_vec()),
        ("case_when", n) if n % 2 == 1 => choose::case_when(args),
        ("coalesce", 1..) => choose::coalesce(args),
        ("level", 1) => super::factor::level(arg(0)),
        ("period", 2) => super::time::period(arg(0), args[1].constant_text("The period")?),
        (_, n) => Err(Error::new(
            Kind::Unsupported,
            format!("There is no function `{name}` of {n} arguments."),
        )),
    }
}

/// The error for a function given types that it doesn't take.
pub fn wrong_types(name: &str, args: &[&Bound]) -> Error {
    let types: Vec<_> = args.iter().map(|arg| format!("<{}>", arg.ty())).collect();
    let brackets = if name.starts_with(char::is_alphabetic) { "()" } else { "" };
    Error::new(Kind::Type, format!("Can't use `{name}{brackets}` on {}.", types.join(" and ")))
}
