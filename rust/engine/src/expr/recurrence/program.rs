//! The instructions that take one state to the next, and the loop that runs them.

use super::value::{Troubles, Unknown, Value};
use crate::expr::number::arithmetic::Operator;

/// The register that holds the state.
pub const STATE: usize = 0;

/// What an instruction makes of its two registers. One of a single value is given it twice.
#[derive(Clone, Copy)]
pub enum Op {
    /// The row's value of this part.
    Read(usize),
    // The commonest operators need no second choice.
    Add,
    Subtract,
    Multiply,
    Operate(Operator),
    Less,
    Extreme {
        is_least: bool,
        unknown: Unknown,
    },
    Maths(fn(f64) -> f64),
    MathsOfPair(fn(f64, f64) -> f64),
    AsInteger,
    Apply(fn(Value, Value) -> Value),
    /// The first if this register is true, or else the second, in the type of both.
    Pick(usize),
    /// Goes on from this instruction unless the first is true.
    Unless(usize),
    /// Gives the first, and goes on from this instruction.
    Leave(usize),
}

pub struct Instruction {
    pub op: Op,
    pub from: [usize; 2],
    pub to: usize,
}

pub struct Program {
    pub instructions: Vec<Instruction>,
    /// As they start, with the constants in their places.
    pub registers: Vec<Value>,
    /// The register that ends with the next state.
    pub result: usize,
}

impl Program {
    #[inline(always)]
    pub fn run(
        &self,
        state: Value,
        registers: &mut [Value],
        mut read: impl FnMut(usize) -> Value,
        troubles: &mut Troubles,
    ) -> Value {
        registers[STATE] = state;
        let mut at = 0;
        while let Some(Instruction { op, from, to }) = self.instructions.get(at) {
            at += 1;
            let (a, b) = (registers[from[0]], registers[from[1]]);
            registers[*to] = match *op {
                Op::Read(part) => read(part),
                Op::Add => a.operate(Operator::Add, b, troubles),
                Op::Subtract => a.operate(Operator::Subtract, b, troubles),
                Op::Multiply => a.operate(Operator::Multiply, b, troubles),
                Op::Operate(operator) => a.operate(operator, b, troubles),
                Op::Less => a.compare(b, f64::lt),
                Op::Extreme { is_least, unknown } => a.extreme(b, is_least, unknown),
                Op::Maths(f) => a.giving(f(a.number()), a, troubles),
                Op::MathsOfPair(f) => a.giving(f(a.number(), b.number()), b, troubles),
                Op::AsInteger => a.truncated(troubles),
                Op::Apply(f) => f(a, b),
                Op::Pick(test) if registers[test].truth() == Some(true) => a.beside(b),
                Op::Pick(_) => b.beside(a),
                Op::Unless(other) => {
                    troubles.missing_condition |= a.truth().is_none();
                    at = if a.truth() == Some(true) { at } else { other };
                    continue;
                }
                Op::Leave(end) => {
                    at = end;
                    a
                }
            };
        }
        registers[self.result]
    }
}
