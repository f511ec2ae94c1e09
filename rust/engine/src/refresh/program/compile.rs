//! Following a plan down its first inputs, and making a stage of each node that works by key. A
//! node that isn't known here, or that can't go on from saved state, is declined.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::orders::BY_POSITION;
use super::steps::{AddSteps, step_of};
use super::{Origin, Program, RefreshStage, StageFeed, StageWork, decline};
use crate::base::Result;
use crate::operate::Call;
use crate::physical::{Need, bypassed};
use crate::plan::{Key, Node, Op, Over, Plan, PlanPart, Query, Scan, Source, Step, columns_of};
use crate::types::{Column, Schema, Type};

/// A program in the making.
#[derive(Clone)]
pub struct Compiler<'a> {
    pub plan: &'a Plan,
    query: Arc<Query>,
    /// Those of the plan's columns, and of a few more.
    pub types: HashMap<String, Type>,
    /// The sources below the node that is to go on from saved state.
    sources: Vec<&'a Source>,
    pub program: Program,
    skipped: Vec<usize>,
    /// The columns that are read as they are stored, and not worked out.
    pub stored: HashSet<String>,
}

/// A node whose rows grow.
#[derive(Clone)]
pub struct GrowingNode {
    /// It, and the node below it whose rows `origin` gives.
    pub top: usize,
    pub bottom: usize,
    pub origin: Origin,
    /// The orders in which passes have seen that each key's new rows follow its old ones, each
    /// with how many of its columns make the key.
    pub checked: Vec<(Vec<Key>, usize)>,
    pub is_summarised: bool,
}

/// Whether a summary is that of `distinct()`, which gives each key's first row.
pub fn is_distinct(node: &Node) -> bool {
    matches!(&node.op, Op::Summarise { calls, as_asked, .. } if calls.len() > as_asked.len())
}

impl<'a> Compiler<'a> {
    /// For following `node`.
    pub fn new(plan: &'a Plan, node: &'a Node) -> Self {
        let (query, types, sources) =
            (plan.query.clone().into(), plan.types.clone(), node.sources());
        let (mut program, skipped, stored) = <(Program, _, _)>::default();
        program.sources = sources.iter().copied().cloned().collect();
        Self { plan, query, types, sources, program, skipped, stored }
    }

    pub fn schema<'n>(&self, names: impl IntoIterator<Item = &'n String>) -> Schema {
        names.into_iter().map(|name| Column::new(name, self.types[name].clone())).collect()
    }

    pub fn types_of(&self, call: &Call) -> Vec<Type> {
        call.columns().map(|name| self.types[name].clone()).collect()
    }

    /// Declines if any of these columns, whose values are read, is a position.
    pub fn check_values<'n>(&self, read: impl IntoIterator<Item = &'n String>) -> Result<()> {
        let has_position = read.into_iter().any(|it| self.plan.positions.contains(it));
        if has_position { Err(decline(BY_POSITION)) } else { Ok(()) }
    }

    /// Adds the stages that give what is needed of a node's new rows.
    pub fn follow(&mut self, mut node: &Node, need: &Need) -> Result<GrowingNode> {
        let needed = bypassed(node, need).id;
        while node.id != needed {
            self.skipped.push(node.id);
            node = node.inputs()[0];
        }
        let (mut read, mut steps) = (Vec::new(), Vec::new());
        let inner = match &node.op {
            Op::Scan(scan) => return self.open(node.id, scan),
            Op::Join(join) => return self.join(node.id, join, need),
            Op::Window { over, .. } => return self.window(node, over, need),
            Op::Summarise { .. } if is_distinct(node) => return self.distinct(node, need),
            Op::Summarise { .. } => return self.summary(node, need, None),
            Op::Derive { name, formula, .. } => {
                read.extend(formula.columns());
                steps.push(step_of(name, formula, &self.types[name]));
                need.without([name])
            }
            Op::Filter { exprs, .. } => {
                read.extend(exprs.iter().flat_map(columns_of));
                exprs.iter().for_each(|expr| steps.keep_where(expr.clone()));
                need.clone()
            }
            Op::Repeat { repeat, .. } => {
                let repeat = repeat.making_only(|column| need.has(column));
                read.extend(repeat.reads().into_iter().cloned());
                need.without(repeat.makes())
            }
            Op::Sort { keys, is_total, .. } => need.with_keys(keys).in_order(!is_total),
            Op::Number { name, detour, .. } => {
                let (there, back) = detour.clone().unwrap_or_default();
                need.without([name]).with_keys(&there).with_keys(&back)
            }
            Op::Head { .. } => return Err(decline("it takes the first rows of a whole table")),
            Op::Union(_) => return Err(decline("it puts one table after another")),
            _ => return Err(decline("one of its steps needs all the rows")),
        };
        self.check_values(&read)?;
        let mut table = self.follow(node.inputs()[0], &inner.with(&read))?;
        if !steps.is_empty() && self.add_after(&table, steps, need) {
            table.bottom = node.id;
        }
        Ok(GrowingNode { top: node.id, ..table })
    }

    /// If a table is a stage's output, adds row-wise steps to that stage, which spares writing the
    /// rows that they drop.
    pub fn add_after(&mut self, table: &GrowingNode, steps: Vec<Step>, need: &Need) -> bool {
        let (Origin::Stage(at), true) = (table.origin, table.top == table.bottom) else {
            return false;
        };
        self.program.stages[at].after.extend(steps);
        self.program.stages[at].output = self.schema(&need.columns);
        true
    }

    fn open(&mut self, id: usize, scan: &Scan) -> Result<GrowingNode> {
        let (source, own) = (&scan.source, scan.source.schema().iter().zip(&scan.columns));
        let place = self.sources.iter().position(|it| std::ptr::eq(*it, source));
        let Some(place) = place.filter(|_| !source.files().is_empty()) else {
            return Err(decline("its rows are in memory, and not in files"));
        };
        let partitions: HashSet<_> =
            source.files().iter().flat_map(|file| &file.hive).map(|it| &it.name).collect();
        for (Column { name, .. }, own) in own {
            if source.snapshot().is_some_and(|it| it.by.contains(name)) && self.has_level_order(own)
            {
                return Err(decline("it reads a table that is clustered by a factor"));
            }
            self.stored.extend((!partitions.contains(name)).then(|| own.clone()));
        }
        let origin = Origin::Input(self.program.inputs.len());
        self.program.inputs.push(place);
        Ok(GrowingNode { top: id, bottom: id, origin, checked: vec![], is_summarised: false })
    }

    /// What is needed of a table's new rows.
    pub fn feed(&self, table: &GrowingNode, need: &Need) -> Result<StageFeed> {
        if matches!(table.origin, Origin::Stage(at) if self.program.stages[at].output.is_empty()) {
            return Err(decline("a step uses no column of the rows before it"));
        }
        let part = PlanPart {
            query: self.query.clone(),
            top: table.top,
            bottom: table.bottom,
            skipped: self.skipped.clone(),
            in_any_order: false,
            filter: None,
            columns: need.columns.clone(),
        };
        let mut feed = StageFeed { part: Some(part), ..StageFeed::new(table.origin, Vec::new()) };
        let positions = need.columns.iter().filter(|it| self.plan.positions.contains(*it));
        (feed.columns, feed.positions) = (self.schema(&need.columns), positions.cloned().collect());
        Ok(feed)
    }

    /// Adds the stage that makes the node `id` from a table.
    pub fn add_stage(&mut self, id: usize, table: GrowingNode, stage: RefreshStage) -> GrowingNode {
        let origin = Origin::Stage(self.program.stages.len());
        self.program.stages.push(stage);
        GrowingNode { top: id, bottom: id, origin, ..table }
    }

    /// The keys that the user chose: a factor's may follow one of its level numbers.
    pub fn chosen_keys(&self, over: &Over) -> Vec<String> {
        let keys = over.group_keys();
        let is_level =
            |at: usize| keys.get(at + 1).is_some_and(|it| self.has_level_order(&it.column));
        let chosen = (0..keys.len()).filter(|&at| !is_level(at)).map(|at| &keys[at].column);
        Need::nothing(false).with(chosen).columns
    }

    /// Those that may be periods. Text that is stored in the files is taken for an identifier.
    pub fn periods(&self, over: &Over) -> Schema {
        let is_id =
            |key: &String| self.stored.contains(key) && self.types[key].data == Type::TEXT.data;
        self.schema(self.chosen_keys(over).iter().filter(|key| !is_id(key)))
    }

    pub fn stage(&self, feed: StageFeed, work: StageWork, made: &[String]) -> RefreshStage {
        RefreshStage::new(feed, work, self.schema(made))
    }
}
