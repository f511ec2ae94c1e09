//! Running a window from each key's state, with the keys shared out among the threads by hash.
//!
//! The threads take turns at two things. They read the next stretch of the input and deal its rows
//! into shares, and then each takes whole shares through their own tables, in input order.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::UInt32Array;

use super::attempt::{Attempt, Rows};
use super::keyed::Pass;
use super::row_wise::BatchWork;
use crate::base::{Assumption, Batch, Error, Part, Reservation, Result, Run, Stream};
use crate::expr::Expr;
use crate::key::{Keys, shares_of};
use crate::operate::{KeyStates, Tally};
use crate::physical::{Check, Stage};
use crate::plan::PassColumn;
use crate::store::{KeptRows, Store};

/// With this many shares, the tables of one are small enough to be found quickly in memory.
const LEAST_SHARES: usize = 32;
/// So many pieces of a share are worked on together.
const PIECES: usize = 32;
/// What a thread reads in one turn, at most.
const TURN_BYTES: usize = 64 << 20;
/// Once keys have this many rows each, the filter must be dropping three in four, or the sort that
/// follows would be most of the work anyway.
const SETTLED_ROWS: usize = 8;

/// A part of the input, and the rows of each share that have been read from it.
struct HashedPart {
    unread: Option<Stream>,
    shares: Vec<Vec<Batch>>,
    bytes: usize,
}

impl HashedPart {
    fn new(part: Part, shares: usize) -> Self {
        let unread = Some(crate::base::chain(vec![part]));
        Self { unread, shares: vec![Vec::new(); shares], bytes: 0 }
    }

    fn read(&mut self, groups: &[usize], tally: &Tally, run: &Run) -> Result<()> {
        while self.bytes == 0 || self.bytes < TURN_BYTES.min(run.working_bytes()) {
            let Some(batch) = self.unread.as_mut().and_then(Iterator::next).transpose()? else {
                self.unread = None;
                break;
            };
            let keys = Keys::of_columns(&batch, groups)?;
            tally.missing_keys.add(keys.count_missing(groups.len()));
            let (order, ends) = shares_of(&keys, self.shares.len());
            let (dealt, mut start) = (batch.take(&UInt32Array::from(order))?.compact(), 0);
            for (share, end) in self.shares.iter_mut().zip(ends) {
                share.extend((start < end).then(|| dealt.slice(start..end)));
                start = end;
            }
            self.bytes += dealt.footprint();
        }
        Ok(())
    }
}

/// The keys of one share.
struct Share {
    states: KeyStates,
    room: Option<Reservation>,
    rows: usize,
    passed: KeptRows,
}

/// What is done to every batch.
struct Steps {
    passes: Vec<Pass>,
    sieve: BatchWork,
    minds_ties: bool,
    tally: Arc<Tally>,
    store: Store,
    setback: Error,
}

impl Share {
    fn advance(&mut self, pieces: Vec<Batch>, steps: &Steps) -> Result<()> {
        let run = &steps.store.run;
        for pieces in pieces.chunks(PIECES) {
            run.check()?;
            let mut batch = Batch::concat(pieces)?;
            // Whether a tie matters is for the sort to say, which has both rows.
            let ties = self.states.enter(&batch)?.filter(|&ties| ties == 0 || !steps.minds_ties);
            steps.tally.ties.add(ties.ok_or_else(|| steps.setback.clone())?);
            let mut numbers = 0..;
            for pass in &steps.passes {
                match pass {
                    Pass::Row(make) => batch.columns.push(make(&batch)?),
                    Pass::Window(calls) => {
                        for (call, number) in calls.iter().zip(&mut numbers) {
                            let args = batch.select(&call.columns).columns;
                            batch.columns.push(self.states.result(number, &args, run)?);
                        }
                    }
                }
            }
            self.rows += batch.rows;
            self.passed.push(&(steps.sieve)(batch)?, &steps.store)?;
            self.room = None;
            self.room =
                Some(run.pool.reserve(self.states.bytes()).ok_or_else(|| steps.setback.clone())?);
        }
        Ok(())
    }
}

impl Attempt<'_> {
    pub fn key_states(
        &mut self,
        stage: &Stage,
        check: &Check,
        items: &[(String, PassColumn)],
        (conditions, minds_ties): (&[Expr], bool),
    ) -> Result<Rows> {
        let (input, run) = (&stage.inputs[0], self.run);
        let made: Vec<_> =
            input.columns.iter().chain(items.iter().map(|it| &it.0)).cloned().collect();
        let steps = Steps {
            passes: self.passes(input, items)?,
            sieve: self.sieve(&made, conditions, &stage.columns)?,
            minds_ties,
            tally: self.tally(stage.id),
            store: Store::new(run),
            setback: Error::setback(check.step, Assumption::StatesServe),
        };
        let groups = input.positions(check.keys[..check.groups].iter().map(|key| &key.column));
        let share = |_| {
            let states =
                check.key_states(input, items, self.types).ok_or_else(|| steps.setback.clone())?;
            Ok(Share { states, room: None, rows: 0, passed: KeptRows::default() })
        };
        let count = LEAST_SHARES.max(4 * run.settings.threads);
        let mut shares = (0..count).map(share).collect::<Result<Vec<_>>>()?;

        let (mut parts, mut reading) = (self.parts(input)?.into_iter(), VecDeque::new());
        loop {
            reading.extend(
                parts
                    .by_ref()
                    .take(run.settings.threads - reading.len())
                    .map(|it| HashedPart::new(it, count)),
            );
            if reading.is_empty() {
                break;
            }
            run.parallel(reading.iter_mut().collect(), |_, it| {
                it.read(&groups, &steps.tally, run)
            })?;
            // The rows of a later part wait for as long as an earlier one has any unread.
            let mut dealt = vec![Vec::new(); count];
            while let Some(first) = reading.front_mut() {
                dealt.iter_mut().zip(&mut first.shares).for_each(|(all, own)| all.append(own));
                first.bytes = 0;
                if first.unread.is_some() {
                    break;
                }
                reading.pop_front();
            }
            let turns = shares.iter_mut().zip(dealt).collect();
            run.parallel(turns, |_, (share, pieces)| share.advance(pieces, &steps))?;
            let total = |count: fn(&Share) -> usize| shares.iter().map(count).sum::<usize>();
            let (rows, is_going_on) = (total(|it| it.rows), parts.len() > 0);
            if is_going_on
                && rows > SETTLED_ROWS * total(|it| it.states.count())
                && rows < 4 * total(|it| it.passed.rows)
            {
                return Err(steps.setback);
            }
        }
        Ok(Rows::Parts(shares.into_iter().flat_map(|it| it.passed.parts(1, run)).collect()))
    }
}
