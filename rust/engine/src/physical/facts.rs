//! All that planning knows beyond the plan.

use serde::{Deserialize, Serialize};

use crate::base::{Assumption, Setback};
use crate::plan::{Key, Scan};

/// How a source's rows seem to stand in one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Arrangement {
    /// They form sorted runs.
    Runs {
        /// How many.
        count: usize,
        /// Whether a key has so many rows that sorting within it is no small matter.
        has_long_keys: bool,
        /// Whether a key has several rows, as far as can be told.
        keys_repeat: bool,
        /// The [ranks](crate::key::Point::rank) of the least and the greatest key, if they are known.
        extent: Option<(i64, i64)>,
    },
    /// They are in no useful order.
    Unsorted,
    /// A worker couldn't find its range of keys without reading them all.
    Unindexed,
}

/// A source whose [`Arrangement`] would settle a choice.
#[derive(Clone, Debug)]
pub struct Question {
    /// The source.
    pub scan: Scan,
    /// The columns that will be read.
    pub columns: Vec<String>,
    /// One of those.
    pub key: Key,
}

/// What is known of a plan's inputs, and what has been ruled out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    /// The answers so far. A key's column belongs to one source.
    pub arrangements: Vec<(Key, Arrangement)>,
    /// The assumptions that have failed.
    pub setbacks: Vec<Setback>,
    /// Whether a cluster runs the plan.
    pub has_workers: bool,
    /// Whether what reads the result gains by coded columns.
    pub result_takes_codes: bool,
    /// Whether to take only the plainest path, which sorts, so that the others can be compared
    /// with it.
    pub always_sorts: bool,
    /// With more rows than this, a table is worth reading twice to give each thread some. `None`
    /// if there is one thread.
    pub large_rows: Option<u64>,
}

impl Facts {
    /// How the source of this key is arranged, if it has been looked at.
    pub fn arrangement(&self, key: &Key) -> Option<Arrangement> {
        self.arrangements.iter().find(|(known, _)| known == key).map(|(_, it)| *it)
    }

    /// Whether the keys of one source seem to leave out much of the range of another's.
    pub fn covers_little(&self, key: &Key, other: &Key) -> bool {
        let extent = |key| match self.arrangement(key)? {
            Arrangement::Runs { extent, .. } => extent.map(|(a, b)| (a as f64, b as f64)),
            _ => None,
        };
        extent(key).zip(extent(other)).is_some_and(|(own, other)| {
            own.1.min(other.1) - own.0.max(other.0) < 0.75 * (other.1 - other.0)
        })
    }

    /// Whether an assumption of this step has failed.
    pub fn rules_out(&self, step: usize, assumption: Assumption) -> bool {
        self.setbacks.contains(&Setback { step, assumption })
    }
}
