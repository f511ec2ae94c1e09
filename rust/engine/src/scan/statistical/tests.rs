//! Damaged copies of other projects' files must give rows or a classed error, in parts of any size.

use std::path::{Path, PathBuf};

use fastrand::Rng;
use serde_json::json;

use super::StatisticalSource;
use crate::base::{Batch, Kind, Result, Run, Settings, chain};
use crate::scan::fuzz::{each_seed, mutate};
use crate::scan::{Format, OpenScan, ScanRequest, find_files};

/// The outside test data with these extensions. Only a developer's machine may lack it.
fn corpus(extensions: &[&str]) -> Vec<PathBuf> {
    let beside = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared");
    let folder =
        std::env::var_os("KEYPLYR_SHARED").map_or(beside, PathBuf::from).join("data/statistical");
    if !folder.exists() && std::env::var_os("CI").is_none() {
        eprintln!("Skipped: the outside test data is absent.");
        return Vec::new();
    }
    let files =
        find_files(&[folder.display().to_string()], extensions, &Run::new(Settings::default()));
    files.unwrap().into_iter().map(|file| file.path).collect()
}

/// A small budget makes small parts.
fn read(
    program: &str,
    path: &Path,
    catalog: Option<&Path>,
    memory: usize,
) -> Result<Option<Batch>> {
    let run = Run::new(Settings { memory, threads: 1, ..Settings::default() });
    let options = serde_json::from_value(json!({ "program": program })).unwrap();
    let (source, _) =
        StatisticalSource::discover(&[path.display().to_string()], options, catalog, &run)?;
    let request = ScanRequest::of(source.schema().iter().map(|it| it.name.clone()).collect());
    let parts = OpenScan::new(&source, request, &run)?.reader(None).parts();
    let batches = chain(parts).collect::<Result<Vec<_>>>()?;
    (!batches.is_empty()).then(|| Batch::concat(&batches)).transpose()
}

/// Most of a SAS file is zeros that nothing reads, so changes are made near other bytes.
fn damage(mut bytes: Vec<u8>, rng: &mut Rng) -> Vec<u8> {
    const TOKENS: [&[u8]; 7] =
        [&[0; 8], &[255; 8], &[255, 255, 255, 127], &[1], &[252], &[253], b"    "];
    for _ in 0..rng.usize(1..4) {
        let reach = if rng.bool() { bytes.len() } else { bytes.len().min(2000) };
        let near = (0..200).map(|_| rng.usize(..reach)).find(|&at| bytes[at] != 0).unwrap_or(0);
        let window = near.saturating_sub(8)..bytes.len().min(near + 8);
        let changed = mutate(&bytes[window.clone()], &TOKENS, rng.u8(..8) == 0, rng);
        bytes.splice(window, changed);
    }
    if rng.u8(..20) == 0 {
        bytes.truncate(rng.usize(..bytes.len()));
    }
    bytes
}

fn fuzz(program: &str, extensions: &[&str]) {
    let (corpus, folder) = (corpus(extensions), tempfile::tempdir().unwrap());
    let path = folder.path().join("damaged");
    each_seed(150, |rng| {
        let Some(whole) = rng.choice(&corpus) else { return };
        std::fs::write(&path, damage(std::fs::read(whole).unwrap(), rng)).unwrap();
        let outcome = |memory| match whole.extension().unwrap() == "sas7bcat" {
            true => read(
                program,
                &whole.with_file_name("../haven/tagged-na.sas7bdat"),
                Some(&path),
                memory,
            ),
            false => read(program, &path, None, memory),
        };
        match (outcome(1 << 30), outcome(rng.usize(20..3000))) {
            (Ok(one), Ok(other)) => {
                assert_eq!(one.map(|it| it.columns), other.map(|it| it.columns))
            }
            (Err(one), Err(other)) => {
                assert!(![one.kind, other.kind].contains(&Kind::Internal), "{one}")
            }
            (one, other) => panic!("{:?} in one part, but {:?} in many", one.err(), other.err()),
        }
    });
}

#[test]
fn fuzz_sas() {
    fuzz("sas", &["sas7bdat", "sas7bcat", "xpt"]);
}

#[test]
fn fuzz_stata() {
    fuzz("stata", &["dta"]);
}

#[test]
fn fuzz_spss() {
    fuzz("spss", &["sav", "zsav"]);
}

#[test]
fn whole_files_give_the_same_rows_in_parts_of_any_size() {
    let programs =
        [("sas", &["sas7bdat", "xpt"][..]), ("stata", &["dta"]), ("spss", &["sav", "zsav"])];
    for (program, extensions) in programs {
        for path in
            corpus(extensions).iter().filter(|path| !path.ends_with("stata1_encoding_118.dta"))
        {
            let columns = |memory| read(program, path, None, memory).unwrap().map(|it| it.columns);
            assert!(
                [1, 100, 5000].iter().all(|&small| columns(small) == columns(1 << 30)),
                "{path:?}"
            );
        }
    }
}
