//! The order of files: as text, but with runs of digits compared as numbers.

use std::cmp::Ordering;
use std::path::Path;

/// Compares paths folder by folder, so that `part-2` comes before `part-10`. It is the same in
/// every locale, and only equal paths tie.
pub fn natural_order(a: &Path, b: &Path) -> Ordering {
    fn names(path: &Path) -> impl Iterator<Item = Name<'_>> {
        path.iter().map(|name| Name(name.as_encoded_bytes()))
    }
    names(a).cmp(names(b))
}

#[derive(PartialEq, Eq)]
struct Name<'a>(&'a [u8]);

impl Name<'_> {
    /// Each number and each other byte as a key. A number stands where `0` does among bytes.
    fn pieces(&self) -> impl Iterator<Item = (u8, usize, &[u8])> {
        self.0.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|piece| {
            if !piece[0].is_ascii_digit() {
                return (piece[0], 0, piece);
            }
            let digits = &piece[piece.iter().take_while(|&&digit| digit == b'0').count()..];
            (b'0', digits.len(), digits)
        })
    }
}

impl Ord for Name<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        if self == other {
            return Ordering::Equal;
        }
        self.pieces().cmp(other.pieces()).then_with(|| self.0.cmp(other.0))
    }
}

impl PartialOrd for Name<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
