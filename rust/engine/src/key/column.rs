//! A column of any flat type, seen as one of three kinds of value that compare plainly.

use std::cmp::{Ordering, Reverse};

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal256Type, Float64Type, UInt64Type};
use arrow_array::{Array, ArrayRef, BinaryViewArray, UInt32Array};
use arrow_buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow_cast::cast;
use arrow_schema::DataType;
use arrow_select::take::take;
use serde::{Deserialize, Serialize};

use super::adjacent::Bits;
use crate::base::{Batch, Error, Kind, Result, bits_where, flat};
use crate::types::{byte_views, is_inline, nulls_for_tags, raw_values, unless_all};

/// A column to order by, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SortKey {
    /// Its position in the batch.
    pub column: usize,
    /// Largest first.
    pub descending: bool,
    /// Whether NaN ties with NA, as in `arrange()`, or comes before it, as in `group_by()`.
    pub nan_is_missing: bool,
}

impl SortKey {
    /// The order of groups on this column.
    pub fn group(column: usize) -> Self {
        Self { column, descending: false, nan_is_missing: false }
    }
}

/// One key value, apart from its array. Points of one column compare as its rows do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Point {
    /// A number of any kind, with its direction applied.
    Number(i128),
    /// Text or bytes.
    Bytes(Vec<u8>),
    /// Text or bytes in descending order.
    Reversed(Reverse<Vec<u8>>),
    /// NA, which is last.
    Missing,
}

impl Point {
    /// A number that is no greater for a point that sorts earlier. NA and descending text have none.
    pub fn rank(&self) -> Option<i64> {
        match self {
            Self::Number(number) => Some(*number as i64),
            Self::Bytes(bytes) => Some(rank_of_text(bytes)),
            Self::Reversed(_) | Self::Missing => None,
        }
    }
}

fn rank_of_text(text: &[u8]) -> i64 {
    i64::from_be_bytes(std::array::from_fn(|at| text.get(at).copied().unwrap_or(0))) ^ i64::MIN
}

#[derive(Clone, Debug)]
pub(super) enum KeyValues {
    Narrow(ScalarBuffer<i32>),
    Wide(ScalarBuffer<i64>),
    Bytes(BinaryViewArray),
}

/// A key column. Integers, dates, times and text are seen without a copy.
#[derive(Clone, Debug)]
pub struct KeyColumn {
    pub(super) values: KeyValues,
    pub(super) nulls: Option<NullBuffer>,
    pub(super) descending: bool,
    /// Whether it is of `Decimal128`, whose points are bytes however its rows are seen.
    pub(super) is_decimal: bool,
}

/// A number that sorts as the value of an inline view does: its bytes, and then its length.
#[inline]
pub(super) fn inline_rank(view: u128) -> u128 {
    view.swap_bytes() << 32 | u128::from(view as u32)
}

/// Compares bytes. Ids are mostly of one length, and few are longer than two words that overlap.
#[inline]
pub fn compare_bytes(a: &[u8], b: &[u8]) -> Ordering {
    let ends = |bytes: &[u8]| {
        let (start, end) = (bytes.first_chunk()?, bytes.last_chunk()?);
        Some(u128::from(u64::from_be_bytes(*start)) << 64 | u128::from(u64::from_be_bytes(*end)))
    };
    match (ends(a), ends(b)) {
        (Some(x), Some(y)) if a.len() == b.len() && a.len() <= 16 => x.cmp(&y),
        _ => a.cmp(b),
    }
}

/// Maps a double's bits to an integer in the same order, and back.
#[inline]
pub fn flip_bits(bits: i64) -> i64 {
    bits ^ (((bits >> 63) as u64) >> 1) as i64
}

/// An integer that sorts as the double does, with one zero and one NaN, which is last.
#[inline]
pub fn rank_of_double(x: f64) -> i64 {
    if x.is_nan() { i64::MAX } else { flip_bits((x + 0.0).to_bits() as i64) }
}

/// Big-endian two's complement sorts as bytes once its sign bit is flipped.
fn sortable<const N: usize>(mut bytes: [u8; N]) -> [u8; N] {
    bytes[0] ^= 0x80;
    bytes
}

fn signed_bytes<const N: usize>(values: impl Iterator<Item = [u8; N]>) -> KeyValues {
    KeyValues::Bytes(BinaryViewArray::from_iter_values(values.map(sortable)))
}

/// The digits of decimals whose type says that 64 bits hold them.
fn short_digits(array: &ArrayRef) -> Result<KeyValues> {
    let (digits, fits) = (raw_values::<i128>(array), |x: i128| i128::from(x as i64) == x);
    if !digits.iter().fold(true, |all, &x| all & fits(x))
        && (0..digits.len()).any(|row| array.is_valid(row) && !fits(digits[row]))
    {
        return Err(Error::new(Kind::Corrupt, "A decimal has more digits than its type allows."));
    }
    Ok(KeyValues::Wide(digits.iter().map(|&x| x as i64).collect()))
}

impl KeyColumn {
    /// Sees `array` in the order that `key` asks for.
    pub fn new(array: &ArrayRef, key: SortKey) -> Result<Self> {
        use DataType as D;
        let array = &flat(array)?;
        let mut nulls = array.nulls().cloned();
        let mut descending = key.descending;
        let values = match array.data_type() {
            D::Utf8View | D::BinaryView => KeyValues::Bytes(byte_views(array)),
            D::Boolean | D::Int8 | D::Int16 | D::UInt8 | D::UInt16 => {
                KeyValues::Narrow(raw_values(&cast(array, &D::Int32)?))
            }
            D::UInt32 => KeyValues::Wide(raw_values(&cast(array, &D::Int64)?)),
            D::UInt64 => {
                let values = array.as_primitive::<UInt64Type>().values();
                KeyValues::Wide(values.iter().map(|&x| x as i64 ^ i64::MIN).collect())
            }
            D::Float32 | D::Float64 => {
                let doubles = cast(array, &D::Float64)?;
                let doubles = doubles.as_primitive::<Float64Type>().values();
                if key.nan_is_missing {
                    let known =
                        BooleanBuffer::collect_bool(doubles.len(), |i| !doubles[i].is_nan());
                    nulls = NullBuffer::union(nulls.as_ref(), Some(&known.into()));
                } else if let Some(known) = nulls_for_tags(array) {
                    nulls = Some(known);
                }
                // Negating, unlike reversing, leaves NaN last.
                let sign = if std::mem::take(&mut descending) { -1.0 } else { 1.0 };
                KeyValues::Wide(doubles.iter().map(|&x| rank_of_double(sign * x)).collect())
            }
            D::Decimal128(..=18, _) => short_digits(array)?,
            D::Decimal256(..) => {
                let values = array.as_primitive::<Decimal256Type>().values();
                signed_bytes(values.iter().map(|x| x.to_be_bytes()))
            }
            D::FixedSizeBinary(_) => {
                let values = array.as_fixed_size_binary().iter().map(Option::unwrap_or_default);
                KeyValues::Bytes(BinaryViewArray::from_iter_values(values))
            }
            other => match other.primitive_width() {
                Some(4) => KeyValues::Narrow(raw_values(array)),
                Some(8) => KeyValues::Wide(raw_values(array)),
                Some(16) => signed_bytes(raw_values::<i128>(array).iter().map(|x| x.to_be_bytes())),
                _ => return Err(Error::internal(format!("{other} was used as a key"))),
            },
        };
        let is_decimal = matches!(array.data_type(), D::Decimal128(..));
        Ok(Self { values, nulls: nulls.and_then(unless_all), descending, is_decimal })
    }

    /// The rows at these positions.
    pub(super) fn take(&self, rows: &[u32]) -> Self {
        let each = || rows.iter().map(|&row| row as usize);
        let values = match &self.values {
            KeyValues::Narrow(values) => KeyValues::Narrow(each().map(|row| values[row]).collect()),
            KeyValues::Wide(values) => KeyValues::Wide(each().map(|row| values[row]).collect()),
            KeyValues::Bytes(values) => {
                let taken = take(values, &UInt32Array::from(rows.to_vec()), None);
                KeyValues::Bytes(
                    taken.expect("the rows are in the column").as_binary_view().clone(),
                )
            }
        };
        let nulls =
            self.nulls.as_ref().map(|nulls| each().map(|row| nulls.is_valid(row)).collect());
        Self { values, nulls, ..*self }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        match &self.values {
            KeyValues::Narrow(values) => values.len(),
            KeyValues::Wide(values) => values.len(),
            KeyValues::Bytes(values) => values.len(),
        }
    }

    /// Whether the value in this row is NA.
    #[inline]
    pub fn is_missing(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// Compares a row with a row of another column of the same type and direction.
    #[inline]
    pub fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        let (missing, other_missing) = (self.is_missing(row), other.is_missing(other_row));
        if missing || other_missing {
            return missing.cmp(&other_missing);
        }
        let order = match (&self.values, &other.values) {
            (KeyValues::Narrow(a), KeyValues::Narrow(b)) => a[row].cmp(&b[other_row]),
            (KeyValues::Wide(a), KeyValues::Wide(b)) => a[row].cmp(&b[other_row]),
            (KeyValues::Bytes(a), KeyValues::Bytes(b)) => {
                let (x, y) = (a.views()[row], b.views()[other_row]);
                if is_inline(x) && is_inline(y) {
                    inline_rank(x).cmp(&inline_rank(y))
                } else if x == y && std::ptr::eq(a, b) {
                    Ordering::Equal
                } else {
                    compare_bytes(a.value(row), b.value(other_row))
                }
            }
            _ => unreachable!("keys of different types were compared"),
        };
        if self.descending { order.reverse() } else { order }
    }

    /// The value in this row.
    pub fn point(&self, row: usize) -> Point {
        let number = |x: i64| Point::Number((if self.descending { !x } else { x }).into());
        let bytes = |x: &[u8]| match self.descending {
            true => Point::Reversed(Reverse(x.to_vec())),
            false => Point::Bytes(x.to_vec()),
        };
        match &self.values {
            _ if self.is_missing(row) => Point::Missing,
            KeyValues::Narrow(values) => number(values[row].into()),
            KeyValues::Wide(values) if self.is_decimal => {
                bytes(&sortable(i128::from(values[row]).to_be_bytes()))
            }
            KeyValues::Wide(values) => number(values[row]),
            KeyValues::Bytes(values) => bytes(values.value(row)),
        }
    }

    /// A number for each row, which is never greater for a row that sorts earlier. Rows that
    /// differ may have the same one.
    pub fn ranks(&self) -> Vec<i64> {
        let flip = -i64::from(self.descending);
        let mut ranks: Vec<_> = match &self.values {
            KeyValues::Narrow(values) => values.iter().map(|&x| i64::from(x) ^ flip).collect(),
            KeyValues::Wide(values) => values.iter().map(|&x| x ^ flip).collect(),
            KeyValues::Bytes(values) => {
                let rank = |bytes: &[u8]| match bytes.try_into().ok().filter(|_| self.is_decimal) {
                    Some(bytes) => {
                        let digits = i128::from_be_bytes(sortable(bytes));
                        digits.clamp(i64::MIN.into(), i64::MAX.into()) as i64
                    }
                    None => rank_of_text(bytes),
                };
                values.iter().map(|x| x.map_or(0, rank) ^ flip).collect()
            }
        };
        if let Some(nulls) = &self.nulls {
            (!nulls.inner()).set_indices().for_each(|row| ranks[row] = i64::MAX);
        }
        ranks
    }

    /// How many rows come before `point`, if the rows are sorted.
    pub fn rows_before(&self, point: &Point) -> usize {
        first_where(self.rows(), |row| self.point(row) >= *point)
    }
}

/// The first of `0..rows` that passes `test`, which is false and then true.
fn first_where(rows: usize, test: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, rows);
    while low < high {
        let middle = low + (high - low) / 2;
        if test(middle) { high = middle } else { low = middle + 1 }
    }
    low
}

/// The key columns of a batch.
#[derive(Clone, Debug)]
pub struct Keys {
    /// Most significant first.
    pub columns: Vec<KeyColumn>,
    /// The number of rows.
    pub rows: usize,
}

impl Keys {
    /// Sees these columns of `batch` as keys.
    pub fn new(batch: &Batch, keys: &[SortKey]) -> Result<Self> {
        let column = |key: &SortKey| KeyColumn::new(&batch.columns[key.column], *key);
        Ok(Self { columns: keys.iter().map(column).collect::<Result<_>>()?, rows: batch.rows })
    }

    /// Sees every one of `arrays` as a key of groups.
    pub fn of_groups(arrays: &[ArrayRef], rows: usize) -> Result<Self> {
        let column = |array| KeyColumn::new(array, SortKey::group(0));
        Ok(Self { columns: arrays.iter().map(column).collect::<Result<_>>()?, rows })
    }

    /// Sees the columns of `batch` at these positions as keys of groups.
    pub fn of_columns(batch: &Batch, columns: &[usize]) -> Result<Self> {
        Self::of_groups(&batch.select(columns).columns, batch.rows)
    }

    /// Compares a row with a row of other keys of the same types.
    #[inline]
    pub fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        if let ([own], [others]) = (&self.columns[..], &other.columns[..]) {
            return own.compare(row, others, other_row);
        }
        let pairs = self.columns.iter().zip(&other.columns);
        let mut orders = pairs.map(|(a, b)| a.compare(row, b, other_row));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    /// The rows that don't sort before the same row of `other`, and how they stand to it.
    pub fn not_before(&self, other: &Self) -> impl Iterator<Item = (usize, Ordering)> {
        let (own, others) = (self.columns[0].ranks(), other.columns[0].ranks());
        let unsure = Bits(bits_where(&own, &others, |a, b| a >= b)).to_rows().into_iter();
        let order = |row: u32| (row as usize, self.compare(row as usize, other, row as usize));
        unsure.map(order).filter(|(_, order)| order.is_ge())
    }

    /// How many of these sorted rows come before a row of `other`, or also tie with it.
    pub fn rows_up_to(&self, other: &Self, other_row: usize, with_ties: bool) -> usize {
        first_where(self.rows, |row| match self.compare(row, other, other_row) {
            Ordering::Equal => !with_ties,
            order => order.is_gt(),
        })
    }

    /// Appends bytes that are the same for two rows only if their keys are.
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        for (at, column) in self.columns.iter().enumerate() {
            out.push(u8::from(column.is_missing(row)));
            match &column.values {
                _ if column.is_missing(row) => {}
                KeyValues::Narrow(values) => out.extend(values[row].to_le_bytes()),
                KeyValues::Wide(values) => out.extend(values[row].to_le_bytes()),
                KeyValues::Bytes(values) => {
                    let length = (values.value(row).len() as u32).to_le_bytes();
                    out.extend(length.iter().filter(|_| at + 1 < self.columns.len()));
                    out.extend(values.value(row));
                }
            }
        }
    }

    /// The number of rows in which any of the first `columns` is NA.
    pub fn count_missing(&self, columns: usize) -> usize {
        let nulls = self.columns[..columns].iter().map(|column| column.nulls.as_ref());
        NullBuffer::union_many(nulls).map_or(0, |nulls| nulls.null_count())
    }
}
