//! Window and summary calls. Those that can't be done in one forward pass with a little state
//! are rewritten as calls that can, over rows that are sorted again within each key. Sorting
//! spills, so every function stays within the budget however long a key is.

use arrow_schema::DataType;

use super::node::{Formula, Key, Op, Over, PassColumn};
use super::table::Table;
use crate::base::Result;
use crate::expr::Expr;
use crate::operate::{Axis, Call, Frame, Function, Sensitivity};
use crate::types::{Class, Type};

const SUM: Function = Function::Sum { na_rm: true };

fn reordered(over: &Over, order: Vec<Key>) -> Over {
    Over {
        keys: [over.group_keys(), &order].concat(),
        groups: over.groups,
        warn_ties: false,
        is_internal: true,
    }
}

/// A call whose result doesn't show the order of tied rows.
pub fn helper(function: Function, args: &[&str], frame: Option<Frame>) -> Call {
    Call { frame, quiet: true, ..Call::new(function, args.iter().map(|&arg| arg.into()).collect()) }
}

/// A call as it was before it was rewritten.
#[derive(Clone, Debug)]
pub struct AskedCall {
    /// The call.
    pub call: Call,
    /// The node that it was asked of. Sorts and windows with greater ids are of the rewriting.
    pub of: usize,
}

impl Table<'_> {
    pub(super) fn resolve_call(&self, call: &Call) -> Result<Call> {
        call.renamed(|column| self.resolve(column))
    }

    fn result_type(&self, call: &Call) -> Result<Type> {
        call.result_type(&Vec::from_iter(call.columns().map(|column| self.type_of(column))))
    }

    pub(super) fn result_column(&mut self, label: &str, call: &Call) -> Result<String> {
        Ok(self.names.column(label, self.result_type(call)?))
    }

    /// Makes the column of the value of each row's state.
    pub(super) fn finish(&mut self, label: &str, call: Call) -> Result<String> {
        Ok(self.derive(label, self.result_type(&call)?, Formula::Finish(Box::new(call))))
    }

    /// Starts a pass in this order, unless the table is in the middle of one.
    pub(super) fn enter(&mut self, over: &Over) {
        if !matches!(&self.node.op, Op::Window { over: current, .. } if current == over) {
            self.wrap(|input| Op::Window {
                input,
                over: over.clone(),
                items: Vec::new(),
                limit: None,
            });
        }
    }

    /// Adds a call that a kernel can do as it stands.
    pub(super) fn pass(&mut self, label: &str, call: Call, over: &Over) -> Result<String> {
        let name = self.result_column(label, &call)?;
        self.enter(over);
        if let Op::Window { items, .. } = &mut self.node.op {
            items.push((name.clone(), PassColumn::Window(call)));
        }
        Ok(name)
    }

    /// Makes the column for a window call.
    pub(super) fn window(
        &mut self,
        label: &str,
        mut call: Call,
        over: &Over,
        order_by: Option<Vec<Key>>,
    ) -> Result<String> {
        self.result_column(label, &call)?;
        if let Some(order) = order_by {
            let mut inner = reordered(over, order);
            // The window order breaks ties in `order_by`, and its own ties may matter.
            if over.warn_ties {
                inner.keys.extend_from_slice(&over.keys[over.groups..]);
                (inner.warn_ties, inner.is_internal) = (true, false);
            }
            return self.restoring(over, true, |this, _| this.window(label, call, &inner, None));
        }
        if call.frame.is_some_and(|frame| frame.is_from_start() && frame.is_to_end()) {
            (call.frame, call.along) = (None, None);
        }
        match (call.function, call.frame) {
            (Function::First, Some(frame)) if frame == Frame::REMAINING => {
                self.pass(label, call, over)
            }
            (_, Some(frame)) if frame.may_turn_back() && self.is_along_time(&call) => {
                self.by_last_days(label, &call, frame, over)
            }
            // A frame that runs to the key's end starts at its beginning, seen backwards.
            (_, Some(frame)) if frame.is_to_end() => {
                let Some(function) = call.function.mirrored() else {
                    return self.pass(label, call, over);
                };
                let is_quiet = call.quiet || call.sensitivity() == Sensitivity::None;
                let call = Call { function, frame: Some(frame.mirrored()), ..call };
                self.restoring(over, is_quiet, |this, place| {
                    let backwards = reordered(over, vec![Key { descending: true, ..place }]);
                    this.window(label, call, &backwards, None)
                })
            }
            (Function::Quantile { .. } | Function::Distinct, None) => {
                self.restoring(over, true, |this, _| {
                    let (call, inner) = this.by_value(call, over)?;
                    this.pass(label, call, &inner)
                })
            }
            (Function::Distinct, Some(_)) => {
                self.enter(over);
                let asked = AskedCall { call: call.clone(), of: self.node.id };
                let call = self.distinct_by_distances(call, over)?;
                let name = self.pass(label, call, over)?;
                self.names.asked.insert(name.clone(), asked);
                Ok(name)
            }
            (Function::Rank { .. }, _) => {
                call.args = vec![self.as_numbers(&call.args[0], over)?];
                self.pass(label, call, over)
            }
            (Function::Nth { n }, None) => {
                let call = self.nth_as_first(n, call, over)?;
                self.pass(label, call, over)
            }
            _ => self.pass(label, call, over),
        }
    }

    /// Sorts each key by the values of a quantile or a distinct count, and gives the call that
    /// then finds it in any order.
    fn by_value(&mut self, call: Call, over: &Over) -> Result<(Call, Over)> {
        let values = &call.args;
        let inner = reordered(over, self.group_keys(values)?);
        let call = if let (Function::Distinct, Some(filter)) = (call.function, &call.filter) {
            let is_new = self.pass("new", Call::new(Function::IsNew, values.to_vec()), &inner)?;
            let wanted = [&is_new, filter].map(Expr::column).to_vec();
            helper(SUM, &[&self.compute("counted", Expr::call("&", wanted))?], None)
        } else {
            let rank = self.pass("rank", helper(Function::RowNumber, &[], None), &inner)?;
            let is_missing = Expr::call("is.na", vec![Expr::column(&values[0])]);
            let is_known = self.compute("known", Expr::call("!", vec![is_missing]))?;
            let known = self.pass("known", helper(SUM, &[&is_known], None), &inner)?;
            helper(call.function, &[&values[0], &rank, &known], None)
        };
        Ok((call, inner))
    }

    /// A distinct count whose arguments are how far back and ahead each row's value is next found.
    fn distinct_by_distances(&mut self, call: Call, over: &Over) -> Result<Call> {
        let args = self.restoring(over, true, |this, place| {
            let columns = Vec::from_iter(call.args.iter().chain(&call.filter).cloned());
            let mut inner = reordered(over, this.group_keys(&columns)?);
            inner.groups = inner.keys.len();
            inner.keys.push(place.clone());
            let distance = |function| {
                let other = this.pass("other", helper(function, &[&place.column], None), &inner)?;
                let places = [&other, &place.column].map(Expr::column).to_vec();
                this.compute("distance", Expr::call("-", places))
            };
            [Function::Lag { n: 1 }, Function::Lead { n: 1 }]
                .map(distance)
                .into_iter()
                .collect::<Result<Vec<_>>>()
        })?;
        Ok(Call { args, ..call })
    }

    /// A column of numbers that are in the order of this one's values within each key.
    fn as_numbers(&mut self, column: &str, over: &Over) -> Result<String> {
        let (ty, value) = (self.type_of(column), Expr::column(column));
        if ty.data == DataType::Boolean {
            return self.compute("number", Expr::call("as.integer", vec![value]));
        }
        if matches!(ty.class, Class::Factor { .. }) {
            return self.compute("level", Expr::call("level", vec![value]));
        }
        if !ty.data.is_decimal() && Axis::new(&ty, false).is_ok() {
            return Ok(column.into());
        }
        let number = self.restoring(over, true, |this, _| {
            let inner = reordered(over, this.keys(column, false, false)?);
            let is_new = this.pass("new", helper(Function::IsNew, &[column], None), &inner)?;
            this.pass("number", helper(SUM, &[&is_new], Some(Frame::RUNNING)), &inner)
        })?;
        let cases =
            vec![Expr::call("is.na", vec![value]), Expr::logical(None), Expr::column(number)];
        self.compute("number", Expr::call("if_else", cases))
    }

    fn is_along_time(&self, call: &Call) -> bool {
        call.along.iter().any(|it| matches!(self.type_of(it).data, DataType::Timestamp(..)))
    }

    /// A frame can only slide forward, but a month before 23:00 on 30 March is later than a month
    /// before 01:00 on the 31st. So each day that may end a month has a frame of its own.
    fn by_last_days(
        &mut self,
        label: &str,
        call: &Call,
        frame: Frame,
        over: &Over,
    ) -> Result<String> {
        let day = Expr::call("day", call.along.iter().map(Expr::column).collect());
        let mut cases = Vec::new();
        for (last, frame) in frame.for_last_days() {
            let result =
                self.window(label, Call { frame: Some(frame), ..call.clone() }, over, None)?;
            cases.push(Expr::call("<=", vec![day.clone(), Expr::double(last.into())]));
            cases.push(Expr::column(result));
        }
        cases.push(Expr::logical(None));
        self.compute(label, Expr::call("case_when", cases))
    }

    /// `nth()` as `first()` of the one row that has the right number.
    fn nth_as_first(&mut self, n: i64, call: Call, over: &Over) -> Result<Call> {
        self.enter(over);
        let counts = match &call.filter {
            Some(condition) => condition.clone(),
            None => self.compute("counted", Expr::logical(Some(true)))?,
        };
        let number = self.pass("number", helper(SUM, &[&counts], Some(Frame::RUNNING)), over)?;
        let mut wanted = Expr::double(n as f64);
        if n < 0 {
            let total = self.pass("total", helper(SUM, &[&counts], None), over)?;
            wanted = Expr::call("+", vec![Expr::column(total), Expr::double((n + 1) as f64)]);
        }
        let is_nth = Expr::call("==", vec![Expr::column(number), wanted]);
        let is_nth = self.compute("is nth", Expr::call("&", vec![Expr::column(counts), is_nth]))?;
        Ok(Call { function: Function::First, ..call.filtered(is_nth) })
    }

    /// Reduces the table to one row for each key, and gives the column for each call.
    pub(super) fn summarise(
        &mut self,
        labels: &[String],
        mut calls: Vec<Call>,
        over: Over,
    ) -> Result<Vec<String>> {
        let typed = labels.iter().zip(&calls).map(|(label, call)| self.result_column(label, call));
        let results = typed.collect::<Result<Vec<_>>>()?;
        let asked = calls.iter().map(|call| AskedCall { call: call.clone(), of: self.node.id });
        self.names.asked.extend(results.iter().cloned().zip(asked));
        for call in &mut calls {
            if let Function::Nth { n } = call.function {
                *call = self.nth_as_first(n, call.clone(), &over)?;
            }
        }
        let as_asked = results.iter().cloned().zip(calls.clone()).collect();
        let needs_values =
            |call: &Call| matches!(call.function, Function::Quantile { .. } | Function::Distinct);
        let is_ordered = calls.iter().any(|call| call.sensitivity() != Sensitivity::None);
        let by_values = calls.iter().any(needs_values);
        let mut rewrite = |this: &mut Self| {
            calls.iter_mut().filter(|call| needs_values(call)).try_for_each(|call| {
                this.by_value(call.clone(), &over).map(|(rewritten, _)| *call = rewritten)
            })
        };
        if is_ordered && by_values {
            self.restoring(&over, true, |this, _| rewrite(this))?;
        } else {
            rewrite(self)?;
        }
        let calls = results.iter().cloned().zip(calls).collect();
        self.wrap(|input| Op::Summarise { input, over, calls, as_asked });
        Ok(results)
    }
}
