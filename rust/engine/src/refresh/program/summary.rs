//! A summary, whose state is a row of its aggregates' own states for each group. Nothing is ever
//! subtracted from one, so a corrected month leaves no trace.
//!
//! A distinct count has no such state, so each keeps a table of its groups' distinct values.

use serde::Serialize;

use super::compile::{Compiler, GrowingNode};
use super::orders::{BY_POSITION, columns, grouping};
use super::steps::{AddSteps, LATE, OLD, SERIAL, is_missing, names_of, not, stacked, states_of};
use super::{RefreshStage, StageWork, decline};
use crate::base::Result;
use crate::operate::{Call, Function, Sensitivity};
use crate::physical::Need;
use crate::plan::{Grouping, Key, LookUp, Node, Op, Query, Step, helper, then};
use crate::types::{Column, Schema, Type};

/// The distinct values of each group, for the count `name`.
#[derive(Clone, Serialize)]
pub struct DistinctValues {
    name: String,
    /// The group's keys and the values, and last a flag for whether they count.
    pub state: Schema,
}

#[derive(Clone, Default, Serialize)]
pub struct SummaryWork {
    pub over: Grouping,
    tie_break: Vec<Step>,
    checks_order: bool,
    /// The calls that make the state's columns from saved and new rows.
    calls: Vec<(String, Call)>,
    pub distinct: Vec<DistinctValues>,
    /// Whether a call has no state, and so is right only for groups that gain no more rows.
    pub needs_whole_groups: bool,
    /// The keys by which some groups can be made again from their first rows.
    pub rerun_keys: Vec<String>,
    /// The columns of the feed, and of the state.
    inputs: Vec<String>,
    pub state: Schema,
    /// The steps that make the results from the state.
    pub finishing: Vec<Step>,
}

impl SummaryWork {
    /// Adds a call whose result is saved as it is.
    fn add_value(&mut self, name: &str, call: Call, ty: &Type) {
        self.state.push(Column::new(name, ty.clone()));
        self.calls.push((name.into(), call));
    }

    fn add_state(&mut self, name: &str, call: Call, ty: &Type) {
        let states = states_of(name);
        let resumed = call.clone().resuming(&states, ty.clone()).giving_states();
        self.add_value(&states, resumed, &Type::STATES);
        let call = call.merging(states, ty.clone());
        self.finishing.push(Step::Finish { name: name.into(), call });
    }

    /// The query that gives the state's columns, and [`LATE`] if it can be true. `distinct` are
    /// the tables of distinct values, with the new rows already in them.
    pub fn query(&self, mut query: Query, state: Option<Query>, distinct: Vec<Query>) -> Query {
        let (keys, mut calls) = (&self.over.keys, self.calls.clone());
        let mut counts = self.distinct.iter().zip(distinct);
        if let Some((values, table)) = calls.is_empty().then(|| counts.next()).flatten() {
            query = values.count(table, keys);
        } else if let Some(mut state) = state {
            if self.checks_order && keys.is_empty() {
                state.steps.keep_where(not(is_missing(SERIAL)));
            }
            let names = Vec::from_iter(keys.iter().chain(calls.iter().map(|it| &it.0)).cloned());
            query = stacked(OLD, (state, &names), (query, &self.inputs));
            query.steps.extend_from_slice(&self.tie_break);
            if self.checks_order {
                query.steps.find_late(&self.over);
                calls.push((LATE.into(), helper(Function::Any { na_rm: true }, &[LATE], None)));
            }
            query.steps.summarise(calls, self.over.clone());
        } else {
            calls.iter_mut().for_each(|(_, call)| call.states = None);
            query.steps.summarise(calls, self.over.clone());
        }
        for (values, table) in counts {
            let (other, names) = (values.count(table, keys), vec![values.name.clone()]);
            let keys = keys.iter().map(|key| (key.clone(), key.clone())).collect();
            query.steps.push(Step::LookUp(Box::new(LookUp { other, keys, names })));
        }
        query
    }
}

impl DistinctValues {
    /// The query that gives the table with the new rows in it.
    pub fn query(&self, mut feed: Query, state: Option<Query>) -> Query {
        let mut names = names_of(&self.state);
        if let Some(state) = state {
            feed = stacked(OLD, (state, &names), (feed, &names));
        }
        let counted = names.pop().unwrap_or_default();
        let any = helper(Function::Any { na_rm: true }, &[&counted], None);
        feed.steps.summarise(vec![(counted, any)], Grouping::by(names));
        feed
    }

    fn count(&self, mut table: Query, keys: &[String]) -> Query {
        let counted = &self.state[self.state.len() - 1].name;
        let sum = helper(Function::Sum { na_rm: true }, &[counted], None);
        table.steps.summarise(vec![(self.name.clone(), sum)], Grouping::by(keys.to_vec()));
        table
    }
}

impl Compiler<'_> {
    /// Adds a summary's stage. `first` is the result that says where each group first appeared,
    /// if that is needed. The stage must then hand on all its rows each time.
    pub fn summary(
        &mut self,
        node: &Node,
        need: &Need,
        first: Option<&String>,
    ) -> Result<GrowingNode> {
        let (plan, Op::Summarise { over, calls, .. }) = (self.plan, &node.op) else {
            unreachable!("not a summary")
        };
        let input = plan.input_as_asked(node).expect("a summary has an input");
        let wanted = calls.iter().map(|it| &it.0).filter(|it| need.has(it) && Some(*it) != first);
        let calls = Vec::from_iter(wanted.map(|name| (name, &plan.asked[name].call)));
        let read = Need::nothing(false).with(calls.iter().flat_map(|(_, call)| call.columns()));
        self.check_values(read.with_keys(&over.keys).columns.iter())?;
        let mut work = SummaryWork { over: grouping(over), ..SummaryWork::default() };
        let (keys, mut steps) = (work.over.keys.clone(), Vec::new());
        work.state = self.schema(&keys);

        let sees_order = calls.iter().any(|(_, call)| call.sensitivity() != Sensitivity::None);
        let (mut inner, mut ties) = (read.with(&keys), Vec::new());
        if sees_order || first.is_some() {
            ties = self.sorted_by(&over.keys, input)?.1;
            inner = inner.with_keys(&over.keys).in_order(true);
        } else {
            work.over.order.clear();
        }
        for &(name, call) in &calls {
            let ty = &self.types[name];
            let values = Need::nothing(false).with(&keys).with(&call.args);
            match call.filter.as_ref() {
                _ if call.has_state(&self.types_of(call)) => work.add_state(name, call.clone(), ty),
                Some(counted) if call.counted_values().is_some() && !values.has(counted) => {
                    // Files are sorted by who a row is about, and seldom by its period.
                    let mut state = self.schema(&values.columns);
                    state.sort_by_key(|it| keys.contains(&it.name) && it.ty.data.is_temporal());
                    state.extend(self.schema([counted]));
                    work.distinct.push(DistinctValues { name: name.clone(), state });
                    work.state.extend(self.schema([name]));
                }
                _ => {
                    work.add_value(name, call.clone(), ty);
                    work.needs_whole_groups = true;
                }
            }
        }
        if let Some(name) = first {
            let number = Key::ascending(&plan.asked[name].call.args[0]);
            let mut seen = self.between_instalments(&self.numbered_in(input, &number), input)?;
            if then(over.group_keys(), &seen) != then(&over.keys, &seen) {
                return Err(decline(BY_POSITION));
            }
            let own = then(&over.keys, &seen).split_off(then(&over.keys, &[]).len());
            if own != ties {
                steps.extend(self.sort_steps(std::slice::from_ref(&number)));
            }
            (inner, ties) = (inner.with_keys(&seen).with([&number.column]), own);
            // Rows that tie in what is seen are in order of arrival: by instalment, and then place.
            seen.extend([Key::ascending(SERIAL), number]);
            self.types.insert(SERIAL.into(), Type::DOUBLE);
            for key in &mut seen {
                let (own, ty) = (key.column.clone(), self.types[&key.column].clone());
                key.column.insert_str(0, "first ");
                work.add_state(&key.column, helper(Function::First, &[&own], None), &ty);
                self.types.insert(key.column.clone(), ty);
            }
            work.finishing.extend(self.sort_steps(&seen));
            let by_key = Step::Order { over: Grouping::by(keys.clone()) };
            work.finishing.extend([Step::Number { name: name.clone() }, by_key]);
        }
        // A saved row stands where its group's last row did.
        let order = work.over.order.iter().map(|it| &it.name);
        for name in &Need::nothing(false).with(order).with(&columns(&ties)).without(&keys).columns {
            work.add_value(name, helper(Function::Last, &[name], None), &self.types[name]);
            work.checks_order = true;
        }
        // With no keys there is a saved row even if it stands for none. It is of no instalment.
        if work.checks_order && keys.is_empty() {
            work.add_value(SERIAL, helper(Function::Last, &[SERIAL], None), &Type::DOUBLE);
        }
        inner = inner.with_keys(&ties);
        work.inputs = [&inner.columns[..], &[SERIAL.into()]].concat();
        work.tie_break = self.sort_steps(&ties);

        let (mut table, chosen) = (self.follow(input, &inner)?, self.chosen_keys(over));
        let is_period =
            |key: &String| !self.stored.contains(key) || self.types[key].data.is_temporal();
        if work.needs_whole_groups && !chosen.iter().any(is_period) {
            return Err(decline("an aggregate, such as `median()`, needs all of a group's rows"));
        }
        // Rows that are read again seem to have just arrived, so keep only their key's own order.
        work.rerun_keys = if work.needs_whole_groups { Vec::new() } else { chosen.clone() };
        work.rerun_keys.retain(|key| first.is_none() || self.sees_places_within(key, node));
        // Distinct values are many, so it is always worth a look to leave some unread.
        let periods =
            if work.distinct.is_empty() { self.periods(over) } else { self.schema(&chosen) };
        let mut feed = self.feed(&table, &inner)?;
        (feed.steps, table.checked, table.is_summarised) = (steps, Vec::new(), true);
        let stage = self.stage(feed, StageWork::Summary(work), &need.columns);
        Ok(self.add_stage(node.id, table, RefreshStage { periods, ..stage }))
    }
}
