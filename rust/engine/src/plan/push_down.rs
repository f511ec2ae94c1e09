//! Moving filters towards the sources, as far as they can go without changing a result.

use std::collections::BTreeSet;

use super::names::Namespace;
use super::node::{Node, Op, columns_of};
use super::table::Table;
use super::top::tell_pass;
use crate::expr::Expr;

impl Table<'_> {
    /// Keeps the rows for which `expr`, an expression of the tree's columns, is true.
    pub(super) fn filter(&mut self, expr: Expr) {
        match expr {
            Expr::Call { name, args }
                if name == "&" && args.iter().all(|it| self.is_logical(it)) =>
            {
                args.into_iter().for_each(|arg| self.filter(arg));
            }
            expr => push_into(&mut self.node, expr, self.names),
        }
    }

    fn is_logical(&self, expr: &Expr) -> bool {
        self.expr_type(expr).is_ok_and(|ty| ty.data == arrow_schema::DataType::Boolean)
    }
}

/// Whether a filter on these columns keeps or drops each key whole. A key of doubles may hold
/// both 0 and -0, which a filter can tell apart.
fn drops_whole_keys<'a>(
    columns: &BTreeSet<String>,
    keys: impl Iterator<Item = &'a String>,
    names: &Namespace,
) -> bool {
    let keys: Vec<_> = keys.collect();
    let is_exact_key = |it| keys.contains(&it) && !names.type_of(it).data.is_floating();
    !keys.is_empty() && columns.iter().all(is_exact_key)
}

/// A condition on just the columns that pass `is_own`, which is true wherever `expr` is.
fn implied(expr: &Expr, is_own: &impl Fn(&String) -> bool) -> Option<Expr> {
    let each = |args: &[Expr]| Vec::from_iter(args.iter().map(|arg| implied(arg, is_own)));
    let joined = |name, all: Vec<Expr>| all.into_iter().reduce(|a, b| Expr::call(name, vec![a, b]));
    let columns = columns_of(expr);
    match expr {
        Expr::Call { .. } if !columns.is_empty() && columns.iter().all(is_own) => {
            Some(expr.clone())
        }
        Expr::Call { name, args } if name == "&" => {
            joined("&", each(args).into_iter().flatten().collect())
        }
        Expr::Call { name, args } if name == "|" => {
            joined("|", each(args).into_iter().collect::<Option<_>>()?)
        }
        _ => None,
    }
}

/// Whether a filter on these columns gives the same rows below this node as above.
fn can_pass(node: &Node, columns: &BTreeSet<String>, names: &Namespace) -> bool {
    match &node.op {
        Op::Derive { name, .. } => !columns.contains(name),
        Op::Repeat { repeat, .. } => !repeat.makes().into_iter().any(|it| columns.contains(it)),
        Op::Wider { wider, .. } => drops_whole_keys(columns, wider.ids.iter(), names),
        Op::Sort { .. } => true,
        // Filters stay in their order unless there is a keyed step to get below.
        Op::Filter { input, .. } => can_pass(input, columns, names) && !input.is_row_wise(),
        Op::Window { over, .. } | Op::Summarise { over, .. } => {
            drops_whole_keys(columns, over.group_keys().iter().map(|key| &key.column), names)
        }
        Op::Join(join) => join.lets_pass(columns, false),
        Op::Walk(walk) if walk.keeps_rows() => !columns.iter().any(|it| walk.makes(it)),
        Op::Walk(walk) => {
            drops_whole_keys(columns, walk.group_keys().iter().map(|key| &key.column), names)
        }
        Op::Union(_) => true,
        Op::Scan(_) | Op::Head { .. } => false,
        // Two readings of a table must give each row the same number.
        Op::Number { name, .. } => names.rankings.contains(name),
        Op::Attach { .. } | Op::Shared(_) => false,
    }
}

/// Tells the scan under some row-wise steps of a filter above them.
fn tell_scan(node: &mut Node, expr: &Expr) {
    match &mut node.op {
        Op::Scan(scan) => scan.filters.push(expr.clone()),
        Op::Derive { input, .. } | Op::Filter { input, .. } => tell_scan(input, expr),
        _ => {}
    }
}

/// Gives each side of the join under some row-wise steps what a harmless filter above them implies
/// of it. Says whether that was all of the filter.
fn tell_sides(node: &mut Node, expr: &Expr, names: &mut Namespace) -> bool {
    match &mut node.op {
        Op::Join(join) => {
            let of_right =
                implied(expr, &|it| join.is_of_right(it)).filter(|_| join.lets_pass_to_right());
            let of_left = implied(expr, &|it| !join.is_of_right(it));
            let of_left = of_left.filter(|it| join.lets_pass(&columns_of(it), true));
            let is_whole = [&of_left, &of_right].contains(&&Some(expr.clone()));
            for (side, own) in [(&mut join.left, of_left), (&mut join.right, of_right)] {
                own.into_iter().for_each(|own| push_into(side, own, names));
            }
            is_whole
        }
        Op::Derive { input, name, .. } => match implied(expr, &|it| it != name) {
            Some(own) => tell_sides(input, &own, names) && own == *expr,
            None => false,
        },
        Op::Filter { input, .. } => tell_sides(input, expr, names),
        Op::Number { input, name, .. } if names.rankings.contains(name) => {
            tell_sides(input, expr, names)
        }
        _ => false,
    }
}

/// Filters the rows of a node, as far below it as the filter can go.
fn push_into(node: &mut Node, expr: Expr, names: &mut Namespace) {
    let columns = columns_of(&expr);
    *node = push(node.take(), expr, &columns, names);
}

fn push(mut node: Node, expr: Expr, columns: &BTreeSet<String>, names: &mut Namespace) -> Node {
    let passes = can_pass(&node, columns, names);
    match &mut node.op {
        Op::Walk(walk) if passes => {
            let is_of_keys =
                !columns.is_empty() && columns.iter().all(|it| walk.right_key(it).is_some());
            if is_of_keys && expr.is_harmless() {
                let own = expr.renamed(&|it| walk.right_key(it).unwrap_or(it).into());
                push_into(&mut walk.inputs[1], own, names);
            }
            push_into(&mut walk.inputs[0], expr, names);
            return node;
        }
        Op::Join(join) if join.lets_pass(columns, expr.is_harmless()) => {
            // A key that the left loses can match nothing on the right.
            if expr.is_harmless() && columns.iter().all(|it| join.right_key(it).is_some()) {
                let own = expr.renamed(&|it| join.right_key(it).unwrap_or(it).into());
                push_into(&mut join.right, own, names);
            }
            push_into(&mut join.left, expr, names);
            return node;
        }
        Op::Union(union) => {
            for at in 0..union.inputs.len() {
                let own = expr.renamed(&|it| union.column_of(at, it));
                push_into(&mut union.inputs[at].0, own, names);
            }
            return node;
        }
        _ => {}
    }
    if passes
        && let Op::Derive { input, .. }
        | Op::Sort { input, .. }
        | Op::Repeat { input, .. }
        | Op::Filter { input, .. }
        | Op::Number { input, .. }
        | Op::Window { input, .. }
        | Op::Wider { input, .. }
        | Op::Summarise { input, .. } = &mut node.op
    {
        **input = push(input.take(), expr, columns, names);
        return node;
    }
    if expr.is_harmless() && tell_sides(&mut node, &expr, names) {
        return node;
    }
    tell_scan(&mut node, &expr);
    tell_pass(&mut node, &expr);
    if let Op::Filter { exprs, .. } = &mut node.op {
        exprs.push(expr);
        return node;
    }
    names.node(Op::Filter { input: Box::new(node), exprs: vec![expr] })
}
