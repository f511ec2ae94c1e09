//! The parquet crate's Arrow reader, for one column and over pages that we have checked.

use std::sync::{Arc, OnceLock};

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field, Fields};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelection};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::basic::{ConvertedType, Type as Physical};
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result as CrateResult};
use parquet::file::metadata::{FileMetaData, ParquetMetaData, RowGroupMetaData};

use super::{DecodeRequest, Decoder};
use crate::base::{Error, Result};
use crate::scan::parquet::damage::{damaged, fenced};
use crate::scan::parquet::handles::TableFile;
use crate::scan::parquet::page::{PageHeader, PageKind, PageWalker};

/// The crate turns errors into text, so ours go around it.
type FirstError = Arc<OnceLock<Error>>;

pub struct CrateDecoder {
    reader: ParquetRecordBatchReader,
    input: TableFile,
    failure: FirstError,
    /// Whether the crate's own checks, which go by the annotation of flat text, are not enough.
    validate: bool,
    /// The rows still to come.
    left: usize,
}

impl CrateDecoder {
    pub fn new(request: &DecodeRequest) -> Result<Self> {
        let (stored, failure) = (&request.stored, FirstError::default());
        let left = request.rows.iter().map(ExactSizeIterator::len).sum();
        let batch_rows = batch_rows(request)?.min(left).max(1);
        let file = FileMetaData::new(1, 0, None, None, stored.schema.clone(), None);
        let group = Group { request, failure: &failure, file: ParquetMetaData::new(file, vec![]) };
        let reader = fenced(request.input.path(), || {
            let root = &stored.schema.root_schema().get_fields()[0];
            let hint = Fields::from(vec![Field::new(root.name(), stored.read.clone(), true)]);
            let levels =
                parquet_to_arrow_field_levels(&stored.schema, ProjectionMask::all(), Some(&hint))?;
            // With no selection it reads to the last page, so that rows in excess are seen.
            let selection = (left < request.group_rows).then(|| {
                let rows = request.rows.iter().cloned();
                RowSelection::from_consecutive_ranges(rows, request.group_rows)
            });
            ParquetRecordBatchReader::try_new_with_row_groups(
                &levels, &group, batch_rows, selection,
            )
        })?;
        let validate = stored.read.is_nested()
            || stored.read == DataType::Utf8View
                && stored.schema.column(0).converted_type() != ConvertedType::UTF8;
        Ok(Self { reader, input: request.input.clone(), failure, validate, left })
    }

    fn pull(&mut self) -> Result<Option<ArrayRef>> {
        fenced(self.input.path(), || {
            self.reader.next().transpose().map(|batch| batch.map(|batch| batch.column(0).clone()))
        })
        .map_err(|error| self.failure.get().cloned().unwrap_or(error))
    }
}

impl Decoder for CrateDecoder {
    fn next(&mut self, _: usize) -> Result<ArrayRef> {
        let Some(array) = self.pull()? else {
            return Err(damaged(self.input.path(), "a column has fewer rows than the footer says"));
        };
        if array.len() > self.left || array.len() == self.left && self.pull()?.is_some() {
            return Err(damaged(self.input.path(), "a column has more rows than the footer says"));
        }
        self.left -= array.len();
        if self.validate {
            fenced(self.input.path(), || array.to_data().validate_full())?;
        }
        Ok(array)
    }
}

/// The crate's batches are of one size, so it is set for the widest rows.
fn batch_rows(request: &DecodeRequest) -> Result<usize> {
    let mut row_bytes = 0usize;
    for (leaf, chunk) in request.chunks.iter().enumerate() {
        let column = request.stored.schema.column(leaf);
        let mut value_bytes = 8 + column.type_length().max(0) as usize;
        if column.physical_type() == Physical::BYTE_ARRAY {
            let mut pages = request.pages(leaf);
            while let Some(page) = pages.next_header()? {
                value_bytes = value_bytes.max(page.uncompressed / page.values.max(1));
            }
        }
        let values = (chunk.values as usize).div_ceil(request.group_rows);
        row_bytes = row_bytes.saturating_add(values.saturating_mul(value_bytes));
    }
    Ok(request.batch_rows.min(request.batch_bytes / row_bytes.max(1)))
}

struct Group<'a> {
    request: &'a DecodeRequest,
    failure: &'a FirstError,
    file: ParquetMetaData,
}

impl RowGroups for Group<'_> {
    fn num_rows(&self) -> usize {
        self.request.group_rows
    }

    fn column_chunks(&self, leaf: usize) -> CrateResult<Box<dyn PageIterator>> {
        let pages = self.request.pages(leaf);
        Ok(Box::new(OneChunk(Some(Leaf { pages, peeked: None, failure: self.failure.clone() }))))
    }

    /// Only row numbers need these, and none are asked for.
    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(self.file.row_groups().iter())
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.file
    }
}

struct OneChunk(Option<Leaf>);

impl Iterator for OneChunk {
    type Item = CrateResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(Ok(Box::new(self.0.take()?)))
    }
}

impl PageIterator for OneChunk {}

struct Leaf {
    pages: PageWalker,
    peeked: Option<PageHeader>,
    failure: FirstError,
}

impl Leaf {
    fn header(&mut self) -> CrateResult<Option<PageHeader>> {
        match self.peeked.take() {
            None => self.pages.next_header().map_err(|error| self.fail(error)),
            peeked => Ok(peeked),
        }
    }

    fn fail(&self, error: Error) -> ParquetError {
        ParquetError::General(self.failure.get_or_init(|| error).message.clone())
    }
}

impl Iterator for Leaf {
    type Item = CrateResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

impl PageReader for Leaf {
    fn get_next_page(&mut self) -> CrateResult<Option<Page>> {
        let Some(header) = self.header()? else { return Ok(None) };
        self.pages.load(&header).map(Some).map_err(|error| self.fail(error))
    }

    fn peek_next_page(&mut self) -> CrateResult<Option<PageMetadata>> {
        self.peeked = self.header()?;
        Ok(self.peeked.map(|header| PageMetadata {
            num_rows: header.rows,
            num_levels: (header.holds == PageKind::Data).then_some(header.values),
            is_dict: header.holds == PageKind::Dictionary,
        }))
    }

    fn skip_next_page(&mut self) -> CrateResult<()> {
        self.header().map(drop)
    }
}
