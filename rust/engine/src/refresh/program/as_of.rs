//! An as-of join that looks back, of two tables that both grow.
//!
//! ```text
//! right   r   r   r       r   r      The state is a key's last left row, as a mark, and its right
//! left      l   l     l              rows from the one that that matched. A new row of either side
//! kept            r   l   r   r      that comes before the mark is late.
//! ```

use serde::Serialize;

use super::StageFeed;
use super::columns::{AddSteps, Catalogue, KEEP, LATE, OLD, stacked};
use super::columns::{apply, choose, column, flag, is_missing, names_of, not};
use super::orders::ordered_by;
use super::prune::{Live, prune_join};
use crate::expr::Expr;
use crate::operate::{Frame, Function};
use crate::plan::{Grouping, JoinStep, Query, Step, helper};
use crate::types::{Column, Schema, Type};

const IS_LEFT: &str = "is left";

#[derive(Clone, Serialize)]
pub struct AsOfWork {
    pub right: StageFeed,
    /// The join, whose right side is yet to be given.
    pub join: JoinStep,
    /// The columns of the right, and then [`IS_LEFT`].
    pub state: Schema,
}

impl AsOfWork {
    /// Makes `live` what the left must give, and gives what the right must.
    pub fn prune(&mut self, live: &mut Live, catalogue: &Catalogue) -> Live {
        prune_join(&mut self.join, live);
        let right: Live =
            self.join.right_columns.iter().cloned().chain(self.join.compared().1).collect();
        self.state = catalogue.schema(&right);
        self.state.push(Column::new(IS_LEFT, Type::LOGICAL));
        right
    }

    fn right_columns(&self) -> Vec<String> {
        names_of(&self.state[..self.state.len() - 1])
    }

    /// The query that gives the state's columns, with [`KEEP`] and [`LATE`].
    pub fn state_query(&self, mut left: Query, mut new: Query, state: Option<Query>) -> Query {
        let ((from, mut names), all) = (self.join.compared(), names_of(&self.state));
        let (x, y) = (&self.join.inequalities[0].left, &self.join.inequalities[0].right);
        // A row with no time matches nothing.
        left.steps.keep_where(not(is_missing(x)));
        left.steps.push(Step::Select { names: names.clone(), from });
        new.steps.keep_where(not(is_missing(y)));
        let mut new = stacked(IS_LEFT, (left, &names), (new, &self.right_columns()));
        let mut query = match state {
            Some(state) => stacked(OLD, (state, &all), (new, &all)),
            None => {
                new.steps.derive(OLD, flag(false));
                new
            }
        };

        names.pop();
        let is_strict = self.join.inequalities[0].comparison.is_strict();
        let order = vec![ordered_by(y, false), ordered_by(IS_LEFT, is_strict)];
        let (over, steps) = (Grouping { order, ..Grouping::by(names) }, &mut query.steps);
        let mut count = |name: &str, test: Expr, frame: Option<Frame>| {
            steps.derive(name, test);
            steps.window(name, helper(Function::Sum { na_rm: true }, &[name], frame), &over);
            column(name)
        };
        let (is_left, so_far) = (|| column(IS_LEFT), Some(Frame::RUNNING));
        let is_mark = || apply("&", [column(OLD), is_left()]);
        let before_mark = apply("<", [count("a", is_mark(), so_far), count("b", is_mark(), None)]);
        let is_last = apply("==", [count("c", is_left(), so_far), count("d", is_left(), None)]);
        let (rights, matched) = (count("e", not(is_left()), so_far), "matched");
        steps.derive(matched, choose(is_left(), rights.clone(), Expr::integer(0)));
        steps.window(matched, helper(Function::Max { na_rm: false }, &[matched], None), &over);
        steps.derive(KEEP, choose(is_left(), is_last, apply(">=", [rights, column(matched)])));
        steps.derive(LATE, apply("&", [not(column(OLD)), before_mark]));
        steps.select(all.into_iter().chain([KEEP, LATE].map(String::from)).collect());
        query
    }

    /// The query that joins the new left rows to the saved and new right ones.
    pub fn join_query(&self, mut left: Query, mut right: Query, state: Option<Query>) -> Query {
        if let Some(mut state) = state {
            state.steps.keep_where(not(column(IS_LEFT)));
            state.steps.union(right, self.right_columns());
            right = state;
        }
        let names = &self.join.names;
        left.steps.select(names[..names.len() - self.join.right_columns.len()].to_vec());
        left.steps.push(Step::Join(Box::new(JoinStep { right, ..self.join.clone() })));
        left
    }
}
