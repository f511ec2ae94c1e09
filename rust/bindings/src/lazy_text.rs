//! Character vectors whose strings are made when they are first used (ALTREP).
//!
//! Such a vector starts with an external pointer to the engine's text as its `data1`. A few strings
//! can be read one by one, as in printing. Any other use makes an ordinary vector as its `data2`,
//! which stands for it from then on, and lets go of the text. It has no state of its own to
//! serialize, so R saves it as an ordinary vector, which can be read without this package.
//!
//! R calls the methods here on its own thread, and with a protected vector of this class.

use std::cell::{Cell, OnceCell};
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::rc::Rc;

use arrow_array::{Array, StringViewArray};
use extendr_api::{GetSexp, Robj};
use extendr_ffi::*;

use crate::strings::{string, strings};

/// One row in this many may be read alone. After that it is quicker to make them all.
const ROWS_PER_GLANCE: usize = 256;

thread_local! {
    static CLASS: OnceCell<R_altrep_class_t> = const { OnceCell::new() };
    static WAITING_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// Shared by a vector and its duplicates.
struct Text {
    chunks: Vec<StringViewArray>,
    /// The row at which each chunk starts, and then the number of rows.
    starts: Vec<usize>,
    glances_left: Cell<usize>,
    bytes: usize,
}

impl Text {
    fn new(chunks: &[StringViewArray]) -> Self {
        let mut starts = vec![0];
        chunks.iter().for_each(|chunk| starts.push(starts[starts.len() - 1] + chunk.len()));
        let bytes = chunks.iter().map(Array::get_buffer_memory_size).sum();
        WAITING_BYTES.set(WAITING_BYTES.get() + bytes);
        let glances_left = Cell::new(starts[chunks.len()] / ROWS_PER_GLANCE);
        Self { chunks: chunks.to_vec(), starts, glances_left, bytes }
    }

    fn rows(&self) -> usize {
        self.starts[self.chunks.len()]
    }

    fn get(&self, row: usize) -> Option<&str> {
        let at = self.starts.partition_point(|&start| start <= row) - 1;
        let (chunk, row) = (self.chunks.get(at)?, row - self.starts[at]);
        chunk.is_valid(row).then(|| chunk.value(row))
    }

    /// Whether this many more rows may be read alone.
    fn allows_glances(&self, rows: usize) -> bool {
        let left = self.glances_left.get().checked_sub(rows);
        left.inspect(|&left| self.glances_left.set(left)).is_some()
    }
}

impl Drop for Text {
    fn drop(&mut self) {
        WAITING_BYTES.set(WAITING_BYTES.get() - self.bytes);
    }
}

/// The bytes of all the text that waits.
pub fn waiting_bytes() -> usize {
    WAITING_BYTES.get()
}

/// A vector of this text, unprotected.
///
/// # Safety
/// This must be R's thread.
pub unsafe fn new(chunks: &[StringViewArray]) -> SEXP {
    // SAFETY: the pointer is a new count of a `Text`.
    unsafe { with_text(|| Rc::into_raw(Rc::new(Text::new(chunks)))) }
}

/// The text of any vector that still waits, so that it can go back to the engine as it is.
pub fn waiting_chunks(vector: &Robj) -> Option<Vec<StringViewArray>> {
    let class = CLASS.with(|class| class.get().copied())?;
    // SAFETY: only a vector of this class is looked into.
    unsafe {
        let vector = vector.get();
        let is_ours = R_altrep_inherits(vector, class) == Rboolean::TRUE;
        is_ours.then(|| waiting(vector)).flatten().map(|text| text.chunks.clone())
    }
}

/// `count` gives a count of an `Rc`, and is called once R has a place for it.
unsafe fn with_text(count: impl FnOnce() -> *const Text) -> SEXP {
    // SAFETY: the external pointer is protected until the vector holds it.
    unsafe {
        let class = CLASS.with(|class| *class.get_or_init(|| register()));
        let owner = Rf_protect(R_MakeExternalPtr(null_mut(), R_NilValue, R_NilValue));
        R_RegisterCFinalizerEx(owner, Some(release), Rboolean::FALSE);
        R_SetExternalPtrAddr(owner, count().cast_mut().cast());
        let vector = R_new_altrep(class, owner, R_NilValue);
        Rf_unprotect(1);
        vector
    }
}

unsafe extern "C" fn release(owner: SEXP) {
    // SAFETY: the address is null or a count of a `Text`, which is given up once.
    unsafe {
        let text = R_ExternalPtrAddr(owner).cast::<Text>();
        R_ClearExternalPtr(owner);
        if !text.is_null() {
            Rc::decrement_strong_count(text);
        }
    }
}

/// The text, which lives until the vector is [`made`].
unsafe fn waiting<'a>(vector: SEXP) -> Option<&'a Text> {
    // SAFETY: see `release`.
    unsafe { R_ExternalPtrAddr(R_altrep_data1(vector)).cast::<Text>().as_ref() }
}

/// The ordinary vector that stands for this one.
unsafe fn made(vector: SEXP) -> SEXP {
    // SAFETY: the text is released only once its strings are in place.
    unsafe {
        if let Some(text) = waiting(vector) {
            Rf_protect(vector);
            R_set_altrep_data2(vector, strings(&text.chunks));
            release(R_altrep_data1(vector));
            Rf_unprotect(1);
        }
        R_altrep_data2(vector)
    }
}

unsafe extern "C" fn length(vector: SEXP) -> R_xlen_t {
    // SAFETY: see the module's note.
    unsafe { waiting(vector).map_or_else(|| XLENGTH(made(vector)), |text| text.rows() as R_xlen_t) }
}

unsafe extern "C" fn duplicate(vector: SEXP, _is_deep: Rboolean) -> SEXP {
    // SAFETY: the address is that of an `Rc`. Null has R copy the strings itself.
    unsafe {
        let text = R_ExternalPtrAddr(R_altrep_data1(vector)).cast_const().cast::<Text>();
        if text.is_null() {
            return null_mut();
        }
        with_text(|| {
            Rc::increment_strong_count(text);
            text
        })
    }
}

unsafe extern "C" fn start(vector: SEXP, _is_writable: Rboolean) -> *mut c_void {
    // SAFETY: the ordinary vector is this one's alone, so it may be written.
    unsafe { STRING_PTR_RO(made(vector)).cast_mut().cast() }
}

unsafe extern "C" fn start_if_made(vector: SEXP) -> *const c_void {
    // SAFETY: see the module's note.
    unsafe { if waiting(vector).is_some() { null() } else { STRING_PTR_RO(made(vector)).cast() } }
}

unsafe extern "C" fn element(vector: SEXP, at: R_xlen_t) -> SEXP {
    // SAFETY: callers take a string to live as long as its vector, so the owner keeps it.
    unsafe {
        let Some(text) = waiting(vector).filter(|text| text.allows_glances(1)) else {
            return STRING_ELT(made(vector), at);
        };
        let (owner, value) = (R_altrep_data1(vector), Rf_protect(string(text.get(at as usize))));
        R_SetExternalPtrProtected(owner, Rf_cons(value, R_ExternalPtrProtected(owner)));
        Rf_unprotect(1);
        value
    }
}

unsafe extern "C" fn set_element(vector: SEXP, at: R_xlen_t, value: SEXP) {
    // SAFETY: the value is protected while the others are made.
    unsafe {
        Rf_protect(value);
        SET_STRING_ELT(made(vector), at, value);
        Rf_unprotect(1);
    }
}

/// `positions` are integers or doubles, from 1. One that is missing or past the end gives NA.
unsafe extern "C" fn subset(vector: SEXP, positions: SEXP, _call: SEXP) -> SEXP {
    // SAFETY: only rows of the vector are read, and the result is protected while it is filled.
    unsafe {
        let (count, rows) = (XLENGTH(positions), length(vector));
        let is_integer = TYPEOF(positions) == SEXPTYPE::INTSXP;
        let text = waiting(vector).filter(|text| text.allows_glances(count as usize));
        let all = if text.is_some() { null() } else { STRING_PTR_RO(made(vector)) };
        let chosen = Rf_protect(Rf_allocVector(SEXPTYPE::STRSXP, count));
        for at in 0..count {
            let position = match is_integer {
                true => INTEGER_ELT(positions, at) as R_xlen_t,
                false => REAL_ELT(positions, at) as R_xlen_t,
            };
            let value = match text {
                _ if position < 1 || position > rows => R_NaString,
                Some(text) => string(text.get(position as usize - 1)),
                None => *all.add(position as usize - 1),
            };
            SET_STRING_ELT(chosen, at, value);
        }
        Rf_unprotect(1);
        chosen
    }
}

/// The vectors may outlive the package. R would take their methods away with the library that the
/// class names, so it names none, and the library stays in memory.
unsafe fn register() -> R_altrep_class_t {
    stay_loaded();
    // SAFETY: the names end in NUL, and R keeps the class for good.
    unsafe {
        let class = R_make_altstring_class(c"lazy_text".as_ptr(), c"keyplyr".as_ptr(), null_mut());
        R_set_altrep_Length_method(class, Some(length));
        R_set_altrep_Duplicate_method(class, Some(duplicate));
        R_set_altvec_Dataptr_method(class, Some(start));
        R_set_altvec_Dataptr_or_null_method(class, Some(start_if_made));
        R_set_altvec_Extract_subset_method(class, Some(subset));
        R_set_altstring_Elt_method(class, Some(element));
        R_set_altstring_Set_elt_method(class, Some(set_element));
        class
    }
}

#[cfg(unix)]
fn stay_loaded() {
    // SAFETY: `dladdr` fills in the name of this library, whose new handle is never closed.
    unsafe {
        let mut library: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(stay_loaded as *const c_void, &mut library) != 0 {
            libc::dlopen(library.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        }
    }
}

#[cfg(windows)]
fn stay_loaded() {
    const PIN: u32 = 1;
    const FROM_ADDRESS: u32 = 4;
    unsafe extern "system" {
        fn GetModuleHandleExW(flags: u32, name: *const u16, module: *mut *mut c_void) -> i32;
    }
    // SAFETY: with these flags the name is any address within the library.
    unsafe { GetModuleHandleExW(PIN | FROM_ADDRESS, stay_loaded as *const u16, &mut null_mut()) };
}
