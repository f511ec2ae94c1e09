//! The table of functions: from a name and its arguments to the module that binds them.

use std::sync::Arc;

use arrow_array::BooleanArray;

use super::bound::{Arguments, Bound, wrong_types};
use super::doubts::with_doubts;
use super::draw::draw;
use super::in_r::in_r;
use super::insist::{insist, insist_alike};
use super::number::arithmetic::Operator;
use super::number::maths;
use super::text::pattern::Pattern;
use super::text::printf::PrintfSpec;
use super::text::{loose_time, pattern, printf, strings};
use super::{cast, choose, compare, logic, lookup, member, operators, time};
use crate::base::{Error, Kind, Result};
use crate::types::{Mode, Type, difftime};

/// The call of `name` on these arguments. Those that R takes as options are constants.
pub fn bind(name: &str, args: Arguments) -> Result<Bound> {
    let takes_vector = matches!(name, "%in%" | "match" | "lookup" | "place_among");
    let checked =
        |(at, arg): (_, Bound)| if takes_vector && at == 1 { Ok(arg) } else { arg.single() };
    let args = args.into_iter().enumerate().map(checked).collect::<Result<Arguments>>()?;
    let result = bind_call(name, &args)?;
    time::check_units(name, &args, result.ty())?;
    Ok(with_doubts(name, &args, result))
}

fn bind_call(name: &str, args: &[Bound]) -> Result<Bound> {
    let arg = |at: usize| args[at].clone();
    let option = format!("An option of `{name}()`");
    let text = |at: usize| args[at].constant_text(&option);
    let flag = |at: usize| args[at].constant_flag(&option);
    let whole = |at: usize| args[at].constant_number(&option).map(|x| x as i64);
    let integer = |at: usize| cast::as_integer(arg(at));
    let pattern = || Pattern::new(&args[1..]);
    if let (Some(operator), 2) = (Operator::named(name), args.len()) {
        return operators::operate(name, operator, arg(0), arg(1));
    }
    if let ("round", [x, _]) | ("trunc", [x]) = (name, args)
        && x.mode() == Mode::Date
        && (name == "trunc" || whole(1)? == 0)
    {
        return Ok(time::round_days(name, arg(0)));
    }
    if let (Some(f), 1) = (maths::named(name), args.len()) {
        return maths::apply(name, f, arg(0));
    }
    match (name, args.len()) {
        ("-" | "+", 1) => operators::signed(name, arg(0)),
        ("abs", 1) => maths::abs(arg(0)),
        ("round" | "signif" | "log" | "atan2", 2) => maths::apply_pair(name, arg(0), arg(1)),

        ("==" | "!=" | "<" | "<=" | ">" | ">=", 2) => compare::compare(name, arg(0), arg(1)),
        ("between", 3) => compare::between(args.to_vec()),
        ("%in%", 2) => member::member(arg(0), arg(1)),
        ("match", 2) => lookup::position(arg(0), arg(1)),
        ("lookup", 2) => lookup::lookup(arg(0), &args[1]),
        ("place_among", 2) => lookup::place_among(arg(0), arg(1)),
        ("!", 1) => logic::not(arg(0)),
        ("&" | "|", 2) => logic::connect(name, arg(0), arg(1)),
        ("xor", 2) => {
            compare::compare("!=", logic::truth(name, arg(0))?, logic::truth(name, arg(1))?)
        }
        ("is.na", 1) => Ok(logic::is_na(arg(0))),
        ("is.nan", 1) => logic::classify(name, arg(0).untagged(), f64::is_nan),
        ("na_tag", 1) => Ok(logic::na_tag(arg(0))),
        ("is.finite", 1) => logic::classify(name, arg(0), f64::is_finite),
        ("is.infinite", 1) => logic::classify(name, arg(0), f64::is_infinite),

        ("if_else", 3 | 4) => choose::if_else(arg(0), args[1..].to_vec()),
        ("ifelse", 4) => choose::ifelse(arg(0), arg(1), arg(2), whole(3)?),
        ("case_when", n) if n % 2 == 1 => choose::case_when(args.to_vec()),
        ("choose", 2..) => choose::by_index(arg(0), args[1..].to_vec()),
        ("coalesce", 1..) => choose::coalesce(args.to_vec()),
        ("replace_na", 2) => choose::replace_na(arg(0), arg(1)),
        ("convert", 2) => Ok(arg(0).converted(&args[1].ty().clone().with_room_for(args[0].ty()))),
        ("na_if", 2) => choose::na_if(arg(0), arg(1)),
        ("pmin" | "pmax", 2..) => choose::extreme(name, flag(0)?, &args[1..]),

        ("as.logical", 1) => cast::as_logical(arg(0)),
        ("as.integer", 1) => cast::as_integer(arg(0)),
        ("as.integer64", 1) => cast::as_integer64(arg(0)),
        ("as.double", 1) => cast::as_double(arg(0)),
        ("as.double", 2) => cast::as_double_in(arg(0), text(1)?),
        ("as.character", 2) => cast::as_character(arg(0), whole(1)?),
        ("level", 1) => cast::level(arg(0)),
        ("from_level", 2) => lookup::from_level(arg(0), args[1].ty()),
        ("suppressWarnings", 1) => Ok(arg(0).quietly()),
        ("insist", 3) => insist(arg(0), arg(1), "error", "value", text(2)?),
        ("insist", 4) => {
            let always = Bound::constant(Arc::new(BooleanArray::from(vec![true])), Type::LOGICAL);
            insist(arg(0), always, text(1)?, text(2)?, text(3)?)
        }
        ("insist_alike", 3) => Ok(insist_alike(arg(0), arg(1), text(2)?)),
        // These are bound only to find a type: see `recurrence/`.
        ("single" | "after", 1..) => Ok(arg(args.len() - 1)),
        ("known_units", 1) => args[0].ty().check_known_units().map(|()| arg(0)),
        ("in_r", 4..) => {
            let like = Bound::missing(args[1].ty().clone().unbounded());
            in_r(text(0)?, &like, flag(2)?, &args[3..])
        }
        ("draw", 2..) => draw(whole(0)?, &args[1..]),

        ("paste" | "str_c", 2..) => strings::join(name, text(0)?, &args[1..]),
        ("substr" | "str_sub", 3) => strings::substring(name, arg(0), arg(1), arg(2)),
        ("nchar", 3) => strings::length(arg(0), text(1)? == "bytes", whole(2)?),
        ("toupper" | "tolower" | "str_to_upper" | "str_to_lower" | "str_squish", 1) => {
            strings::transform(name, arg(0))
        }
        ("trimws" | "str_trim", 2) => strings::trim(name, arg(0), text(1)?),
        ("str_pad", 4) => strings::pad(arg(0), whole(1)?, text(2)?, text(3)?),
        ("printf", 6) => {
            let conversion = PrintfSpec::new(text(1)?, whole(2)?, whole(3)?, text(4)?, text(5)?)?;
            printf::write(arg(0), conversion)
        }
        ("parse_number", 1) => cast::parse_number(arg(0)),
        ("startsWith" | "endsWith", 2) => strings::affix(name, arg(0), arg(1)),
        ("grepl" | "str_detect", 4) => pattern::detect(name, arg(0), pattern()?),
        ("str_extract", 4) => pattern::extract(arg(0), pattern()?, 0),
        ("str_extract", 5) => pattern::extract(arg(0), pattern()?, whole(4)? as usize),
        ("count_pieces", 4) => pattern::count_pieces(arg(0), pattern()?),
        ("piece", 6) => pattern::piece(arg(0), pattern()?, arg(4), whole(5)? as usize),
        ("sub" | "gsub", 5) => pattern::replace(name, arg(0), pattern()?, &args[4]),

        ("finite", 1) => Ok(time::finite(arg(0))),
        ("for_file", 2) => Ok(time::for_file(arg(0), text(1)?)),
        ("as.Date", 1) => time::as_date(arg(0), "", &Type::DATE, 0),
        ("as.Date", 4) => time::as_date(arg(0), text(1)?, args[2].ty(), whole(3)?),
        ("as.POSIXct", 4) => time::as_datetime(arg(0), text(1)?, args[2].ty(), flag(3)?),
        ("as_date" | "ymd" | "dmy" | "mdy" | "ydm" | "ym" | "my" | "yq", 1) => {
            loose_time::loose_date(name, arg(0))
        }
        ("loose_time", 4) => loose_time::loose_time(arg(0), text(1)?, whole(2)?, args[3].ty()),
        ("force_tz", 2) => time::force_zone(arg(0), args[1].ty()),
        ("elapsed", 4) => time::elapsed(arg(0), arg(1), text(2)?, whole(3)?),
        ("make_date", 3) => Ok(time::make_date([integer(0)?, integer(1)?, integer(2)?])),
        ("format", 2) => time::format(arg(0), text(1)?),
        ("difftime", 3) => time::difftime_between(arg(0), arg(1), text(2)?),
        ("as.difftime", 2) if args[0].mode().is_number() => {
            Ok(arg(0).stored_as(difftime(text(1)?)))
        }
        ("as.difftime", 2) => Err(wrong_types(name, &[&args[0]])),
        (
            "year" | "quarter" | "month" | "week" | "day" | "yday" | "isoyear" | "isoweek" | "hour"
            | "minute" | "second",
            1,
        ) => time::field(name, arg(0)),
        ("wday", 2) => time::week_day(arg(0), whole(1)?),
        ("period", 2) => time::period(arg(0), text(1)?),
        ("floor_date" | "ceiling_date", 4) => {
            time::round(name, arg(0), text(1)?, whole(2)?, whole(3)?)
        }
        ("add_period", 4) => time::add_period(arg(0), arg(1), text(2)?, flag(3)?),

        (_, n) => Err(Error::new(
            Kind::Unsupported,
            format!("There is no function `{name}` of {n} arguments."),
        )),
    }
}
