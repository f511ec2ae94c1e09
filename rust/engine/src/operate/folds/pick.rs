//! Aggregates that one row decides: `first()`, `last()`, `any()` and `all()`.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;

use super::{Cell, Cells, Fold, FromFold, NumberColumn};
use crate::base::{Result, Run};
use crate::expr::{equal_to, unknown};
use crate::operate::definition::{Arguments, Definition, Signature};
use crate::operate::window::{Kernel, NextWanted, Setup};
use crate::operate::{Frame, Function, Reach, Sensitivity, function};
use crate::types::Type;

impl Definition for function::First {
    fn r_name(&self) -> &'static str {
        "first"
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        Ok(args.first())
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::First
    }

    fn mirrored(&self) -> Option<Function> {
        Some(Function::Last)
    }

    fn reach(&self) -> Reach {
        Reach::State
    }

    fn fold<B: FromFold>(&self, of: &Signature, builder: B) -> Option<B::Built> {
        Some(builder.build(Pick { data: of.result.data.clone(), is_last: false }))
    }

    fn kernel(&self, setup: &Setup) -> Result<Option<Box<dyn Kernel>>> {
        let is_next = setup.call.frame == Some(Frame::REMAINING);
        Ok(is_next.then(|| Box::new(NextWanted::new(&setup.signature.result)) as _))
    }
}

impl Definition for function::Last {
    fn r_name(&self) -> &'static str {
        "last"
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        Ok(args.first())
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::Last
    }

    fn mirrored(&self) -> Option<Function> {
        Some(Function::First)
    }

    fn fold<B: FromFold>(&self, of: &Signature, builder: B) -> Option<B::Built> {
        Some(builder.build(Pick { data: of.result.data.clone(), is_last: true }))
    }
}

impl Definition for function::Any {
    fn r_name(&self) -> &'static str {
        "any"
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        args.only_if(args.is_integer(), Type::LOGICAL)
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::None
    }

    fn fold<B: FromFold>(&self, _: &Signature, builder: B) -> Option<B::Built> {
        Some(builder.build(Logic { decisive: true, na_rm: self.na_rm }))
    }
}

impl Definition for function::All {
    fn r_name(&self) -> &'static str {
        "all"
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        args.only_if(args.is_integer(), Type::LOGICAL)
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::None
    }

    fn fold<B: FromFold>(&self, _: &Signature, builder: B) -> Option<B::Built> {
        Some(builder.build(Logic { decisive: false, na_rm: self.na_rm }))
    }
}

/// The first or last value.
struct Pick {
    data: DataType,
    is_last: bool,
}

impl Fold for Pick {
    type State = Option<Cell>;
    type Input = Cells;

    fn read(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        Ok(Cells::new(&args[0]))
    }

    #[inline]
    fn add(&self, state: &mut Self::State, input: &Self::Input, row: usize) {
        if !self.is_settled(state) {
            *state = Some(input.get(row));
        }
    }

    #[inline]
    fn add_some(
        &self,
        state: &mut Self::State,
        input: &Self::Input,
        mut rows: impl DoubleEndedIterator<Item = usize>,
    ) {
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

/// The value with the least or the greatest place, of rows in any order.
pub struct PickByPlace(Pick);

impl PickByPlace {
    pub fn new(of: &Signature) -> Self {
        Self(Pick { data: of.result.data.clone(), is_last: of.function == Function::Last })
    }

    /// A number above zero, which is greatest for the row that is picked.
    #[inline]
    fn rank(&self, places: &NumberColumn<i64>, row: usize) -> i64 {
        let place = places.get(row).unwrap_or_default();
        if self.0.is_last { place + 1 } else { i64::MAX - place }
    }
}

impl Fold for PickByPlace {
    /// A row's rank, and its value.
    type State = (i64, Cell);
    type Input = (Cells, NumberColumn<i64>);

    fn read(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        Ok((Cells::new(&args[0]), NumberColumn::integers(&args[1])?))
    }

    #[inline]
    fn add(&self, state: &mut Self::State, (values, places): &Self::Input, row: usize) {
        let rank = self.rank(places, row);
        if rank > state.0 {
            *state = (rank, values.get(row));
        }
    }

    #[inline]
    fn add_some(
        &self,
        state: &mut Self::State,
        input: &Self::Input,
        rows: impl DoubleEndedIterator<Item = usize>,
    ) {
        if let Some(row) = rows.max_by_key(|&row| self.rank(&input.1, row)) {
            self.add(state, input, row);
        }
    }

    fn merge(&self, state: &mut Self::State, other: &Self::State) {
        if other.0 > state.0 {
            state.clone_from(other);
        }
    }

    fn finish(&self, states: &[Self::State], _: &Run) -> Result<ArrayRef> {
        Cell::column(states.iter().map(|state| &state.1), &self.0.data)
    }
}

/// `any()`, which a true value decides, or `all()`, which a false one does.
struct Logic {
    decisive: bool,
    na_rm: bool,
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
