//! Reading a file once, however many paths and links lead to it, and even if it was unzipped.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::path::Path;

use super::FileRef;
use crate::base::{Error, Result, Run, Severity};

/// Keeps one path to each file: the first that lies in a partition, or else the first.
pub fn drop_repeated(files: &mut Vec<FileRef>, run: &Run) {
    // Only files of one size and time can be the same, so most need no further look.
    let mut alike: HashMap<_, Vec<usize>> = HashMap::new();
    for (at, file) in files.iter().enumerate() {
        alike.entry((file.bytes, &file.modified)).or_default().push(at);
    }
    let mut is_repeat = vec![false; files.len()];
    for mut places in alike.into_values().filter(|places| places.len() > 1) {
        places.sort_by_key(|&at| files[at].hive.is_empty());
        let mut kept: HashMap<_, Vec<&FileRef>> = HashMap::new();
        for at in places {
            let file = &files[at];
            let (path, place) = (file.stored_at(), file.member.as_ref().map(|it| it.packed.start));
            let same = kept.entry((identity(path).ok_or(path), place)).or_default();
            // In two partitions, the same bytes are different rows.
            is_repeat[at] = same.iter().any(|it| file.hive.is_empty() || it.hive == file.hive);
            same.extend((!is_repeat[at]).then_some(file));
        }
    }
    if let Some(first) = is_repeat.iter().position(|&is_repeat| is_repeat) {
        let path = files[first].path.display();
        let line = format!("'{path}' is reached more than once, and is read once.");
        run.report.notify(Severity::Message, "repeated_file", vec![line]);
        let mut is_repeat = is_repeat.into_iter();
        files.retain(|_| is_repeat.next() == Some(false));
    }
}

/// Drops the members of archives that also lie unzipped beside or below their archive.
pub fn drop_unzipped(files: &mut Vec<FileRef>, run: &Run) -> Result<()> {
    if files.iter().all(|file| file.member.is_none()) {
        return Ok(());
    }
    let mut plain: HashMap<_, Vec<&FileRef>> = HashMap::new();
    for file in files.iter().filter(|file| file.member.is_none()) {
        plain.entry(file.path.file_name()).or_default().push(file);
    }
    let copies = run.parallel(files.iter().collect(), |_, file| {
        let Some(member) = &file.member else { return Ok(None) };
        let folder = member.archive.parent().unwrap_or(&member.archive);
        let mut found = None;
        for other in plain.get(&file.path.file_name()).into_iter().flatten() {
            if other.path.starts_with(folder) && other.hive == file.hive {
                let is_same = other.bytes == file.bytes && checksum(other, run)? == member.crc;
                found = Some((is_same, other.path.clone()));
                if is_same {
                    break;
                }
            }
        }
        Ok(found)
    })?;
    for is_same in [true, false] {
        let mut pairs = files.iter().zip(&copies);
        let first =
            pairs.find_map(|(file, it)| Some((file, it.as_ref().filter(|it| it.0 == is_same)?)));
        let Some((file, (_, other))) = first else { continue };
        let (path, other) = (file.path.display(), other.display());
        if is_same {
            let line = format!("'{path}' has been unzipped as '{other}', and is read once.");
            run.report.notify(Severity::Message, "repeated_file", vec![line]);
        } else {
            let what =
                format!("'{path}' and '{other}' may be versions of one file. Both are read.");
            let remedy = "To read one, choose it with a glob such as \"*.zip\".".into();
            run.report.notify(Severity::Warning, "ambiguous", vec![what, remedy]);
        }
    }
    let mut copies = copies.into_iter();
    files.retain(|_| !matches!(copies.next(), Some(Some((true, _)))));
    Ok(())
}

fn checksum(file: &FileRef, run: &Run) -> Result<u32> {
    let mut input = BufReader::with_capacity(1 << 18, file.stream(0)?);
    let mut crc = crc32fast::Hasher::new();
    while let bytes @ [_, ..] = input.fill_buf().map_err(|it| Error::io("read", &file.path, it))? {
        run.check()?;
        crc.update(bytes);
        let used = bytes.len();
        input.consume(used);
    }
    Ok(crc.finalize())
}

/// Some network drives number no file.
#[cfg(unix)]
fn identity(path: &Path) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    std::fs::metadata(path).ok().map(|it| (it.dev(), it.ino())).filter(|(_, number)| *number != 0)
}

/// Some mapped drives can't give a real path, but there too case doesn't matter.
#[cfg(not(unix))]
fn identity(path: &Path) -> Option<std::path::PathBuf> {
    super::real_path(path).or_else(|| Some(path.to_str()?.to_lowercase().into()))
}
