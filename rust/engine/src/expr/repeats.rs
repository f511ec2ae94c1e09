//! Costly work on text and dates, done once for each distinct value in a batch.
//!
//! A month of pay has 30 dates. So a costly function of one thing that varies is bound to a batch
//! of that thing's distinct values, and its results are spread back over the rows. Whatever else
//! is then done to those results and to constants joins in:
//!
//! ```text
//! year(as.Date(text)) + 1    rows -> codes, distinct texts -> year(as.Date(.)) + 1 -> rows
//! ```
//!
//! Only values that the batch holds are tried, so warnings and errors are those of its rows.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_buffer::NullBuffer;
use arrow_select::take::take;

use super::bound::{Arguments, Evaluation};
use super::{Bound, functions, member};
use crate::base::{Batch, Result};
use crate::types::{Mode, raw_values};

/// A smaller batch isn't worth a table.
const LEAST_ROWS: usize = 8;
/// The most distinct values that are looked for. Their table stays in the nearest caches.
const MOST_VALUES: usize = 1 << 13;
/// After this many distinct values, a batch that has had few repeats is given up on.
const TRIAL: usize = 1024;
const SCATTER: u64 = 0x9E37_79B9_7F4A_7C15;

/// Functions that take less time for a row than finding its code does.
const QUICK: [&str; 30] = [
    "+",
    "-",
    "==",
    "!=",
    "<",
    "<=",
    ">",
    ">=",
    "between",
    "%in%",
    "is.na",
    "is.nan",
    "is.finite",
    "is.infinite",
    "if_else",
    "case_when",
    "choose",
    "coalesce",
    "replace_na",
    "na_if",
    "pmin",
    "pmax",
    "from_level",
    "lookup",
    "suppressWarnings",
    "insist",
    "convert",
    "finite",
    "for_file",
    "trunc",
];

/// A function of `source` alone.
pub struct PerValue {
    source: Bound,
    /// Bound to a batch whose one column holds values of `source`.
    pub of_value: Bound,
}

impl PerValue {
    pub fn values(&self, batch: &Batch, run: &Evaluation) -> Result<ArrayRef> {
        let of = |values: ArrayRef| {
            let rows = values.len();
            self.of_value.values(&Batch::new(vec![values], rows), run)
        };
        let values = self.source.values(batch, run)?;
        let Some(Repeats { firsts, codes }) = Repeats::of(&values) else { return of(values) };
        let results = of(take(&values, &UInt32Array::from(firsts), None)?)?;
        if results.len() == 1 {
            return Ok(results);
        }
        Ok(take(&results, &UInt32Array::from(codes), None)?)
    }
}

/// As [`functions::bind`], and once for each value if that may be quicker.
pub fn bind(name: &str, args: Arguments) -> Result<Bound> {
    let varying: Vec<_> = args.iter().filter(|arg| arg.as_constant().is_none()).collect();
    let source_of = |arg: &Bound| arg.as_per_value().map_or(arg, |it| &it.source).clone();
    // R's code may do anything, so it sees every row.
    let Some(source) = varying.first().map(|arg| source_of(arg)).filter(|_| name != "in_r") else {
        return functions::bind(name, args);
    };
    let is_source =
        |arg: &&Bound| source_of(arg).as_column().is_some_and(|at| Some(at) == source.as_column());
    let joins_in = varying.iter().any(|arg| arg.as_per_value().is_some());
    if !varying[1..].iter().all(is_source) || (!joins_in && is_quick(name, &args)) {
        return functions::bind(name, args);
    }
    let of_value = |arg: &Bound| match arg.as_per_value() {
        Some(shared) => shared.of_value.clone().seen_as(arg.ty().clone()),
        None if arg.as_constant().is_some() => arg.clone(),
        None => Bound::column(0, arg.ty().clone()),
    };
    // Values that don't repeat may give results that do, so those are looked at again.
    let bind_inner = if joins_in { bind } else { functions::bind };
    let of_value = bind_inner(name, args.iter().map(of_value).collect())?;
    if of_value.as_constant().is_some() {
        return Ok(of_value);
    }
    if of_value.as_column().is_some() {
        return Ok(source.seen_as(of_value.ty().clone()));
    }
    if joins_in || is_costly(name, source.mode(), of_value.mode()) {
        return Ok(Bound::per_value(PerValue { source, of_value }));
    }
    functions::bind(name, args)
}

fn is_quick(name: &str, args: &[Bound]) -> bool {
    let is_large = |arg: &Bound| arg.as_constant().is_some_and(|set| set.len() > member::FEW);
    QUICK.contains(&name) && !(name == "%in%" && args.iter().any(is_large))
}

fn is_costly(name: &str, from: Mode, to: Mode) -> bool {
    let is_cast = name.starts_with("as.") || name == "ifelse";
    let on_calendar = !is_cast && (from == Mode::Date || to == Mode::Date);
    from.is_text() || (to.is_text() && name != "ifelse") || on_calendar
}

/// An array as its distinct values, a missing one among them.
struct Repeats {
    /// A row that holds each.
    firsts: Vec<u32>,
    /// For each row, its value's place in `firsts`.
    codes: Vec<u32>,
}

impl Repeats {
    /// `None` if too few values repeat. Equal views are equal text. Equal text that is too long
    /// for a view may have several, unless it was read from a dictionary.
    fn of(array: &ArrayRef) -> Option<Self> {
        if array.len() < LEAST_ROWS || array.null_count() == array.len() {
            return None;
        }
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        if let Some(text) = array.as_string_view_opt() {
            let tail = |view: u128| ((view >> 64) as u64).wrapping_mul(SCATTER).rotate_left(32);
            return Self::find(text.views(), nulls, |view| view as u64 ^ tail(view));
        }
        match array.data_type().primitive_width()? {
            4 => Self::find(&raw_values::<u32>(array), nulls, u64::from),
            8 => Self::find(&raw_values::<u64>(array), nulls, |x| x ^ x >> 32),
            _ => None,
        }
    }

    fn find<K: Copy + Eq>(
        keys: &[K],
        nulls: Option<&NullBuffer>,
        fold: impl Fn(K) -> u64,
    ) -> Option<Self> {
        let first = nulls.map_or(Some(0), |nulls| nulls.valid_indices().next())?;
        let most = MOST_VALUES.min(keys.len() / 2);
        let slots = vec![0; 4 * most.next_power_of_two()];
        let mut table =
            CodeTable { slots, keys: vec![keys[first]], firsts: vec![first as u32], most };
        let mut codes = vec![0; keys.len()];
        let Some(nulls) = nulls else {
            table.encode(keys, 0..keys.len(), &mut codes, &fold)?;
            return Some(Self { firsts: table.firsts, codes });
        };
        for (start, end) in nulls.valid_slices() {
            table.encode(keys, start..end, &mut codes, &fold)?;
        }
        let (missing, mut firsts) = (!nulls.inner(), table.firsts);
        missing.set_indices().for_each(|row| codes[row] = firsts.len() as u32);
        firsts.push(missing.set_indices().next()? as u32);
        Some(Self { firsts, codes })
    }
}

/// A hash table from values to their codes, so sparse that most are in the first slot tried.
///
/// The first value has the code 0 and no slot. An empty slot holds 0 too, and so needs no test of
/// its own: its key is compared like any other.
struct CodeTable<K> {
    slots: Vec<u16>,
    keys: Vec<K>,
    firsts: Vec<u32>,
    most: usize,
}

impl<K: Copy + Eq> CodeTable<K> {
    fn encode(
        &mut self,
        keys: &[K],
        rows: Range<usize>,
        codes: &mut [u32],
        fold: &impl Fn(K) -> u64,
    ) -> Option<()> {
        let shift = u64::BITS - self.slots.len().trailing_zeros();
        let pairs = keys[rows.clone()].iter().zip(&mut codes[rows.clone()]);
        for (at, (&key, code)) in pairs.enumerate() {
            let slot = (fold(key).wrapping_mul(SCATTER) >> shift) as usize;
            let guess = self.slots[slot];
            let is_right = self.keys[usize::from(guess)] == key;
            *code = if is_right { guess } else { self.probe(key, slot, rows.start + at)? }.into();
        }
        Some(())
    }

    #[cold]
    fn probe(&mut self, key: K, mut slot: usize, row: usize) -> Option<u16> {
        if self.keys[0] == key {
            return Some(0);
        }
        while self.slots[slot] != 0 {
            if self.keys[usize::from(self.slots[slot])] == key {
                return Some(self.slots[slot]);
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        let count = self.keys.len();
        if count >= self.most || (count >= TRIAL && count > row - row / 16) {
            return None;
        }
        self.slots[slot] = count as u16;
        self.keys.push(key);
        self.firsts.push(row as u32);
        Some(count as u16)
    }
}
