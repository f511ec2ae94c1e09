//! Numbering keys with an array in front of the hash table.
//!
//! A code into a dictionary is a small number, and so is an integer among others of a narrow range.
//! A key of such columns is a place in an array, which remembers its number. Only the first row
//! with each place is hashed, so a new dictionary or a wider range merely starts a new array.

use std::slice::from_ref;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_buffer::{NullBuffer, ScalarBuffer};

use super::adjacent::Bits;
use super::column::{KeyColumn, KeyValues, Keys, SortKey};
use super::index::{ABSENT, KeyIndex};
use crate::base::{
    Batch, Coded, Result, as_coded, bits_where, is_same_dictionary, vectorised, with_missing_as,
};

const UNKNOWN: u32 = ABSENT - 1;
/// A larger array is no nearer to the processor than the hash table is.
const MOST_PLACES: usize = 1 << 21;
/// A larger array is too dear to start again for each row group's dictionary.
const CHEAP_PLACES: usize = 1 << 14;
const MOST_ENTRIES: usize = 1 << 10;
/// A row whose place was unknown costs about as much as so many others save.
const MISS_COST: isize = 4;

/// The number of each row's key, and the rows whose keys were new.
pub type Numbered = (Vec<u32>, Vec<u32>);

/// The values of one column that have places. One more place is for NA.
#[derive(Clone)]
enum Extent {
    Dictionary(ArrayRef),
    /// So many of a column's [`Entries`].
    Entries(usize),
    /// The least and the greatest.
    Range(i64, i64),
}

impl Extent {
    fn places(&self) -> usize {
        match self {
            Self::Dictionary(values) => values.len() + 1,
            Self::Entries(count) => count + 1,
            Self::Range(least, most) => most.abs_diff(*least).min(u32::MAX.into()) as usize + 2,
        }
    }

    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Dictionary(a), Self::Dictionary(b)) => is_same_dictionary(a, b),
            (Self::Entries(a), Self::Entries(b)) => a >= b,
            (Self::Range(a, b), Self::Range(least, most)) => a <= least && most <= b,
            _ => false,
        }
    }

    /// This one, or if it doesn't cover `other` one that does, with room to spare.
    fn widened(&self, other: &Self) -> Self {
        match (self, other) {
            _ if self.covers(other) => self.clone(),
            (&Self::Range(a, b), &Self::Range(least, most)) => {
                let (least, most) = (least.min(a), most.max(b));
                let spare = (most.abs_diff(least) / 8) as i64;
                Self::Range(least.saturating_sub(spare), most.saturating_add(spare))
            }
            (Self::Entries(_), Self::Entries(count)) => Self::Entries(count + count / 2),
            _ => other.clone(),
        }
    }
}

fn places_in(extents: &[Extent]) -> usize {
    extents.iter().fold(1, |all, it| all.saturating_mul(it.places()))
}

/// Numbers for the entries of one column's small dictionaries, which outlast each of them.
#[derive(Default)]
struct Entries {
    index: KeyIndex,
    dictionary: Option<ArrayRef>,
    /// The number of each code of that dictionary.
    numbers: Vec<u32>,
}

impl Entries {
    /// Numbers a dictionary's entries, and gives whether there are still few in all.
    fn learn(&mut self, dictionary: &ArrayRef) -> bool {
        if !self.dictionary.as_ref().is_some_and(|it| is_same_dictionary(it, dictionary)) {
            let is_few = self.index.count().max(dictionary.len()) <= MOST_ENTRIES;
            let keys = is_few.then(|| Keys::of_groups(from_ref(dictionary), dictionary.len()));
            let Some(Ok(keys)) = keys else { return false };
            (self.numbers, self.dictionary) =
                (self.index.insert(&keys).0, Some(dictionary.clone()));
        }
        true
    }
}

/// A column whose values may have places.
enum Placed<'a> {
    Codes(&'a Coded),
    Entries(&'a Coded, &'a Entries),
    Narrow(ScalarBuffer<i32>, Option<NullBuffer>),
    Wide(ScalarBuffer<i64>, Option<NullBuffer>),
}

fn range_of<T: Copy + Ord + Into<i64>>(values: &[T], nulls: Option<&NullBuffer>) -> Extent {
    let widen = |(least, most): (T, T), x: T| (least.min(x), most.max(x));
    let Some(first) = nulls.map_or(Some(0), |it| it.valid_indices().next()) else {
        return Extent::Range(0, 0);
    };
    let start = (values[first], values[first]);
    let (least, most) = match nulls {
        Some(nulls) => nulls.valid_indices().map(|row| values[row]).fold(start, widen),
        None => vectorised(
            #[inline(always)]
            || values.iter().copied().fold(start, widen),
        ),
    };
    Extent::Range(least.into(), most.into())
}

/// Doubles as integers if they all are such, as years and months are in R.
fn small_integers(values: &[f64]) -> Option<ScalarBuffer<i32>> {
    // Its last place is one, so the sum's low bits are the integer, and that vectorises.
    let integer = |x: f64| (x + (3_u64 << 51) as f64).to_bits() as i32;
    let is_whole = |x: f64| f64::from(integer(x)).to_bits() == x.to_bits();
    vectorised(
        #[inline(always)]
        || {
            let all = |some: &[f64]| some.iter().fold(true, |all, &x| all & is_whole(x));
            values.chunks(256).all(all).then(|| values.iter().map(|&x| integer(x)).collect())
        },
    )
}

impl<'a> Placed<'a> {
    fn of(column: &'a ArrayRef) -> Option<Self> {
        if let Some(codes) = as_coded(column) {
            return Some(Self::Codes(codes));
        }
        if let Some(doubles) = column.as_primitive_opt::<Float64Type>() {
            return Some(Self::Narrow(small_integers(doubles.values())?, column.nulls().cloned()));
        }
        let data = column.data_type();
        let is_whole =
            data.is_integer() || data.is_temporal() || *data == arrow_schema::DataType::Boolean;
        let KeyColumn { values, nulls, .. } =
            is_whole.then(|| KeyColumn::new(column, SortKey::group(0)).ok())??;
        match values {
            KeyValues::Narrow(values) => Some(Self::Narrow(values, nulls)),
            KeyValues::Wide(values) => Some(Self::Wide(values, nulls)),
            KeyValues::Bytes(_) => None,
        }
    }

    fn extent(&self) -> Extent {
        match self {
            Self::Codes(codes) => Extent::Dictionary(codes.values().clone()),
            Self::Entries(_, entries) => Extent::Entries(entries.index.count()),
            Self::Narrow(values, nulls) => range_of(values, nulls.as_ref()),
            Self::Wide(values, nulls) => range_of(values, nulls.as_ref()),
        }
    }

    /// Each row's place in an extent that covers it.
    fn places(&self, extent: &Extent) -> ScalarBuffer<u32> {
        let least = if let Extent::Range(least, _) = extent { *least as u32 } else { 0 };
        let (places, nulls): (Vec<_>, _) = match self {
            Self::Codes(codes) if codes.null_count() == 0 => return codes.keys().values().clone(),
            Self::Codes(codes) => (codes.keys().values().to_vec(), codes.nulls()),
            Self::Entries(codes, Entries { numbers, .. }) => {
                let number = |&code: &u32| numbers.get(code as usize).copied().unwrap_or(0);
                (codes.keys().values().iter().map(number).collect(), codes.nulls())
            }
            Self::Narrow(values, nulls) => {
                (values.iter().map(|&x| (x as u32).wrapping_sub(least)).collect(), nulls.as_ref())
            }
            Self::Wide(values, nulls) => {
                (values.iter().map(|&x| (x as u32).wrapping_sub(least)).collect(), nulls.as_ref())
            }
        };
        with_missing_as(places, nulls, extent.places() as u32 - 1).into()
    }
}

/// The numbers that one index has given to the keys of one stream.
pub struct KeyPlaces {
    extents: Vec<Extent>,
    /// For each column.
    entries: Vec<Entries>,
    numbers: Vec<u32>,
    /// An array is paid for with as many rows as it has places, so starting one is never dear.
    credit: isize,
    most_places: usize,
}

impl KeyPlaces {
    /// Knows no keys yet, and will hold at most so many bytes.
    pub fn within(bytes: usize) -> Self {
        let most_places = MOST_PLACES.min(bytes / size_of::<u32>());
        let (extents, entries, numbers) = Default::default();
        Self { extents, entries, numbers, credit: 1 << 10, most_places }
    }

    /// The memory held.
    pub fn bytes(&self) -> usize {
        self.numbers.capacity() * size_of::<u32>()
    }

    /// As [`KeyIndex::insert`], for every column of `keys`.
    pub fn insert(&mut self, keys: &Batch, index: &mut KeyIndex) -> Result<Numbered> {
        self.through(keys, |keys| Ok(index.insert(&Keys::of_groups(&keys.columns, keys.rows)?)))
    }

    /// As [`KeyIndex::find`], for every column of `keys`.
    pub fn find(&mut self, keys: &Batch, index: &KeyIndex) -> Result<Vec<u32>> {
        let find =
            |keys: Batch| Ok((index.find(&Keys::of_groups(&keys.columns, keys.rows)?), vec![]));
        Ok(self.through(keys, find)?.0)
    }

    /// What `number` would give for `keys`. It is asked only about rows that are not remembered.
    pub fn through(
        &mut self,
        keys: &Batch,
        number: impl FnOnce(Batch) -> Result<Numbered>,
    ) -> Result<Numbered> {
        self.credit = self.credit.saturating_add(keys.rows as isize);
        let Some(places) = self.places(keys) else { return number(keys.flat()?) };
        let known = &mut self.numbers[..];
        let mut numbers: Vec<_> = places.iter().map(|&place| known[place as usize]).collect();
        let unknown = Bits(bits_where(&numbers, &numbers, |it, _| it == UNKNOWN));
        if unknown.first().is_none() {
            return Ok((numbers, Vec::new()));
        }
        let (rows, place_of) = (unknown.to_rows(), |row: u32| places[row as usize] as usize);
        let is_first = |row: &u32| std::mem::take(&mut known[place_of(*row)]) == UNKNOWN;
        let firsts = UInt32Array::from_iter_values(rows.iter().copied().filter(is_first));
        let (found, new) = number(keys.take(&firsts)?.flat()?)?;
        firsts.values().iter().zip(found).for_each(|(&row, it)| known[place_of(row)] = it);
        rows.into_iter().for_each(|row| numbers[row as usize] = known[place_of(row)]);
        self.credit -= MISS_COST * firsts.len() as isize;
        Ok((numbers, new.into_iter().map(|at| firsts.value(at as usize)).collect()))
    }

    /// Each row's place, if all have one in this array or in a new one.
    fn places(&mut self, keys: &Batch) -> Option<ScalarBuffer<u32>> {
        let columns = keys.columns.iter().filter(|_| keys.rows > 0).map(Placed::of);
        let mut columns = columns.collect::<Option<Vec<_>>>().filter(|it| !it.is_empty())?;
        let mut own: Vec<_> = columns.iter().map(Placed::extent).collect();
        if (CHEAP_PLACES..=self.most_places).contains(&places_in(&own)) {
            self.entries.resize_with(columns.len(), Entries::default);
            for ((column, extent), entries) in
                columns.iter_mut().zip(&mut own).zip(&mut self.entries)
            {
                if let Placed::Codes(codes) = *column
                    && entries.learn(codes.values())
                {
                    *column = Placed::Entries(codes, entries);
                    *extent = column.extent();
                }
            }
        }
        let pairs = || self.extents.iter().zip(&own);
        if self.extents.is_empty() || !pairs().all(|(old, own)| old.covers(own)) {
            let wider = Vec::from_iter(pairs().map(|(old, own)| old.widened(own)));
            let fits = |it: &Vec<_>| !it.is_empty() && places_in(it) <= self.most_places;
            let extents = [wider, own].into_iter().find(fits)?;
            let size = Some(places_in(&extents)).filter(|&size| size as isize <= self.credit)?;
            self.credit -= size as isize;
            (self.extents, self.numbers) = (extents, vec![UNKNOWN; size]);
        }
        let mut each = columns.iter().zip(&self.extents);
        let first = each.next().map(|(column, extent)| column.places(extent))?;
        Some(each.fold(first, |before, (column, extent)| {
            let (own, size) = (column.places(extent), extent.places() as u32);
            let both = |(&before, &own): (&u32, &u32)| before * size + own;
            vectorised(
                #[inline(always)]
                || Vec::from_iter(before.iter().zip(own.iter()).map(both)).into(),
            )
        }))
    }
}
