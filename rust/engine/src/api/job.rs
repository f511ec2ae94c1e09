//! A request served on a thread of its own, so that the caller stays free to interrupt it.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use arrow_array::RecordBatchReader;
use serde_json::{Value, json};

use super::{Reply, Request};
use crate::base::{
    CountingAllocator, Error, RAnswer, RQuestion, RVector, Result, Run, Settings, catch_panic,
};
use crate::expr::ZoneFiles;
use crate::run::Tables;

/// A request that is being served. Dropping it stops the work and waits for the clean-up.
pub struct Job {
    run: Arc<Run>,
    thread: Option<JoinHandle<()>>,
    done: Receiver<Result<Reply>>,
    started: Instant,
    process: u32,
    memory_before: isize,
    vectors: Vec<RVector>,
    stream: Option<Box<dyn RecordBatchReader + Send>>,
}

impl Job {
    /// Starts work. The request is read on the job's thread, whose stack has room for it.
    pub fn start(request: Value, settings: Settings, tables: Tables) -> Result<Self> {
        let started = Instant::now();
        let memory_before = CountingAllocator::restart_peak(settings.memory, settings.threads);
        ZoneFiles::read_from(&settings.zone_dir);
        let (run, (sender, done)) = (Run::new(settings), channel());
        let shared = run.clone();
        let serve = move || {
            let reply = catch_panic(|| {
                serde_json::from_value::<Request>(request)
                    .map_err(Error::internal)?
                    .serve(&tables, &shared)
            });
            if !matches!(reply, Ok(Reply { outcome: None, .. })) {
                shared.clean_up();
            }
            let _ = sender.send(reply);
            shared.mailbox.close();
        };
        let thread = thread::Builder::new().stack_size(Run::STACK_BYTES).spawn(serve);
        let thread = Some(thread.map_err(|cause| Error::internal(format!("no thread: {cause}")))?);
        Ok(Self {
            run,
            thread,
            done,
            started,
            process: std::process::id(),
            memory_before,
            vectors: Vec::new(),
            stream: None,
        })
    }

    /// Waits up to `patience`, and gives the state: `report` always, and `done` with `value`,
    /// `outcome`, `has_vectors` and `has_stream` once the work has succeeded. Until then it may hold
    /// a `question`, and the work waits for [`Self::answer`].
    pub fn wait(&mut self, patience: Duration) -> Result<Value> {
        if let Some(RQuestion { value, vectors }) = self.run.mailbox.next_question(patience) {
            self.vectors = vectors;
            return Ok(json!({ "report": self.run.report, "question": value }));
        }
        let reply = match self.done.try_recv() {
            Err(TryRecvError::Empty) => return Ok(json!({ "report": self.run.report })),
            other => other.map_err(Error::internal)?,
        };
        self.join();
        let Reply { value, vectors, stream, outcome } = reply?;
        self.stream = stream;
        let mut state = json!({
            "done": true,
            "report": self.run.report,
            "outcome": outcome,
            "has_vectors": vectors.is_some(),
            "has_stream": self.stream.is_some(),
            "seconds": self.started.elapsed().as_secs_f64(),
            "peak_memory": CountingAllocator::peak() - self.memory_before,
        });
        state["value"] = value;
        self.vectors = vectors.unwrap_or_default();
        Ok(state)
    }

    /// Answers the question that the state held.
    pub fn answer(&self, answer: RAnswer) {
        self.run.mailbox.answer(answer);
    }

    /// The rows of a question, or of the reply.
    pub fn take_vectors(&mut self) -> Vec<RVector> {
        std::mem::take(&mut self.vectors)
    }

    /// The stream of the reply, which may go on reading after the job is gone.
    pub fn take_stream(&mut self) -> Option<Box<dyn RecordBatchReader + Send>> {
        self.stream.take()
    }

    fn join(&mut self) {
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            // A forked process has the job but not its thread, and the files are not its own.
            std::mem::forget((self.thread.take(), self.run.clone()));
        } else if self.thread.is_some() {
            self.run.cancel();
            self.join();
        }
    }
}
