//! The Arrow schema that many writers keep in the footer, for what parquet's types can't say.

use std::path::Path;

use arrow_ipc::convert::try_schema_from_flatbuffer_bytes;
use arrow_schema::Schema;
use base64::Engine;
use parquet::arrow::ARROW_SCHEMA_META_KEY;

use crate::scan::parquet::damage::fenced;
use crate::scan::parquet::footer::Footer;

/// Hints only refine types, so ones that can't be read are done without.
pub fn read(footer: &Footer, path: &Path) -> Option<Schema> {
    let text = footer.value(ARROW_SCHEMA_META_KEY)?;
    let mut bytes = base64::engine::general_purpose::STANDARD.decode(text).ok()?;
    let start = if bytes.starts_with(&[0xff; 4]) { 8 } else { 0 };
    let message = bytes.get_mut(start..)?;
    let parse = |message: &[u8]| fenced(path, || try_schema_from_flatbuffer_bytes(message)).ok();
    parse(message).or_else(|| drop_features(message).and_then(|()| parse(message)))
}

/// nanoparquet's schema has an empty list of features that is not aligned as the Arrow crate
/// demands. This marks the list as absent, in the flatbuffer's table of fields.
fn drop_features(message: &mut [u8]) -> Option<()> {
    let word = |at: usize| Some(i32::from_le_bytes(*message.get(at..)?.first_chunk()?) as isize);
    let half = |at: usize| Some(u16::from_le_bytes(*message.get(at..)?.first_chunk()?) as usize);
    let follow = |at: usize| at.checked_add_signed(word(at)?);
    // Where a table's offset to one of its fields is kept.
    let entry = |table: usize, field: u16| {
        let fields = table.checked_add_signed(-word(table)?)?;
        (usize::from(field) + 2 <= half(fields)?).then_some(fields + usize::from(field))
    };
    let root = follow(0)?;
    let schema = follow(root + half(entry(root, arrow_ipc::Message::VT_HEADER)?)?)?;
    let features = entry(schema, arrow_ipc::Schema::VT_FEATURES)?;
    message.get_mut(features..features + 2).map(|offset| offset.fill(0))
}
