//! Reordering each key's rows for some work, and then putting them back. Calls that are rewritten
//! here do so, and so do R's translations, between the steps `Place` and `PutBack`.

use super::node::{Key, Op, Over};
use super::table::Table;
use crate::base::{Error, Result};
use crate::operate::{Call, Function};

/// The way back to an order.
#[derive(Clone)]
pub(super) struct WayBack {
    /// The groups, and then the column that numbers each one's rows.
    keys: Vec<Key>,
    /// The order that a sort by those brings back.
    present: Vec<Key>,
}

impl Table<'_> {
    /// Makes a column that numbers each key's rows, by which they can be put back.
    pub(super) fn place_in(&mut self, over: &Over, is_quiet: bool) -> Result<String> {
        let call = Call { quiet: is_quiet, ..Call::new(Function::RowNumber, Vec::new()) };
        let place = self.pass("place", call, over)?;
        let keys = [over.group_keys(), &[Key::ascending(&place)]].concat();
        let way_back = WayBack { keys, present: self.order.present.clone() };
        self.names.ways_back.insert(place.clone(), way_back);
        Ok(place)
    }

    pub(super) fn put_back(&mut self, place: &str) -> Result<()> {
        let way_back = self.names.ways_back.remove(place);
        let WayBack { keys, present } = way_back.ok_or_else(|| Error::internal("no way back"))?;
        self.wrap(|input| Op::Sort { input, keys, is_total: false });
        self.order.present = present;
        Ok(())
    }

    /// Calls `work`, which may reorder each key's rows, and then puts them back. `work` gets the
    /// key that orders them as they were.
    pub(super) fn restoring<T>(
        &mut self,
        over: &Over,
        is_quiet: bool,
        work: impl FnOnce(&mut Self, Key) -> Result<T>,
    ) -> Result<T> {
        let place = self.place_in(over, is_quiet)?;
        let result = work(self, Key::ascending(&place))?;
        self.put_back(&place).map(|()| result)
    }
}
