//! Reading more columns than the budget has room for.
//!
//! A column's reader holds a dictionary and a page, a megabyte or two, however few rows a batch
//! has. So some columns of a wide row group are decoded one after the other, and put away in
//! small blocks.

use std::sync::Arc;

use arrow_schema::DataType;

use crate::base::{Reservation, Result, Run, Stream, stream_from};
use crate::store::{Spool, Store};

/// What the readers of one row group may hold without asking the pool.
pub fn allowance(run: &Run) -> usize {
    (2 * run.working_bytes()).max(1 << 20)
}

/// Which of a row group's columns are put away, and where.
pub struct StagedColumns {
    pub is_staged: Vec<bool>,
    /// The size of a block, of which one is held for each such column.
    pub block_bytes: usize,
    /// What the other columns hold beyond the [`allowance`].
    pub reserved: Option<Reservation>,
    stores: Vec<(DataType, Store)>,
}

impl StagedColumns {
    /// `costs` are what each column's reader would hold. The dearest are put away first.
    pub fn new(costs: &[usize], run: &Run) -> Self {
        let excess = costs.iter().sum::<usize>().saturating_sub(allowance(run));
        let reserved = run.pool.reserve(excess);
        let mut is_staged = vec![false; costs.len()];
        if reserved.is_none() && costs.len() > 1 {
            let mut cheapest_first = Vec::from_iter(0..costs.len());
            cheapest_first.sort_by_key(|&at| costs[at]);
            let mut held = 0;
            for at in cheapest_first {
                held += costs[at];
                is_staged[at] = held > allowance(run) / 2;
            }
        }
        let block_bytes = allowance(run) / 2 / is_staged.iter().filter(|&&it| it).count().max(1);
        Self { is_staged, block_bytes, reserved, stores: Vec::new() }
    }

    /// The batches of one column, which are all read when the first is asked for.
    pub fn stage(
        &mut self,
        data: &DataType,
        run: &Arc<Run>,
        open: impl FnOnce() -> Result<Stream> + Send + 'static,
    ) -> Stream {
        // Columns of one type share a file.
        let at = self.stores.iter().position(|(known, _)| known == data).unwrap_or_else(|| {
            self.stores.push((data.clone(), Store::new(run)));
            self.stores.len() - 1
        });
        let (mut spool, mut open) = (Spool::in_store(self.stores[at].1.clone()), Some(open));
        stream_from(move || {
            for batch in open.take().map(|open| open()).transpose()?.into_iter().flatten() {
                spool.push_stored(&batch?)?;
            }
            spool.pop(usize::MAX)
        })
    }
}
