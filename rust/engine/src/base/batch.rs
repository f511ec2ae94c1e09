//! Batches of rows, and the streams that carry them between stages.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::ByteViewType;
use arrow_array::{Array, ArrayRef, BooleanArray, GenericByteViewArray, UInt32Array};
use arrow_array::{make_array, new_empty_array};
use arrow_data::transform::MutableArrayData;
use arrow_schema::DataType;
use arrow_select::filter::FilterBuilder;

use super::Result;
use super::codes::{LONGEST_ENTRY, as_coded, concat_codes, flat};
use crate::types::Column;

/// About what an array costs beyond its values.
pub const ARRAY_OVERHEAD: usize = 384;

/// Batches, pulled one at a time. After an error it must not be pulled again.
pub type Stream = Box<dyn Iterator<Item = Result<Batch>> + Send>;

/// A share of a table that one thread reads. A table is its parts, one after the other.
pub type Part = Box<dyn FnOnce() -> Result<Stream> + Send>;

/// Work on a stream that keeps its order.
pub type StreamWork = Arc<dyn Fn(Stream) -> Stream + Send + Sync>;

/// The stream that calls `next` until it gives `None`.
pub fn stream_from(mut next: impl FnMut() -> Result<Option<Batch>> + Send + 'static) -> Stream {
    Box::new(std::iter::from_fn(move || next().transpose()).fuse())
}

/// The stream that has no batches.
pub fn no_rows() -> Stream {
    Box::new(std::iter::empty())
}

/// The batches that have rows.
pub fn non_empty(batches: impl Iterator<Item = Result<Batch>> + Send + 'static) -> Stream {
    Box::new(batches.filter(|batch| !matches!(batch, Ok(Batch { rows: 0, .. }))))
}

/// The streams that `next` gives, one after the other. Each is read before the next is asked for.
pub fn flatten(mut next: impl FnMut() -> Result<Option<Stream>> + Send + 'static) -> Stream {
    let failure = |error| Box::new(std::iter::once(Err(error))) as Stream;
    let streams = std::iter::from_fn(move || next().transpose());
    Box::new(streams.flat_map(move |stream| stream.unwrap_or_else(failure)))
}

/// The parts one after the other, each opened when its turn comes.
pub fn chain(parts: Vec<Part>) -> Stream {
    let mut parts = parts.into_iter();
    flatten(move || parts.next().map(|part| part()).transpose())
}

/// Some rows of a table. Names and types are in the plan, so a batch is only its arrays.
#[derive(Clone, Debug)]
pub struct Batch {
    /// One array for each column, each `rows` long.
    pub columns: Vec<ArrayRef>,
    /// The number of rows, which a batch with no columns still has.
    pub rows: usize,
}

impl Batch {
    /// A batch of these columns.
    pub fn new(columns: Vec<ArrayRef>, rows: usize) -> Self {
        debug_assert!(columns.iter().all(|column| column.len() == rows));
        Self { columns, rows }
    }

    /// A batch with no rows.
    pub fn empty(schema: &[Column]) -> Self {
        Self::new(schema.iter().map(|column| new_empty_array(&column.ty.data)).collect(), 0)
    }

    /// The rows in `range`, without a copy.
    #[must_use]
    pub fn slice(&self, range: Range<usize>) -> Self {
        let slice = |column: &ArrayRef| column.slice(range.start, range.len());
        Self::new(self.columns.iter().map(slice).collect(), range.len())
    }

    /// The columns at these positions.
    #[must_use]
    pub fn select(&self, columns: &[usize]) -> Self {
        Self::new(columns.iter().map(|&at| self.columns[at].clone()).collect(), self.rows)
    }

    /// The same rows, with no column coded.
    pub fn flat(&self) -> Result<Self> {
        Ok(Self::new(self.columns.iter().map(flat).collect::<Result<_>>()?, self.rows))
    }

    /// The rows at these positions. A null position gives a row of missing values.
    pub fn take(&self, rows: &UInt32Array) -> Result<Self> {
        let take = |column: &ArrayRef| Ok(arrow_select::take::take(column, rows, None)?);
        Ok(Self::new(self.columns.iter().map(take).collect::<Result<_>>()?, rows.len()))
    }

    /// The rows where `keep` is true.
    pub fn filter(&self, keep: &BooleanArray) -> Result<Self> {
        let keep = FilterBuilder::new(keep).optimize().build();
        let filter = |column: &ArrayRef| Ok(keep.filter(column)?);
        Ok(Self::new(self.columns.iter().map(filter).collect::<Result<_>>()?, keep.count()))
    }

    /// The rows of one or more batches, in order.
    pub fn concat(batches: &[Self]) -> Result<Self> {
        if let [only] = batches {
            return Ok(only.clone());
        }
        let join = |at: usize| {
            let arrays: Vec<_> = batches.iter().map(|batch| batch.columns[at].as_ref()).collect();
            concat_arrays(&arrays)
        };
        let columns = (0..batches[0].columns.len()).map(join).collect::<Result<_>>()?;
        Ok(Self::new(columns, batches.iter().map(|batch| batch.rows).sum()))
    }

    /// The same rows in buffers of their own size. A slice or a filtered text column pins the
    /// whole buffer that it came from, and codes pin their dictionary, so whatever is kept for long is compacted first.
    #[must_use]
    pub fn compact(&self) -> Self {
        Self::new(self.columns.iter().map(compact_array).collect(), self.rows)
    }

    /// The bytes that the rows take once compacted.
    pub fn bytes(&self) -> usize {
        self.columns.iter().map(|column| array_bytes(column.as_ref())).sum()
    }

    /// What holding the batch costs once compacted. For a few rows, that is mostly not the rows.
    pub fn footprint(&self) -> usize {
        self.bytes() + self.columns.len() * ARRAY_OVERHEAD
    }

    /// The batch in slices of at most `rows` rows.
    pub fn chunks(self, rows: usize) -> impl Iterator<Item = Self> + Send {
        (0..self.rows).step_by(rows).map(move |at| self.slice(at..self.rows.min(at + rows)))
    }
}

/// Arrays end to end. Text keeps the buffers of every piece, and pieces cut from one array each
/// bring all of them, so the list would multiply at each stage if it were never cut back.
pub fn concat_arrays(arrays: &[&dyn Array]) -> Result<ArrayRef> {
    const MOST_BUFFERS: usize = 64;
    if arrays.iter().any(|array| as_coded(*array).is_some()) {
        return concat_coded(arrays);
    }
    let joined = arrow_select::concat::concat(arrays)?;
    Ok(match (joined.as_string_view_opt(), joined.as_binary_view_opt()) {
        (Some(text), _) if text.data_buffers().len() > MOST_BUFFERS => Arc::new(text.gc()),
        (_, Some(bytes)) if bytes.data_buffers().len() > MOST_BUFFERS => Arc::new(bytes.gc()),
        _ => joined,
    })
}

/// The result is coded only if all the arrays have one dictionary.
fn concat_coded(arrays: &[&dyn Array]) -> Result<ArrayRef> {
    if let Some(all) = arrays.iter().map(|array| as_coded(*array)).collect::<Option<Vec<_>>>()
        && let Some(joined) = concat_codes(&all)?
    {
        return Ok(joined);
    }
    let flats = arrays.iter().map(|array| flat(&array.slice(0, array.len())));
    let flats = flats.collect::<Result<Vec<_>>>()?;
    concat_arrays(&Vec::from_iter(flats.iter().map(AsRef::as_ref)))
}

/// The bytes that an array takes once compacted. Coded text is taken to be long.
pub fn array_bytes(array: &dyn Array) -> usize {
    fn of_views<T: ByteViewType>(array: &GenericByteViewArray<T>) -> usize {
        let long =
            if array.data_buffers().is_empty() { 0 } else { array.total_buffer_bytes_used() };
        array.len() * 16 + long
    }
    if let Some(values) = as_coded(array).map(|it| it.values()) {
        let has_long = values.as_string_view_opt().is_some_and(|it| !it.data_buffers().is_empty());
        let width = values.data_type().primitive_width().unwrap_or(16);
        return array.len() * if has_long { LONGEST_ENTRY } else { width };
    }
    match (array.data_type(), array.data_type().primitive_width()) {
        (_, Some(width)) => array.len() * width,
        (DataType::Utf8View, _) => of_views(array.as_string_view()),
        (DataType::BinaryView, _) => of_views(array.as_binary_view()),
        _ => array.to_data().get_slice_memory_size().unwrap_or(array.get_buffer_memory_size()),
    }
}

/// The array in buffers of its own size: see [`Batch::compact`].
pub fn compact_array(array: &ArrayRef) -> ArrayRef {
    let array = &flat(array).expect("every code is in its dictionary");
    let needed = array_bytes(array.as_ref());
    if array.get_buffer_memory_size() <= needed + needed / 4 + 64 {
        return array.clone();
    }
    let array: ArrayRef = match array.data_type() {
        DataType::Utf8View => Arc::new(array.as_string_view().gc()),
        DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
        _ => array.clone(),
    };
    if array.get_buffer_memory_size() <= needed + needed / 4 + 64 {
        return array;
    }
    let data = array.to_data();
    let mut copy = MutableArrayData::new(vec![&data], false, data.len());
    match copy.try_extend(0, 0, data.len()) {
        Ok(()) => make_array(copy.freeze()),
        Err(_) => array,
    }
}
