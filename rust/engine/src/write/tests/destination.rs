//! What a commit may replace, and what it leaves behind.

use std::fs;
use std::path::{Path, PathBuf};

use arrow_array::Int32Array;

use super::tables::one_column;
use super::{read, stream};
use crate::base::{Kind, Result, Run, Settings};
use crate::write::{Destination, WriteOptions, write_part};

/// Commits a file for each row.
fn commit(output: Destination, rows: i32, run: &Run) -> Result<Vec<PathBuf>> {
    let (schema, table) = one_column(Int32Array::from_iter_values(0..rows));
    let options = WriteOptions { file_rows: 1, ..WriteOptions::default() };
    let calm = Run::new(Settings::default());
    let files =
        write_part(stream(&table, 5), &schema, &[], &options, output.staging(), "a", &calm)?;
    output.commit(files, &schema, &[], &options, run)
}

fn sink(path: &Path, overwrite: bool, rows: i32) -> Result<Vec<PathBuf>> {
    commit(Destination::prepare(path, overwrite, &[])?, rows, &Run::new(Settings::default()))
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
