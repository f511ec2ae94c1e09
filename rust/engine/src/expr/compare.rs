//! The six comparisons. Numbers compare exactly whatever their types, and text by its bytes.

use std::cmp::Ordering;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, Scalar, StringViewArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType as D;

use super::arrays::recycle::{
    bit_buffer, doubles, either_null, known, logicals, test_pairs, widen_bits,
};
use super::arrays::storage::{cast_storage, exact_order, ticks};
use super::bound::{Bound, wrong_types};
use super::cast::{as_character, level};
use super::unify::unify;
use super::{logic, time};
use crate::base::{Result, bits_where_differ};
use crate::key::{Positions, compare_bytes};
use crate::types::{Class, Mode, Type, common_type, difftime, is_inline, per_second, time_unit};

/// A comparison, reduced to `==` or `<` by swapping the sides and negating the answer.
#[derive(Clone, Copy)]
struct Relation {
    equality: bool,
    swap: bool,
    negate: bool,
}

impl Relation {
    fn named(name: &str) -> Self {
        Self {
            equality: matches!(name, "==" | "!="),
            swap: matches!(name, ">" | "<="),
            negate: matches!(name, "!=" | "<=" | ">="),
        }
    }

    fn test<T: Copy + PartialOrd>(self, a: &[T], b: &[T]) -> BooleanBuffer {
        if self.equality { test_pairs(a, b, |x, y| x == y) } else { test_pairs(a, b, |x, y| x < y) }
    }

    fn wanted(self) -> Ordering {
        if self.equality { Ordering::Equal } else { Ordering::Less }
    }
}

pub fn compare(name: &str, a: Bound, b: Bound) -> Result<Bound> {
    let relation = Relation::named(name);
    let (a, b) = comparable(name, relation.equality, a, b)?;
    let (a, b) = if relation.swap { (b, a) } else { (a, b) };
    Ok(a.zip(b, Type::LOGICAL, move |a, b, _| {
        let bits = relate(relation, a, b)?;
        let nulls = if a.data_type().is_floating() || b.data_type().is_floating() {
            let full =
                |x: &ArrayRef| Some(NullBuffer::new(widen_bits(known(x)?.inner(), bits.len())));
            NullBuffer::union(full(a).as_ref(), full(b).as_ref())
        } else {
            either_null(a, b)
        };
        Ok(logicals(if relation.negate { !&bits } else { bits }, nulls))
    }))
}

/// The two sides in storages that [`relate`] takes.
fn comparable(name: &str, equality: bool, a: Bound, b: Bound) -> Result<(Bound, Bound)> {
    use Mode::*;
    let refusal = wrong_types(name, &[&a, &b]);
    Ok(match (a.mode(), b.mode()) {
        (Other, _) | (_, Other) => return Err(refusal),
        _ if a.is_unspecified() || b.is_unspecified() => {
            (Bound::missing(Type::INTEGER), Bound::missing(Type::INTEGER))
        }
        (x, y) if x.is_number() && y.is_number() => numbers(a, b),
        (Date, Date) | (Datetime, Datetime) if a.ty().is_unbounded() || b.ty().is_unbounded() => {
            let both = common_type(a.ty(), b.ty()).ok_or(refusal)?;
            (a.converted(&both), b.converted(&both))
        }
        (Text, Text) | (Date, Date) | (Datetime, Datetime) => (a, b),
        (x, y) if x.is_text() && y.is_text() && equality => (a, b),
        (Factor, Text | Factor) | (Text, Factor) => by_level(a, b).ok_or(refusal)?,
        (Date | Datetime, Text) => {
            comparable(name, equality, a.clone(), time::from_text(b, a.mode())?)?
        }
        (Text, Date | Datetime) => comparable(name, equality, time::from_text(a, b.mode())?, b)?,
        (x, y) if (x.is_text() && y.is_number()) || (x.is_number() && y.is_text()) => {
            if !equality && (x == Factor || y == Factor) {
                return Err(refusal);
            }
            (as_character(a, 0)?, as_character(b, 0)?)
        }
        (Date, Datetime) | (Datetime, Date) => {
            return Err(refusal.hint("Convert one side with `as.Date()` or `as.POSIXct()`."));
        }
        (Datetime, y) if y.is_number() => (time::in_seconds(a), b.doubles()),
        (x, Datetime) if x.is_number() => (a.doubles(), time::in_seconds(b)),
        (Binary, Binary) => {
            let bytes = Type::of(D::BinaryView);
            (a.converted(&bytes), b.converted(&bytes))
        }
        (Difftime, Difftime) => (a.converted(&difftime("secs")), b.converted(&difftime("secs"))),
        (Date | Difftime, y) if y.is_number() => (a.doubles(), b.doubles()),
        (x, Date | Difftime) if x.is_number() => (a.doubles(), b.doubles()),
        _ => return Err(refusal),
    })
}

/// The level numbers of both sides, if their factors are ordered and alike.
fn by_level(a: Bound, b: Bound) -> Option<(Bound, Bound)> {
    let class = if a.mode() == Mode::Factor { &a } else { &b }.ty().class.clone();
    let fits = |x: &Bound| x.mode() == Mode::Text || x.ty().class == class;
    let Class::Factor { levels, ordered: true } = &class else { return None };
    let number = |x: Bound| x.position_in(Positions::of_levels(levels));
    (fits(&a) && fits(&b)).then(|| (number(a), number(b)))
}

/// `x >= left & x <= right`. dplyr first finds a common type, which matters for factors and dates.
pub fn between(mut args: Vec<Bound>) -> Result<Bound> {
    let any = |mode| args.iter().any(|arg| arg.mode() == mode);
    if any(Mode::Factor) || (any(Mode::Date) && any(Mode::Datetime)) {
        let (unified, ty) = unify("between", args)?;
        let rank = |x| if Mode::of(&ty) == Mode::Factor { level(x) } else { Ok(x) };
        args = unified.into_iter().map(rank).collect::<Result<_>>()?;
    }
    let side = |name, at: usize| compare(name, args[0].clone(), args[at].clone());
    logic::connect("&", side(">=", 1)?, side("<=", 2)?)
}

/// Where `a < b`, for arrays of one working type. It says nothing of missing values.
pub fn less(a: &ArrayRef, b: &ArrayRef) -> Result<BooleanBuffer> {
    relate(Relation::named("<"), a, b)
}

fn numbers(a: Bound, b: Bound) -> (Bound, Bound) {
    let is_long = |x: &Bound| x.mode() == Mode::Integer64 || x.ty().data.is_decimal();
    if a.ty().data == D::UInt64 || b.ty().data == D::UInt64 || (is_long(&a) && is_long(&b)) {
        let wide = Type::of(D::Decimal128(20, 0));
        let exact = |x: &Bound| match &x.ty().data {
            data if data.is_decimal() => Some(x.ty().clone()),
            data => (!data.is_floating()).then(|| wide.clone()),
        };
        if a.ty().data == b.ty().data {
            return (a, b);
        }
        let Some(common) = exact(&a).zip(exact(&b)).and_then(|(a, b)| common_type(&a, &b)) else {
            return (a.doubles(), b.doubles());
        };
        return (a.converted(&common), b.converted(&common));
    }
    let (a, b) = (a.working(), b.working());
    let either = |data: D| a.ty().data == data || b.ty().data == data;
    let storage = match (either(D::Int64), either(D::Float64)) {
        (true, true) => return (a, b),
        (true, false) => Type::INTEGER64,
        (false, true) => Type::DOUBLE,
        (false, false) => Type::INTEGER,
    };
    (a.stored_as(storage.clone()), b.stored_as(storage))
}

fn relate(relation: Relation, a: &ArrayRef, b: &ArrayRef) -> Result<BooleanBuffer> {
    fn longs(x: &ArrayRef) -> &[i64] {
        x.as_primitive::<Int64Type>().values()
    }
    /// The one value of a constant that is a whole number, as in `n() > 1`.
    fn whole(x: &ArrayRef) -> Option<i64> {
        let &[only] = doubles(x) else { return None };
        (only.fract() == 0.0 && only.abs() < 1e18).then_some(only as i64)
    }
    let wanted = relation.wanted();
    Ok(match (a.data_type(), b.data_type()) {
        (D::Utf8View, _) if relation.equality => equal_text(a.as_string_view(), b.as_string_view()),
        (D::Float64, D::Float64) => relation.test(doubles(a), doubles(b)),
        (D::Int64, D::Int64) => relation.test(longs(a), longs(b)),
        (D::Float64, D::Int64) if whole(a).is_some() => {
            relation.test(whole(a).as_slice(), longs(b))
        }
        (D::Int64, D::Float64) if whole(b).is_some() => {
            relation.test(longs(a), whole(b).as_slice())
        }
        (D::Float64, D::Int64) => {
            test_pairs(doubles(a), longs(b), |x, y| exact_order(x, y) == wanted)
        }
        (D::Int64, D::Float64) => {
            test_pairs(longs(a), doubles(b), |x, y| exact_order(y, x).reverse() == wanted)
        }
        (D::Int32 | D::Date32, _) => {
            let (a, b) = (cast_storage(a, &D::Int32)?, cast_storage(b, &D::Int32)?);
            let (a, b) = (a.as_primitive::<Int32Type>(), b.as_primitive::<Int32Type>());
            relation.test(a.values(), b.values())
        }
        (x @ D::Timestamp(..), y) => {
            let per = |data| i128::from(time_unit(data).map_or(1, per_second));
            let (per_a, per_b, a, b) = (per(x), per(y), ticks(a)?, ticks(b)?);
            if per_a == per_b {
                return Ok(relation.test(a.values(), b.values()));
            }
            test_pairs(a.values(), b.values(), |x, y| {
                (i128::from(x) * per_b).cmp(&(i128::from(y) * per_a)) == wanted
            })
        }
        _ => {
            let kernel = if relation.equality { arrow_ord::cmp::eq } else { arrow_ord::cmp::lt };
            let bits = match (a.len(), b.len()) {
                (_, 1) => kernel(a, &Scalar::new(b)),
                (1, _) => kernel(&Scalar::new(a), b),
                _ => kernel(a, b),
            };
            bits?.values().clone()
        }
    })
}

/// A view is a length and twelve bytes of text, or a length, a prefix and a place in a buffer.
pub fn equal_text(a: &StringViewArray, b: &StringViewArray) -> BooleanBuffer {
    let (left, right) = (a.data_buffers(), b.data_buffers());
    if left.is_empty() || right.is_empty() {
        if a.len() == b.len() {
            return !&bit_buffer(bits_where_differ(a.views(), b.views()), a.len());
        }
        return test_pairs(a.views(), b.views(), |x, y| x == y);
    }
    let shared = left.iter().zip(right.iter()).all(|(x, y)| x.as_ptr() == y.as_ptr());
    fn text(buffers: &[arrow_buffer::Buffer], view: u128) -> Option<&[u8]> {
        let buffer = buffers.get((view >> 64) as u32 as usize)?;
        buffer.get((view >> 96) as usize..)?.get(..view as u32 as usize)
    }
    let is_same = |x: Option<_>, y| x.zip(y).is_some_and(|(x, y)| compare_bytes(x, y).is_eq());
    test_pairs(a.views(), b.views(), |x, y| {
        if is_inline(x) {
            return x == y;
        }
        (shared && x == y) || (x as u64 == y as u64 && is_same(text(left, x), text(right, y)))
    })
}
