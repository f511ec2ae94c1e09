//! Joins. The right side of most is a lookup table, which must stay as it is. That of an as-of join
//! which looks back may grow too:
//!
//! ```text
//! right   r   r   r       r   r      The state is a key's last left row, as a mark, and its right
//! left      l   l     l              rows from the one that that matched. A new row of either side
//! kept            r   l   r   r      that comes before the mark is late.
//! ```

use serde::Serialize;

use super::compile::{Compiler, GrowingNode};
use super::orders::{columns, ordered_by};
use super::steps::{AddSteps, KEEP, LATE, OLD, apply, column, is_missing, names_of, not, stacked};
use super::{Origin, StageFeed, StageWork, appended, decline};
use crate::base::Result;
use crate::expr::Expr;
use crate::operate::{Frame, Function};
use crate::physical::Need;
use crate::plan::{Grouping, Join, JoinStep, Query, Source, Step, helper};
use crate::types::{Column, Schema, Type};

const IS_LEFT: &str = "is left";

#[derive(Clone, Serialize)]
pub struct AsOfWork {
    pub right: StageFeed,
    /// The join, whose right side is yet to be given.
    pub join: JoinStep,
    /// The sort that breaks ties in the left's time.
    tie_break: Vec<Step>,
    /// The columns of the right, and then [`IS_LEFT`].
    pub state: Schema,
}

impl AsOfWork {
    /// The query that gives the state's columns, with [`KEEP`] and [`LATE`].
    pub fn state_query(&self, mut left: Query, mut new: Query, state: Option<Query>) -> Query {
        let ((from, mut names), all) = (self.join.compared(), names_of(&self.state));
        let (x, y) = (&self.join.inequalities[0].left, &self.join.inequalities[0].right);
        // A row with no time matches nothing.
        left.steps.keep_where(not(is_missing(x)));
        left.steps.push(Step::Select { names: names.clone(), from });
        new.steps.keep_where(not(is_missing(y)));
        let mut query = stacked(IS_LEFT, (left, &names), (new, &names_of(&self.right.columns)));
        match state {
            Some(state) => query = stacked(OLD, (state, &all), (query, &all)),
            None => query.steps.derive(OLD, Expr::logical(Some(false))),
        }

        names.pop();
        let is_strict = self.join.inequalities[0].comparison.is_strict();
        let order = vec![ordered_by(y, false), ordered_by(IS_LEFT, is_strict)];
        let over = Grouping { order, ..Grouping::by(names) };
        let steps = &mut query.steps;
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
        steps.derive(matched, apply("if_else", [is_left(), rights.clone(), Expr::integer(0)]));
        steps.window(matched, helper(Function::Max { na_rm: false }, &[matched], None), &over);
        let may_match = apply(">=", [rights, column(matched)]);
        steps.derive(KEEP, apply("if_else", [is_left(), is_last, may_match]));
        steps.derive(LATE, apply("&", [not(column(OLD)), before_mark]));
        steps.select(all.into_iter().chain([KEEP, LATE].map(String::from)));
        query
    }

    /// The query that joins the new left rows to the saved and new right ones.
    pub fn join_query(&self, mut left: Query, right: Query, mut state: Option<Query>) -> Query {
        state.iter_mut().for_each(|state| state.steps.keep_where(not(column(IS_LEFT))));
        let right = appended(state, right, &self.right.columns);
        let JoinStep { names, right_columns, .. } = &self.join;
        let names = names[..names.len() - right_columns.len()].to_vec();
        left.steps.extend_from_slice(&self.tie_break);
        left.steps.push(Step::Select { from: names.clone(), names });
        left.steps.push(Step::Join(Box::new(JoinStep { right, ..self.join.clone() })));
        left
    }
}

impl Compiler<'_> {
    /// Follows the join that is the node `id`.
    pub fn join(&mut self, id: usize, join: &Join, need: &Need) -> Result<GrowingNode> {
        if join.rules.tracks_right() {
            return Err(decline("a join keeps or checks the unmatched rows of its second table"));
        }
        let added = Vec::from_iter(need.columns.iter().filter(|it| join.is_of_right(it)).cloned());
        let compared = Need::nothing(false).with_keys(&join.left_order);
        let compared = compared.with(join.inequalities.iter().map(|it| &it.left));
        self.check_values(&compared.columns)?;
        let left = need.without(&added).with(&compared.columns).with(&join.numbers);
        let looks_back = join.as_of.is_some_and(|it| !it.nearest)
            && join.inequalities[0].comparison.looks_back();
        let ties = match looks_back && need.order {
            true => self.sorted_by(&join.left_order, &join.left)?.1,
            false => Vec::new(),
        };
        let left = left.with_keys(&ties);
        let table = self.follow(&join.left, &left)?;
        let mut tried = self.clone();
        let Some(Ok(right)) = looks_back.then(|| tried.right_feed(join, &table, &added)) else {
            self.stored.extend(added);
            return Ok(GrowingNode { top: id, ..table });
        };
        *self = tried;
        let pairs = columns(&join.left_order).into_iter().zip(columns(&join.right_order));
        let join = JoinStep {
            right: Query::of(Source::Empty(Vec::new())),
            rules: join.rules,
            keys: pairs.take(join.keys).collect(),
            inequalities: join.inequalities.clone(),
            closest: join.closest,
            as_of: join.as_of,
            merges_keys: false,
            names: [&left.columns[..], &added].concat(),
            right_columns: added,
        };
        let state = [&right.columns[..], &[Column::new(IS_LEFT, Type::LOGICAL)]].concat();
        let work = Box::new(AsOfWork { right, join, tie_break: self.sort_steps(&ties), state });
        let stage = self.stage(self.feed(&table, &left)?, StageWork::AsOf(work), &need.columns);
        Ok(self.add_stage(id, table, stage))
    }

    /// Adds the stages of an as-of join's right side, and gives its feed. Fails if it can't grow.
    fn right_feed(
        &mut self,
        join: &Join,
        left: &GrowingNode,
        added: &[String],
    ) -> Result<StageFeed> {
        let compared = Need::nothing(true).with_keys(&join.right_order);
        let (need, ties) =
            (compared.with(added), self.sorted_by(&join.right_order, &join.right)?.1);
        self.check_values(&need.columns)?;
        let right = self.follow(&join.right, &need)?;
        // When a summary hands on all its rows again, the other side has to be read again too.
        let can_start_afresh = !left.is_summarised || matches!(right.origin, Origin::Input(_));
        let has_repeats = compared.columns.len() < join.right_order.len();
        if right.is_summarised || !can_start_afresh || has_repeats || !ties.is_empty() {
            return Err(decline("it is a lookup table"));
        }
        self.feed(&right, &need)
    }
}
