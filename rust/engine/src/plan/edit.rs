//! Changing a table's rows by those of another that have the same keys, as dplyr's `rows_*()` do.
//! The rows are matched by a join, so an edit has all of a join's strategies, and its order.

use serde::{Deserialize, Serialize};

use super::join::JoinStep;
use super::query::{Grouping, Query, Step};
use crate::expr::Expr;
use crate::operate::join::{JoinKind, Rules};
use crate::operate::{Call, Function};

const FOUND: &str = ".keyplyr_found";
const SAME_KEY: &str = "Two rows of `y` have the same key.";
const TAKEN_KEY: &str = "A row of `y` has a key that `x` has already.
Use `conflict = \"ignore\"` to leave such rows out, or `rows_upsert()` to update them.";

/// An edit. Missing keys match. It leaves some hidden columns in sight.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Edit {
    /// The other table.
    pub other: Query,
    /// The columns of both by which rows match.
    pub keys: Vec<String>,
    /// The columns of both that may change.
    pub columns: Vec<String>,
    /// What becomes of a row that matches.
    pub action: Action,
    /// Whether a row of the other table that matches none is an error.
    pub must_match: bool,
}

/// What becomes of a row that matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// It takes the values of its match, of which there may be only one.
    Update,
    /// The same, where its own are missing.
    Patch,
    Delete,
    /// It is an error, since it was to be added to the other table.
    Refuse,
}

fn derive(name: &str, expr: Expr) -> Step {
    Step::Derive { name: name.into(), expr, like: None }
}

fn insist(ok: Expr, message: &str) -> Step {
    let args = [ok].into_iter().chain(["error", "join", message].map(Expr::text));
    Step::Filter { expr: Expr::call("insist", args.collect()) }
}

fn is_missing(column: &str) -> Expr {
    Expr::call("is.na", vec![Expr::column(column)])
}

impl Edit {
    /// The other table with one row for each key, and a column that says that it is there.
    fn matches(&self) -> Query {
        let (mut other, over) = (self.other.clone(), Grouping::by(self.keys.clone()));
        if matches!(self.action, Action::Update | Action::Patch) {
            let call = Call::new(Function::Count, Vec::new());
            let is_alone = Expr::call("==", vec![Expr::column(FOUND), Expr::integer(1)]);
            other.steps.push(Step::Window { name: FOUND.into(), call, over, order_by: None });
            other.steps.push(insist(is_alone, SAME_KEY));
        } else {
            let (names, calls) = Default::default();
            other.steps.push(Step::Summarise { names, calls, over, by_first_row: false });
        }
        other.steps.push(derive(FOUND, Expr::logical(Some(true))));
        other
    }

    /// A join that gives the columns `shown`, and each of `added` under its new name.
    fn join(
        &self,
        kind: JoinKind,
        right: Query,
        shown: Vec<String>,
        added: Vec<(String, String)>,
    ) -> Step {
        let (right_columns, names): (_, Vec<_>) = added.into_iter().unzip();
        Step::Join(Box::new(JoinStep {
            right,
            rules: Rules { na_matches: true, right_must_match: self.must_match, ..Rules::of(kind) },
            keys: self.keys.iter().map(|key| (key.clone(), key.clone())).collect(),
            inequalities: Vec::new(),
            closest: false,
            as_of: None,
            merges_keys: kind == JoinKind::Left,
            names: [shown, names].concat(),
            right_columns,
        }))
    }

    /// Its steps, on a table that has these columns in sight.
    pub fn steps(&self, shown: Vec<String>) -> Vec<Step> {
        if self.action == Action::Delete && !self.must_match {
            return vec![self.join(JoinKind::Anti, self.other.clone(), shown, Vec::new())];
        }
        let new = |at: usize| format!(".keyplyr_new{at}");
        let added = self.columns.iter().cloned().zip((0..).map(new));
        let added = added.chain([(FOUND.into(), FOUND.into())]).collect();
        let mut steps = vec![self.join(JoinKind::Left, self.matches(), shown, added)];
        let changed = |(at, column): (usize, &String)| {
            let mut takes_new = Expr::call("!", vec![is_missing(FOUND)]);
            if self.action == Action::Patch {
                takes_new = Expr::call("&", vec![takes_new, is_missing(column)]);
            }
            let cases = vec![takes_new, Expr::column(new(at)), Expr::column(column)];
            derive(column, Expr::call("if_else", cases))
        };
        match self.action {
            Action::Update | Action::Patch => {
                steps.extend(self.columns.iter().enumerate().map(changed));
            }
            Action::Delete => steps.push(Step::Filter { expr: is_missing(FOUND) }),
            Action::Refuse => steps.push(insist(is_missing(FOUND), TAKEN_KEY)),
        }
        steps
    }
}
