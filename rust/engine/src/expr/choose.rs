//! Functions that take each row's value from one of several arguments.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray, Scalar};
use arrow_array::{StringViewArray, UInt32Array, new_null_array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType as D;

use super::convert::cast_storage;
use super::recycle::{equal_to, logicals, repeat_bit, unknown, widen_bits, widen_nulls};
use super::types::Mode;
use super::{Bound, common_type, working_type};
use crate::base::{Batch, Error, Kind, Result, Run, Type};

/// The arguments in their common type. A bare `NA` takes any type, and a double constant goes
/// with integer64, since R has no way to write one.
pub fn unify(name: &str, args: Vec<Bound>) -> Result<(Vec<Bound>, Type)> {
    let has_long = args.iter().any(|arg| arg.mode() == Mode::Integer64);
    let adapts = |arg: &Bound| {
        arg.is_unspecified() || (has_long && arg.as_constant().is_some_and(all_whole))
    };
    let mut types = args.iter().filter(|arg| !adapts(arg)).map(Bound::ty);
    let first = types.next().cloned().unwrap_or(Type::LOGICAL);
    let common = types.try_fold(first, |a, b| {
        common_type(&a, b).ok_or_else(|| {
            Error::new(Kind::Type, format!("Can't combine <{a}> and <{b}> in `{name}()`."))
                .hint("Convert them to one type first.")
        })
    })?;
    let prepare = |arg: Bound| {
        let rounds = arg.ty().data.is_decimal() && working_type(arg.ty()).data == common.data;
        if rounds { arg.working() } else { arg }.converted(&common)
    };
    Ok((args.into_iter().map(prepare).collect(), common))
}

fn all_whole(array: &ArrayRef) -> bool {
    let reals = array.as_primitive_opt::<Float64Type>();
    reals.is_some_and(|reals| reals.iter().flatten().all(|x| x.fract() == 0.0))
}

fn condition(name: &str, x: Bound) -> Result<Bound> {
    if x.mode() == Mode::Logical {
        return Ok(x);
    }
    let message = format!("A condition in `{name}()` must be <logical>, not <{}>.", x.ty());
    Err(Error::new(Kind::Type, message))
}

/// `values` are those for true, for false and, if there is a third, for missing.
pub fn if_else(test: Bound, values: Vec<Bound>) -> Result<Bound> {
    let test = condition("if_else", test)?;
    let (mut values, ty) = unify("if_else", values)?;
    values.resize(3, Bound::missing(ty.clone()));
    Ok(Bound::computed(ty, move |batch, run| {
        let test = test.values(batch, run)?;
        let mut choice = Choice::new(batch, run);
        choice.offer(&equal_to(true, &test, batch.rows), &values[0])?;
        choice.offer(&equal_to(false, &test, batch.rows), &values[1])?;
        choice.finish(&values[2])
    }))
}

/// `args` are conditions and their values by turns, then the default.
pub fn case_when(args: Vec<Bound>) -> Result<Bound> {
    let (last, mut tests, mut values) = (args.len() - 1, Vec::new(), Vec::new());
    for (at, arg) in args.into_iter().enumerate() {
        if at % 2 == 0 && at < last {
            tests.push(condition("case_when", arg)?);
        } else {
            values.push(arg);
        }
    }
    let (values, ty) = unify("case_when", values)?;
    Ok(Bound::computed(ty, move |batch, run| {
        let mut choice = Choice::new(batch, run);
        for (test, value) in tests.iter().zip(&values) {
            choice.offer(&equal_to(true, &test.values(batch, run)?, batch.rows), value)?;
        }
        choice.finish(&values[tests.len()])
    }))
}

pub fn coalesce(args: Vec<Bound>) -> Result<Bound> {
    let (args, ty) = unify("coalesce", args)?;
    let data = ty.data.clone();
    Ok(Bound::computed(ty, move |batch, run| {
        let mut result = args[0].values(batch, run)?;
        for arg in &args[1..] {
            let open = widen_bits(&unknown(&result), batch.rows);
            result = pick(&open, &values_at(arg, &open, batch, run)?, &result)?;
        }
        if !data.is_floating() {
            return Ok(result);
        }
        // A NaN that nothing replaced becomes NA.
        pick(&unknown(&result), &new_null_array(&data, 1), &result)
    }))
}

/// A column in the making, where each row keeps the first value offered to it.
struct Choice<'a> {
    batch: &'a Batch,
    run: &'a Run,
    open: BooleanBuffer,
    result: Option<ArrayRef>,
}

impl<'a> Choice<'a> {
    fn new(batch: &'a Batch, run: &'a Run) -> Self {
        Self { batch, run, open: BooleanBuffer::new_set(batch.rows), result: None }
    }

    fn offer(&mut self, rows: &BooleanBuffer, value: &Bound) -> Result<ArrayRef> {
        let taken = rows & &self.open;
        self.open = &self.open ^ &taken;
        let values = values_at(value, &taken, self.batch, self.run)?;
        let result = match &self.result {
            Some(result) => pick(&taken, &values, result)?,
            None => values,
        };
        Ok(self.result.insert(result).clone())
    }

    fn finish(mut self, default: &Bound) -> Result<ArrayRef> {
        self.offer(&self.open.clone(), default)
    }
}

/// The values of a branch, right at least in the `taken` rows. As in R it is computed for every
/// row, but a value that it can't convert is an error only in a row that takes it.
fn values_at(branch: &Bound, taken: &BooleanBuffer, batch: &Batch, run: &Run) -> Result<ArrayRef> {
    match branch.values(batch, run) {
        Err(error) if error.kind == Kind::Value && taken.count_set_bits() < batch.rows => {
            let values =
                branch.eval(&batch.filter(&BooleanArray::new(taken.clone(), None))?, run)?;
            let mut next = 0..;
            let places: UInt32Array = taken.iter().map(|bit| bit.then(|| next.next())?).collect();
            Ok(arrow_select::take::take(&values, &places, None)?)
        }
        result => result,
    }
}

/// `yes` where the mask is set, and `no` elsewhere.
pub fn pick(mask: &BooleanBuffer, yes: &ArrayRef, no: &ArrayRef) -> Result<ArrayRef> {
    let rows = mask.len();
    match mask.count_set_bits() {
        0 => return Ok(no.clone()),
        set if set == rows => return Ok(yes.clone()),
        _ => {}
    }
    let nulls = (yes.null_count() + no.null_count() > 0).then(|| {
        let valid = |x: &ArrayRef| {
            widen_nulls(x, rows).map_or_else(|| repeat_bit(true, rows), NullBuffer::into_inner)
        };
        NullBuffer::new(pick_bits(mask, &valid(yes), &valid(no)))
    });
    match yes.data_type() {
        D::Boolean => {
            let bits = |x: &ArrayRef| widen_bits(x.as_boolean().values(), rows);
            Ok(logicals(pick_bits(mask, &bits(yes), &bits(no)), nulls))
        }
        D::Int32 | D::Date32 => pick_numbers::<Int32Type>(mask, yes, no, nulls),
        D::Int64 | D::Timestamp(..) => pick_numbers::<Int64Type>(mask, yes, no, nulls),
        D::Float64 => pick_numbers::<Float64Type>(mask, yes, no, nulls),
        D::Utf8View => Ok(pick_text(mask, yes.as_string_view(), no.as_string_view(), nulls)),
        _ => {
            let (mask, zip) = (BooleanArray::new(mask.clone(), None), arrow_select::zip::zip);
            Ok(match (yes.len(), no.len()) {
                (1, 1) => zip(&mask, &Scalar::new(yes), &Scalar::new(no)),
                (1, _) => zip(&mask, &Scalar::new(yes), no),
                (_, 1) => zip(&mask, yes, &Scalar::new(no)),
                _ => zip(&mask, yes, no),
            }?)
        }
    }
}

fn pick_bits(mask: &BooleanBuffer, yes: &BooleanBuffer, no: &BooleanBuffer) -> BooleanBuffer {
    no ^ &(mask & &(yes ^ no))
}

fn pick_values<T: Copy>(mask: &BooleanBuffer, yes: &[T], no: &[T], f: impl Fn(T) -> T) -> Vec<T> {
    let mut values = if let &[only] = no { vec![only; mask.len()] } else { no.to_vec() };
    mask.set_indices().for_each(|row| values[row] = f(yes[row.min(yes.len() - 1)]));
    values
}

fn pick_numbers<T: ArrowPrimitiveType>(
    mask: &BooleanBuffer,
    yes: &ArrayRef,
    no: &ArrayRef,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let (a, b) = (cast_storage(yes, &T::DATA_TYPE)?, cast_storage(no, &T::DATA_TYPE)?);
    let (a, b) = (a.as_primitive::<T>().values(), b.as_primitive::<T>().values());
    let picked = PrimitiveArray::<T>::new(pick_values(mask, a, b, |x| x).into(), nulls);
    cast_storage(&(Arc::new(picked) as ArrayRef), yes.data_type())
}

fn pick_text(
    mask: &BooleanBuffer,
    yes: &StringViewArray,
    no: &StringViewArray,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    let shift = (no.data_buffers().len() as u128) << 64;
    let moved = |view: u128| if view as u32 > 12 { view + shift } else { view };
    let views = pick_values(mask, yes.views(), no.views(), moved);
    let buffers = no.data_buffers().iter().chain(yes.data_buffers().iter()).cloned().collect();
    // SAFETY: each view is from a valid array, and still points at the buffer that it did there.
    Arc::new(unsafe { StringViewArray::new_unchecked(views.into(), buffers, nulls) })
}
