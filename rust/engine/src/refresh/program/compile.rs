//! Following a query's steps, and cutting them into stages. A step that isn't known here, or that
//! can't go on from saved state, is declined.

use std::collections::HashSet;

use super::columns::{AddSteps, Catalogue, column, is_alike};
use super::orders::{Orders, group_keys, ordered_by};
use super::pass::PassItem;
use super::windows::Continued;
use super::{
    Origin, Program, RefreshStage, StageFeed, StageWork, SummaryWork, WindowPass, decline,
};
use crate::base::Result;
use crate::expr::Expr;
use crate::operate::{Call, Function};
use crate::plan::{Grouping, Key, Order, Source, Step, helper, then};
use crate::types::Type;

/// A program in the making.
#[derive(Clone, Default)]
pub struct Compiler {
    pub program: Program,
    pub catalogue: Catalogue,
    /// The program's names for each input's columns.
    pub sources: Vec<Vec<String>>,
    /// The columns that are read as they are stored, and not worked out.
    pub stored: HashSet<String>,
    pub large_rows: u64,
}

/// A table that grows.
#[derive(Clone)]
pub struct Growing {
    pub origin: Origin,
    /// The row-wise steps since.
    pub pending: Vec<Step>,
    /// The user's name for each column, and the program's.
    pub shown: Vec<(String, String)>,
    pub orders: Orders,
    /// The rows in all its sources.
    pub rows: u64,
    pub is_summarised: bool,
}

impl Growing {
    pub fn resolve(&self, name: &str) -> String {
        let found = self.shown.iter().find(|(shown, _)| shown == name);
        found.expect("the query was checked").1.clone()
    }

    pub fn resolve_all(&self, names: &[String]) -> Vec<String> {
        names.iter().map(|name| self.resolve(name)).collect()
    }

    fn resolve_order(&self, by: &[Order]) -> Vec<Order> {
        let resolve = |it: &Order| ordered_by(&self.resolve(&it.name), it.descending);
        by.iter().map(resolve).collect()
    }

    pub fn resolve_over(&self, over: &Grouping) -> Grouping {
        let (keys, order) = (self.resolve_all(&over.keys), self.resolve_order(&over.order));
        Grouping { keys, order, ..over.clone() }
    }

    pub fn resolve_call(&self, call: &Call) -> Call {
        call.renamed(|name| Ok(self.resolve(name))).expect("renaming can't fail")
    }

    fn show(&mut self, name: &str, column: String) {
        match self.shown.iter_mut().find(|(shown, _)| shown == name) {
            Some(found) => found.1 = column,
            None => self.shown.push((name.into(), column)),
        }
    }
}

impl Compiler {
    pub fn open(&mut self, source: &Source) -> Result<Growing> {
        if source.format().is_none() {
            return Err(decline("its rows are in memory, and not in files"));
        }
        let partitions: HashSet<_> =
            source.files().iter().flat_map(|file| &file.hive).map(|it| &it.name).collect();
        let mut shown = Vec::new();
        for given in source.schema() {
            let name = self.catalogue.fresh(given.ty.clone());
            self.stored.extend((!partitions.contains(&given.name)).then(|| name.clone()));
            shown.push((given.name.clone(), name));
        }
        self.sources.push(shown.iter().map(|it| it.1.clone()).collect());
        self.program.inputs.push(source.clone());
        let (origin, rows) = (Origin::Input(self.sources.len() - 1), source.rows());
        let (pending, orders, is_summarised) = Default::default();
        let mut table = Growing { origin, pending, shown, orders, rows, is_summarised };
        if let Some(snapshot) = source.snapshot() {
            let by = group_keys(&table.resolve_all(&snapshot.by));
            if !by.iter().all(|key| self.catalogue.is_as_stored(key)) {
                return Err(decline("it reads a table that is clustered by a factor"));
            }
            table.orders.arranged(&by)?;
        }
        Ok(table)
    }

    pub fn apply(&mut self, table: &mut Growing, step: &Step) -> Result<()> {
        match step {
            Step::Derive { name, expr, like } => {
                let mut made = match expr.renamed(&|name| table.resolve(name)) {
                    Expr::Column(same) => same,
                    expr => self.catalogue.derive(expr, &mut table.pending)?,
                };
                let like = like.as_ref().map(|like| table.resolve(like));
                if let Some(like) =
                    like.filter(|it| self.catalogue.ty(it) != self.catalogue.ty(&made))
                {
                    let expr = column(&made);
                    made = self.catalogue.fresh(self.catalogue.ty(&like).clone());
                    table.pending.push(Step::Derive { name: made.clone(), expr, like: Some(like) });
                }
                table.show(name, made);
            }
            Step::Select { names, from } => {
                table.shown = names.iter().cloned().zip(table.resolve_all(from)).collect();
            }
            Step::Filter { expr } => {
                let expr = expr.renamed(&|name| table.resolve(name));
                table.pending.keep_where(expr);
            }
            Step::Repeat(repeat) => {
                let mut repeat = repeat.clone();
                let [read, _] = repeat.columns_mut();
                read.into_iter().for_each(|column| *column = table.resolve(column));
                let types = repeat.bind(&|column| (0, self.catalogue.ty(column).clone()))?.types;
                let [_, made] = repeat.columns_mut();
                for (column, ty) in made.into_iter().zip(types) {
                    let name = std::mem::replace(column, self.catalogue.fresh(ty));
                    table.show(&name, column.clone());
                }
                table.pending.push(Step::Repeat(repeat));
                table.orders.has_multiplied = true;
            }
            Step::Top(top) => {
                top.steps().iter().flatten().try_for_each(|step| self.apply(table, step))?;
            }
            Step::Sort { by } if by.is_empty() => {}
            Step::Sort { by } => table.orders.arranged(&self.order_keys(table, by))?,
            Step::WindowOrder { by, is_grouped } => {
                let keys = self.order_keys(table, by);
                table.orders.whole.window_ordered(&keys, *is_grouped);
            }
            Step::Regroup { keys, by_first_row, by } => {
                let (groups, within) =
                    (group_keys(&table.resolve_all(keys)), self.order_keys(table, by));
                table.orders.regrouped(&groups, &within, *by_first_row);
            }
            Step::Order { over } if over.keys.is_empty() && over.order.is_empty() => {}
            Step::Order { over } => {
                let over = table.resolve_over(over);
                self.enter(table, &over, table.orders.for_pass(&self.catalogue.over(&over))?)?;
            }
            Step::Window { name, call, over, order_by: None } => {
                let over = table.resolve_over(&over.for_call(call));
                let call = Continued::new(&table.resolve_call(call), &over, &mut self.catalogue)?;
                let wanted = table.orders.for_pass(&self.catalogue.over(&over))?;
                table.show(name, call.name.clone());
                self.enter(table, &over, wanted)?.items.push(PassItem::Call(call));
            }
            Step::Window { .. } => return Err(decline("a window function has an `order_by`")),
            Step::Distinct { keys, is_grouped } if !keys.is_empty() => {
                let over = Grouping::by(table.resolve_all(keys));
                let order = table.orders.view(*is_grouped)?;
                let call = helper(Function::IsNew, &[], None);
                let call = Continued::new(&call, &over, &mut self.catalogue)?;
                let (is_first, wanted) =
                    (column(&call.name), then(&group_keys(&over.keys), &order));
                self.enter(table, &over, wanted)?.items.push(PassItem::Call(call));
                table.pending.keep_where(is_first);
                table.orders.comes_out(order);
            }
            Step::Summarise { names, calls, over, by_first_row } => {
                self.summarise(table, names, calls, over, *by_first_row)?;
            }
            Step::Join(join) => self.join(table, join)?,
            Step::Edit(edit) => {
                let shown = table.shown.iter().map(|it| it.0.clone()).collect();
                edit.steps(shown).iter().try_for_each(|step| self.apply(table, step))?;
            }
            Step::Head { .. } => return Err(decline("it takes the first rows of a whole table")),
            Step::Define { .. } => return Err(decline("it uses its tables many times over")),
            Step::Union { .. } => return Err(decline("it puts one table after another")),
            _ => return Err(decline("one of its steps needs all the rows")),
        }
        Ok(())
    }

    fn order_keys(&self, table: &Growing, by: &[Order]) -> Vec<Key> {
        self.catalogue.order_keys(&table.resolve_order(by))
    }

    /// Ends the row-wise steps so far as the feed of a new stage. Those that can go with the stage
    /// before do so, which spares writing the rows that they drop.
    pub fn feed(&mut self, table: &mut Growing, ordering: Vec<Step>) -> StageFeed {
        let mut steps = std::mem::take(&mut table.pending);
        if let Origin::Stage(at) = table.origin {
            let is_plain = |step: &&Step| match step {
                // The copy of a join's key has its type only once the join has converted it.
                Step::Derive { name, expr: Expr::Column(from), like: None } => {
                    is_alike(self.catalogue.ty(name), self.catalogue.ty(from))
                }
                other => matches!(other, Step::Derive { .. } | Step::Filter { .. }),
            };
            let count = steps.iter().take_while(is_plain).count();
            self.program.stages[at].after.extend(steps.drain(..count));
        }
        StageFeed::new(table.origin, steps, ordering)
    }

    /// Adds a stage that does this work on the table's rows, once `ordering` has readied them.
    pub fn add_stage(&mut self, table: &mut Growing, ordering: Vec<Step>, work: StageWork) {
        let periods = match &work {
            // Distinct values are many, so it is always worth a look to leave some unread.
            StageWork::Summary(summary) if !summary.distinct.is_empty() => {
                summary.over.keys.clone()
            }
            StageWork::Summary(SummaryWork { over, .. })
            | StageWork::Pass(WindowPass { over, .. }) => {
                // Text that is stored in the files is taken for an identifier.
                let is_text = |key: &str| self.catalogue.ty(key).data == Type::TEXT.data;
                let is_period = |key: &&String| !(self.stored.contains(*key) && is_text(key));
                over.keys.iter().filter(is_period).cloned().collect()
            }
            _ => Vec::new(),
        };
        let stage = RefreshStage::new(self.feed(table, ordering), work, periods);
        table.origin = Origin::Stage(self.program.stages.len());
        self.program.stages.push(stage);
    }
}
