//! A quantile that holds each group's values and selects among them, which takes no sort.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::BinaryViewBuilder;
use arrow_array::cast::AsArray;
use arrow_buffer::Buffer;

use super::accumulator::{Accumulator, Membership};
use super::{Aggregate, Form, Takes};
use crate::base::{Result, Run, prefetch};
use crate::operate::folds::{Quantile, interpolate};
use crate::operate::{Function, function};

const VALUE_BYTES: usize = size_of::<f64>();

/// A state is a group's values as they are, with NaN for a missing one.
pub(super) struct Selection {
    quantile: Quantile,
    takes: Takes,
    gives: Form,
    values: Vec<f64>,
    /// The group of each value, once they have stopped coming group by group.
    groups: Vec<u32>,
    /// How many values each group has.
    sizes: Vec<usize>,
    last_group: usize,
}

impl Selection {
    pub fn new(aggregate: &Aggregate) -> Self {
        let Function::Quantile { prob, na_rm, na_fails } = aggregate.signature.function else {
            unreachable!("only a quantile holds its values");
        };
        let options = function::Quantile { prob, na_rm, na_fails };
        let quantile = Quantile::new(&options, &aggregate.signature);
        let Aggregate { takes, gives, .. } = *aggregate;
        let (values, groups, sizes) = Default::default();
        Self { quantile, takes, gives, values, groups, sizes, last_group: 0 }
    }

    /// Notes that the next `count` values are of this group.
    #[inline]
    fn note(&mut self, group: usize, count: usize) {
        if self.groups.is_empty() && group < self.last_group {
            let sizes = self.sizes.iter().zip(0..);
            self.groups.extend(sizes.flat_map(|(&size, group)| std::iter::repeat_n(group, size)));
        }
        match (self.groups.is_empty(), count) {
            (true, _) => self.last_group = group,
            (false, 1) => self.groups.push(group as u32),
            (false, _) => self.groups.resize(self.groups.len() + count, group as u32),
        }
        self.sizes[group] += count;
    }

    /// Takes the values, with each group's together.
    fn arranged(&mut self) -> Vec<f64> {
        if self.groups.is_empty() {
            return std::mem::take(&mut self.values);
        }
        let start = |total: &mut usize, size: &usize| Some(std::mem::replace(total, *total + size));
        let mut places: Vec<_> = self.sizes.iter().scan(0, start).collect();
        let mut arranged = vec![0.0; self.values.len()];
        for (row, (&value, &group)) in self.values.iter().zip(&self.groups).enumerate() {
            if let Some(&soon) = self.groups.get(row + 32) {
                prefetch(&arranged, places[soon as usize]);
            }
            arranged[places[group as usize]] = value;
            places[group as usize] += 1;
        }
        // The next table fills this room again, which is quicker than fresh memory.
        self.values.clear();
        self.groups.clear();
        arranged
    }

    /// The quantile, and whether a value was missing.
    fn select(&self, values: &mut [f64]) -> (Option<f64>, bool) {
        let mut known = values.len();
        if values.iter().fold(false, |any, value| any | value.is_nan()) {
            known = 0;
            for at in 0..values.len() {
                values[known] = values[at];
                known += usize::from(!values[at].is_nan());
            }
        }
        let (index, has_missing) = (self.quantile.index(known), known < values.len());
        if known == 0 {
            return (None, has_missing);
        }
        let (_, &mut low, above) =
            values[..known].select_nth_unstable_by(index as usize - 1, f64::total_cmp);
        let high = above.iter().copied().filter(|_| index.fract() > 0.0).reduce(f64::min);
        (Some(interpolate(index, low, high.unwrap_or(low))), has_missing)
    }
}

impl Accumulator for Selection {
    fn add(&mut self, args: &[ArrayRef], rows: &Membership, count: usize) -> Result<()> {
        self.sizes.resize(count, 0);
        if self.takes == Takes::Values {
            let values = self.quantile.values(&args[0])?;
            let all = 0..args[0].len();
            match values.all_known(all.clone()) {
                Some(known) => self.values.extend_from_slice(known),
                None => self.values.extend(all.map(|row| values.get(row).unwrap_or(f64::NAN))),
            }
            match rows {
                Membership::Rows(groups) if !self.groups.is_empty() => {
                    self.groups.extend_from_slice(groups);
                    groups.iter().for_each(|&group| self.sizes[group as usize] += 1);
                }
                _ => rows.each(|group, rows| self.note(group, rows.len())),
            }
            return Ok(());
        }
        let states = args[0].as_binary_view();
        rows.each(|group, rows| {
            for row in rows {
                let (values, _) = states.value(row).as_chunks::<VALUE_BYTES>();
                self.values.extend(values.iter().map(|&bytes| f64::from_ne_bytes(bytes)));
                self.note(group, values.len());
            }
        });
        Ok(())
    }

    fn emit(&mut self, count: usize, run: &Run) -> Result<ArrayRef> {
        self.sizes.resize(count.max(self.sizes.len()), 0);
        let mut values = self.arranged();
        let sizes: Vec<_> = self.sizes.drain(..count).collect();
        self.values.extend(values.drain(sizes.iter().sum::<usize>()..));
        self.last_group = self.sizes.len().saturating_sub(1);
        if self.gives == Form::States {
            let (mut states, mut start) = (BinaryViewBuilder::with_capacity(count), 0);
            let block = states.append_block(Buffer::from_vec(values));
            for size in sizes {
                states.try_append_view(block, start, (size * VALUE_BYTES) as u32)?;
                start += (size * VALUE_BYTES) as u32;
            }
            return Ok(Arc::new(states.finish()));
        }
        let (mut rest, mut results) = (&mut values[..], Vec::with_capacity(count));
        for size in sizes {
            run.check()?;
            let own;
            (own, rest) = rest.split_at_mut(size);
            results.push(self.select(own));
        }
        self.quantile.column(&results)
    }

    fn bytes(&self) -> usize {
        2 * VALUE_BYTES * (self.values.len() + self.sizes.len()) + 2 * 4 * self.groups.len()
    }
}
