//! One attempt at a tree of stages: opening each stage on the streams of its inputs.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use super::kept::Kept;
use super::parts::{coalesce, first_rows, map_parts, numbered, select, tapered};
use super::remote::{Remote, RoundEnd, RoundOutcome};
use super::sources::Sources;
use crate::base::{Error, Part, Result, Run, StageCost, Stream, chain, locked};
use crate::key::Point;
use crate::operate::{Tally, attach, top_of_batches, top_rows};
use crate::order::{KeyRange, LastRead, Ranged, SharedRows, bucket};
use crate::order::{distinct_splits, ranges_that_fit, share_count, sort_in_shares, splits_near};
use crate::physical::{Costs, Stage, Work, positions};
use crate::types::{Column, Schema, Type};

/// Ranges are balanced to within this much of their share. There are several for each thread,
/// which evens out the rest.
const THETA: f64 = 0.5;
/// Where splits are dear there is one range for each thread, so they must be more nearly equal.
const CLOSE_THETA: f64 = 0.02;
/// A larger row, such as the state of a median, is the work of several.
const USUAL_ROW_BYTES: usize = 64;

/// What a stage gives.
pub(super) enum Rows {
    Parts(Vec<Part>),
    Ranges(Ranged),
}

impl Rows {
    /// The same table with each stream passed through a stage that keeps its order.
    pub fn map(self, stage: impl Fn(Stream) -> Stream + Send + Sync + 'static) -> Self {
        match self {
            Self::Parts(parts) => Self::Parts(map_parts(parts, move |_, rows| Ok(stage(rows)))),
            Self::Ranges(ranged) => Self::Ranges(ranged.map(stage)),
        }
    }

    /// Of rows that hold the columns `made`, those that a stage gives.
    pub fn chosen<'a>(self, made: impl IntoIterator<Item = &'a String>, stage: &Stage) -> Self {
        let picks = positions(made, &stage.columns);
        self.map(move |rows| select(rows, picks.clone()))
    }
}

/// The state of an attempt. A stage that must see all its input before it gives a row, as a sort
/// must, runs while it is opened.
pub(super) struct Attempt<'a> {
    pub run: &'a Arc<Run>,
    pub types: &'a HashMap<String, Type>,
    pub sources: &'a Sources<'a>,
    /// By stage.
    pub tallies: BTreeMap<usize, Arc<Tally>>,
    /// By stage, if the run is being analysed.
    pub costs: Option<&'a Mutex<Costs>>,
    pub root: &'a Stage,
    /// For each of the root's stages that keep rows, how many stages read it.
    pub readers: HashMap<usize, usize>,
    /// The rows of those that have been made, and how many readers are yet to come.
    pub kept: HashMap<usize, (Kept, usize)>,
    /// The cluster, for as long as there is work for it.
    pub remote: Option<Remote>,
}

impl Attempt<'_> {
    pub fn schema<'c>(&self, columns: impl IntoIterator<Item = &'c String>) -> Schema {
        columns.into_iter().map(|name| Column::new(name, self.types[name].clone())).collect()
    }

    pub fn tally(&mut self, stage: usize) -> Arc<Tally> {
        self.tallies.entry(stage).or_default().clone()
    }

    /// The most parts that it is worth cutting a table into. On a cluster it must be the same in
    /// every process.
    pub fn most_parts(&self) -> usize {
        self.remote.as_ref().map_or(4 * self.run.settings.threads, Remote::most_parts)
    }

    /// A stage as parts. Ranges are cut by [`Run::task_ends`].
    pub fn parts(&mut self, stage: &Stage) -> Result<Vec<Part>> {
        match self.open(stage)? {
            Rows::Parts(parts) => Ok(parts),
            Rows::Ranges(ranged) => self.cut(stage, ranged, self.most_parts()),
        }
    }

    fn cut(&mut self, stage: &Stage, ranged: Ranged, most: usize) -> Result<Vec<Part>> {
        let splits = match &mut self.remote {
            Some(remote) => remote.splits(stage.id, &ranged, self.run)?,
            None => self.local_splits(&ranged, most)?,
        };
        let part = |range: KeyRange| -> Part {
            let open = ranged.open.clone();
            Box::new(move || open(&range, &LastRead::default()))
        };
        Ok(KeyRange::between(splits).into_iter().map(part).collect())
    }

    /// A stage as parts that are few enough to give each its own state.
    pub fn tasks(&mut self, stage: &Stage) -> Result<Vec<Part>> {
        self.parts(stage).map(|parts| self.as_tasks(parts))
    }

    pub fn as_tasks(&self, parts: Vec<Part>) -> Vec<Part> {
        match self.remote {
            Some(_) => coalesce(parts, self.most_parts()),
            None => tapered(parts, self.most_parts(), self.run),
        }
    }

    /// As [`Self::tasks`], for work that remembers each key of a part. If it `has_keys`, fewer parts
    /// leave fewer rows to sort.
    pub fn hashing_tasks(&mut self, stage: &Stage, has_keys: bool) -> Result<Vec<Part>> {
        let is_local = has_keys && self.remote.is_none();
        let most = if is_local { self.run.settings.threads } else { self.most_parts() };
        Ok(match self.open(stage)? {
            Rows::Parts(parts) => coalesce(parts, most),
            Rows::Ranges(ranged) => coalesce(self.cut(stage, ranged, most)?, most),
        })
    }

    pub fn ranges(&mut self, stage: &Stage) -> Result<Ranged> {
        match self.open(stage)? {
            Rows::Ranges(ranged) => Ok(ranged),
            Rows::Parts(_) => Err(Error::internal("rows in no key order were asked for a range")),
        }
    }

    fn local_splits(&self, ranged: &Ranged, most: usize) -> Result<Vec<Point>> {
        let settings = &self.run.settings;
        let sampled = ranged.sampled_spans();
        let (spans, most, theta) = match &sampled {
            Some(spans) => (spans, settings.threads, CLOSE_THETA),
            None if settings.threads == 1 => return Ok(Vec::new()),
            None => (&ranged.spans, most, THETA * most as f64 / self.most_parts() as f64),
        };
        let most = ranges_that_fit(ranged, self.run).unwrap_or(most);
        let work = ranged.rows().max(ranged.kept_bytes / USUAL_ROW_BYTES);
        let count = (work / (8 * settings.batch_rows)).clamp(1, most);
        let splits = splits_near(spans, &self.run.task_ends(count), theta, self.run)?;
        Ok(distinct_splits(splits).into_iter().map(|split| split.point).collect())
    }

    /// What a stage has cost, if the run is being analysed.
    pub fn cost(&self, stage: &Stage) -> Option<Arc<StageCost>> {
        self.costs.map(|costs| locked(costs).entry(stage.id).or_default().clone())
    }

    pub fn open(&mut self, stage: &Stage) -> Result<Rows> {
        if let Some(stages) = stage.down_to_merge() {
            return self.merged_runs(&stages, &[]).map(Rows::Ranges);
        }
        let cost = self.cost(stage);
        let rows = StageCost::charging(cost.clone(), || self.start(stage))?;
        Ok(match (rows, cost) {
            (rows, None) => rows,
            (Rows::Ranges(ranged), Some(cost)) => Rows::Ranges(measured(ranged, cost)),
            (Rows::Parts(parts), Some(cost)) => {
                let measured = |part: Part| -> Part {
                    let cost = cost.clone();
                    Box::new(|| {
                        StageCost::charging(Some(cost.clone()), part).map(|it| cost.measure(it))
                    })
                };
                Rows::Parts(parts.into_iter().map(measured).collect())
            }
        })
    }

    fn start(&mut self, stage: &Stage) -> Result<Rows> {
        self.run.check()?;
        let (input, run) = (stage.inputs.first().unwrap_or(stage), self.run.clone());
        Ok(match &stage.work {
            Work::Scan(scan) => Rows::Parts(self.sources.parts(scan, stage)?),
            Work::ScanSorted { .. } => unreachable!("a merge was opened without its steps"),
            Work::Select
            | Work::Result
            | Work::Rename { .. }
            | Work::Compute(_)
            | Work::Filter(_)
            | Work::DropRepeats
            | Work::CountMissing(..) => {
                let work = self.row_work(stage)?;
                self.open(input)?.map(move |rows| work(rows))
            }
            Work::Repeat(repeat) => self.repeat(stage, repeat)?,
            Work::Number { name, is_dense } => {
                let parts = coalesce(self.parts(input)?, if *is_dense { 1 } else { usize::MAX });
                let parts = map_parts(parts, |part, rows| Ok(numbered(rows, part)));
                Rows::Parts(parts).chosen(input.columns.iter().chain([name]), stage)
            }
            Work::Head(n) => {
                let (parts, n) = (self.parts(input)?, *n);
                Rows::Parts(vec![Box::new(move || Ok(first_rows(chain(parts), n)))])
            }
            Work::Top { groups, by, n, has_whole_keys } => {
                let groups = input.sort_keys(groups);
                let (by, n) = (input.sort_keys(std::slice::from_ref(by))[0], *n);
                if *has_whole_keys {
                    self.open(input)?.map(move |rows| top_of_batches(rows, groups.clone(), by, n))
                } else {
                    let parts = Rows::Parts(self.hashing_tasks(input, !groups.is_empty())?);
                    parts.map(move |rows| top_rows(rows, groups.clone(), by, n, &run))
                }
            }
            Work::Sort { keys, last_round, .. } => {
                let keys = input.sort_keys(keys);
                let ranged = match self.round(stage, RoundEnd::Sort(&keys))? {
                    RoundOutcome::Shared(files) => {
                        SharedRows::ranged(files, keys, &run).map(self.keeper())
                    }
                    made => bucket(self.as_tasks(self.parts_of(made)), keys, &run)?,
                };
                self.remote.take_if(|_| *last_round && Remote::leaves_to_driver(ranged.rows()));
                Rows::Ranges(ranged)
            }
            Work::SortInShares { check, most_rows } => {
                let (keys, parts) = (input.sort_keys(&check.keys), self.tasks(input)?);
                Rows::Parts(match share_count(*most_rows as usize, input.columns.len(), &run) {
                    Some(count) => sort_in_shares(parts, (keys, check.groups), count, &run)?,
                    None => self.cut(stage, bucket(parts, keys, &run)?, self.most_parts())?,
                })
            }
            Work::Keep { .. } => self.keep_once(stage)?,
            Work::Kept(read) => self.read_kept(stage, read)?,
            Work::OneRange => Rows::Ranges(one_range(self.parts(input)?)),
            Work::InOrder(check) => self.in_order(stage, check)?,
            Work::Window { check, items, ties } => self.window(stage, check, items, ties)?,
            Work::Relay(items) => self.relay(stage, items)?,
            Work::Summary { check, reduction, ties } => {
                self.summary(stage, check, reduction, ties)?
            }
            Work::Wider { check, wider } => self.wider(stage, check, wider)?,
            Work::KeyStates { check, items, conditions, minds_ties } => {
                self.key_states(stage, check, items, (conditions, *minds_ties))?
            }
            Work::BatchSummary { reduction, sorts } => {
                self.batch_summary(input, reduction, *sorts)?
            }
            Work::PartialSummary(reduction, trial) => {
                self.partial_summary(input, reduction, *trial)?
            }
            Work::HashJoin { join, step } => self.hash_join(stage, join, *step)?,
            Work::KeepKeys(join) => self.keep_keys(stage, join)?,
            Work::MergeJoin { join, checks, as_of } => {
                self.merge_join(stage, join, checks, *as_of)?
            }
            Work::Walk { checks, work } => self.walk(stage, checks, work)?,
            Work::Union => {
                let inputs = stage.inputs.iter().map(|input| self.parts(input));
                Rows::Parts(inputs.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
            }
            Work::MergeUnion(check) => self.merge_union(stage, check)?,
            Work::Attach => self.attach(stage)?,
        })
    }

    fn attach(&mut self, stage: &Stage) -> Result<Rows> {
        let (input, side) = (&stage.inputs[0], &stage.inputs[1]);
        let mut found = self.ranges(side)?;
        if let Some(remote) = &mut self.remote {
            found = found.in_stretches(remote.splits(side.id, &found, self.run)?);
        }
        let (at, added) = (input.positions(&side.columns[..1])[0], &side.columns[1..]);
        let schema = self.schema(added);
        let rows = Rows::Parts(self.tasks(input)?).map(move |rows| {
            let open = found.open.clone();
            attach(rows, at, &schema, move |number| {
                let lower = Some(Point::Number(number.into()));
                open(&KeyRange { lower, upper: None }, &LastRead::default())
            })
        });
        Ok(rows.chosen(input.columns.iter().chain(added), stage))
    }
}

/// The same ranges, charged to a stage.
pub(super) fn measured(table: Ranged, cost: Arc<StageCost>) -> Ranged {
    Ranged::of_all(vec![table], move |table, range, last_read| {
        let rows = StageCost::charging(Some(cost.clone()), || (table[0].open)(range, last_read))?;
        Ok(cost.clone().measure(rows))
    })
}

/// A table with no key, which is read once and whole.
fn one_range(parts: Vec<Part>) -> Ranged {
    let parts = Mutex::new(parts);
    Ranged::new(Vec::new(), move |_, _| Ok(chain(std::mem::take(&mut locked(&parts)))))
}
