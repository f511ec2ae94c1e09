//! Zip archives from another writer, whole and damaged.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::*;

fn archive(files: &[(&str, &str)], method: CompressionMethod, is_streamed: bool) -> Vec<u8> {
    fn fill<W: Write + std::io::Seek>(
        mut zip: ZipWriter<W>,
        files: &[(&str, &str)],
        options: SimpleFileOptions,
    ) {
        for (at, (name, text)) in files.iter().enumerate() {
            zip.start_file(*name, options.large_file(at == 1)).unwrap();
            zip.write_all(text.as_bytes()).unwrap();
        }
        zip.finish().unwrap();
    }
    let (mut bytes, options) =
        (Vec::new(), SimpleFileOptions::default().compression_method(method));
    match is_streamed {
        true => fill(ZipWriter::new_stream(&mut bytes), files, options),
        false => fill(ZipWriter::new(Cursor::new(&mut bytes)), files, options),
    }
    bytes
}

/// With no match of 258 bytes, a deflate stream is one of deflate64 too.
fn as_deflate64(mut bytes: Vec<u8>) -> Vec<u8> {
    for (signature, method) in [(b"PK\x03\x04", 8), (b"PK\x01\x02", 10)] {
        for at in Vec::from_iter(memchr::memmem::find_iter(&bytes, signature)) {
            bytes[at + method] = 9;
        }
    }
    bytes
}

fn read_archive(bytes: &[u8]) -> Result<TextRows> {
    let file = tempfile::Builder::new().suffix(".zip").tempfile().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let (run, path) = (Run::new(Settings::default()), file.path().to_str().unwrap());
    rows_of(CsvSource::open(&[path.into()], as_text(), &run)?, &run)
}

#[test]
fn fuzz_zip_gives_an_error_or_every_row() {
    let expected = Vec::from_iter((0..30).map(|row| vec![row.to_string(), "pay".into()]));
    let text = |rows: &[Vec<String>]| {
        rows.iter().fold("a,b\n".to_owned(), |text, row| text + &row.join(",") + "\n")
    };
    let (first, second) = (text(&expected[..20]), text(&expected[20..]));
    let files = [("pay/1.csv", &*first), ("pay/2.csv", &second), ("__MACOSX/pay/._1.csv", "\0")];
    let mut archives = Vec::new();
    for is_streamed in [false, true] {
        let deflated = archive(&files, CompressionMethod::DEFLATE, is_streamed);
        let stored = archive(&files, CompressionMethod::STORE, is_streamed);
        archives.extend([as_deflate64(deflated.clone()), deflated, stored]);
    }
    archives.iter().for_each(|bytes| assert_eq!(read_archive(bytes).unwrap(), expected));
    let tokens: [&[u8]; 6] =
        [b"\0\0\0\0", b"\xff\xff\xff\xff", b"\x01", b"/", b"PK\x05\x06", b"PK\x03\x04"];
    let (mut errors, mut tables) = (0, 0);
    each_seed(500, |rng| {
        let mut bytes = mutate(rng.choice(&archives).unwrap(), &tokens, rng.bool(), rng);
        if rng.u8(..10) == 0 {
            bytes.truncate(rng.usize(..bytes.len()));
        }
        match read_archive(&bytes) {
            Ok(rows) => {
                assert_eq!(rows, expected);
                tables += 1;
            }
            Err(error) => {
                assert_ne!(error.kind, Kind::Internal, "{error}");
                errors += 1;
            }
        }
    });
    assert!(errors > 10 && tables > 10, "{errors} errors and {tables} tables");
}
