//! A part of a file as batches. Only the columns in use are decoded, each from a block of rows.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::ArrayRef;

use super::charset::Charset;
use super::cursor::Order;
use super::dictionary::{Body, Storage, Variable};
use super::numbers::{self, Cells};
use super::stata::LongReader;
use super::text::TextColumn;
use crate::base::{Batch, Result, Run, Stream, stream_from};
use crate::scan::hive::repeated;

/// Where a file has a column's values.
pub enum ColumnPlace {
    /// In a folder's name, or nowhere: one value, which may be missing.
    Constant(ArrayRef),
    Stored(Box<Variable>),
}

/// Some columns of one file.
pub struct FileReader {
    pub path: PathBuf,
    /// Each with its name in the table.
    pub columns: Vec<(String, ColumnPlace)>,
    pub charset: Charset,
    pub order: Order,
    pub row_bytes: usize,
    pub body: Arc<dyn Body>,
    pub run: Arc<Run>,
}

/// The values of a column in the batch that is being made.
#[derive(Default)]
struct Pending {
    numbers: Vec<f64>,
    text: TextColumn,
    long: Option<LongReader>,
}

impl FileReader {
    pub fn stream(self: Arc<Self>, part: usize) -> Result<Stream> {
        let mut next_block = self.body.clone().open(part, &self.run)?;
        let (mut pending, mut width, mut longest) = (Vec::new(), 0, 0);
        for (_, place) in &self.columns {
            let mut column = Pending::default();
            width += 16;
            if let ColumnPlace::Stored(variable) = place {
                width += variable.width.saturating_sub(8);
                if let Storage::Long(strings) = &variable.storage {
                    longest += column.long.insert(strings.reader(&self.run)?).longest();
                }
            }
            pending.push(column);
        }
        let batch_rows = self.run.rows_of_width(width);
        // The size of long strings is known only once they are read, so few are read at a time.
        let (step, most_bytes) = (self.run.rows_of_width(longest), self.run.working_bytes() / 2);
        let (mut block, mut used, mut has_more) = (Vec::new(), 0, true);
        Ok(stream_from(move || {
            let mut rows = 0;
            while has_more && rows < batch_rows {
                self.run.check()?;
                if used == block.len() {
                    (has_more, used) = (next_block(&mut block)?, 0);
                    continue;
                }
                let count =
                    ((block.len() - used) / self.row_bytes).min(batch_rows - rows).min(step);
                let some = &block[used..][..count * self.row_bytes];
                self.decode(some, if rows == 0 { batch_rows } else { 0 }, &mut pending)?;
                (rows, used) = (rows + count, used + some.len());
                let held = || pending.iter().map(|it| it.text.data_bytes()).sum::<usize>();
                if longest > 0 && held() > most_bytes.min(1 << 28) {
                    break;
                }
            }
            (rows > 0).then(|| self.finish(&mut pending, rows)).transpose()
        }))
    }

    /// Adds some `rows` to each column, which first makes `room` for so many.
    fn decode(&self, rows: &[u8], room: usize, pending: &mut [Pending]) -> Result<()> {
        for ((name, place), Pending { numbers, text, long }) in self.columns.iter().zip(pending) {
            let ColumnPlace::Stored(variable) = place else { continue };
            let Variable { offset, width, ref missing, .. } = **variable;
            let cells = Cells { rows, row_bytes: self.row_bytes, offset, width, order: self.order };
            if let Storage::Number(read, _) = variable.storage {
                numbers.reserve_exact(room);
                read(&cells, numbers);
                continue;
            }
            text.views.reserve_exact(room);
            let decoded = match (&variable.storage, long) {
                (_, Some(long)) => long.read(&cells, name, &self.charset, text)?,
                (Storage::Segments, _) => {
                    text.read_segments(&cells, &missing.values.texts, &self.charset)
                }
                _ => text.read(&cells, &self.charset),
            };
            decoded
                .ok_or_else(|| self.charset.refusal(&format!("A value of `{name}`"), &self.path))?;
        }
        Ok(())
    }

    fn finish(&self, pending: &mut [Pending], rows: usize) -> Result<Batch> {
        let array = |((name, place), column): (&(String, ColumnPlace), &mut Pending)| {
            let variable = match place {
                ColumnPlace::Constant(value) => return repeated(value, rows),
                ColumnPlace::Stored(variable) => variable,
            };
            let Storage::Number(_, meaning) = variable.storage else {
                column.long.iter_mut().for_each(LongReader::forget);
                return Ok(column.text.finish());
            };
            let mut values = std::mem::take(&mut column.numbers);
            numbers::drop_declared(&mut values, &variable.missing);
            numbers::array(values, meaning, name, &self.path, &self.run)
        };
        Ok(Batch::new(self.columns.iter().zip(pending).map(array).collect::<Result<_>>()?, rows))
    }
}
