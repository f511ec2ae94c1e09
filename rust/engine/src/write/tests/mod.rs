//! The sink against the parquet crate's ordinary reader.

mod destination;
mod round_trip;
pub mod tables;

use std::fs::File;
use std::path::{Path, PathBuf};

use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::file::metadata::PageIndexPolicy;

use crate::base::{Batch, Stream};
use crate::exchange::cast_exactly;
use crate::types::Schema;

fn open(path: &Path) -> ParquetRecordBatchReaderBuilder<File> {
    let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Required);
    ParquetRecordBatchReaderBuilder::try_new_with_options(File::open(path).unwrap(), options)
        .unwrap()
}

/// The rows of the files, in the storages of `schema`.
fn read(files: &[PathBuf], schema: &Schema) -> Batch {
    let mut batches = vec![Batch::empty(schema)];
    for batch in files.iter().flat_map(|file| open(file).build().unwrap()) {
        let batch = batch.unwrap();
        let columns = batch.columns().iter().zip(schema);
        let columns = columns.map(|(array, to)| cast_exactly(array, &to.ty.data, "").unwrap());
        batches.push(Batch::new(columns.collect(), batch.num_rows()));
    }
    Batch::concat(&batches).unwrap()
}

fn stream(table: &Batch, batch_rows: usize) -> Stream {
    Box::new(table.clone().chunks(batch_rows).map(Ok))
}
