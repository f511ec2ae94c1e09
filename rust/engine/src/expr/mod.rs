//! Row-wise expressions, with R's values, types and rules for missing values.
//!
//! An [`Expr`] is plain data. Binding it to a schema settles every type and gives a [`Bound`],
//! which turns a batch into a column. Between functions a constant is an array of length one,
//! recycled as in R, so it is widened only if it is itself the result.

mod bound;
mod cast;
mod choose;
mod compare;
mod convert;
mod doubts;
mod draw;
mod factor;
mod functions;
mod in_r;
mod insist;
mod literal;
mod logic;
mod lookup;
mod member;
mod number;
mod pick;
mod recycle;
mod repeats;
mod text;
mod time;
mod tree;

pub use bound::Bound;
pub use choose::in_one_type;
pub use convert::{convert, to_days, to_endless, to_working};
pub use literal::Literal;
pub use number::arithmetic::warn_of_overflow;
pub use recycle::{equal_to, known, test, unknown};
pub use time::{Civil, SECONDS_PER_DAY, Zone, ZoneFiles, month_start};
pub(crate) use time::{ClockReading, Format, Rigour, TimeReading};
pub use tree::Expr;
