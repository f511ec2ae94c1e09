//! Planning a node as parts in its own order, and the steps that work on each row alone.

use std::collections::{HashMap, HashSet};

use super::codes::CodePlanner;
use super::facts::{Facts, Question};
use super::need::Need;
use super::ordering::WantedOrder;
use super::shared::KeptTables;
use super::stage::{SortReason, Stage, Work};
use crate::base::Result;
use crate::plan::{Formula, Key, Node, Op, Plan, WalkWork};

/// Beyond this many rows, keeping the best so far is no quicker than sorting them all.
pub(super) const MOST_TOP_ROWS: usize = 1 << 17;

/// The stages that run a plan. They are not to be run until there are no questions left: until a
/// source has been looked at, it is taken to be sorted.
pub fn plan_stages(plan: &Plan, facts: &Facts) -> Result<(Stage, Vec<Question>)> {
    let planned = |alone| -> Result<_> {
        let mut planner = Planner {
            plan,
            facts,
            questions: Vec::new(),
            stages: 0,
            kept_tables: KeptTables::default(),
            limits: HashMap::new(),
            stand_ins: HashMap::new(),
            may_stop_early: false,
        };
        planner.kept_tables.alone = alone;
        let rows = planner.flow(&plan.root, &Need::nothing(true).with(&plan.columns))?;
        let rows = planner.select(rows, &plan.columns);
        let (mut inputs, alone) = planner.kept_for(&rows)?;
        inputs.insert(0, rows);
        Ok(((planner.stage(Work::Result, inputs, &plan.columns), planner.questions), alone))
    };
    // Only once the stages are known is it clear that a shared table has one reader.
    let (stages, alone) = planned(HashSet::new())?;
    let (mut root, questions) = if alone.is_empty() { stages } else { planned(alone)?.0 };
    if !facts.always_sorts {
        let wanted = plan.columns.iter().filter(|_| facts.result_takes_codes).cloned();
        CodePlanner(&plan.types).plan(&mut root, wanted.collect());
    }
    Ok((root, questions))
}

pub(super) struct Planner<'a> {
    pub plan: &'a Plan,
    pub facts: &'a Facts,
    pub questions: Vec<Question>,
    stages: usize,
    pub kept_tables: KeptTables,
    /// For a sort, how many of its first rows the step above it keeps.
    pub limits: HashMap<usize, usize>,
    /// See [`Self::stand_in`].
    pub stand_ins: HashMap<usize, (Stage, Key)>,
    /// Whether a step above may read only the first rows.
    pub may_stop_early: bool,
}

/// The work of steps that take each row alone, and what it needs of the node below them.
pub(super) struct RowWork<'n> {
    pub work: Work,
    pub input: &'n Node,
    pub need: Need,
}

/// The node, or the first below it that does something which is needed.
pub fn bypassed<'n>(mut node: &'n Node, need: &Need) -> &'n Node {
    loop {
        node = match &node.op {
            Op::Derive { input, name, .. } | Op::Number { input, name, .. } if !need.has(name) => {
                input
            }
            Op::Attach { input, columns, .. } if !columns.iter().any(|it| need.has(it)) => input,
            Op::Join(join)
                if join.is_look_up && !need.columns.iter().any(|it| join.is_of_right(it)) =>
            {
                &join.left
            }
            Op::Walk(walk)
                if matches!(walk.work, WalkWork::Summaries(_))
                    && !(need.order && walk.restored.is_empty())
                    && !need.columns.iter().any(|it| walk.makes(it)) =>
            {
                &walk.inputs[0]
            }
            Op::Sort { input, .. } if !need.order => input,
            Op::Window { input, items, over, .. }
                if (!need.order || over.keys.is_empty())
                    && !items.iter().any(|(name, _)| need.has(name)) =>
            {
                input
            }
            _ => return node,
        };
    }
}

/// The columns that are derived at and directly below a node, the last first.
fn derived(mut node: &Node) -> (Vec<(&String, &Formula)>, &Node) {
    let mut made = Vec::new();
    while let Op::Derive { input, name, formula } = &node.op {
        made.push((name, formula));
        node = input;
    }
    (made, node)
}

impl Planner<'_> {
    pub fn next_id(&mut self) -> usize {
        self.stages += 1;
        self.stages
    }

    pub fn stage(
        &mut self,
        work: Work,
        inputs: impl Into<Vec<Stage>>,
        columns: &[String],
    ) -> Stage {
        Stage::new(self.next_id(), work, inputs.into(), columns.to_vec())
    }

    /// A stage that gives the same columns as its input.
    pub fn wrap(&mut self, work: Work, input: Stage) -> Stage {
        let columns = input.columns.clone();
        self.stage(work, [input], &columns)
    }

    pub fn select(&mut self, input: Stage, columns: &[String]) -> Stage {
        if input.columns == columns { input } else { self.stage(Work::Select, [input], columns) }
    }

    /// Keeps up to `most` rows of each part, once a cluster's workers, if any, have made them.
    pub fn keep(&mut self, input: Stage, most: usize) -> Stage {
        self.wrap(Work::Keep { most, on_workers: self.facts.has_workers }, input)
    }

    /// A node's parts, for one thread to read up to `most` rows of. Workers do the work first.
    pub fn serial(&mut self, node: &Node, need: &Need, most: usize) -> Result<Stage> {
        let rows = self.flow(node, need)?;
        Ok(if self.facts.has_workers && !node.is_row_wise() { self.keep(rows, most) } else { rows })
    }

    /// `None` if the node is not row-wise.
    pub fn row_work<'n>(&self, node: &'n Node, need: &Need) -> Option<RowWork<'n>> {
        Some(match &node.op {
            Op::Derive { .. } => {
                let (made, input) = derived(node);
                let (formulas, need) = need.trace(made.into_iter(), Formula::columns);
                RowWork { work: Work::Compute(formulas), input, need }
            }
            Op::Filter { input, exprs } => {
                RowWork { work: Work::Filter(exprs.clone()), input, need: need.with_exprs(exprs) }
            }
            Op::Repeat { input, repeat } => {
                let wanted: HashSet<_> = need.columns.iter().collect();
                let repeat = repeat.making_only(|column| wanted.contains(column));
                let need = need.without(repeat.makes()).with(repeat.reads());
                RowWork { work: Work::Repeat(repeat), input, need }
            }
            _ => return None,
        })
    }

    /// The needed columns of a node, in its own order if that is needed.
    pub fn flow(&mut self, node: &Node, need: &Need) -> Result<Stage> {
        if let Some((states, _)) = self.stand_in(node, need) {
            return Ok(states);
        }
        let node = bypassed(node, need);
        if let Some(rows) = self.without_sorting(node, need)? {
            return Ok(rows);
        }
        if let Some(RowWork { work, input, need: inner }) = self.row_work(node, need) {
            let input = self.flow(input, &inner)?;
            return Ok(self.stage(work, [input], &need.columns));
        }
        let mut rows = match &node.op {
            Op::Scan(scan) => self.stage(Work::Scan(scan.clone()), [], &need.columns),
            Op::Sort { input, keys, is_total } => {
                let limit = self.limits.get(&node.id).copied();
                self.sort(input, &need.in_order(!is_total), keys, limit)?
            }
            Op::Window { .. } => self.window(node, need)?,
            Op::Summarise { .. } => self.summary(node, need, need.order)?,
            Op::Wider { .. } => self.wider(node, need)?,
            Op::Join(join) => self.join(join, need, node.id)?,
            Op::Walk(walk) => self.walk(walk, need)?,
            Op::Union(union) => self.union(union, need)?,
            Op::Number { input, name, detour, is_dense } => {
                self.number(input, (name, *is_dense), detour.as_ref(), need)?
            }
            Op::Attach { input, side, number, columns } => {
                self.attach([input, side], number, columns, need)?
            }
            Op::Shared(shared) => self.shared(shared, need)?,
            Op::Head { input, n } => self.head(input, *n, need)?,
            Op::Derive { .. } | Op::Filter { .. } | Op::Repeat { .. } => {
                unreachable!("a row-wise step was passed over")
            }
        };
        if !need.order && matches!(node.op, Op::Window { .. } | Op::Summarise { .. }) {
            self.deal_instead(node, &mut rows);
        }
        Ok(rows)
    }

    /// A pivot's result, by ranges of its first key.
    pub fn wider(&mut self, node: &Node, need: &Need) -> Result<Stage> {
        let Op::Wider { input, over, wider } = &node.op else { unreachable!("not a pivot") };
        let wider = wider.giving_only(&need.columns.iter().collect());
        let inner = Need::nothing(false).with_keys(&over.keys).with(wider.reads());
        let wanted = WantedOrder::of(input, &over.keys, over.groups);
        let rows = self.sorted(input, &inner, &wanted, None)?;
        let work = Work::Wider { check: self.check(&wanted, rows.sorted), wider };
        Ok(self.stage(work, [rows.stage], &need.columns))
    }

    fn head(&mut self, input: &Node, n: usize, need: &Need) -> Result<Stage> {
        if n <= MOST_TOP_ROWS {
            let below = derived(input).1;
            self.limits.extend(matches!(below.op, Op::Sort { .. }).then_some((below.id, n)));
        }
        let above = std::mem::replace(&mut self.may_stop_early, true);
        let mut rows = self.serial(input, &need.in_order(true), n)?;
        self.may_stop_early = above;
        // The very last row may belong first, so an order is checked to the end.
        if rows.may_fail() && n > 0 {
            rows = self.keep(rows, n);
        }
        Ok(self.wrap(Work::Head(n), rows))
    }

    fn number(
        &mut self,
        input: &Node,
        (name, is_dense): (&String, bool),
        detour: Option<&(Vec<Key>, Vec<Key>)>,
        need: &Need,
    ) -> Result<Stage> {
        let work = Work::Number { name: name.clone(), is_dense };
        let Some((there, back)) = detour else {
            let rows = self.flow(input, &need.without([name]).in_order(true))?;
            return Ok(self.stage(work, [rows], &need.columns));
        };
        let numbered = need.with_keys(if need.order { back } else { &[] });
        let rows = self.sort(input, &numbered.without([name]).in_order(false), there, None)?;
        let mut rows = self.stage(work, [rows], &numbered.columns);
        if need.order {
            rows = self.bucket(rows, back, SortReason::Unsorted);
        }
        Ok(self.select(rows, &need.columns))
    }

    fn attach(
        &mut self,
        [input, side]: [&Node; 2],
        number: &Key,
        columns: &[String],
        need: &Need,
    ) -> Result<Stage> {
        let added: Vec<_> = columns.iter().filter(|column| need.has(column)).collect();
        let keys = std::slice::from_ref(number);
        let found = self.flow(side, &Need::nothing(false).with_keys(keys).with(added.clone()))?;
        let found = self.bucket(found, keys, SortReason::Attaching);
        let rows = self.flow(input, &need.with_keys(keys).without(added).in_order(true))?;
        Ok(self.stage(Work::Attach, [rows, found], &need.columns))
    }
}
