//! Aggregates as folds that take their own earlier result as one more value.
//!
//! A sum goes on from a sum, and a minimum from a minimum. A count is a sum of ones, and a mean is
//! two sums. Nothing is ever subtracted, so a corrected month leaves no trace. A sum of doubles is
//! saved with what rounding left out of it, so it ends as one run over all the rows would.

use arrow_schema::DataType;
use serde::Serialize;

use super::columns::{Catalogue, apply, column, flag, is_alike, is_missing, not};
use crate::base::Result;
use crate::expr::{Expr, Literal};
use crate::operate::{Call, Function};
use crate::plan::Step;
use crate::types::{Class, Type, working_type};

#[derive(Clone, Serialize)]
pub struct Resumable {
    /// The result's column.
    pub name: String,
    /// Its first argument is a column of its own, in which a saved row has the saved result. A
    /// second is the first of another fold.
    pub call: Call,
    /// For a fold that must take its saved result only once, the value that adds nothing.
    pub zero: Option<Expr>,
}

/// An aggregate in parts.
#[derive(Clone, Default, Serialize)]
pub struct Folded {
    /// Derivations that make the folds' arguments.
    pub before: Vec<Step>,
    pub folds: Vec<Resumable>,
}

/// Whether values of this type pass through `if_else()` unchanged.
pub fn can_be_chosen(name: &str, catalogue: &Catalogue) -> bool {
    let data = &catalogue.ty(name).data;
    let chosen = catalogue.type_of(&apply("if_else", [flag(true), column(name), column(name)]));
    chosen.is_ok_and(|ty| ty.data == *data || data.is_integer() || data.is_floating())
}

fn both(a: Option<Expr>, b: Option<Expr>) -> Option<Expr> {
    a.into_iter().chain(b).reduce(|a, b| apply("&", [a, b]))
}

impl Folded {
    /// The parts of a call with no frame, and its value in terms of theirs, if it has such parts.
    pub fn of(call: &Call, catalogue: &mut Catalogue) -> Result<Option<(Self, Expr)>> {
        use Function as F;
        let declared = catalogue.result_of(call)?;
        let declared = catalogue.ty(&declared).clone();
        let mut this = Self::default();
        let condition = call.filter.as_ref().map(|name| column(name));
        let value = match (call.function, &call.args[..]) {
            (F::Count | F::RowNumber, []) if condition.is_none() => {
                this.count(flag(true), catalogue)?
            }
            (F::Cumsum, [x]) if condition.is_none() => {
                this.sum(F::Cumsum, column(x), None, catalogue)?.0
            }
            (F::Sum { na_rm }, [x]) => {
                let known = na_rm.then(|| not(is_missing(x)));
                this.sum(F::Sum { na_rm: false }, column(x), both(known, condition), catalogue)?.0
            }
            (F::Mean { na_rm }, [x]) if declared == Type::DOUBLE => {
                let counted = both(na_rm.then(|| not(is_missing(x))), condition);
                let (sum, x) = (F::Sum { na_rm: false }, apply("as.double", [column(x)]));
                let (total, residue) = this.sum(sum, x, counted.clone(), catalogue)?;
                let count = this.count(counted.unwrap_or(flag(true)), catalogue)?;
                let remainder = apply("remainder", [total.clone(), count.clone()]);
                let correction = apply("/", [apply("+", [remainder, residue]), count.clone()]);
                apply("+", [apply("/", [total, count]), correction])
            }
            (F::Any { .. } | F::All { .. }, [x]) => {
                this.pick(call.function, apply("as.logical", [column(x)]), condition, catalogue)?
            }
            (F::Min { .. } | F::Max { .. } | F::First | F::Last, [x]) => {
                this.pick(call.function, column(x), condition, catalogue)?
            }
            _ => return Ok(None),
        };
        Ok(is_alike(&catalogue.type_of(&value)?, &declared).then_some((this, value)))
    }

    pub fn fold(
        &mut self,
        call: Call,
        zero: Option<Expr>,
        catalogue: &mut Catalogue,
    ) -> Result<Expr> {
        let name = catalogue.result_of(&call)?;
        self.folds.push(Resumable { name: name.clone(), call, zero });
        Ok(Expr::Column(name))
    }

    fn count(&mut self, counted: Expr, catalogue: &mut Catalogue) -> Result<Expr> {
        let ones = catalogue.derive(apply("as.integer", [counted]), &mut self.before)?;
        let call = Call::new(Function::Sum { na_rm: true }, vec![ones]);
        self.fold(call, Some(Expr::integer(0)), catalogue)
    }

    /// The sum and its residue. Rows that don't count become zeros: `na_rm` itself would also drop
    /// a saved NaN.
    fn sum(
        &mut self,
        function: Function,
        mut value: Expr,
        counted: Option<Expr>,
        catalogue: &mut Catalogue,
    ) -> Result<(Expr, Expr)> {
        let ty = working_type(&catalogue.type_of(&value)?);
        let is_double = ty.data == DataType::Float64;
        if ty.data == DataType::Boolean {
            value = apply("as.integer", [value]);
        }
        let zero = match (&ty.data, &ty.class) {
            (DataType::Boolean | DataType::Int32, Class::Plain) => Expr::integer(0),
            _ => Expr::Literal(Literal::new(Type { attributes: None, ..ty }, vec![0.into()])),
        };
        if let Some(counted) = counted {
            value = apply("if_else", [counted, value, zero.clone(), zero.clone()]);
        }
        if is_double && catalogue.type_of(&value)?.data != DataType::Float64 {
            value = apply("+", [value, zero.clone()]);
        }
        let value = catalogue.derive(value, &mut self.before)?;
        if !is_double {
            let sum = self.fold(Call::new(function, vec![value]), Some(zero.clone()), catalogue)?;
            return Ok((sum, zero));
        }
        let residue = catalogue.derive(zero.clone(), &mut self.before)?;
        let mut part = |is_residue, args: [&String; 2]| {
            let call = Call::new(Function::PairSum { is_residue }, args.map(String::clone).into());
            self.fold(call, Some(zero.clone()), catalogue)
        };
        Ok((part(false, [&value, &residue])?, part(true, [&residue, &value])?))
    }

    /// With a condition, a saved result counts only if some row has met it.
    fn pick(
        &mut self,
        function: Function,
        value: Expr,
        condition: Option<Expr>,
        catalogue: &mut Catalogue,
    ) -> Result<Expr> {
        let mut call = Call::new(function, vec![catalogue.derive(value, &mut self.before)?]);
        if let Some(condition) = condition {
            let filter = catalogue.derive(condition, &mut self.before)?;
            let any = Call::new(Function::Any { na_rm: true }, vec![filter.clone()]);
            self.fold(any, None, catalogue)?;
            call.filter = Some(filter);
        }
        self.fold(call, None, catalogue)
    }
}
