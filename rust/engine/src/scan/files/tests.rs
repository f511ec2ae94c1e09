//! Finding files in folders made for the purpose.

use std::cell::Cell;
use std::fs;
use std::path::Path;

use tempfile::TempDir;

use super::*;
use crate::base::{Run, Settings};

thread_local! {
    /// Makes this thread's drives like those that can't give a real path.
    pub static LACKS_REAL_PATHS: Cell<bool> = const { Cell::new(false) };
}

fn folder_of(names: &[&str]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for name in names {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "x").unwrap();
    }
    folder
}

fn find(folder: &TempDir, paths: &[&str]) -> Result<Vec<FileRef>> {
    let paths: Vec<_> = paths.iter().map(|p| folder.path().join(p).display().to_string()).collect();
    find_files(&paths, &["pq", "pq.gz"], &Run::new(Settings::default()))
}

#[track_caller]
fn assert_finds(folder: &TempDir, paths: &[&str], expected: &[&str]) {
    let found = find(folder, paths).unwrap();
    let found: Vec<_> = found.iter().map(|f| f.path.strip_prefix(folder).unwrap()).collect();
    assert_eq!(found, expected.iter().map(Path::new).collect::<Vec<_>>());
}

#[test]
fn folders_give_data_files_in_natural_order() {
    let data = ["_k=1/a.pq", "m2/p-02.pq", "m2/p-3.PQ", "m2/p-10.pq.gz", "m10/p-1.pq"];
    let side = ["_SUCCESS", "m2/.p-2.pq.crc", "m2/._p.pq", "_tmp/a.pq", ".git/a.pq", "README.md"];
    let folder = folder_of(&[&data[..], &side[..]].concat());
    for paths in [&[""][..], &["*"], &["**"], &["**/*"], &["m10", "m2", "_k=1", "m2/p-02.pq"]] {
        assert_finds(&folder, paths, &data);
    }
    let either_case = ["m2/p-3.PQ", "m10/p-1.pq"];
    assert_finds(&folder, &["**/p-?.pq"], &either_case[usize::from(!cfg!(windows))..]);
    assert_finds(&folder, &["_tmp", "*.md"], &["README.md", "_tmp/a.pq"]);
}

#[test]
fn a_name_that_exists_is_not_a_pattern() {
    let folder = folder_of(&["a[1].pq", "a1.pq", "b [x]/c.pq", "b x/d.pq"]);
    assert_finds(&folder, &["a[1].pq"], &["a[1].pq"]);
    assert_finds(&folder, &["a[12].pq"], &["a1.pq"]);
    assert_finds(&folder, &["b [x]/*.pq"], &["b [x]/c.pq"]);
}

#[test]
fn every_path_must_give_a_file() {
    let folder = folder_of(&["a.pq", "notes/a.txt"]);
    for path in ["b.pq", "notes", "b*.pq", "[", "a.pq/b"] {
        assert_eq!(find(&folder, &["a.pq", path]).unwrap_err().kind, Kind::Io);
    }
}

#[test]
fn partitions_are_the_folders_below_what_the_paths_share() {
    let folder = folder_of(&["r=0/y=1/s=a%2Fb%/p.pq", "r=0/y=2/s=__HIVE_DEFAULT_PARTITION__/p.pq"]);
    let part = |name: &str, value: Option<&str>| Partition {
        name: name.into(),
        value: value.map(String::from),
    };
    for paths in [&["r=0"][..], &["r=0/*/*/*.pq"], &["r=0/y=1", "r=0/y=2"]] {
        let files = find(&folder, paths).unwrap();
        assert_eq!(files[0].hive, [part("y", Some("1")), part("s", Some("a/b%"))]);
        assert_eq!(files[1].hive, [part("y", Some("2")), part("s", None)]);
    }
    assert_eq!(find(&folder, &["r=0/y=1/s=a%2Fb%/p.pq"]).unwrap()[0].hive, []);
}

#[test]
fn a_file_is_read_once_by_any_path() {
    let folder = folder_of(&["x/a.pq", "x/b.pq", "y=1/c.pq", "y=2/d.pq"]);
    assert_eq!(find(&folder, &["x", "x/../x", "x/./a.pq", "y=1/../x/*.pq"]).unwrap().len(), 2);
    let files = find(&folder, &["y=1/../x/a.pq", "y=1/../y=2"]).unwrap();
    assert_eq!(Vec::from_iter(files.iter().map(|file| file.hive.len())), [0, 1]);
}

#[cfg(unix)]
#[test]
fn links_repeat_no_file_except_in_another_partition() {
    let folder = folder_of(&["y=1/a.pq", "y=2/b.pq"]);
    let at = |name: &str| folder.path().join(name);
    std::os::unix::fs::symlink("y=2", at("latest")).unwrap();
    fs::hard_link(at("y=1/a.pq"), at("y=1/again.pq")).unwrap();
    fs::hard_link(at("y=1/a.pq"), at("y=2/a.pq")).unwrap();
    assert_finds(&folder, &[""], &["y=1/a.pq", "y=2/a.pq", "y=2/b.pq"]);
}

#[test]
fn a_path_may_be_long_and_not_ascii() {
    let name = format!("{}a.pq", "Zoë's folder with a long name/".repeat(12));
    let folder = folder_of(&[&name]);
    for path in ["", "**/*.pq", &name, &name.replace("a.pq", "?.pq")] {
        assert_finds(&folder, &[path], &[&name]);
    }
    assert!(find(&folder, &[""]).unwrap()[0].open().is_ok());
}

#[cfg(windows)]
#[test]
fn windows_paths_have_backslashes_prefixes_and_no_case() {
    let folder = folder_of(&["pay/y=1/a.pq", "pay/y=2/a.pq"]);
    assert_finds(&folder, &[r"pay\*\*.PQ"], &["pay/y=1/a.pq", "pay/y=2/a.pq"]);
    let files = find(&folder, &[r"PAY\y=1", "pay/y=2", r"pay\y=1\A.pq"]).unwrap();
    assert_eq!(Vec::from_iter(files.iter().map(|file| file.hive.len())), [1, 1]);

    let run = Run::new(Settings::default());
    let verbatim = fs::canonicalize(&folder).unwrap().display().to_string();
    assert_eq!(find_files(&[format!(r"{verbatim}\pay\y=?")], &["pq"], &run).unwrap().len(), 2);
    let absent = find_files(&[format!(r"{verbatim}\absent")], &["pq"], &run).unwrap_err();
    assert!(absent.message.contains("doesn't exist"));
}

#[cfg(windows)]
#[test]
fn windows_ignores_case_in_every_alphabet_and_the_prefix_of_a_drive() {
    let names = ["r=0/Zoë/y=1/Ärzte.pq", "r=0/Zoë/y=2/οδός.pq"];
    let folder = folder_of(&names);
    assert_finds(&folder, &[r"r=0\*Ë\*\ä*.pq", r"r=0\z*\*\ΟΔΌΣ.*q"], &names);
    let root = folder.path().display();
    for start in ["", r"\\?\", r"\\.\"] {
        let paths = [format!(r"{root}\r=0\Zoë\y=1"), format!(r"{start}{root}\R=0\ZOË\y=2\*.pq")];
        let files = find_files(&paths, &["pq"], &Run::new(Settings::default())).unwrap();
        assert_eq!(Vec::from_iter(files.iter().map(|it| it.hive.len())), [1, 1], "{start}");
    }
}

/// These paths are only parsed.
#[cfg(windows)]
#[test]
fn a_share_is_one_folder_however_it_is_spelled() {
    let partitions = |other: &str| {
        let path = Path::new(r"\\host\share\r=0\y=1");
        let roots = [path, Path::new(other)].map(|root| std::path::absolute(root).unwrap());
        path.iter().skip(find::shared_depth(&roots.into())).count()
    };
    for other in [r"\\HOST\Share\r=0\y=2", "//host/share/r=0/y=2", r"\\?\UNC\host\share\r=0\y=2"] {
        assert_eq!(partitions(other), 1, "{other}");
    }
    assert_eq!(partitions(r"\\host\another\r=0\y=2"), 4);
}

#[test]
fn a_drive_with_no_real_paths_is_searched_and_each_logged_table_is_named() {
    let folder = folder_of(&["a/p.pq", "a/_delta_log/0.json", "b/p.pq", "b/_delta_log/0.json"]);
    let again = if cfg!(windows) { "A/P.pq" } else { "a/p.pq" };
    let [root, paths @ ..] =
        ["", "a/p.pq", "b/p.pq", again].map(|path| folder.path().join(path).display().to_string());
    for lacks in [false, true] {
        LACKS_REAL_PATHS.set(lacks);
        assert_eq!(find(&folder, &[""]).unwrap_err().kind, Kind::Unsupported);
        let run = Run::new(Settings::default());
        assert_eq!(find_files(&paths, &["pq"], &run).unwrap().len(), 2);
        let mut notices = run.report.notices();
        notices.retain(|notice| notice.class == "delta_table");
        assert_eq!(notices.len(), 2);
        assert!(notices.iter().all(|it| it.lines[0].starts_with(&format!("'{root}"))));
    }
}

#[cfg(unix)]
#[test]
fn a_link_back_is_not_followed_and_a_broken_one_is_an_error() {
    let folder = folder_of(&["a/b.pq"]);
    std::os::unix::fs::symlink(&folder, folder.path().join("a/up")).unwrap();
    assert_finds(&folder, &[""], &["a/b.pq"]);
    std::os::unix::fs::symlink("gone", folder.path().join("c.pq")).unwrap();
    assert_eq!(find(&folder, &[""]).unwrap_err().kind, Kind::Io);
}

#[test]
fn a_file_that_changed_does_not_open() {
    let folder = folder_of(&["a.pq"]);
    let file = FileRef::of(&folder.path().join("a.pq")).unwrap();
    let open = file.open().unwrap();
    fs::write(&file.path, "longer").unwrap();
    assert_eq!(open.check_unchanged().unwrap_err().kind, Kind::Changed);
    drop(open);
    fs::remove_file(&file.path).unwrap();
    assert_eq!(file.open().unwrap_err().kind, Kind::Changed);
}
