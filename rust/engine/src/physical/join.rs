//! Choosing how to join.
//!
//! The order of the result is settled by the plan and the sizes of its sources alone. An as-of
//! join, or a join of two large sides, is in key order, and any other is in dplyr's. Memory only
//! decides how dplyr's order is reached: by hashing the right, or by a merge and then a sort.
//! Where no step sees the order, a small left is hashed and a large right streams past it.

use super::facts::Facts;
use super::need::{Need, positions};
use super::ordering::{RangedStage, WantedOrder};
use super::planner::Planner;
use super::stage::{JoinWork, SortReason, Stage, Work};
use crate::base::{Assumption, Result};
use crate::operate::join::{JoinKind, JoinedColumn, Multiple, Rules};
use crate::plan::{Inequality, Join, Key, Node, Op};

/// What a join needs of its left and its right, and its work on those columns.
fn sides(join: &Join, need: &Need) -> ([Need; 2], JoinWork) {
    let picks_by_order = join.as_of.is_some() || join.rules.multiple != Multiple::All;
    let shows_order = need.order && !join.rules.is_filter();
    let source = |column: &'_ String| match join.merged.iter().find(|it| it.0 == *column) {
        Some((_, left, right)) => [Some(left.clone()), Some(right.clone())],
        None if join.is_of_right(column) => [None, Some(column.clone())],
        None => [Some(column.clone()), None],
    };
    let sources: Vec<_> = need.columns.iter().map(source).collect();
    let shown = |side: usize| sources.iter().filter_map(move |it| it[side].as_ref());
    let left = Need::nothing(need.order).with_keys(&join.left_order);
    let left = left.with(join.inequalities.iter().map(|it| &it.left)).with(shown(0));
    let right = Need::nothing(picks_by_order || shows_order).with_keys(&join.right_order);
    let right = right.with(join.inequalities.iter().map(|it| &it.right)).with(shown(1));

    let mut places = [(&left, 0), (&right, 1)]
        .map(|(need, side)| positions(&need.columns, shown(side)).into_iter());
    let output = |source: &[Option<String>; 2]| match [0, 1]
        .map(|side| source[side].as_ref().and_then(|_| places[side].next()))
    {
        [Some(left), Some(right)] => JoinedColumn::Either(left, right),
        [Some(left), None] => JoinedColumn::Left(left),
        [None, right] => JoinedColumn::Right(right.expect("a column is of one side or both")),
    };
    let pairs = join.left_order.iter().zip(&join.right_order).take(join.keys);
    let work = JoinWork {
        rules: join.rules,
        keys: pairs.map(|(left, right)| (left.column.clone(), right.column.clone())).collect(),
        inequalities: join.inequalities.clone(),
        closest: join.closest,
        outputs: sources.iter().map(output).collect(),
        is_swapped: false,
    };
    ([left, right], work)
}

/// The work that gives the same rows with the sides exchanged, for an inner or a left join that
/// keeps every match and checks nothing.
fn swapped(join: &Join, work: &JoinWork) -> Option<JoinWork> {
    let kind = match join.rules.kind {
        JoinKind::Inner => JoinKind::Inner,
        JoinKind::Left => JoinKind::Right,
        _ => return None,
    };
    if !join.takes_left_rows_alone() || join.rules.multiple != Multiple::All || join.closest {
        return None;
    }
    let mirrored = |it: &Inequality| Inequality {
        left: it.right.clone(),
        comparison: it.comparison.mirrored(),
        right: it.left.clone(),
    };
    let output = |column: &JoinedColumn| match *column {
        JoinedColumn::Left(at) | JoinedColumn::Either(at, _) => JoinedColumn::Right(at),
        JoinedColumn::Right(at) => JoinedColumn::Left(at),
    };
    Some(JoinWork {
        rules: Rules { kind, ..join.rules },
        keys: work.keys.iter().map(|(left, right)| (right.clone(), left.clone())).collect(),
        inequalities: work.inequalities.iter().map(mirrored).collect(),
        closest: false,
        outputs: work.outputs.iter().map(output).collect(),
        is_swapped: true,
    })
}

/// Whether only row-wise steps and joins stand between a table and its first source.
fn streams_from_source(node: &Node) -> bool {
    match &node.op {
        Op::Derive { .. } | Op::Filter { .. } | Op::Number { .. } | Op::Join(_) => {
            streams_from_source(node.inputs()[0])
        }
        Op::Shared(shared) => shared.table.node.is_row_wise(),
        _ => node.is_row_wise(),
    }
}

/// The order that a merge wants of the left, and of the right.
fn orders(join: &Join) -> [WantedOrder<'_>; 2] {
    [(&join.left, &join.left_order), (&join.right, &join.right_order)]
        .map(|(node, keys)| WantedOrder::of(node, keys, join.keys))
}

/// Whether a merge gives the order wanted. Ties in that must be in the result's order.
fn suits(join: &Join, wanted: &WantedOrder, in_any_order: bool) -> bool {
    let is_wanted = |at| join.key_in_result(at).is_some_and(|key| wanted.keys.contains(&key));
    join.keys > 0
        && join.key_in_result(0).as_ref() == wanted.keys.first()
        && (in_any_order || (0..join.keys).all(is_wanted))
}

impl Planner<'_> {
    /// On a cluster, no task sees which right rows the others have matched.
    fn must_merge(&self, join: &Join, step: usize) -> bool {
        (join.is_large[1] && join.rules.minds_lone_right())
            || (self.facts.has_workers && join.rules.tracks_right())
            || self.facts.rules_out(step, Assumption::FitsInMemory)
    }

    /// A join, which is the node numbered `step`, in its own order.
    pub fn join(&mut self, join: &Join, need: &Need, step: usize) -> Result<Stage> {
        if join.is_in_key_order() {
            return match self.hashed_then_sorted(join, need, step)? {
                Some(rows) => Ok(rows),
                None => Ok(self.merged(join, need)?.stage),
            };
        }
        if self.must_merge(join, step) {
            return self.merged_in_order(join, need);
        }
        if let Some(rows) = self.merged_as_sorted(join, need)? {
            return Ok(rows);
        }
        let ([left, right], work) = sides(join, need);
        let (mut left, mut right) =
            (self.flow(&join.left, &left)?, self.flow(&join.right, &right)?);
        if join.is_large[1] {
            let Facts { has_workers, always_sorts, .. } = *self.facts;
            let has_failed = self.facts.rules_out(step, Assumption::LeftFits);
            if !(need.order || has_workers || always_sorts || has_failed)
                && let Some(join) = swapped(join, &work)
            {
                return Ok(self.stage(Work::HashJoin { join, step }, [right, left], &need.columns));
            }
            let on_workers = self.is_made_by_workers(&join.left, false);
            let (keys, columns);
            ([left, keys], columns) = (self.read_twice(left, on_workers), right.columns.clone());
            right = self.stage(Work::KeepKeys(work.clone()), [keys, right], &columns);
        }
        Ok(self.hashed(join, [left, right], work, need, step))
    }

    /// A join in key order, by hashing a right side that is made of small tables. That spares
    /// putting all of the left in order, if no order is needed or a filter leaves few matches. A
    /// semi or anti join leaves no more rows than it had, so it merges only a left that is sorted.
    fn hashed_then_sorted(
        &mut self,
        join: &Join,
        need: &Need,
        step: usize,
    ) -> Result<Option<Stage>> {
        let is_selective =
            matches!(join.rules.kind, JoinKind::Inner | JoinKind::Semi) && join.right.is_filtered();
        if join.as_of.is_some()
            || !join.is_right_of_small_tables
            || (need.order && !is_selective && !join.rules.is_filter())
            || self.facts.always_sorts
            || self.must_merge(join, step)
        {
            return Ok(None);
        }
        if need.order && !is_selective {
            let (([left, right], work), orders) = (sides(join, need), orders(join));
            if let Some(left) = self.presorted(&join.left, &left, &orders[0])? {
                let right = self.sorted(&join.right, &right, &orders[1], None)?;
                return Ok(Some(self.merge_of(join, [left, right], work, need).stage));
            }
        }
        let sorted = need.with_keys(if need.order { &join.left_order } else { &[] });
        let ([left, right], work) = sides(join, &sorted);
        let both = [self.flow(&join.left, &left)?, self.flow(&join.right, &right)?];
        let mut rows = self.hashed(join, both, work, &sorted, step);
        if need.order {
            rows = self.bucket(rows, &join.left_order, SortReason::Unsorted);
        }
        Ok(Some(self.select(rows, &need.columns)))
    }

    /// Every process reads a hashed side whole. Unless it is a short scan, workers make it first.
    pub fn is_made_by_workers(&self, side: &Node, is_large: bool) -> bool {
        self.facts.has_workers && (is_large || !side.is_row_wise())
    }

    fn hashed(
        &mut self,
        join: &Join,
        [left, mut right]: [Stage; 2],
        work: JoinWork,
        need: &Need,
        step: usize,
    ) -> Stage {
        if self.is_made_by_workers(&join.right, join.is_large[1]) {
            right = self.keep(right, usize::MAX);
        }
        self.stage(Work::HashJoin { join: work, step }, [left, right], &need.columns)
    }

    /// Gives each of the `rows` the columns that a `summary` by `keys` has for it.
    pub fn look_up(
        &mut self,
        [rows, mut summary]: [Stage; 2],
        keys: &[Key],
        need: &Need,
        step: usize,
    ) -> Stage {
        if self.facts.has_workers {
            summary = self.keep(summary, usize::MAX);
        }
        let output = |column: &String| match rows.columns.iter().position(|it| it == column) {
            Some(at) => JoinedColumn::Left(at),
            None => JoinedColumn::Right(summary.positions([column])[0]),
        };
        let join = JoinWork {
            rules: Rules { na_matches: true, ..Rules::of(JoinKind::Left) },
            keys: keys.iter().map(|key| (key.column.clone(), key.column.clone())).collect(),
            inequalities: Vec::new(),
            closest: false,
            outputs: need.columns.iter().map(output).collect(),
            is_swapped: false,
        };
        self.stage(Work::HashJoin { join, step }, [rows, summary], &need.columns)
    }

    /// The right in key order, if it is so already and a merge would spare a large hash table. A
    /// side that a filter may leave small is hashed, and so is one whose keys would narrow the other.
    fn right_to_merge(&mut self, join: &Join, need: &Need) -> Result<Option<RangedStage>> {
        let mut both = [(&join.right, &join.right_order[0]), (&join.left, &join.left_order[0])];
        both.rotate_left(usize::from(join.is_large[1]));
        let [(hashed, own_key), (_, other_key)] = both;
        let ([_, right], [left_order, right_order]) = (sides(join, need).0, orders(join));
        let can_merge = join.takes_left_rows_alone() && join.keys == 1 && join.right.is_row_wise();
        if !(can_merge && join.is_dear_to_hash)
            || hashed.is_filtered()
            || self.facts.covers_little(own_key, other_key)
            || self.facts.rules_out(left_order.step, Assumption::KeysInOrder)
        {
            return Ok(None);
        }
        self.presorted(&join.right, &right, &right_order)
    }

    /// The join by a merge, if neither side need be sorted for that and nor need its result.
    fn merged_as_sorted(&mut self, join: &Join, need: &Need) -> Result<Option<Stage>> {
        let Some(right) = self.right_to_merge(join, need)? else { return Ok(None) };
        // Any other left would sort to be in key order, and be planned twice to no purpose.
        if need.order
            && !streams_from_source(&join.left)
            && !join.left.order().starts_with(&join.left_order)
        {
            return Ok(None);
        }
        let ([left, _], work) = sides(join, need);
        let left = self.presorted(&join.left, &left, &orders(join)[0])?;
        let left = left.filter(|rows| rows.in_input_order || !need.order);
        Ok(left.map(|left| self.merge_of(join, [left, right], work, need).stage))
    }

    /// The join in key order.
    fn merged(&mut self, join: &Join, need: &Need) -> Result<RangedStage> {
        let (([left, right], work), [left_order, right_order]) = (sides(join, need), orders(join));
        let left = self.sorted(&join.left, &left, &left_order, None)?;
        let right = self.sorted(&join.right, &right, &right_order, None)?;
        Ok(self.merge_of(join, [left, right], work, need))
    }

    fn merge_of(
        &mut self,
        join: &Join,
        [mut left, mut right]: [RangedStage; 2],
        work: JoinWork,
        need: &Need,
    ) -> RangedStage {
        let [left_order, right_order] = orders(join);
        let (left_check, right_check) =
            (self.check(&left_order, left.sorted), self.check(&right_order, right.sorted));
        if join.as_of.is_some() {
            let keys = work.keys.iter().map(|(left, _)| left.clone()).collect();
            left.stage = self.wrap(Work::CountMissing(keys, None), left.stage);
        }
        // One row of a key is as good as all.
        if join.rules.is_filter()
            && !(join.rules.has_checks() || self.facts.always_sorts)
            && join.inequalities.is_empty()
            && !matches!(right.stage.work, Work::Sort { .. } | Work::OneRange)
        {
            right.stage = self.wrap(Work::DropRepeats, right.stage);
        }
        let keeps_order = left.in_input_order && join.keys == 1 && !join.rules.keeps_right();
        let work =
            Work::MergeJoin { join: work, checks: [left_check, right_check], as_of: join.as_of };
        let stage = self.stage(work, [left.stage, right.stage], &need.columns);
        RangedStage { stage, sorted: 1, in_input_order: keeps_order || join.is_in_key_order() }
    }

    /// The join by a merge, put back in dplyr's order if that can be seen.
    fn merged_in_order(&mut self, join: &Join, need: &Need) -> Result<Stage> {
        let is_kept = !join.rules.keeps_right() && join.left.order().starts_with(&join.left_order);
        let numbers = if need.order && !is_kept { &join.numbers[..] } else { &[] };
        let RangedStage { mut stage, in_input_order, .. } =
            self.merged(join, &need.with(numbers))?;
        if !numbers.is_empty() && !in_input_order {
            let keys: Vec<_> = numbers.iter().map(Key::ascending).collect();
            stage = self.bucket(stage, &keys, SortReason::Unsorted);
        }
        Ok(self.select(stage, &need.columns))
    }

    /// The join in the order wanted, if that needs no sort of its result.
    pub fn join_ranged(
        &mut self,
        join: &Join,
        need: &Need,
        wanted: &WantedOrder,
        step: usize,
    ) -> Result<Option<RangedStage>> {
        if join.is_in_key_order() || self.must_merge(join, step) {
            let can_merge = suits(join, wanted, join.is_in_key_order() || !need.order);
            return can_merge.then(|| self.merged(join, need)).transpose();
        }
        let of_left = wanted.keys.iter().take_while(|key| !join.is_of_right(&key.column)).count();
        let Some(wanted) = wanted.through(&wanted.keys[..of_left]) else { return Ok(None) };
        let is_by_key = wanted.keys[0] == join.left_order[0];
        let sorted_right = if is_by_key { self.right_to_merge(join, need)? } else { None };
        if sorted_right.is_none() && (join.rules.tracks_right() || join.is_large[1]) {
            return Ok(None);
        }
        let ([left, right], work) = sides(join, need);
        let Some(left) = self.ranged(&join.left, &left, &wanted)? else { return Ok(None) };
        if let Some(right) = sorted_right {
            let by_key = RangedStage { stage: left.stage, sorted: 1, ..left };
            let stage = self.merge_of(join, [by_key, right], work, need).stage;
            return Ok(Some(RangedStage { stage, ..left }));
        }
        let right = self.flow(&join.right, &right)?;
        Ok(Some(RangedStage {
            stage: self.hashed(join, [left.stage, right], work, need, step),
            ..left
        }))
    }
}
