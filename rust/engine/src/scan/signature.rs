//! Knowing a format by its first bytes, so that a file given to the wrong reader names the right one.

use std::path::Path;

use crate::base::{Error, Kind};

/// A kind of file that has a reader and says what it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signature {
    Parquet,
    Sas,
    SasCatalog,
    SasTransport,
    /// What `PROC CPORT` writes, which is often called `.xpt` too.
    SasCport,
    Stata,
    Spss,
}

impl Signature {
    /// How many of a file's first bytes are needed.
    pub const BYTES: u64 = 32;

    pub fn of(start: &[u8]) -> Option<Self> {
        Some(match start {
            [b'P', b'A', b'R', b'1', 0x15 | 0x19, ..] => Self::Parquet,
            [b'$', b'F', b'L', b'2' | b'3', ..] => Self::Spss,
            [102..=115, 0..=2, 1, ..] => Self::Stata,
            _ if start.starts_with(b"<stata_dta>") => Self::Stata,
            _ if start.starts_with(b"HEADER RECORD*******LIB") => Self::SasTransport,
            _ if start.starts_with(b"**COMPRESSED** **COMPRESSED**") => Self::SasCport,
            _ => match start.get(12..20)? {
                [0xc2, 0xea, 0x81, 0x60, 0xb3, 0x14, 0x11, 0xcf] => Self::Sas,
                [0xc2, 0xea, 0x81, 0x63, 0xb3, 0x14, 0x11, 0xcf] => Self::SasCatalog,
                _ => return None,
            },
        })
    }

    /// The error for a file that starts so, and is not what was `expected`.
    pub fn mismatch(start: &[u8], path: &Path, expected: &str) -> Error {
        let (what, hint) = match Self::of(start) {
            Some(Self::Parquet) => ("a parquet file, ", "Use `scan_parquet()`."),
            Some(Self::Sas) => ("a SAS data set, ", "Give it to `scan_sas()` as `path`."),
            Some(Self::SasTransport) => ("a SAS transport file, ", "Use `scan_sas()`."),
            Some(Self::SasCatalog) => {
                ("a SAS catalogue of labels, ", "Give it to `scan_sas()` as `catalog`.")
            }
            Some(Self::SasCport) => (
                "the output of SAS's PROC CPORT, ",
                "Only SAS reads that. Restore it with PROC CIMPORT, and use `scan_sas()`.",
            ),
            Some(Self::Stata) => ("a Stata file, ", "Use `scan_stata()`."),
            Some(Self::Spss) => ("an SPSS file, ", "Use `scan_spss()`."),
            None if start.starts_with(b"PK\x03\x04") => (
                "a zip archive, ",
                "Unpack it. Only text is read from within one, by `scan_csv()`.",
            ),
            None => ("", "For delimited text, use `scan_csv()`."),
        };
        let message = format!("'{}' is {what}not {expected}.", path.display());
        Error::new(Kind::Corrupt, message).hint(hint).file(path)
    }
}
