//! R's data frames, as `to_storage()` gives them, as the engine's batches.

use std::cell::RefCell;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr::{NonNull, null_mut};
use std::sync::{Arc, Weak};

use arrow_array::builder::make_view;
use arrow_array::{Array, ArrayRef, BinaryViewArray, BooleanArray, Float64Array, Int32Array};
use arrow_array::{ListArray, StringViewArray, StructArray, UInt32Array};
use arrow_buffer::{
    ArrowNativeType, BooleanBuffer, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer,
};
use arrow_schema::{DataType, Field};
use extendr_api::{GetSexp, List, Robj, Rtype, Types};
use extendr_ffi::{ALTREP, DATAPTR_RO, R_NaString, SEXP, XLENGTH, cetype_t};
use keyplyr_engine::base::{
    Batch, Error, Kind, Result, coded, flat, is_fit_dictionary, prefetch_at,
};
use keyplyr_engine::exchange::from_r;
use keyplyr_engine::types::Schema;

use crate::strings::bytes_of;
use crate::{json, lazy_text};

const NA_INTEGER: i32 = i32::MIN;
/// Few enough to stay in the processor's cache.
const MOST_SLOTS: usize = 1 << 14;
/// How many rows ahead a string is fetched.
const AHEAD: usize = 24;
/// Views have 32-bit offsets, so longer text takes several buffers.
const BUFFER_BYTES: usize = 1 << 30;

unsafe extern "C" {
    fn Rf_getCharCE(string: *mut c_void) -> cetype_t;
}

/// A vector that the engine reads in place, and what its buffer holds. The engine may drop that
/// on any thread.
type Loan = (Robj, Weak<()>);

thread_local! {
    /// R is gone by the time that this would be dropped.
    static LENT: ManuallyDrop<RefCell<Vec<Loan>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// Lets R collect the vectors that the engine has finished with.
pub fn release_unused() {
    LENT.with(|lent| lent.borrow_mut().retain(|(_, loan)| loan.upgrade().is_some()));
}

/// The rows of `list(schema, rows, columns)`.
pub fn table(table: &Robj) -> Result<Vec<Batch>> {
    let [schema, rows, columns] = parts(table)?;
    let schema: Schema = serde_json::from_value(json::from_r(&schema)?).map_err(Error::internal)?;
    let rows: usize = serde_json::from_value(json::from_r(&rows)?).map_err(Error::internal)?;
    let mut chunked = Vec::new();
    for (values, column) in elements(&columns)?.iter().zip(&schema) {
        let chunks = match lazy_text::waiting_chunks(values) {
            Some(chunks) => chunks.into_iter().map(|chunk| Arc::new(chunk) as ArrayRef).collect(),
            None if values.rtype() == Rtype::Strings && column.ty.data == DataType::Utf8View => {
                vec![text(values)?]
            }
            None => vec![from_r(&array(values, &column.ty.data, rows)?, column)?],
        };
        if chunks.iter().map(Array::len).sum::<usize>() != rows {
            let message = format!("Column `{}` doesn't have one value for each row.", column.name);
            return Err(Error::new(Kind::Column, message));
        }
        chunked.push(chunks);
    }
    Ok(batches(chunked, rows))
}

/// Cuts the columns wherever a chunk of one of them ends.
fn batches(mut columns: Vec<Vec<ArrayRef>>, mut rows_left: usize) -> Vec<Batch> {
    for chunks in &mut columns {
        chunks.retain(|chunk| !chunk.is_empty());
        chunks.reverse();
    }
    let mut batches = Vec::new();
    while rows_left > 0 {
        let next: Vec<_> = columns.iter_mut().filter_map(Vec::pop).collect();
        let rows = next.iter().map(Array::len).min().unwrap_or(rows_left);
        for (chunks, chunk) in columns.iter_mut().zip(&next) {
            chunks.extend((chunk.len() > rows).then(|| chunk.slice(rows, chunk.len() - rows)));
        }
        batches.push(Batch::new(next.iter().map(|chunk| chunk.slice(0, rows)).collect(), rows));
        rows_left -= rows;
    }
    batches
}

fn elements(list: &Robj) -> Result<Vec<Robj>> {
    Ok(List::try_from(list).map_err(Error::internal)?.values().collect())
}

fn parts<const N: usize>(list: &Robj) -> Result<[Robj; N]> {
    elements(list)?.try_into().map_err(|_| Error::internal("a stored table is misshapen"))
}

/// Doubles go bit for bit and with no nulls, for [`from_r`] to tell NA from NaN.
fn array(values: &Robj, to: &DataType, rows: usize) -> Result<ArrayRef> {
    Ok(match (values.rtype(), to) {
        (Rtype::Doubles, _) => Arc::new(Float64Array::new(numbers(values), None)),
        (Rtype::Integers, _) => Arc::new(integers(values)),
        (Rtype::Logicals, _) => Arc::new(BooleanArray::from_unary(&integers(values), |x| x != 0)),
        (Rtype::Strings, _) => flat(&text(values)?)?,
        (_, DataType::List(item)) => {
            let [sizes, items] = parts(values)?;
            let sizes = integers(&sizes);
            let lengths = sizes.iter().map(|size| size.unwrap_or(0) as usize);
            let offsets = OffsetBuffer::<i32>::try_from_lengths(lengths).map_err(|_| {
                Error::new(Kind::Limit, "A list column holds more than 2 billion items.")
            })?;
            let items = array(&items, item.data_type(), offsets[sizes.len()] as usize)?;
            let item = Arc::new(Field::new_list_field(items.data_type().clone(), true));
            Arc::new(ListArray::try_new(item, offsets, items, sizes.nulls().cloned())?)
        }
        (_, DataType::Struct(fields)) => {
            let (mut sent, mut children) = (Vec::new(), Vec::new());
            for (child, field) in elements(values)?.iter().zip(fields) {
                let child = array(child, field.data_type(), rows)?;
                sent.push(Field::new(field.name(), child.data_type().clone(), true));
                children.push(child);
            }
            Arc::new(StructArray::try_new_with_length(sent.into(), children, None, rows)?)
        }
        _ => {
            let list = List::try_from(values).map_err(Error::internal)?;
            let bytes = list.values().map(|raw| raw.as_raw_slice().map(<[u8]>::to_vec));
            Arc::new(bytes.collect::<BinaryViewArray>())
        }
    })
}

/// The elements of a vector, which must be of the type `T`.
fn slice_of<T>(vector: &Robj) -> &[T] {
    // SAFETY: the vector is protected. One with no elements has no valid start.
    unsafe {
        match XLENGTH(vector.get()) as usize {
            0 => &[],
            length => std::slice::from_raw_parts(DATAPTR_RO(vector.get()).cast(), length),
        }
    }
}

fn numbers<T: ArrowNativeType>(vector: &Robj) -> ScalarBuffer<T> {
    let values = slice_of::<T>(vector);
    // SAFETY: the vector is protected.
    let may_move = unsafe { ALTREP(vector.get()) } != 0;
    if may_move || values.is_empty() {
        return values.to_vec().into();
    }
    let (loan, held) = (Arc::new(()), vector.clone());
    LENT.with(|lent| lent.borrow_mut().push((held, Arc::downgrade(&loan))));
    let start = NonNull::from(values).cast();
    // SAFETY: the vector is protected while the loan lives, and R copies it to change it.
    unsafe { Buffer::from_custom_allocation(start, size_of_val(values), loan) }.into()
}

fn nulls<T>(values: &[T], is_present: impl Fn(&T) -> bool) -> Option<NullBuffer> {
    let present = BooleanBuffer::collect_bool(values.len(), |row| is_present(&values[row]));
    Some(NullBuffer::new(present)).filter(|nulls| nulls.null_count() > 0)
}

fn integers(vector: &Robj) -> Int32Array {
    let values = numbers::<i32>(vector);
    let nulls = nulls(&values, |&x| x != NA_INTEGER);
    Int32Array::new(values, nulls)
}

fn is_missing(string: SEXP) -> bool {
    // SAFETY: R sets this before any package is loaded.
    string == unsafe { R_NaString }
}

/// What `read` makes of each string's bytes, or of `None` if they may not be UTF-8. Equal strings
/// are one object in R, so one that was seen lately isn't read again.
fn each_string<T: Copy + Default>(
    strings: &[SEXP],
    is_native_utf8: bool,
    mut read: impl FnMut(Option<&[u8]>) -> T,
) -> impl Iterator<Item = T> {
    let mut slots =
        vec![(null_mut(), T::default()); strings.len().next_power_of_two().min(MOST_SLOTS)];
    strings.iter().enumerate().map(move |(row, &string)| {
        // Strings lie all over R's heap. A short one's bytes follow its header, on the next line.
        if let Some(&soon) = strings.get(row + AHEAD) {
            let start = soon.cast::<u8>().cast_const();
            prefetch_at(start);
            prefetch_at(start.wrapping_add(64));
        }
        if is_missing(string) {
            return T::default();
        }
        let hash = (string.addr() as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40;
        let at = hash as usize & (slots.len() - 1);
        if slots[at].0 != string {
            // SAFETY: the string's vector is protected.
            let (bytes, encoding) = unsafe { (bytes_of(string), || Rf_getCharCE(string.cast())) };
            let is_utf8 = bytes.is_ascii()
                || match encoding() {
                    cetype_t::CE_LATIN1 => false,
                    cetype_t::CE_NATIVE if !is_native_utf8 => false,
                    _ => str::from_utf8(bytes).is_ok(),
                };
            slots[at] = (string, read(is_utf8.then_some(bytes)));
        }
        slots[at].1
    })
}

/// The positions, from 1, of the strings that must first be converted or refused.
pub fn unreadable_strings(vector: &Robj, is_utf8_locale: bool) -> Vec<f64> {
    if vector.rtype() != Rtype::Strings || lazy_text::waiting_chunks(vector).is_some() {
        return Vec::new();
    }
    let unreadable = each_string(slice_of(vector), is_utf8_locale, |bytes| bytes.is_none());
    unreadable.enumerate().filter(|it| it.1).map(|(at, _)| (at + 1) as f64).collect()
}

/// Short text is left as codes, which take a quarter of the memory that views do.
fn text(vector: &Robj) -> Result<ArrayRef> {
    let strings = slice_of::<SEXP>(vector);
    let (mut buffers, mut long, mut is_valid) = (Vec::<Buffer>::new(), Vec::new(), true);
    // A missing row has the code 0.
    let mut views = vec![0];
    let code = |bytes: Option<&[u8]>| {
        is_valid &= bytes.is_some();
        let bytes = bytes.unwrap_or_default();
        if long.len() > BUFFER_BYTES {
            buffers.push(std::mem::take(&mut long).into());
        }
        views.push(make_view(bytes, buffers.len() as u32, long.len() as u32));
        if bytes.len() > 12 {
            long.extend_from_slice(bytes);
        }
        views.len() as u32 - 1
    };
    let codes: Vec<u32> = each_string(strings, true, code).collect();
    if !is_valid {
        return Err(Error::new(Kind::Value, "A data frame's text was changed in place.")
            .hint("Call `as_keyplyr()` on it again."));
    }
    buffers.extend((!long.is_empty()).then(|| long.into()));
    let nulls = nulls(strings, |&string| !is_missing(string));
    // SAFETY: each view was made from valid UTF-8, at its place in the buffers.
    let entries = unsafe { StringViewArray::new_unchecked(views.into(), buffers.into(), None) };
    let is_fit = is_fit_dictionary(&entries);
    let column = coded(UInt32Array::new(codes.into(), nulls), Arc::new(entries));
    if is_fit { Ok(column) } else { flat(&column) }
}
