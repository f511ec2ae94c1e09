//! The type that holds the values of two others, by R's rules. Where R has no rule, as for
//! decimals and units of time, the storages are widened.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_schema::DataType as D;

use super::widen::widen;
use super::{Class, Mode, Type, difftime};

/// Comes before each set of value labels that R has yet to merge, in a type's attributes.
const UNMERGED: char = '\u{1e}';

/// The type that holds the values of both, as vctrs would choose it.
pub fn common_type(a: &Type, b: &Type) -> Option<Type> {
    let attributes = common_attributes(a, b);
    if (&a.data, &a.class) == (&b.data, &b.class) {
        return Some(Type { attributes, ..a.clone() });
    }
    let common = match (Mode::of(a), Mode::of(b)) {
        (x, y) if x.is_number() && y.is_number() => common_number(a, b)?,
        (Mode::Factor, Mode::Factor) => common_factor(&a.class, &b.class)?,
        (x, y) if x.is_text() && y.is_text() => Type::TEXT,
        (Mode::Binary, Mode::Binary) => Type::of(D::BinaryView),
        (Mode::Date, Mode::Date) => Type::DAYS,
        (Mode::Date, Mode::Datetime) => b.clone(),
        (Mode::Datetime, Mode::Date) => a.clone(),
        (Mode::Datetime, Mode::Datetime) | (Mode::Difftime, Mode::Difftime) => common_time(a, b),
        _ => return None,
    };
    Some(Type { attributes, ..common.with_room_for(a).with_room_for(b) })
}

/// Attributes are kept if the two agree on them. Otherwise only value labels are, and since they
/// can't be read here, they are listed for R to merge.
fn common_attributes(a: &Type, b: &Type) -> Option<Arc<str>> {
    let is_untyped = |ty: &Type| ty.data == D::Boolean && ty.attributes.is_none();
    let kept = [a, b].into_iter().filter_map(|ty| ty.attributes.as_deref());
    let mut labels: Vec<_> = kept.flat_map(|text| text.split(UNMERGED)).collect();
    let mut seen = HashSet::new();
    labels.retain(|text| text.contains("haven_labelled") && seen.insert(*text));
    if a.attributes == b.attributes || (!labels.is_empty() && (is_untyped(a) || is_untyped(b))) {
        return a.attributes.clone().or(b.attributes.clone());
    }
    (!labels.is_empty()).then(|| format!("{UNMERGED}{}", labels.join(&UNMERGED.to_string())).into())
}

fn common_number(a: &Type, b: &Type) -> Option<Type> {
    let either = |mode| Mode::of(a) == mode || Mode::of(b) == mode;
    let is_long = |ty: &Type| ty.data.is_decimal() || Mode::of(ty) == Mode::Integer64;
    if is_long(a) && is_long(b) && (a.data.is_decimal() || b.data.is_decimal()) {
        return widen(&a.data, &b.data).map(Type::of);
    }
    if either(Mode::Integer64) {
        let is_whole = |ty: &Type| Mode::of(ty) != Mode::Double || ty.data == D::UInt32;
        let unsigned = a.data.is_unsigned_integer() && b.data.is_unsigned_integer();
        let common = if unsigned { Type::of(D::UInt64) } else { Type::INTEGER64 };
        return (is_whole(a) && is_whole(b)).then_some(common);
    }
    Some(if either(Mode::Double) {
        Type::DOUBLE
    } else if !either(Mode::Whole) {
        Type::INTEGER
    } else if a.data == D::Float64 || b.data == D::Float64 {
        Type::DOUBLE.with_class(Class::Whole)
    } else {
        Type::COUNT
    })
}

fn common_factor(a: &Class, b: &Class) -> Option<Type> {
    let (Class::Factor { levels: a, ordered: false }, Class::Factor { levels: b, ordered: false }) =
        (a, b)
    else {
        return None;
    };
    let mut seen = HashSet::new();
    let levels = a.iter().chain(b.iter()).filter(|level| seen.insert(*level)).cloned().collect();
    Some(Type::TEXT.with_class(Class::Factor { levels: Arc::new(levels), ordered: false }))
}

fn common_time(a: &Type, b: &Type) -> Type {
    match (&a.data, &b.data) {
        // Unlike a file's, an expression's time with no zone is an instant in UTC.
        (D::Timestamp(x, zone), D::Timestamp(y, _)) => {
            Type::of(D::Timestamp(*x.max(y), zone.clone()))
        }
        (x, y) if x.is_temporal() && y.is_temporal() => {
            widen(x, y).map_or_else(|| difftime("secs"), Type::of)
        }
        _ => difftime("secs"),
    }
}
