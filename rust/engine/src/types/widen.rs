//! The narrowest storage that holds every value of two others exactly.

use arrow_schema::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, TimeUnit};

use super::{Class, Mode, Type, fields_of, map_fields};

/// The type of a column that two files store. Factors keep the levels of `a`.
pub fn stored_type(a: &Type, b: &Type) -> Option<Type> {
    if Mode::of(a) == Mode::of(b) && a.is_unbounded() != b.is_unbounded() {
        return stored_type(&a.clone().unbounded(), &b.clone().unbounded());
    }
    let class = match (&a.class, &b.class) {
        (Class::Factor { .. }, Class::Factor { .. }) => a.class.clone(),
        (ours, theirs) if ours == theirs => a.class.clone(),
        (Class::Difftime { .. } | Class::Days, _) | (_, Class::Difftime { .. } | Class::Days) => {
            return None;
        }
        _ => Class::Plain,
    };
    let rounds =
        |a: &Type, b: &Type| a.data.is_floating() && may_round(&b.data, &DataType::Float64);
    let data =
        widen(&a.data, &b.data).or((rounds(a, b) || rounds(b, a)).then_some(DataType::Float64))?;
    // Value labels are of the storage that they were written for.
    let attributes = [a, b].iter().find_map(|ty| ty.attributes.clone().filter(|_| ty.data == data));
    Some(Type { data, class, attributes })
}

/// Whether `to` is a double that holds most values of `from`, so that a reader must check each.
pub fn may_round(from: &DataType, to: &DataType) -> bool {
    use DataType as D;
    *to == D::Float64 && matches!(from, D::Int64 | D::UInt64 | D::Decimal128(..))
}

/// `None` if there is none, or if the two mean different things.
pub fn widen(a: &DataType, b: &DataType) -> Option<DataType> {
    if a == b {
        return Some(a.clone());
    }
    if a.is_nested() && b.is_nested() {
        return widen_nested(a, b);
    }
    widen_flat(a, b).or_else(|| widen_flat(b, a))
}

/// Each pair is listed in one order only.
fn widen_flat(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType as D;
    let bits = |data: &D| data.primitive_width().map_or(0, |width| width * 8);
    Some(match (a, b) {
        (D::Null, _) => b.clone(),
        (D::Boolean, _) if b.is_integer() || b.is_floating() => b.clone(),
        _ if a.is_signed_integer() && b.is_integer() => {
            match bits(a).max(bits(b) << u8::from(b.is_unsigned_integer())) {
                16 => D::Int16,
                32 => D::Int32,
                64 => D::Int64,
                _ => return None,
            }
        }
        _ if a.is_unsigned_integer() && b.is_unsigned_integer() && bits(a) < bits(b) => b.clone(),
        (_, D::Float32 | D::Float64) if a.is_integer() && bits(a) <= 32 => D::Float64,
        (D::Float32, D::Float64) => D::Float64,
        (_, D::Decimal128(..) | D::Decimal256(..)) => {
            let ((whole_a, scale_a), (whole_b, scale_b)) = (digits(a)?, digits(b)?);
            let scale = scale_a.max(scale_b);
            match u8::try_from(whole_a.max(whole_b) + i16::from(scale)).ok()? {
                precision @ ..=DECIMAL128_MAX_PRECISION => D::Decimal128(precision, scale),
                precision @ ..=DECIMAL256_MAX_PRECISION => D::Decimal256(precision, scale),
                _ => return None,
            }
        }
        // A zone only says how to show an instant, but a time with none is a clock reading.
        (D::Timestamp(unit, zone), D::Timestamp(other, theirs))
            if zone.is_some() == theirs.is_some() =>
        {
            D::Timestamp(*unit.max(other), zone.clone())
        }
        (D::Duration(unit), D::Duration(other)) => D::Duration(*unit.max(other)),
        (D::Time32(unit) | D::Time64(unit), D::Time32(other) | D::Time64(other)) => {
            match *unit.max(other) {
                unit @ (TimeUnit::Second | TimeUnit::Millisecond) => D::Time32(unit),
                unit => D::Time64(unit),
            }
        }
        (D::FixedSizeBinary(_), D::FixedSizeBinary(_) | D::BinaryView) => D::BinaryView,
        _ => return None,
    })
}

/// The digits before and after the decimal point.
fn digits(data: &DataType) -> Option<(i16, i8)> {
    match data {
        DataType::Decimal128(precision, scale) | DataType::Decimal256(precision, scale) => {
            Some((i16::from(*precision) - i16::from(*scale), *scale))
        }
        _ if data.is_integer() => Some((data.primitive_width()? as i16 * 5 / 2 + 1, 0)),
        _ => None,
    }
}

/// Writers differ in what they call a list's items, and in what they let be missing.
fn widen_nested(a: &DataType, b: &DataType) -> Option<DataType> {
    let (ours, theirs) = (fields_of(a), fields_of(b));
    let alike = match (a, b) {
        (DataType::List(_), DataType::List(_)) | (DataType::Map(..), DataType::Map(..)) => true,
        (DataType::Struct(_), DataType::Struct(_)) => {
            ours.iter().map(|field| field.name()).eq(theirs.iter().map(|field| field.name()))
        }
        _ => false,
    };
    let inner = ours.iter().zip(theirs).map(|(a, b)| widen(a.data_type(), b.data_type()));
    let inner: Vec<_> = inner.collect::<Option<_>>().filter(|_| alike)?;
    Some(map_fields(a, &mut |at, field| {
        let nullable = field.is_nullable() || theirs[at].is_nullable();
        field.clone().with_data_type(inner[at].clone()).with_nullable(nullable)
    }))
}
