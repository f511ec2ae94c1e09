//! Doing work on text once for each distinct value in a batch.

use std::hash::BuildHasher;

use arrow_array::builder::StringViewBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_buffer::{NullBuffer, NullBufferBuilder};
use foldhash::fast::FixedState;
use hashbrown::HashTable;

use crate::base::Result;

/// After this many distinct values, a batch that has had few repeats is no longer remembered.
const TRIAL: usize = 2048;

/// `f` of each string; missing where the string is, or where `f` gives nothing.
///
/// Equal views are equal text, and a column read from a dictionary has one view for each value,
/// so the sixteen bytes of a view stand for its text.
pub fn map_distinct<T: Copy + Default>(
    text: &ArrayRef,
    mut f: impl FnMut(&str) -> Option<T>,
) -> (Vec<T>, Option<NullBuffer>) {
    let text = text.as_string_view();
    let hash = |view: u128| FixedState::default().hash_one(view);
    let mut seen: HashTable<(u128, Option<T>)> = HashTable::new();
    let mut remember = true;
    let mut last = None;
    let mut nulls = NullBufferBuilder::new(text.len());
    let mut result = |row: usize, view: u128| match last {
        _ if text.is_null(row) => None,
        Some((previous, result)) if previous == view => result,
        _ if !remember => last.insert((view, f(text.value(row)))).1,
        _ => {
            let entry = seen.entry(hash(view), |(key, _)| *key == view, |(key, _)| hash(*key));
            let found = *entry.or_insert_with(|| (view, f(text.value(row)))).get();
            remember = seen.len() < TRIAL || seen.len() < row - row / 8;
            last.insert(found).1
        }
    };
    let values = text.views().iter().enumerate().map(|(row, &view)| {
        let result = result(row, view);
        nulls.append(result.is_some());
        result.unwrap_or_default()
    });
    (values.collect(), nulls.finish())
}

/// The text that `write` gives for each string; missing where it returns false.
pub fn rewrite(
    text: &ArrayRef,
    mut write: impl FnMut(&str, &mut String) -> bool,
) -> Result<ArrayRef> {
    let (mut results, mut out) = (StringViewBuilder::new(), String::new());
    let mut next = 0..;
    let (places, nulls) = map_distinct(text, |text| {
        out.clear();
        write(text, &mut out).then(|| results.append_value(&out))?;
        next.next()
    });
    // A missing row has the place 0, which must exist.
    results.append_value("");
    Ok(arrow_select::take::take(&results.finish(), &UInt32Array::new(places.into(), nulls), None)?)
}
