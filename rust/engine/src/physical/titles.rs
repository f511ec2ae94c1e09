//! Words for a plan's columns: the user's name, or else what the column is made from. Constants
//! are left out, since one may be a person's identifier.

use std::collections::{HashMap, HashSet};

use crate::expr::Expr;
use crate::operate::Call;
use crate::plan::{Formula, Key, Node, Op, PassColumn, Plan, WalkWork};

/// Longer lists end in a count.
const LISTED: usize = 8;
/// Deeper parts of an expression are left out.
const DEPTH: usize = 4;

pub(super) fn list<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let mut items: Vec<_> = items.into_iter().map(|item| item.as_ref().to_owned()).collect();
    items.dedup();
    match items.len() {
        0 => "no columns".into(),
        1..=LISTED => items.join(", "),
        count => format!("{} and {} more", items[..LISTED].join(", "), count - LISTED),
    }
}

/// How a column that the user never named is made.
#[derive(Clone, Copy)]
enum ColumnRecipe<'a> {
    Formula(&'a Formula),
    Call(&'a Call),
    Copy(&'a str),
    Words(&'static str),
}

pub(super) struct Titles<'a> {
    named: &'a HashMap<String, String>,
    made: HashMap<&'a str, ColumnRecipe<'a>>,
}

/// Calls that only check or restate their first argument, which stands for them.
const UNSEEN: [&str; 5] = ["insist", "convert", "level", "from_level", "suppressWarnings"];

/// The R function that is nearest to one of the engine's row-wise ones.
fn r_name(name: &str) -> &str {
    match name {
        "choose" => "switch",
        "lookup" => "recode_values",
        "place_among" => "findInterval",
        "draw" => "sample_keys",
        "printf" => "sprintf",
        "piece" | "count_pieces" => "separate",
        "loose_time" => "parse_date_time",
        "elapsed" => "time_length",
        "add_period" => "add_with_rollback",
        other => other,
    }
}

impl<'a> Titles<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let mut titles = Self { named: &plan.named, made: HashMap::new() };
        let (mut nodes, mut shared) = (vec![&plan.root], HashSet::new());
        while let Some(node) = nodes.pop() {
            titles.learn(node);
            nodes.extend(node.inputs());
            match &node.op {
                Op::Attach { side, .. } => nodes.push(side),
                Op::Shared(it) if shared.insert(it.table.id) => nodes.push(&it.table.node),
                _ => {}
            }
        }
        titles
    }

    fn learn(&mut self, node: &'a Node) {
        let mut learn = |name: &'a String, making| _ = self.made.insert(name, making);
        match &node.op {
            Op::Derive { name, formula, .. } => learn(name, ColumnRecipe::Formula(formula)),
            Op::Repeat { repeat, .. } => {
                repeat
                    .makes()
                    .into_iter()
                    .for_each(|it| learn(it, ColumnRecipe::Words("copy's value")));
                learn(&repeat.index, ColumnRecipe::Words("copy number"));
            }
            Op::Wider { wider, .. } => wider.values.iter().for_each(|cells| {
                cells.names.iter().for_each(|it| learn(&it.1, ColumnRecipe::Copy(&cells.column)));
            }),
            Op::Window { items, .. } => items.iter().for_each(|(name, item)| match item {
                PassColumn::Row(formula) => learn(name, ColumnRecipe::Formula(formula)),
                PassColumn::Window(call) => learn(name, ColumnRecipe::Call(call)),
            }),
            Op::Summarise { calls, as_asked, .. } => {
                calls
                    .iter()
                    .chain(as_asked)
                    .for_each(|(name, it)| learn(name, ColumnRecipe::Call(it)));
            }
            Op::Join(join) => {
                join.merged.iter().for_each(|it| learn(&it.0, ColumnRecipe::Copy(&it.1)))
            }
            Op::Walk(walk) => {
                walk.work
                    .calls()
                    .into_iter()
                    .for_each(|it| learn(&it.0, ColumnRecipe::Call(&it.1)));
                if let WalkWork::Split { ends, pieces, .. }
                | WalkWork::Overlay { ends, pieces, .. } = &walk.work
                {
                    pieces
                        .iter()
                        .zip(ends)
                        .for_each(|(it, end)| learn(it, ColumnRecipe::Copy(end)));
                }
            }
            Op::Shared(shared) => {
                let renamed = shared.columns.iter().filter(|(own, theirs)| own != theirs);
                renamed.for_each(|(own, theirs)| learn(own, ColumnRecipe::Copy(theirs)));
            }
            Op::Union(union) => {
                learn(&union.input_number, ColumnRecipe::Words("table number"));
                let firsts = union.columns.iter().zip(&union.inputs[0].1);
                firsts.for_each(|(name, first)| learn(name, ColumnRecipe::Copy(first)));
            }
            _ => {}
        }
    }

    pub fn name(&self, column: &str) -> Option<&String> {
        self.named.get(column)
    }

    pub fn column(&self, column: &str) -> String {
        self.column_at(column, 0)
    }

    pub fn columns<'c>(&self, columns: impl IntoIterator<Item = &'c String>) -> String {
        list(columns.into_iter().map(|column| self.column(column)))
    }

    pub fn keys(&self, keys: &[Key]) -> String {
        list(keys.iter().map(|key| match key.descending {
            true => format!("desc({})", self.column(&key.column)),
            false => self.column(&key.column),
        }))
    }

    /// `name = how`, or only how if the column has no name.
    pub fn definition(&self, column: &str) -> String {
        match (self.name(column), self.making(column, 0)) {
            (Some(name), how) if *name != how => format!("{name} = {how}"),
            (_, how) => how,
        }
    }

    pub fn expression(&self, expr: &Expr) -> String {
        self.expression_at(expr, 0)
    }

    fn column_at(&self, column: &str, depth: usize) -> String {
        self.name(column).cloned().unwrap_or_else(|| self.making(column, depth))
    }

    fn making(&self, column: &str, depth: usize) -> String {
        match self.made.get(column) {
            // What is neither named nor made by a formula numbers the rows.
            None => "row position".into(),
            Some(ColumnRecipe::Words(words)) => (*words).into(),
            Some(ColumnRecipe::Copy(from)) => self.column_at(from, depth),
            Some(ColumnRecipe::Formula(Formula::Convert(from))) => self.column_at(from, depth),
            Some(ColumnRecipe::Formula(Formula::Expr(expr))) => self.expression_at(expr, depth),
            Some(ColumnRecipe::Formula(Formula::Finish(call))) => self.columns(call.columns()),
            Some(ColumnRecipe::Call(_)) if depth > DEPTH => "...".into(),
            Some(ColumnRecipe::Call(call)) => {
                let args = call.columns().map(|arg| self.column_at(arg, depth + 1));
                self.call(call.function.r_name(), args)
            }
        }
    }

    /// Constants that are arguments are mostly options, which say little without their values.
    fn call(&self, name: &str, args: impl Iterator<Item = String>) -> String {
        let is_constant = |arg: &String| arg.starts_with('<') && !arg.contains(' ');
        let args: Vec<_> = args.filter(|arg| !is_constant(arg)).take(LISTED).collect();
        format!("{name}({})", args.join(", "))
    }

    fn expression_at(&self, expr: &Expr, depth: usize) -> String {
        let inner = |arg| self.expression_at(arg, depth + 1);
        match expr {
            Expr::Column(name) => self.column_at(name, depth),
            Expr::Literal(literal) => format!("<{}>", literal.ty()),
            Expr::Call { name, args } if UNSEEN.contains(&name.as_str()) => {
                self.expression_at(&args[0], depth)
            }
            Expr::Call { .. } if depth > DEPTH => "...".into(),
            Expr::Call { name, args } => match (&args[..], name.starts_with(char::is_alphabetic)) {
                ([a], false) => format!("{name}{}", inner(a)),
                ([a, b], false) if depth == 0 => format!("{} {name} {}", inner(a), inner(b)),
                ([a, b], false) => format!("({} {name} {})", inner(a), inner(b)),
                _ => self.call(r_name(name), args.iter().map(inner)),
            },
        }
    }
}
