//! Functions that take each row's value from one of several arguments.

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, BooleanArray, UInt32Array, new_null_array};
use arrow_buffer::BooleanBuffer;

use super::arrays::pick::pick;
use super::arrays::recycle::{equal_to, unknown, widen, widen_bits};
use super::bound::{Bound, Evaluation, wrong_types};
use super::cast::{as_character, as_integer, as_logical, as_number};
use super::compare::{compare, less};
use super::logic;
use super::unify::unify;
use crate::base::{Batch, Error, Kind, Result};
use crate::types::{Mode, Type, difftime, units_of};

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
        let rows = [true, false].map(|wanted| Ok(equal_to(wanted, &test, batch.rows)));
        first_chosen(rows.into_iter(), &values, batch, run)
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
        let rows = |test: &Bound| Ok(equal_to(true, &test.values(batch, run)?, batch.rows));
        first_chosen(tests.iter().map(rows), &values, batch, run)
    }))
}

/// Each row's value from the argument that `index` numbers, from 1. Any other index is missing.
pub fn by_index(index: Bound, values: Vec<Bound>) -> Result<Bound> {
    let (index, (values, ty)) = (as_integer(index)?, unify("choose", values)?);
    let missing = new_null_array(&ty.data, 1);
    Ok(Bound::computed(ty, move |batch, run| {
        let index = widen(&index.values(batch, run)?, batch.rows)?;
        let values = values.iter().map(|x| x.values(batch, run)).collect::<Result<Vec<_>>>()?;
        let mut arrays: Vec<&dyn Array> = values.iter().map(AsRef::as_ref).collect();
        let last_rows: Vec<_> = arrays.iter().map(|array| array.len() - 1).collect();
        let mut any_missing = false;
        let place = |(row, number): (usize, Option<i32>)| {
            let at = (number.unwrap_or(0) as usize).wrapping_sub(1);
            any_missing |= at >= values.len();
            last_rows.get(at).map_or((values.len(), 0), |&last| (at, row.min(last)))
        };
        let places: Vec<_> =
            index.as_primitive::<Int32Type>().iter().enumerate().map(place).collect();
        arrays.extend(any_missing.then_some(missing.as_ref()));
        Ok(arrow_select::interleave::interleave(&arrays, &places)?)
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

/// Base R's `ifelse()` drops classes, and turns numbers to text if the other branch is text.
pub fn ifelse(test: Bound, yes: Bound, no: Bound, scipen: i64) -> Result<Bound> {
    let any_text = yes.mode() == Mode::Text || no.mode() == Mode::Text;
    let bare = |x: Bound| {
        let x = if x.mode() == Mode::Text { x } else { as_number("ifelse", x)? };
        if any_text { as_character(x, scipen) } else { Ok(x.without_attributes()) }
    };
    if_else(as_logical(test)?, vec![bare(yes)?, bare(no)?])
}

/// `x`, with `value` where it is missing. The type is that of `x`.
pub fn replace_na(x: Bound, value: Bound) -> Result<Bound> {
    let x = x.working();
    let (ty, is_constant) =
        (x.ty().clone().with_room_for(value.ty()), value.as_constant().is_some());
    let value = value.converted(&ty);
    if is_constant {
        value.folded()?;
    }
    if_else(logic::is_na(x.clone()), vec![value, x])
}

/// `x`, missing where it equals `y`. NaN equals NaN here.
pub fn na_if(x: Bound, y: Bound) -> Result<Bound> {
    unify("na_if", vec![x.clone(), y.clone()])?;
    let mut equal = compare("==", x.clone(), y.clone())?;
    if x.ty().data.is_floating() && y.ty().data.is_floating() {
        let is_nan = |x: &Bound| logic::classify("na_if", x.clone().untagged(), f64::is_nan);
        equal = logic::connect("|", equal, logic::connect("&", is_nan(&x)?, is_nan(&y)?)?)?;
    }
    case_when(vec![equal, Bound::missing(x.ty().clone()), x])
}

/// `pmin()` and `pmax()`. As in R, the first argument says whether the result is a difftime.
pub fn extreme(name: &str, na_rm: bool, args: &[Bound]) -> Result<Bound> {
    let first = (args[0].mode() == Mode::Difftime).then(|| difftime(units_of(args[0].ty())));
    let prepare = |x: &Bound| match (x.mode(), &first) {
        (Mode::Factor | Mode::Other, _) => Err(wrong_types(name, &[x])),
        (Mode::Difftime, Some(ty)) => Ok(x.clone().converted(ty)),
        (mode, Some(ty)) if mode.is_number() => Ok(x.clone().stored_as(ty.clone())),
        (Mode::Difftime, None) => Ok(x.clone().doubles()),
        (Mode::Logical, None) if !x.is_unspecified() => Ok(x.clone().stored_as(Type::INTEGER)),
        _ => Ok(x.clone().working()),
    };
    let (args, ty) = unify(name, args.iter().map(prepare).collect::<Result<_>>()?)?;
    let least = name == "pmin";
    Ok(Bound::computed(ty, move |batch, run| {
        args[1..].iter().try_fold(args[0].values(batch, run)?, |best, next| {
            let next = next.values(batch, run)?;
            let wide = |bits: BooleanBuffer| widen_bits(&bits, batch.rows);
            let better = wide(if least { less(&next, &best)? } else { less(&best, &next)? });
            let (no_best, no_next) = (wide(unknown(&best)), wide(unknown(&next)));
            let (forced, barred) = if na_rm { (no_best, no_next) } else { (no_next, no_best) };
            pick(&(&forced | &(&better & &!&barred)), &next, &best)
        })
    }))
}

/// For each row, the first of `values` whose `rows` have it. The last value is for the rest.
fn first_chosen(
    mut rows: impl Iterator<Item = Result<BooleanBuffer>>,
    values: &[Bound],
    batch: &Batch,
    run: &Evaluation,
) -> Result<ArrayRef> {
    let mut open = BooleanBuffer::new_set(batch.rows);
    let mut choose = |value| -> Result<_> {
        let taken = rows.next().transpose()?.map_or_else(|| open.clone(), |rows| &rows & &open);
        open = &open ^ &taken;
        Ok((values_at(value, &taken, batch, run)?, taken))
    };
    let (first, _) = choose(&values[0])?;
    values[1..].iter().try_fold(first, |result, value| {
        let (values, taken) = choose(value)?;
        pick(&taken, &values, &result)
    })
}

/// The values of a branch, right at least in the `taken` rows. As in R it is computed for every
/// row, but a value that it can't convert is an error only in a row that takes it.
fn values_at(
    branch: &Bound,
    taken: &BooleanBuffer,
    batch: &Batch,
    run: &Evaluation,
) -> Result<ArrayRef> {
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
