//! What may be done with a difference of times whose units R would choose from its values.

use crate::base::Result;
use crate::expr::bound::Bound;
use crate::types::{Mode, Type};

/// Refuses a call whose `result` would depend on which units R chose for one of its arguments.
pub fn check_units(name: &str, args: &[Bound], result: &Type) -> Result<()> {
    let Some(auto) = args.iter().map(Bound::ty).find(|ty| ty.has_auto_units()) else {
        return Ok(());
    };
    let is_same_in_any_units = |arg: &Bound| {
        matches!(arg.mode(), Mode::Difftime | Mode::Date | Mode::Datetime)
            || arg.is_unspecified()
            || arg.constant_number("").is_ok_and(|x| x == 0.0)
    };
    let is_unseen = match name {
        "is.na" | "is.nan" | "is.finite" | "is.infinite" | "abs" | "sign" | "*" | "/" => true,
        "suppressWarnings" | "insist" => true,
        "as.double" => args.len() == 2,
        "+" | "-" | "==" | "!=" | "<" | "<=" | ">" | ">=" | "between" => {
            args.iter().all(is_same_in_any_units)
        }
        "pmin" | "pmax" => result.has_auto_units() && args[1..].iter().all(is_same_in_any_units),
        "if_else" | "case_when" | "choose" | "coalesce" => result.has_auto_units(),
        _ => false,
    };
    if is_unseen { Ok(()) } else { auto.check_known_units() }
}
