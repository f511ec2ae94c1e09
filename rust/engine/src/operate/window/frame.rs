//! A frame that slides along a key, in rows or along an axis.
//!
//! Where the aggregate allows, rows at one position make one entry, so the state follows the
//! distinct positions in the frame and not its rows. A position is answered once a row beyond its
//! frame has been seen:
//!
//! ```text
//! positions   1   2   4   7   8  | 12 arrives      frame: -3 to +1
//!             gone   [ in frame ]
//!                             ^ answered now
//! ```

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_select::nullif::nullif;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::paged::Paged;
use super::{Kernel, Transfer, ValueQueue};
use crate::base::{Result, Run};
use crate::operate::folds::ShortFrames;
use crate::operate::{Axis, Frame};
use crate::order::Marks;

/// What is in a frame: entries join at one end and leave from the other.
pub trait Contents: Send + 'static {
    /// A row, or the rows at one position.
    type Entry: Default + Send + Serialize + DeserializeOwned;
    /// A batch's arguments, ready to read.
    type Input;
    /// The answer for one position.
    type Answer: Send;

    /// Whether an entry can take any number of rows without growing.
    const MERGES_ROWS: bool = false;

    fn read(&self, args: &[ArrayRef]) -> Result<Self::Input>;
    fn add(&self, entry: &mut Self::Entry, input: &Self::Input, row: usize);
    fn admit(&mut self, entry: Self::Entry) -> Result<()>;
    /// Removes the oldest entry.
    fn evict(&mut self) -> Result<()>;
    fn clear(&mut self);
    fn answer(&mut self) -> Result<Self::Answer>;
    fn column(&self, answers: &[Self::Answer], run: &Run) -> Result<ArrayRef>;
    /// Saves or restores the contents.
    fn transfer(&mut self, state: &mut Transfer) -> Result<()>;

    /// The answers for these frames, whatever is in this one, if that is quicker than sliding.
    fn answer_directly(
        &self,
        _: &Self::Input,
        _: &ShortFrames,
        _: &Run,
    ) -> Option<Result<ArrayRef>> {
        None
    }
}

/// The kernel that slides a frame with these contents along each key.
pub fn kernel<C>(contents: C, frame: Frame, axis: &Axis, run: &Arc<Run>) -> Box<dyn Kernel>
where
    C: Contents,
{
    Box::new(Sliding {
        contents,
        frame,
        evicts: !frame.is_from_start(),
        axis: axis.clone(),
        first_of: axis.at_least(frame.from),
        last_of: axis.at_most(frame.to),
        ahead: Paged::new(run),
        inside: Paged::new(run),
        unanswered: Paged::new(run),
        reached: (i64::MIN, i64::MIN),
        key_rows: 0,
        answers: Vec::new(),
        repeats: Vec::new(),
        unplaced: Vec::new(),
        run: run.clone(),
    })
}

struct Sliding<C: Contents, A, B> {
    contents: C,
    frame: Frame,
    evicts: bool,
    axis: Axis,
    first_of: A,
    last_of: B,
    /// Entries that no frame has reached yet, each with its position.
    ahead: Paged<(i64, C::Entry)>,
    /// The position of each entry that will have to leave the frame.
    inside: Paged<i64>,
    /// Positions, each with its number of rows.
    unanswered: Paged<(i64, usize)>,
    /// The ends of the last frame that was answered.
    reached: (i64, i64),
    key_rows: i64,
    answers: Vec<C::Answer>,
    repeats: Vec<usize>,
    /// The answers that belong to rows with no position, and are NA.
    unplaced: Vec<usize>,
    run: Arc<Run>,
}

impl<C: Contents, A: Fn(i64) -> i64, B: Fn(i64) -> i64> Sliding<C, A, B> {
    /// Answers each position whose frame ends before `next`, or all if the key has ended.
    #[inline]
    fn answer_before(&mut self, next: Option<i64>, out: &mut ValueQueue) -> Result<()> {
        while let Some(&(position, rows)) = self.unanswered.front() {
            let last = (self.last_of)(position);
            if next.is_some_and(|next| next <= last) {
                break;
            }
            self.slide_to((self.first_of)(position), last)?;
            self.unanswered.pop_front()?;
            self.answers.push(self.contents.answer()?);
            self.repeats.push(rows);
            if self.answers.len() > self.run.settings.batch_rows {
                self.flush(out)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn slide_to(&mut self, first: i64, last: i64) -> Result<()> {
        if first < self.reached.0 || last < self.reached.1 {
            let message = "Where the clock went back, a frame in periods stood still instead.";
            self.run.report.warn("clock", message);
        }
        self.reached = (first, last);
        while self.ahead.front().is_some_and(|entry| entry.0 <= last) {
            let Some((position, entry)) = self.ahead.pop_front()? else { break };
            self.contents.admit(entry)?;
            if self.evicts {
                self.inside.push_back(position)?;
            }
        }
        while self.inside.front().is_some_and(|&position| position < first) {
            self.inside.pop_front()?;
            self.contents.evict()?;
        }
        Ok(())
    }

    fn end_key(&mut self, out: &mut ValueQueue) -> Result<()> {
        self.answer_before(None, out)?;
        self.ahead.clear();
        self.inside.clear();
        self.contents.clear();
        (self.reached, self.key_rows) = ((i64::MIN, i64::MIN), 0);
        Ok(())
    }

    #[inline]
    fn add_row(
        &mut self,
        at: i64,
        input: &C::Input,
        row: usize,
        out: &mut ValueQueue,
    ) -> Result<()> {
        match self.unanswered.back_mut() {
            Some((last, rows)) if *last == at => *rows += 1,
            _ => {
                self.answer_before(Some(at), out)?;
                self.unanswered.push_back((at, 1))?;
            }
        }
        if let Some((_, entry)) = self.ahead.back_mut().filter(|it| C::MERGES_ROWS && it.0 == at) {
            self.contents.add(entry, input, row);
            return Ok(());
        }
        let mut entry = C::Entry::default();
        self.contents.add(&mut entry, input, row);
        self.ahead.push_back((at, entry))
    }

    /// Answers the keys that start and end in this batch without sliding, if the contents can.
    fn answer_keys(&self, input: &C::Input, marks: &Marks) -> Option<Result<ArrayRef>> {
        let (from, to) = (self.frame.from.length(), self.frame.to.length());
        let frames = ShortFrames { edges: &marks.starts, from: from as isize, to: to as isize };
        let is_bounded = self.frame.descending.is_none() && (to - from).is_finite();
        (is_bounded && marks.starts.len() > 1)
            .then(|| self.contents.answer_directly(input, &frames, &self.run))?
    }

    fn flush(&mut self, out: &mut ValueQueue) -> Result<()> {
        self.run.check()?;
        let mut column = self.contents.column(&self.answers, &self.run)?;
        if !self.unplaced.is_empty() {
            let mut hidden = vec![false; column.len()];
            self.unplaced.drain(..).for_each(|at| hidden[at] = true);
            column = nullif(&column, &BooleanArray::from(hidden))?;
        }
        self.answers.clear();
        out.push_repeated(column, std::mem::take(&mut self.repeats))
    }
}

impl<C, A, B> Kernel for Sliding<C, A, B>
where
    C: Contents,
    A: Fn(i64) -> i64 + Send,
    B: Fn(i64) -> i64 + Send,
{
    fn push(&mut self, args: &[ArrayRef], marks: &Marks, out: &mut ValueQueue) -> Result<()> {
        let (positions, args) = match args.split_last().filter(|_| self.frame.descending.is_some())
        {
            Some((axis, args)) => (Some(self.axis.positions(axis)?), args),
            None => (None, args),
        };
        let input = self.contents.read(args)?;
        let mut whole_keys = self.answer_keys(&input, marks).transpose()?;
        let skipped = if whole_keys.is_some() { marks.starts.len() - 1 } else { 0 };
        let started = marks.started().skip(skipped).map(|rows| (rows, true));
        for (rows, is_first) in [(marks.continued(), false)].into_iter().chain(started) {
            if is_first {
                self.end_key(out)?;
            }
            if let Some(answers) = whole_keys.take_if(|_| is_first) {
                self.flush(out)?;
                out.push(answers)?;
            }
            for row in rows {
                match &positions {
                    None => self.add_row(self.key_rows, &input, row, out)?,
                    Some(at) if at.is_valid(row) => {
                        self.add_row(at.value(row), &input, row, out)?
                    }
                    // These rows are together at one end of the key.
                    Some(_) => {
                        self.end_key(out)?;
                        self.unplaced.push(self.answers.len());
                        self.answers.push(self.contents.answer()?);
                        self.repeats.push(1);
                    }
                }
                self.key_rows += 1;
            }
        }
        self.flush(out)
    }

    fn finish(&mut self, out: &mut ValueQueue) -> Result<()> {
        self.end_key(out)?;
        self.flush(out)
    }

    fn transfer(&mut self, state: &mut Transfer) -> Result<()> {
        self.contents.transfer(state)?;
        self.ahead.transfer(state)?;
        self.inside.transfer(state)?;
        self.unanswered.transfer(state)?;
        state.value(&mut self.reached)?;
        state.value(&mut self.key_rows)
    }
}
