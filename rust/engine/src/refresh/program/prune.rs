//! Dropping the columns that the result doesn't need, so that no stage saves or hands them on.

use std::collections::BTreeSet;

use super::columns::{AddSteps, Catalogue, names_of};
use super::{Origin, Program, StageFeed, StageWork};
use crate::base::Result;
use crate::plan::{JoinStep, Step};

/// The columns that something later reads.
pub type Live = BTreeSet<String>;

/// The steps that make what is `live`, which becomes what they read.
pub fn prune(steps: Vec<Step>, live: &mut Live) -> Vec<Step> {
    let mut kept = Vec::new();
    for mut step in steps.into_iter().rev() {
        let mut before = Vec::new();
        match &mut step {
            Step::Derive { name, .. } | Step::Number { name } if !live.contains(name) => continue,
            Step::Derive { name, expr, like } => {
                live.remove(name);
                expr.columns(live);
                live.extend(like.clone());
            }
            Step::Number { name } => _ = live.remove(name),
            Step::Filter { expr } => expr.columns(live),
            Step::Sort { by } => live.extend(by.iter().map(|it| it.name.clone())),
            Step::Repeat(repeat) => {
                *repeat = repeat.making_only(|column| live.contains(column));
                repeat.makes().into_iter().for_each(|column| _ = live.remove(column));
                live.extend(repeat.reads().into_iter().cloned());
            }
            Step::Join(join) => {
                prune_join(join, live);
                before.select(live.iter().cloned().collect());
            }
            _ => unreachable!("a feed has no other steps"),
        }
        kept.push(step);
        kept.extend(before);
    }
    kept.reverse();
    kept
}

/// The same for a join, whose `names` are until then only those of the columns that it adds.
pub fn prune_join(join: &mut JoinStep, live: &mut Live) {
    let added = join.names.iter().cloned().zip(join.right_columns.iter().cloned());
    (join.names, join.right_columns) = added.filter(|it| live.remove(&it.0)).unzip();
    live.extend(join.compared().0);
    join.names.splice(..0, live.iter().cloned());
}

impl Program {
    /// Settles every stage's columns. `result` are those of the last of `self.stages`, and
    /// `sources` the program's names for each input's.
    pub(super) fn prune(
        &mut self,
        result: &[String],
        sources: &[Vec<String>],
        catalogue: &mut Catalogue,
    ) -> Result<()> {
        let mut wanted = vec![Vec::new(); self.stages.len()];
        wanted[self.stages.len() - 1] = result.to_vec();
        for at in (0..self.stages.len()).rev() {
            let stage = &mut self.stages[at];
            let mut live: Live = wanted[at].iter().cloned().collect();
            stage.output = catalogue.schema(&wanted[at]);
            stage.after = prune(std::mem::take(&mut stage.after), &mut live);
            stage.made = catalogue.schema(&live);
            let mut feeds = Vec::new();
            match &mut stage.work {
                StageWork::Plain | StageWork::Store => {}
                StageWork::Pass(pass) => pass.prune(&mut live, catalogue)?,
                StageWork::Summary(summary) => {
                    summary.prune(&mut live, &stage.periods, catalogue)?
                }
                StageWork::AsOf(join) => {
                    let right = join.prune(&mut live, catalogue);
                    feeds.push((&mut join.right, right));
                }
            }
            feeds.push((&mut stage.feed, live));
            for (feed, mut live) in feeds {
                feed.prune(&mut live);
                match feed.origin {
                    Origin::Stage(from) => wanted[from] = live.into_iter().collect(),
                    Origin::Input(from) => {
                        let pairs =
                            sources[from].iter().cloned().zip(names_of(self.inputs[from].schema()));
                        let (names, from) = pairs.filter(|(name, _)| live.contains(name)).unzip();
                        feed.steps.insert(0, Step::Select { names, from });
                    }
                }
            }
        }
        Ok(())
    }
}

impl StageFeed {
    /// Its `steps` and its `ordering` each end by naming their columns.
    fn prune(&mut self, live: &mut Live) {
        for steps in [&mut self.ordering, &mut self.steps] {
            let given = live.iter().cloned().collect();
            *steps = prune(std::mem::take(steps), live);
            steps.select(given);
        }
    }
}
