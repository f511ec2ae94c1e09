//! R's functions of single values. They evaluate only what they need, and their type follows the
//! branch that is taken.

use super::calls::{AND, IS_NA, OR, check_alike, not_of_state};
use super::{Compiler, Operand, either_type};
use crate::base::Result;
use crate::expr::Expr;
use crate::expr::recurrence::program::Op;
use crate::expr::recurrence::value::{Unknown, Value};
use crate::types::{Class, Mode, Type};

/// Integer, or double if it doesn't fit.
fn whole() -> Type {
    Type::DOUBLE.with_class(Class::Whole)
}

/// A time without its class.
fn unclassed(x: Operand) -> Operand {
    if x.like.mode().is_number() { x } else { Operand::new(x.register, Type::DOUBLE) }
}

impl<'a> Compiler<'a> {
    /// The counterpart for single values of the function `name`.
    pub(super) fn single(&mut self, name: &str, args: &'a [Expr]) -> Result<Operand> {
        match (name, args) {
            ("if_else", [test, yes, no]) => {
                let test = self.number("if", test)?.register;
                self.branch(test, |this, is_true| this.held(if is_true { yes } else { no }))
            }
            ("ifelse", [test, yes, no, _]) => {
                let test = self.number(name, test)?.register;
                let is_missing = self.emit(IS_NA, test, test);
                self.branch(is_missing, |this, is_missing| match is_missing {
                    true => Ok(Operand::new(this.constant(Value::NA), Type::LOGICAL)),
                    false => this.branch(test, |this, is_true| {
                        this.held(if is_true { yes } else { no }).map(unclassed)
                    }),
                })
            }
            ("&" | "|", [left, right]) => self.short_circuit(name, left, right),
            ("%in%", [x, _]) => match self.held(x)?.like.mode() {
                Mode::Logical => self.call(name, args),
                _ => Err(not_of_state("isTRUE")),
            },
            ("+", [a, b]) => {
                let (a, b) = (self.number("sum", a)?, self.number("sum", b)?);
                let ty = either_type(&either_type(a.like.ty(), b.like.ty())?, &whole())?;
                Ok(Operand::new(self.emit(Op::Apply(Value::total), a.register, b.register), ty))
            }
            ("pmin" | "pmax", [na_rm, values @ ..]) if !values.is_empty() => {
                self.extreme(name == "pmin", na_rm.bind(&[])?.constant_flag("`na.rm`")?, values)
            }
            _ => Err(not_of_state(name)),
        }
    }

    fn number(&mut self, name: &str, expr: &'a Expr) -> Result<Operand> {
        Some(self.held(expr)?).filter(|it| it.like.mode().is_number()).ok_or(not_of_state(name))
    }

    fn short_circuit(&mut self, name: &str, left: &'a Expr, right: &'a Expr) -> Result<Operand> {
        let (left, decisive) = (self.number(name, left)?.register, name == "|");
        let decided = self.constant(Value::logical(Some(decisive)));
        let agree = |a: Value, b: Value| Value::logical(Some(a.truth() == b.truth()));
        let is_decided = self.emit(Op::Apply(agree), left, decided);
        self.branch(is_decided, |this, is_decided| {
            let mut result = decided;
            if !is_decided {
                let right = this.number(name, right)?.register;
                result = this.emit(if decisive { OR } else { AND }, left, right);
            }
            Ok(Operand::new(result, Type::LOGICAL))
        })
    }

    /// `min()` or `max()`, which has the class of its first value.
    fn extreme(&mut self, is_least: bool, na_rm: bool, values: &'a [Expr]) -> Result<Operand> {
        let mut values = self.all_held(values)?;
        let mut ty = values[0].like.ty().clone();
        if Mode::of(&ty).is_number() {
            values = values.into_iter().map(unclassed).collect();
            ty = if na_rm { whole() } else { Type::INTEGER };
        }
        check_alike(&values)?;
        for Operand { like, .. } in &values {
            ty = match Mode::of(&ty) {
                Mode::Date | Mode::Datetime if like.mode().is_number() => ty.unbounded(),
                _ => either_type(&ty, like.ty())?,
            };
        }
        let unknown = if na_rm { Unknown::Dropped } else { Unknown::MissingFirst };
        let registers = Vec::from_iter(values.iter().map(|it| it.register));
        let best = self.fold(Op::Extreme { is_least, unknown }, &registers);
        if !na_rm {
            return Ok(Operand::new(best, ty));
        }
        let of_none = Value::double(if is_least { f64::INFINITY } else { f64::NEG_INFINITY });
        Ok(Operand::new(self.emit_with(Op::Apply(Value::or), best, of_none), ty.unbounded()))
    }
}
