//! Short ways to write the steps of a stage's work.

use std::collections::BTreeSet;

use crate::expr::Expr;
use crate::operate::{Call, Function};
use crate::plan::{Formula, Grouping, Query, Step, helper};
use crate::types::{Column, Type};

/// Flags of a row in a stage's work: it is saved state, it is to be handed on, it is to be saved,
/// and it shows that a new row comes before a saved one.
pub const OLD: &str = "old";
pub const EMIT: &str = "emit";
pub const KEEP: &str = "keep";
pub const LATE: &str = "late";
/// Whether the next row of the key is a saved one.
pub const NEXT_IS_OLD: &str = "next is old";
/// The column that says which instalment a new row is of.
pub const SERIAL: &str = "instalment";

/// The column of the states of the call that makes this one.
pub fn states_of(name: &str) -> String {
    format!("{name} state")
}

pub fn names_of(schema: &[Column]) -> Vec<String> {
    schema.iter().map(|column| column.name.clone()).collect()
}

pub fn column(name: &str) -> Expr {
    Expr::column(name)
}

pub fn apply<const N: usize>(name: &str, args: [Expr; N]) -> Expr {
    Expr::call(name, args.into())
}

pub fn not(test: Expr) -> Expr {
    apply("!", [test])
}

pub fn is_missing(name: &str) -> Expr {
    apply("is.na", [column(name)])
}

/// The step that makes a column of this type as the plan does.
pub fn step_of(name: &str, formula: &Formula, to: &Type) -> Step {
    match formula.clone() {
        Formula::Expr(expr) => Step::Derive { name: name.into(), expr, like: None },
        Formula::Convert(from) => Step::Convert { name: name.into(), from, to: to.clone() },
        Formula::Finish(call) => Step::Finish { name: name.into(), call: *call },
    }
}

/// Adding to a list of steps.
pub trait AddSteps: Extend<Step> {
    fn derive(&mut self, name: &str, expr: Expr) {
        self.extend([Step::Derive { name: name.into(), expr, like: None }]);
    }

    fn window(&mut self, name: &str, call: Call, over: &Grouping) {
        let (name, over) = (name.into(), over.clone());
        self.extend([Step::Window { name, call, over, order_by: None }]);
    }

    fn summarise(&mut self, calls: Vec<(String, Call)>, over: Grouping) {
        let (names, calls) = calls.into_iter().unzip();
        self.extend([Step::Summarise { names, calls, over, by_first_row: false }]);
    }

    fn keep_where(&mut self, expr: Expr) {
        self.extend([Step::Filter { expr }]);
    }

    fn select(&mut self, names: impl IntoIterator<Item = String>) {
        let names = Vec::from_iter(BTreeSet::from_iter(names));
        self.extend([Step::Select { from: names.clone(), names }]);
    }

    /// Makes [`NEXT_IS_OLD`] and [`LATE`]. If a new row precedes a saved one, one does so directly.
    fn find_late(&mut self, over: &Grouping) {
        self.window(NEXT_IS_OLD, helper(Function::Lead { n: 1 }, &[OLD], None), over);
        self.derive(LATE, apply("&", [not(column(OLD)), column(NEXT_IS_OLD)]));
    }
}

impl AddSteps for Vec<Step> {}

/// These columns of any earlier rows, and then of the new ones.
pub fn appended(earlier: Option<Query>, new: Query, columns: &[Column]) -> Query {
    let Some(mut earlier) = earlier else { return new };
    earlier.steps.push(Step::Union { other: Box::new(new), names: names_of(columns) });
    earlier
}

/// One table and then another, with a `flag` that is true in the first. Each is given with its
/// columns, and is NA in those of the other.
pub fn stacked(flag: &str, first: (Query, &[String]), second: (Query, &[String])) -> Query {
    let all: BTreeSet<_> = first.1.iter().chain(second.1).cloned().chain([flag.into()]).collect();
    let side = |(mut query, has): (Query, &[String]), is_first: bool| {
        for name in all.iter().filter(|name| !has.contains(name)) {
            query.steps.derive(name, Expr::logical((name == flag).then_some(is_first)));
        }
        query.steps.select(all.clone());
        query
    };
    let (mut query, other) = (side(first, true), side(second, false));
    query.steps.push(Step::Union { other: Box::new(other), names: all.into_iter().collect() });
    query
}
