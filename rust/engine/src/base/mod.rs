//! What every stage shares: errors, batches, and the state of a run.

mod batch;
mod codes;
mod error;
mod machine;
mod mailbox;
mod memory;
mod profile;
mod real;
mod report;
mod run;
mod scratch;
mod vector;

pub use batch::{
    ARRAY_OVERHEAD, Batch, Part, Stream, StreamWork, array_bytes, chain, compact_array,
    concat_arrays, flatten, no_rows, non_empty, stream_from,
};
pub use codes::{
    Coded, as_coded, bare_codes, can_code, coded, flat, is_fit_dictionary, is_same_dictionary,
    with_missing_as, with_more_nulls,
};
pub use error::{Assumption, Error, Kind, Result, Setback, catch_panic};
pub use machine::Machine;
pub use mailbox::{Mailbox, RAnswer, RQuestion, RVector};
pub use memory::{CountingAllocator, Pool, Reservation, in_huge_pages};
pub use profile::{HeldBytes, SharedTime, StageCost};
pub use real::Real;
pub use report::{Counter, Notice, Report, Severity};
pub use run::{Run, Settings, Workers, locked};
pub use scratch::{PrivateDir, TABLE_RECORDS, append_at, read_exact_at, write_all_at};
pub use scratch::{close_to_strangers, copy_access, make_private, pass_on_access, share_lock};
pub use vector::{bits_where, bits_where_differ, look_ahead, prefetch, prefetch_at, vectorised};
