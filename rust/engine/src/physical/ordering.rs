//! Choosing how a node's rows get into key order.

use arrow_schema::DataType;

use super::facts::{Arrangement, Question};
use super::need::Need;
use super::planner::{Planner, RowWork, bypassed};
use super::stage::{Check, SortReason, Stage, Work};
use crate::base::{Assumption, Result};
use crate::plan::{Formula, Key, Node, Op, Scan};
use crate::types::Type;

/// A slice of more rows drops too few of a short key to spare a merge.
const FEW_ROWS: usize = 4;

/// The order that a step wants.
#[derive(Clone, Copy)]
pub(super) struct WantedOrder<'a> {
    pub keys: &'a [Key],
    /// How many of them make a group.
    pub groups: usize,
    /// The node whose order is at stake.
    pub step: usize,
}

impl<'a> WantedOrder<'a> {
    /// Of a node's own rows.
    pub fn of(node: &Node, keys: &'a [Key], groups: usize) -> Self {
        Self { keys, groups, step: node.id }
    }

    /// How many of its keys an order starts with.
    pub fn keys_shared_with(&self, order: &[Key]) -> usize {
        order.iter().zip(self.keys).take_while(|(a, b)| a == b).count()
    }

    /// The same for an input that has only these first keys, if it has any.
    pub fn through<'b>(&self, keys: &'b [Key]) -> Option<WantedOrder<'b>> {
        let groups = self.groups.min(keys.len());
        (!keys.is_empty()).then_some(WantedOrder { keys, groups, step: self.step })
    }
}

/// A stage that gives ranges, and what it claims of them.
pub(super) struct RangedStage {
    pub stage: Stage,
    /// How many of the wanted keys its rows are stably sorted by.
    pub sorted: usize,
    /// Whether key order is also the table's own order.
    pub in_input_order: bool,
}

/// The scan whose every row a stage gives, with no work that could fail or warn.
fn plain_scan(stage: &mut Stage) -> Option<&mut Scan> {
    let is_harmless = |formula: &Formula| matches!(formula, Formula::Expr(it) if it.is_harmless());
    match &mut stage.work {
        Work::Scan(scan) => Some(scan),
        Work::Select => plain_scan(&mut stage.inputs[0]),
        Work::Compute(formulas) if formulas.iter().all(|it| is_harmless(&it.1)) => {
            plain_scan(&mut stage.inputs[0])
        }
        _ => None,
    }
}

impl Planner<'_> {
    pub fn check(&self, wanted: &WantedOrder, sorted: usize) -> Check {
        let WantedOrder { keys, groups, step } = *wanted;
        let trusts_long_keys = !self.facts.rules_out(step, Assumption::LongKeysInOrder);
        Check { keys: keys.to_vec(), groups, sorted, trusts_long_keys, step }
    }

    /// The order that each run of a merge is checked for. With many runs open there is no room
    /// to hold long keys, so if that is needed they are merged by their first column only.
    pub fn each_run(&self, wanted: &WantedOrder) -> Check {
        let mut check = self.check(wanted, 1);
        check.groups = if check.trusts_long_keys { wanted.groups.max(1) } else { 1 };
        check.keys.truncate(check.groups);
        check
    }

    /// The key of row-wise work's input that gives the same order and the same points as `key`.
    fn key_below(&self, work: &Work, key: &Key) -> Option<Key> {
        let mut key = key.clone();
        match work {
            Work::Repeat(repeat) if repeat.makes().contains(&&key.column) => return None,
            Work::Compute(formulas) => {
                while let Some((name, formula)) = formulas.iter().find(|it| it.0 == key.column) {
                    let Formula::Convert(column) = formula else { return None };
                    let (from, to) = (&self.plan.types[column], &self.plan.types[name]);
                    let is_integer =
                        |ty: &Type| ty.data.is_integer() && ty.data != DataType::UInt64;
                    let is_same = from.data == to.data
                        && (from.class == to.class || !from.data.is_floating());
                    if !(is_same || (is_integer(from) && is_integer(to))) {
                        return None;
                    }
                    key.column.clone_from(column);
                }
            }
            _ => {}
        }
        Some(key)
    }

    /// The node's rows, stably sorted by at least the first key, if that needs no sort of its
    /// own. The need includes the keys.
    pub fn ranged(
        &mut self,
        node: &Node,
        need: &Need,
        wanted: &WantedOrder,
    ) -> Result<Option<RangedStage>> {
        if let Some((stage, key)) = self.stand_in(node, need) {
            return Ok((key == wanted.keys[0]).then_some(RangedStage {
                stage,
                sorted: 1,
                in_input_order: false,
            }));
        }
        let node = bypassed(node, need);
        if let Some(RowWork { work, input, need: inner }) = self.row_work(node, need) {
            let keys: Vec<_> =
                wanted.keys.iter().map_while(|key| self.key_below(&work, key)).collect();
            let Some(wanted) = wanted.through(&keys) else { return Ok(None) };
            let Some(rows) = self.ranged(input, &inner, &wanted)? else { return Ok(None) };
            return Ok(Some(RangedStage {
                stage: self.stage(work, [rows.stage], &need.columns),
                ..rows
            }));
        }
        let shared = |keys: &[Key]| wanted.keys_shared_with(keys);
        let in_own_order =
            |stage, keys| Some(RangedStage { stage, sorted: shared(keys), in_input_order: true });
        Ok(match &node.op {
            Op::Scan(scan) => self.scan_sorted(scan, need, wanted),
            Op::Sort { input, keys, is_total } => {
                // A stable sort of sorted rows is one sort, by the new keys and then the old.
                let leads = shared(keys) > 0;
                let all = if leads { keys.clone() } else { [wanted.keys, keys].concat() };
                let stage = self.sort(input, &need.in_order(!is_total), &all, None)?;
                Some(RangedStage { stage, sorted: shared(&all), in_input_order: leads })
            }
            Op::Window { over, .. } if shared(over.group_keys()) > 0 => {
                in_own_order(self.window(node, need)?, &over.keys)
            }
            Op::Summarise { over, .. } if shared(over.group_keys()) > 0 => {
                in_own_order(self.summary(node, need, true)?, over.group_keys())
            }
            Op::Wider { over, .. } if shared(&over.keys) > 0 => {
                in_own_order(self.wider(node, need)?, &over.keys)
            }
            Op::Join(join) => self.join_ranged(join, need, wanted, node.id)?,
            Op::Walk(walk) => self.walk_ranged(walk, need, wanted)?,
            Op::Shared(table) => self.shared_ranged(table, need, wanted)?,
            Op::Union(union) => self.union_ranged(union, need, wanted)?,
            _ => None,
        })
    }

    fn scan_sorted(
        &mut self,
        scan: &Scan,
        need: &Need,
        wanted: &WantedOrder,
    ) -> Option<RangedStage> {
        let key = &wanted.keys[0];
        if key.column == scan.number {
            return None;
        }
        let arrangement = self.facts.arrangement(key).unwrap_or_else(|| {
            let (scan, columns, key) = (scan.clone(), need.columns.clone(), key.clone());
            self.questions.push(Question { scan, columns, key });
            Arrangement::Runs { count: 1, has_long_keys: false, keys_repeat: false, extent: None }
        });
        let Arrangement::Runs { count: runs, has_long_keys, .. } = arrangement else { return None };
        // Short keys are quicker to sort within once, after a merge by the first column alone.
        let columns = if runs > 1 && has_long_keys { wanted.keys.len() } else { 1 };
        let each_run = self.each_run(&wanted.through(&wanted.keys[..columns])?);
        let sorted = each_run.keys.len();
        let work = Work::ScanSorted {
            scan: scan.clone(),
            runs,
            has_long_keys,
            each_run,
            gathers_keys: false,
            steps_on_runs: 0,
        };
        Some(RangedStage {
            stage: self.stage(work, [], &need.columns),
            sorted,
            in_input_order: runs < 2,
        })
    }

    /// As [`Self::ranged`], unless that has failed before.
    pub fn presorted(
        &mut self,
        node: &Node,
        need: &Need,
        wanted: &WantedOrder,
    ) -> Result<Option<RangedStage>> {
        let has_failed = self.facts.rules_out(wanted.step, Assumption::KeysInOrder);
        if wanted.keys.is_empty() || has_failed || self.facts.always_sorts {
            return Ok(None);
        }
        self.ranged(node, need, wanted)
    }

    pub fn bucket(&mut self, rows: Stage, keys: &[Key], reason: SortReason) -> Stage {
        self.wrap(Work::Sort { keys: keys.to_vec(), reason, last_round: false }, rows)
    }

    /// Parts that are each in the order wanted, and hold whole groups. It takes one process.
    pub fn in_shares(&mut self, node: &Node, rows: Stage, wanted: &WantedOrder) -> (Stage, Check) {
        let (check, most_rows) = (self.check(wanted, wanted.keys.len()), node.source_rows());
        (self.wrap(Work::SortInShares { check: check.clone(), most_rows }, rows), check)
    }

    /// Has the sort below a node's `rows` deal them into shares instead, if every step since then
    /// takes whole keys. Those steps all use the same shares, and give their rows in no order.
    pub fn deal_instead(&self, node: &Node, rows: &mut Stage) -> bool {
        if self.facts.always_sorts || self.facts.has_workers || self.may_stop_early {
            return false;
        }
        let (mut stage, mut checks) = (rows, Vec::new());
        loop {
            match &stage.work {
                Work::Window { check, .. } | Work::Summary { check, .. } => {
                    checks.push(check.clone());
                }
                _ if stage.takes_batches_alone() => {}
                _ => break,
            }
            stage = &mut stage.inputs[0];
        }
        let Work::Sort { keys, reason: SortReason::Unsorted, .. } = &stage.work else {
            return false;
        };
        let wanted = WantedOrder::of(node, keys, 0);
        let groups = checks.iter().map(|it| wanted.keys_shared_with(&it.keys[..it.groups])).min();
        // These leave few rows to sort.
        let is_reduced =
            matches!(stage.inputs[0].work, Work::PartialSummary(..) | Work::Top { .. });
        let Some(groups) = groups.filter(|&groups| groups > 0 && !is_reduced) else { return false };
        let check = self.check(&WantedOrder { groups, ..wanted }, keys.len());
        stage.work = Work::SortInShares { check, most_rows: node.source_rows() };
        true
    }

    /// Sorts rows that aren't in the order wanted.
    pub fn bucketed(&mut self, rows: Stage, wanted: &WantedOrder) -> RangedStage {
        let reason = if self.facts.rules_out(wanted.step, Assumption::KeysInOrder) {
            SortReason::OutOfOrder
        } else if self.facts.arrangement(&wanted.keys[0]) == Some(Arrangement::Unindexed) {
            SortReason::Unindexed
        } else {
            SortReason::Unsorted
        };
        let stage = self.bucket(rows, wanted.keys, reason);
        RangedStage { stage, sorted: wanted.keys.len(), in_input_order: false }
    }

    /// The node's rows in key order, by the cheapest means. The need includes the keys. With a
    /// `limit`, only that many rows at the start of each group, and any that tie with them, need
    /// be there.
    pub fn sorted(
        &mut self,
        node: &Node,
        need: &Need,
        wanted: &WantedOrder,
        limit: Option<usize>,
    ) -> Result<RangedStage> {
        // A pass that makes nothing that is needed would only start on this very sort.
        if let Op::Window { input, over, items, .. } = &bypassed(node, need).op
            && over.keys.len() == over.groups
            && wanted.keys.starts_with(&over.keys)
            && !items.iter().any(|(name, _)| need.has(name))
        {
            return self.sorted(input, need, wanted, limit);
        }
        if let Some(mut rows) = self.presorted(node, need, wanted)? {
            // A few rows of each key are quicker to pick from sorted runs than from their merge.
            let few = limit.filter(|&n| n <= FEW_ROWS);
            if wanted.groups > 0
                && wanted.keys.len() > wanted.groups
                && few.is_some()
                && rows.stage.gather_keys()
            {
                rows.stage = self.top(rows.stage, wanted.keys.split_at(wanted.groups), few, true);
            }
            return Ok(rows);
        }
        if wanted.keys.is_empty() {
            let rows = self.serial(node, need, usize::MAX)?;
            let stage = self.wrap(Work::OneRange, rows);
            return Ok(RangedStage { stage, sorted: 0, in_input_order: true });
        }
        let rows = self.flow(node, need)?;
        let rows = self.top(rows, wanted.keys.split_at(wanted.groups), limit, false);
        Ok(self.bucketed(rows, wanted))
    }

    fn top(
        &mut self,
        mut rows: Stage,
        (groups, order): (&[Key], &[Key]),
        limit: Option<usize>,
        has_whole_keys: bool,
    ) -> Stage {
        let Some((n, by)) = limit.zip(order.first()).filter(|_| !self.facts.always_sorts) else {
            return rows;
        };
        if !groups.is_empty() {
            rows = self.count_missing(rows, groups);
        } else if let Some(scan) =
            plain_scan(&mut rows).filter(|it| it.columns.contains(&by.column))
        {
            scan.leading = Some((by.clone(), n));
        }
        self.wrap(Work::Top { groups: groups.to_vec(), by: by.clone(), n, has_whole_keys }, rows)
    }

    /// The needed columns of a node, sorted by these keys. The first `limit` rows may be all that
    /// is read, and finding those is quicker than merging even sorted files.
    pub fn sort(
        &mut self,
        node: &Node,
        need: &Need,
        keys: &[Key],
        limit: Option<usize>,
    ) -> Result<Stage> {
        // The keys of a table with one row have all been dropped.
        if keys.is_empty() {
            return self.flow(node, need);
        }
        let (inner, wanted) = (need.with_keys(keys), WantedOrder::of(node, keys, 1));
        let rows = if limit.is_some() {
            let rows = self.flow(node, &inner)?;
            let rows = self.top(rows, (&[], keys), limit, false);
            self.bucketed(rows, &wanted)
        } else {
            self.sorted(node, &inner, &wanted, None)?
        };
        // A sort has no claim to check, but an earlier step's may be by only the first keys.
        if matches!(rows.stage.work, Work::Sort { .. }) && rows.sorted == keys.len() {
            return Ok(self.select(rows.stage, &need.columns));
        }
        let work = Work::InOrder(self.check(&wanted, rows.sorted));
        Ok(self.stage(work, [rows.stage], &need.columns))
    }
}
