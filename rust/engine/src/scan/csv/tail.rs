//! Finding the notes below a table, which follow none of its rules, by counting lines from the end.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader};

use encoding_rs::{Encoding, UTF_8};

use super::input::{Compression, decode, read_error};
use crate::base::{Result, Run};
use crate::scan::FileRef;

/// The mark that DOS put at the end of a file, which is no line.
const END_MARK: u8 = 0x1a;

/// Where the last `lines` lines start, as [`FileDialect::data_at`](super::dialect::FileDialect) counts.
/// A file that is compressed, in an archive or in an `indirect` encoding, is read through.
pub fn start_of_last_lines(
    file: &FileRef,
    compression: Compression,
    indirect: Option<&'static Encoding>,
    lines: usize,
    run: &Run,
) -> Result<u64> {
    let fail = |cause| read_error(&file.path, cause);
    let can_seek = file.can_seek() && compression == Compression::Plain && indirect.is_none();
    let mut reach: u64 = if can_seek { 1 << 16 } else { u64::MAX };
    loop {
        let from = file.bytes.saturating_sub(reach);
        let bytes = compression.open(file.stream(from)?).map_err(fail)?;
        let text = decode(bytes, indirect.unwrap_or(UTF_8));
        let mut text = BufReader::with_capacity(1 << 16, text);
        let (mut starts, mut at) = (VecDeque::new(), from);
        let mut before = if from == 0 { b'\n' } else { 0 };
        while let bytes @ [_, ..] = text.fill_buf().map_err(fail)? {
            run.check()?;
            for &byte in bytes {
                if (before == b'\n' || before == b'\r' && byte != b'\n') && byte != END_MARK {
                    starts.push_back(at);
                    starts.drain(..starts.len().saturating_sub(lines));
                }
                (before, at) = (byte, at + 1);
            }
            let used = bytes.len();
            text.consume(used);
        }
        if starts.len() == lines || from == 0 {
            return Ok(starts.front().copied().unwrap_or(0));
        }
        reach *= 16;
    }
}
