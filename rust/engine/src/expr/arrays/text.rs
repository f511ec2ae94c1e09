//! Loops over text.

use std::sync::Arc;

use arrow_array::builder::StringViewBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{NullBuffer, NullBufferBuilder};

/// `f` of each string; missing where the string is, or where `f` gives nothing.
pub fn map_text<T: Default>(
    text: &ArrayRef,
    mut f: impl FnMut(&str) -> Option<T>,
) -> (Vec<T>, Option<NullBuffer>) {
    let mut nulls = NullBufferBuilder::new(text.len());
    let values = text.as_string_view().iter().map(|text| {
        let result = text.and_then(&mut f);
        nulls.append(result.is_some());
        result.unwrap_or_default()
    });
    (values.collect(), nulls.finish())
}

/// The text that `write` gives for each value; missing where it gives `None`.
pub fn write_all<T>(
    values: impl IntoIterator<Item = T>,
    mut write: impl FnMut(T, &mut String) -> Option<()>,
) -> ArrayRef {
    let values = values.into_iter();
    let (mut results, mut out) =
        (StringViewBuilder::with_capacity(values.size_hint().0), String::new());
    for value in values {
        out.clear();
        results.append_option(write(value, &mut out).map(|()| &out));
    }
    Arc::new(results.finish())
}

/// The text that `write` gives for each value. A repeat of the last value isn't written again.
pub fn write_each<T: Copy + PartialEq>(
    values: impl IntoIterator<Item = Option<T>>,
    write: impl Fn(T, &mut String),
) -> ArrayRef {
    let values = values.into_iter();
    let mut builder = StringViewBuilder::with_capacity(values.size_hint().0);
    let (mut last, mut text) = (None, String::new());
    for value in values {
        if let Some(value) = value.filter(|&value| last.replace(value) != Some(value)) {
            text.clear();
            write(value, &mut text);
        }
        builder.append_option(value.map(|_| &text));
    }
    Arc::new(builder.finish())
}
