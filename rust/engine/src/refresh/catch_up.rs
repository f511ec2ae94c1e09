//! From a checkpoint to the last file, in a few instalments that each leave another.

use super::advance::{Instalment, InstalmentOutput};
use super::inputs::InputFiles;
use super::late::{LateKeys, MOST_LATE_KEYS};
use super::program::{Program, RefreshStage};
use super::record::Checkpoint;
use super::runner::Runner;
use crate::base::Result;
use crate::clustered::Entry;

/// A result, and the checkpoints on the way to it.
#[derive(Clone, Default)]
pub struct Progress {
    pub checkpoints: Vec<Checkpoint>,
    /// The live files that stay, less the rows of the keys that were `rerun`, and the new ones.
    pub kept: Vec<Entry>,
    pub rerun: LateKeys,
    pub new: Vec<Entry>,
    pub rows_out: u64,
    /// Whether steps after a summary were run on all of it, because rows were late for them.
    pub was_resent: bool,
}

impl Progress {
    /// Where things stood at the last of these checkpoints, given the result's live files.
    pub fn at(checkpoints: &[Checkpoint], live: &[Entry]) -> Self {
        let last = checkpoints.last().filter(|last| last.has_result);
        let is_kept =
            |file: &&Entry| file.rows > 0 && last.is_some_and(|it| file.appended <= it.serial);
        Self {
            checkpoints: checkpoints.to_vec(),
            kept: live.iter().filter(is_kept).cloned().collect(),
            ..Self::default()
        }
    }

    fn add(&mut self, output: InstalmentOutput, files: Vec<usize>, rerun: &LateKeys) {
        let serial = self.checkpoints.last().map_or(0, |last| last.serial) + 1;
        let has_result = output.result.is_some();
        let (new, is_whole) = output.result.unwrap_or((Vec::new(), true));
        self.checkpoints.retain(|earlier| earlier.files != files);
        if is_whole {
            (self.kept, self.new, self.rows_out) = Default::default();
            self.checkpoints.iter_mut().for_each(|earlier| earlier.has_result = false);
        } else {
            self.checkpoints.iter_mut().for_each(|earlier| earlier.stale.add(rerun));
            self.checkpoints.retain(|earlier| earlier.stale.count() <= MOST_LATE_KEYS);
        }
        self.rerun.add(rerun);
        self.rows_out += output.rows;
        self.new.extend(new.into_iter().map(|file| Entry { appended: serial, ..file }));
        let (states, stale) = (output.states, LateKeys::default());
        self.checkpoints.push(Checkpoint { files, serial, states, has_result, stale });
    }
}

pub struct CatchUp<'a> {
    pub program: &'a Program,
    pub inputs: &'a [&'a InputFiles],
}

impl CatchUp<'_> {
    /// Whether a checkpoint's files are still the first of each input.
    pub fn holds(&self, checkpoint: &Checkpoint) -> bool {
        let mut counts = self.inputs.iter().zip(&checkpoint.files);
        counts.all(|(input, &count)| input.starts_with(count)) && checkpoint.files[0] > 0
    }

    /// If an input was reclustered there is one instalment: of all its files, or the appended ones.
    pub fn is_reclustered(&self) -> bool {
        self.inputs.iter().any(|input| input.is_reclustered())
    }

    /// Runs the files that follow `start`. Gives nothing if too many rows are late for it.
    pub fn run(&self, start: Progress, runner: &mut Runner) -> Result<Option<Progress>> {
        let from = start.checkpoints.last().map_or(0, |last| last.files[0]);
        let main = self.inputs.first().filter(|_| !self.is_reclustered());
        let cuts = main.map(|main| main.cuts(from)).unwrap_or_default();
        let mut ends: Vec<_> = cuts.into_iter().map(Some).chain([None]).collect();
        let mut done = vec![(start, runner.totals.clone())];
        while let Some(&end) = ends.get(done.len() - 1) {
            let at = done.len() - 1;
            if let Some(next) = self.instalment(done[at].0.clone(), end, at == 0, runner)? {
                done.push((next, runner.totals.clone()));
            } else if at == 0 {
                return Ok(None);
            } else {
                // These files belong with those before. The first instalment is the long one, and
                // is not run a third time.
                drop(ends.drain(at - 1..if at == 1 { ends.len() - 1 } else { at }));
                done.pop();
                runner.totals = done[at - 1].1.clone();
            }
        }
        Ok(done.pop().map(|(progress, _)| progress))
    }

    /// Runs the files up to `end`, or all that are left.
    fn instalment(
        &self,
        mut progress: Progress,
        end: Option<usize>,
        is_first: bool,
        runner: &mut Runner,
    ) -> Result<Option<Progress>> {
        let last = progress.checkpoints.last().cloned();
        let range = |(at, input): (usize, &&InputFiles)| {
            let start = last.as_ref().map_or(0, |last| last.files[at]);
            // Inputs with as many files are taken to be in step. Others may be ahead.
            let is_in_step = input.count() == self.inputs[0].count();
            start..end.filter(|&end| is_in_step && end >= start).unwrap_or(input.count())
        };
        let files: Vec<_> = self.inputs.iter().enumerate().map(range).collect();
        let mut rerun = last.as_ref().map(|last| last.stale.clone()).unwrap_or_default();
        let mut resends = last.as_ref().is_some_and(|last| !last.has_result);
        // Only files that are live can lose rows, and only files that are there can be read again.
        let can_rerun = is_first && !self.is_reclustered();
        let gathering = self.program.stages.iter().position(RefreshStage::gathers);
        let (totals, strategies) = (runner.totals.clone(), runner.outcome.strategy.len());
        loop {
            let instalment = Instalment {
                program: self.program,
                inputs: self.inputs,
                files: files.clone(),
                serial: last.as_ref().map_or(0, |last| last.serial),
                states: last.as_ref().map(|last| &last.states[..]),
                rerun: &rerun,
                resends,
                is_last: end.is_none(),
            };
            let outcome = instalment.run(runner);
            runner.scratch.clear();
            let late = match outcome? {
                Ok(output) => {
                    progress.add(output, files.iter().map(|range| range.end).collect(), &rerun);
                    return Ok(Some(progress));
                }
                Err(late) => late,
            };
            runner.totals = totals.clone();
            runner.outcome.strategy.truncate(strategies);
            let known = rerun.count();
            if gathering.is_some_and(|at| at < late.stage) && !resends {
                (resends, progress.was_resent) = (true, true);
                continue;
            }
            late.keys.iter().filter(|_| can_rerun).for_each(|keys| rerun.add(keys));
            if rerun.count() == known || rerun.count() > MOST_LATE_KEYS {
                return Ok(None);
            }
        }
    }
}
