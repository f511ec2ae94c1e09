//! The header that data sets and catalogues share. Pages of one size follow it.

use std::ops::Range;

use crate::base::Result;
use crate::scan::statistical::cursor::{Cursor, Order};

const SIZES: Range<u64> = 1 << 10..(1 << 26) + 1;

#[derive(Clone)]
pub struct Header {
    pub order: Order,
    /// The bytes in most counts and offsets: 4 or 8.
    pub word: usize,
    /// The bytes, 0 or 4, that align some fields.
    pub padding: usize,
    pub encoding: String,
    /// Whether it gives a release of SAS that only Stat/Transfer claims to be.
    pub is_stat_transfer: bool,
    start: u64,
    pub page_bytes: usize,
    pub pages: u64,
}

impl Header {
    /// Reads the header of a file that has all its pages.
    pub fn read(cursor: &mut Cursor) -> Result<Self> {
        let bytes = cursor.bytes(288)?.to_vec();
        cursor.order = match bytes[37] {
            0 => Order::Big,
            1 => Order::Little,
            _ => return Err(cursor.damaged("its header gives no order of bytes")),
        };
        let [word, padding] = [32, 35].map(|at| if bytes[at] == 0x33 { 4 } else { 0 });
        cursor.at = 196 + padding as u64;
        let (start, page_bytes) = (cursor.number(4)?, cursor.number(4)?);
        let pages = cursor.number(4 + word as u64)?;
        if !SIZES.contains(&start) || !SIZES.contains(&page_bytes) {
            return Err(cursor.damaged("its header gives a size that can't be"));
        }
        cursor.at = start;
        cursor.skip(pages.saturating_mul(page_bytes))?;
        Ok(Self {
            order: cursor.order,
            word: 4 + word,
            padding,
            encoding: encoding(bytes[70]),
            is_stat_transfer: matches!(
                &bytes[216 + padding + word..][1..8],
                b".0000M0" | b".0000J0"
            ),
            start,
            page_bytes: page_bytes as usize,
            pages,
        })
    }

    /// Puts some pages in the place of the bytes in `buffer`.
    pub fn load(&self, cursor: &mut Cursor, pages: Range<u64>, buffer: &mut Vec<u8>) -> Result<()> {
        cursor.at = self.page_start(pages.start);
        cursor.read_into((pages.end - pages.start) as usize * self.page_bytes, buffer)
    }

    pub fn page_start(&self, page: u64) -> u64 {
        self.start + page * self.page_bytes as u64
    }
}

/// The name of an encoding, by SAS's number for it.
fn encoding(code: u8) -> String {
    const DOS: [u16; 19] = [
        437, 850, 852, 857, 858, 862, 864, 865, 866, 869, 874, 921, 922, 1129, 720, 737, 775, 860,
        863,
    ];
    match code {
        // Old files have no number, and 204 is "any".
        0 | 204 => "windows-1252".into(),
        20 => "UTF-8".into(),
        28 => "US-ASCII".into(),
        29..=39 => format!("ISO-8859-{}", code - 28),
        40 => "ISO-8859-15".into(),
        41..=59 => format!("CP{}", DOS[usize::from(code - 41)]),
        60..=68 => format!("windows-{}", 1190 + u16::from(code)),
        69 => "macintosh".into(),
        118 | 123 => "Big5".into(),
        125 | 126 | 205 => "GB18030".into(),
        134 => "EUC-JP".into(),
        136 | 138 => "Shift_JIS".into(),
        140..=142 => "EUC-KR".into(),
        227 => "ISO-8859-14".into(),
        242 => "ISO-8859-13".into(),
        246 => "x-mac-cyrillic".into(),
        _ => format!("number {code}"),
    }
}
