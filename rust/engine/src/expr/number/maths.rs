//! Mathematical functions and rounding.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, Float64Array};
use arrow_schema::DataType;

use crate::base::{Result, vectorised};
use crate::expr::arrays::recycle::{doubles, known, unknown, widen_bits, zip_doubles};
use crate::expr::bound::{Bound, Evaluation, wrong_types};
use crate::types::{Mode, Type, difftime, units_of};

/// The function of one double that R calls `name`.
pub fn named(name: &str) -> Option<fn(f64) -> f64> {
    Some(match name {
        "sqrt" => f64::sqrt,
        "exp" => f64::exp,
        "expm1" => f64::exp_m1,
        "log" => f64::ln,
        "log2" => f64::log2,
        "log10" => f64::log10,
        "log1p" => f64::ln_1p,
        "plogis" => |x| 1.0 / (1.0 + (-x).exp()),
        "qlogis" => |p| (p / (1.0 - p)).ln(),
        "sin" => f64::sin,
        "cos" => f64::cos,
        "tan" => f64::tan,
        "asin" => f64::asin,
        "acos" => f64::acos,
        "atan" => f64::atan,
        "asinh" => f64::asinh,
        "floor" => f64::floor,
        "ceiling" => f64::ceil,
        "trunc" => f64::trunc,
        "sign" => |x| if x == 0.0 || x.is_nan() { x + 0.0 } else { x.signum() },
        _ => return None,
    })
}

/// The type of the result. Functions that keep the size of a number keep a difftime's units.
fn result_type(name: &str, x: &Bound) -> Result<Type> {
    let keeps = matches!(name, "abs" | "sign" | "floor" | "ceiling" | "trunc" | "round" | "signif");
    match x.mode() {
        Mode::Difftime if keeps => Ok(difftime(units_of(x.ty()))),
        Mode::Integer64 if keeps => Ok(Type::INTEGER64),
        mode if mode.is_number() => Ok(Type::DOUBLE),
        _ => Err(wrong_types(name, &[x])),
    }
}

pub fn apply(name: &str, f: fn(f64) -> f64, x: Bound) -> Result<Bound> {
    let ty = result_type(name, &x)?;
    if ty == Type::INTEGER64 {
        return Ok(on_longs(x, ty, if name == "sign" { i64::signum } else { |x| x }));
    }
    let quick: Option<fn(&ArrayRef) -> ArrayRef> = match name {
        "abs" => Some(|x| map_vectorised(x, f64::abs)),
        "floor" => Some(|x| map_vectorised(x, f64::floor)),
        "ceiling" => Some(|x| map_vectorised(x, f64::ceil)),
        "trunc" => Some(|x| map_vectorised(x, f64::trunc)),
        _ => None,
    };
    if let Some(quick) = quick {
        return Ok(x.doubles().map(ty, move |x, _| Ok(quick(x))));
    }
    Ok(x.doubles().map(ty, move |x, run| {
        let result = Arc::new(x.as_primitive::<Float64Type>().unary::<_, Float64Type>(f));
        Ok(warn_of_nans(result, &[x], run))
    }))
}

/// `f` of each double. Without the wider instructions, each rounding is a call to the C library.
fn map_vectorised(x: &ArrayRef, f: impl Fn(f64) -> f64) -> ArrayRef {
    let mut values = doubles(x).to_vec();
    vectorised(
        #[inline(always)]
        || {
            for x in &mut values {
                *x = f(*x);
            }
        },
    );
    Arc::new(Float64Array::new(values.into(), x.nulls().cloned()))
}

fn on_longs(x: Bound, ty: Type, f: fn(i64) -> i64) -> Bound {
    x.working()
        .map(ty, move |x, _| Ok(Arc::new(x.as_primitive::<Int64Type>().unary::<_, Int64Type>(f))))
}

pub const NANS: &str = "NaNs produced.";

fn warn_of_nans(result: ArrayRef, args: &[&ArrayRef], run: &Evaluation) -> ArrayRef {
    if let Some(numbers) = known(&result) {
        let explained = args.iter().map(|arg| widen_bits(&unknown(arg), result.len()));
        let fine = explained.fold(numbers.into_inner(), |fine, missing| &fine | &missing);
        if fine.count_set_bits() < result.len() {
            run.warn("nan", NANS);
        }
    }
    result
}

pub fn abs(x: Bound) -> Result<Bound> {
    let ty = result_type("abs", &x)?;
    let ty = if x.mode() == Mode::Whole { x.ty().clone() } else { ty };
    if matches!(x.mode(), Mode::Logical | Mode::Integer) {
        return Ok(x.stored_as(Type::INTEGER).map(Type::INTEGER, |x, _| {
            Ok(Arc::new(x.as_primitive::<Int32Type>().unary::<_, Int32Type>(i32::wrapping_abs)))
        }));
    }
    if ty.data == DataType::Int64 {
        return Ok(on_longs(x, ty, i64::wrapping_abs));
    }
    Ok(apply("abs", f64::abs, x)?.seen_as(ty))
}

/// `round()`, `signif()`, `log()` with a base, and `atan2()`.
pub fn apply_pair(name: &str, x: Bound, y: Bound) -> Result<Bound> {
    let ty = result_type(name, &x)?;
    if !y.mode().is_number() {
        return Err(wrong_types(name, &[&x, &y]));
    }
    if ty == Type::INTEGER64 {
        if name == "round" && y.constant_number("`digits`")? >= 0.0 {
            return Ok(on_longs(x, ty, |x| x));
        }
        return Err(wrong_types(name, &[&x]).hint("Use `as.double()` on the column first."));
    }
    match y.constant_number("`digits`") {
        Ok(0.0) if name == "round" => {
            return Ok(x.doubles().map(ty, |x, _| Ok(map_vectorised(x, f64::round_ties_even))));
        }
        Ok(digits @ 1.0..=15.0) if name == "round" && digits.fract() == 0.0 => {
            let round = decimal_rounding(digits);
            return Ok(x.doubles().map(ty, move |x, _| Ok(map_vectorised(x, round))));
        }
        _ => {}
    }
    let f = named_pair(name);
    Ok(x.doubles().zip(y.doubles(), ty, move |x, y, run| {
        Ok(warn_of_nans(zip_doubles(x, y, f), &[x, y], run))
    }))
}

/// The function of two doubles that [`apply_pair`] applies.
pub fn named_pair(name: &str) -> fn(f64, f64) -> f64 {
    match name {
        "round" => round,
        "signif" => signif,
        "atan2" => f64::atan2,
        _ => log,
    }
}

fn log(x: f64, base: f64) -> f64 {
    match base {
        10.0 => x.log10(),
        2.0 => x.log2(),
        _ => x.ln() / base.ln(),
    }
}

/// The double nearest to a power of ten, which repeated multiplication misses past 10^22.
fn ten_to(power: i32) -> f64 {
    match power {
        0..=22 => 10f64.powi(power),
        -22..0 => 1.0 / 10f64.powi(-power),
        _ => 10f64.powf(power.into()),
    }
}

/// As `?Round` has it: of the two doubles with so many decimals on either side of `x`, the nearer,
/// and the even one on a draw.
fn round(x: f64, digits: f64) -> f64 {
    if digits == 0.0 {
        return x.round_ties_even();
    }
    if digits.is_nan() {
        return digits;
    }
    let (size, digits) = (x.abs(), (digits + 0.5).floor());
    if !x.is_finite() || x == 0.0 || is_too_fine(digits, size.log2().floor()) {
        return x;
    }
    if digits < f64::from(-f64::MAX_10_EXP) {
        return 0.0;
    }
    let first = (digits as i32).min(f64::MAX_10_EXP);
    let (scale, extra) = (ten_to(first), ten_to(digits as i32 - first));
    let scaled = size * scale * extra;
    let (low, high) = (scaled.floor() / scale / extra, scaled.ceil() / scale / extra);
    nearer(size, low, high, scaled.floor()).copysign(x)
}

/// Whether a double with this binary exponent has no room for so many decimals.
fn is_too_fine(digits: f64, exponent: f64) -> bool {
    digits + (exponent + 0.5) * std::f64::consts::LOG10_2 > f64::from(f64::DIGITS)
}

/// `low` is `steps` times the last decimal place.
#[inline(always)]
fn nearer(size: f64, low: f64, high: f64, steps: f64) -> f64 {
    let (down, up, half) = (size - low, high - size, steps * 0.5);
    if (down < up) | ((down == up) & (half.floor() == half)) { low } else { high }
}

/// [`round`] to a few decimals, with no branch or call.
fn decimal_rounding(digits: f64) -> impl Fn(f64) -> f64 + Copy {
    let exponent = (-4..64).find(|&exponent| is_too_fine(digits, exponent.into()));
    let (limit, scale) = (2f64.powi(exponent.unwrap_or(64)), ten_to(digits as i32));
    #[inline(always)]
    move |x: f64| {
        let (size, scaled) = (x.abs(), x.abs() * scale);
        let rounded = nearer(size, scaled.floor() / scale, scaled.ceil() / scale, scaled.floor());
        if size < limit { rounded.copysign(x) } else { x }
    }
}

fn signif(x: f64, digits: f64) -> f64 {
    if digits.is_nan() {
        return digits;
    }
    if !x.is_finite() || x == 0.0 || digits.round() > 22.0 {
        return x;
    }
    let shift = digits.round().max(1.0) as i32 - 1 - x.abs().log10().floor() as i32;
    if shift <= 0 {
        let rounded = (x / ten_to(-shift)).round_ties_even() * ten_to(-shift);
        return if rounded.is_finite() { rounded } else { x };
    }
    let first = shift.min(f64::MAX_10_EXP);
    let (scale, extra) = (ten_to(first), ten_to(shift - first));
    (x * scale * extra).round_ties_even() / scale / extra
}
