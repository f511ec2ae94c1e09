//! Opening joins.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use super::attempt::{Attempt, Rows};
use super::narrow::narrowed;
use super::parts::map_parts;
use super::row_wise::flattener;
use crate::base::{Assumption, Batch, Counter, Error, Result, Severity, Stream, chain};
use crate::operate::Axis;
use crate::operate::join::{
    AsOf, Direction, Hashed, JoinKind, KeyFilter, Matching, Side, merge_join,
};
use crate::order::{KeyedStream, LastRead, Ranged, check_order, without_marks};
use crate::physical::{Check, JoinWork, Stage};
use crate::store::KeptRows;

type Joiner = Box<dyn Fn(KeyedStream, KeyedStream) -> Stream + Send + Sync>;

/// Watches a join's sides, and warns once both have had a row with a missing key.
#[derive(Clone)]
struct MissingKeys {
    matching: Arc<Matching>,
    seen: Arc<[AtomicBool; 2]>,
}

impl MissingKeys {
    fn new(matching: &Arc<Matching>) -> Self {
        Self { matching: matching.clone(), seen: Arc::default() }
    }

    /// The stage for the left, which is 0, or the right.
    fn watch(&self, side: usize) -> impl Fn(Stream) -> Stream + Clone + Send + Sync + use<> {
        let this = self.clone();
        move |rows| {
            let this = this.clone();
            Box::new(rows.inspect(move |batch| batch.iter().for_each(|it| this.look(it, side))))
        }
    }

    fn look(&self, batch: &Batch, side: usize) {
        let Matching { left, right, rules, run, .. } = &*self.matching;
        let has_missing = |&key: &usize| batch.columns[key].null_count() > 0;
        if rules.warns_of_missing
            && [left, right][side].keys.iter().any(has_missing)
            && !self.seen[side].swap(true, SeqCst)
            && self.seen[1 - side].load(SeqCst)
        {
            let lines = [
                "Both sides of a join have rows with a missing key, and they were not matched.",
                "That is a database's rule. In dplyr, a missing key matches a missing key.",
                "Say which you mean with `na_matches = \"never\"` or `na_matches = \"na\"`.",
            ];
            run.report.notify(Severity::Warning, "missing_keys", lines.map(String::from).into());
        }
    }
}

impl Attempt<'_> {
    fn sides(&self, stage: &Stage, join: &JoinWork) -> (Side, Side) {
        let side = |at: usize, keys: Vec<&String>, operands: Vec<&String>| Side {
            empty: Batch::empty(&self.schema(&stage.inputs[at].columns)),
            keys: stage.inputs[at].positions(keys),
            operands: stage.inputs[at].positions(operands),
        };
        let keys: (_, _) = join.keys.iter().map(|(left, right)| (left, right)).unzip();
        let operands: (_, _) = join.inequalities.iter().map(|it| (&it.left, &it.right)).unzip();
        (side(0, keys.0, operands.0), side(1, keys.1, operands.1))
    }

    fn matching(&self, stage: &Stage, join: &JoinWork) -> Arc<Matching> {
        let (left, right) = self.sides(stage, join);
        Arc::new(Matching {
            rules: join.rules,
            left,
            right,
            comparisons: join.inequalities.iter().map(|it| it.comparison).collect(),
            closest: join.closest,
            outputs: join.outputs.clone(),
            run: self.run.clone(),
        })
    }

    pub fn hash_join(&mut self, stage: &Stage, join: &JoinWork, step: usize) -> Result<Rows> {
        let assumed = if join.is_swapped { Assumption::LeftFits } else { Assumption::FitsInMemory };
        let no_room = move || Error::setback(step, assumed);
        // There is no use in reading on once the rows alone would fill the pool.
        let (bytes, most) = (Arc::new(Counter::default()), self.run.pool.size() as u64);
        let matching = self.matching(stage, join);
        let missing = MissingKeys::new(&matching);
        let (watch_left, watch_right) = (missing.watch(0), missing.watch(1));
        let right = map_parts(self.tasks(&stage.inputs[1])?, move |_, rows| {
            let bytes = bytes.clone();
            Ok(Box::new(watch_right(rows).map(move |batch| {
                let batch = batch?;
                bytes.add(batch.bytes());
                if bytes.get() > most { Err(no_room()) } else { Ok(batch) }
            })))
        });
        let right = KeptRows::fill(right, self.run)?;
        let drops_left =
            matches!(join.rules.kind, JoinKind::Inner | JoinKind::Semi | JoinKind::Right)
                && !join.rules.has_checks();
        let columns = join.keys.iter().map(|(left, _)| left).zip(matching.right.keys.clone());
        let left = narrowed(&stage.inputs[0], columns.filter(|_| drops_left), &right, self.run)?;
        let wanted = stage.columns.iter().map(|column| stage.coded.contains(column));
        let hashed = Hashed::new(right, &matching, wanted)?.ok_or_else(no_room)?;
        Ok(match join.rules.tracks_right() {
            true => {
                let left = map_parts(self.parts(&left)?, move |_, it| Ok(watch_left(it)));
                Rows::Parts(hashed.join_parts(left))
            }
            false => {
                let rows = self.open(&left)?.map(move |rows| hashed.join(watch_left(rows)));
                rows.each_batch(flattener(stage))
            }
        })
    }

    /// If the left's keys don't fit in memory, every row of the right is given.
    pub fn keep_keys(&mut self, stage: &Stage, join: &JoinWork) -> Result<Rows> {
        let matching = self.matching(stage, join);
        let (missing, left) = (MissingKeys::new(&matching), self.kept_rows(&stage.inputs[0])?);
        let rows = missing.watch(0)(chain(left.parts(1, self.run)));
        let filter = KeyFilter::new(rows, left.bytes, &matching)?;
        let columns = join.keys.iter().map(|(_, right)| right).zip(matching.left.keys.clone());
        let right = narrowed(&stage.inputs[1], columns, &left, self.run)?;
        let right = self.open(&right)?.map(missing.watch(1));
        Ok(match filter {
            Some(filter) => right.each_batch(move |batch| filter.keep(&batch)),
            None => right,
        })
    }

    pub fn merge_join(
        &mut self,
        stage: &Stage,
        join: &JoinWork,
        checks: &[Check; 2],
        as_of: Option<Direction>,
    ) -> Result<Rows> {
        let joiner: Joiner = if let Some(direction) = as_of {
            let ((left, right), time) = (self.sides(stage, join), &join.inequalities[0]);
            let (axis, outputs) =
                (Axis::new(&self.types[&time.left], false)?, join.outputs.clone());
            let comparison = time.comparison;
            let as_of = Arc::new(AsOf { left, right, comparison, direction, axis, outputs });
            Box::new(move |left, right| as_of.join(left, right))
        } else {
            let matching = self.matching(stage, join);
            let missing = MissingKeys::new(&matching);
            Box::new(move |left, right| {
                let [left, right] =
                    [(0, left), (1, right)].map(|(at, it)| missing.watch(at)(without_marks(it)));
                merge_join(left, right, &matching)
            })
        };
        let sides = vec![
            self.ranges_for(&stage.inputs[0], &checks[0])?,
            self.ranges_for(&stage.inputs[1], &checks[1])?,
        ];
        let specs = [0, 1].map(|at| self.order_check(&checks[at], &stage.inputs[at]));
        let run = self.run.clone();
        let joined = Ranged::of_all(sides, move |sides, range, last_read| {
            let read = |side: usize, last_read: &LastRead| -> Result<_> {
                let rows = (sides[side].open)(range, last_read)?;
                Ok(check_order(rows, specs[side].clone(), range, last_read, &run))
            };
            Ok(joiner(read(0, last_read)?, read(1, &LastRead::default())?))
        });
        Ok(Rows::Ranges(joined.cut_if(checks[0].groups > 0)))
    }
}
