//! Bringing back columns that were worked out elsewhere, such as in R, for each row or key.

use serde::{Deserialize, Serialize};

use super::join::JoinStep;
use super::node::Op;
use super::query::Query;
use super::table::Table;
use crate::base::Result;
use crate::operate::join::{JoinKind, Rules};

/// A join in which each row has one match, of a table that is in the order of the keys already. So
/// it changes no order, and is left out if nothing reads its columns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LookUp {
    /// Where the columns are.
    pub other: Query,
    /// The table's column and the other's, for each key.
    pub keys: Vec<(String, String)>,
    /// The columns to bring back.
    pub names: Vec<String>,
}

impl Table<'_> {
    pub(super) fn look_up(&mut self, step: &LookUp) -> Result<()> {
        let shown: Vec<_> = self.schema.iter().map(|it| it.name.clone()).collect();
        let (columns, order) = (self.columns.clone(), self.order.clone());
        self.join(&JoinStep {
            right: step.other.clone(),
            rules: Rules { na_matches: true, ..Rules::of(JoinKind::Left) },
            keys: step.keys.clone(),
            inequalities: Vec::new(),
            closest: false,
            as_of: None,
            merges_keys: false,
            names: [&shown[..], &step.names].concat(),
            right_columns: step.names.clone(),
        })?;
        if let Op::Join(join) = &mut self.node.op {
            join.is_look_up = true;
        }
        let found = self.columns.split_off(shown.len());
        self.order = order;
        self.show_only(&shown, columns);
        step.names.iter().zip(found).for_each(|(name, column)| self.show(name, column));
        Ok(())
    }
}
