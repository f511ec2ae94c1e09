//! The first rows of each key. A pass ranks the rows and a filter keeps the best, and the pass is
//! told its `limit`, so that rows which can't be among them needn't be sorted.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

use super::calls::helper;
use super::node::{Node, Op, PassColumn};
use super::query::{Grouping, Step};
use super::table::Table;
use crate::base::Result;
use crate::expr::Expr;
use crate::operate::{Call, Frame, Function};

const TIE_WARNING: &str = "Rows tie for the last place in a slice, so input order chose among them.
Order by more columns, as in `tibble(a, b)`, or call `arrange()` or `window_order()` first.";

/// A slice. It leaves some hidden columns in sight.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Top {
    /// The keys, and the order of their rows.
    pub over: Grouping,
    /// The columns of that order by which rows are ranked. The rest only break ties.
    pub ranks: Vec<String>,
    /// How many rows each key keeps.
    pub size: Expr,
    /// Which those are.
    pub takes: Takes,
    /// Whether rows with a missing rank are then dropped.
    pub na_rm: bool,
}

/// The rows that a slice keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Takes {
    First,
    Last,
    /// The first, and those that tie with them.
    Ties,
    /// The first, with a warning if one that is left out ties with them.
    Untied,
}

fn number_of(constant: &Expr) -> Option<f64> {
    let Expr::Literal(literal) = constant else { return None };
    let array = literal.to_array().ok().filter(|_| literal.ty().data.is_numeric())?;
    arrow_cast::cast(&array, &DataType::Float64)
        .ok()?
        .as_primitive::<Float64Type>()
        .iter()
        .next()?
}

fn is_known(column: &String) -> Expr {
    Expr::call("!", vec![Expr::call("is.na", vec![Expr::column(column)])])
}

impl Top {
    fn window(&self, call: Call, steps: &mut Vec<Step>) -> String {
        let name = format!(".keyplyr_top{}", steps.len());
        let over = self.over.clone();
        steps.push(Step::Window { name: name.clone(), call, over, order_by: None });
        name
    }

    /// A column that says whether a row's ranks differ from those before it. NaN and NA tie.
    fn ends_tie(&self, steps: &mut Vec<Step>) -> String {
        steps.push(Step::Order { over: self.over.clone() });
        let value = |rank: &String| {
            let name = format!(".keyplyr_top{}", steps.len());
            let cases = vec![is_known(rank), Expr::column(rank), Expr::logical(None)];
            let expr = Expr::call("if_else", cases);
            steps.push(Step::Derive { name: name.clone(), expr, like: None });
            name
        };
        let values = self.ranks.iter().map(value).collect();
        self.window(Call::new(Function::IsNew, values), steps)
    }

    /// The steps that rank the rows, ending in a pass, and then those that keep some.
    pub fn steps(&self) -> [Vec<Step>; 2] {
        let (mut steps, call) = (Vec::new(), |function| Call::new(function, Vec::new()));
        let place = match self.takes {
            Takes::First | Takes::Untied => {
                Expr::column(self.window(call(Function::RowNumber), &mut steps))
            }
            Takes::Last => {
                let counts = [Function::Count, Function::RowNumber];
                let counts = counts.map(|it| Expr::column(self.window(call(it), &mut steps)));
                Expr::call("+", vec![Expr::call("-", counts.into()), Expr::integer(1)])
            }
            Takes::Ties => {
                let is_new = self.ends_tie(&mut steps);
                let number = self.window(helper(Function::RowNumber, &[], None), &mut steps);
                let first_tied = helper(Function::Last, &[&number], Some(Frame::RUNNING));
                Expr::column(self.window(first_tied.filtered(is_new), &mut steps))
            }
        };
        let ranking = steps.len();
        let within = |size: Expr| Expr::call("<=", vec![place.clone(), size]);
        let known = self.ranks.iter().filter(|_| self.na_rm).map(is_known);
        let keep = |first: Expr| [first].into_iter().chain(known).map(|expr| Step::Filter { expr });
        let is_kept = within(self.size.clone());
        if self.takes == Takes::Untied {
            let sum = || Expr::call("+", vec![self.size.clone(), Expr::double(1.0)]);
            steps.extend(keep(within(self.limit().map_or_else(sum, Expr::double))));
            let is_new = Expr::column(self.ends_tie(&mut steps));
            let mut check = vec![Expr::call("|", vec![is_kept.clone(), is_new])];
            check.extend(["warning", "ties", TIE_WARNING].map(Expr::text));
            steps.extend([Expr::call("insist", check), is_kept].map(|expr| Step::Filter { expr }));
        } else {
            steps.extend(keep(is_kept));
        }
        let keeping = steps.split_off(ranking);
        [steps, keeping]
    }

    /// How many of a key's first rows it must see, if that is known beforehand.
    fn limit(&self) -> Option<f64> {
        let size = number_of(&self.size)?;
        match self.takes {
            Takes::First => Some(size),
            Takes::Untied => Some(size + 1.0),
            // With no ranks, all rows tie.
            Takes::Ties => (!self.ranks.is_empty()).then_some(size),
            Takes::Last => None,
        }
    }
}

impl Table<'_> {
    pub(super) fn top(&mut self, top: &Top) -> Result<()> {
        let [ranking, keeping] = top.steps();
        ranking.iter().try_for_each(|step| self.apply(step))?;
        if let Op::Window { limit, .. } = &mut self.node.op {
            *limit = top.limit().map(|rows| rows as usize);
        }
        keeping.iter().try_for_each(|step| self.apply(step))
    }
}

/// Tells a pass of a `condition` on its rows, if that is the user's own way to write a slice, as in
/// `filter(row_number() <= 3)`.
pub(super) fn tell_pass(node: &mut Node, condition: &Expr) {
    match (&mut node.op, condition) {
        (Op::Filter { input, .. }, _) => tell_pass(input, condition),
        (Op::Window { items, limit, .. }, Expr::Call { name, args }) => {
            let ("<" | "<=" | "==", [Expr::Column(column), bound]) = (name.as_str(), &args[..])
            else {
                return;
            };
            let is_number = |(name, item): &(String, PassColumn)| {
                name == column
                    && matches!(item, PassColumn::Window(it) if it.function == Function::RowNumber)
            };
            let most = number_of(bound).filter(|_| items.iter().any(is_number));
            *limit = most.map(|rows| rows as usize).into_iter().chain(*limit).min();
        }
        _ => {}
    }
}
