//! The operators that consume rows in key order. Each is a stage from one stream to another.

mod attach;
mod axis;
mod call;
mod definition;
mod folds;
mod function;
pub mod join;
mod repeat;
mod states;
mod summary;
#[cfg(test)]
mod tests;
mod ties;
mod top;
pub mod walk;
mod wider;
mod window;

pub use attach::attach;
pub use axis::{Axis, Distance, Frame};
pub use call::{Call, Form, Reach, STATES_VERSION, Sensitivity, States};
pub use definition::Signature;
pub use function::Function;
pub use repeat::{Copies, Repeat};
pub use states::KeyStates;
pub use summary::{Aggregate, Takes, partial_summary, summarise, summarise_batches};
pub use ties::{Tally, TieWatch, watch};
pub use top::{Leaders, top_of_batches, top_rows};
pub use wider::{SpreadColumn, Widening, widen};
pub use window::{BoundCall, Kernel, Relay, Transfer, ValueQueue, window};
