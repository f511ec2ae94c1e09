//! A summary, whose state is a row of partial results for each group.
//!
//! A distinct count can't be merged, so each also keeps a table of its groups' distinct values.

use serde::Serialize;

use super::columns::{AddSteps, Catalogue, LATE, OLD, find_late, stacked, without_repeats};
use super::columns::{apply, choose, column, flag, is_missing, names_of, not};
use super::folds::{Folded, Resumable};
use super::prune::{Live, prune};
use crate::base::Result;
use crate::expr::Expr;
use crate::operate::join::{JoinKind, Rules};
use crate::operate::{Call, Function, Sensitivity};
use crate::plan::{Grouping, JoinStep, Query, Step, columns_of, helper};
use crate::types::Schema;

const TOTAL: Function = Function::Sum { na_rm: false };

/// What a call is made from.
#[derive(Clone, Default, Serialize)]
struct Partials {
    folded: Folded,
    /// Windows that weigh saved results against each other, before the folds.
    weighing: Vec<Step>,
}

/// The distinct values of each group, for the count `name`.
#[derive(Clone, Serialize)]
pub struct DistinctValues {
    name: String,
    keys: Vec<String>,
    counted: String,
    pub state: Schema,
}

#[derive(Clone, Default, Serialize)]
pub struct SummaryWork {
    pub over: Grouping,
    tie_break: Vec<Step>,
    partials: Vec<Partials>,
    pub distinct: Vec<DistinctValues>,
    /// Calls with no partial results, which are right only for groups that gain no more rows.
    unmerged: Vec<(String, Call)>,
    /// The saved row of a table with no key is there even if it stands for no rows.
    row_count: Option<String>,
    checks_order: bool,
    /// The column that says which instalment a row is of, if a fold needs that.
    pub serial: Option<String>,
    inputs: Vec<String>,
    pub state: Schema,
}

impl SummaryWork {
    pub fn new(over: Grouping, tie_break: Vec<Step>) -> Self {
        Self { over, tie_break, ..Self::default() }
    }

    /// The new rows, as those of the instalment that has this number.
    pub fn dated(&self, mut feed: Query, serial: u64) -> Query {
        self.serial.iter().for_each(|name| feed.steps.derive(name, Expr::double(serial as f64)));
        feed
    }

    pub fn can_merge(&self) -> bool {
        self.unmerged.is_empty()
    }

    /// The step that puts the rows of several segments in order.
    pub fn in_key_order(&self) -> Step {
        Step::Order { over: Grouping::by(self.over.keys.clone()) }
    }

    /// Adds a call, and gives its value in terms of the state's columns.
    pub fn add(&mut self, call: &Call, catalogue: &mut Catalogue) -> Result<Expr> {
        if let Some((mut folded, value)) = Folded::of(call, catalogue)? {
            folded.folds.iter_mut().for_each(|fold| fold.call.quiet = call.quiet);
            self.partials.push(Partials { folded, weighing: Vec::new() });
            return Ok(value);
        }
        let name = catalogue.result_of(call)?;
        match (call.function, &call.args[..], &call.filter) {
            (Function::Var { na_rm }, [x], None) => return self.variance(x, na_rm, catalogue),
            (Function::Distinct, values, Some(counted)) if !values.contains(counted) => {
                let keys = self.over.keys.iter().chain(values).cloned().collect();
                let (name, counted, state) = (name.clone(), counted.clone(), Vec::new());
                self.distinct.push(DistinctValues { name, keys, counted, state });
            }
            _ => self.unmerged.push((name.clone(), call.clone())),
        }
        Ok(Expr::Column(name))
    }

    /// From a count, a mean and a sum of squares about it. The mean is found as a distance from
    /// one of the values, so that equal values have no variance at all.
    fn variance(&mut self, x: &str, na_rm: bool, catalogue: &mut Catalogue) -> Result<Expr> {
        let (mut before, mut steps, zero) = (Vec::new(), Vec::new(), || Expr::double(0.0));
        let counted = if na_rm { not(is_missing(x)) } else { flag(true) };
        let n = catalogue.derive(apply("as.double", [counted]), &mut before)?;
        let unknown = if na_rm { zero() } else { Expr::logical(None) };
        let value = choose(is_missing(x), unknown, apply("as.double", [column(x)]));
        let mean = catalogue.derive(value, &mut before)?;
        let squares = catalogue.derive(zero(), &mut before)?;

        let (over, counts) = (&self.over, "counts");
        let has_rows = |n: &str| apply(">", [column(n), zero()]);
        let weighted = |value: Expr| choose(has_rows(&n), apply("*", [column(&n), value]), zero());
        let [base, all, shift, centre] = ["base", "all", "shift", "centre"];
        steps.derive(counts, has_rows(&n));
        steps.window(base, helper(Function::First, &[&mean], None).filtered(counts), over);
        steps.window(all, helper(TOTAL, &[&n], None), over);
        steps.derive(shift, weighted(apply("-", [column(&mean), column(base)])));
        steps.window(shift, helper(TOTAL, &[shift], None), over);
        let shifted = apply("+", [column(base), apply("/", [column(shift), column(all)])]);
        steps.derive(centre, choose(has_rows(all), shifted, zero()));
        let gap = || apply("-", [column(&mean), column(centre)]);
        steps
            .derive(&squares, apply("+", [column(&squares), weighted(apply("*", [gap(), gap()]))]));
        steps.derive(&mean, column(centre));

        let mut folded = Folded { before, folds: Vec::new() };
        let mut fold = |function, arg| folded.fold(helper(function, &[arg], None), None, catalogue);
        let freedom = apply("-", [fold(TOTAL, &n)?, Expr::double(1.0)]);
        fold(Function::First, &mean)?;
        let variance = apply("/", [fold(TOTAL, &squares)?, freedom.clone()]);
        self.partials.push(Partials { folded, weighing: steps });
        Ok(choose(apply(">", [freedom, zero()]), variance, Expr::logical(None)))
    }

    fn folds(&self) -> impl Iterator<Item = &Resumable> {
        self.partials.iter().flat_map(|it| &it.folded.folds)
    }

    /// Drops what isn't `live`, settles the state, and makes `live` what the feed must give.
    pub fn prune(
        &mut self,
        live: &mut Live,
        periods: &[String],
        catalogue: &mut Catalogue,
    ) -> Result<()> {
        self.partials.retain(|it| it.folded.folds.iter().any(|fold| live.contains(&fold.name)));
        self.distinct.retain(|it| live.contains(&it.name));
        self.unmerged.retain(|(name, _)| live.contains(name));
        // Weighing gives all of a group's rows the same value.
        let unweighed = self.partials.iter().filter(|it| it.weighing.is_empty());
        let folds = unweighed.flat_map(|it| &it.folded.folds).map(|fold| &fold.call);
        let mut calls = folds.chain(self.unmerged.iter().map(|(_, call)| call));
        if calls.all(|call| call.sensitivity() == Sensitivity::None) {
            (self.over.order, self.tie_break) = Default::default();
        }
        // A saved row stands where its group's last row did.
        let mut ordering: Live = self.over.order.iter().map(|it| it.name.clone()).collect();
        prune(self.tie_break.clone(), &mut ordering);
        ordering.retain(|name| !self.over.keys.contains(name));
        self.checks_order = !ordering.is_empty();
        let mut places = Partials::default();
        for name in &ordering {
            places.folded.fold(helper(Function::Last, &[name], None), None, catalogue)?;
        }
        self.partials.extend(self.checks_order.then_some(places));
        if self.over.keys.is_empty() {
            let count = self.add(&Call::new(Function::Count, Vec::new()), catalogue)?;
            self.row_count = columns_of(&count).pop_first();
        }

        *live = self.over.keys.iter().cloned().collect();
        live.extend(self.unmerged.iter().flat_map(|(_, call)| call.columns().cloned()));
        live.extend(self.folds().flat_map(|fold| fold.call.columns().cloned()));
        self.inputs = live.iter().cloned().collect();
        for partials in &mut self.partials {
            partials.folded.before = prune(std::mem::take(&mut partials.folded.before), live);
        }
        for values in &mut self.distinct {
            // Files are sorted by who a row is about, and seldom by its period.
            let mut keys = without_repeats(values.keys.clone());
            keys.sort_by_key(|key| periods.contains(key) && catalogue.ty(key).data.is_temporal());
            values.keys = keys;
            values.state = catalogue.schema(values.keys.iter().chain([&values.counted]));
            live.extend(names_of(&values.state));
        }
        let results = self.folds().map(|fold| &fold.name);
        let results = results.chain(self.unmerged.iter().map(|it| &it.0));
        let results = results.chain(self.distinct.iter().map(|it| &it.name));
        self.state = catalogue.schema(self.over.keys.iter().chain(results));
        Ok(())
    }

    /// The query that gives the state's columns, and [`LATE`] if it can be true. `distinct` are
    /// the tables of distinct values, with the new rows already in them.
    pub fn query(&self, feed: Query, state: Option<Query>, distinct: Vec<Query>) -> Query {
        let (keys, mut counts) = (&self.over.keys, self.distinct.iter().zip(distinct));
        let only_counts = self.partials.is_empty() && self.unmerged.is_empty();
        let (mut query, mut names) = match only_counts.then(|| counts.next()).flatten() {
            Some((values, table)) => {
                (values.count(table, keys), keys.iter().chain([&values.name]).cloned().collect())
            }
            None => self.merged(feed, state),
        };
        for (values, table) in counts {
            names.push(values.name.clone());
            query.steps.push(Step::Join(Box::new(JoinStep {
                right: values.count(table, keys),
                rules: Rules { na_matches: true, ..Rules::of(JoinKind::Left) },
                keys: keys.iter().map(|key| (key.clone(), key.clone())).collect(),
                inequalities: Vec::new(),
                closest: false,
                as_of: None,
                merges_keys: false,
                names: names.clone(),
                right_columns: vec![values.name.clone()],
            })));
        }
        query
    }

    /// The partial results of saved and new rows together, and their names.
    fn merged(&self, mut feed: Query, state: Option<Query>) -> (Query, Vec<String>) {
        feed.steps.extend(self.partials.iter().flat_map(|it| it.folded.before.iter().cloned()));
        let (keys, checks_order) = (&self.over.keys, self.checks_order && state.is_some());
        let mut query = match state {
            None => feed,
            Some(mut state) => {
                if let Some(count) = &self.row_count {
                    state.steps.keep_where(apply(">", [column(count), Expr::integer(0)]));
                }
                let (mut names, mut from) = (keys.clone(), keys.clone());
                names.extend(self.folds().map(|fold| fold.call.args[0].clone()));
                from.extend(self.folds().map(|fold| fold.name.clone()));
                state.steps.push(Step::Select { names: names.clone(), from });
                stacked(OLD, (state, &names), (feed, &self.inputs))
            }
        };
        let steps = &mut query.steps;
        steps.extend(self.tie_break.iter().cloned());
        let folds = self.folds().map(|fold| (fold.name.clone(), fold.call.clone()));
        let mut calls: Vec<_> = folds.chain(self.unmerged.iter().cloned()).collect();
        if checks_order {
            find_late(steps, &self.over);
            calls.push((LATE.into(), helper(Function::Any { na_rm: true }, &[LATE], None)));
        }
        steps.extend(self.partials.iter().flat_map(|it| it.weighing.iter().cloned()));
        let (names, calls): (Vec<_>, _) = calls.into_iter().unzip();
        let all = [&keys[..], &names].concat();
        steps.summarise(names, calls, self.over.clone());
        (query, all)
    }
}

impl DistinctValues {
    /// The query that gives the table with the new rows in it.
    pub fn query(&self, feed: Query, state: Option<Query>) -> Query {
        let names = names_of(&self.state);
        let mut query = match state {
            Some(state) => stacked(OLD, (state, &names), (feed, &names)),
            None => feed,
        };
        let calls = vec![helper(Function::Any { na_rm: true }, &[&self.counted], None)];
        let over = Grouping::by(self.keys.clone());
        query.steps.summarise(vec![self.counted.clone()], calls, over);
        query
    }

    fn count(&self, mut table: Query, keys: &[String]) -> Query {
        let calls = vec![helper(Function::Sum { na_rm: true }, &[&self.counted], None)];
        let over = Grouping::by(keys.to_vec());
        table.steps.summarise(vec![self.name.clone()], calls, over);
        table
    }
}
