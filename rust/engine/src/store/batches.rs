//! One place to put batches of one schema.

use std::fs::File;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use arrow_buffer::Buffer;
use arrow_schema::DataType;

use super::codec::{aligned_zeros, decode, encode};
use super::slab::Slab;
use crate::base::{
    ARRAY_OVERHEAD, Batch, Error, PrivateDir, Reservation, Result, Run, locked, read_exact_at,
    write_all_at,
};

struct SpillFile {
    /// It has no name, so the system frees it when it is closed, however the process ends.
    file: File,
    end: AtomicU64,
    types: Vec<DataType>,
    folder: Arc<PrivateDir>,
}

impl SpillFile {
    fn failure(folder: &PrivateDir, action: &str, cause: &std::io::Error) -> Error {
        Error::io(action, folder.path().parent().unwrap_or(folder.path()), cause)
            .hint("Rows that don't fit in `keyplyr.memory` are kept there during a run.")
            .hint("Make room, or set `options(keyplyr.temp_dir = )` to a larger disk.")
    }

    fn append(&self, bytes: &[u8]) -> Result<u64> {
        let offset = self.end.fetch_add(bytes.len() as u64, Relaxed);
        write_all_at(&self.file, bytes, offset)
            .map_err(|cause| Self::failure(&self.folder, "write to", &cause))?;
        Ok(offset)
    }
}

/// A batch that has been put away.
pub struct Stored(Location);

enum Location {
    Memory { batch: Batch, _reserved: Option<Reservation> },
    Encoded { bytes: Buffer, types: Vec<DataType>, rows: usize, _reserved: Arc<Reservation> },
    Disk { file: Arc<SpillFile>, offset: u64, bytes: usize, rows: usize, checksum: u32 },
}

impl Stored {
    /// A batch whose memory is accounted for elsewhere.
    pub fn unreserved(batch: Batch) -> Self {
        Self(Location::Memory { batch, _reserved: None })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        match &self.0 {
            Location::Memory { batch, .. } => batch.rows,
            Location::Encoded { rows, .. } | Location::Disk { rows, .. } => *rows,
        }
    }

    /// The batch.
    pub fn load(&self) -> Result<Batch> {
        match &self.0 {
            Location::Memory { batch, .. } => Ok(batch.clone()),
            Location::Encoded { bytes, types, rows, .. } => {
                // SAFETY: `Store::put_small` encoded these bytes, and aligned them.
                Ok(unsafe { decode(bytes.clone(), types, *rows) })
            }
            Location::Disk { file, offset, bytes, rows, checksum } => {
                let mut buffer = aligned_zeros(*bytes);
                read_exact_at(&file.file, buffer.as_slice_mut(), *offset)
                    .map_err(|cause| SpillFile::failure(&file.folder, "read from", &cause))?;
                if crc32fast::hash(&buffer) != *checksum {
                    let cause = std::io::Error::other("it gave back other bytes than were written");
                    return Err(SpillFile::failure(&file.folder, "read from", &cause));
                }
                // SAFETY: `Store::write` wrote these bytes, as their checksum shows.
                Ok(unsafe { decode(buffer.into(), &file.types, *rows) })
            }
        }
    }
}

/// Keeps batches of one schema. Its clones share one file, which is made when first needed and
/// freed with the last batch in it.
#[derive(Clone)]
pub struct Store {
    /// The run whose pool and folder it uses.
    pub run: Arc<Run>,
    file: Arc<Mutex<Option<Arc<SpillFile>>>>,
    slab: Arc<Mutex<Slab>>,
    spare: usize,
}

impl Store {
    /// An empty store.
    pub fn new(run: &Arc<Run>) -> Self {
        Self { run: run.clone(), file: Arc::default(), slab: Arc::default(), spare: 0 }
    }

    /// The same store, whose [`Self::put`] leaves about so many bytes of the pool to others.
    #[must_use]
    pub fn leaving(self, spare: usize) -> Self {
        Self { spare, ..self }
    }

    /// Puts a batch away.
    pub fn put(&self, batch: &Batch) -> Result<Stored> {
        let batch = batch.compact();
        let size = batch.columns.iter().map(|a| a.get_buffer_memory_size() + ARRAY_OVERHEAD);
        if (self.spare == 0 || self.run.pool.free() > self.spare)
            && let Some(reserved) = self.run.pool.reserve(size.sum())
        {
            return Ok(Stored(Location::Memory { batch, _reserved: Some(reserved) }));
        }
        self.write(&batch, &encode(&batch))
    }

    /// As [`Self::put`], for a batch that is loaded about once: more fit in memory, but each
    /// load decodes it.
    pub fn put_small(&self, batch: &Batch) -> Result<Stored> {
        let encoded = encode(&batch.compact());
        let overhead = ARRAY_OVERHEAD + batch.columns.len() * size_of::<DataType>();
        let Some((bytes, _reserved)) = locked(&self.slab).copy(&encoded, overhead, &self.run.pool)
        else {
            return self.write(batch, &encoded);
        };
        let types = batch.columns.iter().map(|column| column.data_type().clone()).collect();
        Ok(Stored(Location::Encoded { bytes, types, rows: batch.rows, _reserved }))
    }

    /// Puts a batch on disk, and leaves the pool to others.
    pub fn put_on_disk(&self, batch: &Batch) -> Result<Stored> {
        self.write(batch, &encode(&batch.compact()))
    }

    fn write(&self, batch: &Batch, bytes: &[u8]) -> Result<Stored> {
        let file = self.file(batch)?;
        let offset = file.append(bytes)?;
        self.run.report.bytes_spilled.add(bytes.len());
        let (checksum, rows) = (crc32fast::hash(bytes), batch.rows);
        Ok(Stored(Location::Disk { file, offset, bytes: bytes.len(), rows, checksum }))
    }

    fn file(&self, batch: &Batch) -> Result<Arc<SpillFile>> {
        let mut slot = locked(&self.file);
        let types = batch.columns.iter().map(|column| column.data_type());
        if let Some(file) = &*slot {
            assert!(types.eq(&file.types), "batches of two schemas were put in one store");
            return Ok(file.clone());
        }
        let folder = self.run.scratch()?;
        let file = tempfile::tempfile_in(folder.path())
            .map_err(|cause| SpillFile::failure(&folder, "write to", &cause))?;
        let file =
            SpillFile { file, end: AtomicU64::new(0), types: types.cloned().collect(), folder };
        Ok(slot.insert(Arc::new(file)).clone())
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::{Int64Array, StringViewArray};

    use super::*;
    use crate::base::{Kind, Settings};
    use crate::write::tests::tables::random_table;

    #[test]
    fn any_rows_come_back_valid_and_equal_from_wherever_they_are_put() {
        for seed in 0..60 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let rows = rng.usize(1..300);
            let start = rng.usize(..rows);
            let batch = random_table(&mut rng, rows).1.slice(start..rng.usize(start + 1..=rows));
            let memory = [1, 1 << 30][seed as usize % 2];
            let store = Store::new(&Run::new(Settings { memory, ..Settings::default() }));
            for put in [Store::put, Store::put_small, Store::put_on_disk] {
                let found = put(&store, &batch).unwrap().load().unwrap().columns;
                found.iter().for_each(|column| column.to_data().validate_full().unwrap());
                assert!(found == batch.columns, "seed {seed}");
            }
        }
    }

    #[test]
    fn a_flipped_bit_on_disk_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let run = Run::new(Settings { temp_dir: folder.path().into(), ..Settings::default() });
        let text = StringViewArray::from_iter([Some("a text that is not inline"), None, Some("b")]);
        let batch = Batch::new(vec![Arc::new(text), Arc::new(Int64Array::from(vec![1, 2, 3]))], 3);
        let stored = Store::new(&run).put_on_disk(&batch).unwrap();
        let Location::Disk { file, bytes, .. } = &stored.0 else { panic!("it stayed in memory") };
        let flip = |bit: u64| {
            let mut byte = [0];
            read_exact_at(&file.file, &mut byte, bit / 8).unwrap();
            write_all_at(&file.file, &[byte[0] ^ 1 << (bit % 8)], bit / 8).unwrap();
        };
        for bit in 0..8 * *bytes as u64 {
            flip(bit);
            assert_eq!(stored.load().unwrap_err().kind, Kind::Io);
            flip(bit);
        }
        assert_eq!(stored.load().unwrap().columns, batch.columns);
    }
}
