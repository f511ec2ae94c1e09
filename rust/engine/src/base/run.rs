//! One run of the engine: its settings, its threads, its memory and the switch that stops it.

use std::collections::HashMap;
use std::fmt::Display;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{
    CountingAllocator, Error, Kind, Mailbox, Pool, PrivateDir, Report, Result, SharedTime,
    StageCost, catch_panic,
};

/// What the pool leaves to the caller, whose heap grows as it builds a query, and to our own code.
const CALLER_BYTES: usize = 32 << 20;
/// The least and the most room for a batch of wide rows.
const BATCH_BYTES: (usize, usize) = (256 << 10, 8 << 20);
/// Handing memory back costs little beside work that took this long.
const LONG_STAGE: Duration = Duration::from_millis(100);
const SCRATCH_PREFIX: &str = "keyplyr-spill-";

/// Takes a lock. A thread that panicked while it held one has already failed its run.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The user's options.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// The most threads to use.
    pub threads: usize,
    /// The budget, in bytes. Tests give a few thousand, so that a few rows spill as billions do.
    pub memory: usize,
    /// Where spill goes.
    pub temp_dir: PathBuf,
    /// The most rows in a batch that a source yields.
    pub batch_rows: usize,
    /// Whether errors may quote values from the data.
    pub show_values: bool,
    /// The time zone of date-times that name none.
    pub timezone: String,
    /// The folder of time zones' files.
    pub zone_dir: PathBuf,
    /// A join whose sides both read more rows than this is in key order, and a window with no key is
    /// shared among threads. Only tests change it.
    pub large_rows: u64,
    /// For tests: `"bucket"` has every step take its plainest path, which sorts.
    pub strategy: Option<String>,
    /// The cluster that runs the query, if one does.
    pub workers: Option<Workers>,
}

/// The shape of a cluster.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Workers {
    /// The tasks that it runs at once.
    pub count: usize,
    /// The threads of each.
    pub threads: usize,
    /// Storage that they and the driver all see.
    pub folder: PathBuf,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            threads: 2,
            memory: 1 << 30,
            temp_dir: std::env::temp_dir(),
            batch_rows: 16384,
            show_values: false,
            timezone: "UTC".into(),
            zone_dir: std::env::var_os("TZDIR").unwrap_or("/usr/share/zoneinfo".into()).into(),
            large_rows: 4_000_000,
            strategy: None,
            workers: None,
        }
    }
}

/// What all the stages of a run share.
///
/// Nearly half of the budget is the [`Pool`], for rows that are kept. The other half is divided
/// among the threads, and each stage on a thread works within [`Run::working_bytes`].
#[derive(Debug)]
pub struct Run {
    /// The user's options.
    pub settings: Settings,
    /// Counts and notices.
    pub report: Report,
    /// Memory for rows that are kept.
    pub pool: Arc<Pool>,
    /// Questions for the caller.
    pub mailbox: Mailbox,
    /// The time in which it had more than one task.
    pub shared_time: SharedTime,
    idle_threads: AtomicUsize,
    cancelled: AtomicBool,
    failed: AtomicBool,
    scratch: Mutex<Option<Arc<PrivateDir>>>,
    held: Mutex<HashMap<PathBuf, Option<File>>>,
}

impl Run {
    /// The stack of each thread: room for the deepest plan and expression that are accepted.
    pub const STACK_BYTES: usize = 64 << 20;

    /// A run that has done nothing yet.
    pub fn new(mut settings: Settings) -> Arc<Self> {
        settings.threads = settings.threads.max(1);
        settings.batch_rows = settings.batch_rows.max(1);
        let pool_bytes = settings.memory / 2 - CALLER_BYTES.min(settings.memory / 8);
        Arc::new(Self {
            pool: Pool::new(pool_bytes),
            settings,
            report: Report::default(),
            mailbox: Mailbox::default(),
            shared_time: SharedTime::default(),
            idle_threads: AtomicUsize::new(0),
            cancelled: AtomicBool::new(false),
            failed: AtomicBool::new(false),
            scratch: Mutex::default(),
            held: Mutex::default(),
        })
    }

    /// The bytes of rows that one stage on one thread may gather before it must act on them.
    pub fn working_bytes(&self) -> usize {
        (self.settings.memory / self.settings.threads / 8).max(1)
    }

    /// How many tasks are being worked on at once, at most.
    pub fn busy_threads(&self) -> usize {
        self.settings.threads - self.idle_threads.load(Relaxed)
    }

    /// How many rows of so many bytes a stage should put in a batch that it makes.
    pub fn rows_of_width(&self, row_bytes: usize) -> usize {
        let bytes = (self.working_bytes() / 2).clamp(BATCH_BYTES.0, BATCH_BYTES.1);
        (bytes / row_bytes.max(1)).clamp(1, self.settings.batch_rows)
    }

    /// Where each of so many tasks should end, as a share of all their work. Each round of tasks is
    /// shorter than the one before, so that no thread waits long for the last.
    pub fn task_ends(&self, tasks: usize) -> Vec<f64> {
        let threads = self.settings.threads;
        let weights = (0..tasks).map(|at| tasks.div_ceil(threads) - at / threads);
        let (total, mut done) = (weights.clone().sum::<usize>() as f64, 0);
        let end = |weight| {
            done += weight;
            done as f64 / total
        };
        weights.map(end).collect()
    }

    /// Tells every thread to stop.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Fails if the run must stop. Any loop that may take over 100 ms calls it.
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) || self.failed.load(Relaxed) {
            return Err(Error::new(Kind::Interrupted, "The run was interrupted."));
        }
        Ok(())
    }

    /// ` ("value")` to put in a message if the user has allowed it, and else nothing.
    pub fn quote(&self, value: impl Display) -> String {
        if self.settings.show_values { format!(" (\"{value}\")") } else { String::new() }
    }

    /// The private folder for spill, made on first use.
    pub fn scratch(&self) -> Result<Arc<PrivateDir>> {
        let mut scratch = locked(&self.scratch);
        if let Some(folder) = &*scratch {
            return Ok(folder.clone());
        }
        let folder = PrivateDir::scratch(&self.settings.temp_dir, SCRATCH_PREFIX)
            .map_err(|error| error.hint("Set `options(keyplyr.temp_dir = )` to another folder."))?;
        Ok(scratch.insert(Arc::new(folder)).clone())
    }

    /// Keeps a file, and so its lock, for as long as the run or any of its streams lives. `open`
    /// is called once for each `name`.
    pub fn hold(&self, name: &Path, open: impl FnOnce() -> Option<File>) {
        let mut held = locked(&self.held);
        held.entry(name.into()).or_insert_with(open);
    }

    /// Lets go of this run's spill folder, and removes any that killed runs left.
    pub fn clean_up(&self) {
        locked(&self.scratch).take();
        PrivateDir::sweep(&self.settings.temp_dir, SCRATCH_PREFIX);
    }

    /// Calls `work` on each item and its position, on the run's threads, and returns the results
    /// in order. The first failure or panic stops the rest. It is not to be called from `work`.
    ///
    /// The threads end with the call: a pool that outlived it would hang in a forked process.
    pub fn parallel<I: Send, T: Send>(
        &self,
        items: Vec<I>,
        work: impl Fn(usize, I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let threads = self.settings.threads.min(items.len());
        let queue = Mutex::new(items.into_iter().enumerate());
        let done = Mutex::new(Vec::new());
        let next = || locked(&queue).next();
        let stage = StageCost::current();
        let serve = || {
            self.shared_time.note(true);
            while let Some((at, item)) = next() {
                let task = || catch_panic(|| self.check().and_then(|()| work(at, item)));
                let result = StageCost::charging(stage.clone(), task);
                let failed = result.is_err();
                locked(&done).push((at, result));
                if failed {
                    self.failed.store(true, Relaxed);
                    break;
                }
            }
            self.shared_time.note(false);
        };
        let started = Instant::now();
        self.idle_threads.store(self.settings.threads - threads.max(1), Relaxed);
        // Waiting for the others is no stage's work.
        StageCost::charging(None, || {
            thread::scope(|scope| {
                for _ in 1..threads {
                    // If the system has no thread to give, those that it gave do the work.
                    let _ = thread::Builder::new()
                        .stack_size(Self::STACK_BYTES)
                        .spawn_scoped(scope, serve);
                }
                serve();
            })
        });
        self.idle_threads.store(0, Relaxed);
        if started.elapsed() > LONG_STAGE {
            CountingAllocator::give_back(self.settings.memory);
        }
        self.failed.store(false, Relaxed);
        let mut done = done.into_inner().unwrap_or_else(PoisonError::into_inner);
        // The cause is reported, not the interruptions that it brought about.
        let is_echo = |result: &Result<T>| matches!(result, Err(e) if e.kind == Kind::Interrupted);
        done.sort_by_key(|(at, result)| (is_echo(result), *at));
        done.into_iter().map(|(_, result)| result).collect()
    }
}
