//! The engine's vectors as R's.

use arrow_array::{Array, LargeBinaryArray};
use extendr_api::Robj;
use extendr_ffi::*;
use keyplyr_engine::base::{RVector, in_huge_pages};

use crate::{lazy_text, strings};

/// R's copy of a vector. Text that `may_wait` is made into strings when it is used.
pub fn vector(vector: &RVector, may_wait: bool) -> Robj {
    // SAFETY: this is R's thread, and each type is given with its own accessor.
    unsafe {
        Robj::from_sexp(match vector {
            RVector::Integers(values) => copied(values, SEXPTYPE::INTSXP, INTEGER),
            RVector::Doubles(values) => copied(values, SEXPTYPE::REALSXP, REAL),
            RVector::Text(chunks) if may_wait => lazy_text::new(chunks),
            RVector::Text(chunks) => strings::strings(chunks),
            RVector::Bytes(values) => raw_vectors(values),
        })
    }
}

unsafe fn copied<T: Copy>(
    chunks: &[impl AsRef<[T]>],
    kind: SEXPTYPE,
    start: unsafe extern "C" fn(SEXP) -> *mut T,
) -> SEXP {
    // SAFETY: the new vector has room for the values. One with none has no valid start.
    unsafe {
        let count: usize = chunks.iter().map(|it| it.as_ref().len()).sum();
        let made = Rf_allocVector(kind, count as R_xlen_t);
        if count > 0 {
            let mut next = in_huge_pages(start(made).cast(), count * size_of::<T>()).cast::<T>();
            for values in chunks.iter().map(AsRef::as_ref) {
                next.copy_from_nonoverlapping(values.as_ptr(), values.len());
                next = next.add(values.len());
            }
        }
        made
    }
}

unsafe fn raw_vectors(values: &LargeBinaryArray) -> SEXP {
    // SAFETY: the list is protected while its elements are made.
    unsafe {
        let made = Rf_protect(Rf_allocVector(SEXPTYPE::VECSXP, values.len() as R_xlen_t));
        for (at, bytes) in values.iter().enumerate() {
            let bytes = bytes.map_or(R_NilValue, |bytes| copied(&[bytes], SEXPTYPE::RAWSXP, RAW));
            SET_VECTOR_ELT(made, at as R_xlen_t, bytes);
        }
        Rf_unprotect(1);
        made
    }
}
