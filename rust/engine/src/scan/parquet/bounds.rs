//! What statistics say of a column's values, less whatever can't be relied on.

use std::path::Path;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray, UInt32Array, new_empty_array, new_null_array};
use arrow_array::{BinaryViewArray, Decimal128Array, FixedSizeBinaryArray, StringViewArray};
use arrow_array::{Float32Array, Float64Array, Int32Array, Int64Array};
use arrow_schema::{DataType, SortOptions};
use parquet::basic::{ColumnOrder, SortOrder, Type as Physical};
use parquet::data_type::AsBytes;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::page_index::index_reader::{decode_column_index, decode_offset_index};

use super::damage::fenced;
use super::footer::Footer;
use super::schema::{ColumnStorage, conform, relabelled};
use crate::base::{Result, compact_array};
use crate::scan::Bounds;
use crate::scan::hive::repeated;
use crate::types::Column;

/// A longer bound is not kept.
const MAX_BOUND_BYTES: usize = 512;

/// The statistics of one piece, as parquet encodes them.
#[derive(Default)]
pub(super) struct Statistics<'a> {
    min: Option<&'a [u8]>,
    max: Option<&'a [u8]>,
    nulls: Option<u64>,
}

impl<'a> Statistics<'a> {
    /// Whether the writer compared a leaf column's values as we do.
    pub fn are_ordered(footer: &Footer, leaf: usize) -> bool {
        let file = footer.metadata.file_metadata();
        let Some(column) = file.schema_descr().columns().get(leaf) else { return false };
        let signed_bytes =
            column.sort_order() == SortOrder::SIGNED && is_bytes(column.physical_type());
        let order = file.column_orders().and_then(|orders| orders.get(leaf));
        order != Some(&ColumnOrder::UNKNOWN)
            && column.sort_order() != SortOrder::UNDEFINED
            && column.physical_type() != Physical::INT96
            // Before Arrow 4, its writer compared negative decimals wrongly.
            && !(signed_bytes && footer.writer().starts_with("parquet-cpp version"))
    }

    pub fn of_chunk(chunk: &'a ColumnChunkMetaData, trusted: bool) -> Self {
        let column = chunk.column_descr();
        let required = (column.max_def_level() == 0).then_some(0);
        let Some(found) = chunk.statistics() else {
            return Self { nulls: required, ..Self::default() };
        };
        // The format's first fields for these were filled by signed comparison, whatever the type.
        let unsigned = column.sort_order() == SortOrder::UNSIGNED;
        let misordered =
            found.is_min_max_deprecated() && (unsigned || is_bytes(column.physical_type()));
        let usable = |_: &&[u8]| trusted && !misordered;
        Self {
            min: found.min_bytes_opt().filter(usable),
            max: found.max_bytes_opt().filter(usable),
            nulls: required
                .or(found.null_count_opt())
                .filter(|&it| it <= chunk.num_values() as u64),
        }
    }

    fn of_page(index: &'a ColumnIndexMetaData, page: usize, rows: usize) -> Self {
        use ColumnIndexMetaData as Index;
        macro_rules! bytes {
            ($index:ident) => {
                [$index.min_value(page), $index.max_value(page)].map(|it| it.map(AsBytes::as_bytes))
            };
        }
        let [min, max] = match index {
            Index::BOOLEAN(index) => bytes!(index),
            Index::INT32(index) => bytes!(index),
            Index::INT64(index) => bytes!(index),
            Index::FLOAT(index) => bytes!(index),
            Index::DOUBLE(index) => bytes!(index),
            Index::BYTE_ARRAY(index) | Index::FIXED_LEN_BYTE_ARRAY(index) => bytes!(index),
            Index::INT96(_) => [None, None],
        };
        // A writer that kept no statistics may call every page empty, with a count that disagrees.
        let nulls = index.null_count(page).and_then(|count| usize::try_from(count).ok());
        let nulls = nulls.filter(|&it| it <= rows && (it == rows) == index.is_null_page(page));
        Self { min, max, nulls: nulls.map(|count| count as u64) }
    }
}

fn is_bytes(physical: Physical) -> bool {
    matches!(physical, Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY)
}

impl Bounds {
    pub(super) fn new<'a>(
        pieces: impl Iterator<Item = Statistics<'a>>,
        stored: &ColumnStorage,
        column: &Column,
    ) -> Self {
        let pieces: Vec<_> = pieces.collect();
        let convert = |values: Vec<Option<&[u8]>>| {
            conform(decode(&values, stored)?, stored, column, Path::new("")).ok()
        };
        let known = || {
            let min = convert(pieces.iter().map(|piece| piece.min).collect())?;
            let max = convert(pieces.iter().map(|piece| piece.max).collect())?;
            let order = arrow_ord::ord::make_comparator(&min, &max, SortOptions::default()).ok()?;
            let bad = |at| Some(min.is_null(at) || max.is_null(at) || order(at, at).is_gt());
            let bad: BooleanArray = (0..pieces.len()).map(bad).collect();
            let clear = |array: &ArrayRef| arrow_select::nullif::nullif(array, &bad).ok();
            Some((clear(&min)?, clear(&max)?))
        };
        let (min, max) = known().unwrap_or_else(|| {
            let unknown = new_null_array(&column.ty.data, pieces.len());
            (unknown.clone(), unknown)
        });
        Self { min, max, nulls: pieces.iter().map(|piece| piece.nulls).collect() }
    }

    /// The bounds in a page index, and the first row of each page.
    pub(super) fn of_pages(
        column_index: &[u8],
        offset_index: &[u8],
        rows: usize,
        stored: &ColumnStorage,
        column: &Column,
    ) -> Option<(Self, Vec<usize>)> {
        let parse = || {
            let physical = stored.schema.column(0).physical_type();
            let index = decode_column_index(column_index, physical).ok()?;
            let pages = decode_offset_index(offset_index).ok()?;
            let starts = pages.page_locations().iter().map(|it| it.first_row_index.try_into().ok());
            let mut edges: Vec<usize> = starts.chain([Some(rows)]).collect::<Option<_>>()?;
            let sound = edges[0] == 0 && edges.is_sorted_by(|a, b| a < b);
            if !sound || index.num_pages() + 1 != edges.len() as u64 {
                return None;
            }
            let sizes = edges.windows(2).map(|pair| pair[1] - pair[0]).enumerate();
            let pages = sizes.map(|(page, rows)| Statistics::of_page(&index, page, rows));
            let bounds = Self::new(pages, stored, column);
            edges.pop();
            Some((bounds, edges))
        };
        // The rows are whole without the index, so one that makes no sense is done without.
        fenced(Path::new(""), || parse().ok_or("")).ok()
    }

    /// The bounds of pieces of these sizes in which every row has `value`.
    pub(super) fn constant(value: &ArrayRef, rows: &[usize]) -> Result<Self> {
        let all = repeated(value, rows.len())?;
        let nulls = rows.iter().map(|&rows| Some(if value.is_null(0) { rows as u64 } else { 0 }));
        Ok(Self { min: all.clone(), max: all, nulls: nulls.collect() })
    }

    pub(super) fn take(&self, pieces: &[usize]) -> Result<Self> {
        let at = UInt32Array::from_iter_values(pieces.iter().map(|&piece| piece as u32));
        let take = |array| arrow_select::take::take(array, &at, None).map(|it| compact_array(&it));
        let nulls = pieces.iter().map(|&piece| self.nulls[piece]).collect();
        Ok(Self { min: take(&self.min)?, max: take(&self.max)?, nulls })
    }

    pub(super) fn concat(parts: &[&Self], data: &DataType) -> Result<Self> {
        let join = |side: fn(&Self) -> &ArrayRef| {
            let empty = new_empty_array(data);
            let arrays = parts.iter().map(|part| side(part)).chain([&empty]).map(AsRef::as_ref);
            arrow_select::concat::concat(&arrays.collect::<Vec<_>>()).map(|it| compact_array(&it))
        };
        let nulls = parts.iter().flat_map(|part| &part.nulls).copied().collect();
        Ok(Self { min: join(|it| &it.min)?, max: join(|it| &it.max)?, nulls })
    }
}

/// Encoded values as an array of the type that the column is decoded as.
fn decode(values: &[Option<&[u8]>], stored: &ColumnStorage) -> Option<ArrayRef> {
    use DataType as D;
    let values = values.iter().map(|value| value.filter(|it| it.len() <= MAX_BOUND_BYTES));
    macro_rules! numbers {
        ($array:ty, $native:ty, $keep:expr) => {{
            let parse = |bytes: &[u8]| Some(<$native>::from_le_bytes(bytes.try_into().ok()?));
            Arc::new(values.map(|it| parse(it?).filter($keep)).collect::<$array>())
        }};
    }
    let physical = stored.schema.columns().first()?.physical_type();
    let array: ArrayRef = match (physical, &stored.read) {
        (_, data) if data.is_nested() || *data == D::Null => return None,
        (Physical::BOOLEAN, _) => {
            Arc::new(values.map(|it| Some(*it?.first()? != 0)).collect::<BooleanArray>())
        }
        (_, D::Decimal128(precision, scale)) => {
            let array: Decimal128Array = values.map(|it| unscaled(it?, physical)).collect();
            Arc::new(array.with_precision_and_scale(*precision, *scale).ok()?)
        }
        (Physical::INT32, _) => numbers!(Int32Array, i32, |_| true),
        (Physical::INT64, _) => numbers!(Int64Array, i64, |_| true),
        (Physical::FLOAT, _) => numbers!(Float32Array, f32, |x| !x.is_nan()),
        (Physical::DOUBLE, _) => numbers!(Float64Array, f64, |x| !x.is_nan()),
        (_, D::Utf8View) => {
            Arc::new(values.map(|it| std::str::from_utf8(it?).ok()).collect::<StringViewArray>())
        }
        (_, D::BinaryView) => Arc::new(values.collect::<BinaryViewArray>()),
        // An interval's bytes are in no order.
        (_, &D::FixedSizeBinary(width)) if !matches!(stored.data, D::Duration(_)) => {
            let whole = values.map(|value| value.filter(|it| it.len() == width as usize));
            Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(whole, width).ok()?)
        }
        _ => return None,
    };
    if *array.data_type() == stored.read {
        return Some(array);
    }
    if array.data_type().primitive_width() == stored.read.primitive_width() {
        return relabelled(&array, &stored.read).ok();
    }
    arrow_cast::cast(&array, &stored.read).ok()
}

/// A decimal's digits: little-endian in an integer column, and big-endian in one of bytes.
fn unscaled(bytes: &[u8], physical: Physical) -> Option<i128> {
    let mut bytes = bytes.to_vec();
    if !is_bytes(physical) {
        bytes.reverse();
    }
    let (first, rest) = bytes.split_first().filter(|_| bytes.len() <= 16)?;
    Some(rest.iter().fold((*first as i8).into(), |value, &byte| value << 8 | i128::from(byte)))
}
