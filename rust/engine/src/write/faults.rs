//! The calls that network drives and Windows refuse, named so that tests can make them fail.

use std::io;

#[derive(Clone, Copy, PartialEq)]
pub enum SystemCall {
    Canonicalize,
    CopyAccess,
    CreateFolder,
    Link,
    Rename,
    RenameSpecially,
    SyncFile,
    SyncFolder,
}

#[cfg(not(test))]
pub fn attempt<T>(_: SystemCall, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    work()
}

#[cfg(test)]
pub use injected::{attempt, inject};

#[cfg(test)]
mod injected {
    use std::cell::RefCell;
    use std::ops::Range;

    use super::{SystemCall, io};

    struct Fault {
        call: SystemCall,
        turns: Range<usize>,
        seen: usize,
        cause: fn() -> io::Error,
    }

    thread_local!(static FAULTS: RefCell<Vec<Fault>> = const { RefCell::new(Vec::new()) });

    /// Makes these turns of a call on this thread fail, counting from now.
    pub fn inject(call: SystemCall, turns: Range<usize>, cause: fn() -> io::Error) {
        FAULTS.with_borrow_mut(|faults| {
            faults.retain(|fault| fault.call != call);
            faults.push(Fault { call, turns, seen: 0, cause });
        });
    }

    pub fn attempt<T>(call: SystemCall, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let cause = FAULTS.with_borrow_mut(|faults| {
            let fault = faults.iter_mut().find(|fault| fault.call == call)?;
            fault.seen += 1;
            fault.turns.contains(&(fault.seen - 1)).then(fault.cause)
        });
        cause.map_or_else(work, Err)
    }
}

/// Does `work` while the file is open to nobody else for a moment, as with a virus scanner.
#[cfg(all(test, windows))]
pub fn hold_briefly<T>(path: &std::path::Path, work: impl FnOnce() -> T) -> T {
    use std::fs::File;
    use std::os::windows::fs::OpenOptionsExt;
    let held = File::options().read(true).share_mode(0).open(path).unwrap();
    assert!(File::open(path).is_err());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            std::thread::sleep(std::time::Duration::from_millis(100));
            drop(held);
        });
        work()
    })
}
