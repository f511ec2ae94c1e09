//! Windows over one grouping, whose state is the last few rows of each key.

use std::collections::BTreeSet;

use serde::Serialize;

use super::columns::{AddSteps, Catalogue, EMIT, KEEP, LATE, OLD, find_late, stacked};
use super::columns::{apply, choose, column, flag, is_missing, names_of, not};
use super::decline;
use super::folds::can_be_chosen;
use super::prune::{Live, prune};
use super::windows::{Continued, is_seed, saved};
use crate::base::Result;
use crate::expr::SECONDS_PER_DAY;
use crate::operate::{Distance, Frame, Function};
use crate::plan::{Grouping, Query, Step, helper};
use crate::types::{Column, Schema, Type};

#[derive(Clone, Serialize)]
pub enum PassItem {
    Derivation(Step),
    Call(Continued),
}

#[derive(Clone, Default, Serialize)]
pub struct WindowPass {
    pub over: Grouping,
    /// The sort that breaks ties in the window order.
    tie_break: Vec<Step>,
    pub items: Vec<PassItem>,
    /// The columns of the feed, and of the state.
    inputs: Vec<String>,
    pub state: Schema,
    /// The results that are saved, and those among them that later calls read on saved rows.
    saves: Vec<String>,
    restores: BTreeSet<String>,
    has_inexact_axis: bool,
}

impl WindowPass {
    pub fn new(over: Grouping, tie_break: Vec<Step>) -> Self {
        Self { over, tie_break, ..Self::default() }
    }

    fn calls(&self) -> impl Iterator<Item = &Continued> {
        self.items.iter().filter_map(|item| match item {
            PassItem::Call(call) => Some(call),
            PassItem::Derivation(_) => None,
        })
    }

    /// Drops what isn't `live`, settles the state, and makes `live` what the feed must give.
    pub fn prune(&mut self, live: &mut Live, catalogue: &Catalogue) -> Result<()> {
        let (mut on_saved, mut items) = (Live::new(), Vec::new());
        for item in std::mem::take(&mut self.items).into_iter().rev() {
            match &item {
                PassItem::Derivation(step) => {
                    prune(vec![step.clone()], &mut on_saved);
                    items.extend((!prune(vec![step.clone()], live).is_empty()).then_some(item));
                }
                PassItem::Call(call) if live.remove(&call.name) => {
                    if on_saved.remove(&call.name) {
                        if !can_be_chosen(&call.name, catalogue) {
                            return Err(decline(
                                "a window reads another's result of an unusual type",
                            ));
                        }
                        self.restores.insert(call.name.clone());
                    }
                    live.extend(call.args.iter().cloned());
                    on_saved.extend(call.reads.iter().cloned());
                    items.push(item);
                }
                PassItem::Call(_) => {}
            }
        }
        self.items = items.into_iter().rev().collect();
        prune(self.tie_break.clone(), &mut on_saved);
        on_saved.extend(self.over.keys.iter().cloned());
        on_saved.extend(self.over.order.iter().map(|it| it.name.clone()));
        live.extend(on_saved.iter().cloned());
        self.inputs = live.iter().cloned().collect();
        self.saves =
            self.calls().flat_map(|call| &call.saves).chain(&self.restores).cloned().collect();
        self.state = catalogue.schema(&on_saved);
        let results = self.saves.iter().map(|it| Column::new(saved(it), catalogue.ty(it).clone()));
        self.state.extend(results);
        if self.state.is_empty() {
            self.state.push(Column::new(KEEP, Type::LOGICAL));
        }
        let axis = self.over.order.first();
        self.has_inexact_axis = axis.is_some_and(|it| catalogue.ty(&it.name).data.is_floating());
        Ok(())
    }

    /// The query that gives `made`, the state's columns, and the flags of each row.
    pub fn query(&self, feed: Query, state: Option<Query>, made: &Schema) -> Query {
        let (over, resumes, mut names) = (&self.over, state.is_some(), names_of(&self.state));
        let mut query = match state {
            Some(state) => stacked(OLD, (state, &names), (feed, &self.inputs)),
            None => feed,
        };
        let steps = &mut query.steps;
        steps.extend(self.tie_break.iter().cloned());
        if resumes {
            find_late(steps, over);
        } else {
            steps.push(Step::Order { over: over.clone() });
            steps.derive(OLD, flag(false));
            steps.derive(LATE, flag(false));
        }
        for item in &self.items {
            match item {
                PassItem::Derivation(step) => steps.push(step.clone()),
                PassItem::Call(call) => self.add_call(call, resumes, steps),
            }
        }
        if resumes && self.calls().any(|call| call.sees_peers) {
            let (axis, next) = (&over.order[0].name, "next time");
            steps.window(next, helper(Function::Lead { n: 1 }, &[axis], None), over);
            let ties = apply("&", [is_seed(), apply("==", [column(axis), column(next)])]);
            steps.derive(LATE, apply("|", [column(LATE), ties]));
        }
        self.find_kept(steps);
        steps.derive(EMIT, not(column(OLD)));
        self.saves.iter().for_each(|name| steps.derive(&saved(name), column(name)));
        names.extend(names_of(made).into_iter().chain([EMIT, KEEP, LATE].map(String::from)));
        steps.select(names);
        query
    }

    fn add_call(&self, call: &Continued, resumes: bool, steps: &mut Vec<Step>) {
        let own = call.steps.iter().filter(|(_, is_seeding)| resumes || !is_seeding);
        steps.extend(own.map(|(step, _)| step.clone()));
        steps.derive(&call.name, call.value.clone());
        if resumes && self.restores.contains(&call.name) {
            let (name, earlier) = (call.name.clone(), saved(&call.name));
            let expr = choose(column(OLD), column(&earlier), column(&name));
            steps.push(Step::Derive { name, expr, like: Some(earlier) });
        }
    }

    /// Makes [`KEEP`]: whether a later row could read this one.
    fn find_kept(&self, steps: &mut Vec<Step>) {
        let is_near_end = |name: &str, n: usize, steps: &mut Vec<Step>| {
            steps.window(name, helper(Function::Lead { n }, &[OLD], None), &self.over);
            steps.derive(name, is_missing(name));
        };
        is_near_end(KEEP, self.calls().map(|call| call.rows).max().unwrap_or(1), steps);
        for reach in self.calls().filter_map(|call| call.reach) {
            let (axis, is_last, reaches) = (&self.over.order[0], "is last", "reaches last");
            // A calendar, like rounding, doesn't go forward by just what it went back.
            let to = match reach {
                Distance::Fixed(_) if !self.has_inexact_axis => reach,
                Distance::Fixed(_) => (2.0 * reach.length()).into(),
                Distance::Period(mut period) => {
                    let days = 31 * i64::from(period.months).abs() + 2;
                    period.seconds =
                        period.seconds.saturating_abs().saturating_add(days * SECONDS_PER_DAY);
                    (period.months, period.exact_on) = (0, None);
                    Distance::Period(period)
                }
            };
            let frame = Frame { from: Distance::ZERO, to, descending: Some(axis.descending) };
            is_near_end(is_last, 1, steps);
            let any =
                helper(Function::Any { na_rm: true }, &[is_last], Some(frame)).along(&axis.name);
            steps.window(reaches, any, &self.over);
            steps.derive(KEEP, apply("|", [column(KEEP), column(reaches)]));
        }
    }
}
