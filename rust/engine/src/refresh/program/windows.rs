//! How each window function goes on from a key's saved rows, which come before its new ones.
//!
//! ```text
//! lag, short frame   reads the saved rows, which are the key's last
//! running value      takes its saved result as the value of the last saved row
//! washout, spell     sees on the saved rows the time that it last measured from
//! ```

use serde::Serialize;

use super::columns::{AddSteps, Catalogue, NEXT_IS_OLD, OLD};
use super::columns::{apply, choose, column, flag, is_missing, not};
use super::decline;
use super::folds::{Folded, can_be_chosen};
use crate::base::{Error, Result};
use crate::expr::Expr;
use crate::operate::{Call, Distance, Frame, Function};
use crate::plan::{Grouping, Step, helper};

/// The name of a result's column in the state.
pub fn saved(name: &str) -> String {
    format!("{name} saved")
}

/// Whether a row is the last saved one of its key.
pub fn is_seed() -> Expr {
    apply("&", [column(OLD), not(apply("coalesce", [column(NEXT_IS_OLD), flag(false)]))])
}

/// A window call that can go on from saved rows.
#[derive(Clone, Serialize)]
pub struct Continued {
    /// The result's column, and its value on new rows.
    pub name: String,
    pub value: Expr,
    pub args: Vec<String>,
    /// Each step, and whether it is only for a pass that has saved rows.
    pub steps: Vec<(Step, bool)>,
    /// The columns whose true values it needs on saved rows.
    pub reads: Vec<String>,
    /// The columns made here that are to be saved.
    pub saves: Vec<String>,
    /// How many of each key's last rows it needs, and how far back along the window order.
    pub rows: usize,
    pub reach: Option<Distance>,
    /// Whether a row sees later ones that tie with it in the first column of the window order.
    pub sees_peers: bool,
}

fn looks_forward() -> Error {
    decline("a window function looks forward, or at all of a key's rows")
}

impl Continued {
    pub fn new(call: &Call, over: &Grouping, catalogue: &mut Catalogue) -> Result<Self> {
        use Function as F;
        let name = catalogue.result_of(call)?;
        let (steps, reads, saves, reach, sees_peers) = Default::default();
        let (value, args) = (column(&name), call.columns().cloned().collect());
        let mut this = Self { name, value, args, steps, reads, saves, rows: 1, reach, sees_peers };
        let is_time = |name: &String| over.order.first().is_some_and(|it| it.name == *name);
        let is_whole = |it: &Frame| it.is_from_start() && it.is_to_end() && it.descending.is_none();
        match (call.function, call.frame.filter(|frame| !is_whole(frame)), &call.args[..]) {
            (F::Lag { n }, None, _) => this.looking_back(call, n, over),
            (F::IsNew | F::Washout { since_any: true, .. }, None, _) => {
                this.looking_back(call, 1, over);
            }
            // Where each row ends as it starts, the last reaches furthest.
            (F::OpensSpell { .. }, None, [start, end, ..]) if start == end && is_time(start) => {
                this.looking_back(call, 1, over);
                this.reads.truncate(1);
            }
            (F::OpensSpell { descending: false, .. }, None, [_, _, ..]) => {
                this.spell(call, over, catalogue)?;
            }
            (F::Washout { .. }, None, [_]) => this.washout(call, over, catalogue)?,
            (F::RowNumber | F::First, None, _) if call.filter.is_none() => {
                this.running(call, Frame::RUNNING, over, catalogue)?;
            }
            (_, Some(frame), _) if frame.to.length() <= 0.0 => {
                let is_range = frame.descending.is_some();
                if is_range && !call.along.iter().any(is_time) {
                    return Err(decline("a frame is measured along another column than the order"));
                }
                this.sees_peers = is_range && frame.to.length() == 0.0;
                match (frame.is_from_start(), is_range) {
                    (true, _) => this.running(call, frame, over, catalogue)?,
                    (false, false) => this.looking_back(call, -frame.from.length() as usize, over),
                    (false, true) => {
                        this.looking_back(call, 1, over);
                        this.reach = Some(-frame.from);
                    }
                }
            }
            _ => return Err(looks_forward()),
        }
        Ok(this)
    }

    fn add(&mut self, steps: Vec<Step>) {
        self.steps.extend(steps.into_iter().map(|step| (step, false)));
    }

    fn add_window(&mut self, name: &str, call: Call, over: &Grouping) {
        let mut steps = Vec::new();
        steps.window(name, call, over);
        self.add(steps);
    }

    /// Gives a column of this call's own another `value` on saved rows.
    fn seed(&mut self, name: &str, value: Expr, keeps_type: bool) {
        let expr = choose(column(OLD), value, column(name));
        let like = keeps_type.then(|| name.into());
        self.steps.push((Step::Derive { name: name.into(), expr, like }, true));
    }

    fn copy(&mut self, value: Expr, catalogue: &mut Catalogue) -> Result<String> {
        let mut steps = Vec::new();
        let name = catalogue.derive(value, &mut steps)?;
        self.add(steps);
        Ok(name)
    }

    fn looking_back(&mut self, call: &Call, rows: usize, over: &Grouping) {
        (self.reads, self.rows) = (self.args.clone(), rows.max(1));
        self.add_window(&self.name.clone(), call.clone(), over);
    }

    fn running(
        &mut self,
        call: &Call,
        frame: Frame,
        over: &Grouping,
        catalogue: &mut Catalogue,
    ) -> Result<()> {
        let unfit = || decline("a running value needs all of a key's earlier rows");
        let along = call.along.clone().filter(|_| frame.descending.is_some());
        let parts = Folded::of(&Call { frame: None, along: None, ..call.clone() }, catalogue)?;
        let (folded, value) = parts.filter(|_| frame.to.length() == 0.0).ok_or_else(unfit)?;
        self.add(folded.before);
        // A fold may read another's argument, so all are seeded first.
        for fold in &folded.folds {
            if !can_be_chosen(&fold.name, catalogue) {
                return Err(unfit());
            }
            let earlier = column(&saved(&fold.name));
            let seed =
                fold.zero.clone().map_or(earlier.clone(), |zero| choose(is_seed(), earlier, zero));
            self.seed(&fold.call.args[0], seed, false);
        }
        for fold in folded.folds {
            let along = along.clone();
            let running = Call { along, frame: Some(frame), quiet: call.quiet, ..fold.call };
            self.add_window(&fold.name, running, over);
            // A saved result may have been wider than the values, and so have widened this one.
            let (expr, like) = (column(&fold.name), Some(saved(&fold.name)));
            self.steps.push((Step::Derive { name: fold.name.clone(), expr, like }, true));
            self.saves.push(fold.name);
        }
        self.value = value;
        Ok(())
    }

    fn washout(&mut self, call: &Call, over: &Grouping, catalogue: &mut Catalogue) -> Result<()> {
        let (name, time) = (self.name.clone(), self.copy(column(&call.args[0]), catalogue)?);
        let last = helper(Function::Last, &[&time], Some(Frame::RUNNING)).filtered(&name);
        let last_kept = catalogue.result_of(&last)?;
        self.seed(&time, column(&saved(&last_kept)), true);
        self.add_window(&name, Call { args: vec![time], ..call.clone() }, over);
        self.add_window(&last_kept, last, over);
        self.saves.push(last_kept);
        Ok(())
    }

    /// Each saved row opens a spell that ends where its own had reached.
    fn spell(&mut self, call: &Call, over: &Grouping, catalogue: &mut Catalogue) -> Result<()> {
        let (name, start, end) = (self.name.clone(), &call.args[0], &call.args[1]);
        let end = self.copy(choose(is_missing(end), column(start), column(end)), catalogue)?;
        let forced = self.copy(call.args.get(2).map_or(flag(false), |it| column(it)), catalogue)?;
        if catalogue.ty(&end).data != catalogue.ty(start).data {
            return Err(decline("a spell is measured along a column of an unusual type"));
        }
        let count = helper(Function::Sum { na_rm: true }, &[&name], Some(Frame::RUNNING));
        let furthest = helper(Function::Max { na_rm: false }, &[&end], Some(Frame::RUNNING));
        let (number, reached) = (catalogue.result_of(&count)?, catalogue.result_of(&furthest)?);
        self.seed(&end, column(&saved(&reached)), true);
        self.seed(&forced, flag(true), true);
        let args = vec![start.clone(), end, forced];
        self.add_window(&name, Call { args, ..call.clone() }, over);
        self.add_window(&number, count, over);
        let keys = over.keys.iter().cloned().chain([number]).collect();
        self.add_window(&reached, furthest, &Grouping { keys, warn_ties: false, ..over.clone() });
        self.reads.push(start.clone());
        self.saves.push(reached);
        Ok(())
    }
}
