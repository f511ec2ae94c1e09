//! Listing the files in a zip archive. The `zip` crate reads its directory, once; `member.rs` then
//! reads any file from its place, so that threads and workers share nothing.

use std::fmt::Display;
use std::io::{BufReader, Read, Seek};
use std::path::{Component, Path};

use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use super::member::{Member, Method};
use super::{FileRef, OpenFile, has_extension};
use crate::base::{Error, Kind, Result, Run};

/// Files may expand to any size by up to this many times. Blank-padded records reach 100 or so.
const MOST_EXPANSION: u64 = 500;
/// Up to this size, they may expand by any amount.
const HARMLESS_BYTES: u64 = 64 << 20;
/// What comes before the name in a member's own header.
const HEADER_BYTES: u64 = 30;

pub fn is_archive(path: &Path) -> bool {
    has_extension(path, &["zip"])
}

/// A file in an archive, which may not be one that can be read.
pub struct Entry {
    /// Its folders and then its own name. None leads anywhere, as `..` would.
    pub names: Vec<String>,
    pub file: Result<FileRef>,
}

/// The files in an archive, in the order of its directory.
pub fn entries(archive: &FileRef, run: &Run) -> Result<Vec<Entry>> {
    let path = &archive.path;
    let fail = |cause: ZipError| match cause {
        ZipError::Io(cause) if cause.raw_os_error().is_some() => Error::io("read", path, cause),
        ZipError::UnsupportedArchive(why) => refusal(path, format!("can't be read: {why}")),
        cause => damaged(path, cause),
    };
    let open = archive.open()?;
    let mut zip = ZipArchive::new(BufReader::new(archive.open()?.into_handle())).map_err(fail)?;
    // An archive that is cut short may end in another that it held.
    if zip.offset() != 0 {
        return Err(damaged(path, "its directory is not that of the whole file"));
    }
    let (mut entries, mut extents, mut are_names_alike) = (Vec::new(), Vec::new(), true);
    for at in 0..zip.len() {
        run.check()?;
        let entry = zip.by_index_raw(at).map_err(fail)?;
        let start = entry.data_start().ok_or_else(|| Error::internal("a member has no start"))?;
        let end = start.checked_add(entry.compressed_size()).filter(|&end| end <= archive.bytes);
        let packed = start..end.ok_or_else(|| damaged(path, "a file runs past its end"))?;
        extents.push((entry.header_start(), packed.end));
        let headers = (entry.header_start(), entry.central_header_start());
        are_names_alike &= has_one_name(&open, headers, entry.name_raw());
        let names = plain_names(&entry.name().map_err(fail)?);
        if entry.is_dir() && entry.size() == 0 {
            continue;
        }
        let label = names.iter().fold(path.clone(), |label, name| label.join(name));
        let method = match entry.compression() {
            _ if entry.encrypted() => Err("has a password".into()),
            _ if entry.is_symlink() => Err("is a link".into()),
            _ if is_archive(&label) => Err("is an archive within an archive".into()),
            CompressionMethod::STORE => Ok(Method::Stored),
            CompressionMethod::DEFLATE => Ok(Method::Deflate),
            CompressionMethod::DEFLATE64 => Ok(Method::Deflate64),
            other => Err(format!("is packed by a method that is not read: {other}")),
        };
        let file = method.map_err(|why| refusal(&label, why)).map(|method| {
            let (archive_bytes, crc) = (archive.bytes, entry.crc32());
            let member = Member { archive: path.clone(), archive_bytes, packed, method, crc };
            let member = Some(Box::new(member));
            FileRef { path: label, bytes: entry.size(), member, ..archive.clone() }
        });
        entries.push(Entry { names, file });
    }
    if !are_names_alike || !are_end_to_end(extents, &zip) {
        // This also refuses harmless quirks of some writers, so it is asked only when in doubt.
        zip.validate_header_consistency().map_err(fail)?;
    }
    open.check_unchanged().map(|()| entries)
}

/// Whether the members neither share bytes nor leave room for one that the directory omits.
fn are_end_to_end(mut extents: Vec<(u64, u64)>, zip: &ZipArchive<impl Read + Seek>) -> bool {
    extents.sort_unstable();
    extents.insert(0, (0, 0));
    extents.push((zip.central_directory_start(), 0));
    let is_next = |pair: &[(u64, u64)]| (pair[0].1..pair[0].1 + HEADER_BYTES).contains(&pair[1].0);
    !zip.has_duplicate_names() && extents.windows(2).all(is_next)
}

/// Whether a member has one name in its own header and in the directory. The name that it goes by
/// may be a third, in Unicode, with the same extension. No checksum covers any of them.
fn has_one_name(archive: &OpenFile, (own, listed): (u64, u64), name: &[u8]) -> bool {
    let read = |length_at: u64, name_at: u64| {
        let mut length = [0; 2];
        archive.read_at(length_at, &mut length).ok()?;
        let mut name = vec![0; u16::from_le_bytes(length).into()];
        archive.read_at(name_at, &mut name).ok().map(|()| name)
    };
    let dot = memchr::memrchr(b'.', name).filter(|&at| name[at..].is_ascii());
    let (own, listed) = (read(own + 26, own + HEADER_BYTES), read(listed + 28, listed + 46));
    own == listed
        && own.is_some_and(|own| own == name || dot.is_some_and(|at| own.ends_with(&name[at..])))
}

fn plain_names(name: &str) -> Vec<String> {
    let is_plain = |name: &&str| matches!(Path::new(name).components().next(), Some(Component::Normal(it)) if it == *name);
    let names = name.split(['/', '\\']).filter(is_plain).map(|name| name.replace('\0', "?"));
    let names = Vec::from_iter(names);
    if names.is_empty() { vec!["unnamed".into()] } else { names }
}

/// Refuses members of one archive that would unpack to far more than data does, alone or together.
pub fn check_expansion(files: &[FileRef], archive: &Path) -> Result<()> {
    let sizes = files.iter().filter_map(|it| Some((it.bytes, it.member.as_ref()?.packed_bytes())));
    let is_extreme = |(bytes, packed): &(u64, u64)| bytes / MOST_EXPANSION > *packed;
    let bytes = sizes.filter(is_extreme).fold(0, |sum: u64, (bytes, _)| sum.saturating_add(bytes));
    if bytes > HARMLESS_BYTES { Err(expands(archive)) } else { Ok(()) }
}

impl FileRef {
    /// For a file that is compressed in its own right. If an archive could shrink it much further,
    /// the two expansions multiply.
    pub fn check_packed_once(&self) -> Result<()> {
        const MOST: u64 = 4;
        match &self.member {
            Some(it) if self.bytes / MOST > it.packed_bytes().max(1 << 14) => {
                Err(expands(&self.path))
            }
            _ => Ok(()),
        }
    }
}

fn expands(path: &Path) -> Error {
    let message = format!("'{}' would expand to far more than data does.", path.display());
    Error::new(Kind::Limit, message)
        .hint("If you trust it, unzip it and scan what comes out.")
        .file(path)
}

pub fn refusal(path: &Path, why: impl Display) -> Error {
    Error::new(Kind::Unsupported, format!("'{}' {why}.", path.display()))
        .hint("Unzip it, and scan what comes out.")
        .file(path)
}

fn damaged(path: &Path, why: impl Display) -> Error {
    let message =
        format!("'{}' is cut short, damaged or not a zip archive: {why}.", path.display());
    Error::new(Kind::Corrupt, message).hint("Fetch the file again.").file(path)
}
