//! Checking the counts inside delta-encoded text, by which the parquet crate allocates.

use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescriptor;

use crate::scan::parquet::thrift::Cursor;

/// Whether each list of lengths in the page is no longer than its header allows.
pub fn counts_fit(page: &Page, column: &ColumnDescriptor) -> bool {
    let lists = match page.encoding() {
        Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
        Encoding::DELTA_BYTE_ARRAY => 2,
        _ => return true,
    };
    let most = u64::from(page.num_values());
    values(page, column).is_some_and(|mut cursor| {
        cursor.0.is_empty() || (0..lists).all(|_| skip_list(&mut cursor, most).is_some())
    })
}

/// What follows the levels.
fn values<'a>(page: &'a Page, column: &ColumnDescriptor) -> Option<Cursor<'a>> {
    let mut cursor = Cursor(page.buffer());
    match page {
        Page::DataPage { rep_level_encoding, def_level_encoding, num_values, .. } => {
            let repetition = (column.max_rep_level(), rep_level_encoding);
            for (max, encoding) in [repetition, (column.max_def_level(), def_level_encoding)] {
                let length = match (max, encoding) {
                    (..=0, _) => 0,
                    (_, Encoding::RLE) => u32::from_le_bytes(*cursor.bytes(4)?.first_chunk()?) as _,
                    _ => (*num_values as usize * (max.ilog2() as usize + 1)).div_ceil(8),
                };
                cursor.bytes(length)?;
            }
        }
        Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
            cursor.bytes(*rep_levels_byte_len as usize + *def_levels_byte_len as usize)?;
        }
        Page::DictionaryPage { .. } => return None,
    }
    Some(cursor)
}

fn skip_list(cursor: &mut Cursor, most: u64) -> Option<()> {
    let (block, miniblocks) = (cursor.varint()?, cursor.varint()?);
    let count = cursor.varint().filter(|&count| count <= most)?;
    let _first = cursor.varint()?;
    let each = block.checked_div(miniblocks).filter(|&each| each > 0)?;
    let mut left = count.saturating_sub(1);
    while left > 0 {
        let _least = cursor.varint()?;
        for &width in cursor.bytes(miniblocks.try_into().ok()?)? {
            if left > 0 {
                cursor.bytes((each.checked_mul(width.into())? / 8).try_into().ok()?)?;
                left = left.saturating_sub(each);
            }
        }
    }
    Some(())
}
