//! Arithmetic on numbers, with R's types: integers overflow to `NA`, and division gives doubles.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, Float64Array};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;

use crate::base::Run;
use crate::expr::arrays::recycle::{
    doubles, either_null, known, map_pairs, test_pairs, try_zip, zip_doubles,
};
use crate::expr::arrays::storage::whole_part;
use crate::expr::bound::Bound;
use crate::types::{Class, Mode, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Quotient,
    Remainder,
}

impl Operator {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "+" => Self::Add,
            "-" => Self::Subtract,
            "*" => Self::Multiply,
            "/" => Self::Divide,
            "^" => Self::Power,
            "%/%" => Self::Quotient,
            "%%" => Self::Remainder,
            _ => return None,
        })
    }

    /// Its result for two doubles.
    #[inline(always)]
    pub fn of_doubles(self, x: f64, y: f64) -> f64 {
        match self {
            Self::Add => x + y,
            Self::Subtract => x - y,
            Self::Multiply => x * y,
            Self::Divide => x / y,
            Self::Power => power(x, y),
            Self::Quotient => real_quotient(x, y),
            Self::Remainder => real_remainder(x, y),
        }
    }

    /// Its result for two whole numbers, if it has one. `/` and `^` are for doubles.
    #[inline(always)]
    pub fn of_longs(self, x: i64, y: i64) -> Option<i64> {
        match self {
            Self::Add => x.checked_add(y),
            Self::Subtract => x.checked_sub(y),
            Self::Multiply => x.checked_mul(y),
            Self::Quotient => quotient(x, y),
            _ => remainder(x, y),
        }
    }
}

/// The number as one of R's integers, unless it overflows.
#[inline]
pub fn to_narrow(x: i64) -> Option<i32> {
    (x.abs() <= i32::MAX.into()).then_some(x as i32)
}

/// An operator on two numbers.
pub fn operate(operator: Operator, a: Bound, b: Bound) -> Bound {
    let (a, b) = (a.working(), b.working());
    let either = |mode| a.mode() == mode || b.mode() == mode;
    let real = a.ty().data == DataType::Float64 || b.ty().data == DataType::Float64;
    if matches!(operator, Operator::Divide | Operator::Power) {
        on_doubles(operator, a, b)
    } else if either(Mode::Integer64) {
        on_integer64(operator, a, b)
    } else if either(Mode::Double) {
        on_doubles(operator, a, b)
    } else if real {
        on_whole_doubles(operator, a, b)
    } else if either(Mode::Whole) {
        on_longs(operator, a, b).seen_as(Type::COUNT)
    } else {
        on_integers::<Int32Type>(operator, a, b, to_narrow)
    }
}

const OVERFLOW: &str = "NAs produced by integer overflow.";

/// R's warning for integers that became missing.
pub fn warn_of_overflow(run: &Run) {
    run.report.warn("overflow", OVERFLOW);
}

/// A result that `narrow` refuses has overflowed. Division by zero is `NA` too, but R gives no
/// warning for it.
fn on_integers<T: ArrowPrimitiveType<Native: Into<i64>>>(
    operator: Operator,
    a: Bound,
    b: Bound,
    narrow: impl Fn(i64) -> Option<T::Native> + Send + Sync + 'static,
) -> Bound {
    let ty = || Type::of(T::DATA_TYPE);
    a.stored_as(ty()).zip(b.stored_as(ty()), ty(), move |a, b, run| {
        // Each operator is compiled into a loop of its own.
        macro_rules! apply {
            ($operator:ident, $lost:expr) => {{
                let wide =
                    |x: T::Native, y: T::Native| Operator::$operator.of_longs(x.into(), y.into());
                try_zip::<T, T, T>(a, b, |x, y| narrow(wide(x, y)?), $lost)
            }};
        }
        let warn = || run.warn("overflow", OVERFLOW);
        Ok(match operator {
            Operator::Add => apply!(Add, warn),
            Operator::Subtract => apply!(Subtract, warn),
            Operator::Multiply => apply!(Multiply, warn),
            Operator::Quotient => apply!(Quotient, || ()),
            _ => apply!(Remainder, || ()),
        })
    })
}

fn on_longs(operator: Operator, a: Bound, b: Bound) -> Bound {
    on_integers::<Int64Type>(operator, a, b, |x| (x != i64::MIN).then_some(x))
}

/// bit64 rounds a product with a double, and for the other operators truncates the double first.
fn on_integer64(operator: Operator, a: Bound, b: Bound) -> Bound {
    let (a, b) = match operator {
        Operator::Multiply if a.ty().data == DataType::Float64 => (b, a),
        _ => (a, b),
    };
    let exact = operator != Operator::Multiply || b.ty().data != DataType::Float64;
    let checked = |x: Bound| match x.ty().data {
        DataType::Float64 => x.map(Type::DOUBLE, |x, run| {
            if x.as_primitive::<Float64Type>().iter().flatten().any(|x| x.fract().abs() > 0.0) {
                let message = "Arithmetic on <integer64> dropped a fraction, as bit64 does. \
                               Use `as.double()` on the column to keep it.";
                run.warn("fraction", message);
            }
            Ok(x.clone())
        }),
        _ => x,
    };
    let (a, b) = (checked(a), checked(b));
    if exact {
        return on_longs(operator, truncated(a), truncated(b));
    }
    a.zip(b, Type::INTEGER64, |a, b, run| {
        let warn = || run.warn("overflow", OVERFLOW);
        Ok(try_zip::<Int64Type, Float64Type, Int64Type>(a, b, rounded_product, warn))
    })
}

/// A number as a 64-bit integer, without its fraction.
pub fn truncated(x: Bound) -> Bound {
    if x.mode() != Mode::Double && x.ty().data != DataType::Float64 {
        return x.stored_as(Type::INTEGER64);
    }
    x.doubles().map(Type::INTEGER64, |x, run| {
        let longs = x.as_primitive::<Float64Type>().unary_opt::<_, Int64Type>(whole_part);
        if longs.null_count() > known(x).map_or(0, |known| known.null_count()) {
            run.warn("overflow", OVERFLOW);
        }
        Ok(Arc::new(longs))
    })
}

/// The product to the nearest whole number, halves away from zero, with no digit of `x` lost.
fn rounded_product(x: i64, y: f64) -> Option<i64> {
    if y.fract() == 0.0 || x.unsigned_abs() <= 1 << 53 && (x as f64 * y).abs() < 1e9 {
        return match whole_part(y) {
            Some(whole) if y.fract() == 0.0 => x.checked_mul(whole).filter(|&z| z != i64::MIN),
            _ => whole_part((x as f64 * y).round()),
        };
    }
    let (mantissa, shift) =
        (y.to_bits() & ((1 << 52) - 1) | 1 << 52, 1075 - (y.abs().to_bits() >> 52) as i32);
    let shift = u32::try_from(shift).ok().filter(|&shift| shift > 0)?.min(127);
    let size = (u128::from(x.unsigned_abs()) * u128::from(mantissa) + (1 << (shift - 1))) >> shift;
    Some(i64::try_from(size).ok()? * x.signum() * y.signum() as i64)
}

/// Whole numbers that are stored as doubles, because an extreme of no values is infinite.
fn on_whole_doubles(operator: Operator, a: Bound, b: Bound) -> Bound {
    let ty = Type::DOUBLE.with_class(Class::Whole);
    if !matches!(operator, Operator::Quotient | Operator::Remainder) {
        return on_doubles(operator, a, b).seen_as(ty);
    }
    let f = if operator == Operator::Quotient { real_quotient } else { real_remainder };
    a.doubles().zip(b.doubles(), ty, move |a, b, _| {
        let divide = |x, y: f64| (y != 0.0).then(|| f(x, y));
        Ok(try_zip::<Float64Type, Float64Type, Float64Type>(a, b, divide, || ()))
    })
}

pub fn on_doubles(operator: Operator, a: Bound, b: Bound) -> Bound {
    a.doubles().zip(b.doubles(), Type::DOUBLE, move |a, b, _| {
        Ok(match operator {
            Operator::Add => zip_doubles(a, b, |x, y| x + y),
            Operator::Subtract => zip_doubles(a, b, |x, y| x - y),
            Operator::Multiply => zip_doubles(a, b, |x, y| x * y),
            Operator::Divide => zip_doubles(a, b, |x, y| x / y),
            Operator::Quotient => zip_doubles(a, b, real_quotient),
            Operator::Remainder => zip_doubles(a, b, real_remainder),
            Operator::Power => powers(a, b),
        })
    })
}

fn quotient(x: i64, y: i64) -> Option<i64> {
    Some(x.checked_div(y)? - i64::from(x % y != 0 && (x < 0) != (y < 0)))
}

fn remainder(x: i64, y: i64) -> Option<i64> {
    let rest = x.checked_rem(y)?;
    Some(if rest != 0 && (rest < 0) != (y < 0) { rest + y } else { rest })
}

/// The remainder has the sign of the divisor.
fn real_remainder(x: f64, y: f64) -> f64 {
    let rest = x % y;
    if rest != 0.0 && (rest < 0.0) != (y < 0.0) { rest + y } else { rest + 0.0 }
}

/// The floor of the exact quotient, which may be one less than that of the rounded one.
fn real_quotient(x: f64, y: f64) -> f64 {
    let ratio = x / y;
    if !ratio.is_finite() || ratio.abs() > 1.0 / f64::EPSILON {
        return ratio;
    }
    if ratio.abs() < 1.0 {
        return if x != 0.0 && (x < 0.0) != (y < 0.0) { -1.0 } else { 0.0 };
    }
    let floor = ratio.floor();
    if floor == ratio { floor + ((-floor).mul_add(y, x) / y).floor() } else { floor }
}

/// `1^NA` and `NA^0` are 1.
fn powers(a: &ArrayRef, b: &ArrayRef) -> ArrayRef {
    let filled = |x: &ArrayRef| -> Vec<f64> {
        x.as_primitive::<Float64Type>().iter().map(|x| x.unwrap_or(f64::NAN)).collect()
    };
    let Some(nulls) = either_null(a, b) else {
        return Arc::new(Float64Array::from(map_pairs(doubles(a), doubles(b), power)));
    };
    let (a, b) = (filled(a), filled(b));
    let valid = nulls.inner() | &test_pairs(&a, &b, |x, y| x == 1.0 || y == 0.0);
    Arc::new(Float64Array::new(map_pairs(&a, &b, power).into(), Some(NullBuffer::new(valid))))
}

/// R differs from C where a negative base meets an infinite or fractional exponent.
fn power(x: f64, y: f64) -> f64 {
    if y == 2.0 {
        x * x
    } else if x == 0.0 {
        0f64.powf(y)
    } else if x < 0.0 && y.fract() != 0.0 {
        f64::NAN
    } else {
        x.powf(y)
    }
}
