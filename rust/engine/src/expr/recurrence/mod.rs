//! The user's own state: a function that gives each state from the one before, and from a row.
//!
//! It is an ordinary [`Expr`]. Its parts that don't read the state are worked out for a batch at a
//! time, and the rest becomes a short program that is run for each row:
//!
//! ```text
//! max(s + log(x), 0)     part 0 = log(x)     r1 = part 0;  r2 = s + r1;  r3 = max(r2, 0)
//! ```
//!
//! Two names have a meaning only here. `single(call)` is R's counterpart of the call for single
//! values: `if` for `if_else()`, `&&` for `&`, `max()` for `pmax()`, `sum()` for `+`, and
//! `isTRUE()` for `%in%`. `after(..., value)` evaluates a block's variables, and then its value.

mod compile;
mod part;
mod program;
mod value;

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array};
use compile::{Compiler, either_type, held_type};
use part::{Part, PartValues};
use program::Program;
use serde::{Deserialize, Serialize};
use value::Troubles;
pub use value::Value;

use super::arrays::recycle::test;
use super::arrays::storage::cast_storage;
use super::bound::Bound;
use super::number::arithmetic::Operator;
use super::{Expr, cast, time};
use crate::base::{Batch, Error, Result, Run};
use crate::types::{Column, Mode, Type, unless_all};

/// A function of a state and a row, as plain data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recurrence {
    /// What `body` calls each argument. The first is the state, and its column starts each key.
    pub names: Vec<String>,
    /// The next state.
    pub body: Expr,
    /// Whether a key's first row has the starting state itself, and not the one that follows it.
    pub skips_first: bool,
    /// Whether the result's type must hold the starting state in any case.
    pub holds_start: bool,
    /// Whether warnings are suppressed.
    pub is_quiet: bool,
}

impl Recurrence {
    /// Prepares it for arguments of these types, or refuses what it can't do just as R would.
    pub fn bind(&self, types: &[Type]) -> Result<BoundRecurrence> {
        if types.is_empty() || types.len() != self.names.len() {
            return Err(Error::internal("a recurrence has the wrong arguments"));
        }
        let column = |(name, ty): (&String, &Type)| Column::new(name, ty.clone());
        let schema = Vec::from_iter(self.names.iter().zip(types).map(column));
        // A state may widen as it goes, as from integer to double, but only a few times.
        let mut state = held_type(&types[0])?;
        loop {
            let (program, parts, next) = Compiler::compile(&self.body, &schema, &state)?;
            let wider = either_type(&state, &next)?;
            if wider == state {
                return Ok(BoundRecurrence {
                    start: Part::new(Bound::column(0, types[0].clone()))?,
                    result: typed(if self.skips_first || self.holds_start { state } else { next })?,
                    is_quiet: self.is_quiet,
                    program,
                    parts,
                });
            }
            state = wider;
        }
    }
}

/// A column of doubles as the type whose values they are.
fn typed(ty: Type) -> Result<Bound> {
    let doubles = Bound::column(0, Type::DOUBLE);
    match Mode::of(&ty) {
        Mode::Logical => cast::as_logical(doubles),
        Mode::Integer => cast::as_integer(doubles),
        Mode::Date => Ok(doubles.seen_as(Type::DAYS).converted(&ty)),
        Mode::Datetime => {
            let zero: ArrayRef = Arc::new(Int64Array::from(vec![0]));
            let epoch = Bound::constant(cast_storage(&zero, &ty.data)?, ty);
            time::operate("+", Operator::Add, epoch, doubles)
        }
        _ => Ok(doubles.seen_as(ty)),
    }
}

/// A recurrence whose types are settled.
pub struct BoundRecurrence {
    start: Part,
    parts: Vec<Part>,
    program: Program,
    result: Bound,
    is_quiet: bool,
}

impl BoundRecurrence {
    /// The type of its states in a column.
    pub fn ty(&self) -> &Type {
        self.result.ty()
    }

    /// Readies a batch of arguments, which is not empty.
    pub fn walk<'a>(&'a self, batch: &'a Batch, run: &'a Run) -> Result<Walk<'a>> {
        let parts = self.parts.iter().map(|part| part.values(batch, run));
        Ok(Walk {
            starts: self.start.values(batch, run)?,
            parts: parts.collect::<Result<_>>()?,
            registers: self.program.registers.clone(),
            troubles: Troubles::default(),
            of: self,
            batch,
            run,
        })
    }

    /// The column of these states.
    pub fn column(&self, states: &[Value], run: &Run) -> Result<ArrayRef> {
        let numbers = states.iter().map(|state| state.number()).collect();
        let known = unless_all(test(states, |state| !state.is_missing()));
        let doubles = Arc::new(Float64Array::new(numbers, known));
        self.result.eval(&Batch::new(vec![doubles], states.len()), run)
    }
}

/// A recurrence at work on one batch.
pub struct Walk<'a> {
    of: &'a BoundRecurrence,
    batch: &'a Batch,
    run: &'a Run,
    starts: PartValues,
    parts: Vec<PartValues>,
    registers: Vec<Value>,
    troubles: Troubles,
}

impl Walk<'_> {
    /// The starting state of a key whose first row this is.
    pub fn start(&mut self, row: usize) -> Value {
        self.starts.read(row)
    }

    /// The state that follows `state` in this row.
    #[inline(always)]
    pub fn next(&mut self, state: Value, row: usize) -> Value {
        let Self { of, registers, parts, troubles, .. } = self;
        of.program.run(state, registers, |part| parts[part].read(row), troubles)
    }

    /// Gives the errors and warnings of the code that was reached.
    pub fn finish(self) -> Result<()> {
        for (part, values) in self.of.parts.iter().zip(self.parts) {
            part.check(values, self.batch, self.of.is_quiet, self.run)?;
        }
        self.troubles.report(self.of.is_quiet, self.run)
    }
}
