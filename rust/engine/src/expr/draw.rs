//! A number between 0 and 1 that looks random, and depends only on a seed and a row's values.
//!
//! Users rely on the same keys being drawn in every release and on every platform, so nothing here
//! may change, and no crate's hash is used. Each value is a tag and then some 64-bit words, which
//! are added in turn to a state that is stirred with the finaliser of SplitMix64.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{ArrayRef, Float64Array};
use arrow_schema::DataType as D;

use super::arrays::recycle::widen;
use super::bound::{Bound, wrong_types};
use super::cast::{digits_of, is_whole_decimal};
use crate::base::Result;
use crate::types::{Mode, Type, byte_views, per_second, time_unit};

/// What a key is taken for. A whole number is the same in every type that can hold it.
enum Drawn<'a> {
    Missing,
    Whole(i128),
    Fraction(f64),
    Bytes(&'a [u8]),
}

fn stir(state: u64, word: u64) -> u64 {
    let x = (state ^ word).wrapping_add(0x9E37_79B9_7F4A_7C15);
    let x = (x ^ x >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let x = (x ^ x >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    x ^ x >> 31
}

impl Drawn<'_> {
    fn real(x: f64) -> Self {
        match x {
            _ if x.is_nan() => Self::Missing,
            _ if x.fract() == 0.0 && x.abs() < 1e38 => Self::Whole(x as i128),
            _ => Self::Fraction(x),
        }
    }

    fn added_to(self, state: u64) -> u64 {
        match self {
            Self::Missing => stir(state, 0),
            Self::Whole(n) => [1, n as u64, (n >> 64) as u64].into_iter().fold(state, stir),
            Self::Fraction(x) => [2, x.to_bits()].into_iter().fold(state, stir),
            Self::Bytes(bytes) => {
                let word = |chunk: &[u8]| chunk.iter().rfold(0, |x, &b| x << 8 | u64::from(b));
                let words = [3, bytes.len() as u64].into_iter().chain(bytes.chunks(8).map(word));
                words.fold(state, stir)
            }
        }
    }
}

type KeyAdder = Box<dyn Fn(&ArrayRef, &mut [u64]) + Send + Sync>;

fn add_all<'a>(values: impl Iterator<Item = Option<Drawn<'a>>>, states: &mut [u64]) {
    for (state, value) in states.iter_mut().zip(values) {
        *state = value.unwrap_or(Drawn::Missing).added_to(*state);
    }
}

/// A key in a plain storage, and the function that adds it to each row's state.
fn key_adder(x: Bound) -> Result<(Bound, KeyAdder)> {
    let longs = |scale: i64| -> KeyAdder {
        let whole = move |n: i64| Drawn::Whole(i128::from(n) * i128::from(scale));
        Box::new(move |x, to| {
            add_all(x.as_primitive::<Int64Type>().iter().map(|x| x.map(whole)), to)
        })
    };
    let bytes: KeyAdder =
        Box::new(|x, to| add_all(byte_views(x).iter().map(|x| x.map(Drawn::Bytes)), to));
    Ok(match x.mode() {
        Mode::Other => return Err(wrong_types("sample_keys", &[&x])),
        Mode::Binary => (x.converted(&Type::of(D::BinaryView)), bytes),
        Mode::Text | Mode::Factor => (x, bytes),
        _ if x.ty().data == D::UInt64 || is_whole_decimal(x.ty()) => {
            fn read(digits: &str) -> Drawn<'_> {
                digits.parse().map_or(Drawn::Bytes(digits.as_bytes()), Drawn::Whole)
            }
            (
                digits_of(x),
                Box::new(|x, to| add_all(x.as_string_view().iter().map(|x| x.map(read)), to)),
            )
        }
        Mode::Datetime => {
            let nanoseconds = 1_000_000_000 / time_unit(&x.ty().data).map_or(1, per_second);
            (x.stored_as(Type::INTEGER64), longs(nanoseconds))
        }
        Mode::Logical | Mode::Integer | Mode::Integer64 => (x.stored_as(Type::INTEGER64), longs(1)),
        Mode::Whole | Mode::Double | Mode::Date | Mode::Difftime => (
            x.doubles(),
            Box::new(|x, to| {
                add_all(x.as_primitive::<Float64Type>().iter().map(|x| x.map(Drawn::real)), to)
            }),
        ),
    })
}

/// The number for each row's `keys`. It is never 0 or 1.
pub fn draw(seed: i64, keys: &[Bound]) -> Result<Bound> {
    let keys = keys.iter().cloned().map(key_adder).collect::<Result<Vec<_>>>()?;
    Ok(Bound::computed(Type::DOUBLE, move |batch, run| {
        let mut states = vec![stir(0, seed as u64); batch.rows];
        for (key, add) in &keys {
            add(&widen(&key.values(batch, run)?, batch.rows)?, &mut states);
        }
        let number = |state: u64| ((state >> 12) as f64 + 0.5) / (1u64 << 52) as f64;
        Ok(Arc::new(Float64Array::from_iter_values(states.into_iter().map(number))))
    }))
}
