//! A part of one query's tree, as the start of another query. It is how a refresh runs the plan's
//! own operations on a few files, or on rows that it has saved.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Source;
use super::lower::Plan;
use super::node::{Formula, Key, Node, Op, Scan, label};
use super::query::Query;
use super::row_order::RowOrder;
use super::shared::SharedTable;
use super::table::Table;
use crate::base::{Error, Result};
use crate::expr::Expr;

/// The nodes from `top` down to `bottom`, by way of each one's first input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanPart {
    /// The query whose [`Plan::divisible`] they are of.
    pub query: Arc<Query>,
    /// The node that gives the rows.
    pub top: usize,
    /// The node that a source stands for. Unless it is a scan, that has the tree's column names.
    pub bottom: usize,
    /// Nodes that are left out, since nothing needs what they do.
    pub skipped: Vec<usize>,
    /// Whether every sort is left out too.
    pub in_any_order: bool,
    /// A condition that the rows must meet.
    pub filter: Option<Expr>,
    /// The columns that are given, under the tree's names.
    pub columns: Vec<String>,
}

fn find(node: &Node, id: usize) -> Option<&Node> {
    if node.id == id { Some(node) } else { node.inputs().into_iter().find_map(|it| find(it, id)) }
}

/// The shared tables that have been cut already.
type CutTables = HashMap<usize, Arc<SharedTable>>;

impl Table<'_> {
    /// Becomes the part, with its own source at the bottom.
    pub(super) fn part(&mut self, part: &PlanPart) -> Result<()> {
        let source = self.node.sources()[0].clone();
        let plan = Plan::divisible(&part.query, self.names.large_rows)?;
        let top = find(&plan.root, part.top).ok_or_else(|| Error::internal("a node is missing"));
        let mut node = top?.clone();
        self.names.types.extend(plan.types);
        self.cut(&mut node, part, &source, &mut CutTables::new());
        self.node = node;
        part.filter.iter().for_each(|expr| self.filter(expr.clone()));
        let name = self.names.position();
        self.order = RowOrder::by(vec![Key::ascending(&name)]);
        self.wrap(|input| Op::Number { input, name, detour: None, is_dense: false });
        // A join knows its right side's columns by their numbers, so each needs one of this tree's.
        let own =
            |it: &String| self.derive(label(it), self.type_of(it), Formula::Convert(it.into()));
        let columns = part.columns.iter().map(own).collect();
        self.show_only(&part.columns, columns);
        Ok(())
    }

    fn cut(&mut self, node: &mut Node, part: &PlanPart, source: &Source, done: &mut CutTables) {
        while part.skipped.contains(&node.id)
            || (part.in_any_order && matches!(node.op, Op::Sort { .. }))
        {
            *node = node.first_input_mut().expect("a scan is never skipped").take();
        }
        match &mut node.op {
            Op::Scan(scan) => scan.source = source.clone(),
            op if node.id == part.bottom => {
                let columns = source.schema().iter().map(|it| it.name.clone()).collect();
                *op = Op::Scan(Scan::new(source.clone(), columns, self.names.position()));
            }
            Op::Shared(shared) => {
                if !done.contains_key(&shared.table.id) {
                    let mut node = shared.table.node.clone();
                    self.cut(&mut node, part, source, done);
                    let sources = node.sources().into_iter().cloned().collect();
                    let table = SharedTable { node, sources, ..*shared.table };
                    done.insert(table.id, Arc::new(table));
                }
                shared.table = done[&shared.table.id].clone();
            }
            Op::Attach { input, side, .. } => {
                self.cut(input, part, source, done);
                self.cut(side, part, source, done);
            }
            Op::Join(join) => {
                self.cut(&mut join.left, part, source, done);
                // A few rows of a large left side are quicker to look up, and then to sort.
                let is_few = join.left.source_rows() <= self.names.large_rows;
                if is_few
                    && join.is_in_key_order()
                    && join.as_of.is_none()
                    && !join.rules.keeps_right()
                {
                    join.is_large[0] = false;
                    let (keys, input) = (join.left_order.clone(), Box::new(node.take()));
                    *node = self.names.node(Op::Sort { input, keys, is_total: false });
                }
            }
            _ => node.first_input_mut().into_iter().for_each(|it| self.cut(it, part, source, done)),
        }
    }
}
