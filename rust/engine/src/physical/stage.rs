//! The tree of stages, and what can be told from it without running it.

use std::collections::{HashMap, HashSet};
use std::slice::from_ref;

use super::need::positions;
use crate::expr::Expr;
use crate::key::SortKey;
use crate::operate::join::{Direction, JoinedColumn, Rules};
use crate::operate::{Aggregate, KeyStates, Repeat, TieWatch};
use crate::plan::{Formula, Inequality, Key, PassColumn, Scan, WalkWork, Wider};
use crate::types::Type;

/// Some work, and the stages that it reads. It gives either parts, one after the other, or any
/// range of a key. Ranges can be cut into parts, and a stage that has a [`Check`] reads ranges.
#[derive(Clone, Debug)]
pub struct Stage {
    /// The same in every process.
    pub id: usize,
    /// What it does.
    pub work: Work,
    /// What it reads.
    pub inputs: Vec<Stage>,
    /// The columns of its batches, chosen from those that it reads and those that it makes.
    pub columns: Vec<String>,
    /// Those of them that may be [coded](crate::base::Coded).
    pub coded: HashSet<String>,
}

/// The order that a stage wants of its input, and how much of that the input claims.
#[derive(Clone, Debug, Default)]
pub struct Check {
    /// The full order. Rows are sorted into it within what is claimed.
    pub keys: Vec<Key>,
    /// How many of `keys` make a group.
    pub groups: usize,
    /// How many of `keys` are claimed.
    pub sorted: usize,
    /// Whether a key too long to hold is let through for as long as it is in order.
    pub trusts_long_keys: bool,
    /// The node of the plan whose order is at stake.
    pub step: usize,
}

/// Why rows are sorted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SortReason {
    /// They aren't in key order.
    Unsorted,
    /// They seemed to be, in an earlier attempt.
    OutOfOrder,
    /// Workers couldn't find their ranges in them.
    Unindexed,
    /// To put columns back beside their rows, which is no strategy for a key.
    Attaching,
}

/// Aggregates by key.
#[derive(Clone, Debug)]
pub struct Reduction {
    /// The keys, which are the result's first columns.
    pub keys: Vec<Key>,
    /// The other columns.
    pub aggregates: Vec<(String, Aggregate)>,
    /// The node of the plan that assumes that a key's values fit in memory.
    pub step: usize,
}

/// A join of two stages.
#[derive(Clone, Debug)]
pub struct JoinWork {
    /// What is kept.
    pub rules: Rules,
    /// The left's column and the right's, for each equality.
    pub keys: Vec<(String, String)>,
    /// The other conditions.
    pub inequalities: Vec<Inequality>,
    /// Whether only the closest rows in the first inequality match.
    pub closest: bool,
    /// Where each of the stage's columns comes from.
    pub outputs: Vec<JoinedColumn>,
    /// Whether its left is the user's `y`.
    pub is_swapped: bool,
}

/// A reading of rows that are kept.
#[derive(Clone, Debug)]
pub struct KeptRead {
    /// The stage that keeps them, which is one of the root's inputs.
    pub stage: usize,
    /// Whether a cluster's workers make them.
    pub on_workers: bool,
    /// Whether the reader can see their order.
    pub in_order: bool,
    /// To read them by ranges, the key that they are in the order of.
    pub sorted_by: Option<Key>,
}

/// What a stage does. Those that read all their input before they give a row say "now".
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Work {
    /// Reads a source as parts.
    Scan(Scan),
    /// Reads a source of so many sorted `runs` by ranges. Several are each checked, and merged,
    /// unless it only `gathers_keys` into batches that hold all the rows of theirs. So many of the
    /// stages above it are `steps_on_runs`, done before that.
    ScanSorted {
        scan: Scan,
        runs: usize,
        has_long_keys: bool,
        each_run: Check,
        gathers_keys: bool,
        steps_on_runs: usize,
    },
    /// Only chooses columns.
    Select,
    /// Gives its columns the values of those `from`, or else the number of a union's `input`.
    Rename {
        from: Vec<Option<String>>,
        input: usize,
    },
    Compute(Vec<(String, Formula)>),
    Filter(Vec<Expr>),
    /// Drops some of the rows that are the same as the one before.
    DropRepeats,
    Repeat(Repeat),
    Number {
        name: String,
        is_dense: bool,
    },
    Head(usize),
    /// Drops rows that can't be among the first `n` of their group in the order `by`. If each
    /// batch `has_whole_keys`, it is taken alone, and what is left of it is sorted by the first key.
    Top {
        groups: Vec<Key>,
        by: Key,
        n: usize,
        has_whole_keys: bool,
    },
    /// Counts the rows in which one of these columns is missing, or those that they stand for.
    CountMissing(Vec<String>, Option<String>),
    /// Sorts now. After the `last_round` of a cluster the driver does the rest, if that is little.
    Sort {
        keys: Vec<Key>,
        reason: SortReason,
        last_round: bool,
    },
    /// Deals whole groups into parts now, and gives each in the order of the check.
    SortInShares {
        check: Check,
        most_rows: u64,
    },
    /// Keeps the first so many rows of each part now, and reads the rest to check their order.
    Keep {
        most: usize,
        on_workers: bool,
    },
    Kept(KeptRead),
    /// Gives parts as the one range of a table with no key.
    OneRange,
    InOrder(Check),
    /// With no `ties` to watch for, the stage is left out of the run's counts too.
    Window {
        check: Check,
        items: Vec<(String, PassColumn)>,
        ties: Option<TieWatch>,
    },
    /// Calls with no key that look only back. It reads its second input, their arguments, now.
    Relay(Vec<(String, PassColumn)>),
    Summary {
        check: Check,
        reduction: Reduction,
        ties: Option<TieWatch>,
    },
    Wider {
        check: Check,
        wider: Wider,
    },
    /// Runs a window and its filter now, from a state for each key. Only each key's rows keep
    /// their order.
    KeyStates {
        check: Check,
        items: Vec<(String, PassColumn)>,
        conditions: Vec<Expr>,
        minds_ties: bool,
    },
    /// Summarises each batch alone, in a hash table, and `sorts` its keys if they must be in order.
    BatchSummary {
        reduction: Reduction,
        sorts: bool,
    },
    /// Reduces each part to the states of its keys, in a hash table. Given the rows of its sources,
    /// it assumes that keys repeat.
    PartialSummary(Reduction, Option<u64>),
    /// Hashes the right now, which the node `step` assumes to fit in memory.
    HashJoin {
        join: JoinWork,
        step: usize,
    },
    /// Hashes the keys of the left now, and gives the rows of the right that have one of them.
    KeepKeys(JoinWork),
    MergeJoin {
        join: JoinWork,
        checks: [Check; 2],
        as_of: Option<Direction>,
    },
    Walk {
        checks: Vec<Check>,
        work: WalkWork,
    },
    /// Gives its inputs one after the other.
    Union,
    /// Checks each input, and merges them.
    MergeUnion(Check),
    /// Puts the columns of the second input beside the rows of the first with the same number.
    Attach,
    /// The root, which gives its first input. The others keep rows for several readers.
    Result,
}

/// What the planner must know of any work.
#[derive(Clone, Copy)]
struct WorkTraits<'a> {
    /// The inputs that are read as the stage's own rows are, and not beforehand.
    streamed: &'a [Stage],
    /// The order that it wants of each input, if it reads them by key.
    checks: &'a [Check],
    /// Whether it rests on an assumption that may fail once it has given rows.
    may_fail: bool,
    /// Whether a cluster's workers can share its parts, unless that is up to its inputs.
    is_spread: Option<bool>,
    /// Whether it holds its input's rows, or reduces them.
    holds_rows: bool,
}

impl Check {
    /// Empty states for a pass in this order, if all its calls can be run from them.
    pub fn key_states(
        &self,
        rows: &Stage,
        items: &[(String, PassColumn)],
        types: &HashMap<String, Type>,
    ) -> Option<KeyStates> {
        let keys = rows.sort_keys(&self.keys);
        let groups: Vec<_> = keys[..self.groups].iter().map(|key| key.column).collect();
        let typed = |key: &SortKey| (*key, types[&rows.columns[key.column]].clone());
        let call = |(_, item): &(String, PassColumn)| match item {
            PassColumn::Window(call) => {
                Some((call.clone(), call.columns().map(|it| types[it].clone()).collect()))
            }
            PassColumn::Row(_) => None,
        };
        let (order, calls) = (keys[self.groups..].iter().map(typed), items.iter().filter_map(call));
        KeyStates::new(&groups, &Vec::from_iter(order), &Vec::from_iter(calls))
    }

    fn may_fail(&self) -> bool {
        self.sorted < self.keys.len() && self.trusts_long_keys
    }
}

impl Stage {
    /// A stage whose columns are flat.
    pub fn new(id: usize, work: Work, inputs: Vec<Self>, columns: Vec<String>) -> Self {
        Self { id, work, inputs, columns, coded: HashSet::new() }
    }

    pub(super) fn takes_batches_alone(&self) -> bool {
        use Work as W;
        matches!(
            self.work,
            W::Select | W::Compute(_) | W::Filter(_) | W::DropRepeats | W::CountMissing(..)
        )
    }

    /// If this is a merge, or the last of its steps on each run: those steps, and then its scan.
    pub fn down_to_merge(&self) -> Option<Vec<&Self>> {
        let below = std::iter::successors(Some(self), |stage| {
            stage.inputs.first().filter(|_| stage.takes_batches_alone())
        });
        let stages: Vec<_> = below.collect();
        let Work::ScanSorted { steps_on_runs, .. } = stages.last()?.work else { return None };
        (stages.len() == steps_on_runs + 1).then_some(stages)
    }

    /// Where these columns stand in its batches.
    pub fn positions<'a>(&self, wanted: impl IntoIterator<Item = &'a String>) -> Vec<usize> {
        positions(&self.columns, wanted)
    }

    /// These keys, by their positions in its batches.
    pub fn sort_keys(&self, keys: &[Key]) -> Vec<SortKey> {
        let places = self.positions(keys.iter().map(|key| &key.column));
        let by_position = |(&Key { descending, nan_is_missing, .. }, column)| SortKey {
            column,
            descending,
            nan_is_missing,
        };
        keys.iter().zip(places).map(by_position).collect()
    }

    /// The stage with this id, here or below.
    pub fn find(&self, id: usize) -> Option<&Self> {
        (self.id == id).then_some(self).or_else(|| self.inputs.iter().find_map(|it| it.find(id)))
    }

    /// Whether this column is made, here or below.
    pub fn makes(&self, column: &String) -> bool {
        self.columns.contains(column) || self.inputs.iter().any(|input| input.makes(column))
    }

    /// Of the root, the stage that keeps rows for a reader.
    pub fn kept(&self, read: &KeptRead) -> &Self {
        self.inputs.iter().find(|it| it.id == read.stage).expect("the rows are kept by the root")
    }

    /// Of the root, how many stages read each one that keeps rows.
    pub fn readers(&self) -> HashMap<usize, usize> {
        let (mut readers, mut stages) = (HashMap::new(), vec![self]);
        while let Some(stage) = stages.pop() {
            if let Work::Kept(read) = &stage.work {
                *readers.entry(read.stage).or_default() += 1;
            }
            stages.extend(&stage.inputs);
        }
        readers
    }

    /// How it runs. The match is exhaustive, so that new work must answer every question.
    fn traits<'a>(&'a self) -> WorkTraits<'a> {
        let (all, none) = (&self.inputs[..], &self.inputs[..0]);
        let passing = WorkTraits {
            streamed: all,
            checks: &[],
            may_fail: false,
            is_spread: None,
            holds_rows: false,
        };
        let holding = WorkTraits { holds_rows: true, ..passing };
        // A table with no groups is one range.
        let keyed = |checks: &'a [Check]| WorkTraits {
            checks,
            may_fail: checks.iter().any(Check::may_fail),
            is_spread: (checks[0].groups == 0).then_some(false),
            ..passing
        };
        match &self.work {
            Work::Select
            | Work::Rename { .. }
            | Work::Compute(_)
            | Work::Filter(_)
            | Work::DropRepeats
            | Work::Repeat(_)
            | Work::Number { .. }
            | Work::CountMissing(..)
            | Work::Union => passing,
            Work::Top { .. } | Work::BatchSummary { .. } | Work::PartialSummary(..) => holding,
            Work::Scan(_) => WorkTraits { is_spread: Some(true), ..passing },
            Work::ScanSorted { scan, runs, .. } => {
                let may_fail = *runs > 1 || !scan.source.files().is_empty();
                WorkTraits { may_fail, is_spread: Some(true), ..passing }
            }
            Work::Head(_) | Work::OneRange => WorkTraits { is_spread: Some(false), ..passing },
            Work::Sort { .. } => WorkTraits { streamed: none, is_spread: Some(true), ..holding },
            Work::Keep { on_workers, .. } => {
                WorkTraits { streamed: none, is_spread: Some(*on_workers), ..holding }
            }
            Work::Kept(read) => WorkTraits { is_spread: Some(read.on_workers), ..passing },
            Work::KeyStates { .. } | Work::SortInShares { .. } => {
                WorkTraits { streamed: none, ..holding }
            }
            Work::InOrder(check) => WorkTraits { is_spread: None, ..keyed(from_ref(check)) },
            Work::Window { check, .. } => keyed(from_ref(check)),
            Work::Wider { check, .. } => WorkTraits { holds_rows: true, ..keyed(from_ref(check)) },
            Work::Summary { check, reduction, .. } => {
                let holds_values = reduction.aggregates.iter().any(|it| it.1.holds_values);
                let may_fail = check.may_fail() || holds_values;
                WorkTraits { may_fail, holds_rows: true, ..keyed(from_ref(check)) }
            }
            Work::MergeJoin { checks, .. } => keyed(checks),
            Work::Walk { checks, .. } => keyed(checks),
            Work::MergeUnion(check) => WorkTraits { may_fail: check.keys.len() > 1, ..passing },
            Work::HashJoin { .. } | Work::Relay(_) | Work::Attach | Work::Result => {
                WorkTraits { streamed: &all[..1], ..passing }
            }
            Work::KeepKeys(_) => WorkTraits { streamed: &all[1..], ..passing },
        }
    }

    /// Whether an assumption may yet fail once some of its rows have been given.
    pub fn may_fail(&self) -> bool {
        let WorkTraits { may_fail, streamed, .. } = self.traits();
        may_fail || streamed.iter().any(Self::may_fail)
    }

    /// If it trusts the order of the input at this place, a stage that only checks that.
    pub fn order_check(&self, at: usize) -> Option<Self> {
        let (input, check) = (&self.inputs[at], self.traits().checks.get(at)?);
        let is_trusted = !check.keys.is_empty() && (check.may_fail() || input.may_fail());
        let work = Work::InOrder(check.clone());
        is_trusted.then(|| Self::new(self.id, work, vec![input.clone()], Vec::new()))
    }

    /// Whether nothing here or below holds rows or reduces them, so that it is as quick to run
    /// again as to keep.
    pub(super) fn streams(&self) -> bool {
        !self.traits().holds_rows && self.inputs.iter().all(Self::streams)
    }

    /// Has the merge below gather whole keys, if there is one and each batch comes up as it is.
    pub(super) fn gather_keys(&mut self) -> bool {
        match &mut self.work {
            Work::ScanSorted {
                runs: 2.., has_long_keys: false, each_run, gathers_keys, ..
            } => {
                *gathers_keys = each_run.trusts_long_keys;
                *gathers_keys
            }
            _ => self.takes_batches_alone() && self.inputs[0].gather_keys(),
        }
    }

    /// Whether its parts are shares that hold whole keys, in order, and not ranges.
    pub fn gives_shares(&self) -> bool {
        match self.work {
            Work::SortInShares { .. } => true,
            Work::Window { .. } | Work::Summary { .. } => self.inputs[0].gives_shares(),
            _ => self.takes_batches_alone() && self.inputs[0].gives_shares(),
        }
    }

    fn is_in_shares(&self) -> bool {
        matches!(self.work, Work::SortInShares { .. })
            || self.traits().streamed.iter().any(Self::is_in_shares)
    }

    /// Whether it streams a source in which the rows of one key are very many.
    pub(super) fn has_long_keys(&self) -> bool {
        matches!(self.work, Work::ScanSorted { has_long_keys: true, .. })
            || self.traits().streamed.iter().any(Self::has_long_keys)
    }

    /// Whether a cluster's workers can share its parts.
    pub fn is_spread(&self) -> bool {
        let WorkTraits { is_spread, streamed, .. } = self.traits();
        is_spread.unwrap_or_else(|| streamed.iter().any(Self::is_spread))
    }

    /// Of the root, the strategy of each input that is put in key order, the earliest first.
    pub fn strategies(&self) -> Vec<&'static str> {
        fn gather(stage: &Stage, root: &Stage, seen: &mut HashSet<usize>) -> Vec<&'static str> {
            let inputs = match &stage.work {
                Work::Kept(read) if seen.insert(read.stage) => &root.kept(read).inputs,
                _ => &stage.inputs,
            };
            let below: Vec<_> = inputs.iter().flat_map(|it| gather(it, root, seen)).collect();
            // What is sorted in shares, and then once more to put the keys in order, is one input.
            let is_again =
                matches!(stage.work, Work::Sort { .. }) && stage.inputs[0].is_in_shares();
            below.into_iter().chain(stage.strategy().filter(|_| !is_again)).collect()
        }
        gather(&self.inputs[0], self, &mut HashSet::new())
    }

    pub(super) fn strategy(&self) -> Option<&'static str> {
        match self.work {
            Work::ScanSorted { runs: 0 | 1, .. } => Some("stream"),
            Work::ScanSorted { .. } => Some("merge"),
            Work::SortInShares { .. } => Some("bucket"),
            Work::Sort { reason, .. } => (reason != SortReason::Attaching).then_some("bucket"),
            _ => None,
        }
    }
}
