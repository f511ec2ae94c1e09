//! What a run has to tell: its counts, and its messages and warnings.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use super::locked;

/// A count that any thread may add to.
#[derive(Debug, Default, Serialize)]
pub struct Counter(AtomicU64);

impl Counter {
    /// Adds to the count.
    pub fn add(&self, amount: usize) {
        self.0.fetch_add(amount as u64, Relaxed);
    }

    /// The count so far.
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    /// Replaces the count.
    pub fn set(&self, count: u64) {
        self.0.store(count, Relaxed);
    }
}

/// How R signals a [`Notice`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// As a `keyplyr_message_<class>`.
    Message,
    /// As a `keyplyr_warning_<class>`.
    Warning,
}

/// Something that the user should hear, once, when the run has succeeded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    /// Message or warning.
    pub severity: Severity,
    /// The end of the condition's class.
    pub class: String,
    /// The headline, then any hints.
    pub lines: Vec<String>,
}

/// The counts and notices of a run.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// Rows taken from sources.
    pub rows_read: Counter,
    /// Rows that the sources opened so far are expected to give, for the progress bar.
    pub rows_expected: Counter,
    /// Rows in the result.
    pub rows_out: Counter,
    /// Row groups that were read, whole or in part.
    pub row_groups_read: Counter,
    /// Row groups that statistics ruled out.
    pub row_groups_skipped: Counter,
    /// Bytes written to the temporary folder.
    pub bytes_spilled: Counter,
    /// Rows that tie with the row before them on key and window order.
    pub ties: Counter,
    /// Rows with a missing value in their key.
    pub missing_keys: Counter,
    notices: Mutex<Vec<Notice>>,
}

impl Report {
    /// Records a notice, unless the same one is already there.
    pub fn notify(&self, severity: Severity, class: impl Into<String>, lines: Vec<String>) {
        let notice = Notice { severity, class: class.into(), lines };
        let mut notices = locked(&self.notices);
        if !notices.contains(&notice) {
            notices.push(notice);
        }
    }

    /// Records a warning of one line.
    pub fn warn(&self, class: &'static str, message: impl Into<String>) {
        self.notify(Severity::Warning, class, vec![message.into()]);
    }

    /// The notices so far.
    pub fn notices(&self) -> Vec<Notice> {
        locked(&self.notices).clone()
    }

    /// Forgets the counts and warnings of an attempt whose output was discarded.
    pub fn restart(&self) {
        for counter in [
            &self.rows_read,
            &self.rows_expected,
            &self.rows_out,
            &self.row_groups_read,
            &self.row_groups_skipped,
            &self.ties,
            &self.missing_keys,
        ] {
            counter.set(0);
        }
        let mut notices = locked(&self.notices);
        notices.retain(|notice| notice.severity == Severity::Message);
    }
}
