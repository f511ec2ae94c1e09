//! Text for R, as values and positions among them.
//!
//! R looks every new string up in its global cache, which costs far more than indexing a vector.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, LargeStringArray};
use arrow_buffer::OffsetBuffer;
use foldhash::fast::RandomState;

use super::vectors::{NA_INTEGER, integers, total_rows};
use crate::base::{Error, Kind, Result, Run};

const MOST_SLOTS: usize = 1 << 20;

/// The values, in which few repeat, and each row's position among them, from 1.
pub fn pool(chunks: Vec<ArrayRef>, name: &str, run: &Run) -> Result<Vec<ArrayRef>> {
    let rows = total_rows(&chunks);
    // A slot remembers only its latest value: one that is forgotten is merely sent twice.
    let mut slots = vec![(0_u32, 0_u32); rows.next_power_of_two().min(MOST_SLOTS)];
    let hasher = RandomState::default();
    let (mut bytes, mut ends) = (Vec::<u8>::new(), vec![0_i64]);
    let mut codes = Vec::with_capacity(rows);
    for chunk in chunks {
        run.check()?;
        let chunk = chunk.as_string_view();
        let mut last = None;
        for (row, &view) in chunk.views().iter().enumerate() {
            let code = match last {
                _ if chunk.is_null(row) => NA_INTEGER,
                Some((seen, code)) if seen == view => code,
                _ => {
                    let value = chunk.value(row).as_bytes();
                    let hash = hasher.hash_one(value);
                    let (at, tag) = (hash as usize & (slots.len() - 1), (hash >> 32) as u32);
                    let held = |code: usize| &bytes[ends[code - 1] as usize..ends[code] as usize];
                    let (seen, code) = slots[at];
                    if code == 0 || seen != tag || held(code as usize) != value {
                        if memchr::memchr(0, value).is_some() {
                            return Err(holds_nul(name, codes.len() + 1));
                        }
                        slots[at] = (tag, ends.len() as u32);
                        bytes.extend_from_slice(value);
                        ends.push(bytes.len() as i64);
                    }
                    last = Some((view, slots[at].1 as i32));
                    slots[at].1 as i32
                }
            };
            codes.push(code);
        }
    }
    let values = LargeStringArray::try_new(OffsetBuffer::new(ends.into()), bytes.into(), None)?;
    Ok(vec![Arc::new(values), integers(codes)])
}

fn holds_nul(name: &str, at: usize) -> Error {
    let message = format!("Value {at} of column `{name}` has a NUL, which R's strings can't hold.");
    Error::new(Kind::Value, message)
        .hint("Drop the column or the row, or write the result with `sink_parquet()`.")
}
