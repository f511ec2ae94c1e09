//! The functions of many rows, and the types that they take and give.

use std::num::NonZeroU32;

use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

use super::axis::{Axis, Distance, Period};
use super::{Call, Sensitivity};
use crate::base::{Error, Kind, Real, Result};
use crate::types::{Class, Mode, Type, working_type};

/// A function of the rows of a key. `na_rm` is R's `na.rm`, which drops NaN too.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Function {
    /// The number of rows.
    Count,
    Sum {
        na_rm: bool,
    },
    /// A sum of integers that is NA from the row where it overflows.
    Cumsum,
    /// The sum of two columns of doubles together. With `is_residue`, what that sum lacks of the
    /// exact one, so that the two results can be summed again with nothing lost.
    PairSum {
        is_residue: bool,
    },
    Product {
        na_rm: bool,
    },
    Mean {
        na_rm: bool,
    },
    Var {
        na_rm: bool,
    },
    /// Of two columns of doubles, or with `is_scaled` their correlation. `na_rm` drops pairs.
    Covariance {
        na_rm: bool,
        is_scaled: bool,
    },
    /// Texts end to end.
    Concatenate,
    Min {
        na_rm: bool,
    },
    Max {
        na_rm: bool,
    },
    Any {
        na_rm: bool,
    },
    All {
        na_rm: bool,
    },
    First,
    Last,
    /// A negative `n` counts from the end.
    Nth {
        n: i64,
    },
    /// R's type 7. With `na_fails`, a missing value that isn't removed is an error.
    Quantile {
        prob: Real,
        na_rm: bool,
        na_fails: bool,
    },
    /// The number of distinct rows. It must have a filter, which is the same for equal rows.
    Distinct,
    Lag {
        n: usize,
    },
    Lead {
        n: usize,
    },
    /// The key's values, last first.
    Reverse,
    RowNumber,
    /// The place of each value among the key's known values.
    Rank {
        kind: Ranking,
        #[serde(default)]
        descending: bool,
    },
    /// Whether a row is its key's first, or differs from the row before in any argument.
    IsNew,
    /// Whether a row's time is at least `gap` after that of the last row for which this held,
    /// or with `since_any` that of the row before.
    Washout {
        gap: Distance,
        #[serde(default)]
        since_any: bool,
    },
    /// Whether a row opens a spell, given its start, its end, and whether it must open one.
    OpensSpell {
        max_gap: Distance,
        #[serde(default)]
        descending: bool,
    },
}

/// What a rank is, and so what equal values get.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ranking {
    /// A place each, in the order of their rows.
    First,
    /// The least of their places.
    Min,
    /// The greatest.
    Max,
    /// The mean.
    Average,
    /// The place among distinct values.
    Dense,
    /// `Min`, scaled to run from 0 to 1.
    Percent,
    /// The share of values that are no greater.
    Cumulative,
    /// `First`, cut into this many groups, of which the earlier may be one larger.
    Tile(NonZeroU32),
}

/// The rows that an aggregate sees, relative to the current one. Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    /// The first.
    pub from: Distance,
    /// The last.
    pub to: Distance,
    /// `None` counts rows. Otherwise the ends are distances along a column of the call's,
    /// which descends if this is true.
    #[serde(default)]
    pub descending: Option<bool>,
}

impl Frame {
    /// Every row up to the current one.
    pub const RUNNING: Self = Self::of_rows(f64::NEG_INFINITY, 0.0);
    /// Every row from the current one.
    pub const REMAINING: Self = Self::of_rows(0.0, f64::INFINITY);

    /// The frame with these ends, counted in rows.
    pub const fn of_rows(from: f64, to: f64) -> Self {
        Self { from: Distance::Fixed(Real(from)), to: Distance::Fixed(Real(to)), descending: None }
    }

    /// Whether it starts with the key, so that no row ever leaves it.
    pub fn is_from_start(self) -> bool {
        self.from.length() == f64::NEG_INFINITY
    }

    /// Whether it ends with the key.
    pub fn is_to_end(self) -> bool {
        self.to.length() == f64::INFINITY
    }

    /// Whether a later date-time's frame may start or end before an earlier one's.
    pub fn may_turn_back(self) -> bool {
        let is_unruly =
            |end| matches!(end, Distance::Period(it) if it.months != 0 && it.exact_on.is_none());
        is_unruly(self.from) || is_unruly(self.to)
    }

    /// Frames that never turn back, each with the last day of the month for which it is right.
    pub fn for_last_days(self) -> impl Iterator<Item = (u32, Self)> {
        Period::LAST_DAYS.map(move |day| {
            let exact = |end| match end {
                Distance::Period(period) => {
                    Distance::Period(Period { exact_on: Some(day), ..period })
                }
                fixed => fixed,
            };
            (day, Self { from: exact(self.from), to: exact(self.to), ..self })
        })
    }

    /// The same rows, for a key that is walked backwards.
    #[must_use]
    pub fn mirrored(self) -> Self {
        let descending = self.descending.map(|descending| !descending);
        Self { from: -self.to, to: -self.from, descending }
    }
}

impl Call {
    /// How the result depends on the order of rows. Every function and ranking is named here, so
    /// that a new one doesn't compile until it is known whether ties matter to it.
    #[deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]
    pub fn sensitivity(&self) -> Sensitivity {
        use {Function as F, Ranking as R};
        let is_plain = self.frame.is_none() && self.filter.is_none();
        if self.frame.is_some_and(|frame| frame.descending.is_none()) {
            return Sensitivity::Rows;
        }
        match self.function {
            F::Lag { .. } | F::Lead { .. } | F::RowNumber | F::Washout { .. } => Sensitivity::Rows,
            F::Reverse | F::Cumsum => Sensitivity::Rows,
            F::Rank { kind: R::First | R::Tile(_), .. } => Sensitivity::Rows,
            F::First if is_plain => Sensitivity::First,
            F::Last if is_plain => Sensitivity::Last,
            F::First | F::Last | F::Nth { .. } | F::IsNew | F::OpensSpell { .. } => {
                Sensitivity::Arguments
            }
            F::Concatenate => Sensitivity::Arguments,
            F::Rank { kind: R::Min | R::Max | R::Average | R::Dense, .. }
            | F::Rank { kind: R::Percent | R::Cumulative, .. }
            | F::Count
            | F::Sum { .. }
            | F::PairSum { .. }
            | F::Product { .. }
            | F::Mean { .. }
            | F::Var { .. }
            | F::Covariance { .. }
            | F::Min { .. }
            | F::Max { .. }
            | F::Any { .. }
            | F::All { .. }
            | F::Quantile { .. }
            | F::Distinct => Sensitivity::None,
        }
    }

    /// The type of its value, whatever it gives.
    pub(super) fn value_type(&self, types: &[Type]) -> Result<Type> {
        let Some(states) = &self.states else { return self.type_of_args(types) };
        let at = self.args.len() + usize::from(self.filter.is_some());
        let is_alike = !states.is_mixed || self.type_of_args(types)?.data == states.result.data;
        if !is_alike || types[at].data != Type::STATES.data {
            return Err(Error::internal(format!("{self:?} has states of another type")));
        }
        Ok(states.result.clone())
    }

    fn type_of_args(&self, types: &[Type]) -> Result<Type> {
        use DataType as D;
        use Function as F;
        let args = &types[..self.args.len()];
        let (counts, filters) = match self.function {
            F::Count => (0..=0, false..=true),
            F::RowNumber => (0..=0, false..=false),
            F::PairSum { .. } => (2..=2, false..=false),
            F::Covariance { .. } => (2..=2, false..=true),
            F::Quantile { .. } | F::OpensSpell { .. } => (1..=3, false..=false),
            F::Distinct => (1..=usize::MAX, true..=true),
            F::IsNew => (0..=usize::MAX, false..=false),
            _ => (1..=1, false..=true),
        };
        let is_range = self.frame.is_some_and(|frame| frame.descending.is_some());
        if !counts.contains(&args.len())
            || !filters.contains(&self.filter.is_some())
            || is_range != self.along.is_some()
        {
            return Err(Error::internal(format!("{self:?} has the wrong arguments")));
        }
        if let (Some(Frame { from, to, descending: Some(_) }), Some(ty)) =
            (self.frame, types.last())
        {
            let axis = Axis::new(ty, false)?;
            axis.check(from).and(axis.check(to))?;
        }
        let first = &args.first().cloned().unwrap_or(Type::LOGICAL);
        let ty = Type { attributes: None, ..working_type(first) };
        let is_integer = matches!(ty.data, D::Boolean | D::Int32);
        let is_number =
            is_integer || matches!(ty.data, D::Int64 | D::Float64) && ty.class != Class::Days;
        let is_time = matches!(Mode::of(&ty), Mode::Date | Mode::Datetime);
        let is_text =
            ty.data == D::Utf8View && !matches!(ty.class, Class::Factor { ordered: false, .. });
        let is_difftime = matches!(ty.class, Class::Difftime { .. });
        let may_be_empty =
            self.frame.is_some_and(|frame| frame.from.length() > 0.0 || frame.to.length() < 0.0);
        let has_condition = self.filter.is_some();
        let refuse = |name: &str| {
            Err(Error::new(Kind::Type, format!("`{name}()` can't be used on a <{first}> column.")))
        };
        if matches!(self.function, F::Var { .. } | F::Covariance { .. }) {
            args.iter().try_for_each(Type::check_known_units)?;
        }
        Ok(match self.function {
            F::Distinct | F::IsNew | F::Rank { .. } if !args.iter().all(Type::is_flat) => {
                return Err(Error::new(Kind::Type, "Nested columns can't be compared."));
            }
            F::Count | F::RowNumber | F::Distinct => Type::COUNT,
            F::IsNew => Type::LOGICAL,
            F::Rank { kind: Ranking::Average | Ranking::Percent | Ranking::Cumulative, .. } => {
                Type::DOUBLE
            }
            F::Rank { .. } => Type::COUNT,
            F::Reverse => first.clone(),
            F::Concatenate if ty.data == D::Utf8View => Type::TEXT,
            F::Concatenate => return refuse("paste"),
            F::Product { .. } if is_number && !is_difftime => Type::DOUBLE,
            F::Product { .. } => return refuse("prod"),
            F::Covariance { .. } if args.iter().take(2).all(|it| it.data == D::Float64) => {
                Type::DOUBLE
            }
            F::Covariance { .. } => return refuse("cov"),
            F::First | F::Last | F::Nth { .. } | F::Lag { .. } | F::Lead { .. } => first.clone(),
            F::Sum { .. } if is_integer => Type::COUNT,
            F::Cumsum if is_integer => Type::INTEGER,
            F::Sum { .. } | F::Cumsum if is_number => ty,
            F::PairSum { .. } if ty.data == D::Float64 => ty,
            F::Sum { .. } | F::PairSum { .. } => return refuse("sum"),
            F::Cumsum => return refuse("cumsum"),
            // The least of no integers is Inf, which makes the column double.
            F::Min { na_rm } | F::Max { na_rm }
                if (is_integer || ty.class == Class::Whole)
                    && (na_rm || may_be_empty || has_condition) =>
            {
                Type::DOUBLE.with_class(Class::Whole)
            }
            F::Min { na_rm } | F::Max { na_rm }
                if is_time && (na_rm || may_be_empty || has_condition) =>
            {
                first.clone().unbounded()
            }
            F::Min { .. } | F::Max { .. } if is_integer => Type::INTEGER,
            F::Min { .. } | F::Max { .. } if is_time || is_text => first.clone(),
            F::Min { .. } | F::Max { .. } if is_number => ty,
            F::Min { .. } => return refuse("min"),
            F::Max { .. } => return refuse("max"),
            F::Mean { .. } | F::Quantile { .. } if ty.data == D::Date32 => {
                first.clone().unbounded()
            }
            F::Mean { .. } | F::Quantile { .. } if is_time => first.clone(),
            F::Mean { .. } | F::Quantile { .. } if is_difftime => ty,
            F::Mean { .. } | F::Quantile { .. } | F::Var { .. } if is_number => Type::DOUBLE,
            F::Mean { .. } => return refuse("mean"),
            F::Quantile { na_fails, .. } => {
                return refuse(if na_fails { "quantile" } else { "median" });
            }
            F::Var { .. } => return refuse("var"),
            F::Any { .. } | F::All { .. } if is_integer => Type::LOGICAL,
            F::Any { .. } => return refuse("any"),
            F::All { .. } => return refuse("all"),
            F::Washout { gap, .. } | F::OpensSpell { max_gap: gap, .. } => {
                Axis::new(first, false)?.check(gap).map(|()| Type::LOGICAL)?
            }
        })
    }
}
