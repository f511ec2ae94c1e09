//! From a file's encoding to UTF-8. Bytes that the encoding lacks are refused, never replaced.

use std::path::Path;

use encoding_rs::{DecoderResult, Encoding, UTF_8};
use oem_cp::code_table::DECODING_TABLE_CP_MAP;

use crate::base::{Error, Kind, Result};

/// An encoding in which ASCII stands for itself.
pub struct Charset {
    name: String,
    method: Method,
}

enum Method {
    Utf8,
    /// The character for each byte from 128.
    Table(Vec<Option<char>>),
    Multibyte(&'static Encoding),
}

impl Method {
    /// The names are iconv's, as haven takes them. The web's standard, which `encoding_rs` follows,
    /// lacks the code pages of DOS, and takes ASCII and some of ISO 8859 for Windows' supersets.
    fn named(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let table = |of: &dyn Fn(u8) -> Option<char>| Self::Table((128..=255).map(of).collect());
        let page = ["cp", "ibm", "windows-"].iter().find_map(|prefix| name.strip_prefix(prefix));
        let page = page.and_then(|digits| digits.parse::<u16>().ok());
        if let Some(dos) = page.and_then(|page| DECODING_TABLE_CP_MAP.get(&page)) {
            return Some(table(&|byte| dos.decode_char_checked(byte)));
        }
        let label = match (page, name.as_str()) {
            (_, "ascii" | "us-ascii") => return Some(table(&|_| None)),
            (Some(932), _) => "shift_jis",
            (Some(936), _) => "gbk",
            (Some(949), _) => "euc-kr",
            (Some(950), _) | (_, "big-5") => "big5",
            (Some(65001), _) => "utf-8",
            (_, "latin9" | "latin-9") => "iso-8859-15",
            (_, "latin-1") => "latin1",
            (_, "macroman") => "macintosh",
            (_, "maccyrillic") => "x-mac-cyrillic",
            _ => &name,
        };
        let encoding =
            Encoding::for_label(label.as_bytes()).filter(|it| it.is_ascii_compatible())?;
        let has_controls = label.starts_with("iso") || label.starts_with("latin");
        let character = |byte: u8| match byte {
            ..0xa0 if has_controls => Some(char::from(byte)),
            _ => encoding
                .decode_without_bom_handling_and_without_replacement(&[byte])?
                .chars()
                .next(),
        };
        Some(match encoding {
            _ if encoding == UTF_8 => Self::Utf8,
            _ if encoding.is_single_byte() => table(&character),
            _ => Self::Multibyte(encoding),
        })
    }
}

impl Charset {
    /// The encoding that the user has `asked` for, or else the one that the file `declared`.
    pub fn new(asked: Option<&str>, declared: &str, path: &Path) -> Result<Self> {
        let name = asked.unwrap_or(declared);
        let method = Method::named(name).ok_or_else(|| {
            let error = match asked {
                Some(_) => {
                    Error::new(Kind::Argument, format!("The encoding \"{name}\" is not known."))
                }
                None => {
                    let (path, name) = (path.display(), name.escape_default());
                    let message =
                        format!("'{path}' declares an encoding that is not known: {name}.");
                    Error::new(Kind::Unsupported, message)
                }
            };
            let hint = "Set `encoding` to one such as \"UTF-8\", \"windows-1252\" or \"CP850\".";
            error.hint(hint).file(path)
        })?;
        Ok(Self { name: name.into(), method })
    }

    /// Appends `bytes` as UTF-8. If they `may_be_cut`, a last character that is not whole is dropped.
    pub fn decode(&self, bytes: &[u8], may_be_cut: bool, out: &mut String) -> Option<()> {
        match &self.method {
            Method::Utf8 => match std::str::from_utf8(bytes) {
                Ok(text) => out.push_str(text),
                Err(fault) if may_be_cut && fault.error_len().is_none() => {
                    self.decode(&bytes[..fault.valid_up_to()], false, out)?
                }
                Err(_) => return None,
            },
            Method::Table(table) => {
                for &byte in bytes {
                    out.push(if byte < 128 {
                        byte.into()
                    } else {
                        table[usize::from(byte - 128)]?
                    });
                }
            }
            Method::Multibyte(encoding) => {
                let mut decoder = encoding.new_decoder_without_bom_handling();
                out.reserve(decoder.max_utf8_buffer_length_without_replacement(bytes.len())?);
                let (result, _) =
                    decoder.decode_to_string_without_replacement(bytes, out, !may_be_cut);
                (result == DecoderResult::InputEmpty).then_some(())?
            }
        }
        Some(())
    }

    /// A name or a label, which a writer may have cut to fit.
    pub fn text(&self, bytes: &[u8], path: &Path) -> Result<String> {
        let mut text = String::new();
        let decoded = self.decode(bytes, true, &mut text);
        decoded.map(|()| text).ok_or_else(|| self.refusal("A name or a label", path))
    }

    /// The error for `what` could not be decoded.
    pub fn refusal(&self, what: &str, path: &Path) -> Error {
        let message = format!("{what} in '{}' is not valid {}.", path.display(), self.name);
        Error::new(Kind::Value, message)
            .hint("Give the file's true encoding, such as `encoding = \"windows-1252\"`.")
            .file(path)
    }
}
