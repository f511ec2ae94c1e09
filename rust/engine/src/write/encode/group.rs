//! A row group in the making: the encoder that suits each column.
//!
//! It usually ends when it has filled its share of memory. With hundreds of columns that would
//! leave a few rows in each, and a footer that outgrows the budget by itself. So a wide table's
//! row group goes on, with small dictionaries and with its finished pages spilled.

use std::io;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{BinaryViewType, Decimal128Type, Int32Type, Int64Type, StringViewType};
use arrow_array::{ArrayRef, StringViewArray};
use arrow_schema::{DataType, Field, Schema};
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter};
use parquet::arrow::arrow_writer::{ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Type as Physical;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result as ParquetResult;
use parquet::file::writer::SerializedFileWriter;

use super::bytes::ByteValues;
use super::chunk::{Chunk, Encoder, FlagChunk, external};
use super::numbers::Numbers;
use super::page::Pager;
use super::pages::PageReader;
use crate::base::{Batch, Error, Result, Run, flat};
use crate::exchange::cast_exactly;
use crate::store::Store;
use crate::types::Class;
use crate::write::file::RowGroupWriter;
use crate::write::layout::Layout;
use crate::write::part::thread_share;

/// What the average column of a row group should hold.
const LEAST_CHUNK_BYTES: usize = 256 << 10;
/// With more columns, pages may be so short that their index is left out.
const ALWAYS_INDEXED_COLUMNS: usize = 100;

enum ColumnWriter {
    Own(Box<dyn Encoder>, Physical),
    /// The parquet crate's writers, one for each leaf.
    Library(Vec<ArrowColumnWriter>),
}

pub struct RowGroup<'a> {
    layout: &'a Layout,
    writers: Vec<ColumnWriter>,
    pager: Pager,
    store: Store,
    spilled_bytes: usize,
    rows: usize,
}

impl<'a> RowGroup<'a> {
    pub fn new(layout: &'a Layout, run: &Arc<Run>) -> Result<Self> {
        let writers = (0..layout.columns.len()).map(|at| writer_for(layout, at));
        let writers = writers.collect::<ParquetResult<_>>().map_err(Error::internal)?;
        let (pager, store) = (Pager::new(layout.options.compression), Store::new(run));
        Ok(Self { layout, writers, pager, store, spilled_bytes: 0, rows: 0 })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    fn is_wide(&self, share: usize) -> bool {
        self.writers.len() * LEAST_CHUNK_BYTES > share
    }

    /// Whether more rows may be added within this much memory.
    pub fn make_room(&mut self, share: usize) -> Result<bool> {
        let held = self.held_bytes();
        if held < share || held + self.spilled_bytes >= self.writers.len() * LEAST_CHUNK_BYTES {
            return Ok(held < share);
        }
        for writer in &mut self.writers {
            if let ColumnWriter::Own(encoder, _) = writer {
                self.spilled_bytes += encoder.spill(&self.store)?;
            }
        }
        Ok(self.held_bytes() < share / 4 * 3)
    }

    fn held_bytes(&self) -> usize {
        let bytes = |writer: &ColumnWriter| match writer {
            ColumnWriter::Own(encoder, _) => encoder.bytes(),
            ColumnWriter::Library(leaves) => {
                leaves.iter().map(ArrowColumnWriter::memory_size).sum()
            }
        };
        self.writers.iter().map(bytes).sum()
    }

    /// Encodes the rows as one page of each column, or more if their values are wide.
    pub fn push(&mut self, batch: &Batch, share: usize) -> Result<()> {
        self.pager.dictionary_room =
            share / 2 / if self.is_wide(share) { self.writers.len() } else { 1 };
        let columns = self.writers.iter_mut().zip(&batch.columns).zip(&self.layout.fields);
        for ((writer, array), field) in columns {
            match writer {
                ColumnWriter::Own(encoder, physical) => {
                    encoder.push(&physical_array(array, field, *physical)?, &mut self.pager)?;
                }
                ColumnWriter::Library(leaves) => {
                    let array = cast_exactly(&flat(array)?, field.data_type(), field.name())?;
                    let values = compute_leaves(field, &array).map_err(Error::internal)?;
                    for (leaf, values) in leaves.iter_mut().zip(&values) {
                        leaf.write(values).map_err(Error::internal)?;
                    }
                }
            }
        }
        self.rows += batch.rows;
        Ok(())
    }

    /// Does all the work that is left, short of writing it.
    pub fn finish(mut self) -> Result<EncodedGroup> {
        let is_indexed = self.writers.len() <= ALWAYS_INDEXED_COLUMNS
            || !self.is_wide(thread_share(&self.store.run));
        let trim = |close: &mut ColumnCloseResult| {
            if !is_indexed {
                (close.column_index, close.offset_index) = (None, None);
            }
        };
        let mut group = EncodedGroup { chunks: Vec::new(), bytes: 0 };
        for writer in self.writers {
            match writer {
                ColumnWriter::Own(encoder, _) => {
                    let (pages, mut close) =
                        encoder.finish(&mut self.pager).map_err(Error::internal)?;
                    trim(&mut close);
                    group.bytes += close.bytes_written as usize;
                    group.chunks.push(EncodedChunk::Own(pages, close));
                }
                ColumnWriter::Library(leaves) => {
                    for leaf in leaves {
                        let mut chunk = leaf.close().map_err(Error::internal)?;
                        trim(chunk.close_mut());
                        group.bytes += chunk.close_mut().bytes_written as usize;
                        group.chunks.push(EncodedChunk::Library(chunk));
                    }
                }
            }
        }
        Ok(group)
    }
}

enum EncodedChunk {
    Own(PageReader, ColumnCloseResult),
    Library(ArrowColumnChunk),
}

/// A row group that is ready for a file.
pub struct EncodedGroup {
    chunks: Vec<EncodedChunk>,
    /// Its size there.
    pub bytes: usize,
}

impl EncodedGroup {
    pub fn append_to(self, group: &mut RowGroupWriter) -> ParquetResult<()> {
        self.chunks.into_iter().try_for_each(|chunk| match chunk {
            EncodedChunk::Own(pages, close) => group.append_column(&pages, close),
            EncodedChunk::Library(chunk) => chunk.append_to_row_group(group),
        })
    }
}

fn writer_for(layout: &Layout, at: usize) -> ParquetResult<ColumnWriter> {
    use DataType as D;
    let ty = &layout.columns[at].ty;
    let leaf = layout.parquet.column(layout.leaf(at));
    let physical = leaf.physical_type();
    let encoder: Box<dyn Encoder> = match (&ty.data, physical) {
        (D::Utf8View, _) => {
            let chunk = Chunk::<ByteValues<StringViewType>>::new(leaf);
            Box::new(match &ty.class {
                Class::Factor { levels, .. } => {
                    let levels = Arc::new(StringViewArray::from_iter_values(levels.iter())) as _;
                    chunk.with_levels(&levels).map_err(external)?
                }
                _ => chunk,
            })
        }
        (D::BinaryView, _) => Box::new(Chunk::<ByteValues<BinaryViewType>>::new(leaf)),
        (D::Boolean, _) => Box::new(FlagChunk::new(leaf)),
        (D::UInt32, _) => Box::new(Chunk::<Numbers<u32>>::new(leaf)),
        (D::UInt64, _) => Box::new(Chunk::<Numbers<u64>>::new(leaf)),
        (D::Float32, _) => Box::new(Chunk::<Numbers<f32>>::new(leaf)),
        (D::Float64, _) => Box::new(Chunk::<Numbers<f64>>::new(leaf)),
        (D::Decimal256(..), _) => return library_writer(layout, at),
        (data, Physical::INT32) if data.is_primitive() => {
            Box::new(Chunk::<Numbers<i32>>::new(leaf))
        }
        (data, Physical::INT64) if data.is_primitive() => {
            Box::new(Chunk::<Numbers<i64>>::new(leaf))
        }
        _ => return library_writer(layout, at),
    };
    Ok(ColumnWriter::Own(encoder, physical))
}

/// The crate makes writers only for a whole file, so it is shown a file of this one column.
fn library_writer(layout: &Layout, at: usize) -> ParquetResult<ColumnWriter> {
    let schema = Schema::new(vec![layout.fields[at].clone()]);
    let root = ArrowSchemaConverter::new().convert(&schema)?.root_schema_ptr();
    let file = SerializedFileWriter::new(io::sink(), root, layout.properties.clone())?;
    let factory = ArrowRowGroupWriterFactory::try_new(&file, Arc::new(schema))?;
    Ok(ColumnWriter::Library(factory.create_column_writers(0)?))
}

/// The array with values of the width and unit that the file stores.
fn physical_array(array: &ArrayRef, field: &Field, physical: Physical) -> Result<ArrayRef> {
    use DataType as D;
    Ok(match (array.data_type(), physical) {
        (D::Int8 | D::Int16 | D::UInt8 | D::UInt16, _) => {
            cast_exactly(array, &D::Int32, field.name())?
        }
        (D::Timestamp(..) | D::Time32(_), _) => {
            cast_exactly(array, field.data_type(), field.name())?
        }
        (D::Decimal128(..), Physical::INT32) => {
            Arc::new(array.as_primitive::<Decimal128Type>().unary::<_, Int32Type>(|x| x as i32))
        }
        (D::Decimal128(..), _) => {
            Arc::new(array.as_primitive::<Decimal128Type>().unary::<_, Int64Type>(|x| x as i64))
        }
        _ => array.clone(),
    })
}
