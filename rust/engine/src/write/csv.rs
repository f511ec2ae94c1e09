//! The CSV sink: each part writes a file of lines, and the commit joins them.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;

use super::durable::{start_sync, sync_file};
use super::file::write_error;
use super::formula::is_formula;
use super::gzip::{self, GzipSum};
use super::part::each_part;
use super::spelling::{can_spell, spell};
use super::swap::rename;
use super::{Codec, Destination};
use crate::base::{Batch, Error, Kind, Part, Result, Run, Severity, no_rows};
use crate::types::{Schema, Type};

/// About how many bytes of rows are turned into text, and of text are written, at once.
const BLOCK_BYTES: usize = 256 << 10;
/// How much is copied between two looks for an interrupt.
const COPY_BYTES: u64 = 16 << 20;

/// The arguments of `sink_csv()`, which its help page describes.
#[derive(Clone, Debug, Deserialize)]
pub struct CsvStyle {
    delim: String,
    na: String,
    escape_formulas: bool,
    bom: bool,
    compression: Codec,
}

/// Writes a table as delimited text.
pub struct CsvSink<'a> {
    schema: &'a Schema,
    style: &'a CsvStyle,
    run: &'a Arc<Run>,
}

/// The fields of one column, end to end.
#[derive(Default)]
struct ColumnFields {
    text: Vec<u8>,
    /// Where each starts, and where the last ends.
    edges: Vec<usize>,
}

impl<'a> CsvSink<'a> {
    /// Fails if a column has no form as text.
    pub fn new(schema: &'a Schema, style: &'a CsvStyle, run: &'a Arc<Run>) -> Result<Self> {
        if schema.is_empty() {
            return Err(Error::new(Kind::Argument, "Can't write a table with no columns."));
        }
        if let Some(column) = schema.iter().find(|column| !can_spell(column)) {
            let message =
                format!("CSV can't hold column `{}`, which is {}.", column.name, column.ty);
            return Err(Error::new(Kind::Unsupported, message)
                .hint("Drop it with `select()`, or use `sink_parquet()`."));
        }
        Ok(Self { schema, style, run })
    }

    /// Writes a file for each part in a new folder within `parent`. The first has the header.
    pub fn write(&self, mut parts: Vec<Part>, parent: &Path) -> Result<Vec<PathBuf>> {
        if parts.is_empty() {
            parts.push(Box::new(|| Ok(no_rows())));
        }
        each_part(parts, parent, self.run, |at, rows, folder| {
            let path = folder.join(at.to_string());
            let fail = |cause| write_error(&path, &cause);
            let mut file = File::create(&path).map_err(fail)?;
            let mut sum = GzipSum::default();
            if at == 0 && self.is_gzip() {
                file.write_all(&gzip::HEADER).map_err(fail)?;
            }
            let mut text = if at == 0 { self.header() } else { Vec::new() };
            let mut columns = Vec::from_iter(self.schema.iter().map(|_| ColumnFields::default()));
            for batch in rows {
                let batch = batch?;
                let rows = (batch.rows * BLOCK_BYTES / batch.bytes().max(1)).max(1);
                for block in batch.chunks(rows) {
                    self.run.check()?;
                    self.add_lines(&block, &mut columns, &mut text)?;
                    if text.len() >= BLOCK_BYTES {
                        self.flush(&mut text, &mut sum, &mut file).map_err(fail)?;
                    }
                }
            }
            self.flush(&mut text, &mut sum, &mut file).map_err(fail)?;
            if self.is_gzip() {
                sum.end_piece(&mut file).map_err(fail)?;
            }
            Ok(path)
        })
    }

    /// Makes one file of those that [`Self::write`] gave. Each goes once it has been copied.
    pub fn commit(&self, files: &[PathBuf], destination: Destination) -> Result<()> {
        destination.commit_with(self.run, |ready| {
            let fail = |cause| write_error(ready, &cause);
            rename(&files[0], ready).map_err(fail)?;
            let mut whole = File::options().read(true).write(true).open(ready).map_err(fail)?;
            let mut sum = self.is_gzip().then(GzipSum::default);
            let mut end_piece = |whole: &mut File| match &mut sum {
                Some(sum) => sum.take_from(whole),
                None => whole.seek(io::SeekFrom::End(0)).map(drop),
            };
            end_piece(&mut whole).map_err(fail)?;
            for path in &files[1..] {
                let part = File::open(path).map_err(fail)?;
                while io::copy(&mut (&part).take(COPY_BYTES), &mut whole).map_err(fail)? > 0 {
                    start_sync(&whole);
                    self.run.check()?;
                }
                drop(part);
                let _ = fs::remove_file(path);
                end_piece(&mut whole).map_err(fail)?;
            }
            sum.map_or(Ok(()), |sum| sum.end_member(&mut whole)).map_err(fail)?;
            sync_file(ready)
        })
    }

    fn is_gzip(&self) -> bool {
        matches!(self.style.compression, Codec::Gzip)
    }

    fn header(&self) -> Vec<u8> {
        let mut line = Vec::from(if self.style.bom { "\u{feff}" } else { "" });
        for (at, name) in self.schema.iter().map(|column| &column.name).enumerate() {
            line.extend(self.style.delim.bytes().filter(|_| at > 0));
            if name.chars().all(|letter| letter.is_alphanumeric() || "_.".contains(letter)) {
                line.extend(name.bytes());
            } else if self.add_text(name, &mut line) {
                self.tell_of_formulas("The header");
            }
        }
        line.push(b'\n');
        line
    }

    fn add_lines(
        &self,
        rows: &Batch,
        columns: &mut [ColumnFields],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        for ((array, column), fields) in rows.columns.iter().zip(self.schema).zip(&mut *columns) {
            let (ColumnFields { text, edges }, is_text) =
                (fields, column.ty.data == Type::TEXT.data);
            let mut has_formula = false;
            text.clear();
            edges.splice(.., [0]);
            spell(array, column, |value| {
                match value {
                    None => text.extend_from_slice(self.style.na.as_bytes()),
                    Some(value) if is_text => has_formula |= self.add_text(value, text),
                    Some(value) => text.extend_from_slice(value.as_bytes()),
                }
                edges.push(text.len());
            })?;
            if has_formula {
                self.tell_of_formulas(&format!("Column `{}`", column.name));
            }
        }
        let delim = self.style.delim.as_bytes()[0];
        for row in 0..rows.rows {
            let start = out.len();
            for ColumnFields { text, edges } in &*columns {
                out.extend_from_slice(&text[edges[row]..edges[row + 1]]);
                out.push(delim);
            }
            out.pop();
            if out.len() - start < columns.len() {
                self.mark_empty_line(start, out);
            }
            out.push(b'\n');
        }
        Ok(())
    }

    /// Appends text in quotes, which tell it from a number and from a missing value. Returns
    /// whether it had to be kept from a spreadsheet's formulas.
    fn add_text(&self, value: &str, out: &mut Vec<u8>) -> bool {
        let is_escaped = self.style.escape_formulas && is_formula(value);
        out.extend_from_slice(if is_escaped { b"\"'" } else { b"\"" });
        for piece in value.as_bytes().split_inclusive(|&byte| byte == b'"') {
            out.extend_from_slice(piece);
            out.extend(piece.last().filter(|&&byte| byte == b'"'));
        }
        out.push(b'"');
        is_escaped
    }

    /// Readers skip a line with nothing in its fields, so one is given a missing value that shows.
    fn mark_empty_line(&self, start: usize, out: &mut Vec<u8>) {
        let (field, mark) = match self.schema.iter().position(|it| it.ty.data != Type::TEXT.data) {
            Some(field) => (field, *b"\"\""),
            None => (0, *b"NA"),
        };
        out.splice(start + field..start + field, mark);
    }

    fn tell_of_formulas(&self, place: &str) {
        let lines = vec![
            format!(
                "{place} has text that a spreadsheet would run, which was written after a `'`."
            ),
            "To write it as it is, use `escape_formulas = FALSE`.".into(),
        ];
        self.run.report.notify(Severity::Message, "formulas", lines);
    }

    /// Compressed blocks that are laid end to end read as one stream.
    fn flush(&self, text: &mut Vec<u8>, sum: &mut GzipSum, file: &mut File) -> io::Result<()> {
        match self.style.compression {
            _ if text.is_empty() => {}
            Codec::Gzip => sum.compress(text, file)?,
            Codec::Zstd => file.write_all(&zstd::bulk::compress(text, 0)?)?,
            Codec::Snappy | Codec::Uncompressed => file.write_all(text)?,
        }
        text.clear();
        Ok(())
    }
}
