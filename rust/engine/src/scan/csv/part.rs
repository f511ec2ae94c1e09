//! The rows of one part as batches of the columns that are wanted.

use std::sync::Arc;

use super::ColumnReading;
use super::edges::Edges;
use super::rows::RowReader;
use super::value::date::century_doubt;
use super::value::{FieldParser, Missing};
use crate::base::{Batch, Error, Kind, Result, Run, Severity, Stream, stream_from};
use crate::scan::hive::{partition_value, repeated};
use crate::types::Column;

/// What the parts of one file share.
pub struct PartReader {
    pub edges: Arc<Edges>,
    pub columns: Vec<(Column, Option<ColumnReading>)>,
    pub missing: Missing,
    pub keep_empty_rows: bool,
    pub run: Arc<Run>,
}

impl PartReader {
    pub fn stream(self: Arc<Self>, part: usize) -> Result<Stream> {
        let (mut wanted, is_fixed) = (Vec::new(), self.edges.dialect.positions.is_some());
        let converter = |(column, reading): &(Column, Option<ColumnReading>)| {
            let convert = |reading: &ColumnReading| {
                let field = if is_fixed { wanted.len() } else { reading.field };
                wanted.push(reading.field);
                Ok((field, FieldParser::new(&column.ty.data, &reading.spelling)?))
            };
            reading.as_ref().map(convert).transpose()
        };
        let mut converters: Vec<_> = self.columns.iter().map(converter).collect::<Result<_>>()?;
        let (edges, run) = (self.edges.clone(), self.run.clone());
        let mut rows = RowReader::open(edges, part, &wanted, self.keep_empty_rows, run)?;
        Ok(stream_from(move || {
            if !rows.advance()? {
                return Ok(None);
            }
            let cells = rows.cells()?;
            let mut arrays = Vec::with_capacity(converters.len());
            for ((column, _), converter) in self.columns.iter().zip(&mut converters) {
                arrays.push(match converter {
                    Some((field, converter)) => {
                        converter.convert(cells.column(*field), &self.missing).or_else(|row| {
                            let text = cells.column(*field).nth(row).map_or("", |cell| cell.text);
                            Err(self.misfit(rows.line_of(row)?, column, text, converter))
                        })?
                    }
                    None => {
                        let value = partition_value(&self.edges.file, column)
                            .map_err(|error| Error { kind: Kind::Value, ..error })?;
                        repeated(&value, cells.rows())?
                    }
                });
            }
            for ((column, reading), converter) in self.columns.iter().zip(&converters) {
                if reading.as_ref().is_some_and(|it| it.spelling.watches_century)
                    && converter.as_ref().is_some_and(|(_, it)| it.doubts_century())
                {
                    let lines = century_doubt(&column.name).into();
                    self.run.report.notify(Severity::Warning, "ambiguous", lines);
                }
            }
            Ok(Some(Batch::new(arrays, cells.rows())))
        }))
    }

    fn misfit(&self, line: u64, column: &Column, text: &str, converter: &mut FieldParser) -> Error {
        let (path, Column { name, ty }) = (&self.edges.file.path, column);
        let value = self.run.quote(text.chars().take(100).collect::<String>());
        let message = format!(
            "Line {line} of '{}' has a value{value} that doesn't fit the {ty} column `{name}`.",
            path.display()
        );
        let hints = converter.remedies(name, text);
        Error { hints, ..Error::new(Kind::Value, message).file(path) }
    }
}
