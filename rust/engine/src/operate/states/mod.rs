//! Window functions that look only back, on rows in which keys are mixed, as in a log in time
//! order. Each key's state is kept in a hash table, so no row is sorted.

mod previous;

use arrow_array::ArrayRef;
use previous::Previous;
use smallvec::SmallVec;

use super::folds::{Fold, FromFold};
use super::{Call, Frame, Function};
use crate::base::{Batch, Result, Run, look_ahead};
use crate::key::{KeyIndex, Keys, SortKey};
use crate::types::Type;

/// A lag is a state for each row that it looks back by.
const LONGEST_LAG: usize = 4;

/// The keys of a batch.
#[derive(Default)]
struct RowKeys {
    /// The number of each row's key.
    numbers: Vec<u32>,
    /// How many keys there have been, with these.
    count: usize,
}

/// One function's state for every key.
trait KeyState: Send {
    /// The value for each row.
    fn advance(&mut self, args: &[ArrayRef], keys: &RowKeys, run: &Run) -> Result<ArrayRef>;
    /// The memory held.
    fn bytes(&self) -> usize;
}

struct KeyLag(SmallVec<[Previous; LONGEST_LAG]>);

impl KeyState for KeyLag {
    fn advance(&mut self, args: &[ArrayRef], keys: &RowKeys, _: &Run) -> Result<ArrayRef> {
        self.0.iter_mut().try_fold(args[0].clone(), |column, state| state.advance(&column, keys))
    }

    fn bytes(&self) -> usize {
        self.0.iter().map(Previous::bytes).sum()
    }
}

struct FoldSoFar<F: Fold>(F, Vec<F::State>);

struct NewFoldSoFar;

impl FromFold for NewFoldSoFar {
    type Built = Box<dyn KeyState>;

    fn build<F: Fold>(self, fold: F) -> Self::Built {
        Box::new(FoldSoFar(fold, Vec::new()))
    }
}

impl<F: Fold> KeyState for FoldSoFar<F> {
    fn advance(&mut self, args: &[ArrayRef], keys: &RowKeys, run: &Run) -> Result<ArrayRef> {
        let Self(fold, states) = self;
        let input = fold.read(args)?;
        states.resize_with(keys.count, F::State::default);
        let next = |(row, &key): (usize, &u32)| {
            look_ahead(states, &keys.numbers, row);
            fold.add(&mut states[key as usize], &input, row);
            states[key as usize].clone()
        };
        fold.finish(&Vec::from_iter(keys.numbers.iter().enumerate().map(next)), run)
    }

    fn bytes(&self) -> usize {
        self.1.capacity() * size_of::<F::State>()
    }
}

fn state_of(call: &Call, args: &[Type]) -> Option<Box<dyn KeyState>> {
    let signature = call.signature(args).ok().filter(|_| !call.uses_states())?;
    let result = &signature.result;
    if let Function::Lag { n: n @ ..=LONGEST_LAG } = call.function {
        let states = (0..n).map(|_| Previous::new(&result.data)).collect::<Option<_>>()?;
        return Some(Box::new(KeyLag(states)));
    }
    let is_running = call.frame == Some(Frame::RUNNING) || call.function == Function::RowNumber;
    // A state that holds text has no fixed size.
    let is_small = result.data.is_primitive() || *result == Type::LOGICAL;
    (is_running && is_small).then(|| signature.with_fold(NewFoldSoFar).ok())?
}

/// The states of a pass, for some of its keys.
pub struct KeyStates {
    index: KeyIndex,
    groups: Vec<usize>,
    /// The window order, each with its column's value in a key's previous row.
    order: Vec<(SortKey, Previous)>,
    calls: Vec<Box<dyn KeyState>>,
    /// The keys of the batch in hand.
    keys: RowKeys,
}

impl KeyStates {
    /// `None` unless every call, with the types of its arguments, has a small state.
    pub fn new(
        groups: &[usize],
        order: &[(SortKey, Type)],
        calls: &[(Call, Vec<Type>)],
    ) -> Option<Self> {
        let previous = |(key, ty): &(SortKey, Type)| Some((*key, Previous::new(&ty.data)?));
        Some(Self {
            index: KeyIndex::default(),
            groups: groups.to_vec(),
            order: order.iter().map(previous).collect::<Option<_>>()?,
            calls: calls
                .iter()
                .map(|(call, types)| state_of(call, types))
                .collect::<Option<_>>()?,
            keys: RowKeys::default(),
        })
    }

    /// The number of keys seen.
    pub fn count(&self) -> usize {
        self.index.count()
    }

    /// The memory held.
    pub fn bytes(&self) -> usize {
        let order = self.order.iter().map(|(_, state)| state.bytes());
        self.index.bytes() + order.chain(self.calls.iter().map(|it| it.bytes())).sum::<usize>()
    }

    /// Takes the next batch, and counts its rows that tie with their key's previous row. `None`
    /// if one belongs before that row.
    pub fn enter(&mut self, batch: &Batch) -> Result<Option<usize>> {
        let (numbers, firsts) = self.index.insert(&Keys::of_columns(batch, &self.groups)?);
        self.keys = RowKeys { numbers, count: self.index.count() };
        if self.order.is_empty() {
            return Ok(Some(0));
        }
        let (keys, mut before) = (Vec::from_iter(self.order.iter().map(|it| it.0)), batch.clone());
        for (key, state) in &mut self.order {
            before.columns[key.column] = state.advance(&batch.columns[key.column], &self.keys)?;
        }
        let (before, own) = (Keys::new(&before, &keys)?, Keys::new(batch, &keys)?);
        let mut ties = 0;
        for (row, order) in before.not_before(&own) {
            match order {
                _ if firsts.binary_search(&(row as u32)).is_ok() => {}
                std::cmp::Ordering::Equal => ties += 1,
                _ => return Ok(None),
            }
        }
        Ok(Some(ties))
    }

    /// The result of a call for the batch in hand.
    pub fn result(&mut self, call: usize, args: &[ArrayRef], run: &Run) -> Result<ArrayRef> {
        self.calls[call].advance(args, &self.keys, run)
    }
}
