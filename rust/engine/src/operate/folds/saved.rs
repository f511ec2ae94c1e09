//! States as a column of bytes, which can be sorted, spilled and stored like any other.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::BinaryViewBuilder;
use arrow_array::cast::AsArray;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Fold;
use crate::base::{Error, Result, Run};
use crate::operate::Form;

/// The column of these states.
pub fn save<S: Serialize>(states: impl ExactSizeIterator<Item = S>) -> Result<ArrayRef> {
    let (mut column, mut bytes) = (BinaryViewBuilder::with_capacity(states.len()), Vec::new());
    for state in states {
        bytes.clear();
        bytes = postcard::to_extend(&state, bytes).map_err(Error::internal)?;
        column.append_value(&bytes);
    }
    Ok(Arc::new(column.finish()))
}

/// The state in each row of a column that has one.
pub fn restore<S: DeserializeOwned>(column: &ArrayRef) -> Result<Vec<Option<S>>> {
    let states = column.as_binary_view().iter().map(|it| it.map(postcard::from_bytes).transpose());
    states.collect::<postcard::Result<_>>().map_err(Error::internal)
}

/// A fold in a window that gives its states, or takes them as its last argument.
pub struct Resumed<F> {
    pub fold: F,
    pub takes_states: bool,
    pub gives: Form,
}

impl<F: Fold> Fold for Resumed<F> {
    /// With whether it reaches back to the start of its key.
    type State = (F::State, bool);
    type Input = (F::Input, Vec<Option<F::State>>);

    fn heap_bytes(&self, state: &Self::State) -> usize {
        self.fold.heap_bytes(&state.0)
    }

    fn read(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        match args.split_last().filter(|_| self.takes_states) {
            Some((states, args)) => Ok((self.fold.read(args)?, restore(states)?)),
            None => Ok((self.fold.read(args)?, Vec::new())),
        }
    }

    fn add(&self, state: &mut Self::State, (input, states): &Self::Input, row: usize) {
        match states.get(row) {
            Some(Some(saved)) => *state = (saved.clone(), true),
            _ => self.fold.add(&mut state.0, input, row),
        }
    }

    fn merge(&self, state: &mut Self::State, later: &Self::State) {
        if later.1 { state.clone_from(later) } else { self.fold.merge(&mut state.0, &later.0) }
    }

    fn finish(&self, states: &[Self::State], run: &Run) -> Result<ArrayRef> {
        let states = states.iter().map(|state| &state.0);
        match self.gives {
            Form::States => save(states),
            Form::Values => self.fold.finish(&Vec::from_iter(states.cloned()), run),
        }
    }
}
