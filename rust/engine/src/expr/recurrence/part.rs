//! Code that doesn't read the state, worked out for a whole batch.
//!
//! R would reach it only in some rows: not a key's first, or only those where an `if` holds. So it
//! is evaluated in silence, and if it had something to say, again on the rows that did read it.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, BooleanArray};

use super::value::Value;
use crate::base::{Batch, Kind, Result, Run};
use crate::expr::bound::Bound;
use crate::expr::{cast, logic};
use crate::types::Mode;

pub struct Part {
    doubles: Bound,
    mode: Mode,
}

/// A part's values in one batch.
pub struct PartValues {
    values: Vec<Value>,
    /// Which rows have been read. It is empty unless some row warned or failed.
    were_read: Vec<bool>,
}

impl PartValues {
    #[inline(always)]
    pub fn read(&mut self, row: usize) -> Value {
        if let Some(was_read) = self.were_read.get_mut(row) {
            *was_read = true;
        }
        self.values[row]
    }
}

/// The values in an array of doubles that were of this mode.
pub fn append_values(doubles: &ArrayRef, mode: Mode, to: &mut Vec<Value>) {
    let doubles = doubles.as_primitive::<Float64Type>();
    match doubles.null_count() {
        0 => to.extend(doubles.values().iter().map(|&x| Value::of(Some(x), mode))),
        _ => to.extend(doubles.iter().map(|x| Value::of(x, mode))),
    }
}

impl Part {
    /// One that is no number or time can be evaluated, as a block's variable is, but not used.
    pub fn new(code: Bound) -> Result<Self> {
        let mode = code.mode();
        let is_usable = super::compile::is_held(mode);
        let doubles = cast::as_double(if is_usable { code } else { logic::is_na(code) })?;
        Ok(Self { doubles, mode })
    }

    pub fn values(&self, batch: &Batch, run: &Run) -> Result<PartValues> {
        let mut values = Vec::with_capacity(batch.rows);
        let is_doubtful = self.append(batch, run, &mut values)?;
        Ok(PartValues { values, were_read: vec![false; if is_doubtful { batch.rows } else { 0 }] })
    }

    /// Says whether any row warned or failed. One that failed is missing.
    fn append(&self, batch: &Batch, run: &Run, to: &mut Vec<Value>) -> Result<bool> {
        match self.doubles.eval_in_silence(batch, run) {
            Ok((doubles, has_warned)) => {
                append_values(&doubles, self.mode, to);
                return Ok(has_warned);
            }
            Err(error) if error.kind != Kind::Value => return Err(error),
            Err(_) if batch.rows == 1 => to.push(Value::NA),
            Err(_) => {
                for half in [0..batch.rows / 2, batch.rows / 2..batch.rows] {
                    self.append(&batch.slice(half), run, to)?;
                }
            }
        }
        Ok(true)
    }

    /// Warns or fails for the rows that were read.
    pub fn check(&self, of: PartValues, batch: &Batch, is_quiet: bool, run: &Run) -> Result<()> {
        if of.were_read.is_empty() {
            return Ok(());
        }
        let code = if is_quiet { self.doubles.clone().quietly() } else { self.doubles.clone() };
        code.eval(&batch.filter(&BooleanArray::from(of.were_read))?, run).map(drop)
    }
}
