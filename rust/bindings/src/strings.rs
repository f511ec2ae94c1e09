//! R's strings from the engine's text.

use std::hash::BuildHasher;
use std::slice;

use arrow_array::{Array, StringViewArray};
use extendr_ffi::*;
use foldhash::fast::FixedState;
use keyplyr_engine::base::in_huge_pages;

const MOST_SLOTS: usize = 1 << 20;

/// The bytes of a string.
///
/// # Safety
/// `string` must be a `CHARSXP` that lives for `'a`.
pub unsafe fn bytes_of<'a>(string: SEXP) -> &'a [u8] {
    // SAFETY: R's strings never change or move.
    unsafe { slice::from_raw_parts(R_CHAR(string).cast(), LENGTH(string) as usize) }
}

/// One string, unprotected.
///
/// # Safety
/// This must be R's thread.
pub unsafe fn string(text: Option<&str>) -> SEXP {
    // SAFETY: the engine has checked that the text holds no NUL.
    unsafe {
        text.map_or(R_NaString, |text| {
            Rf_mkCharLenCE(text.as_ptr().cast(), text.len() as i32, cetype_t::CE_UTF8)
        })
    }
}

/// An ordinary character vector, unprotected.
///
/// R looks every new string up in a table of all its strings, which is slow for long columns of
/// ids. So a slot for each hash remembers the latest string that had it.
///
/// # Safety
/// This must be R's thread.
pub unsafe fn strings(chunks: &[StringViewArray]) -> SEXP {
    let rows: usize = chunks.iter().map(Array::len).sum();
    let slot_count = rows.next_power_of_two().min(MOST_SLOTS);
    // SAFETY: each string is in `made`, which is protected, before R allocates again. The slots
    // are R's memory so that a failure to allocate loses nothing, and they start as zeros.
    unsafe {
        let made = Rf_protect(Rf_allocVector(SEXPTYPE::STRSXP, rows as R_xlen_t));
        let slot_bytes = slot_count * size_of::<(u64, SEXP)>();
        let slots = RAW(Rf_protect(Rf_allocVector(SEXPTYPE::RAWSXP, slot_bytes as R_xlen_t)));
        in_huge_pages(slots, slot_bytes).write_bytes(0, slot_bytes);
        let slots = slice::from_raw_parts_mut(slots.cast::<(u64, SEXP)>(), slot_count);
        let mut remembered = |text: &str| {
            let hash = FixedState::default().hash_one(text.as_bytes());
            let (seen, held) = &mut slots[hash as usize & (slot_count - 1)];
            if *seen != hash || held.is_null() || bytes_of(*held) != text.as_bytes() {
                (*seen, *held) = (hash, string(Some(text)));
            }
            *held
        };
        let mut at = 0;
        for chunk in chunks {
            let mut last = None;
            for (row, &view) in chunk.views().iter().enumerate() {
                let value = match last {
                    _ if chunk.is_null(row) => R_NaString,
                    Some((seen, value)) if seen == view => value,
                    _ => last.insert((view, remembered(chunk.value(row)))).1,
                };
                SET_STRING_ELT(made, at, value);
                at += 1;
            }
        }
        Rf_unprotect(2);
        made
    }
}
