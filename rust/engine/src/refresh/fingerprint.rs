//! Digests of files, tables and queries. They may differ between builds, which costs a full run.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Serialize;
use serde_json::Value;

use crate::base::{Batch, Error, Result, Run};
use crate::scan::{FileRef, OpenFile, footer_length};
use crate::types::hash_array;

/// A glance at a file takes in this much of each end, and all of a footer.
const END_BYTES: u64 = 16 << 10;
/// A file of up to this size is read whole even at a glance.
const SMALL_BYTES: u64 = 256 << 10;
const BLOCK_BYTES: u64 = 256 << 10;

/// A digest in the making.
#[derive(Default)]
struct Digest(DefaultHasher);

impl Digest {
    /// Of a file's size and these bytes, for which checksums stand: that is several times as quick.
    fn of_ranges(size: u64, file: &OpenFile, ranges: &[(u64, u64)], run: &Run) -> Result<Self> {
        let (mut digest, mut block) = (Self::default(), Vec::new());
        size.hash(&mut digest.0);
        for &(start, end) in ranges {
            for at in (start..end).step_by(BLOCK_BYTES as usize) {
                run.check()?;
                block.resize((end - at).min(BLOCK_BYTES) as usize, 0);
                file.read_at(at, &mut block)?;
                block.chunks(4096).for_each(|piece| crc32fast::hash(piece).hash(&mut digest.0));
            }
        }
        Ok(digest)
    }

    fn of_ends(file: &OpenFile, run: &Run) -> Result<Self> {
        let size = file.bytes();
        let tail = || size.saturating_sub(footer_length(file) + END_BYTES);
        let ends = (size > SMALL_BYTES).then(|| vec![(0, END_BYTES), (tail(), size)]);
        Self::of_ranges(size, file, &ends.unwrap_or(vec![(0, size)]), run)
    }

    fn text(self) -> String {
        format!("{:016x}", self.0.finish())
    }
}

pub fn digest_of(value: impl Hash) -> String {
    let mut digest = Digest::default();
    value.hash(&mut digest.0);
    digest.text()
}

/// Of a file's size and its two ends.
pub fn digest_of_ends(file: &FileRef, run: &Run) -> Result<String> {
    Ok(Digest::of_ends(&file.open()?, run)?.text())
}

/// Of those and its times. While this stays the same, the file is taken to be unchanged.
pub fn stamp(file: &FileRef, run: &Run) -> Result<String> {
    let (stored, own) = file.stored();
    let handle = stored.open()?;
    let mut digest = Digest::of_ends(&handle, run)?;
    // Two members of an archive may have one label.
    (own, &file.modified).hash(&mut digest.0);
    #[cfg(unix)]
    handle.last_change().hash(&mut digest.0);
    Ok(digest.text())
}

/// Of all its bytes, as they are stored.
pub fn digest_of_file(file: &FileRef, run: &Run) -> Result<String> {
    let (stored, own) = file.stored();
    Ok(Digest::of_ranges(file.bytes, &stored.open()?, &[(own.start, own.end)], run)?.text())
}

pub fn digest_of_table(batches: &[Batch]) -> String {
    let mut digest = Digest::default();
    for batch in batches {
        batch.rows.hash(&mut digest.0);
        batch.compact().columns.iter().for_each(|column| hash_array(column, &mut digest.0));
    }
    digest.text()
}

/// Of queries, or of anything that holds them, without their sources. `None` if they run R code.
pub fn digest_of_steps(queries: impl Serialize) -> Result<Option<String>> {
    fn strip(value: &mut Value) -> bool {
        match value {
            Value::Array(items) => items.iter_mut().all(strip),
            Value::Object(fields) => {
                if fields.contains_key("steps") {
                    fields.remove("source");
                }
                let runs_r = fields.contains_key("look_up")
                    || fields.get("call").is_some_and(|call| call["name"] == "in_r");
                !runs_r && fields.values_mut().all(strip)
            }
            _ => true,
        }
    }
    let mut value = serde_json::to_value(queries).map_err(Error::internal)?;
    Ok(strip(&mut value).then(|| digest_of(value.to_string())))
}
