//! The list of the functions of many rows, with their options.
//!
//! Each entry becomes a variant of [`Function`], under which R names it in snake case, and a struct
//! of the same name here, whose [`Definition`] is in `folds/` or `window/`.

use serde::{Deserialize, Serialize};

use super::definition::{Definition, Signature};
use super::folds::FromFold;
use super::window::Ranking;
use super::{Distance, Sensitivity};
use crate::base::Real;

macro_rules! functions {
    ($(
        $(#[$about:meta])*
        $kind:ident $name:ident $({ $($(#[$option:meta])* $field:ident: $ty:ty),* })?;
    )*) => {
        /// A function of the rows of a key. `na_rm` is R's `na.rm`, which drops NaN too.
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "name", rename_all = "snake_case")]
        #[allow(missing_docs)]
        pub enum Function {
            $($(#[$about])* $name $({ $($(#[$option])* $field: $ty),* })?,)*
        }

        $(pub struct $name { $($(pub $field: $ty),*)? })*

        impl Function {
            /// Whether it gives one value for a key or a frame, and not one for each row.
            pub fn is_aggregate(self) -> bool {
                match self { $(Self::$name { .. } => Role::$kind == Role::Aggregate,)* }
            }

            pub(super) fn definition(self) -> Box<dyn Definition> {
                match self {
                    $(Self::$name { $($($field),*)? } => Box::new($name { $($($field),*)? }),)*
                }
            }

            pub(super) fn fold<B: FromFold>(self, of: &Signature, builder: B) -> Option<B::Built> {
                match self {
                    $(Self::$name { $($($field),*)? } => {
                        $name { $($($field),*)? }.fold(of, builder)
                    })*
                }
            }
        }
    };
}

functions! {
    /// The number of rows.
    Aggregate Count;
    Aggregate Sum { na_rm: bool };
    /// A sum of integers that is NA from the row where it overflows.
    Aggregate Cumsum;
    Aggregate Product { na_rm: bool };
    Aggregate Mean { na_rm: bool };
    Aggregate Var { na_rm: bool };
    /// Of two columns of doubles, or with `is_scaled` their correlation. `na_rm` drops pairs.
    Aggregate Covariance { na_rm: bool, is_scaled: bool };
    /// Texts end to end.
    Aggregate Concatenate;
    Aggregate Min { na_rm: bool };
    Aggregate Max { na_rm: bool };
    Aggregate Any { na_rm: bool };
    Aggregate All { na_rm: bool };
    Aggregate First;
    Aggregate Last;
    /// A negative `n` counts from the end.
    Aggregate Nth { n: i64 };
    /// R's type 7. With `na_fails`, a missing value that isn't removed is an error.
    Aggregate Quantile { prob: Real, na_rm: bool, na_fails: bool };
    /// The number of distinct rows. It must have a filter, which is the same for equal rows.
    Aggregate Distinct;

    Window Lag { n: usize };
    Window Lead { n: usize };
    /// The key's values, last first.
    Window Reverse;
    Window RowNumber;
    /// The place of each value among the key's known values.
    Window Rank { kind: Ranking, #[serde(default)] descending: bool };
    /// Whether a row is its key's first, or differs from the row before in any argument.
    Window IsNew;
    /// Whether a row's time is at least `gap` after that of the last row for which this held,
    /// or with `since_any` that of the row before.
    Window Washout { gap: Distance, #[serde(default)] since_any: bool };
    /// The states of the call's recurrence.
    Window Accumulate;
    /// Whether a row opens a spell, given its start, its end, and whether it must open one.
    Window OpensSpell { max_gap: Distance, #[serde(default)] descending: bool };
}

#[derive(PartialEq)]
enum Role {
    Aggregate,
    Window,
}

impl Function {
    /// The R function that is nearest to it.
    pub fn r_name(self) -> &'static str {
        self.definition().r_name()
    }

    /// Whether its result depends on the order of a key's rows.
    pub fn minds_order(self) -> bool {
        self.definition().sensitivity() != Sensitivity::None
    }

    /// The aggregate that gives its result on the same rows in reverse, if there is one.
    pub fn mirrored(self) -> Option<Self> {
        if self.minds_order() { self.definition().mirrored() } else { Some(self) }
    }
}
