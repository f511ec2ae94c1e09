//! A count of distinct values that holds each group's values as numbers, which takes no sort.
//!
//! Values are numbered once for all the groups. A group's numbers are then brought together, and a
//! stamp on each value tells whether this group has had it.

use std::sync::Arc;

use arrow_array::builder::BinaryViewBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Int64Array, UInt32Array};
use arrow_buffer::Buffer;

use super::accumulator::{Accumulator, Membership};
use super::{Aggregate, Form, Takes};
use crate::base::{Batch, Error, Result, Run, look_ahead};
use crate::key::{ABSENT, KeyIndex, Keys};
use crate::operate::folds::WantedRows;

/// So many of the latest pairs are remembered, and a row that repeats one is not held at all.
const RECENT_PAIRS: usize = 1 << 13;
/// Fewer pairs than this are not worth ridding of repeats before the end.
const LEAST_SIFTED: usize = 1 << 20;

/// A state is a group's distinct values, each as [`Keys::write`] has it and behind its length.
pub(super) struct DistinctValues {
    takes: Takes,
    gives: Form,
    index: KeyIndex,
    /// The values in the order of their numbers: rows of the arguments, or entries of states.
    values: Vec<Batch>,
    value_bytes: usize,
    /// Groups and the numbers of their values, which may repeat.
    pairs: Vec<(u32, u32)>,
    recent: Vec<(u32, u32)>,
    groups: usize,
    /// How many pairs may be held before repeats are dropped.
    most_pairs: usize,
}

fn put_length(mut length: usize, out: &mut Vec<u8>) {
    while length >= 255 {
        out.push(255);
        length -= 255;
    }
    out.push(length as u8);
}

/// The values in some states, and the row that each is from.
fn entries(states: &ArrayRef) -> (Batch, Vec<u32>) {
    let (mut values, mut rows) = (BinaryViewBuilder::new(), Vec::new());
    for (row, mut state) in (0..).zip(states.as_binary_view().iter().flatten()) {
        while let Some(last) = state.iter().position(|&byte| byte < 255) {
            let (value, rest) = state[last + 1..].split_at(255 * last + usize::from(state[last]));
            values.append_value(value);
            rows.push(row);
            state = rest;
        }
    }
    (Batch::new(vec![Arc::new(values.finish())], rows.len()), rows)
}

impl DistinctValues {
    pub fn new(&Aggregate { takes, gives, .. }: &Aggregate) -> Self {
        let (index, values, value_bytes, pairs, recent, groups) = Default::default();
        Self {
            takes,
            gives,
            index,
            values,
            value_bytes,
            pairs,
            recent,
            groups,
            most_pairs: LEAST_SIFTED,
        }
    }

    /// Adds each row of `values` to its group, unless that is [`ABSENT`].
    fn hold(&mut self, values: &Batch, groups: &[u32]) -> Result<()> {
        let (numbers, new) = self.index.insert(&Keys::of_groups(&values.columns, values.rows)?);
        if !new.is_empty() {
            let new = values.take(&new.into())?.compact();
            self.value_bytes += new.footprint();
            self.values.push(new);
        }
        self.recent.resize(RECENT_PAIRS, (ABSENT, 0));
        let mut held = self.pairs.len();
        self.pairs.resize(held + values.rows, (0, 0));
        let (pairs, recent) = (&mut self.pairs[..], &mut self.recent[..RECENT_PAIRS]);
        for pair in groups.iter().copied().zip(numbers) {
            let place = pair.0.wrapping_mul(0x9E37_79B9).rotate_left(13).wrapping_add(pair.1);
            let before = std::mem::replace(&mut recent[place as usize % RECENT_PAIRS], pair);
            pairs[held] = pair;
            held += usize::from((before.0 != pair.0) | (before.1 != pair.1))
                & usize::from(pair.0 != ABSENT);
        }
        self.pairs.truncate(held);
        if held > self.most_pairs {
            let (numbers, ends) = self.take_sets();
            let mut start = 0;
            for (group, end) in (0..).zip(ends) {
                let own = &numbers[std::mem::replace(&mut start, end)..end];
                self.pairs.extend(own.iter().map(|&number| (group, number)));
            }
            let growth = if 2 * self.pairs.len() > held { 8 } else { 3 };
            self.most_pairs = LEAST_SIFTED.max(growth * self.pairs.len());
        }
        Ok(())
    }

    /// Takes the pairs, as each group's distinct numbers in turn and where each group's end.
    fn take_sets(&mut self) -> (Vec<u32>, Vec<usize>) {
        let mut ends = vec![0; self.groups];
        self.pairs.iter().for_each(|pair| ends[pair.0 as usize] += 1);
        let mut total = 0;
        ends.iter_mut().for_each(|end| total += std::mem::replace(end, total));
        let mut numbers = vec![0; total];
        for (group, number) in self.pairs.drain(..) {
            numbers[ends[group as usize]] = number;
            ends[group as usize] += 1;
        }
        let (mut stamps, mut start, mut kept) = (vec![ABSENT; self.index.count()], 0, 0);
        for (group, end) in (0..).zip(&mut ends) {
            for at in std::mem::replace(&mut start, *end)..*end {
                look_ahead(&stamps, &numbers, at);
                numbers[kept] = numbers[at];
                let stamp = std::mem::replace(&mut stamps[numbers[kept] as usize], group);
                kept += usize::from(stamp != group);
            }
            *end = kept;
        }
        numbers.truncate(kept);
        (numbers, ends)
    }

    /// The states of sets that end so, among these numbers of `values`.
    fn states(&self, values: &[Batch], numbers: &[u32], ends: &[usize]) -> Result<ArrayRef> {
        /// An entry is copied this many bytes at a time, and the excess is cut off.
        const STRIDE: usize = 16;
        let (mut entries, mut edges, mut key) = (Vec::new(), vec![0_u32], Vec::new());
        for batch in values {
            let keys = Keys::of_groups(&batch.columns, batch.rows)?;
            for row in 0..batch.rows {
                key.clear();
                match self.takes {
                    Takes::Values => keys.write(row, &mut key),
                    _ => key.extend(batch.columns[0].as_binary_view().value(row)),
                }
                put_length(key.len(), &mut entries);
                entries.extend(&key);
                edges.push(u32::try_from(entries.len()).map_err(Error::internal)?);
            }
        }
        entries.extend([0; STRIDE]);
        let entry =
            |&number: &u32| edges[number as usize] as usize..edges[number as usize + 1] as usize;
        let size: usize = numbers.iter().map(|number| entry(number).len()).sum();
        u32::try_from(size).map_err(Error::internal)?;
        let (mut bytes, mut start, mut sizes) = (Vec::with_capacity(size + STRIDE), 0, Vec::new());
        for &end in ends {
            let before = bytes.len();
            for entry in numbers[std::mem::replace(&mut start, end)..end].iter().map(entry) {
                let size = bytes.len() + entry.len();
                match entry.len() {
                    ..=STRIDE => bytes.extend_from_slice(&entries[entry.start..][..STRIDE]),
                    _ => bytes.extend_from_slice(&entries[entry]),
                }
                bytes.truncate(size);
            }
            sizes.push((before as u32, (bytes.len() - before) as u32));
        }
        let mut states = BinaryViewBuilder::with_capacity(ends.len());
        let block = states.append_block(Buffer::from_vec(bytes));
        sizes
            .into_iter()
            .try_for_each(|(start, size)| states.try_append_view(block, start, size))?;
        Ok(Arc::new(states.finish()))
    }
}

impl Accumulator for DistinctValues {
    fn add(&mut self, args: &[ArrayRef], rows: &Membership, count: usize) -> Result<()> {
        self.groups = count;
        let mut groups = Vec::with_capacity(args[0].len());
        match rows {
            Membership::Rows(own) => groups.extend_from_slice(own),
            Membership::Stretches(_) => {
                rows.each(|group, own| groups.resize(own.end, group as u32))
            }
        }
        if self.takes != Takes::Values {
            let (values, from) = entries(&args[0]);
            return self
                .hold(&values, &Vec::from_iter(from.into_iter().map(|it| groups[it as usize])));
        }
        let (filter, args) = args.split_last().expect("a count of distinct values has a filter");
        let wanted = WantedRows::new(Some(filter));
        if filter.as_boolean().true_count() < groups.len() {
            groups
                .iter_mut()
                .enumerate()
                .filter(|it| !wanted.has(it.0))
                .for_each(|it| *it.1 = ABSENT);
        }
        self.hold(&Batch::new(args.to_vec(), groups.len()), &groups)
    }

    fn emit(&mut self, count: usize, run: &Run) -> Result<ArrayRef> {
        run.check()?;
        self.groups = self.groups.max(count);
        let ((numbers, ends), values) = (self.take_sets(), std::mem::take(&mut self.values));
        let starts = || std::iter::once(0).chain(ends.iter().copied());
        let result: ArrayRef = match self.gives {
            Form::States => self.states(&values, &numbers, &ends[..count])?,
            Form::Values => Arc::new(Int64Array::from_iter_values(
                starts().zip(&ends[..count]).map(|(start, end)| (end - start) as i64),
            )),
        };
        self.index.clear();
        self.recent.clear();
        (self.groups, self.value_bytes) = (self.groups - count, 0);
        for (group, (start, &end)) in (0..).zip(starts().zip(&ends).skip(count)) {
            if start < end {
                let own = UInt32Array::from(numbers[start..end].to_vec());
                self.hold(&Batch::concat(&values)?.take(&own)?, &vec![group; own.len()])?;
            }
        }
        Ok(result)
    }

    fn bytes(&self) -> usize {
        let entry = self.value_bytes / self.index.count().max(1) / 2;
        let each = 20 + if self.gives == Form::States { entry } else { 0 };
        2 * self.value_bytes + 48 * self.index.count() + each * self.pairs.len() + 8 * self.groups
    }
}
