//! What a commit may replace, and what it leaves behind.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use arrow_array::Int32Array;

use super::tables::one_column;
use super::{read, stream};
use crate::base::{Kind, Result, Run, Settings};
use crate::write::faults::{SystemCall, inject};
use crate::write::{Destination, Layout, PartWriter, WriteOptions};
use crate::write::{OutputShape, PartitionedSink};

/// Commits a file for each row.
fn commit(output: Destination, rows: i32, run: &Run) -> Result<Vec<PathBuf>> {
    let (schema, table) = one_column(Int32Array::from_iter_values(0..rows));
    let options = WriteOptions { file_rows: 1, ..WriteOptions::default() };
    let calm = Run::new(Settings::default());
    let layout = Layout::new(&schema, &[], &options)?;
    let writer = PartWriter::new(&layout, output.staging(), "a".into(), &calm);
    let files = writer.write_all(stream(&table, 5))?;
    output.commit(files, &layout, run)
}

fn sink(path: &Path, overwrite: bool, rows: i32) -> Result<Vec<PathBuf>> {
    commit(Destination::prepare(path, overwrite, &[])?, rows, &one_thread())
}

/// Faults are injected on the test's own thread.
fn one_thread() -> std::sync::Arc<Run> {
    Run::new(Settings { threads: 1, ..Settings::default() })
}

fn rows_in(files: &[PathBuf]) -> usize {
    read(files, &one_column(Int32Array::from(vec![0])).0).rows
}

fn names_in(folder: &Path) -> Vec<String> {
    let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> = names.map(|name| name.into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn output_is_replaced_whole_and_only_when_asked() {
    for name in ["out", "out.parquet"] {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join(name);
        let files = sink(&path, false, 12).unwrap();
        assert!(files.is_sorted());
        assert_eq!(sink(&path, false, 2).unwrap_err().kind, Kind::Exists);
        let stopped = Run::new(Settings::default());
        stopped.cancel();
        let error = commit(Destination::prepare(&path, true, &[]).unwrap(), 2, &stopped);
        assert_eq!(error.unwrap_err().kind, Kind::Interrupted);
        assert_eq!(rows_in(&files), 12);
        assert_eq!(rows_in(&sink(&path, true, 0).unwrap()), 0);
        assert!(path.is_file() || names_in(&path) == ["part-0.parquet"]);
        assert_eq!(names_in(root.path()), [name]);
    }
}

#[test]
fn what_appears_during_the_run_is_not_replaced() {
    let root = tempfile::tempdir().unwrap();
    let run = Run::new(Settings::default());
    let path = root.path().join("out.parquet");
    let output = Destination::prepare(&path, false, &[]).unwrap();
    let files = sink(&path, false, 3).unwrap();
    assert_eq!(commit(output, 1, &run).unwrap_err().kind, Kind::Exists);
    assert_eq!(rows_in(&files), 3);

    let path = root.path().join("out");
    sink(&path, false, 3).unwrap();
    let output = Destination::prepare(&path, true, &[]).unwrap();
    fs::write(path.join("notes.txt"), "").unwrap();
    assert_eq!(commit(output, 1, &run).unwrap_err().kind, Kind::Exists);
    assert_eq!(names_in(&path).len(), 4);
}

#[test]
fn only_parts_and_their_side_files_are_deleted() {
    for (name, may_go) in [
        ("_SUCCESS", true),
        (".part-0.parquet.crc", true),
        ("part-00000-c000.snappy.parquet", true),
        ("payroll.parquet", false),
        (".Rhistory", false),
        ("part-9.parquet/", false),
    ] {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("out");
        sink(&path, false, 1).unwrap();
        let other = path.join(name);
        if name.ends_with('/') { fs::create_dir(&other) } else { fs::write(&other, "") }.unwrap();
        assert_eq!(sink(&path, true, 1).is_ok(), may_go, "{name}");
        assert_eq!(other.exists(), !may_go, "{name}");
    }
}

#[test]
fn a_failed_sync_or_rename_is_an_error_that_leaves_one_version_whole() {
    let mut calls = vec![SystemCall::SyncFile, SystemCall::Rename];
    calls.extend(cfg!(unix).then_some(SystemCall::SyncFolder));
    inject(SystemCall::RenameSpecially, 0..usize::MAX, || ErrorKind::Unsupported.into());
    for (name, &call) in
        ["out", "out.parquet"].iter().flat_map(|it| calls.iter().map(move |call| (it, call)))
    {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join(name);
        for turn in 0.. {
            inject(call, 0..0, || unreachable!());
            let earlier = sink(&path, true, 3).unwrap();
            inject(call, turn..turn + 1, || ErrorKind::StorageFull.into());
            let Err(error) = sink(&path, true, 2) else {
                assert!(turn > 0);
                break;
            };
            let is_in_place = error.hints.iter().any(|hint| hint.contains("is in place"));
            let files = earlier.into_iter().filter(|file| file.exists()).collect::<Vec<_>>();
            assert_eq!((error.kind, rows_in(&files)), (Kind::Io, if is_in_place { 2 } else { 3 }));
            assert_eq!(names_in(root.path()), [*name]);
        }
        inject(call, 0..0, || unreachable!());
    }
}

#[test]
fn a_drive_with_no_real_paths_is_written_to_and_its_input_is_safe() {
    inject(SystemCall::Canonicalize, 0..usize::MAX, || ErrorKind::Unsupported.into());
    let root = tempfile::tempdir().unwrap();
    let files = sink(&root.path().join("out"), false, 2).unwrap();
    assert_eq!(rows_in(&files), 2);
    let path = root.path().join(if cfg!(windows) { "OUT" } else { "out" });
    assert_eq!(Destination::prepare(&path, true, &files).unwrap_err().kind, Kind::Argument);
    assert_eq!(sink(&root.path().join("absent").join("out"), false, 1).unwrap_err().kind, Kind::Io);
}

#[test]
fn long_paths_and_other_alphabets_are_written_and_replaced() {
    let root = tempfile::tempdir().unwrap();
    let parent =
        (0..8).fold(root.path().to_owned(), |path, _| path.join("\u{416}o\u{eb} x".repeat(10)));
    fs::create_dir_all(&parent).unwrap();
    for name in ["out", "out.parquet"] {
        sink(&parent.join(name), false, 3).unwrap();
        assert_eq!(rows_in(&sink(&parent.join(name), true, 2).unwrap()), 2);
    }
    assert_eq!(names_in(&parent), ["out", "out.parquet"]);
}

#[test]
fn output_that_stays_in_use_is_left_as_it_was() {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("out");
    let files = sink(&path, false, 3).unwrap();
    // Windows denies access to a folder that holds an open file. Wine doesn't.
    let in_use = || match cfg!(windows) {
        true => std::io::Error::from_raw_os_error(5),
        false => ErrorKind::ResourceBusy.into(),
    };
    inject(SystemCall::RenameSpecially, 0..usize::MAX, || ErrorKind::Unsupported.into());
    // The first rename is that of the one part.
    inject(SystemCall::Rename, 1..usize::MAX, in_use);
    assert_eq!(sink(&path, true, 1).unwrap_err().kind, Kind::Io);
    assert_eq!((rows_in(&files), names_in(root.path())), (3, vec!["out".into()]));
    inject(SystemCall::Rename, 1..4, in_use);
    assert_eq!(rows_in(&sink(&path, true, 1).unwrap()), 1);
}

#[test]
fn access_that_is_not_kept_is_told_unless_the_drive_has_none() {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("out");
    sink(&path, false, 3).unwrap();
    let warnings = |cause| {
        let run = one_thread();
        inject(SystemCall::CopyAccess, 0..1, cause);
        commit(Destination::prepare(&path, true, &[]).unwrap(), 1, &run).unwrap();
        Vec::from_iter(run.report.notices().into_iter().map(|notice| notice.class))
    };
    assert_eq!(warnings(|| ErrorKind::PermissionDenied.into()), ["access"]);
    assert!(warnings(|| ErrorKind::Unsupported.into()).is_empty());
}

#[cfg(windows)]
#[test]
fn every_spelling_of_a_windows_path_is_one_place() {
    for name in ["Zo\u{eb}", "Zo\u{eb}.parquet"] {
        let root = tempfile::tempdir().unwrap();
        let plain = root.path().join(name).display().to_string();
        let inputs = sink(Path::new(&plain), false, 1).unwrap();
        let (verbatim, device) = (format!(r"\\?\{plain}"), format!(r"\\.\{plain}"));
        for path in [verbatim, device, plain.replace('\\', "/"), plain.to_uppercase()] {
            let path = Path::new(&path);
            assert_eq!(sink(path, false, 1).unwrap_err().kind, Kind::Exists, "{path:?}");
            let overlap = Destination::prepare(path, true, &inputs).unwrap_err();
            assert_eq!(overlap.kind, Kind::Argument, "{path:?}");
            assert_eq!(rows_in(&sink(path, true, 2).unwrap()), 2, "{path:?}");
            assert_eq!(names_in(root.path()).len(), 1, "{path:?}");
        }
    }
}

#[cfg(windows)]
#[test]
#[ignore = "needs KEYPLYR_TEST_SHARE, a UNC path that may be written to"]
fn a_share_is_written_and_replaced() {
    let root = tempfile::tempdir_in(std::env::var("KEYPLYR_TEST_SHARE").unwrap()).unwrap();
    for path in ["out", "out.parquet"].map(|name| root.path().join(name)) {
        let files = sink(&path, false, 3).unwrap();
        assert_eq!(Destination::prepare(&path, true, &files).unwrap_err().kind, Kind::Argument);
        assert_eq!(rows_in(&sink(&path, true, 2).unwrap()), 2);
    }
}

#[test]
fn values_that_a_drive_takes_for_one_never_share_a_folder() {
    let (root, run) = (tempfile::tempdir().unwrap(), one_thread());
    let (mut schema, mut table) = one_column(arrow_array::StringViewArray::from(vec!["a", "A"]));
    schema.push(crate::types::Column::new("stored", schema[0].ty.clone()));
    table.columns.push(table.columns[0].clone());
    // Windows needs no help to refuse the second value's folder.
    if !cfg!(windows) {
        inject(SystemCall::CreateFolder, 2..3, || ErrorKind::AlreadyExists.into());
    }
    let (by, path) = ([schema[0].name.clone()], root.path().join("out"));
    let sink = PartitionedSink::new(&schema, &by, &[], &WriteOptions::default(), &run).unwrap();
    let output = Destination::prepare_as(OutputShape::Partitions, &path, false, &[]).unwrap();
    let staged = sink.write(vec![Box::new(move || Ok(stream(&table, 5)))], output.staging());
    assert!(sink.commit(staged.unwrap(), output).unwrap_err().hints[0].contains("only in case"));
    assert!(names_in(root.path()).is_empty());
}

#[cfg(unix)]
#[test]
fn links_are_followed() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let root = tempfile::tempdir().unwrap();
    let (real, link) = (root.path().join("real"), root.path().join("link"));
    sink(&real, false, 1).unwrap();
    symlink(&real, &link).unwrap();
    for (output, input) in [(&real, &link), (&link, &real), (&real, &real)] {
        let inputs = [input.join("part-0.parquet")];
        for path in [output.clone(), output.join("part-0.parquet"), output.join("../real")] {
            assert_eq!(
                Destination::prepare(&path, true, &inputs).unwrap_err().kind,
                Kind::Argument
            );
        }
        assert!(Destination::prepare(&output.join("new.parquet"), false, &inputs).is_ok());
    }
    fs::set_permissions(&real, fs::Permissions::from_mode(0o700)).unwrap();
    sink(&link, true, 2).unwrap();
    assert!(link.is_symlink());
    assert_eq!(names_in(&real).len(), 2);
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o700);
}
