//! The columns of a program, each with a name of its own, and short ways to write steps on them.

use std::collections::{BTreeSet, HashMap};

use crate::base::Result;
use crate::expr::Expr;
use crate::operate::{Call, Function};
use crate::plan::{Grouping, Query, Step, helper, type_of_expr};
use crate::types::{Column, Schema, Type};

/// Flags of a row in a stage's work: it is saved state, it is to be handed on, it is to be saved,
/// and it shows that a new row comes before a saved one.
pub const OLD: &str = "old";
pub const EMIT: &str = "emit";
pub const KEEP: &str = "keep";
pub const LATE: &str = "late";

/// The type of every column that has been named.
#[derive(Clone, Default)]
pub struct Catalogue(HashMap<String, Type>);

impl Catalogue {
    pub fn fresh(&mut self, ty: Type) -> String {
        let name = format!("c{}", self.0.len());
        self.0.insert(name.clone(), ty);
        name
    }

    pub fn ty(&self, name: &str) -> &Type {
        &self.0[name]
    }

    pub fn schema<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Schema {
        names.into_iter().map(|name| Column::new(name, self.ty(name).clone())).collect()
    }

    pub fn type_of(&self, expr: &Expr) -> Result<Type> {
        type_of_expr(expr, |name| Ok(self.ty(name).clone()))
    }

    /// Adds the step that makes a new column.
    pub fn derive(&mut self, expr: Expr, steps: &mut Vec<Step>) -> Result<String> {
        let name = self.fresh(self.type_of(&expr)?);
        steps.derive(&name, expr);
        Ok(name)
    }

    /// A new column for the result of a call.
    pub fn result_of(&mut self, call: &Call) -> Result<String> {
        let args: Vec<_> = call.columns().map(|arg| self.ty(arg).clone()).collect();
        Ok(self.fresh(call.result_type(&args)?))
    }
}

/// Whether two types are the same but for their R attributes.
pub fn is_alike(a: &Type, b: &Type) -> bool {
    (&a.data, &a.class) == (&b.data, &b.class)
}

pub fn without_repeats(mut names: Vec<String>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    names.retain(|name| seen.insert(name.clone()));
    names
}

pub fn names_of(schema: &[Column]) -> Vec<String> {
    schema.iter().map(|column| column.name.clone()).collect()
}

pub fn column(name: &str) -> Expr {
    Expr::column(name)
}

pub fn flag(value: bool) -> Expr {
    Expr::logical(Some(value))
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

pub fn choose(test: Expr, yes: Expr, no: Expr) -> Expr {
    apply("if_else", [test, yes, no])
}

/// Adding to a list of steps.
pub trait AddSteps {
    fn derive(&mut self, name: &str, expr: Expr);
    fn window(&mut self, name: &str, call: Call, over: &Grouping);
    fn summarise(&mut self, names: Vec<String>, calls: Vec<Call>, over: Grouping);
    fn keep_where(&mut self, expr: Expr);
    fn select(&mut self, names: Vec<String>);
    fn union(&mut self, other: Query, names: Vec<String>);
}

impl AddSteps for Vec<Step> {
    fn derive(&mut self, name: &str, expr: Expr) {
        self.push(Step::Derive { name: name.into(), expr, like: None });
    }

    fn window(&mut self, name: &str, call: Call, over: &Grouping) {
        self.push(Step::Window { name: name.into(), call, over: over.clone(), order_by: None });
    }

    fn summarise(&mut self, names: Vec<String>, calls: Vec<Call>, over: Grouping) {
        self.push(Step::Summarise { names, calls, over, by_first_row: false });
    }

    fn keep_where(&mut self, expr: Expr) {
        self.push(Step::Filter { expr });
    }

    fn select(&mut self, names: Vec<String>) {
        let names = without_repeats(names);
        self.push(Step::Select { from: names.clone(), names });
    }

    fn union(&mut self, other: Query, names: Vec<String>) {
        self.push(Step::Union { other: Box::new(other), names });
    }
}

/// One table and then another, with a `flag` that is true in the first. Each is given with its
/// columns, and is NA in those of the other.
pub fn stacked(flag: &str, first: (Query, &[String]), second: (Query, &[String])) -> Query {
    let all: BTreeSet<_> = first.1.iter().chain(second.1).cloned().chain([flag.into()]).collect();
    let side = |(mut query, has): (Query, &[String]), is_first: bool| {
        for name in all.iter().filter(|name| !has.contains(name)) {
            query.steps.derive(name, Expr::logical((name == flag).then_some(is_first)));
        }
        query.steps.select(all.iter().cloned().collect());
        query
    };
    let (mut query, other) = (side(first, true), side(second, false));
    query.steps.union(other, all.into_iter().collect());
    query
}

/// Whether the next row of the key is a saved one.
pub const NEXT_IS_OLD: &str = "next is old";

/// Makes [`NEXT_IS_OLD`] and [`LATE`]. If any new row precedes a saved one, one does so directly.
pub fn find_late(steps: &mut Vec<Step>, over: &Grouping) {
    steps.window(NEXT_IS_OLD, helper(Function::Lead { n: 1 }, &[OLD], None), over);
    steps.derive(LATE, apply("&", [not(column(OLD)), column(NEXT_IS_OLD)]));
}
