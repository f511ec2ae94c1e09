//! The states of one aggregate, for many groups.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};

use super::{Aggregate, Form, Takes};
use crate::base::{Error, Result, Run, bits_where, look_ahead};
use crate::key::Bits;
use crate::operate::folds::{Fold, FromFold, save};

/// Rows of one group are added together if that many, on average, follow one another.
const LONG_STRETCH: usize = 8;
/// States that take no more than this are in the cache, and needn't be fetched ahead.
const CACHED_BYTES: usize = 128 << 10;

/// Which group each row of a batch is in.
pub(super) enum Membership<'a> {
    /// Each row's own.
    Rows(&'a [u32]),
    /// A group for each stretch of rows, and where the stretch ends.
    Stretches(&'a [(u32, u32)]),
}

impl Membership<'_> {
    /// Calls `add` with rows that are in these groups, in the form that is quicker to add.
    pub fn of(groups: &[u32], add: impl FnOnce(&Membership) -> Result<()>) -> Result<()> {
        let (before, own) = (&groups[..groups.len().max(1) - 1], groups.get(1..).unwrap_or(&[]));
        let changes = Bits(bits_where(before, own, |a, b| a != b));
        if changes.count() * LONG_STRETCH >= groups.len() {
            return add(&Membership::Rows(groups));
        }
        let lasts = changes.to_rows().into_iter().chain([before.len() as u32]);
        let stretches = Vec::from_iter(lasts.map(|last| (groups[last as usize], last + 1)));
        add(&Membership::Stretches(&stretches))
    }

    /// Calls `add` for each group's rows, in order.
    #[inline(always)]
    pub fn each(&self, mut add: impl FnMut(usize, std::ops::Range<usize>)) {
        match self {
            Self::Rows(groups) => {
                (0..).zip(*groups).for_each(|(row, &group)| add(group as usize, row..row + 1));
            }
            Self::Stretches(stretches) => {
                let mut start = 0;
                for &(group, end) in *stretches {
                    add(group as usize, std::mem::replace(&mut start, end as usize)..end as usize);
                }
            }
        }
    }
}

pub(super) trait Accumulator: Send {
    /// Adds rows to their groups, of which there are now `count`.
    fn add(&mut self, args: &[ArrayRef], rows: &Membership, count: usize) -> Result<()>;
    /// Removes the first `count` groups. Any that is lacking has had no rows.
    fn emit(&mut self, count: usize, run: &Run) -> Result<ArrayRef>;
    /// The memory held.
    fn bytes(&self) -> usize;
}

struct States<F: Fold> {
    fold: F,
    takes: Takes,
    gives: Form,
    states: Vec<F::State>,
    /// What the states point to.
    heap_bytes: usize,
}

impl<F: Fold> States<F> {
    #[inline(always)]
    fn change(&mut self, group: usize, change: impl FnOnce(&F, &mut F::State)) {
        let state = &mut self.states[group];
        self.heap_bytes -= self.fold.heap_bytes(state);
        change(&self.fold, state);
        self.heap_bytes += self.fold.heap_bytes(state);
    }
}

/// Adds each row to its group, and gives the change in what the states point to.
#[inline(never)]
fn add_each<F: Fold>(fold: &F, states: &mut [F::State], input: &F::Input, groups: &[u32]) -> usize {
    match (fold.is_usual(input), size_of_val(states) > CACHED_BYTES) {
        (true, false) => add_rows::<F, false>(fold, states, input, groups),
        (true, true) => add_rows::<F, true>(fold, states, input, groups),
        (false, _) => add_rows::<F, true>(fold, states, input, groups),
    }
}

#[inline(always)]
fn add_rows<F: Fold, const IS_FAR: bool>(
    fold: &F,
    states: &mut [F::State],
    input: &F::Input,
    groups: &[u32],
) -> usize {
    let mut grown = 0_usize;
    for (row, &group) in groups.iter().enumerate() {
        if IS_FAR {
            look_ahead(states, groups, row);
        }
        let state = &mut states[group as usize];
        grown = grown.wrapping_sub(fold.heap_bytes(state));
        fold.add(state, input, row);
        grown = grown.wrapping_add(fold.heap_bytes(state));
    }
    grown
}

/// Makes the accumulator of an aggregate's fold.
pub(super) struct OfFold<'a>(pub &'a Aggregate);

impl FromFold for OfFold<'_> {
    type Built = Box<dyn Accumulator>;

    fn build<F: Fold>(self, fold: F) -> Self::Built {
        let Aggregate { takes, gives, .. } = *self.0;
        Box::new(States { fold, takes, gives, states: Vec::new(), heap_bytes: 0 })
    }
}

impl<F: Fold> Accumulator for States<F> {
    fn add(&mut self, args: &[ArrayRef], rows: &Membership, count: usize) -> Result<()> {
        self.states.resize_with(count, F::State::default);
        if let Some((column, args)) = args.split_last().filter(|_| self.takes != Takes::Values) {
            let input = (self.takes == Takes::Either).then(|| self.fold.read(args)).transpose()?;
            let (column, mut failure) = (column.as_binary_view(), None);
            rows.each(|group, own| {
                if let Membership::Rows(groups) = rows {
                    look_ahead(&self.states, groups, own.start);
                }
                for row in own {
                    if column.is_null(row) {
                        if let Some(input) = &input {
                            self.change(group, |fold, state| fold.add(state, input, row));
                        }
                        continue;
                    }
                    match postcard::from_bytes(column.value(row)) {
                        Ok(later) => self.change(group, |fold, state| fold.merge(state, &later)),
                        Err(error) => failure = Some(error),
                    }
                }
            });
            return failure.map_or(Ok(()), |error| Err(Error::internal(error)));
        }
        let input = self.fold.read(args)?;
        match rows {
            Membership::Rows(groups) => {
                let grown = add_each(&self.fold, &mut self.states, &input, groups);
                self.heap_bytes = self.heap_bytes.wrapping_add(grown);
            }
            Membership::Stretches(_) => rows.each(|group, rows| {
                self.change(group, |fold, state| fold.add_rows(state, &input, rows));
            }),
        }
        Ok(())
    }

    fn emit(&mut self, count: usize, run: &Run) -> Result<ArrayRef> {
        self.states.resize_with(count.max(self.states.len()), F::State::default);
        self.heap_bytes = self.states[count..].iter().map(|it| self.fold.heap_bytes(it)).sum();
        let done = self.states.drain(..count);
        match self.gives {
            Form::Values => self.fold.finish(done.as_slice(), run),
            Form::States => save(done),
        }
    }

    fn bytes(&self) -> usize {
        2 * self.states.len() * size_of::<F::State>() + self.heap_bytes
    }
}
