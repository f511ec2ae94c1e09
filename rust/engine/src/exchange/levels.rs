//! The codes of a factor, which the engine holds as text.

use std::sync::Arc;

use arrow_array::Array;
use arrow_array::{Int32Array, StringViewArray};
use foldhash::fast::RandomState;
use hashbrown::HashMap;

use crate::base::{Error, Kind, Result};

/// Finds where each value stands among a factor's levels.
#[derive(Clone, Debug)]
pub struct Levels {
    column: String,
    codes: Arc<HashMap<String, i32, RandomState>>,
}

impl Levels {
    /// The levels of the column with this name.
    pub fn new(column: &str, levels: &[String]) -> Self {
        Self { column: column.into(), codes: Arc::new(levels.iter().cloned().zip(0..).collect()) }
    }

    /// The position of each value, from 0.
    pub fn codes(&self, values: &StringViewArray) -> Result<Int32Array> {
        let mut codes = Vec::with_capacity(values.len());
        let mut last = None;
        for (row, &view) in values.views().iter().enumerate() {
            codes.push(match last {
                Some((seen, code)) if seen == view => code,
                _ if values.is_null(row) => 0,
                _ => {
                    let code = *self.codes.get(values.value(row)).ok_or_else(|| self.stray())?;
                    last = Some((view, code));
                    code
                }
            });
        }
        Ok(Int32Array::new(codes.into(), values.nulls().cloned()))
    }

    fn stray(&self) -> Error {
        let column = &self.column;
        Error::new(Kind::Value, format!("Factor `{column}` holds a value that is not a level."))
            .hint("Convert it with `as.character()`.")
    }
}
