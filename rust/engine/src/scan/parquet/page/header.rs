//! The sizes in a page's header.

use crate::scan::parquet::thrift::ThriftCursor;

const PLAIN: usize = 0;
const PLAIN_DICTIONARY: usize = 2;
const RLE: usize = 3;
const RLE_DICTIONARY: usize = 8;

/// What a page holds.
#[derive(Clone, Copy, PartialEq)]
pub enum PageKind {
    Data,
    Dictionary,
    /// Nothing that a reader needs.
    Other,
}

/// A page that has been found but not read.
#[derive(Clone, Copy)]
pub struct PageHeader {
    pub holds: PageKind,
    /// Where the header starts in the file.
    pub start: u64,
    /// The size of the header itself.
    pub length: usize,
    pub compressed: usize,
    pub uncompressed: usize,
    /// Its values, missing ones included.
    pub values: usize,
    /// Its rows, which only the second version of data page gives.
    pub rows: Option<usize>,
    /// Whether its values are positions in the dictionary.
    pub coded: bool,
    /// Whether its values are plain, and any levels before them are in runs.
    pub plain: bool,
    /// The sizes of its repetition and definition levels, in the second version.
    pub levels: Option<[usize; 2]>,
    /// Whether the chunk's codec was used on it.
    pub packed: bool,
    pub checksum: Option<u32>,
    /// Where in the header keyplyr's writer put the tags of missing values, and their size.
    pub tags: Option<(usize, usize)>,
}

impl PageHeader {
    /// The header that `bytes`, from `start` in the file, begin with.
    pub fn parse(bytes: &[u8], start: u64) -> Option<Self> {
        const DATA: i64 = 5;
        const DICTIONARY: i64 = 7;
        const DATA_V2: i64 = 8;
        const TAGS: i64 = 20;
        let (mut kind, mut uncompressed, mut compressed) = (None, None, None);
        let (mut detail, mut values, mut rows, mut encoding) = (None, None, None, None);
        let (mut level_encoding, mut repetition, mut definition) = (None, None, None);
        let (mut packed, mut checksum, mut tags) = (true, None, None);
        let mut cursor = ThriftCursor(bytes);
        cursor.fields(|cursor, field| {
            let slot = match field.id {
                1 => &mut kind,
                2 => &mut uncompressed,
                3 => &mut compressed,
                4 => return cursor.zigzag().map(|sum| checksum = Some(sum as u32)),
                TAGS if field.is_binary() => {
                    let length = cursor.varint()?.try_into().ok()?;
                    tags = Some((bytes.len() - cursor.0.len(), length));
                    return cursor.bytes(length).map(drop);
                }
                DATA | DICTIONARY | DATA_V2 => {
                    // With two, the crate might go by the one that wasn't checked.
                    if detail.replace(field.id).is_some() {
                        return None;
                    }
                    return cursor.fields(|cursor, inner| {
                        let slot = match (field.id, inner.id) {
                            (_, 1) => &mut values,
                            (DATA | DICTIONARY, 2) | (DATA_V2, 4) => &mut encoding,
                            (DATA, 3) => &mut level_encoding,
                            (DATA_V2, 3) => &mut rows,
                            (DATA_V2, 5) => &mut definition,
                            (DATA_V2, 6) => &mut repetition,
                            (DATA_V2, 7) => {
                                packed = inner.is_true();
                                return cursor.skip(inner);
                            }
                            _ => return cursor.skip(inner),
                        };
                        cursor.count(inner).map(|count| *slot = Some(count))
                    });
                }
                _ => return cursor.skip(field),
            };
            cursor.count(field).map(|count| *slot = Some(count))
        })?;
        let (holds, values) = match (kind?, detail) {
            (0, Some(DATA)) | (3, Some(DATA_V2)) => (PageKind::Data, values?),
            (2, Some(DICTIONARY)) => (PageKind::Dictionary, values?),
            (1, None) => (PageKind::Other, 0),
            _ => return None,
        };
        Some(Self {
            holds,
            start,
            length: bytes.len() - cursor.0.len(),
            compressed: compressed?,
            uncompressed: uncompressed?,
            values,
            rows,
            coded: matches!(encoding, Some(PLAIN_DICTIONARY | RLE_DICTIONARY)),
            plain: encoding == Some(PLAIN) && matches!(level_encoding, None | Some(RLE)),
            levels: repetition.zip(definition).map(Into::into),
            packed,
            checksum,
            tags,
        })
    }

    /// Where the next page starts.
    pub fn end(&self) -> u64 {
        self.start + self.length as u64 + self.compressed as u64
    }
}
