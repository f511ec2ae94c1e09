//! What each stage of a run costs, for `explain(analyze = TRUE)`.
//!
//! A thread works for one stage at a time, and its time and the memory that it reserves are charged
//! to that. Unless the run is being analysed it works for none, and nothing is measured.

use std::cell::RefCell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::{Counter, Stream, locked};

thread_local! {
    /// The stage that this thread works for, and since when.
    static WORKING_FOR: RefCell<Option<(Arc<StageCost>, Instant)>> = const { RefCell::new(None) };
}

/// What one stage has cost, without its inputs.
#[derive(Debug, Default)]
pub struct StageCost {
    /// The rows that it gave.
    pub rows: Counter,
    /// Its time on all threads.
    pub nanoseconds: Counter,
    /// The most bytes of rows and tables that it held at once.
    pub peak_bytes: AtomicU64,
    held_bytes: AtomicU64,
}

/// Charges the thread's time so far, and has it work for another stage. Gives the one before.
fn switch_to(stage: Option<Arc<StageCost>>) -> Option<Arc<StageCost>> {
    let (before, since) = WORKING_FOR.replace(stage.map(|it| (it, Instant::now())))?;
    before.nanoseconds.add(since.elapsed().as_nanos() as usize);
    Some(before)
}

impl StageCost {
    /// The stage that this thread works for.
    pub fn current() -> Option<Arc<Self>> {
        WORKING_FOR.with_borrow(|it| it.as_ref().map(|(stage, _)| stage.clone()))
    }

    /// Does `work` for a stage, or for none.
    pub fn charging<T>(stage: Option<Arc<Self>>, work: impl FnOnce() -> T) -> T {
        let before = switch_to(stage);
        let result = work();
        switch_to(before);
        result
    }

    /// The same stream, charged to this stage.
    pub fn measure(self: Arc<Self>, mut rows: Stream) -> Stream {
        Box::new(std::iter::from_fn(move || {
            let batch = Self::charging(Some(self.clone()), || rows.next())?;
            Some(batch.inspect(|batch| self.rows.add(batch.rows)))
        }))
    }
}

/// Memory that is charged to a stage until this is dropped.
#[derive(Debug, Default)]
pub struct HeldBytes(Option<Arc<StageCost>>, u64);

impl HeldBytes {
    /// Replaces the amount, and charges it to the stage that this thread works for.
    pub fn set(&mut self, bytes: usize) {
        *self = Self::default();
        if let Some(stage) = StageCost::current() {
            let held = stage.held_bytes.fetch_add(bytes as u64, Relaxed) + bytes as u64;
            stage.peak_bytes.fetch_max(held, Relaxed);
            *self = Self(Some(stage), bytes as u64);
        }
    }
}

impl Drop for HeldBytes {
    fn drop(&mut self) {
        self.0.iter().for_each(|stage| _ = stage.held_bytes.fetch_sub(self.1, Relaxed));
    }
}

/// A clock that runs while two or more tasks do.
#[derive(Debug, Default)]
pub struct SharedTime(Mutex<(usize, Option<Instant>, Duration)>);

impl SharedTime {
    /// Notes that a task has started, or else ended.
    pub fn note(&self, has_started: bool) {
        let (tasks, since, total) = &mut *locked(&self.0);
        *total += since.take().map_or(Duration::ZERO, |it| it.elapsed());
        *tasks = if has_started { *tasks + 1 } else { *tasks - 1 };
        *since = (*tasks > 1).then(Instant::now);
    }

    /// The time so far.
    pub fn total(&self) -> Duration {
        locked(&self.0).2
    }
}
