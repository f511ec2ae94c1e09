//! Ruling out rows by the bounds of the pieces that they lie in. Doubt keeps the rows.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef};
use arrow_cast::cast;
use arrow_ord::ord::make_comparator;
use arrow_schema::{DataType, SortOptions};

use super::schema::in_zone_of;
use crate::base::Result;
use crate::scan::{Bounds, Comparator, Condition};
use crate::types::{Class, Type};

/// Consecutive runs of rows, from the first, with a column's bounds in each.
#[derive(Clone)]
pub struct PieceBounds {
    pub bounds: Bounds,
    /// The row after each run.
    pub ends: Vec<usize>,
}

/// Conditions, with columns by position and constants in their columns' storage.
pub enum Test {
    All(Vec<Test>),
    Any(Vec<Test>),
    Column(usize, BoundsCheck),
}

pub enum BoundsCheck {
    Compare(Comparator, ArrayRef),
    /// The values ascend, and none is missing.
    OneOf(ArrayRef),
    Missing(bool),
}

type Resolve<'a> = dyn FnMut(&str) -> Option<(usize, Type)> + 'a;
type RowRanges = Vec<Range<usize>>;

impl Test {
    /// `resolve` gives the position and type of a column.
    pub fn new(conditions: &[Condition], resolve: &mut Resolve) -> Self {
        Self::All(conditions.iter().filter_map(|it| Self::of(it, resolve)).collect())
    }

    fn of(condition: &Condition, resolve: &mut Resolve) -> Option<Self> {
        Some(match condition {
            Condition::Any(lists) => {
                Self::Any(lists.iter().map(|it| Self::new(it, resolve)).collect())
            }
            Condition::Missing { column, missing } => {
                Self::Column(resolve(column)?.0, BoundsCheck::Missing(*missing))
            }
            Condition::Compare { column, op, value } => {
                let (column, ty) = resolve(column)?;
                // A factor is in the order of its levels, of which statistics know nothing.
                let by_level = matches!(ty.class, Class::Factor { .. })
                    && !matches!(op, Comparator::Eq | Comparator::Ne);
                let value = exactly(value, &ty.data).filter(|it| it.len() == 1 && it.is_valid(0));
                Self::Column(column, BoundsCheck::Compare(*op, value.filter(|_| !by_level)?))
            }
            Condition::OneOf { column, values } => {
                let (column, ty) = resolve(column)?;
                let options = SortOptions { descending: false, nulls_first: false };
                let sorted =
                    arrow_ord::sort::sort(&exactly(values, &ty.data)?, Some(options)).ok()?;
                let present = sorted.slice(0, sorted.len() - sorted.null_count());
                let missing = (sorted.null_count() > 0).then_some(BoundsCheck::Missing(true));
                let checks = [BoundsCheck::OneOf(present)].into_iter().chain(missing);
                Self::Any(checks.map(|check| Self::Column(column, check)).collect())
            }
        })
    }

    /// Those of `rows` rows that may pass, ascending. `pieces` says what is known of a column.
    pub fn rows(
        &self,
        rows: usize,
        pieces: &mut dyn FnMut(usize) -> Result<Option<PieceBounds>>,
    ) -> Result<RowRanges> {
        let everything = || joined(std::iter::once(0..rows));
        match self {
            Self::All(tests) => tests.iter().try_fold(everything(), |kept, test| {
                Ok(if kept.is_empty() { kept } else { common(&kept, &test.rows(rows, pieces)?) })
            }),
            Self::Any(tests) => {
                let mut all = Vec::new();
                for test in tests {
                    all.extend(test.rows(rows, pieces)?);
                }
                all.sort_by_key(|range| range.start);
                Ok(joined(all))
            }
            Self::Column(column, check) => {
                let kept = pieces(*column)?.and_then(|pieces| check.rows(&pieces));
                Ok(kept.unwrap_or_else(everything))
            }
        }
    }
}

impl BoundsCheck {
    fn rows(&self, PieceBounds { bounds, ends }: &PieceBounds) -> Option<RowRanges> {
        let spans =
            (0..ends.len()).map(|at| (at, if at == 0 { 0 } else { ends[at - 1] }..ends[at]));
        let is_empty = |at: usize, span: &Range<usize>| bounds.nulls[at] == Some(span.len() as u64);
        let values = match self {
            Self::Missing(missing) => {
                let has_nan = bounds.min.data_type().is_floating();
                let kept = spans.filter(|(at, span)| match missing {
                    true => has_nan || bounds.nulls[*at] != Some(0),
                    false => !is_empty(*at, span),
                });
                return Some(joined(kept.map(|(_, span)| span)));
            }
            Self::Compare(_, values) | Self::OneOf(values) => values,
        };
        let against =
            |bound| make_comparator(&comparable(bound)?, values, SortOptions::default()).ok();
        let (min, max) = (against(&bounds.min)?, against(&bounds.max)?);
        let may_pass = |at: usize| match self {
            Self::Compare(Comparator::Ne, _) => min(at, 0).is_ne() || max(at, 0).is_ne(),
            Self::Compare(Comparator::Lt, _) => min(at, 0).is_lt(),
            Self::Compare(Comparator::Le, _) => min(at, 0).is_le(),
            Self::Compare(Comparator::Gt, _) => max(at, 0).is_gt(),
            Self::Compare(Comparator::Ge, _) => max(at, 0).is_ge(),
            _ => {
                // The first value that is not under the least.
                let (mut low, mut high) = (0, values.len());
                while low < high {
                    let middle = low.midpoint(high);
                    (low, high) =
                        if min(at, middle).is_gt() { (middle + 1, high) } else { (low, middle) };
                }
                low < values.len() && max(at, low).is_ge()
            }
        };
        let kept = spans.filter(|(at, span)| {
            !is_empty(*at, span) && (bounds.min.is_null(*at) || may_pass(*at))
        });
        Some(joined(kept.map(|(_, span)| span)))
    }
}

/// Floating-point numbers as doubles that Arrow orders as R does: with one zero, and NaN missing.
fn comparable(array: &ArrayRef) -> Option<ArrayRef> {
    if !array.data_type().is_floating() {
        return Some(array.clone());
    }
    let doubles = cast(array, &DataType::Float64).ok()?;
    let plain = |x: f64| (!x.is_nan()).then_some(x + 0.0);
    Some(std::sync::Arc::new(
        doubles.as_primitive::<Float64Type>().unary_opt::<_, Float64Type>(plain),
    ))
}

/// The values as [`comparable`] makes a column of type `data`, if none changes on the way.
fn exactly(values: &ArrayRef, data: &DataType) -> Option<ArrayRef> {
    use DataType as D;
    let values = comparable(values)?;
    let is_number = |data: &D| data.is_integer() || data.is_floating();
    let target = match (values.data_type(), data) {
        (from, _) if is_number(from) && data.is_floating() => D::Float64,
        (D::Float64, _) if data.is_integer() => {
            // From 2^53, several integers may be equal to one double.
            let mut doubles = values.as_primitive::<Float64Type>().iter().flatten();
            doubles.all(|x| x.abs() < 2f64.powi(53)).then(|| data.clone())?
        }
        (from, _) if from.is_integer() && data.is_integer() => data.clone(),
        (D::Timestamp(..), D::Timestamp(..)) => {
            return round_trip(&in_zone_of(&values, data).ok()?, data);
        }
        (D::Utf8 | D::LargeUtf8, D::Utf8View)
        | (D::Duration(_), D::Duration(_))
        | (D::Time32(_) | D::Time64(_), D::Time32(_) | D::Time64(_)) => data.clone(),
        (from, _) if from == data && !data.is_nested() => data.clone(),
        _ => return None,
    };
    round_trip(&values, &target)
}

fn round_trip(values: &ArrayRef, target: &DataType) -> Option<ArrayRef> {
    let there = cast(values, target).ok()?;
    (cast(&there, values.data_type()).ok()? == values.clone()).then_some(there)
}

/// Ranges in order of their starts, as the fewest that cover the same rows.
fn joined(ranges: impl IntoIterator<Item = Range<usize>>) -> RowRanges {
    let mut all: RowRanges = Vec::new();
    for range in ranges.into_iter().filter(|range| !range.is_empty()) {
        match all.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => all.push(range),
        }
    }
    all
}

fn common(mut a: &[Range<usize>], mut b: &[Range<usize>]) -> RowRanges {
    joined(std::iter::from_fn(|| {
        let (x, y) = (a.first()?, b.first()?);
        let shared = x.start.max(y.start)..x.end.min(y.end);
        (a, b) = if x.end <= y.end { (&a[1..], b) } else { (a, &b[1..]) };
        Some(shared)
    }))
}
