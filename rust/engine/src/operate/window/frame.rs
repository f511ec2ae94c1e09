//! A frame that slides along a key, in rows or along an axis.
//!
//! Rows at one position make one entry, so the state follows the distinct positions in the frame
//! and not its rows. A position is answered once a row beyond its frame has been seen:
//!
//! ```text
//! positions   1   2   4   7   8  | 12 arrives      frame: -3 to +1
//!             gone   [ in frame ]
//!                             ^ answered now
//! ```

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_select::nullif::nullif;

use super::{Kernel, Values};
use crate::base::{Error, Kind, Result, Run};
use crate::operate::folds::ShortFrames;
use crate::operate::{Axis, Frame};
use crate::order::Marks;

/// The contents of a frame: entries join at one end and leave from the other.
pub trait Queue: Send + 'static {
    /// The rows at one position.
    type Entry: Default + Send;
    /// A batch's arguments, ready to read.
    type Input;
    /// The answer for one position.
    type Answer: Send;

    fn read(&self, args: &[ArrayRef], rows: usize) -> Result<Self::Input>;
    fn add(&self, entry: &mut Self::Entry, input: &Self::Input, row: usize);
    fn admit(&mut self, entry: Self::Entry);
    /// Removes the oldest entry.
    fn evict(&mut self);
    fn clear(&mut self);
    fn answer(&self) -> Self::Answer;
    fn column(&self, answers: &[Self::Answer], run: &Run) -> Result<ArrayRef>;

    /// The answers for these frames, whatever the queue holds, if that is quicker than sliding.
    fn answer_directly(
        &self,
        _: &Self::Input,
        _: &ShortFrames,
        _: &Run,
    ) -> Option<Result<ArrayRef>> {
        None
    }

    /// The memory that each row holds until it leaves the frame, beyond its entry.
    fn row_bytes(&self) -> usize {
        0
    }
}

/// The kernel that slides `queue` along each key.
pub fn kernel<Q: Queue>(queue: Q, frame: Frame, axis: &Axis, run: &Arc<Run>) -> Box<dyn Kernel> {
    Box::new(Sliding {
        queue,
        frame,
        axis: axis.clone(),
        first_of: axis.at_least(frame.from.0),
        last_of: axis.at_most(frame.to.0),
        ahead: VecDeque::new(),
        inside: VecDeque::new(),
        unanswered: VecDeque::new(),
        held_rows: 0,
        key_rows: 0,
        answers: Vec::new(),
        repeats: Vec::new(),
        unplaced: Vec::new(),
        run: run.clone(),
    })
}

struct Sliding<Q: Queue, A, B> {
    queue: Q,
    frame: Frame,
    axis: Axis,
    first_of: A,
    last_of: B,
    /// Entries that no frame has reached yet, each with its position and rows.
    ahead: VecDeque<(i64, usize, Q::Entry)>,
    /// The position and rows of each entry that will have to leave the queue.
    inside: VecDeque<(i64, usize)>,
    unanswered: VecDeque<(i64, usize)>,
    held_rows: usize,
    key_rows: i64,
    answers: Vec<Q::Answer>,
    repeats: Vec<usize>,
    /// The answers that belong to rows with no position, and are NA.
    unplaced: Vec<usize>,
    run: Arc<Run>,
}

impl<Q: Queue, A: Fn(i64) -> i64, B: Fn(i64) -> i64> Sliding<Q, A, B> {
    /// Answers each position whose frame ends before `next`, or all if the key has ended.
    #[inline]
    fn answer_before(&mut self, next: Option<i64>) {
        while let Some(&(position, rows)) = self.unanswered.front() {
            let (first, last) = ((self.first_of)(position), (self.last_of)(position));
            if next.is_some_and(|next| next <= last) {
                break;
            }
            while self.ahead.front().is_some_and(|entry| entry.0 <= last) {
                let Some((position, rows, entry)) = self.ahead.pop_front() else { break };
                self.queue.admit(entry);
                self.inside.extend(self.frame.from.0.is_finite().then_some((position, rows)));
            }
            while let Some(&(_, rows)) = self.inside.front().filter(|entry| entry.0 < first) {
                self.inside.pop_front();
                self.queue.evict();
                self.held_rows -= rows;
            }
            self.unanswered.pop_front();
            self.answers.push(self.queue.answer());
            self.repeats.push(rows);
        }
    }

    fn end_key(&mut self) {
        self.answer_before(None);
        self.ahead.clear();
        self.inside.clear();
        self.queue.clear();
        (self.held_rows, self.key_rows) = (0, 0);
    }

    #[inline]
    fn add_row(&mut self, position: i64, input: &Q::Input, row: usize) {
        if self.ahead.back().is_none_or(|entry| entry.0 != position) {
            self.answer_before(Some(position));
            self.ahead.push_back((position, 0, Q::Entry::default()));
        }
        if let Some((_, rows, entry)) = self.ahead.back_mut() {
            self.queue.add(entry, input, row);
            *rows += 1;
        }
        match self.unanswered.back_mut() {
            Some((last, rows)) if *last == position => *rows += 1,
            _ => self.unanswered.push_back((position, 1)),
        }
        self.held_rows += 1;
    }

    /// Answers the keys that start and end in this batch without sliding, if the queue can.
    fn answer_keys(&self, input: &Q::Input, marks: &Marks) -> Option<Result<ArrayRef>> {
        let Frame { from, to, descending: None } = self.frame else { return None };
        let frames = ShortFrames { edges: &marks.starts, from: from.0 as isize, to: to.0 as isize };
        let is_bounded = (to.0 - from.0).is_finite() && marks.starts.len() > 1;
        is_bounded.then(|| self.queue.answer_directly(input, &frames, &self.run))?
    }

    fn flush(&mut self, out: &mut Values) -> Result<()> {
        let mut column = self.queue.column(&self.answers, &self.run)?;
        if !self.unplaced.is_empty() {
            let mut hidden = vec![false; column.len()];
            self.unplaced.drain(..).for_each(|at| hidden[at] = true);
            column = nullif(&column, &BooleanArray::from(hidden))?;
        }
        self.answers.clear();
        out.push_repeated(column, std::mem::take(&mut self.repeats));
        Ok(())
    }

    fn check_size(&self) -> Result<()> {
        let entries = (self.ahead.len() + self.inside.len()) * (2 * size_of::<Q::Entry>() + 48);
        let settings = &self.run.settings;
        if entries + self.held_rows * self.queue.row_bytes()
            > settings.memory / settings.threads / 4
        {
            let error =
                Error::new(Kind::Memory, "One window frame holds more rows than fit in memory.");
            return Err(error.hint("Use a narrower frame, or raise `options(keyplyr.memory = )`."));
        }
        Ok(())
    }
}

impl<Q, A, B> Kernel for Sliding<Q, A, B>
where
    Q: Queue,
    A: Fn(i64) -> i64 + Send,
    B: Fn(i64) -> i64 + Send,
{
    fn push(&mut self, args: &[ArrayRef], marks: &Marks, out: &mut Values) -> Result<()> {
        let (positions, args) = match args.split_last().filter(|_| self.frame.descending.is_some())
        {
            Some((axis, args)) => (Some(self.axis.positions(axis)?), args),
            None => (None, args),
        };
        let input = self.queue.read(args, marks.rows)?;
        let mut whole_keys = self.answer_keys(&input, marks).transpose()?;
        let skipped = if whole_keys.is_some() { marks.starts.len() - 1 } else { 0 };
        let started = marks.started().skip(skipped).map(|rows| (rows, true));
        for (rows, is_first) in [(marks.continued(), false)].into_iter().chain(started) {
            if is_first {
                self.end_key();
            }
            if let Some(answers) = whole_keys.take_if(|_| is_first) {
                self.flush(out)?;
                out.push(answers);
            }
            for row in rows {
                match &positions {
                    None => self.add_row(self.key_rows, &input, row),
                    Some(at) if at.is_valid(row) => self.add_row(at.value(row), &input, row),
                    // These rows are together at one end of the key.
                    Some(_) => {
                        self.end_key();
                        self.unplaced.push(self.answers.len());
                        self.answers.push(self.queue.answer());
                        self.repeats.push(1);
                    }
                }
                self.key_rows += 1;
            }
        }
        self.check_size()?;
        self.flush(out)
    }

    fn finish(&mut self, out: &mut Values) -> Result<()> {
        self.end_key();
        self.flush(out)
    }
}
