//! How a program ends: by adding rows to the result, or by writing all of it from what it saved.

use super::compile::{Compiler, GrowingNode, is_distinct};
use super::orders::columns;
use super::{Origin, Program, RefreshStage, StageFeed, StageWork, decline};
use crate::base::Result;
use crate::physical::{Facts, Need, plan_stages};
use crate::plan::{Key, Node, Op, Plan, Source, Step};

impl Program {
    /// The stages of a divisible plan. An error says why it has none.
    pub fn compile(plan: &Plan) -> Result<Self> {
        if let Some(Step::Define { .. }) = plan.query.steps.first() {
            return Err(decline("it uses its tables many times over"));
        }
        let mut program = Compiler::new(plan, &plan.root).finish();
        // Whatever follows a summary can be run on all of it, which is saved.
        let (mut next, mut reread) = (Some(&plan.root), Vec::new());
        while let Some(node) = next.filter(|_| program.is_err()) {
            if matches!(node.op, Op::Summarise { .. }) && !is_distinct(node) {
                program = Compiler::new(plan, node).finish_after(node, &reread);
            }
            reread.extend(node.inputs().into_iter().skip(1).flat_map(Node::sources).cloned());
            next = match &node.op {
                Op::Shared(shared) => Some(&shared.table.node),
                _ => node.inputs().first().copied(),
            };
        }
        program
    }

    /// Finds the column by which a few keys can be run again. Every stage up to the first that
    /// saves all its rows must have it among its keys.
    fn allow_reruns(mut self, merged_by: &[String]) -> Self {
        let last = self.stages.iter().position(RefreshStage::gathers);
        let candidates = match last.map(|at| &self.stages[at].work) {
            Some(StageWork::Summary(summary)) => summary.rerun_keys.clone(),
            _ => merged_by.to_vec(),
        };
        let last = Origin::Stage(last.unwrap_or(self.stages.len() - 1));
        for key in candidates {
            let mut tried = self.clone();
            if tried.mark_reruns(last, &key) {
                self.rerun_by =
                    merged_by.iter().zip(&self.by).find(|it| *it.0 == key).map(|it| it.1.clone());
                return Self { stages: tried.stages, ..self };
            }
        }
        self
    }

    fn mark_reruns(&mut self, origin: Origin, key: &String) -> bool {
        let Origin::Stage(at) = origin else { return true };
        let stage = &mut self.stages[at];
        let (from, mut right) = (stage.feed.origin, None);
        let is_key = match &mut stage.work {
            StageWork::Plain | StageWork::Store => from != Origin::Input(0),
            StageWork::Pass(pass) => pass.over.keys.contains(key),
            StageWork::Summary(summary) => summary.over.keys.contains(key),
            StageWork::AsOf(work) => {
                let pair = work.join.keys.iter().find(|(left, _)| left == key);
                work.right.rerun_by = pair.map(|(_, right)| right.clone());
                right = work.right.rerun_by.clone().map(|key| (work.right.origin, key));
                right.is_some()
            }
        };
        stage.feed.rerun_by = Some(key.clone());
        is_key
            && self.mark_reruns(from, key)
            && right.is_none_or(|(from, key)| self.mark_reruns(from, &key))
    }
}

impl Compiler<'_> {
    /// The result's name for a key, if it shows it and a clustered table would sort it alike.
    fn clustered_name(&self, key: &Key) -> Option<String> {
        let at = self.plan.columns.iter().position(|it| *it == key.column)?;
        let is_alike = !key.descending && !key.nan_is_missing && !self.has_level_order(&key.column);
        is_alike.then(|| self.plan.schema[at].name.clone())
    }

    fn finish(mut self) -> Result<Program> {
        let (root, shown) = (&self.plan.root, &self.plan.columns);
        self.check_values(shown)?;
        let mut order = self.sorted_by(&[], root)?.0;
        let need = Need::nothing(true).with(shown).with_keys(&order);
        let table = self.follow(root, &need)?;
        if let Some((_, groups)) = table.checked.iter().rfind(|(checked, _)| *checked == order) {
            order.truncate(*groups);
        }
        let by: Option<Vec<_>> = order.iter().map(|key| self.clustered_name(key)).collect();
        if by.is_none() && !table.is_summarised {
            let need = Need::nothing(true).with(shown).with_keys(&order);
            let store = self.stage(self.feed(&table, &need)?, StageWork::Store, &need.columns);
            let stored = self.add_stage(root.id, table, store).origin;
            let sorted = StageFeed::new(stored, self.sort_steps(&order));
            self.program.stages.push(self.stage(sorted, StageWork::Plain, shown));
        } else if let (Origin::Stage(at), true) = (table.origin, table.top == table.bottom) {
            self.program.stages[at].output = self.schema(shown);
        } else {
            let feed = self.feed(&table, &Need::nothing(true).with(shown))?;
            self.program.stages.push(self.stage(feed, StageWork::Plain, shown));
        }
        Ok(self.settle(by, &columns(&order)))
    }

    /// Ends with a summary, on all of which the nodes above it are run. They also read `reread`.
    fn finish_after(mut self, summary: &Node, reread: &[Source]) -> Result<Program> {
        let (Op::Summarise { over, calls, .. }, plan) = (&summary.op, self.plan) else {
            unreachable!("not a summary")
        };
        let (positions, values): (Vec<_>, Vec<_>) =
            calls.iter().map(|it| &it.0).partition(|name| plan.positions.contains(*name));
        // Where groups first appeared is saved only if the whole query would work it out.
        let stages = plan_stages(plan, &Facts::default())?.0;
        let first_row = positions.into_iter().find(|name| stages.makes(name));
        let need = Need::nothing(true).with_keys(over.group_keys()).with(values).with(first_row);
        let table = GrowingNode { top: plan.root.id, ..self.summary(summary, &need, first_row)? };
        let feed = self.feed(&table, &Need::nothing(true).with(&plan.columns))?;
        self.program.stages.push(self.stage(feed, StageWork::Plain, &plan.columns));
        self.program.sources.extend_from_slice(reread);
        self.program.reread = reread.len();
        Ok(self.settle(None, &[]))
    }

    /// With no columns to merge instalments `by`, the result is made from all that was gathered.
    fn settle(mut self, by: Option<Vec<String>>, merged_by: &[String]) -> Program {
        let last = self.program.stages.iter_mut().rfind(|stage| stage.gathers());
        last.into_iter().for_each(|stage| stage.emits_all = by.is_none());
        Program { by: by.unwrap_or_default(), ..self.program }.allow_reruns(merged_by)
    }
}
