//! The text that guesses rest on: a file's head, and spots spread over the rest.

use std::io::{Cursor, Read};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::base::{Result, Run};
use crate::scan::FileRef;
use crate::scan::csv::CsvOptions;
use crate::scan::csv::input::{Compression, decode, is_direct, read_error};
use crate::scan::csv::tail::start_of_last_lines;
use crate::scan::signature::Signature;

const SPOT_BYTES: u64 = 1 << 15;

/// How much of a file to look at. It never depends on threads or memory, so nor do the types.
#[derive(Clone, Copy)]
pub struct SampleSize {
    pub head_bytes: u64,
    pub spots: u64,
}

impl SampleSize {
    pub fn for_files(files: usize) -> Self {
        match files {
            ..=4 => Self { head_bytes: 1 << 19, spots: 16 },
            5..=100 => Self { head_bytes: 1 << 16, spots: 4 },
            _ => Self { head_bytes: 1 << 14, spots: 1 },
        }
    }
}

/// Text from one file, decoded but not yet checked.
pub struct FileSample {
    pub compression: Compression,
    pub encoding: &'static Encoding,
    /// Whether the encoding is only the likeliest of many.
    pub encoding_is_assumed: bool,
    pub head: Vec<u8>,
    /// Whether the head is all there is.
    pub is_whole: bool,
    /// The share of the file that the head took up.
    pub share: f64,
    /// Each starts after a line break. The last reaches the end of the file.
    pub spots: Vec<Vec<u8>>,
    /// Where the lines that `skip_end` leaves out start. The sample has none of them.
    pub end: Option<u64>,
}

impl FileSample {
    pub fn take(
        file: &FileRef,
        effort: SampleSize,
        options: &CsvOptions,
        run: &Run,
    ) -> Result<Self> {
        let fail = |cause| read_error(&file.path, cause);
        let mut open = file.open()?;
        let mut head = Vec::new();
        open.stream()?.take(Signature::BYTES).read_to_end(&mut head).map_err(fail)?;
        let compression = Compression::of(&head, &file.path)?;
        if compression != Compression::Plain {
            file.check_packed_once()?;
        }

        let all = effort.head_bytes + effort.spots * SPOT_BYTES;
        let has_spots = file.can_seek() && compression == Compression::Plain && file.bytes > all;
        let wanted = if has_spots { effort.head_bytes } else { all + 1 };
        head.clear();
        let mut stored = open.stream()?.take(u64::MAX);
        let input = compression.open(Box::new(&mut stored)).map_err(fail)?;
        let mut is_whole =
            (input.take(wanted).read_to_end(&mut head).map_err(fail)? as u64) < wanted;
        let share = (u64::MAX - stored.limit()) as f64 / file.bytes.max(1) as f64;
        drop(stored);
        open.check_unchanged()?;

        let marked = Encoding::for_bom(&head).map(|(encoding, _)| encoding);
        let known = marked.or(options.encoding()?).or_else(|| utf_16(&head));
        let indirect = known.filter(|&encoding| !is_direct(encoding));
        let end = (options.skip_end > 0)
            .then(|| start_of_last_lines(file, compression, indirect, options.skip_end, run))
            .transpose()?;
        if let Some(encoding) = indirect {
            head = decoded(&head, encoding);
        }
        if let Some(end) = end.filter(|&end| end <= head.len() as u64) {
            head.truncate(end as usize);
            is_whole = true;
        }

        let mut spots = Vec::new();
        let has_spots = has_spots && !is_whole && indirect.is_none();
        for spot in (1..=effort.spots).filter(|_| has_spots) {
            let stop = wanted + (end.unwrap_or(file.bytes) - wanted) * spot / effort.spots;
            let start = stop.saturating_sub(SPOT_BYTES).max(wanted);
            let mut bytes = vec![0; (stop - start) as usize];
            open.read_at(start, &mut bytes)?;
            let start = bytes.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            spots.push(bytes.split_off(start.map_or(bytes.len(), |at| at + 1)));
        }

        let encoding_is_assumed = known.is_none() && is_legacy(spots.iter().chain([&head]));
        let encoding = known.unwrap_or(if encoding_is_assumed { WINDOWS_1252 } else { UTF_8 });
        let as_text = |bytes: Vec<u8>, is_last: bool| {
            let is_text = indirect.is_some() || encoding == UTF_8;
            let mut text = if is_text { bytes } else { decoded(&bytes, encoding) };
            if is_last && text.last() != Some(&b'\n') {
                text.push(b'\n');
            }
            text
        };
        let spots = (1..).zip(spots).map(|(spot, bytes)| as_text(bytes, spot == effort.spots));
        let (head, spots) = (as_text(head, is_whole), spots.collect());
        Ok(Self { compression, encoding, encoding_is_assumed, head, is_whole, share, spots, end })
    }

    /// A position in the head, as [`FileDialect::data_at`](crate::scan::csv::dialect::FileDialect) counts.
    pub fn offset(&self, at: usize) -> u64 {
        let is_first_of_character = |byte: &&u8| **byte & 0xc0 != 0x80;
        match self.encoding.is_single_byte() {
            true => self.head[..at].iter().filter(is_first_of_character).count() as u64,
            false => at as u64,
        }
    }
}

fn decoded(bytes: &[u8], encoding: &'static Encoding) -> Vec<u8> {
    let mut text = Vec::new();
    // Reading from memory can't fail.
    let _ = decode(Box::new(Cursor::new(bytes.to_vec())), encoding).read_to_end(&mut text);
    text
}

/// UTF-16 with no byte-order mark: most of the characters of a header have a zero half.
fn utf_16(head: &[u8]) -> Option<&'static Encoding> {
    let pairs = head.as_chunks::<2>().0.iter().take(256);
    let mostly = |half: usize| {
        let is_half = |pair: &&[u8; 2]| pair[half] == 0 && pair[1 - half] != 0;
        pairs.clone().filter(is_half).count() * 2 > pairs.len()
    };
    mostly(1).then_some(UTF_16LE).or(mostly(0).then_some(UTF_16BE))
}

/// Whether the text could be in Windows-1252. Text that is partly good UTF-8 is damaged or mixed
/// instead, and any single decoding would spoil some of it. Other scripts have whole words beyond
/// ASCII, or bytes that Windows-1252 leaves unused.
fn is_legacy<'a>(pieces: impl Iterator<Item = &'a Vec<u8>>) -> bool {
    let (mut good, mut bad, mut lone, mut in_words) = (0, 0, 0, 0);
    for piece in pieces.filter(|piece| !piece.is_ascii()) {
        // The last character may have been cut in two.
        let cut = std::str::from_utf8(piece).is_err_and(|error| error.error_len().is_none());
        for chunk in piece.utf8_chunks() {
            good += chunk.valid().chars().filter(|letter| !letter.is_ascii()).count();
            bad += usize::from(!chunk.invalid().is_empty());
        }
        bad -= usize::from(cut);
        for run in piece.split(u8::is_ascii) {
            let is_unused = |byte: &u8| matches!(byte, 0x81 | 0x8d | 0x8f | 0x90 | 0x9d);
            let is_foreign = run.len() > 3 || run.iter().any(is_unused);
            *if is_foreign { &mut in_words } else { &mut lone } += run.len();
        }
    }
    // A few pairs of legacy letters are UTF-8 by chance.
    bad > good * 100 && lone >= in_words
}
