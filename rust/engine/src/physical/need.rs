//! What a stage wants of the table below it.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::expr::Expr;
use crate::plan::Key;

/// Some columns of a node.
#[derive(Clone, Debug)]
pub struct Need {
    /// The columns, none twice, in the order that batches must hold them.
    pub columns: Vec<String>,
    /// Whether the consumer can see the order of the rows.
    pub order: bool,
}

impl Need {
    /// No columns yet.
    pub fn nothing(order: bool) -> Self {
        Self { columns: Vec::new(), order }
    }

    /// With these columns too.
    #[must_use]
    pub fn with<'a>(&self, more: impl IntoIterator<Item = &'a String>) -> Self {
        let mut seen: HashSet<&str> = self.columns.iter().map(String::as_str).collect();
        let mut columns = self.columns.clone();
        columns.extend(more.into_iter().filter(|column| seen.insert(column.as_str())).cloned());
        Self { columns, order: self.order }
    }

    /// With the columns of these keys.
    #[must_use]
    pub fn with_keys(&self, keys: &[Key]) -> Self {
        self.with(keys.iter().map(|key| &key.column))
    }

    /// With the columns that these read.
    #[must_use]
    pub fn with_exprs(&self, exprs: &[Expr]) -> Self {
        let mut columns = BTreeSet::new();
        exprs.iter().for_each(|expr| expr.columns(&mut columns));
        self.with(&columns)
    }

    /// Less these columns.
    #[must_use]
    pub fn without<'a>(&self, made: impl IntoIterator<Item = &'a String>) -> Self {
        let made: HashSet<_> = made.into_iter().collect();
        let columns = self.columns.iter().filter(|it| !made.contains(it)).cloned().collect();
        Self { columns, order: self.order }
    }

    /// For a consumer that can or can't see the order.
    #[must_use]
    pub fn in_order(&self, order: bool) -> Self {
        Self { columns: self.columns.clone(), order }
    }

    /// Whether it is one of the columns.
    pub fn has(&self, column: &str) -> bool {
        self.columns.iter().any(|it| it == column)
    }

    /// Of columns that are made one after the other, those that this need comes to, in order. With
    /// them comes the need of what they are made from.
    pub fn trace<'a, T: Clone + 'a, C: IntoIterator<Item = String>>(
        &self,
        last_first: impl Iterator<Item = (&'a String, &'a T)>,
        reads: impl Fn(&T) -> C,
    ) -> (Vec<(String, T)>, Self) {
        let (mut all, mut live) = (self.columns.clone(), Vec::new());
        let mut wanted: HashSet<_> = all.iter().cloned().collect();
        for (name, how) in last_first {
            if wanted.contains(name) {
                all.extend(reads(how).into_iter().filter(|column| wanted.insert(column.clone())));
                live.push((name.clone(), how.clone()));
            }
        }
        live.reverse();
        let inner = Self { columns: all, order: self.order }.without(live.iter().map(|it| &it.0));
        (live, inner)
    }
}

/// Where each of the `wanted` columns stands among `columns`.
pub fn positions<'a, 'b>(
    columns: impl IntoIterator<Item = &'a String>,
    wanted: impl IntoIterator<Item = &'b String>,
) -> Vec<usize> {
    let places: HashMap<_, _> = columns.into_iter().map(String::as_str).zip(0..).collect();
    let place = |column: &String| {
        *places.get(column.as_str()).unwrap_or_else(|| panic!("{column:?} was not asked for"))
    };
    wanted.into_iter().map(place).collect()
}
