//! Rival writers, readers and vacuums, at the moments that a race would seldom hit.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::Int32Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use tempfile::TempDir;

use crate::base::{Batch, Kind, Result, Run, Settings, chain};
use crate::clustered::commit::{Lock, publish};
use crate::clustered::folder::{Folder, Version};
use crate::clustered::manifest::Manifest;
use crate::clustered::recluster::merge;
use crate::clustered::stage::Staging;
use crate::clustered::{append, create, delete, open, recluster, vacuum};
use crate::expr::Expr;
use crate::plan::{Plan, Query, Source};
use crate::run::{Execution, Tables};
use crate::scan::ParquetSource;
use crate::types::{Column, Type};
use crate::write::WriteOptions;

fn run() -> Arc<Run> {
    Run::new(Settings::default())
}

/// The keys 0 to 2, each with the value `10 * key + delivery`.
fn delivery(delivery: i32) -> (Query, Tables) {
    let schema = vec![Column::new("id", Type::INTEGER), Column::new("value", Type::INTEGER)];
    let values = Int32Array::from_iter_values((0..3).map(|key| 10 * key + delivery));
    let rows = Batch::new(vec![Arc::new(Int32Array::from(vec![0, 1, 2])), Arc::new(values)], 3);
    let source = Source::Table { id: "new".into(), schema, rows: 3 };
    (Query { source, steps: Vec::new() }, [("new".into(), vec![rows])].into())
}

fn values(source: ParquetSource, run: &Arc<Run>) -> Result<Vec<i32>> {
    let plan = Plan::new(&Query { source: Source::Parquet(source.into()), steps: Vec::new() })?;
    let batches: Vec<_> =
        Execution::new(&plan, &Tables::new(), run).consume(|parts, _| chain(parts).collect())?;
    let values = batches.iter().map(|it| it.columns[1].as_primitive::<Int32Type>().values());
    Ok(values.flatten().copied().collect())
}

/// A table of the deliveries 1 and 2.
struct TestTable {
    folder: Folder,
    _parent: TempDir,
}

impl TestTable {
    fn new() -> Self {
        let parent = tempfile::tempdir().unwrap();
        let (path, (query, tables)) = (parent.path().join("table"), delivery(1));
        create(query, &path, vec!["id".into()], WriteOptions::default(), &tables, &run()).unwrap();
        let table = Self { folder: Folder::of_table(&path).unwrap(), _parent: parent };
        table.append(2);
        table
    }

    fn append(&self, number: i32) {
        let (query, tables) = delivery(number);
        append(query, &self.folder.root, None, &[], &tables, &run()).unwrap();
    }

    fn latest(&self) -> Version {
        self.folder.latest(&run()).unwrap()
    }

    fn open(&self) -> ParquetSource {
        open(&self.folder.root, &run()).unwrap()
    }

    fn values(&self) -> Vec<i32> {
        values(self.open(), &run()).unwrap()
    }

    fn recluster(&self) {
        assert_eq!(recluster(&self.folder.root, 1.0, 9, &run()).unwrap().batches, 1);
    }

    /// The files removed, and those spared.
    fn vacuum(&self) -> (u64, u64) {
        let report = vacuum(&self.folder.root, 1, &run()).unwrap();
        (report.files_removed, report.files_spared)
    }

    /// Merges the files of a version that may no longer be the latest.
    fn merge(&self, Version { manifest, .. }: &Version) -> bool {
        merge(&self.folder, manifest, &manifest.files, 1, &run()).unwrap().is_some()
    }

    fn visible(&self) -> Vec<PathBuf> {
        let paths = fs::read_dir(&self.folder.root).unwrap().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.is_file()).collect()
    }
}

#[test]
fn a_merge_commits_past_an_append_and_stays_before_it() {
    let table = TestTable::new();
    let chosen = table.latest();
    table.append(3);
    assert!(table.merge(&chosen));
    assert_eq!(table.values(), [1, 2, 3, 11, 12, 13, 21, 22, 23]);
}

#[test]
fn a_merge_rolls_back_when_a_delete_changed_its_inputs() {
    let table = TestTable::new();
    let chosen = table.latest();
    let condition = Expr::call("==", vec![Expr::column("value"), Expr::double(12.0)]);
    assert_eq!(delete(&table.folder.root, &condition, &run()).unwrap(), 1);
    assert_eq!(table.vacuum(), (0, 1));
    assert!(!table.merge(&chosen));
    drop(chosen);
    assert_eq!(table.vacuum(), (1, 0));
    assert_eq!(table.values(), [1, 2, 11, 21, 22]);
}

#[test]
fn of_two_merges_of_the_same_files_one_commits() {
    let table = TestTable::new();
    let chosen = table.latest();
    assert_eq!([table.merge(&chosen), table.merge(&chosen)], [true, false]);
    assert_eq!(table.values(), [1, 2, 11, 12, 21, 22]);
}

#[test]
fn a_vacuum_spares_a_running_query_even_if_its_manifest_has_gone() {
    let table = TestTable::new();
    let (source, query) = (table.open(), run());
    table.append(3);
    assert_eq!(table.vacuum(), (0, 0));
    source.snapshot.as_ref().unwrap().pin(&query);
    table.recluster();
    assert_eq!(table.vacuum(), (0, 3));
    assert_eq!(values(source, &query).unwrap(), [1, 2, 11, 12, 21, 22]);
    drop(query);
    assert_eq!(table.vacuum(), (3, 0));
}

#[test]
fn a_commit_that_was_killed_before_its_moves_is_read_and_then_finished() {
    let table = TestTable::new();
    table.recluster();
    let (folder, manifest, settled) = (&table.folder, table.latest().manifest, table.visible());
    fs::rename(&settled[0], folder.aside(&manifest.files[0].name)).unwrap();
    for name in &manifest.retired {
        fs::rename(folder.aside(name), folder.root.join(name)).unwrap();
    }
    // While another writer has the lock, a reader neither waits nor moves anything.
    let lock = Lock::take(folder, &run()).unwrap();
    assert_eq!((table.values(), table.visible().len()), (vec![1, 2, 11, 12, 21, 22], 2));
    drop(lock);
    assert_eq!((table.values(), table.visible()), (vec![1, 2, 11, 12, 21, 22], settled));
}

#[test]
fn a_commit_that_was_killed_before_its_manifest_is_not_there() {
    let table = TestTable::new();
    table.append(3);
    let (folder, manifest) = (&table.folder, table.latest().manifest);
    let name = &manifest.files[2].name;
    fs::rename(folder.root.join(name), folder.aside(name)).unwrap();
    fs::remove_file(folder.manifest(manifest.version)).unwrap();
    table.append(4);
    assert_eq!(table.vacuum(), (1, 0));
    assert_eq!(table.values(), [1, 2, 4, 11, 12, 14, 21, 22, 24]);
}

#[test]
fn where_locks_fail_the_second_commit_of_a_version_replaces_nothing() {
    let table = TestTable::new();
    let before = table.latest().manifest;
    table.append(3);
    let rival = Manifest { version: before.version + 1, ..before.clone() };
    let staging = Staging::new(&table.folder, rival.version, &run()).unwrap();
    let error = publish(&table.folder, Some(&before), rival, &staging, &run()).unwrap_err();
    assert_eq!(error.kind, Kind::Changed);
    assert_eq!(table.values(), [1, 2, 3, 11, 12, 13, 21, 22, 23]);
}

#[cfg(windows)]
#[test]
fn a_file_that_another_program_reads_is_retired_once_it_lets_go() {
    use std::os::windows::fs::OpenOptionsExt;
    use windows_sys::Win32::Storage::FileSystem::FILE_SHARE_READ;
    let (table, run) = (TestTable::new(), run());
    let path = table.visible().remove(0);
    let held = fs::File::options().read(true).share_mode(FILE_SHARE_READ).open(&path).unwrap();
    recluster(&table.folder.root, 1.0, 9, &run).unwrap();
    assert!(run.report.notices().iter().any(|notice| notice.class == "unsettled"));
    assert_eq!((table.values(), path.exists()), (vec![1, 2, 11, 12, 21, 22], true));
    drop(held);
    assert_eq!((table.values(), table.visible().len()), (vec![1, 2, 11, 12, 21, 22], 1));
}
