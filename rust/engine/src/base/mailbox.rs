//! Questions from a run to the thread that started it. Engine threads never call R, so this is
//! how they have R do something, such as sending tasks to a cluster.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value;

use super::Result;

/// How often a thread that waits for an answer sees whether it should give up.
const PATIENCE: Duration = Duration::from_millis(20);

#[derive(Debug, Default)]
struct Letters {
    question: Option<Value>,
    answer: Option<Value>,
}

/// Holds one question, and then its answer.
#[derive(Debug, Default)]
pub struct Mailbox {
    letters: Mutex<Letters>,
    answered: Condvar,
}

impl Mailbox {
    fn letters(&self) -> MutexGuard<'_, Letters> {
        self.letters.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for the answer to a question, or until `check` fails.
    pub fn ask(&self, question: Value, check: impl Fn() -> Result<()>) -> Result<Value> {
        let mut letters = self.letters();
        letters.question = Some(question);
        loop {
            if let Some(answer) = letters.answer.take() {
                return Ok(answer);
            }
            check()?;
            let woken = self.answered.wait_timeout(letters, PATIENCE);
            letters = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// The question that has been asked since the last call, if any.
    pub fn take_question(&self) -> Option<Value> {
        self.letters().question.take()
    }

    /// Answers that question.
    pub fn answer(&self, answer: Value) {
        self.letters().answer = Some(answer);
        self.answered.notify_all();
    }
}
