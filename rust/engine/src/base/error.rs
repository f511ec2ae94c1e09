//! The one error type. R raises it as a condition of class `keyplyr_error_<kind>`.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use serde::{Deserialize, Serialize};

/// The result of anything that the engine does.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong. The names are public: they are the subclasses that R code catches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// An argument that makes no sense.
    Argument,
    /// A column that doesn't exist, or exists twice.
    Column,
    /// Types that can't be combined, or a function given the wrong type.
    Type,
    /// Something that keyplyr doesn't translate.
    Unsupported,
    /// The operating system refused: a missing file, a full disk.
    Io,
    /// A file that is damaged, encrypted or not of the format expected.
    Corrupt,
    /// Files of one table that disagree.
    Schema,
    /// A file that changed after the table was opened.
    Changed,
    /// Output that is already there.
    Exists,
    /// A value that would be changed or lost.
    Value,
    /// Rows that break a join's `relationship` or `unmatched`.
    Join,
    /// Input beyond a stated limit.
    Limit,
    /// Work that can't be done within the memory budget.
    Memory,
    /// A worker that can't do its task.
    Worker,
    /// Rows that are not in the order a strategy relied on.
    Order,
    /// The run was told to stop.
    Interrupted,
    /// A fault in keyplyr.
    Internal,
}

/// What a plan may take for granted, and finds out only as it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Assumption {
    /// The rows are in key order, as they seem to be.
    KeysInOrder,
    /// A key that is too long to hold is in order within itself.
    LongKeysInOrder,
    /// What a step means to hold fits in memory.
    FitsInMemory,
    /// A join's small left can be hashed in the place of its large right.
    LeftFits,
    /// The distinct values of each key fit in memory.
    DistinctValuesFit,
    /// A summary's keys repeat often enough for a hash table to leave fewer rows to sort.
    KeysRepeat,
    /// A window can be run from a state for each key: the rows of each come in its order, the
    /// states fit in memory, and the filter above it drops most rows.
    StatesServe,
}

/// An assumption that has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setback {
    /// The node of the plan that it was made for.
    pub step: usize,
    /// What was assumed.
    pub assumption: Assumption,
}

/// An error: what is wrong, where, and what to try. It never quotes a value from the data,
/// except through [`Run::quote`](super::Run::quote).
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The subclass.
    pub kind: Kind,
    /// One sentence that says what is wrong and where.
    pub message: String,
    /// Causes and ways out, a sentence each.
    pub hints: Vec<String>,
    /// The file at fault, for programs that catch the error.
    pub file: Option<String>,
    /// What the plan assumed wrongly, if another plan may succeed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setback: Option<Setback>,
}

impl Error {
    /// An error with no hints.
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hints: Vec::new(), file: None, setback: None }
    }

    /// The end of an attempt, which the user sees only if there is no other plan.
    pub fn setback(step: usize, assumption: Assumption) -> Self {
        let (kind, message) = match assumption {
            Assumption::KeysInOrder | Assumption::StatesServe => {
                (Kind::Order, "A key is out of order.")
            }
            Assumption::LongKeysInOrder => {
                (Kind::Order, "The rows of a long key are not in order.")
            }
            Assumption::FitsInMemory
            | Assumption::LeftFits
            | Assumption::DistinctValuesFit
            | Assumption::KeysRepeat => (Kind::Memory, "A step doesn't fit in memory."),
        };
        Self { setback: Some(Setback { step, assumption }), ..Self::new(kind, message) }
    }

    /// A broken invariant.
    pub fn internal(cause: impl Display) -> Self {
        Self::new(Kind::Internal, format!("keyplyr failed unexpectedly: {cause}"))
            .hint("This is a fault in keyplyr. Please report it, with the output of `explain()`.")
    }

    /// A refusal by the operating system to `action` ("read", "write to") a path.
    pub fn io(action: &str, path: &Path, cause: impl Display) -> Self {
        Self::new(Kind::Io, format!("Can't {action} '{}': {cause}.", path.display())).file(path)
    }

    /// Adds a cause or a way out.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    /// Records the file at fault.
    #[must_use]
    pub fn file(mut self, path: &Path) -> Self {
        self.file = Some(path.display().to_string());
        self
    }
}

/// Arrow's kernels fail only on arrays that the engine should never have built. Readers and
/// writers map their own errors, so as to name the file.
impl From<arrow_schema::ArrowError> for Error {
    fn from(cause: arrow_schema::ArrowError) -> Self {
        Self::internal(cause)
    }
}

/// Runs `work`, and turns a panic into an error.
pub fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        Err(Error::internal(text.unwrap_or("a panic with no message")))
    })
}
