//! The values that a kernel has given, waiting to join their rows.

use std::collections::VecDeque;

use arrow_array::{Array, ArrayRef, UInt32Array};

use crate::base::{Result, concat_arrays};

/// Values, each for one row or for the number of rows beside it.
struct Chunk {
    values: ArrayRef,
    repeats: Option<VecDeque<usize>>,
}

/// A queue of values. Repeats are expanded only as they leave, so one value can stand for all
/// the rows of a key of any length.
#[derive(Default)]
pub struct Values {
    chunks: VecDeque<Chunk>,
    rows: usize,
}

impl Values {
    /// The number of rows that have a value here.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Adds a value for each of the next rows.
    pub fn push(&mut self, values: ArrayRef) {
        self.rows += values.len();
        self.chunks.extend((!values.is_empty()).then_some(Chunk { values, repeats: None }));
    }

    /// Adds each value for the number of rows beside it.
    pub fn push_repeated(&mut self, values: ArrayRef, repeats: Vec<usize>) {
        if repeats.iter().all(|&rows| rows == 1) {
            return self.push(values);
        }
        self.rows += repeats.iter().sum::<usize>();
        self.chunks.push_back(Chunk { values, repeats: Some(repeats.into()) });
    }

    /// Removes the values of the first `rows` rows, of which there is at least one.
    pub fn take(&mut self, mut rows: usize) -> Result<ArrayRef> {
        self.rows -= rows;
        let mut pieces = Vec::new();
        while let (1.., Some(chunk)) = (rows, self.chunks.front_mut()) {
            let (piece, used) = match &mut chunk.repeats {
                None => {
                    let used = rows.min(chunk.values.len());
                    (chunk.values.slice(0, used), used)
                }
                Some(repeats) => {
                    let (picks, used) = expand(repeats, rows);
                    (arrow_select::take::take(&chunk.values, &picks, None)?, used)
                }
            };
            chunk.values = chunk.values.slice(used, chunk.values.len() - used);
            if chunk.values.is_empty() {
                self.chunks.pop_front();
            }
            rows -= piece.len();
            pieces.push(piece);
        }
        if pieces.len() == 1 {
            return Ok(pieces.remove(0));
        }
        concat_arrays(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>())
    }
}

/// Which value each of up to `rows` rows gets, and how many values that uses up.
fn expand(repeats: &mut VecDeque<usize>, rows: usize) -> (UInt32Array, usize) {
    let (mut picks, mut used) = (Vec::with_capacity(rows), 0);
    while let Some(left) = repeats.front_mut() {
        let count = (*left).min(rows - picks.len());
        picks.resize(picks.len() + count, used as u32);
        *left -= count;
        if *left > 0 {
            break;
        }
        repeats.pop_front();
        used += 1;
    }
    (picks.into(), used)
}
