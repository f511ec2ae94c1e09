//! Kernels that walk forward with a value or two of state.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray, Int64Array};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, Buffer};
use serde::Serialize;
use serde::de::DeserializeOwned;
use smallvec::SmallVec;

use super::whole::at_ends;
use super::{Kernel, Setup, Transfer, ValueQueue};
use crate::base::Result;
use crate::key::{Bits, Keys, Point, changes};
use crate::operate::axis::{Axis, Distance};
use crate::operate::definition::{Arguments, Definition, Signature};
use crate::operate::folds::{Count, FromFold, WantedRows, restore, save};
use crate::operate::{Call, Form, Reach, Sensitivity, function};
use crate::order::Marks;
use crate::types::Type;

impl Definition for function::RowNumber {
    fn r_name(&self) -> &'static str {
        "row_number"
    }

    fn arity(&self) -> RangeInclusive<usize> {
        0..=0
    }

    fn result_type(&self, _: &Arguments) -> Result<Type> {
        Ok(Type::COUNT)
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::Rows
    }

    fn reach(&self) -> Reach {
        Reach::State
    }

    fn fold<B: FromFold>(&self, _: &Signature, builder: B) -> Option<B::Built> {
        Some(builder.build(Count))
    }

    fn kernel(&self, setup: &Setup) -> Result<Option<Box<dyn Kernel>>> {
        Ok((!setup.call.uses_states()).then(|| Box::new(RowNumber::default()) as _))
    }
}

impl Definition for function::IsNew {
    fn r_name(&self) -> &'static str {
        "changes"
    }

    fn arity(&self) -> RangeInclusive<usize> {
        0..=usize::MAX
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        args.if_comparable(Type::LOGICAL)
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::Arguments
    }

    fn reach(&self) -> Reach {
        Reach::Rows(1)
    }

    fn kernel(&self, _: &Setup) -> Result<Option<Box<dyn Kernel>>> {
        Ok(Some(Box::new(IsNew::default())))
    }
}

impl Definition for function::Washout {
    fn r_name(&self) -> &'static str {
        "washout"
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        Axis::new(&args.first(), false)?.check(self.gap).map(|()| Type::LOGICAL)
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::Rows
    }

    fn reach(&self) -> Reach {
        if self.since_any { Reach::Rows(1) } else { Reach::State }
    }

    fn kernel(&self, setup: &Setup) -> Result<Option<Box<dyn Kernel>>> {
        let axis = Axis::new(&setup.signature.args[0], false)?;
        Ok(Some(washout(axis, self.gap, self.since_any, setup.call)))
    }
}

impl Definition for function::OpensSpell {
    fn r_name(&self) -> &'static str {
        "spells"
    }

    fn arity(&self) -> RangeInclusive<usize> {
        2..=3
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        Axis::new(&args.first(), false)?.check(self.max_gap).map(|()| Type::LOGICAL)
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::Arguments
    }

    fn reach(&self) -> Reach {
        Reach::State
    }

    fn kernel(&self, setup: &Setup) -> Result<Option<Box<dyn Kernel>>> {
        let axis = Axis::new(&setup.signature.args[0], self.descending)?;
        Ok(Some(opens_spell(axis, self.max_gap, setup.call)))
    }
}

#[derive(Default)]
struct RowNumber {
    open_rows: usize,
}

impl Kernel for RowNumber {
    fn push(&mut self, _: &[ArrayRef], marks: &Marks, out: &mut ValueQueue) -> Result<()> {
        let mut numbers = Vec::with_capacity(marks.rows);
        for (rows, is_first) in marks.segments() {
            let before = if is_first { 0 } else { self.open_rows };
            numbers.extend((before + 1..before + 1 + rows.len()).map(|number| number as i64));
        }
        self.open_rows = marks.open_rows(self.open_rows);
        out.push(Arc::new(Int64Array::from(numbers)))
    }

    fn transfer(&mut self, state: &mut Transfer) -> Result<()> {
        state.value(&mut self.open_rows)
    }
}

#[derive(Default)]
struct IsNew {
    previous: Option<SmallVec<[Point; 2]>>,
}

impl Kernel for IsNew {
    fn push(&mut self, args: &[ArrayRef], marks: &Marks, out: &mut ValueQueue) -> Result<()> {
        let keys = Keys::of_groups(args, marks.rows)?;
        let mut new = Bits::none(marks.rows);
        keys.columns.iter().for_each(|column| new.merge(&changes(column, &new), |a, b| a | b));
        marks.starts.iter().for_each(|&row| new.insert(row as usize));
        let values = |row| keys.columns.iter().map(|column| column.point(row)).collect();
        if self.previous.replace(values(marks.rows - 1)) != Some(values(0)) {
            new.insert(0);
        }
        let words: Buffer = new.0.into_iter().map(u64::to_le).collect();
        out.push(Arc::new(BooleanArray::new(BooleanBuffer::new(words, 0, marks.rows), None)))
    }

    fn transfer(&mut self, state: &mut Transfer) -> Result<()> {
        state.value(&mut self.previous)
    }
}

/// A kernel that gives a flag for each row. `prepare` readies a batch, and `decide` gets the
/// state, that batch, the row, and whether the row is its key's first. A row that brings a
/// state gets no flag.
struct Flagger<S, P, D> {
    state: S,
    prepare: P,
    decide: D,
    takes_states: bool,
    gives: Form,
}

impl<S, P, D> Flagger<S, P, D> {
    fn boxed(call: &Call, state: S, prepare: P, decide: D) -> Box<Self> {
        let (takes_states, gives) = (call.states.is_some(), call.gives);
        Box::new(Self { state, prepare, decide, takes_states, gives })
    }
}

impl<S, I, P, D> Kernel for Flagger<S, P, D>
where
    S: Copy + Send + Serialize + DeserializeOwned,
    P: Fn(&[ArrayRef]) -> Result<I> + Send,
    D: Fn(&mut S, &I, usize, bool) -> bool + Send,
{
    fn push(&mut self, args: &[ArrayRef], marks: &Marks, out: &mut ValueQueue) -> Result<()> {
        let (args, states) = args.split_at(args.len() - usize::from(self.takes_states));
        let saved = states.first().map(restore).transpose()?.unwrap_or_default();
        let input = (self.prepare)(args)?;
        let (mut flags, mut states) = (BooleanBufferBuilder::new(marks.rows), Vec::new());
        let is_plain = !self.takes_states && self.gives == Form::Values;
        for (rows, is_first) in marks.segments() {
            let start = rows.start;
            let decide =
                |state: &mut S, row| (self.decide)(state, &input, row, is_first && row == start);
            if is_plain {
                rows.for_each(|row| flags.append(decide(&mut self.state, row)));
                continue;
            }
            for row in rows {
                let saved = saved.get(row).copied().flatten();
                self.state = saved.unwrap_or(self.state);
                flags.append(saved.is_none() && decide(&mut self.state, row));
            }
            states.push(self.state);
        }
        out.push(match self.gives {
            Form::Values => Arc::new(BooleanArray::new(flags.finish(), None)),
            Form::States => at_ends(&save(states.into_iter())?, marks)?,
        })
    }

    fn transfer(&mut self, state: &mut Transfer) -> Result<()> {
        state.value(&mut self.state)
    }
}

fn at(positions: &Int64Array, row: usize) -> Option<i64> {
    positions.is_valid(row).then(|| positions.value(row))
}

/// A row with no time is kept only if it is its key's first.
fn washout(axis: Axis, gap: Distance, since_any: bool, call: &Call) -> Box<dyn Kernel> {
    let next_after = axis.at_least(gap);
    let decide = move |due: &mut Option<i64>, times: &Int64Array, row, is_first| {
        let time = at(times, row);
        let is_kept = is_first || time.zip(*due).is_some_and(|(time, due)| time >= due);
        if is_kept || since_any {
            *due = time.map(&next_after);
        }
        is_kept
    };
    Flagger::boxed(call, None, move |args: &[ArrayRef]| axis.positions(&args[0]), decide)
}

/// A row with no end ends where it starts. Rows with no start, which come last, have no gap
/// among themselves, and are beyond any finite gap from the rest.
fn opens_spell(axis: Axis, max_gap: Distance, call: &Call) -> Box<dyn Kernel> {
    type Input = (Int64Array, Int64Array, Option<WantedRows>);
    let reach_of = axis.at_most(max_gap);
    let decide = move |reach: &mut i64, (starts, ends, forced): &Input, row, is_first| {
        let start = at(starts, row).unwrap_or(i64::MAX);
        let opens = is_first || forced.as_ref().is_some_and(|it| it.has(row)) || start > *reach;
        let end =
            at(starts, row).map_or(i64::MAX, |start| reach_of(at(ends, row).unwrap_or(start)));
        *reach = if opens { end } else { end.max(*reach) };
        opens
    };
    let prepare = move |args: &[ArrayRef]| {
        Ok((
            axis.positions(&args[0])?,
            axis.positions(&args[1])?,
            args.get(2).map(|it| WantedRows::new(Some(it))),
        ))
    };
    Flagger::boxed(call, i64::MIN, prepare, decide)
}
