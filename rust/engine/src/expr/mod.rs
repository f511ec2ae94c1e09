//! Row-wise expressions, with R's values, types and rules for missing values.
//!
//! An [`Expr`] is plain data. Binding it to a schema settles every type and gives a [`Bound`],
//! which turns a batch into a column. Between functions a constant is an array of length one,
//! recycled as in R, so it is widened only if it is itself the result.
//!
//! A module imports only from the lines above its own:
//!
//! ```text
//! calendar/                            single days, zones and written times
//! arrays/                              loops over arrays, and changes of type
//! bound, literal                       what functions are built from
//! number/, unify, insist, doubts, in_r
//! time/
//! operators, logic
//! cast                                 R's as.*()
//! text/, compare, lookup, draw
//! choose, member
//! functions                            from a name to its module
//! repeats                              once for each distinct value
//! tree                                 Expr, and its binding
//! recurrence/                          an Expr of the row before's own value
//! per_code                             once for each entry of a dictionary
//! ```

mod arrays;
mod bound;
mod calendar;
mod cast;
mod choose;
mod compare;
mod doubts;
mod draw;
mod functions;
mod in_r;
mod insist;
mod literal;
mod logic;
mod lookup;
mod member;
mod number;
mod operators;
mod per_code;
mod recurrence;
mod repeats;
mod text;
mod time;
mod tree;
mod unify;

pub use arrays::convert::convert;
pub use arrays::recycle::{bit_buffer, equal_to, known, test, unknown};
pub use arrays::storage::{to_days, to_endless, to_working};
pub use bound::Bound;
pub use calendar::days::{Civil, SECONDS_PER_DAY, month_start};
pub(crate) use calendar::parse::{Format, TimeReading};
pub use calendar::zone::Zone;
pub use calendar::zone_files::ZoneFiles;
pub(crate) use calendar::{clock::ClockReading, unread::Rigour};
pub use literal::Literal;
pub use number::arithmetic::warn_of_overflow;
pub use per_code::PerCode;
pub use recurrence::{BoundRecurrence, Recurrence, Value};
pub use tree::Expr;
pub use unify::in_one_type;
