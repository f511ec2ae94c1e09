//! Putting rows in key order: the three strategies, and the check that they are right.
//!
//! Every strategy is a set of runs, each sorted by key, that can be read for any range of keys:
//!
//! ```text
//! stream   one run: the files as they are         files.rs
//! merge    several runs, such as a file a month   files.rs, merge.rs
//! bucket   runs made by sorting, then spilled     sorter.rs, sorted_run.rs, merge.rs
//! ```
//!
//! A [`Ranged`] only claims an order. [`check_order`] checks the claim on every row, and sorts the
//! rows within each key where they need it.

mod check;
mod files;
mod in_memory;
mod keyed;
mod merge;
mod neighbours;
mod partition;
mod ranged;
mod sampled;
mod shared;
mod shares;
mod sorted_run;
mod sorter;
mod spans;

pub use check::{OrderCheck, check_order};
pub use files::FileRuns;
pub use in_memory::TableRuns;
pub use keyed::{KeyedBatch, KeyedStream, Marks, without_marks};
pub use merge::{MergeInput, merge, merge_checked, merge_ranges, ranges_that_fit};
pub use neighbours::{KeySample, Neighbours};
pub use partition::{
    Detail, KeySpan, Split, distinct_splits, exact_splits, find_splits, search_splits, splits_near,
};
pub use ranged::{KeyRange, Ranged};
pub use sampled::SampledRuns;
pub use shared::SharedRows;
pub use shares::{share_count, sort_in_shares};
pub use sorter::{Sorter, bucket, sorted_blocks};
pub use spans::{SplitCost, extents, has_statistics, index_spans, sample_keys, table_spans};

pub use crate::scan::LastRead;
