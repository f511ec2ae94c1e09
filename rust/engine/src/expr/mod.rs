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
mod factor;
mod functions;
mod literal;
mod logic;
mod member;
mod number;
mod pick;
mod recycle;
mod text;
mod time;
mod tree;
mod types;

pub use bound::Bound;
pub use convert::{convert, to_working};
pub use literal::Literal;
pub use recycle::test;
pub use tree::Expr;
pub use types::{common_type, working_type};
