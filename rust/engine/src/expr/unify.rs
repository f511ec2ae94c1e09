//! Bringing the arguments of a function to one type.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;

use super::bound::Bound;
use crate::base::{Error, Kind, Result};
use crate::types::{Mode, Type, common_type, working_type};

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

/// Columns, by their positions, in their common type. One that is lacking is missing throughout.
/// A logical one may be R's untyped `NA`, so it takes the type of the first that isn't logical.
pub fn in_one_type(name: &str, columns: Vec<Option<(usize, Type)>>) -> Result<(Vec<Bound>, Type)> {
    let is_logical = |ty: &Type| ty.data == Type::LOGICAL.data;
    let types = || columns.iter().flatten().map(|it| &it.1);
    let like = types().find(|ty| !is_logical(ty));
    let bind = |column: &Option<(usize, Type)>| match (column.clone(), like) {
        (Some((at, ty)), Some(like)) if is_logical(&ty) => Bound::column(at, ty).converted(like),
        (Some((at, ty)), _) => Bound::column(at, ty),
        (None, _) => Bound::missing(Type::LOGICAL),
    };
    let (bound, common) = unify(name, columns.iter().map(bind).collect())?;
    if !common.has_auto_units() {
        types().try_for_each(Type::check_known_units)?;
    }
    Ok((bound, common))
}
