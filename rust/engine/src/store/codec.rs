//! Batches as bytes, for files that only the run that wrote them reads.
//!
//! Spill is read in blocks of a few hundred rows, where Arrow's IPC format costs too much: finding
//! the switches in 70 million shuffled rows takes 16% longer as a whole with it, and 59% longer
//! with its lz4. This writes each buffer behind its length and aligned to 16 bytes: as it is, or
//! [trimmed](super::trim) if that saves an eighth.

use arrow_array::{Array, make_array};
use arrow_buffer::{BooleanBuffer, Buffer, MutableBuffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::DataType;

use super::trim;
use crate::base::Batch;

pub const ALIGN: usize = 16;

/// Zeros that are aligned as [`decode`] needs.
pub fn aligned_zeros(bytes: usize) -> MutableBuffer {
    let mut buffer = MutableBuffer::from(vec![0u128; bytes.div_ceil(ALIGN)]);
    buffer.truncate(bytes);
    buffer
}

fn put_numbers(out: &mut Vec<u8>, first: usize, second: usize) {
    out.extend_from_slice(&(first as u64).to_ne_bytes());
    out.extend_from_slice(&(second as u64).to_ne_bytes());
}

fn put_buffer(out: &mut Vec<u8>, buffer: &[u8]) {
    put_numbers(out, buffer.len(), 0);
    out.extend_from_slice(buffer);
    out.resize(out.len().next_multiple_of(ALIGN), 0);
}

/// Writes a buffer of values that are `W` bytes each.
fn put_values<const W: usize>(out: &mut Vec<u8>, buffer: &[u8]) {
    let kept = trim::varying::<W>(buffer);
    if !buffer.len().is_multiple_of(W)
        || trim::size(buffer.len() / W, W, &kept) > buffer.len() / 8 * 7
    {
        return put_buffer(out, buffer);
    }
    put_numbers(out, buffer.len(), W);
    put_numbers(out, kept.start, kept.end);
    trim::trim::<W>(buffer, kept, out);
    out.resize(out.len().next_multiple_of(ALIGN), 0);
}

fn put_array(out: &mut Vec<u8>, data: &ArrayData) {
    put_numbers(out, data.len(), data.offset());
    put_numbers(out, data.buffers().len(), data.nulls().is_some().into());
    if let Some(nulls) = data.nulls() {
        put_buffer(out, &nulls.inner().sliced());
    }
    let is_views = matches!(data.data_type(), DataType::Utf8View | DataType::BinaryView);
    let mut width = if is_views { Some(16) } else { data.data_type().primitive_width() };
    for buffer in data.buffers() {
        match width.take() {
            Some(4) => put_values::<4>(out, buffer),
            Some(8) => put_values::<8>(out, buffer),
            Some(16) => put_values::<16>(out, buffer),
            _ => put_buffer(out, buffer),
        }
    }
    data.child_data().iter().for_each(|child| put_array(out, child));
}

/// The bytes of a compacted batch.
pub fn encode(batch: &Batch) -> Vec<u8> {
    let mut out = Vec::with_capacity(batch.bytes() + batch.columns.len() * (batch.rows / 8 + 96));
    batch.columns.iter().for_each(|column| put_array(&mut out, &column.to_data()));
    out
}

fn child_types(data: &DataType) -> Vec<&DataType> {
    use DataType as D;
    match data {
        D::List(item) | D::LargeList(item) | D::ListView(item) | D::LargeListView(item) => {
            vec![item.data_type()]
        }
        D::FixedSizeList(item, _) | D::Map(item, _) => vec![item.data_type()],
        D::Struct(fields) => fields.iter().map(|field| field.data_type()).collect(),
        D::Union(fields, _) => fields.iter().map(|(_, field)| field.data_type()).collect(),
        D::Dictionary(_, values) => vec![values],
        D::RunEndEncoded(ends, values) => vec![ends.data_type(), values.data_type()],
        _ => Vec::new(),
    }
}

struct BlockReader {
    bytes: Buffer,
    at: usize,
}

impl BlockReader {
    fn numbers(&mut self) -> (usize, usize) {
        let words: &[u64] = self.bytes.typed_data();
        let at = self.at / 8;
        self.at += ALIGN;
        (words[at] as usize, words[at + 1] as usize)
    }

    fn buffer(&mut self) -> Buffer {
        let (length, width) = self.numbers();
        if width > 0 {
            return self.trimmed(length, width);
        }
        let buffer = self.bytes.slice_with_length(self.at, length);
        self.at += length.next_multiple_of(ALIGN);
        buffer
    }

    fn trimmed(&mut self, length: usize, width: usize) -> Buffer {
        let (from, to) = self.numbers();
        let (trimmed, mut values) = (&self.bytes[self.at..], aligned_zeros(length));
        match width {
            4 => trim::restore::<4>(trimmed, from..to, &mut values),
            8 => trim::restore::<8>(trimmed, from..to, &mut values),
            _ => trim::restore::<16>(trimmed, from..to, &mut values),
        }
        self.at += trim::size(length / width, width, &(from..to)).next_multiple_of(ALIGN);
        values.into()
    }

    /// # Safety
    /// As for [`decode`].
    unsafe fn array(&mut self, data: &DataType) -> ArrayData {
        let (rows, offset) = self.numbers();
        let (buffers, has_nulls) = self.numbers();
        let nulls = (has_nulls == 1).then(|| BooleanBuffer::new(self.buffer(), 0, rows));
        let array = ArrayData::builder(data.clone())
            .len(rows)
            .offset(offset)
            .nulls(nulls.map(NullBuffer::new))
            .buffers((0..buffers).map(|_| self.buffer()).collect());
        // SAFETY: these are the parts of a valid array of this type, as `put_array` wrote them.
        unsafe {
            let children = child_types(data).into_iter().map(|child| self.array(child));
            array.child_data(children.collect()).build_unchecked()
        }
    }
}

/// The batch that [`encode`] was given.
///
/// # Safety
/// `bytes` is aligned to 16, and is what `encode` made of a batch with these types and rows.
pub unsafe fn decode(bytes: Buffer, types: &[DataType], rows: usize) -> Batch {
    let mut reader = BlockReader { bytes, at: 0 };
    // SAFETY: the caller's promise.
    let columns = types.iter().map(|data| make_array(unsafe { reader.array(data) }));
    Batch::new(columns.collect(), rows)
}
