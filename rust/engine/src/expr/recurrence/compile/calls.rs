//! Row-wise functions of the state. Each has the type that it would have for whole columns.

use super::{Compiler, Operand, constants, either_type, held_type, refusal};
use crate::base::{Error, Result};
use crate::expr::number::arithmetic::Operator;
use crate::expr::number::maths;
use crate::expr::recurrence::program::Op;
use crate::expr::recurrence::value::{Unknown, Value};
use crate::expr::{Expr, SECONDS_PER_DAY, functions};
use crate::types::{Mode, Type, unit_seconds, units_of};

/// Each value of a set is tried in turn.
const LARGEST_SET: usize = 100;

const NOT: Op = Op::Apply(|a, _| Value::logical(a.truth().map(|it| !it)));
pub const AND: Op = Op::Apply(Value::connect::<false>);
pub const OR: Op = Op::Apply(Value::connect::<true>);
pub const IS_NA: Op = Op::Apply(|a, _| Value::logical(Some(a.truth().is_none())));

pub fn not_of_state(name: &str) -> Error {
    refusal(format!("The engine can't work out `{name}()` of such a state."))
}

/// Refuses times that would have to be converted to meet.
pub fn check_alike(args: &[Operand]) -> Result<()> {
    let mut times = args.iter().filter(|it| !it.like.mode().is_number()).map(|it| it.like.ty());
    let Some(first) = times.next() else { return Ok(()) };
    times.try_for_each(|other| either_type(first, other).map(drop))
}

fn of_one(name: &str) -> Option<Op> {
    Some(match name {
        "abs" => Op::Apply(|a, _| a.abs()),
        "!" => NOT,
        "is.na" => IS_NA,
        "is.nan" => Op::Apply(|a, _| Value::logical(Some(a.number().is_nan() && !a.is_missing()))),
        "is.finite" => Op::Apply(|a, _| Value::logical(Some(a.number().is_finite()))),
        "is.infinite" => Op::Apply(|a, _| Value::logical(Some(a.number().is_infinite()))),
        "as.logical" => Op::Apply(|a, _| Value::logical(a.truth())),
        "as.integer" => Op::AsInteger,
        "as.double" => Op::Apply(|a, _| a.beside(Value::double(0.0))),
        _ => Op::Maths(maths::named(name)?),
    })
}

impl<'a> Compiler<'a> {
    pub(super) fn call(&mut self, name: &str, args: &'a [Expr]) -> Result<Operand> {
        if let ("%in%", [x, Expr::Literal(set)]) = (name, args) {
            let x = self.held(x)?;
            let are_numbers = x.like.mode().is_number() && Mode::of(set.ty()).is_number();
            let set = are_numbers.then(|| held_type(set.ty()).and(constants(set))).transpose()?;
            let set = set.filter(|it| it.len() <= LARGEST_SET).ok_or_else(|| not_of_state(name))?;
            return Ok(Operand::new(self.among(x.register, &set), Type::LOGICAL));
        }
        let has_units = matches!((name, args.len()), ("difftime", 3) | ("as.double", 2));
        let (values, units) = args.split_at(args.len() - usize::from(has_units));
        if values.iter().any(|it| matches!(it, Expr::Literal(it) if Mode::of(it.ty()).is_text())) {
            return Err(refusal("The engine can't use a state with text, or with a period."));
        }
        let mut operands = self.all_held(values)?;
        operands.extend(units.first().map(|it| self.operand(it)).transpose()?);
        let likes = operands.iter().map(|it| it.like.clone()).collect();
        let ty = held_type(functions::bind(name, likes)?.ty())?;
        let register = self.instructions(name, &operands)?.ok_or_else(|| not_of_state(name))?;
        Ok(Operand::new(register, ty))
    }

    /// Adds those for a call whose types are right, if there are any.
    fn instructions(&mut self, name: &str, args: &[Operand]) -> Result<Option<usize>> {
        let at = |place: usize| args[place].register;
        let is_date = args.first().is_some_and(|it| it.like.mode() == Mode::Date);
        Ok(Some(match (name, args) {
            ("trunc" | "round", _) if is_date => return Ok(None),
            ("-" | "+", [_]) => {
                let sign = Value::integer(Some(if name == "-" { -1 } else { 1 }));
                self.emit_with(Op::Multiply, at(0), sign)
            }
            (_, [_]) => return Ok(of_one(name).map(|op| self.emit(op, at(0), at(0)))),
            ("round" | "signif" | "log" | "atan2", [_, _]) => {
                self.emit(Op::MathsOfPair(maths::named_pair(name)), at(0), at(1))
            }
            ("==" | "!=" | "<" | "<=" | ">" | ">=", [a, b]) => self.compare(name, a, b),
            ("between", [x, left, right]) => {
                check_alike(args)?;
                let sides = (self.compare(">=", x, left), self.compare("<=", x, right));
                self.emit(AND, sides.0, sides.1)
            }
            ("&", _) => self.emit(AND, at(0), at(1)),
            ("|", _) => self.emit(OR, at(0), at(1)),
            ("xor", _) => {
                let differ = |a: Value, b: Value| a.compare(b, |x, y| (*x == 0.0) != (*y == 0.0));
                self.emit(Op::Apply(differ), at(0), at(1))
            }
            ("as.double", [x, units]) => {
                let is_converted = x.like.mode() == Mode::Difftime
                    && units.like.constant_text("`units`")? != units_of(x.like.ty());
                return if is_converted { Ok(None) } else { self.instructions(name, &args[..1]) };
            }
            ("difftime", [a, b, units]) => {
                self.difference(a, b, units.like.constant_text("`units`")?)
            }
            ("if_else" | "case_when" | "coalesce" | "pmin" | "pmax", _) => {
                check_alike(args)?;
                self.choice(name, args)?
            }
            (_, [a, b]) => return Ok(Operator::named(name).map(|it| self.operate(it, a, b))),
            _ => return Ok(None),
        }))
    }

    /// As in dplyr, every value has been evaluated, and the result has the type of them all.
    fn choice(&mut self, name: &str, args: &[Operand]) -> Result<usize> {
        let mut at = Vec::from_iter(args.iter().map(|it| it.register));
        let missing = self.constant(Value::NA);
        match name {
            "pmin" | "pmax" => {
                let na_rm = args[0].like.constant_flag("`na.rm`")?;
                let unknown = if na_rm { Unknown::Dropped } else { Unknown::Last };
                return Ok(self.fold(Op::Extreme { is_least: name == "pmin", unknown }, &at[1..]));
            }
            "coalesce" => {
                at.push(missing);
                return Ok(self.fold(Op::Apply(|a, b| a.or(b).beside(a).beside(b)), &at));
            }
            "if_else" => {
                let is_false = self.emit(NOT, at[0], at[0]);
                at.insert(2, is_false);
                at.resize(5, missing);
            }
            _ => {}
        }
        let pick = |rest, case: &[usize]| self.emit(Op::Pick(case[0]), case[1], rest);
        Ok(at.chunks_exact(2).rev().fold(at[at.len() - 1], pick))
    }

    pub(super) fn fold(&mut self, op: Op, registers: &[usize]) -> usize {
        registers[1..].iter().fold(registers[0], |a, &b| self.emit(op, a, b))
    }

    fn among(&mut self, x: usize, set: &[Value]) -> usize {
        let mut tests = vec![self.constant(Value::logical(Some(false)))];
        tests.extend(set.iter().map(|&it| self.emit_with(Op::Apply(Value::matches), x, it)));
        self.fold(OR, &tests)
    }

    fn compare(&mut self, name: &str, a: &Operand, b: &Operand) -> usize {
        let (a, b) = match (a.like.mode(), b.like.mode()) {
            (Mode::Difftime, Mode::Difftime) => (self.seconds(a), self.seconds(b)),
            _ => (a.register, b.register),
        };
        let op = match name {
            "<" | ">" => Op::Less,
            "<=" | ">=" => Op::Apply(|a, b| a.compare(b, f64::le)),
            "==" => Op::Apply(|a, b| a.compare(b, f64::eq)),
            _ => Op::Apply(|a, b| a.compare(b, f64::ne)),
        };
        if name.starts_with('>') { self.emit(op, b, a) } else { self.emit(op, a, b) }
    }

    fn operate(&mut self, operator: Operator, a: &Operand, b: &Operand) -> usize {
        let is_in_seconds =
            || operator == Operator::Divide || units_of(a.like.ty()) != units_of(b.like.ty());
        let (a, b) = match (a.like.mode(), b.like.mode()) {
            (Mode::Date, Mode::Date) => return self.difference(a, b, "days"),
            (Mode::Difftime, Mode::Date | Mode::Datetime) => return self.operate(operator, b, a),
            (Mode::Date, Mode::Difftime) => {
                let seconds = self.seconds(b);
                let days = self.in_units(seconds, "days");
                (a.register, self.emit(Op::Maths(f64::round_ties_even), days, days))
            }
            (Mode::Datetime, Mode::Difftime) => (a.register, self.seconds(b)),
            (Mode::Difftime, Mode::Difftime) if is_in_seconds() => {
                (self.seconds(a), self.seconds(b))
            }
            _ => (a.register, b.register),
        };
        let op = match operator {
            Operator::Add => Op::Add,
            Operator::Subtract => Op::Subtract,
            Operator::Multiply => Op::Multiply,
            other => Op::Operate(other),
        };
        self.emit(op, a, b)
    }

    fn difference(&mut self, a: &Operand, b: &Operand, units: &str) -> usize {
        let (a, b) = (self.seconds(a), self.seconds(b));
        let seconds = self.emit(Op::Subtract, a, b);
        self.in_units(seconds, units)
    }

    fn seconds(&mut self, time: &Operand) -> usize {
        let unit = match time.like.mode() {
            Mode::Date => SECONDS_PER_DAY as f64,
            _ => unit_seconds(units_of(time.like.ty())),
        };
        self.emit_with(Op::Multiply, time.register, Value::double(unit))
    }

    fn in_units(&mut self, seconds: usize, units: &str) -> usize {
        self.emit_with(Op::Operate(Operator::Divide), seconds, Value::double(unit_seconds(units)))
    }
}
