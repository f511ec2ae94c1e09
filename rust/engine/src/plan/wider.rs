//! Checking a pivot from rows to columns, and giving its rows the order of their first cells.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::calls::helper;
use super::node::{Key, Op, Over};
use super::query::Grouping;
use super::row_order::{RowOrder, then};
use super::table::Table;
use crate::base::Result;
use crate::expr::Expr;
use crate::operate::Function;
use crate::types::Type;

/// A sort costs something for each column of each block. So past this many cells, the rows are put
/// in their final order while they are still long.
const MOST_SORTED_CELLS: usize = 32;

/// A pivot as R asks for it. It gives the `keys` and then the cells, in one row for each key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WiderStep {
    /// The id columns.
    pub keys: Vec<String>,
    /// An integer column that numbers each row's label from 1.
    pub label: String,
    /// The columns to spread.
    pub values: Vec<WideValue>,
    /// A column of row numbers. The keys come out in the order of their least, or else their own.
    pub place: Option<String>,
    /// With no `place`, whether later steps see the keys in the order of their first rows.
    pub by_first_row: bool,
}

/// A column to spread.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WideValue {
    /// Its name.
    pub column: String,
    /// A new column for each label.
    pub names: Vec<String>,
    /// The constant for cells that have no row.
    pub fill: Option<Expr>,
}

/// A pivot in the tree. Each row of its result needs all the rows of one key.
#[derive(Clone, Debug)]
pub struct Wider {
    /// The columns that are the same throughout a key, and stay.
    pub ids: Vec<String>,
    /// As in [`WiderStep`].
    pub label: String,
    /// How many labels there are.
    pub labels: usize,
    /// The columns to spread.
    pub values: Vec<Cells>,
    /// A column of row numbers, and the one that gets each key's least.
    pub first: Option<(String, String)>,
}

/// The columns that one is spread over.
#[derive(Clone, Debug)]
pub struct Cells {
    /// The values.
    pub column: String,
    /// Each label, counted from 0, and its column.
    pub names: Vec<(usize, String)>,
    /// The value of a cell that has no row. Any column that it reads is missing.
    pub fill: Option<Expr>,
}

impl Wider {
    /// The columns that it reads.
    pub fn reads(&self) -> impl Iterator<Item = &String> {
        let values = self.values.iter().map(|it| &it.column);
        self.ids.iter().chain([&self.label]).chain(values).chain(self.first.iter().map(|it| &it.0))
    }

    /// The columns that it spreads the values over.
    pub fn cells(&self) -> impl Iterator<Item = &String> {
        self.values.iter().flat_map(|it| &it.names).map(|it| &it.1)
    }

    /// The columns of its result.
    pub fn gives(&self) -> impl Iterator<Item = &String> {
        self.ids.iter().chain(self.cells()).chain(self.first.iter().map(|it| &it.1))
    }

    /// The same rows, with only the columns `wanted`.
    #[must_use]
    pub fn giving_only(&self, wanted: &BTreeSet<&String>) -> Self {
        let mut wider = self.clone();
        wider.ids.retain(|it| wanted.contains(it));
        wider.values.iter_mut().for_each(|it| it.names.retain(|it| wanted.contains(&it.1)));
        wider.values.retain(|it| !it.names.is_empty());
        wider.first.take_if(|it| !wanted.contains(&it.1));
        wider
    }
}

impl Table<'_> {
    fn cells(&mut self, value: &WideValue) -> Result<Cells> {
        let (mut column, mut fill) = (self.resolve(&value.column)?, None);
        if let Some(constant) = &value.fill {
            // The fill takes the type of the values, which is then the one that R computes in.
            let own = Expr::column(&column);
            let filled = Expr::call("replace_na", vec![own.clone(), constant.clone()]);
            let cell = |is_there| {
                Expr::call(
                    "if_else",
                    vec![Expr::logical(Some(is_there)), own.clone(), filled.clone()],
                )
            };
            if self.expr_type(&cell(true))? != self.type_of(&column) {
                column = self.compute(&value.column, cell(true))?;
            }
            fill = Some(cell(false));
        }
        let ty = self.type_of(&column);
        let names = value.names.iter().map(|name| self.names.column(name, ty.clone()));
        Ok(Cells { column, names: names.enumerate().collect(), fill })
    }

    pub(super) fn wider(&mut self, step: &WiderStep) -> Result<()> {
        let (keys, label) = (self.resolve_all(&step.keys)?, self.resolve(&step.label)?);
        let mut over = self.over(&Grouping::by(step.keys.clone()))?;
        let values = step.values.iter().map(|it| self.cells(it)).collect::<Result<Vec<_>>>()?;
        let labels = values.first().map_or(0, |it| it.names.len());
        let ids = over.keys.iter().map(|key| key.column.clone()).collect();
        let mut wider = Wider { ids, label, labels, values, first: None };
        let (mut order, mut sort) = (RowOrder::by(over.keys.clone()), Vec::new());
        match &step.place {
            _ if keys.is_empty() => {}
            Some(place) if wider.cells().count() > MOST_SORTED_CELLS => {
                let least = helper(Function::Min { na_rm: false }, &[&self.resolve(place)?], None);
                let first = self.window("first row", least, &over, None)?;
                let keys = vec![Key::ascending(&first)];
                order = RowOrder::by(then(&keys, &over.keys));
                over = Over { keys, groups: 1, warn_ties: false, is_internal: true };
                wider.ids.push(first);
            }
            Some(place) => {
                let first = self.names.column("first row", Type::INTEGER64);
                sort.push(Key::ascending(&first));
                wider.first = Some((self.resolve(place)?, first));
            }
            None if step.by_first_row => {
                let first = self.names.position();
                order.appeared_at(&first);
                wider.first = Some((self.first_row().args.remove(0), first));
            }
            None => {}
        }
        let names = step.keys.iter().chain(step.values.iter().flat_map(|it| &it.names));
        let columns = keys.into_iter().chain(wider.cells().cloned()).collect();
        self.wrap(|input| Op::Wider { input, over, wider });
        self.order = order;
        self.show_only(&Vec::from_iter(names.cloned()), columns);
        self.arrange(&sort);
        Ok(())
    }
}
