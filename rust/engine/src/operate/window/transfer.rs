//! Saving a kernel's state as plain data, and restoring it.
//!
//! A kernel lists its state once, for both directions, so the two can't disagree.

use arrow_schema::DataType;
use serde::Serialize;
use serde::de::DeserializeOwned;
use smallvec::SmallVec;

use crate::base::{Batch, Error, Result};
use crate::operate::folds::{Cell, Cells};

/// The way that a state is going.
pub enum Transfer<'a> {
    /// To the end of these bytes. It may be as large as the rows that still lack a value.
    Save(&'a mut Vec<u8>),
    /// From the start of these, which a kernel for the same call saved, into a new kernel.
    Restore(&'a [u8]),
}

impl Transfer<'_> {
    /// Saves a value, or replaces it.
    pub fn value<T: Serialize + DeserializeOwned>(&mut self, value: &mut T) -> Result<()> {
        match self {
            Self::Save(to) => to.extend(postcard::to_allocvec(value).map_err(Error::internal)?),
            Self::Restore(from) => {
                (*value, *from) = postcard::take_from_bytes(from).map_err(Error::internal)?
            }
        }
        Ok(())
    }

    /// Takes batches of one column, and gives the rows that are to stand in their place.
    pub fn column(
        &mut self,
        batches: impl Iterator<Item = Result<Batch>>,
        data: &DataType,
    ) -> Result<Batch> {
        let mut cells = SmallVec::<[Cell; 2]>::new();
        for batch in batches {
            cells.extend(Cells::new(&batch?.columns[0]).each());
        }
        self.value(&mut cells)?;
        Ok(Batch::new(vec![Cell::column(cells.iter(), data)?], cells.len()))
    }
}
