//! Planning tables that are read more than once.
//!
//! Such a table is run again for each reader if it streams, since that takes no memory and no disk.
//! If it sorts or summarises, it is made once and kept, with the columns that any reader needs. The
//! stages that keep are inputs of the root, and each reader is a leaf that names one.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::need::Need;
use super::ordering::{RangedStage, WantedOrder};
use super::planner::Planner;
use super::stage::{KeptRead, Stage, Work};
use crate::base::Result;
use crate::plan::{Key, Shared, SharedTable};

/// What the planner knows of the tables that may be kept.
#[derive(Default)]
pub(super) struct KeptTables {
    /// The shared tables that have only one reader after all.
    pub alone: HashSet<usize>,
    /// The stage that would keep each shared table.
    stages: HashMap<usize, usize>,
    tables: HashMap<usize, Arc<SharedTable>>,
    /// Stages that keep, and need no more planning.
    planned: HashMap<usize, Stage>,
    /// By shared table, what its readers need and how many they are.
    wanted: BTreeMap<usize, (Need, usize)>,
}

impl KeptTables {
    /// Notes what a stage reads, and moves any stage that is planned already to `kept`.
    fn note_readers(&mut self, stage: &Stage, kept: &mut Vec<Stage>) {
        stage.inputs.iter().for_each(|input| self.note_readers(input, kept));
        let Work::Kept(read) = &stage.work else { return };
        if let Some(planned) = self.planned.remove(&read.stage) {
            self.note_readers(&planned, kept);
            kept.push(planned);
        } else if let Some(table) = self.tables.get(&read.stage) {
            let (need, readers) = self.wanted.entry(table.id).or_insert((Need::nothing(false), 0));
            *need = need.with(&stage.columns).in_order(need.order || read.in_order);
            *readers += 1;
        }
    }
}

/// A need in the table's own names.
fn need_within(shared: &Shared, need: &Need) -> Need {
    Need::nothing(need.order).with(need.columns.iter().map(|column| &shared.columns[column]))
}

impl Planner<'_> {
    /// The stages that keep rows for `result`, and the shared tables among them with one reader.
    pub fn kept_for(&mut self, result: &Stage) -> Result<(Vec<Stage>, HashSet<usize>)> {
        let (mut kept, mut alone) = (Vec::new(), HashSet::new());
        self.kept_tables.note_readers(result, &mut kept);
        while let Some((id, (need, readers))) = self.kept_tables.wanted.pop_last() {
            let stage = self.kept_tables.stages[&id];
            let rows = self.flow(&self.kept_tables.tables[&stage].clone().node, &need)?;
            self.kept_tables.note_readers(&rows, &mut kept);
            kept.push(Stage { id: stage, ..self.keep(rows, usize::MAX) });
            alone.extend((readers == 1).then_some(id));
        }
        Ok((kept, alone))
    }

    /// Keeps these rows, and gives two readers of them.
    pub fn read_twice(&mut self, rows: Stage, on_workers: bool) -> [Stage; 2] {
        let kept = self.wrap(Work::Keep { most: usize::MAX, on_workers }, rows);
        let read = KeptRead { stage: kept.id, on_workers, in_order: true, sorted_by: None };
        let readers = [(); 2].map(|()| self.stage(Work::Kept(read.clone()), [], &kept.columns));
        self.kept_tables.planned.insert(kept.id, kept);
        readers
    }

    fn read_kept(&mut self, shared: &Shared, need: &Need, sorted_by: Option<Key>) -> Stage {
        let next = self.next_id();
        let stage = *self.kept_tables.stages.entry(shared.table.id).or_insert(next);
        self.kept_tables.tables.insert(stage, shared.table.clone());
        let (on_workers, in_order) = (self.facts.has_workers, need.order || sorted_by.is_some());
        let read = KeptRead { stage, on_workers, in_order, sorted_by };
        self.stage(Work::Kept(read), [], &need.columns)
    }

    fn renamed(&mut self, rows: Stage, shared: &Shared, need: &Need) -> Stage {
        let from = need.columns.iter().map(|column| Some(shared.columns[column].clone())).collect();
        self.stage(Work::Rename { from, input: 0 }, [rows], &need.columns)
    }

    fn is_alone(&self, table: &SharedTable) -> bool {
        self.kept_tables.alone.contains(&table.id)
    }

    /// The needed columns of a shared table, in its own order if that is needed.
    pub fn shared(&mut self, shared: &Shared, need: &Need) -> Result<Stage> {
        let (inner, is_alone) = (need_within(shared, need), self.is_alone(&shared.table));
        let may_run = is_alone || shared.table.runs.is_some();
        let own = may_run.then(|| self.flow(&shared.table.node, &inner)).transpose()?;
        let own = own.filter(|rows| is_alone || rows.streams());
        let rows = own.unwrap_or_else(|| self.read_kept(shared, &inner, None));
        Ok(self.renamed(rows, shared, need))
    }

    /// The same in the order wanted, if that needs no sort.
    pub fn shared_ranged(
        &mut self,
        shared: &Shared,
        need: &Need,
        wanted: &WantedOrder,
    ) -> Result<Option<RangedStage>> {
        let (inner, is_alone) = (need_within(shared, need), self.is_alone(&shared.table));
        let keys = shared.keys_within(wanted.keys);
        let mut rows = None;
        if is_alone || shared.table.runs.is_some() {
            let within = WantedOrder { keys: &keys, ..*wanted };
            rows = self.ranged(&shared.table.node, &inner, &within)?;
            rows = rows.filter(|rows| is_alone || rows.stage.streams());
        }
        let sorted = wanted.keys_shared_with(&shared.order);
        // Workers' files have no index of their keys.
        if rows.is_none() && !is_alone && sorted > 0 && !self.facts.has_workers {
            let stage = self.read_kept(shared, &inner, Some(keys[0].clone()));
            rows = Some(RangedStage { stage, sorted, in_input_order: true });
        }
        Ok(rows.map(|rows| RangedStage { stage: self.renamed(rows.stage, shared, need), ..rows }))
    }
}
