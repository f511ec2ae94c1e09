//! Aggregates that one row decides: `first()`, `last()`, `any()` and `all()`.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;

use super::{Cell, Cells, Fold, WantedRows};
use crate::base::{Result, Run};
use crate::expr::{equal_to, unknown};

/// The first or last value among the rows that a condition lets through.
pub struct Pick {
    pub data: DataType,
    pub is_last: bool,
}

impl Fold for Pick {
    type State = Option<Cell>;
    type Input = (Cells, WantedRows);

    fn read(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        Ok((Cells::new(&args[0]), WantedRows::new(args.get(1))))
    }

    #[inline]
    fn add(&self, state: &mut Self::State, input: &Self::Input, row: usize) {
        if !self.is_settled(state) && input.1.has(row) {
            *state = Some(input.0.get(row));
        }
    }

    #[inline]
    fn add_rows(&self, state: &mut Self::State, input: &Self::Input, rows: Range<usize>) {
        let mut rows = rows.filter(|&row| input.1.has(row));
        if let Some(row) = if self.is_last { rows.next_back() } else { rows.next() } {
            self.add(state, input, row);
        }
    }

    fn merge(&self, state: &mut Self::State, later: &Self::State) {
        if !self.is_settled(state) && later.is_some() {
            state.clone_from(later);
        }
    }

    fn is_settled(&self, state: &Self::State) -> bool {
        !self.is_last && state.is_some()
    }

    fn finish(&self, states: &[Self::State], _: &Run) -> Result<ArrayRef> {
        let missing = Cell::Missing;
        Cell::column(states.iter().map(|state| state.as_ref().unwrap_or(&missing)), &self.data)
    }
}

/// `any()`, which a true value decides, or `all()`, which a false one does.
pub struct Logic {
    pub decisive: bool,
    pub na_rm: bool,
}

impl Fold for Logic {
    /// Whether a decisive value has been seen, and whether NA has.
    type State = (bool, bool);
    /// The rows with a decisive value, and those with NA.
    type Input = (BooleanBuffer, BooleanBuffer);

    fn read(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        let flags = arrow_cast::cast(&args[0], &DataType::Boolean)?;
        Ok((equal_to(self.decisive, &flags, flags.len()), unknown(&flags)))
    }

    #[inline]
    fn add(&self, state: &mut Self::State, input: &Self::Input, row: usize) {
        self.merge(state, &(input.0.value(row), input.1.value(row) & !self.na_rm));
    }

    #[inline]
    fn merge(&self, state: &mut Self::State, later: &Self::State) {
        *state = (state.0 | later.0, state.1 | later.1);
    }

    fn is_settled(&self, state: &Self::State) -> bool {
        state.0
    }

    fn finish(&self, states: &[Self::State], _: &Run) -> Result<ArrayRef> {
        let result = |&(decided, missing): &Self::State| {
            (decided || !missing).then_some(decided == self.decisive)
        };
        Ok(Arc::new(states.iter().map(result).collect::<BooleanArray>()))
    }
}
