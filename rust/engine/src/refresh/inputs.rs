//! A source's files as a list that grows at its end, and how it differs from the last refresh's.
//!
//! A file is known by its bytes and how they are read, not by its name. So one that is renamed,
//! copied or touched is the same file, for as long as it keeps its place among the others.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::fingerprint::{digest_of, digest_of_file, digest_of_table, stamp};
use crate::base::{Error, Result, Run};
use crate::clustered::{Entry, Folder, Version, source};
use crate::plan::Source;
use crate::run::Tables;

/// A full run leaves checkpoints this many files before the end.
const CUTS: [usize; 3] = [16, 4, 1];

/// A file that has rows, or a table in memory.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SeenFile {
    path: PathBuf,
    stamp: String,
    bytes: String,
    reading: String,
}

/// What a refresh saw of a source.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SeenSource {
    files: Vec<SeenFile>,
    /// That of a clustered table.
    version: Option<u64>,
}

pub struct InputFiles {
    source: Source,
    /// For each file seen, its place in the source.
    places: Vec<usize>,
    pub seen: SeenSource,
    /// Where each group of files that came together starts, if that is known.
    deliveries: Vec<usize>,
    earlier: Vec<SeenFile>,
    /// How many files, from the first, are as they were.
    same: usize,
    /// If a clustered table has been reclustered, the files that were appended to it since the
    /// last refresh, which may no longer be live, and the versions that keep them.
    appended: Option<(Source, Vec<Version>)>,
}

/// A clustered table's files in the order of their appends, if that keeps equal keys in order.
fn in_append_order(files: &[Entry]) -> Option<Vec<usize>> {
    let rank = |file: &Entry| (file.appended, file.first.clone());
    let mut places = Vec::from_iter(0..files.len());
    places.sort_by_cached_key(|&at| rank(&files[at]));
    let meet = |a: &Entry, b: &Entry| a.first <= b.last && b.first <= a.last;
    let is_swapped = |at: usize| {
        places[at..]
            .iter()
            .any(|&later| later < places[at] && meet(&files[later], &files[places[at]]))
    };
    (!(0..places.len()).any(is_swapped)).then_some(places)
}

/// The files appended since `earlier`, if the table has been reclustered and not otherwise changed.
fn appended_since(
    table: &Source,
    folder: &Folder,
    earlier: &SeenSource,
    latest: u64,
    run: &Run,
) -> Option<(Source, Vec<Version>)> {
    let pinned = |number: u64| folder.pinned(&folder.manifest(number)).ok().flatten();
    let versions: Vec<_> = (earlier.version?..=latest).map(pinned).collect::<Option<_>>()?;
    let (then, since) = versions.split_first()?;
    let had = then.manifest.files.iter().filter(|it| it.rows > 0).map(|it| Path::new(&it.name));
    let seen = earlier.files.iter().filter_map(|file| file.path.file_name().map(Path::new));
    let (mut files, mut is_reclustered) = (Vec::new(), false);
    for manifest in since.iter().map(|version| &version.manifest) {
        match manifest.operation.as_str() {
            "append" => files.extend(
                manifest.files.iter().filter(|it| it.appended == manifest.version).cloned(),
            ),
            "recluster" => is_reclustered = true,
            "promote" => {}
            _ => return None,
        }
    }
    // A column that names each row's file would have changed.
    let is_plain = table.files().iter().all(|file| file.hive.is_empty());
    if !is_reclustered || !is_plain || BTreeSet::from_iter(had) != BTreeSet::from_iter(seen) {
        return None;
    }
    let new = source(folder, &since.last()?.manifest, &files, run).ok()?;
    Some((new.into(), versions))
}

impl InputFiles {
    /// Looks at each file, and reads the whole of those that may have changed.
    pub fn survey(
        source: &Source,
        earlier: Option<&SeenSource>,
        tables: &Tables,
        run: &Run,
    ) -> Result<Self> {
        let (files, nothing) = (source.files(), SeenSource::default());
        let earlier = earlier.unwrap_or(&nothing);
        let mut places = Vec::from_iter(0..files.len());
        let mut delivery: Vec<_> = files.iter().map(|file| digest_of(file.path.parent())).collect();
        let (mut version, mut appended) = (None, None);
        if let Some(snapshot) = source.snapshot()
            && let Some(Ok(folder)) = snapshot.manifest.ancestors().nth(2).map(Folder::at)
            && let Some(Version { manifest, .. }) = folder.pinned(&snapshot.manifest)?
            && manifest.files.len() == files.len()
        {
            places = in_append_order(&manifest.files).unwrap_or(places);
            delivery = manifest.files.iter().map(|file| file.appended.to_string()).collect();
            appended = appended_since(source, &folder, earlier, manifest.version, run);
            version = Some(manifest.version);
        }
        places.retain(|&at| !source.format().is_some_and(|it| it.is_empty_file(at)));
        let known: HashMap<_, _> =
            earlier.files.iter().map(|it| ((&it.path, &it.stamp), &it.bytes)).collect();
        let mut seen = run.parallel(places.clone(), |_, at| {
            let (path, stamp) = (files[at].path.clone(), stamp(&files[at], run)?);
            let bytes = match known.get(&(&path, &stamp)) {
                Some(&bytes) => bytes.clone(),
                None => digest_of_file(&files[at], run)?,
            };
            let reading = source.format().map(|it| it.reading(at)).unwrap_or_default();
            Ok(SeenFile { path, stamp, bytes, reading: digest_of(reading.to_string()) })
        })?;
        if let Source::Table { id, .. } = source {
            let batches = tables.get(id).ok_or_else(|| Error::internal("a table was not sent"))?;
            seen.push(SeenFile { bytes: digest_of_table(batches), ..SeenFile::default() });
        }
        let pairs = seen.iter().zip(&earlier.files);
        let same =
            pairs.take_while(|(a, b)| (&a.bytes, &a.reading) == (&b.bytes, &b.reading)).count();
        let starts = |&at: &usize| delivery[places[at - 1]] != delivery[places[at]];
        let deliveries = (1..places.len()).filter(starts).collect();
        let (source, seen, earlier) =
            (source.clone(), SeenSource { files: seen, version }, earlier.files.clone());
        Ok(Self { source, places, seen, deliveries, earlier, same, appended })
    }

    pub fn count(&self) -> usize {
        self.seen.files.len()
    }

    /// Whether its earlier rows are now in other files, so that only the last checkpoint will do.
    pub fn is_reclustered(&self) -> bool {
        self.appended.is_some()
    }

    /// Whether a checkpoint after so many files still holds.
    pub fn starts_with(&self, count: usize) -> bool {
        if self.is_reclustered() { count == self.earlier.len() } else { count <= self.same }
    }

    pub fn new_files(&self) -> usize {
        self.appended.as_ref().map_or(self.count() - self.same, |(new, _)| new.files().len())
    }

    /// How an earlier file has changed, as a clause.
    pub fn correction(&self) -> Option<String> {
        let was = self.earlier.get(self.same).filter(|_| !self.is_reclustered())?;
        let is_kept =
            |file: &SeenFile, among: &[SeenFile]| among.iter().any(|it| it.bytes == file.bytes);
        Some(match self.seen.files.get(self.same) {
            _ if was.path.as_os_str().is_empty() => "a data frame has changed".into(),
            Some(now) if now.path == was.path && now.bytes == was.bytes => {
                format!("'{}' is now read in another way", was.path.display())
            }
            Some(now) if now.path == was.path => format!("'{}' has changed", was.path.display()),
            Some(now) if is_kept(was, &self.seen.files) => {
                format!("'{}' now comes before files that were read", now.path.display())
            }
            _ => format!("'{}' has gone", was.path.display()),
        })
    }

    pub fn is_unchanged(&self) -> bool {
        self.new_files() == 0 && self.correction().is_none()
    }

    /// The rows of these files. In a table that was reclustered, they are all or the new ones.
    pub fn rows(&self, files: Range<usize>) -> Result<Source> {
        if let Some((new, _)) = self.appended.as_ref().filter(|_| files.start > 0) {
            return Ok(new.clone());
        }
        let mut places = self.places[files].to_vec();
        // A clustered table's own order has the fewest runs to merge.
        places.sort_unstable();
        match self.source.format() {
            _ if places.is_empty() => Ok(Source::Empty(self.source.schema().clone())),
            Some(format) => format.only(&places),
            None => Ok(self.source.clone()),
        }
    }

    /// The counts of files, above `from`, at which a checkpoint would serve a likely correction.
    pub fn cuts(&self, from: usize) -> Vec<usize> {
        let back = |count: usize| match self.deliveries.len() {
            0 => self.count().checked_sub(count),
            deliveries => deliveries.checked_sub(count).map(|at| self.deliveries[at]),
        };
        let mut cuts: Vec<_> = CUTS.into_iter().filter_map(back).collect();
        // A folder may be a year, of a file a month.
        if self.seen.version.is_none() && !self.deliveries.is_empty() {
            cuts.push(self.count() - 1);
            cuts.dedup();
        }
        cuts.retain(|&cut| cut > from);
        cuts
    }
}
