//! Turning a tree of stages into streams, here or on a cluster's workers, and planning again when
//! an assumption fails.

mod attempt;
mod execution;
mod join;
mod kept;
mod key_states;
mod keyed;
mod narrow;
mod partitions;
mod parts;
mod relay;
mod remote;
mod reshape;
mod row_wise;
mod sources;
mod walk;

pub use execution::{Execution, Outcome, Tables};
pub use parts::{coalesce, first_rows};
pub use remote::{SinkTarget, Task};
