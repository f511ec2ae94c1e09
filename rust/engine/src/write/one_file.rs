//! Writing parts on several threads into one file, in their order.
//!
//! A row group goes straight to the file when its turn comes, and until then it waits in memory.
//! Only when there is no room does the rest of a part go to a draft, which is copied in later.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, PoisonError};

use super::encode::EncodedGroup;
use super::layout::Layout;
use super::part::{PartWriter, each_part, write_parts};
use super::stitch::Joined;
use crate::base::{Part, Pool, Reservation, Result, Run, locked};

/// The most that waits in memory, for each thread.
const WAITING_BYTES: usize = 64 << 20;

/// What a part has made that is not yet in the file.
enum Waiting {
    Group {
        group: EncodedGroup,
        _room: [Reservation; 2],
    },
    /// The part has ended with these drafts.
    End(Vec<PathBuf>),
}

struct OneFile<'a> {
    /// One thread at a time writes, since most file systems would make a second wait.
    whole: Mutex<Joined>,
    /// The part whose turn it is. It changes only while `whole` is locked.
    turn: AtomicUsize,
    waiting: Vec<Mutex<VecDeque<Waiting>>>,
    room: Arc<Pool>,
    run: &'a Run,
}

impl OneFile<'_> {
    /// Adds all whose turn has come.
    fn catch_up(&self, whole: &mut Joined) -> Result<()> {
        let next = || locked(self.waiting.get(self.turn.load(SeqCst))?).pop_front();
        while let Some(next) = next() {
            self.run.check()?;
            match next {
                Waiting::Group { group, _room } => {
                    whole.file.row_group(|it| group.append_to(it))?
                }
                Waiting::End(drafts) => {
                    whole.append(&drafts, self.run)?;
                    self.turn.fetch_add(1, SeqCst);
                }
            }
        }
        Ok(())
    }

    /// Does what can be done now, unless another thread is at it. So copying, and the disk's own
    /// work, go on while later parts are made.
    fn add(&self, part: usize, made: Waiting) -> Result<()> {
        locked(&self.waiting[part]).push_back(made);
        let Ok(mut whole) = self.whole.try_lock() else { return Ok(()) };
        loop {
            self.catch_up(&mut whole)?;
            // Once all parts are made, every thread is free to copy.
            if self.turn.load(SeqCst) == self.waiting.len() || !whole.copy_some(self.run)? {
                return Ok(());
            }
        }
    }

    /// Gives the row group back if it can neither be written nor wait.
    fn offer(&self, part: usize, group: EncodedGroup) -> Result<Option<EncodedGroup>> {
        let pool = &self.run.pool;
        // Other stages have the first call on the pool.
        let spare = (pool.free() > pool.size() / 2).then(|| pool.reserve(group.bytes));
        if let Some((own, shared)) = self.room.reserve(group.bytes).zip(spare.flatten()) {
            return self.add(part, Waiting::Group { group, _room: [own, shared] }).map(|()| None);
        } else if self.turn.load(SeqCst) != part {
            return Ok(Some(group));
        }
        let mut whole = locked(&self.whole);
        self.catch_up(&mut whole)?;
        whole.file.row_group(|it| group.append_to(it)).map(|()| None)
    }
}

/// As [`write_parts`], but gives the files of several parts as one.
pub fn write_joined(
    parts: Vec<Part>,
    layout: &Layout,
    parent: &Path,
    run: &Arc<Run>,
) -> Result<Vec<PathBuf>> {
    if parts.len() <= 1 {
        return Ok(write_parts(parts, layout, parent, run)?.concat());
    }
    let file = OneFile {
        // Another attempt makes the file afresh.
        whole: Mutex::new(Joined::create(&parent.join(".joined"), layout)?),
        turn: AtomicUsize::new(0),
        waiting: parts.iter().map(|_| Mutex::default()).collect(),
        room: Pool::new(run.settings.threads * WAITING_BYTES),
        run,
    };
    let layout = Layout { is_draft: true, ..layout.clone() };
    each_part(parts, parent, run, |at, rows, folder| {
        let outlet = |group| file.offer(at, group);
        let writer = PartWriter::new(&layout, folder, at.to_string(), run).with_outlet(&outlet);
        file.add(at, Waiting::End(writer.write_all(rows)?))
    })?;
    file.catch_up(&mut locked(&file.whole))?;
    let whole = file.whole.into_inner().unwrap_or_else(PoisonError::into_inner);
    Ok(vec![whole.finish(run)?])
}
