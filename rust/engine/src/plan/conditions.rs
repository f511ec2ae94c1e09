//! What a scan's filters say about its columns, in a form that statistics can answer.

use arrow_array::{Array, ArrayRef};

use super::node::Scan;
use crate::expr::Expr;
use crate::scan::{Comparator, Condition};
use crate::types::{Class, Column};

/// Conditions that every row which passes the scan's filters meets.
pub fn conditions(scan: &Scan) -> Vec<Condition> {
    scan.filters
        .iter()
        .flat_map(|filter| implied(filter, scan))
        .chain(scan.joined.clone())
        .collect()
}

fn implied(expr: &Expr, scan: &Scan) -> Vec<Condition> {
    let Expr::Call { name, args } = expr else { return Vec::new() };
    let compare = |x, op, value| compare(x, op, value, scan);
    let missing =
        |x, missing| Some(Condition::Missing { column: column(x, scan)?.name.clone(), missing });
    let found = match (name.as_str(), &args[..]) {
        ("&", _) => return args.iter().flat_map(|arg| implied(arg, scan)).collect(),
        ("between", [x, low, high]) => {
            let ends = [compare(x, Comparator::Ge, low), compare(x, Comparator::Le, high)];
            return ends.into_iter().flatten().collect();
        }
        ("|", _) => {
            let branches: Vec<_> = args.iter().map(|arg| implied(arg, scan)).collect();
            branches.iter().all(|branch| !branch.is_empty()).then_some(Condition::Any(branches))
        }
        ("is.na", [x]) => missing(x, true),
        ("!", [Expr::Call { name, args }]) if name == "is.na" => missing(&args[0], false),
        ("%in%", [x, values]) => operands(x, values, scan, false)
            .map(|(column, values)| Condition::OneOf { column, values }),
        (name, [a, b]) => comparison(name)
            .and_then(|(op, mirrored)| compare(a, op, b).or_else(|| compare(b, mirrored, a))),
        _ => None,
    };
    found.into_iter().collect()
}

/// An operator, and the one that means the same with its sides swapped.
fn comparison(name: &str) -> Option<(Comparator, Comparator)> {
    use Comparator as C;
    Some(match name {
        "==" => (C::Eq, C::Eq),
        "!=" => (C::Ne, C::Ne),
        "<" => (C::Lt, C::Gt),
        "<=" => (C::Le, C::Ge),
        ">" => (C::Gt, C::Lt),
        ">=" => (C::Ge, C::Le),
        _ => return None,
    })
}

fn column<'a>(expr: &Expr, scan: &'a Scan) -> Option<&'a Column> {
    let Expr::Column(name) = expr else { return None };
    scan.stored(name)
}

fn compare(x: &Expr, op: Comparator, value: &Expr, scan: &Scan) -> Option<Condition> {
    let (column, value) = operands(x, value, scan, !matches!(op, Comparator::Eq | Comparator::Ne))?;
    (value.len() == 1).then_some(Condition::Compare { column, op, value })
}

/// A column and constants with no NA, if they compare as their storage does: a difftime has
/// units, and a factor has its own order.
fn operands(x: &Expr, values: &Expr, scan: &Scan, by_order: bool) -> Option<(String, ArrayRef)> {
    let (column, Expr::Literal(literal)) = (column(x, scan)?, values) else { return None };
    let is_plain = |class: &Class| match class {
        Class::Plain | Class::Whole | Class::Days | Class::Endless => true,
        Class::Factor { .. } => !by_order,
        Class::Difftime { .. } => false,
    };
    let values = literal.to_array().ok().filter(|values| values.null_count() == 0)?;
    (is_plain(&column.ty.class) && is_plain(&literal.ty().class))
        .then(|| (column.name.clone(), values))
}
