//! `lag()` and `lead()`: the column itself, moved, with NA at the edge of each key.
//!
//! ```text
//! key     a a a b b
//! x       1 2 3 4 5
//! moved   . 1 2 3 4
//! lag     . 1 2 . 4
//! ```

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray, new_null_array};
use arrow_buffer::BooleanBufferBuilder;
use arrow_schema::DataType;
use arrow_select::nullif::nullif;
use smallvec::{SmallVec, smallvec};

use super::{Kernel, Setup, Transfer, ValueQueue};
use crate::base::{Batch, Result, Run, as_coded, concat_arrays, with_more_nulls};
use crate::operate::definition::{Arguments, Definition};
use crate::operate::{Reach, Sensitivity, function};
use crate::order::Marks;
use crate::store::Spool;
use crate::types::Type;

impl Definition for function::Lag {
    fn r_name(&self) -> &'static str {
        "lag"
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        Ok(args.first())
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::Rows
    }

    fn takes_codes(&self) -> bool {
        true
    }

    fn reach(&self) -> Reach {
        Reach::Rows(self.n)
    }

    fn kernel(&self, setup: &Setup) -> Result<Option<Box<dyn Kernel>>> {
        Ok(Some(Box::new(Lag::new(self.n, &setup.signature.result, setup.run))))
    }
}

impl Definition for function::Lead {
    fn r_name(&self) -> &'static str {
        "lead"
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        Ok(args.first())
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::Rows
    }

    fn kernel(&self, setup: &Setup) -> Result<Option<Box<dyn Kernel>>> {
        Ok(Some(Box::new(Lead::new(self.n, &setup.signature.result))))
    }
}

/// `pieces` end to end, with NA in the rows of `hidden`.
fn masked(pieces: &[ArrayRef], hidden: impl Iterator<Item = Range<usize>>) -> Result<ArrayRef> {
    let pieces: SmallVec<[_; 4]> = pieces.iter().map(AsRef::as_ref).collect();
    let moved = concat_arrays(&pieces)?;
    let mut mask = BooleanBufferBuilder::new(moved.len());
    mask.append_n(moved.len(), false);
    hidden.for_each(|rows| rows.for_each(|row| mask.set_bit(row, true)));
    Ok(match as_coded(&moved) {
        Some(it) => with_more_nulls(it, &(!&mask.finish()).into()),
        None => nullif(&moved, &BooleanArray::new(mask.finish(), None))?,
    })
}

struct Lag {
    n: usize,
    /// The last `n` values of the open key, or all that it has.
    recent: Spool,
    /// The last `n` rows as they came, if they were coded.
    recent_codes: Option<ArrayRef>,
    data: DataType,
}

impl Lag {
    fn new(n: usize, ty: &Type, run: &Arc<Run>) -> Self {
        Self { n, recent: Spool::new(run), recent_codes: None, data: ty.data.clone() }
    }
}

impl Kernel for Lag {
    fn push(&mut self, args: &[ArrayRef], marks: &Marks, out: &mut ValueQueue) -> Result<()> {
        let (column, rows, n) = (&args[0], marks.rows, self.n);
        let keep = marks.open_rows(self.recent.rows()).min(n);
        let mut filled = (n - self.recent.rows()).min(rows);
        let starts = marks.started().map(|key| key.start..key.start + key.len().min(n));
        let last = (n < rows && as_coded(column).is_some()).then(|| column.slice(rows - n, n));
        if let Some(before) = std::mem::replace(&mut self.recent_codes, last).filter(|_| n < rows) {
            let hidden = std::iter::once(0..filled).chain(starts);
            out.push(masked(&[before, column.slice(0, rows - n)], hidden)?)?;
        } else {
            let mut pieces: SmallVec<[_; 4]> = smallvec![new_null_array(&self.data, filled)];
            while filled < rows.min(n) {
                let Some(earlier) = self.recent.pop(rows - filled)? else { break };
                filled += earlier.rows;
                pieces.extend(earlier.columns);
            }
            pieces.push(column.slice(0, rows - filled));
            pieces.retain(|piece| !piece.is_empty());
            out.push(masked(&pieces, starts)?)?;
        }

        let fresh = keep.min(rows);
        self.recent.skip(self.recent.rows() - (keep - fresh))?;
        self.recent.push(Batch::new(vec![column.slice(rows - fresh, fresh)], fresh).compact())
    }

    fn transfer(&mut self, state: &mut Transfer) -> Result<()> {
        self.recent_codes = None;
        let recent = std::iter::from_fn(|| self.recent.pop(usize::MAX).transpose());
        let ring = state.column(recent, &self.data)?;
        self.recent.push(ring)
    }
}

struct Lead {
    n: usize,
    /// The rows of the open key that have no value yet, at most `n`.
    waiting: usize,
    missing: ArrayRef,
}

impl Lead {
    fn new(n: usize, ty: &Type) -> Self {
        Self { n, waiting: 0, missing: new_null_array(&ty.data, 1) }
    }
}

impl Kernel for Lead {
    fn push(&mut self, args: &[ArrayRef], marks: &Marks, out: &mut ValueQueue) -> Result<()> {
        let (column, n, head) = (&args[0], self.n, marks.continued().end);
        let from = (n - self.waiting).min(head);
        out.push(column.slice(from, head - from))?;
        self.waiting = (self.waiting + head).min(n);
        if marks.starts.is_empty() {
            return Ok(());
        }
        self.finish(out)?;

        self.waiting = marks.open_rows(0).min(n);
        let count = marks.rows - head - self.waiting;
        let from = (head + n).min(marks.rows);
        let moved = column.slice(from, marks.rows - from);
        let padding = new_null_array(column.data_type(), count - moved.len());
        let ended = marks.started().take(marks.starts.len() - 1);
        let hidden = ended.map(|key| key.end - key.len().min(n) - head..key.end - head);
        out.push(masked(&[moved, padding], hidden)?)
    }

    fn finish(&mut self, out: &mut ValueQueue) -> Result<()> {
        out.push_repeated(self.missing.clone(), vec![self.waiting])
    }

    fn transfer(&mut self, state: &mut Transfer) -> Result<()> {
        state.value(&mut self.waiting)
    }
}
