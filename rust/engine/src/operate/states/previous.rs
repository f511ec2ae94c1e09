//! The value that a column had in each key's previous row.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryViewArray, BooleanArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer};
use arrow_data::MAX_INLINE_VIEW_LEN as INLINE;
use arrow_schema::DataType;

use super::RowKeys;
use crate::base::{Result, look_ahead};
use crate::types::{byte_views, from_raw_values, raw_values};

/// Each key's last value in one column.
pub(super) enum Previous {
    Flags(LastValues<bool>),
    Narrow(LastValues<u32>),
    Wide(LastValues<u64>),
    Text(LastTexts),
}

impl Previous {
    /// A state for a column of this storage, if there is a kind for it.
    pub fn new(data: &DataType) -> Option<Self> {
        Some(match (data, data.primitive_width()) {
            (DataType::Boolean, _) => Self::Flags(LastValues::default()),
            (DataType::Utf8View | DataType::BinaryView, _) => Self::Text(LastTexts::default()),
            (_, Some(4)) => Self::Narrow(LastValues::default()),
            (_, Some(8)) => Self::Wide(LastValues::default()),
            _ => return None,
        })
    }

    /// For each row, the value in its key's row before.
    pub fn advance(&mut self, column: &ArrayRef, keys: &RowKeys) -> Result<ArrayRef> {
        match self {
            Self::Flags(last) => {
                let (before, known) =
                    last.swap(column.as_boolean().values().iter(), column.nulls(), keys);
                Ok(Arc::new(BooleanArray::new(before.into(), Some(known))))
            }
            Self::Narrow(last) => last.swap_numbers(column, keys),
            Self::Wide(last) => last.swap_numbers(column, keys),
            Self::Text(last) => Ok(last.swap(column, keys)),
        }
    }

    /// The memory held.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Flags(last) => last.bytes(),
            Self::Narrow(last) => last.bytes(),
            Self::Wide(last) => last.bytes(),
            Self::Text(last) => last.views.bytes() + last.long.capacity(),
        }
    }
}

/// Each key's last value, and whether it was known, side by side so that a row waits for memory
/// once.
#[derive(Default)]
pub(super) struct LastValues<T>(Vec<(T, bool)>);

impl<T: Copy + Default> LastValues<T> {
    /// Swaps each row's value for the one that its key held.
    fn swap(
        &mut self,
        values: impl Iterator<Item = T>,
        nulls: Option<&NullBuffer>,
        keys: &RowKeys,
    ) -> (Vec<T>, NullBuffer) {
        self.0.resize(keys.count, Default::default());
        let keys = &keys.numbers[..];
        let mut known = vec![false; keys.len()];
        let swap = |(row, (value, &key)): (usize, (T, &u32))| {
            look_ahead(&self.0, keys, row);
            let own = (value, nulls.is_none_or(|nulls| nulls.is_valid(row)));
            let before;
            (before, known[row]) = std::mem::replace(&mut self.0[key as usize], own);
            before
        };
        let before = values.zip(keys).enumerate().map(swap).collect();
        (before, BooleanBuffer::collect_bool(keys.len(), |row| known[row]).into())
    }

    fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<(T, bool)>()
    }
}

impl<T: ArrowNativeType> LastValues<T> {
    fn swap_numbers(&mut self, column: &ArrayRef, keys: &RowKeys) -> Result<ArrayRef> {
        let (before, known) = self.swap(raw_values(column).iter().copied(), column.nulls(), keys);
        from_raw_values(column.data_type(), before, Some(known))
    }
}

/// A short text is its own view. A long one is copied when it changes, and its view says where to.
#[derive(Default)]
pub(super) struct LastTexts {
    views: LastValues<[u32; 4]>,
    long: Vec<u8>,
}

fn words(view: u128) -> [u32; 4] {
    std::array::from_fn(|at| (view >> (32 * at)) as u32)
}

impl LastTexts {
    fn long_value(&self, [length, _, high, low]: [u32; 4]) -> &[u8] {
        &self.long[(u64::from(high) << 32 | u64::from(low)) as usize..][..length as usize]
    }

    /// The view to keep for a row's value.
    #[inline]
    fn own_view(&mut self, values: &BinaryViewArray, row: usize, key: u32) -> [u32; 4] {
        let view @ [length, start, ..] = words(values.views()[row]);
        if values.is_null(row) {
            return [0; 4];
        }
        let held = || self.views.0.get(key as usize).map_or([0; 4], |held| held.0);
        match length {
            ..=INLINE => view,
            _ if held()[0] == length && self.long_value(held()) == values.value(row) => held(),
            _ => {
                let place = self.long.len() as u64;
                self.long.extend_from_slice(values.value(row));
                [length, start, (place >> 32) as u32, place as u32]
            }
        }
    }

    fn swap(&mut self, column: &ArrayRef, keys: &RowKeys) -> ArrayRef {
        let values = byte_views(column);
        let (before, known) = if values.data_buffers().is_empty() && values.null_count() == 0 {
            self.views.swap(values.views().iter().map(|&view| words(view)), None, keys)
        } else {
            let own = |row| {
                look_ahead(&self.views.0, &keys.numbers, row);
                self.own_view(&values, row, keys.numbers[row])
            };
            let own: Vec<_> = (0..values.len()).map(own).collect();
            self.views.swap(own.into_iter(), values.nulls(), keys)
        };
        let mut copied = Vec::new();
        let view = |mut view: [u32; 4]| {
            if view[0] > INLINE {
                let place = copied.len() as u32;
                copied.extend_from_slice(self.long_value(view));
                [view[2], view[3]] = [0, place];
            }
            view.into_iter().rev().fold(0, |all, word| all << 32 | u128::from(word))
        };
        let views = before.into_iter().map(view).collect();
        let buffers = Vec::from_iter((!copied.is_empty()).then(|| Buffer::from_vec(copied)));
        // SAFETY: each view is a valid array's own, all zeros, or that of a whole value which has
        // just been copied to the one buffer. So the values of a text column are still UTF-8.
        unsafe {
            let before = BinaryViewArray::new_unchecked(views, buffers.into(), Some(known));
            match column.data_type() {
                DataType::Utf8View => Arc::new(before.to_string_view_unchecked()),
                _ => Arc::new(before),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::{Int32Array, Int64Array, StringViewArray, UInt32Array};
    use arrow_select::take::take;

    use super::*;

    #[test]
    fn each_row_gets_the_value_of_its_key_s_row_before() {
        let mut rng = fastrand::Rng::with_seed(1);
        let picks: Vec<_> = (0..3000).map(|_| (rng.u8(..5) > 0).then(|| rng.usize(..20))).collect();
        let keys: Vec<_> = picks.iter().map(|_| rng.u32(..40)).collect();
        let each = || picks.iter().copied();
        let columns: [ArrayRef; 6] = [
            Arc::new(StringViewArray::from_iter_values(
                each().map(|it| "a".repeat(it.unwrap_or(0) / 2)),
            )),
            Arc::new(BinaryViewArray::from_iter(each().map(|it| it.map(|n| vec![0xFF; n])))),
            Arc::new(StringViewArray::from_iter(
                each().map(|it| it.map(|n| "\u{e9}".repeat(n / 2))),
            )),
            Arc::new(BooleanArray::from_iter(each().map(|it| it.map(|n| n > 9)))),
            Arc::new(Int32Array::from_iter(each().map(|it| it.map(|n| n as i32)))),
            Arc::new(Int64Array::from_iter(each().map(|it| it.map(|n| -(n as i64))))),
        ];
        let before = |row: usize| keys[..row].iter().rposition(|&key| key == keys[row]);
        let rows =
            UInt32Array::from_iter((0..keys.len()).map(|row| before(row).map(|it| it as u32)));
        for column in columns {
            let (mut state, expected) =
                (Previous::new(column.data_type()).unwrap(), take(&column, &rows, None).unwrap());
            for start in (0..keys.len()).step_by(100) {
                let keys = RowKeys { numbers: keys[start..][..100].to_vec(), count: 40 };
                let found = state.advance(&column.slice(start, 100), &keys).unwrap();
                found.to_data().validate_full().unwrap();
                assert_eq!(&found, &expected.slice(start, 100));
            }
        }
    }
}
