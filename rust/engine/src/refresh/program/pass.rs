//! Windows over one grouping, whose state is the last few rows of each key. A call that looks a
//! limited way back reads those rows, and any other takes up the state that the last of them holds.

use std::collections::BTreeSet;

use serde::Serialize;

use super::compile::{Compiler, GrowingNode};
use super::orders::{columns, grouping};
use super::steps::{AddSteps, EMIT, KEEP, LATE, NEXT_IS_OLD, OLD, stacked, states_of};
use super::steps::{apply, column, is_missing, names_of, not, step_of};
use super::{StageWork, decline};
use crate::base::Result;
use crate::expr::{Expr, SECONDS_PER_DAY};
use crate::operate::{Call, Distance, Frame, Function, Reach, Sensitivity};
use crate::physical::Need;
use crate::plan::{Formula, Grouping, Node, Op, Over, PassColumn, Query, Step};
use crate::plan::{helper, type_of_expr};
use crate::types::{Column, Schema, Type};

#[derive(Clone, Default, Serialize)]
pub struct WindowPass {
    pub over: Grouping,
    /// The sort that breaks ties in the window order.
    tie_break: Vec<Step>,
    /// The steps that make its columns: with no saved rows, and with some.
    fresh: Vec<Step>,
    resumed: Vec<Step>,
    /// How many of each key's last rows are kept, and how far back along the window order.
    rows: usize,
    spans: Vec<Distance>,
    /// The columns that are read on saved rows: those of the feed, and the results of calls.
    on_saved: BTreeSet<String>,
    restored: Vec<String>,
    /// The columns of the feed, and of the state.
    inputs: Vec<String>,
    pub state: Schema,
}

fn saved(name: &str) -> String {
    format!("{name} saved")
}

/// A distance ahead that reaches any row which reaches `back`. A calendar, like rounding, doesn't
/// go forward by just what it went back.
fn ahead(back: Distance, axis: &Type) -> Distance {
    match back {
        Distance::Fixed(_) if !axis.data.is_floating() => back,
        Distance::Fixed(_) => (2.0 * back.length()).into(),
        Distance::Period(mut period) => {
            let days = 31 * i64::from(period.months).abs() + 2;
            period.seconds = period.seconds.saturating_abs().saturating_add(days * SECONDS_PER_DAY);
            (period.months, period.exact_on) = (0, None);
            Distance::Period(period)
        }
    }
}

impl WindowPass {
    /// Adds a call before those so far.
    fn add(&mut self, name: &str, call: &Call, of: &Compiler) -> Result<()> {
        let (ty, over) = (&of.types[name], &self.over);
        if call.along.is_some() && call.along.as_ref() != over.order.first().map(|it| &it.name) {
            return Err(decline("a frame is measured along another column than the order"));
        }
        let (reach, states) = (call.reach(&of.types_of(call)), states_of(name));
        match reach {
            Reach::Rows(rows) => self.rows = self.rows.max(rows),
            Reach::Span(back) => self.spans.push(ahead(back, &of.types[&over.order[0].name])),
            Reach::State => self.state.push(Column::new(&states, Type::STATES)),
            Reach::Past => return Err(decline("a running value needs all the earlier rows")),
            Reach::Future => {
                return Err(decline("a window function looks forward, or at all of a key's rows"));
            }
        }
        let (mut fresh, mut resumed, has_state) = (Vec::new(), Vec::new(), reach == Reach::State);
        let going_on =
            if has_state { call.clone().resuming(&states, ty.clone()) } else { call.clone() };
        for (steps, call) in [(&mut fresh, call.clone()), (&mut resumed, going_on)] {
            steps.window(name, call.clone(), over);
            if has_state {
                steps.window(&states, Call { quiet: true, ..call.giving_states() }, over);
            }
        }
        if self.on_saved.remove(name) {
            let expr = apply("if_else", [column(OLD), column(&saved(name)), column(name)]);
            let type_of = |it: &str| Ok(if it == OLD { Type::LOGICAL } else { ty.clone() });
            let is_kept = |chosen: Type| chosen.data == ty.data || ty.data.is_numeric();
            if !type_of_expr(&expr, type_of).is_ok_and(is_kept) {
                return Err(decline("a window reads another's result of an unusual type"));
            }
            resumed.push(Step::Derive { name: name.into(), expr, like: Some(saved(name)) });
            self.state.push(Column::new(saved(name), ty.clone()));
            self.restored.push(name.into());
        }
        if let Some(axis) = call.along.as_ref().filter(|_| call.sees_peers()) {
            // A new row that ties with the last saved one would have changed that one's value.
            resumed.window("next time", helper(Function::Lead { n: 1 }, &[axis], None), over);
            let is_last = apply("&", [column(OLD), not(column(NEXT_IS_OLD))]);
            let ties = apply("&", [is_last, apply("==", [column(axis), column("next time")])]);
            resumed.derive(LATE, apply("|", [column(LATE), ties]));
        }
        self.on_saved.extend(call.columns().filter(|_| !has_state).cloned());
        self.fresh.splice(..0, fresh);
        self.resumed.splice(..0, resumed);
        Ok(())
    }

    /// The query that gives `made`, the state's columns, and the flags of each row.
    pub fn query(&self, mut query: Query, state: Option<Query>, made: &Schema) -> Query {
        let (over, names) = (&self.over, names_of(&self.state));
        if let Some(state) = state {
            query = stacked(OLD, (state, &names), (query, &self.inputs));
            query.steps.extend_from_slice(&self.tie_break);
            query.steps.find_late(over);
            query.steps.extend_from_slice(&self.resumed);
        } else {
            query.steps.push(Step::Order { over: over.clone() });
            query.steps.derive(OLD, Expr::logical(Some(false)));
            query.steps.derive(LATE, column(OLD));
            query.steps.extend_from_slice(&self.fresh);
        }
        let is_near_end = |name: &str, n: usize, query: &mut Query| {
            query.steps.window(name, helper(Function::Lead { n }, &[OLD], None), over);
            query.steps.derive(name, is_missing(name));
        };
        is_near_end(KEEP, self.rows, &mut query);
        for &to in &self.spans {
            let (axis, is_last, reaches) = (&over.order[0], "is last", "reaches last");
            let frame = Frame { from: Distance::ZERO, to, descending: Some(axis.descending) };
            is_near_end(is_last, 1, &mut query);
            let any = helper(Function::Any { na_rm: true }, &[is_last], Some(frame));
            query.steps.window(reaches, any.along(&axis.name), over);
            query.steps.derive(KEEP, apply("|", [column(KEEP), column(reaches)]));
        }
        query.steps.derive(EMIT, not(column(OLD)));
        self.restored.iter().for_each(|name| query.steps.derive(&saved(name), column(name)));
        let flags = [EMIT, KEEP, LATE].map(String::from);
        query.steps.select(names.into_iter().chain(names_of(made)).chain(flags));
        query
    }
}

/// The columns that a pass makes, in order.
type Items = Vec<(String, PassColumn)>;

impl Compiler<'_> {
    /// Adds the pass of a window node, and of any directly below it with the same order.
    pub fn window(&mut self, node: &Node, over: &Over, need: &Need) -> Result<GrowingNode> {
        let (mut input, mut all) = (node, Items::new());
        while let Op::Window { over: own, items, .. } = &input.op
            && own == over
        {
            all.splice(..0, items.iter().cloned());
            input = self.plan.input_as_asked(input).expect("a window has an input");
        }
        for (name, item) in all.iter_mut().filter(|it| self.plan.asked.contains_key(&it.0)) {
            *item = PassColumn::Window(self.plan.asked[name].call.clone());
        }
        self.pass(node.id, (input, over, &all), need)
    }

    /// Adds the pass that keeps each key's first row, whose columns the summary's calls copy.
    pub fn distinct(&mut self, node: &Node, need: &Need) -> Result<GrowingNode> {
        let Op::Summarise { input, over, calls, .. } = &node.op else { unreachable!("no summary") };
        let is_first = String::from("is first");
        self.types.insert(is_first.clone(), Type::LOGICAL);
        let mut items =
            vec![(is_first.clone(), PassColumn::Window(helper(Function::IsNew, &[], None)))];
        for (name, call) in calls {
            items.push((name.clone(), PassColumn::Row(Formula::Convert(call.args[0].clone()))));
        }
        let table = self.pass(node.id, (input, over, &items), &need.with([&is_first]))?;
        self.add_after(&table, vec![Step::Filter { expr: column(&is_first) }], need);
        for (name, call) in calls {
            self.stored.extend(self.stored.contains(&call.args[0]).then(|| name.clone()));
        }
        Ok(table)
    }

    /// Adds the stage that makes the node `id` by a pass over an input.
    fn pass(&mut self, id: usize, of: (&Node, &Over, &Items), need: &Need) -> Result<GrowingNode> {
        let (input, over, all) = of;
        let (items, inner) = need.trace(all.iter().rev().map(|(a, b)| (a, b)), PassColumn::columns);
        let mut calls = items.iter().filter_map(|it| it.1.call());
        if over.is_internal && calls.next().is_some() {
            return Err(decline("a window function ranks each key's rows"));
        } else if over.is_internal {
            // It only sorts the rows, as it can in a feed.
            self.check_values(&Vec::from_iter(items.iter().flat_map(|it| it.1.columns())))?;
            let table = self.follow(input, &inner.with_keys(&over.keys))?;
            return Ok(GrowingNode { top: id, ..table });
        }
        let is_ordered = need.order || calls.any(|call| call.sensitivity() != Sensitivity::None);
        let sorted = is_ordered.then(|| self.sorted_by(&over.keys, input)).transpose()?;
        let ties = sorted.as_ref().map_or(&[][..], |it| &it.1);
        let inner = inner.with_keys(&over.keys).with_keys(ties).in_order(is_ordered);
        let mut pass = WindowPass { over: grouping(over), rows: 1, ..WindowPass::default() };
        (pass.tie_break, pass.inputs) = (self.sort_steps(ties), inner.columns.clone());
        pass.on_saved.extend(columns(&[&over.keys, ties].concat()));
        self.check_values(&pass.on_saved)?;
        let (mut made, mut after) = (need.clone(), Vec::new());
        for (name, item) in items.iter().rev() {
            // The copy of a position is one too.
            let is_copy = self.plan.positions.contains(name);
            self.check_values(item.columns().iter().filter(|_| !is_copy))?;
            match item {
                PassColumn::Window(call) => pass.add(name, call, self)?,
                // What follows the last call is worked out only for the new rows.
                PassColumn::Row(formula) if pass.fresh.is_empty() => {
                    after.insert(0, step_of(name, formula, &self.types[name]));
                    made = made.without([name]).with(&formula.columns());
                }
                PassColumn::Row(formula) => {
                    let is_read = pass.on_saved.remove(name);
                    pass.on_saved.extend(formula.columns().into_iter().filter(|_| is_read));
                    pass.fresh.insert(0, step_of(name, formula, &self.types[name]));
                    pass.resumed.insert(0, pass.fresh[0].clone());
                }
            }
        }
        pass.state.extend(self.schema(&pass.on_saved));
        pass.state.extend(pass.state.is_empty().then(|| Column::new(KEEP, Type::LOGICAL)));
        let mut table = self.follow(input, &inner)?;
        table.checked.extend(sorted.map(|(order, _)| (order, pass.over.keys.len())));
        let mut stage =
            self.stage(self.feed(&table, &inner)?, StageWork::Pass(pass), &made.columns);
        (stage.periods, stage.after) = (self.periods(over), after);
        stage.output = self.schema(&need.columns);
        Ok(self.add_stage(id, table, stage))
    }
}
