//! `min()` and `max()`.

use std::collections::HashMap;
use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::numbers::Conversion;
use super::{Cell, Cells, Fold, FromFold, NumberColumn};
use crate::base::{Result, Run, vectorised};
use crate::operate::definition::{Arguments, Definition, Signature};
use crate::operate::{Sensitivity, function};
use crate::types::{Class, ENDLESS, Type};

impl Definition for function::Min {
    fn r_name(&self) -> &'static str {
        "min"
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        extreme_type(args, self.na_rm)
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::None
    }

    fn fold<B: FromFold>(&self, of: &Signature, builder: B) -> Option<B::Built> {
        Some(extreme(of, false, self.na_rm, builder))
    }
}

impl Definition for function::Max {
    fn r_name(&self) -> &'static str {
        "max"
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        extreme_type(args, self.na_rm)
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::None
    }

    fn fold<B: FromFold>(&self, of: &Signature, builder: B) -> Option<B::Built> {
        Some(extreme(of, true, self.na_rm, builder))
    }
}

fn extreme_type(args: &Arguments, na_rm: bool) -> Result<Type> {
    let (ty, may_be_none) = (args.working(), na_rm || args.may_be_empty);
    let is_text =
        ty.data == DataType::Utf8View && !matches!(ty.class, Class::Factor { ordered: false, .. });
    // The least of no integers is Inf, which makes the column double.
    if may_be_none && (args.is_integer() || ty.class == Class::Whole) {
        Ok(Type::DOUBLE.with_class(Class::Whole))
    } else if may_be_none && args.is_time() {
        Ok(args.first().unbounded())
    } else if args.is_integer() {
        Ok(Type::INTEGER)
    } else if args.is_time() || is_text {
        Ok(args.first())
    } else {
        args.only_if(args.is_number(), ty)
    }
}

fn extreme<B: FromFold>(of: &Signature, is_max: bool, na_rm: bool, builder: B) -> B::Built {
    let numbers = Conversion::of(of, 0);
    match of.result.data {
        DataType::Float64 => builder.build(Extreme { values: Doubles(numbers), is_max, na_rm }),
        DataType::Utf8View => {
            builder.build(Extreme { values: Text::new(&of.result), is_max, na_rm })
        }
        _ => builder.build(Extreme { values: Integers(numbers), is_max, na_rm }),
    }
}

/// From so many rows on, vectors find their ends sooner.
const LONG_STRETCH: usize = 64;

/// The least and the greatest of some numbers, unless one is NaN.
fn ends_of<T: Copy + PartialOrd>(values: &[T]) -> Option<[T; 2]> {
    const LANES: usize = 16;
    let lesser = |least: T, x: T| if x < least { x } else { least };
    let greater = |most: T, x: T| if x > most { x } else { most };
    let ((chunks, rest), first) = (values.as_chunks::<LANES>(), *values.first()?);
    vectorised(
        #[inline(always)]
        || {
            let (mut least, mut most) = ([first; LANES], [first; LANES]);
            for chunk in chunks {
                least = std::array::from_fn(|at| lesser(least[at], chunk[at]));
                most = std::array::from_fn(|at| greater(most[at], chunk[at]));
            }
            let is_ordered = values.iter().fold(true, |all, x| all & x.partial_cmp(x).is_some());
            let all = || least.iter().chain(&most).chain(rest).copied();
            is_ordered.then(|| [all().fold(first, lesser), all().fold(first, greater)])
        },
    )
}

/// A kind of value that has an order.
trait Ordered: Send + 'static {
    type Value: Clone + Send + Serialize + DeserializeOwned;
    type Input: Send;

    fn read(&self, array: &ArrayRef) -> Result<Self::Input>;
    fn get(input: &Self::Input, row: usize) -> Option<Self::Value>;
    fn is_less(&self, a: &Self::Value, b: &Self::Value) -> bool;
    fn column(&self, values: Vec<Option<Self::Value>>) -> Result<ArrayRef>;

    /// The least and the greatest in these rows, if that is quick to tell and none is missing.
    fn ends(_: &Self::Input, _rows: Range<usize>) -> Option<[Self::Value; 2]> {
        None
    }

    fn is_nan(_: &Self::Value) -> bool {
        false
    }

    /// The result for no values.
    fn of_none(&self, _is_max: bool) -> Option<Self::Value> {
        None
    }
}

struct Extreme<O> {
    values: O,
    is_max: bool,
    na_rm: bool,
}

impl<O: Ordered> Extreme<O> {
    #[inline]
    fn consider(&self, best: &mut Option<O::Value>, value: &O::Value) {
        let is_better = |best: &O::Value| {
            let (low, high) = if self.is_max { (best, value) } else { (value, best) };
            O::is_nan(value) || self.values.is_less(low, high)
        };
        if best.as_ref().is_none_or(is_better) {
            *best = Some(value.clone());
        }
    }
}

impl<O: Ordered> Fold for Extreme<O> {
    /// The best so far, which NaN beats, and whether NA has been seen, which beats that.
    type State = (Option<O::Value>, bool);
    type Input = O::Input;

    fn read(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        self.values.read(&args[0])
    }

    #[inline]
    fn add(&self, state: &mut Self::State, input: &Self::Input, row: usize) {
        match O::get(input, row) {
            None => state.1 |= !self.na_rm,
            Some(value) if self.na_rm && O::is_nan(&value) => {}
            Some(value) => self.consider(&mut state.0, &value),
        }
    }

    #[inline]
    fn add_rows(&self, state: &mut Self::State, input: &Self::Input, rows: Range<usize>) {
        match (rows.len() >= LONG_STRETCH).then(|| O::ends(input, rows.clone())).flatten() {
            Some(ends) => self.consider(&mut state.0, &ends[usize::from(self.is_max)]),
            None => self.add_some(state, input, rows),
        }
    }

    #[inline]
    fn merge(&self, state: &mut Self::State, later: &Self::State) {
        state.1 |= later.1;
        if let Some(value) = &later.0 {
            self.consider(&mut state.0, value);
        }
    }

    fn finish(&self, states: &[Self::State], _: &Run) -> Result<ArrayRef> {
        let result = |(best, missing): &Self::State| {
            best.clone().or_else(|| self.values.of_none(self.is_max)).filter(|_| !missing)
        };
        self.values.column(states.iter().map(result).collect())
    }
}

struct Doubles(Conversion);

impl Ordered for Doubles {
    type Value = f64;
    type Input = NumberColumn<f64>;

    fn read(&self, array: &ArrayRef) -> Result<Self::Input> {
        self.0.doubles(array)
    }

    fn get(input: &Self::Input, row: usize) -> Option<f64> {
        input.get(row)
    }

    fn is_less(&self, a: &f64, b: &f64) -> bool {
        a < b
    }

    fn column(&self, values: Vec<Option<f64>>) -> Result<ArrayRef> {
        self.0.double_column(values.into_iter())
    }

    /// Of two zeros the first is kept, whatever its sign, and vectors don't keep that order.
    fn ends(input: &Self::Input, rows: Range<usize>) -> Option<[f64; 2]> {
        let values = input.all_known(rows)?;
        let first_equal =
            |end| if end == 0.0 { values.iter().find(|&&x| x == end).copied() } else { Some(end) };
        let [least, most] = ends_of(values)?;
        Some([first_equal(least)?, first_equal(most)?])
    }

    fn is_nan(value: &f64) -> bool {
        value.is_nan()
    }

    fn of_none(&self, is_max: bool) -> Option<f64> {
        Some(if is_max { f64::NEG_INFINITY } else { f64::INFINITY })
    }
}

struct Integers(Conversion);

impl Ordered for Integers {
    type Value = i64;
    type Input = NumberColumn<i64>;

    fn read(&self, array: &ArrayRef) -> Result<Self::Input> {
        self.0.integers(array)
    }

    fn get(input: &Self::Input, row: usize) -> Option<i64> {
        input.get(row)
    }

    fn ends(input: &Self::Input, rows: Range<usize>) -> Option<[i64; 2]> {
        ends_of(input.all_known(rows)?)
    }

    fn is_less(&self, a: &i64, b: &i64) -> bool {
        a < b
    }

    fn column(&self, values: Vec<Option<i64>>) -> Result<ArrayRef> {
        self.0.integer_column(values.into_iter())
    }

    fn of_none(&self, is_max: bool) -> Option<i64> {
        self.0.to.is_unbounded().then_some(if is_max { -ENDLESS } else { ENDLESS })
    }
}

/// Text by its bytes, or an ordered factor by the place of each level.
struct Text(Option<HashMap<Vec<u8>, usize>>);

impl Text {
    fn new(ty: &Type) -> Self {
        let Class::Factor { levels, .. } = &ty.class else { return Self(None) };
        Self(Some(levels.iter().map(|level| level.as_bytes().to_vec()).zip(0..).collect()))
    }
}

impl Ordered for Text {
    type Value = Cell;
    type Input = Cells;

    fn read(&self, array: &ArrayRef) -> Result<Self::Input> {
        Ok(Cells::new(array))
    }

    fn get(input: &Self::Input, row: usize) -> Option<Cell> {
        Some(input.get(row)).filter(|cell| !matches!(cell, Cell::Missing))
    }

    fn is_less(&self, a: &Cell, b: &Cell) -> bool {
        match &self.0 {
            Some(places) => places.get(a.text()) < places.get(b.text()),
            None => a.text() < b.text(),
        }
    }

    fn column(&self, values: Vec<Option<Cell>>) -> Result<ArrayRef> {
        let cells: Vec<_> = values.into_iter().map(Option::unwrap_or_default).collect();
        Cell::column(cells.iter(), &Type::TEXT.data)
    }
}
