//! Reads and writes that say where they start.
//!
//! Threads that share a file share its position, and on Windows even these calls move it. So a
//! file that is used through them is never sought, read or written in any other way.

use std::fs::File;
use std::io;

/// Fills `buffer` from `offset`.
pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset);
    #[cfg(windows)]
    in_steps(buffer.len(), io::ErrorKind::UnexpectedEof, |done| {
        std::os::windows::fs::FileExt::seek_read(file, &mut buffer[done..], offset + done as u64)
    })
}

/// Appends `length` bytes from `offset` to `buffer`, whose room isn't cleared first on Unix.
pub fn append_at(file: &File, buffer: &mut Vec<u8>, length: usize, offset: u64) -> io::Result<()> {
    let start = buffer.len();
    #[cfg(unix)]
    {
        buffer.reserve_exact(length);
        let room = &mut buffer.spare_capacity_mut()[..length];
        // What went wrong, or was left out, comes up again below.
        let read = rustix::io::pread(file, room, offset).map_or(0, |(read, _)| read.len());
        // SAFETY: the system has filled that many bytes of the room.
        unsafe { buffer.set_len(start + read) };
    }
    let filled = buffer.len();
    buffer.resize(start + length, 0);
    read_exact_at(file, &mut buffer[filled..], offset + (filled - start) as u64)
}

/// Writes all of `bytes` at `offset`.
pub fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::write_all_at(file, bytes, offset);
    #[cfg(windows)]
    in_steps(bytes.len(), io::ErrorKind::WriteZero, |done| {
        std::os::windows::fs::FileExt::seek_write(file, &bytes[done..], offset + done as u64)
    })
}

#[cfg(windows)]
fn in_steps(
    length: usize,
    if_stuck: io::ErrorKind,
    mut step: impl FnMut(usize) -> io::Result<usize>,
) -> io::Result<()> {
    let mut done = 0;
    while done < length {
        match step(done)? {
            0 => return Err(if_stuck.into()),
            bytes => done += bytes,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_read_and_write_one_file_at_once() {
        let file = tempfile::tempfile().unwrap();
        let work = |thread: u64| {
            for block in (thread..1000).step_by(4) {
                let mut found = [0; 8];
                write_all_at(&file, &block.to_le_bytes(), block * 8).unwrap();
                read_exact_at(&file, &mut found, block * 8).unwrap();
                assert_eq!(u64::from_le_bytes(found), block);
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|at| drop(scope.spawn(move || work(at)))));
        assert!(read_exact_at(&file, &mut [0; 9], 999 * 8).is_err());
        let (mut appended, mut expected) = (vec![1], [1; 21]);
        append_at(&file, &mut appended, 20, 13).unwrap();
        read_exact_at(&file, &mut expected[1..], 13).unwrap();
        assert_eq!(appended, expected);
        assert!(append_at(&file, &mut appended, 9, 999 * 8).is_err());
    }
}
