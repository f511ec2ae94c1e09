//! Who may read a file or a folder, which each system records in its own way.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

#[cfg(unix)]
use unix as system;
#[cfg(windows)]
use windows as system;

pub use self::system::{close_to_strangers, copy_access, make_private, share_lock};
use crate::base::{Error, Result, Run, Severity};

/// Opens each `new` file or folder to those who may use all of the `earlier` ones that it follows,
/// and to no others. `copy` is [`copy_access`]. Where that fails, fewer may use them, with a
/// warning; and it is an error if more could. Messages call them `shown`.
pub fn pass_on_access(
    earlier: &[PathBuf],
    new: &[PathBuf],
    copy: impl Fn(&Path, &Path) -> io::Result<()>,
    shown: &Path,
    run: &Run,
) -> Result<()> {
    let Some((model, limit)) = system::narrowest(earlier) else { return Ok(()) };
    for path in new {
        run.check()?;
        let copied = if model.is_dir() == path.is_dir() { copy(model, path) } else { Ok(()) };
        let failure = copied.err().filter(|cause| cause.kind() != ErrorKind::Unsupported);
        system::confine(path, model, limit, failure.is_some()).map_err(|cause| {
            Error::io("keep the permissions of", shown, cause)
                .hint("Other users could have read the new rows, so nothing was changed.")
        })?;
        if let Some(cause) = failure {
            let lines = vec![
                format!("Can't keep the permissions of '{}': {cause}.", shown.display()),
                "Some who could use it before may not be able to now.".into(),
            ];
            run.report.notify(Severity::Warning, "access", lines);
        }
    }
    Ok(())
}
