//! Running a plan on a cluster, which R reaches for us.
//!
//! A plan runs in rounds. A round ends wherever all of a table is needed before any of it can go
//! on: at a sort, at a step that only one thread can do, and at the result.
//!
//! ```text
//! driver   opens the stages ── reaches a round ── has R run its tasks ── goes on from their files
//! worker   plans the same stages ── opens that round's input ── runs its share ── reports
//! ```
//!
//! Both plan from the same query and facts, so no operator knows of the cluster. How a stage is cut
//! into parts must not depend on a process's threads or memory: see `most_parts`. What the driver
//! has settled (the facts, split points, the files of earlier rounds) comes to workers in a script.
//! Each attempt at a task writes to a new folder, and only the files that it reports are ever read,
//! so a task may run twice or die half done.

mod driver;
mod folder;
mod protocol;
mod rounds;
mod work;
mod worker;

pub use protocol::{SinkTarget, Task};
pub(super) use rounds::{Remote, RoundOutcome};
pub(super) use work::RoundEnd;
