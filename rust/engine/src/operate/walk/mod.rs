//! Walks along the keys of one table or two, for work on intervals that a join would do by pairs.
//!
//! ```text
//! whole_keys.rs   a table as stretches of whole keys, or one key in blocks if it is too long
//! pairing.rs      the left's rows, each with the stretch that holds its key
//! index.rs        which of a key's rows lie within bounds
//! ranges.rs       any aggregate over ranges of rows, from its fold
//! summaries.rs    `summarise_join()`
//! split.rs        `split_join()`
//! overlay.rs      `overlay_intervals()`
//! ```

mod index;
mod overlay;
mod pairing;
mod ranges;
mod split;
mod summaries;
mod whole_keys;

pub use overlay::Overlay;
pub use pairing::Paired;
pub use split::Splitting;
pub use summaries::{Limit, Search, summarise_matches};
