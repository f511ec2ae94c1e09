//! From a query, as R sends it, to a graph of typed operations: a tree, whose leaves may be
//! tables that stand in several places.
//!
//! Every column has a name of its own that never changes, so renaming costs nothing
//! and a key can be recognised wherever it has travelled.

mod attach;
mod calls;
mod conditions;
mod detour;
mod edit;
mod intervals;
mod join;
mod look_up;
mod lower;
mod names;
mod node;
mod part;
mod push_down;
mod query;
mod row_order;
mod shared;
mod sorts;
mod summarise_join;
mod table;
mod top;
mod union;
mod walk;
mod wider;

pub use calls::{AskedCall, helper};
pub use conditions::conditions;
pub use join::{Inequality, Join, JoinStep};
pub use look_up::LookUp;
pub use lower::Plan;
pub use node::{Formula, Key, Node, Op, Over, PassColumn, Scan, columns_of, label, type_of_expr};
pub use part::PlanPart;
pub use query::{Grouping, HeadOrder, Order, Query, Step};
pub use row_order::{RowOrder, then};
pub use shared::{Shared, SharedTable};
pub use union::Union;
pub use walk::{Matches, Walk, WalkWork};
pub use wider::{Cells, Wider};

pub use crate::scan::Source;
