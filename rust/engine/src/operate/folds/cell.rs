//! One value of any type, apart from its batch.

use std::sync::Arc;

use arrow_array::builder::BinaryViewBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryViewArray, BooleanArray, make_array, new_null_array};
use arrow_buffer::{BooleanBuffer, Buffer, MutableBuffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

use crate::base::{Result, compact_array};
use crate::types::{byte_views, is_inline, unless_all};

/// A value that pins no buffer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Cell {
    /// NA.
    #[default]
    Missing,
    /// A flag, a value of up to 16 bytes, or the view of a short text.
    Short([u8; 16]),
    /// A longer text.
    Long(Arc<[u8]>),
    /// Anything else, as an array of one.
    Other(#[serde(with = "as_ipc")] ArrayRef),
}

/// An array as a stream in Arrow's IPC format, which is checked as it is read.
mod as_ipc {
    use arrow_array::{ArrayRef, RecordBatch};
    use arrow_ipc::MetadataVersion;
    use arrow_ipc::reader::StreamReader;
    use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};
    use arrow_schema::{ArrowError, DataType};
    use serde::{Deserialize, Deserializer, Serializer, de, ser};

    use crate::types::map_leaves;

    fn write(array: &ArrayRef) -> Result<Vec<u8>, ArrowError> {
        // A view would bring all of the buffer that it points into.
        let plain = map_leaves(array.data_type(), &|leaf| match leaf {
            DataType::Utf8View => DataType::Utf8,
            DataType::BinaryView => DataType::Binary,
            other => other.clone(),
        });
        let batch = RecordBatch::try_from_iter([("", arrow_cast::cast(array, &plain)?)])?;
        let options = IpcWriteOptions::try_new(8, false, MetadataVersion::V5)?;
        let mut writer = StreamWriter::try_new_with_options(Vec::new(), &batch.schema(), options)?;
        writer.write(&batch)?;
        writer.into_inner()
    }

    pub fn serialize<S: Serializer>(array: &ArrayRef, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(&write(array).map_err(ser::Error::custom)?)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<ArrayRef, D::Error> {
        let mut batches =
            StreamReader::try_new(<&[u8]>::deserialize(from)?, None).map_err(de::Error::custom)?;
        let batch = batches.next().ok_or_else(|| de::Error::custom("a cell has no value"))?;
        Ok(batch.map_err(de::Error::custom)?.column(0).clone())
    }
}

impl Cell {
    /// Whether the cells of this storage are bare bytes, and so quick to serialise.
    pub fn is_plain(data: &DataType) -> bool {
        matches!(data, DataType::Boolean | DataType::Utf8View | DataType::BinaryView)
            || data.primitive_width().is_some_and(|width| width <= 16)
    }

    /// The bytes of a text.
    pub fn text(&self) -> &[u8] {
        match self {
            Self::Short(view) => {
                let length = u128::from_ne_bytes(*view) as u32 as usize;
                &view[4..4 + length]
            }
            Self::Long(bytes) => bytes,
            Self::Missing | Self::Other(_) => &[],
        }
    }

    /// The column of these cells, which were read from columns of this storage.
    pub fn column<'a>(
        cells: impl ExactSizeIterator<Item = &'a Self> + Clone,
        data: &DataType,
    ) -> Result<ArrayRef> {
        let rows = cells.len();
        let known = cells.clone().map(|cell| !matches!(cell, Self::Missing));
        let nulls = unless_all(BooleanBuffer::from_iter(known));
        let short = |cell: &Self| if let Self::Short(bytes) = cell { *bytes } else { [0; 16] };
        if !Self::is_plain(data) {
            let missing = new_null_array(data, 1);
            let array = |cell: &Self| match cell {
                Self::Other(one) if one.data_type() == data => Ok(one.clone()),
                Self::Other(saved) => arrow_cast::cast(saved, data),
                _ => Ok(missing.clone()),
            };
            let arrays = cells.map(array).collect::<std::result::Result<Vec<_>, _>>()?;
            let arrays = Vec::from_iter(arrays.iter().chain([&missing]).map(AsRef::as_ref));
            return Ok(arrow_select::concat::concat(&arrays)?.slice(0, rows));
        }
        if *data == DataType::Boolean {
            let flags = cells.map(|cell| short(cell)[0] == 1).collect();
            return Ok(Arc::new(BooleanArray::new(flags, nulls)));
        }
        let mut buffers = Vec::new();
        if let Some(width) = data.primitive_width() {
            // Each cell is copied whole, and its excess is written over by the next.
            let mut values = MutableBuffer::from_len_zeroed(rows * width + 16);
            for (row, cell) in cells.enumerate() {
                values[row * width..][..16].copy_from_slice(&short(cell));
            }
            values.truncate(rows * width);
            buffers.push(values.into());
        } else if cells.clone().any(|cell| matches!(cell, Self::Long(_))) {
            let mut values = BinaryViewBuilder::with_capacity(rows);
            cells.for_each(|cell| values.append_value(cell.text()));
            buffers = values.finish().to_data().buffers().to_vec();
        } else {
            buffers.push(cells.map(|cell| u128::from_ne_bytes(short(cell))).collect());
        }
        let array = ArrayData::builder(data.clone()).len(rows).nulls(nulls).buffers(buffers);
        // SAFETY: the buffers hold `rows` values, each zero or copied whole from a valid array of
        // this storage, so text is still UTF-8. A view is inline unless the builder made it.
        Ok(make_array(unsafe { array.build_unchecked() }))
    }
}

enum Storage {
    Flags(BooleanBuffer),
    Fixed(Buffer, usize),
    Views(BinaryViewArray),
    Other,
}

/// A column, ready to give its values as cells.
pub struct Cells {
    array: ArrayRef,
    nulls: Option<NullBuffer>,
    storage: Storage,
}

impl Cells {
    /// Prepares a column.
    pub fn new(array: &ArrayRef) -> Self {
        let storage = match (array.data_type(), array.data_type().primitive_width()) {
            (DataType::Boolean, _) => Storage::Flags(array.as_boolean().values().clone()),
            (DataType::Utf8View | DataType::BinaryView, _) => Storage::Views(byte_views(array)),
            (_, Some(width @ ..=16)) => {
                let data = array.to_data();
                Storage::Fixed(data.buffers()[0].slice(data.offset() * width), width)
            }
            _ => Storage::Other,
        };
        Self { array: array.clone(), nulls: array.nulls().cloned(), storage }
    }

    /// The value in each row.
    pub fn each(&self) -> impl Iterator<Item = Cell> + '_ {
        (0..self.array.len()).map(|row| self.get(row))
    }

    /// The value in this row.
    #[inline]
    pub fn get(&self, row: usize) -> Cell {
        let mut bytes = [0; 16];
        match &self.storage {
            _ if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => {
                return Cell::Missing;
            }
            Storage::Flags(flags) => bytes[0] = flags.value(row).into(),
            // A copy of a known size is a move, where any other is a call.
            Storage::Fixed(values, 4) => bytes[..4].copy_from_slice(&values[row * 4..][..4]),
            Storage::Fixed(values, 8) => bytes[..8].copy_from_slice(&values[row * 8..][..8]),
            Storage::Fixed(values, width) => {
                bytes[..*width].copy_from_slice(&values[row * width..][..*width]);
            }
            Storage::Views(views) => match views.views()[row] {
                view if is_inline(view) => bytes = view.to_ne_bytes(),
                _ => return Cell::Long(views.value(row).into()),
            },
            Storage::Other => return Cell::Other(compact_array(&self.array.slice(row, 1))),
        }
        Cell::Short(bytes)
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::{Int64Array, StringViewArray, UInt32Array};
    use arrow_schema::TimeUnit;
    use arrow_select::take::take;

    use super::*;

    #[test]
    fn saved_cells_make_a_valid_column_of_the_rows_that_they_came_from() {
        use DataType as D;
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let (longest, missing) = ([7, 30][rng.usize(..2)], [0, 60, 255][rng.usize(..3)]);
            let sizes = (0..40).map(|_| (rng.u8(..) >= missing).then(|| rng.i64(0..longest)));
            let numbers = Int64Array::from_iter(sizes);
            let text = numbers.iter().map(|size| size.map(|n| "\u{e9}".repeat(n as usize)));
            let (text, numbers): (ArrayRef, ArrayRef) =
                (Arc::new(StringViewArray::from_iter(text)), Arc::new(numbers));
            let time = D::Timestamp(TimeUnit::Second, None);
            let fixed =
                [D::Boolean, D::Int8, D::Int16, D::Int32, D::Float64, time, D::Decimal128(30, 2)];
            let fixed = fixed.map(|data| arrow_cast::cast(&numbers, &data).unwrap());
            let bytes = Arc::new(byte_views(&text));
            let lists = arrow_cast::cast(&text, &D::new_list(D::Utf8View, true)).unwrap();
            let wide = arrow_cast::cast(&numbers, &D::Decimal256(50, 2)).unwrap();
            for column in fixed.into_iter().chain([text, bytes, lists, wide]) {
                let (column, count) = (column.slice(3, 30), rng.usize(..50));
                let rows = UInt32Array::from_iter_values((0..count).map(|_| rng.u32(..30)));
                let read = Cells::new(&column);
                let cells = Vec::from_iter(rows.values().iter().map(|&row| read.get(row as usize)));
                let saved = postcard::to_allocvec(&cells).unwrap();
                let cells: Vec<Cell> = postcard::from_bytes(&saved).unwrap();
                let made = Cell::column(cells.iter(), column.data_type()).unwrap();
                made.to_data().validate_full().unwrap();
                assert_eq!(&made, &take(&column, &rows, None).unwrap());
            }
        }
    }
}
