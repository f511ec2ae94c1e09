//! From a recurrence's body to its program and its parts, for one type of state.

mod calls;
mod single;

use arrow_schema::DataType;

use super::part::{Part, append_values};
use super::program::{Instruction, Op, Program, STATE};
use super::value::Value;
use crate::base::{Error, Kind, Result};
use crate::expr::bound::Bound;
use crate::expr::{Expr, Literal, cast};
use crate::types::{Class, Column, Mode, Type, common_type, units_of, working_type};

/// Where a value will be, and a stand-in for it, of which ordinary binding can ask the type.
#[derive(Clone)]
struct Operand {
    register: usize,
    like: Bound,
}

impl Operand {
    fn new(register: usize, ty: Type) -> Self {
        Self { register, like: Bound::column(0, ty) }
    }
}

/// Whether a [`Value`] can hold it.
pub fn is_held(mode: Mode) -> bool {
    mode != Mode::Integer64
        && (mode.is_number() || matches!(mode, Mode::Date | Mode::Datetime | Mode::Difftime))
}

fn refusal(message: impl Into<String>) -> Error {
    Error::new(Kind::Unsupported, message)
}

/// The type that the values of a column have in a register.
pub fn held_type(ty: &Type) -> Result<Type> {
    ty.check_known_units()?;
    match Mode::of(ty) {
        Mode::Whole => Ok(Type::DOUBLE.with_class(Class::Whole)),
        mode if is_held(mode) => Ok(Type { attributes: None, ..working_type(ty) }),
        _ => Err(refusal(format!("A state can't be, or be worked out with, <{ty}>."))),
    }
}

/// The type of a value that may be of either. Only numbers may differ in R's eyes, since a class,
/// its units or its zone decide what the next row's code does.
pub fn either_type(a: &Type, b: &Type) -> Result<Type> {
    let (a, b) = (held_type(a)?, held_type(b)?);
    let is_alike = match (&a.data, &b.data) {
        (DataType::Timestamp(_, x), DataType::Timestamp(_, y)) => x == y,
        _ if Mode::of(&a).is_number() => Mode::of(&b).is_number(),
        _ => Mode::of(&a) == Mode::of(&b) && units_of(&a) == units_of(&b),
    };
    let common = common_type(&a, &b).filter(|_| is_alike);
    common.ok_or_else(|| refusal(format!("A value may be <{a}> in one row and <{b}> in another.")))
}

pub struct Compiler<'a> {
    /// The arguments, of which the first stands for the state.
    schema: &'a [Column],
    state: Operand,
    program: Program,
    parts: Vec<(&'a Expr, Bound)>,
    /// The variables and parts that are sure to have been evaluated by this point.
    known: Vec<(&'a Expr, Operand)>,
}

impl<'a> Compiler<'a> {
    /// The program, its parts, and the type of the next state.
    pub fn compile(
        body: &'a Expr,
        schema: &'a [Column],
        state: &Type,
    ) -> Result<(Program, Vec<Part>, Type)> {
        let program = Program { instructions: vec![], registers: vec![Value::NA], result: STATE };
        let state = Operand::new(STATE, state.clone());
        let mut this = Self { schema, state, program, parts: Vec::new(), known: Vec::new() };
        let next = this.held(body)?;
        let parts = this.parts.into_iter().map(|it| Part::new(it.1)).collect::<Result<_>>()?;
        Ok((Program { result: next.register, ..this.program }, parts, held_type(next.like.ty())?))
    }

    /// Whether it means the same for a whole batch as for each row in turn.
    fn is_part(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Column(name) => *name != self.schema[0].name,
            Expr::Literal(_) => true,
            Expr::Call { name, args } => {
                !matches!(name.as_str(), "single" | "after")
                    && args.iter().all(|arg| self.is_part(arg))
            }
        }
    }

    fn operand(&mut self, expr: &'a Expr) -> Result<Operand> {
        if let Some((_, known)) = self.known.iter().find(|it| it.0 == expr) {
            return Ok(known.clone());
        }
        match expr {
            Expr::Literal(literal) => {
                let like = expr.bind(&[])?;
                let value = if is_held(like.mode()) { constants(literal)?[0] } else { Value::NA };
                Ok(Operand { register: self.constant(value), like })
            }
            _ if self.is_part(expr) => self.part(expr),
            Expr::Column(_) => Ok(self.state.clone()),
            Expr::Call { name, args } => match (name.as_str(), &args[..]) {
                ("after", [variables @ .., value]) => {
                    for variable in variables {
                        let operand = self.operand(variable)?;
                        self.known.push((variable, operand));
                    }
                    self.operand(value)
                }
                ("single", [Expr::Call { name, args }]) => self.single(name, args),
                _ => self.call(name, args),
            },
        }
    }

    /// An operand whose value is used.
    fn held(&mut self, expr: &'a Expr) -> Result<Operand> {
        let operand = self.operand(expr)?;
        let ty = held_type(operand.like.ty())?;
        let is_constant = operand.like.as_constant().is_some();
        Ok(if is_constant { operand } else { Operand::new(operand.register, ty) })
    }

    fn all_held(&mut self, exprs: &'a [Expr]) -> Result<Vec<Operand>> {
        exprs.iter().map(|expr| self.held(expr)).collect()
    }

    fn part(&mut self, expr: &'a Expr) -> Result<Operand> {
        let at = self.parts.iter().position(|it| it.0 == expr).unwrap_or(self.parts.len());
        if at == self.parts.len() {
            self.parts.push((expr, expr.bind(self.schema)?));
        }
        let register = self.emit(Op::Read(at), STATE, STATE);
        let operand = Operand::new(register, self.parts[at].1.ty().clone());
        self.known.push((expr, operand.clone()));
        Ok(operand)
    }

    fn constant(&mut self, value: Value) -> usize {
        self.program.registers.push(value);
        self.program.registers.len() - 1
    }

    /// Adds an instruction, and gives the register of its result.
    fn emit(&mut self, op: Op, a: usize, b: usize) -> usize {
        let to = self.constant(Value::NA);
        self.program.instructions.push(Instruction { op, from: [a, b], to });
        to
    }

    /// The same for an operand and a constant.
    fn emit_with(&mut self, op: Op, a: usize, b: Value) -> usize {
        let b = self.constant(b);
        self.emit(op, a, b)
    }

    /// Runs only one of two branches, by a test that mustn't be missing.
    fn branch(
        &mut self,
        test: usize,
        mut branch: impl FnMut(&mut Self, bool) -> Result<Operand>,
    ) -> Result<Operand> {
        let (known, fork) = (self.known.len(), self.program.instructions.len());
        let to = self.emit(Op::Unless(0), test, test);
        let mut add = |is_true| -> Result<_> {
            let Operand { register, like } = branch(self, is_true)?;
            self.known.truncate(known);
            let instructions = &mut self.program.instructions;
            instructions.push(Instruction { op: Op::Leave(0), from: [register; 2], to });
            Ok((instructions.len(), like))
        };
        let ((middle, yes), (end, no)) = (add(true)?, add(false)?);
        let instructions = &mut self.program.instructions;
        instructions[fork].op = Op::Unless(middle);
        (instructions[middle - 1].op, instructions[end - 1].op) = (Op::Leave(end), Op::Leave(end));
        Ok(Operand::new(to, either_type(yes.ty(), no.ty())?))
    }
}

fn constants(literal: &Literal) -> Result<Vec<Value>> {
    let (all, mut values) = (Bound::constant(literal.to_array()?, literal.ty().clone()), vec![]);
    let mode = all.mode();
    append_values(&cast::as_double(all)?.folded()?, mode, &mut values);
    Ok(values)
}
