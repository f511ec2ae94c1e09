//! Questions from a run to the thread that started it. Engine threads never call R, so this is
//! how they have R do something, such as sending tasks to a cluster or evaluating `in_r()`.

use std::fmt;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use arrow_array::{LargeBinaryArray, StringViewArray};
use arrow_buffer::ScalarBuffer;
use serde_json::Value;

use super::{Batch, Error, Kind, Result, locked};

/// How often a thread that waits for an answer sees whether it should give up.
const PATIENCE: Duration = Duration::from_millis(20);

/// The values of one of R's bare vectors, mostly in chunks. Missing numbers are already R's own.
#[derive(Debug)]
pub enum RVector {
    /// Integers, logicals, or the codes of a factor.
    Integers(Vec<ScalarBuffer<i32>>),
    /// Doubles, or the bits of 64-bit integers.
    Doubles(Vec<ScalarBuffer<f64>>),
    /// Text with no NUL.
    Text(Vec<StringViewArray>),
    /// A list of raw vectors.
    Bytes(LargeBinaryArray),
}

/// Something for R to do.
pub struct RQuestion {
    /// Plain data.
    pub value: Value,
    /// Rows that R needs for it.
    pub vectors: Vec<RVector>,
}

/// What R made of a [`RQuestion`].
pub struct RAnswer {
    /// Plain data.
    pub value: Value,
    /// Any rows.
    pub rows: Vec<Batch>,
}

#[derive(Default)]
struct MailboxState {
    question: Option<RQuestion>,
    answer: Option<RAnswer>,
    /// Questions asked and answers given, so that one that comes late isn't taken for the next.
    asked: u64,
    answered: u64,
    is_closed: bool,
}

/// Holds one question, and then its answer. Threads that ask take turns.
#[derive(Default)]
pub struct Mailbox {
    turn: Mutex<()>,
    letters: Mutex<MailboxState>,
    changed: Condvar,
}

impl fmt::Debug for Mailbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Mailbox")
    }
}

impl Mailbox {
    fn letters(&self) -> MutexGuard<'_, MailboxState> {
        locked(&self.letters)
    }

    /// As [`Self::exchange`], for plain data alone.
    pub fn ask(&self, question: Value, check: impl Fn() -> Result<()>) -> Result<Value> {
        Ok(self.exchange(RQuestion { value: question, vectors: Vec::new() }, check)?.value)
    }

    /// Waits for the answer to a question, or until `check` fails.
    pub fn exchange(&self, question: RQuestion, check: impl Fn() -> Result<()>) -> Result<RAnswer> {
        let _turn = locked(&self.turn);
        let mut letters = self.letters();
        // A question that R has not yet taken is replaced, and so will have no answer.
        letters.asked += u64::from(letters.question.replace(question).is_none());
        self.changed.notify_all();
        loop {
            let is_ours = letters.answered == letters.asked;
            if let Some(answer) = letters.answer.take().filter(|_| is_ours) {
                return Ok(answer);
            }
            check()?;
            if letters.is_closed {
                let message = "R can't run `in_r()` while another package reads the rows.";
                return Err(Error::new(Kind::Unsupported, message).hint("Use `compute()` first."));
            }
            let woken = self.changed.wait_timeout(letters, PATIENCE);
            letters = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// The next question, if one is asked within `patience` and before the mailbox closes.
    pub fn next_question(&self, patience: Duration) -> Option<RQuestion> {
        let is_idle = |letters: &mut MailboxState| letters.question.is_none() && !letters.is_closed;
        let woken = self.changed.wait_timeout_while(self.letters(), patience, is_idle);
        woken.unwrap_or_else(PoisonError::into_inner).0.question.take()
    }

    /// Answers that question.
    pub fn answer(&self, answer: RAnswer) {
        let mut letters = self.letters();
        letters.answer = Some(answer);
        letters.answered += 1;
        self.changed.notify_all();
    }

    /// Tells that the request is over, so that no more questions will be answered.
    pub fn close(&self) {
        self.letters().is_closed = true;
        self.changed.notify_all();
    }
}
