//! Giving each row several times, with columns that tell its copies apart. Each input row decides
//! its own copies, and they stand in its place.

mod longer;
mod periods;

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, Int32Array, UInt32Array};
use serde::{Deserialize, Serialize};

use self::longer::Longer;
use self::periods::Cut;
use crate::base::{Batch, Error, Kind, Result, Run, Stream, stream_from};
use crate::types::Type;

/// A way to make several rows of each, and the names of its columns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repeat {
    /// The column that counts each row's copies from 1.
    pub index: String,
    /// What the copies are.
    pub copies: Copies,
}

/// What a row's copies are.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Copies {
    /// As many as this integer column says.
    Times(String),
    /// One for each of some columns, as in `pivot_longer()`.
    Longer(Longer),
    /// One for each period that an interval of dates touches.
    Cut(Cut),
}

/// The copies of one batch's rows.
struct BatchCopies {
    counts: Vec<i32>,
    make: Box<Maker>,
}

/// Gives the new columns, from the row that each copy is of and its index.
type Maker = dyn Fn(&[u32], &[i32]) -> Result<Vec<ArrayRef>> + Send;

type Copier = dyn Fn(&Batch, &Run) -> Result<BatchCopies> + Send + Sync;

impl Repeat {
    /// The columns that it reads, and those that it makes, of which the index is the last.
    pub fn columns_mut(&mut self) -> [Vec<&mut String>; 2] {
        let (read, mut made): (Vec<_>, Vec<_>) = match &mut self.copies {
            Copies::Times(times) => (vec![times], Vec::new()),
            Copies::Longer(longer) => {
                let each = longer.values.iter_mut().map(|it| (&mut it.from, &mut it.name));
                let (from, made): (Vec<_>, _) = each.unzip();
                (from.into_iter().flatten().flatten().collect(), made)
            }
            Copies::Cut(Cut { ends, names, origin, .. }) => {
                (ends.iter_mut().chain(origin).collect(), names.iter_mut().collect())
            }
        };
        made.push(&mut self.index);
        [read, made]
    }

    /// The columns that it reads.
    pub fn reads(&self) -> Vec<&String> {
        match &self.copies {
            Copies::Times(times) => vec![times],
            Copies::Longer(it) => it.values.iter().flat_map(|it| &it.from).flatten().collect(),
            Copies::Cut(cut) => cut.ends.iter().chain(&cut.origin).collect(),
        }
    }

    /// The columns that it makes, of which the index is the last.
    pub fn makes(&self) -> Vec<&String> {
        let mut made = match &self.copies {
            Copies::Times(_) => Vec::new(),
            Copies::Longer(longer) => longer.values.iter().map(|it| &it.name).collect(),
            Copies::Cut(cut) => cut.names.iter().collect(),
        };
        made.push(&self.index);
        made
    }

    /// The same rows, without such columns as it can leave unmade.
    #[must_use]
    pub fn making_only(&self, is_wanted: impl Fn(&String) -> bool) -> Self {
        let mut repeat = self.clone();
        if let Copies::Longer(longer) = &mut repeat.copies {
            longer.values.retain(|it| is_wanted(&it.name));
        }
        repeat
    }

    /// Checks it against the position and the type of each column that it reads.
    pub fn bind(&self, column: &dyn Fn(&String) -> (usize, Type)) -> Result<BoundRepeat> {
        let (copier, mut types) = match &self.copies {
            Copies::Times(times) => (counted(column(times))?, Vec::new()),
            Copies::Longer(longer) => longer.bind(column)?,
            Copies::Cut(cut) => cut.bind(column)?,
        };
        types.push(Type::INTEGER);
        Ok(BoundRepeat { copier, types })
    }
}

/// A [`Repeat`] that is ready for the batches of one table.
pub struct BoundRepeat {
    copier: Arc<Copier>,
    /// The type of each column that it makes.
    pub types: Vec<Type>,
}

impl BoundRepeat {
    /// The copies, with the columns `kept` and then those that it makes. Batches keep their usual
    /// size, however many copies a row has.
    pub fn run(&self, mut input: Stream, kept: Vec<usize>, run: &Arc<Run>) -> Stream {
        let (copier, run) = (self.copier.clone(), run.clone());
        let made_bytes: usize = self.types.iter().map(Type::value_bytes).sum();
        // The batch in hand, its next row, and the copies of that row which have gone out.
        let (mut held, mut row, mut sent) = (None::<(Batch, BatchCopies, usize)>, 0, 0);
        stream_from(move || {
            run.check()?;
            let (batch, BatchCopies { counts, make }, most) = loop {
                if let Some(held) = held.as_ref().filter(|it| row < it.0.rows) {
                    break held;
                }
                held = None;
                let Some(next) = input.next().transpose()? else { return Ok(None) };
                let (copying, batch) = (copier(&next, &run)?, next.select(&kept));
                let most = run.rows_of_width(batch.bytes() / batch.rows.max(1) + made_bytes);
                (held, row) = (Some((batch, copying, most)), 0);
            };
            let (mut rows, mut index) = (Vec::with_capacity(*most), Vec::with_capacity(*most));
            while row < batch.rows && rows.len() < *most {
                let copies = ((counts[row] - sent) as usize).min(most - rows.len());
                rows.resize(rows.len() + copies, row as u32);
                index.extend((0..copies as i32).map(|copy| sent + copy + 1));
                sent += copies as i32;
                if sent == counts[row] {
                    (row, sent) = (row + 1, 0);
                }
            }
            let made = make(&rows, &index)?;
            let mut copies = batch.take(&UInt32Array::from(rows))?;
            copies.columns.extend(made);
            copies.columns.push(Arc::new(Int32Array::from(index)));
            Ok(Some(copies))
        })
    }
}

fn counted((times, ty): (usize, Type)) -> Result<Arc<Copier>> {
    if ty.data != Type::INTEGER.data {
        return Err(Error::internal(format!("rows were to be repeated <{ty}> times")));
    }
    Ok(Arc::new(move |batch: &Batch, _: &Run| {
        let counts = batch.columns[times].as_primitive::<Int32Type>();
        if counts.null_count() > 0 || counts.values().iter().any(|&count| count < 0) {
            let message = "A row can't be repeated a missing or negative number of times.";
            return Err(Error::new(Kind::Value, message));
        }
        Ok(BatchCopies { counts: counts.values().to_vec(), make: Box::new(|_, _| Ok(Vec::new())) })
    }))
}
