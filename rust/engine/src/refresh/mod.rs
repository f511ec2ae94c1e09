//! Results that are brought up to date from new files alone.
//!
//! ```text
//! fingerprint, inputs   what has changed since the last refresh
//! intact                whether the result's own files have
//! program/              the plan as stages that go on from saved state
//! record                what a refresh leaves for the next: its inputs, and a few checkpoints
//! choose                current, increment, keys or full, and the reason
//! catch_up              from a checkpoint to the last file, and what to do about late rows
//! advance, outlets      one instalment of files through every stage
//! runner                running their queries, and keeping the files that those make
//! result                the folder, which is a clustered table with one commit for each refresh
//! ```
//!
//! All that is saved is a cache. Whatever can't be shown to be right from it is run in full.

mod advance;
mod catch_up;
mod choose;
mod fingerprint;
mod inputs;
mod intact;
mod late;
mod outlets;
mod program;
mod record;
mod result;
mod runner;

pub use result::{Refreshed, refresh};
