//! Columns that are worked out on a few of a table's rows and columns, and then put back.

use super::node::{Key, Op};
use super::query::AttachedSide;
use super::shared::Shared;
use super::table::Table;
use crate::base::Result;

impl Table<'_> {
    /// A column that ascends with the rows, and is the same however often they are read. For that,
    /// a table that is more than a scan is kept once made.
    pub(super) fn lasting_number(&mut self) -> String {
        let is_rereadable = self.node.is_row_wise();
        let number = self.number();
        if !is_rereadable {
            // The number stands in for the present order, whose keys need not be kept.
            let (present, numbered) = (self.order.present.clone(), vec![Key::ascending(&number)]);
            let mut columns = self.columns.clone();
            for order in self.order.each() {
                if *order == present {
                    order.clone_from(&numbered);
                }
                columns.extend(order.iter().map(|key| key.column.clone()));
            }
            let is_kept = |key: &Key| columns.contains(&key.column);
            self.order.first_rows.retain(|first| first.keys.iter().all(is_kept));
            let order = self.node.order().iter().take_while(|key| is_kept(key)).cloned().collect();
            let columns = columns.iter().map(|it| (it.clone(), it.clone())).collect();
            let table = self.share(None);
            self.node = self.names.node(Op::Shared(Shared { table, columns, order }));
        }
        self.names.forget_levels();
        number
    }

    /// Each side reads the table afresh.
    pub(super) fn attach(&mut self, sides: &[AttachedSide]) -> Result<()> {
        let number = self.lasting_number();
        let (node, columns) = (self.node.clone(), self.columns.clone());
        let shown: Vec<_> = self.schema.iter().map(|it| it.name.clone()).collect();
        for AttachedSide { steps, names } in sides {
            self.names.forget_levels();
            let mut side = Table::new(self.names, node.clone(), self.order.clone());
            side.show_only(&shown, columns.clone());
            steps.iter().try_for_each(|step| side.apply(step))?;
            let made = side.resolve_all(names)?;
            let side = Box::new(side.node);
            let number = Key::ascending(&number);
            self.wrap(|input| Op::Attach { input, side, number, columns: made.clone() });
            names.iter().zip(made).for_each(|(name, column)| self.show(name, column));
        }
        self.names.forget_levels();
        Ok(())
    }
}
