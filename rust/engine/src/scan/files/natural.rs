//! The order of files: as text, but with runs of digits compared as numbers.

use std::cmp::Ordering;
use std::path::Path;

/// Compares paths folder by folder, so that `part-2` comes before `part-10`. It is the same in
/// every locale, and only equal paths tie.
pub fn natural_order(a: &Path, b: &Path) -> Ordering {
    let Some((a, b)) = a.iter().zip(b).find(|(a, b)| a != b) else {
        return a.iter().count().cmp(&b.iter().count());
    };
    let (a, b) = (a.as_encoded_bytes(), b.as_encoded_bytes());
    pieces(a).cmp(pieces(b)).then_with(|| a.cmp(b))
}

/// Each number and each other byte as a key. A number stands where `0` does among bytes.
fn pieces(name: &[u8]) -> impl Iterator<Item = (u8, usize, &[u8])> {
    name.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|piece| {
        if !piece[0].is_ascii_digit() {
            return (piece[0], 0, piece);
        }
        let digits = &piece[piece.iter().take_while(|&&digit| digit == b'0').count()..];
        (b'0', digits.len(), digits)
    })
}
