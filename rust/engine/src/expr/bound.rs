//! An expression whose types are settled, and the means by which functions build one.

use std::cell::Cell;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, UInt32Array, new_empty_array, new_null_array};
use arrow_schema::DataType;
use arrow_select::take::take;
use smallvec::SmallVec;

use super::arrays::convert::convert;
use super::arrays::distinct::Repeats;
use super::arrays::recycle::widen;
use super::arrays::storage::{cast_rounding, to_working};
use crate::base::{Batch, Error, Kind, Result, Run, Settings, Severity};
use crate::key::Positions;
use crate::types::{Mode, Type, without_tags, working_type};

type Compute = dyn Fn(&Batch, &Evaluation) -> Result<ArrayRef> + Send + Sync;

/// A call's arguments, of which there are seldom more than a few.
pub type Arguments = SmallVec<[Bound; 4]>;

/// A run as a kernel sees it. Kernels warn through it, so that `suppressWarnings()` can stop them.
pub struct Evaluation<'a> {
    run: &'a Run,
    is_quiet: bool,
    has_warned: Cell<bool>,
}

impl<'a> Evaluation<'a> {
    fn new(run: &'a Run, is_quiet: bool) -> Self {
        Self { run, is_quiet, has_warned: Cell::new(false) }
    }

    /// The lines of `message` after the first are hints.
    pub fn warn(&self, class: &str, message: &str) {
        self.has_warned.set(true);
        if !self.is_quiet {
            let lines = message.lines().map(String::from).collect();
            self.run.report.notify(Severity::Warning, class, lines);
        }
    }
}

impl Deref for Evaluation<'_> {
    type Target = Run;

    fn deref(&self) -> &Run {
        self.run
    }
}

/// An expression ready for the batches of one table.
#[derive(Clone)]
pub struct Bound {
    ty: Type,
    node: BoundNode,
}

#[derive(Clone)]
enum BoundNode {
    Column(usize),
    Constant(ArrayRef),
    Computed(Arc<Compute>),
    PerValue(Arc<PerValue>),
}

impl fmt::Debug for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Bound<{}>", self.ty)
    }
}

impl Bound {
    /// The type of the result.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// One value for each row of the batch.
    pub fn eval(&self, batch: &Batch, run: &Run) -> Result<ArrayRef> {
        if batch.rows == 0 && !matches!(self.node, BoundNode::Column(_)) {
            return Ok(new_empty_array(&self.ty.data));
        }
        widen(&self.values(batch, &Evaluation::new(run, false))?, batch.rows)
    }

    /// The same for a batch that is not empty, and whether it would have warned.
    pub(super) fn eval_in_silence(&self, batch: &Batch, run: &Run) -> Result<(ArrayRef, bool)> {
        let run = Evaluation::new(run, true);
        Ok((widen(&self.values(batch, &run)?, batch.rows)?, run.has_warned.get()))
    }

    /// One value for each row, or one for them all. The batch is not empty.
    pub(super) fn values(&self, batch: &Batch, run: &Evaluation) -> Result<ArrayRef> {
        match &self.node {
            BoundNode::Column(at) => Ok(batch.columns[*at].clone()),
            BoundNode::Constant(array) => Ok(array.clone()),
            BoundNode::PerValue(shared) => shared.values(batch, run),
            BoundNode::Computed(compute) => {
                let array = compute(batch, run)?;
                debug_assert_eq!(array.data_type(), &self.ty.data);
                Ok(array)
            }
        }
    }

    pub(super) fn column(at: usize, ty: Type) -> Self {
        Self { ty, node: BoundNode::Column(at) }
    }

    pub(super) fn constant(array: ArrayRef, ty: Type) -> Self {
        Self { ty, node: BoundNode::Constant(array) }
    }

    pub(super) fn missing(ty: Type) -> Self {
        Self::constant(new_null_array(&ty.data, 1), ty)
    }

    /// A function that evaluates its own arguments.
    pub(super) fn computed(
        ty: Type,
        compute: impl Fn(&Batch, &Evaluation) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        Self { ty, node: BoundNode::Computed(Arc::new(compute)) }
    }

    pub(super) fn per_value(shared: PerValue) -> Self {
        Self { ty: shared.of_value.ty.clone(), node: BoundNode::PerValue(Arc::new(shared)) }
    }

    /// A function of this one argument.
    pub(super) fn map(
        self,
        ty: Type,
        kernel: impl Fn(&ArrayRef, &Evaluation) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        Self::computed(ty, move |batch, run| kernel(&self.values(batch, run)?, run))
    }

    /// A function of this argument and another. Either array may be of length one.
    pub(super) fn zip(
        self,
        other: Self,
        ty: Type,
        kernel: impl Fn(&ArrayRef, &ArrayRef, &Evaluation) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        Self::computed(ty, move |batch, run| {
            kernel(&self.values(batch, run)?, &other.values(batch, run)?, run)
        })
    }

    pub(super) fn mode(&self) -> Mode {
        Mode::of(&self.ty)
    }

    /// The same storage with another meaning.
    pub(super) fn seen_as(self, ty: Type) -> Self {
        debug_assert_eq!(ty.data, self.ty.data);
        Self { ty, node: self.node }
    }

    pub(super) fn without_attributes(self) -> Self {
        Self { ty: Type { attributes: None, ..self.ty }, node: self.node }
    }

    /// The values in the type that R computes in.
    pub(super) fn working(self) -> Self {
        let (from, to) = (self.ty.clone(), working_type(&self.ty));
        if from.data == to.data {
            return self;
        }
        self.map(to, move |array, _| to_working(array, &from))
    }

    /// The values in another type, or an error if one would change.
    pub(super) fn converted(self, to: &Type) -> Self {
        if self.is_unspecified() {
            return Self::missing(to.clone());
        }
        if (&self.ty.data, &self.ty.class) == (&to.data, &to.class) {
            return self.seen_as(to.clone());
        }
        let (from, to) = (self.ty.clone(), to.clone());
        self.map(to.clone(), move |array, run| convert(array, &from, &to, run))
    }

    /// The stored numbers in a wider storage: units and classes are dropped.
    pub(super) fn stored_as(self, to: Type) -> Self {
        let unsigned = self.ty.data == DataType::UInt64 && to.data == DataType::Float64;
        let working = if unsigned { self } else { self.working() };
        if working.ty.data == to.data {
            return working.seen_as(to);
        }
        let data = to.data.clone();
        working.map(to, move |array, _| cast_rounding(array, &data))
    }

    /// The same, with a null for each tagged `NA`.
    pub(super) fn untagged(self) -> Self {
        let ty = self.ty().clone();
        if ty.data == DataType::Float64 { self.map(ty, |x, _| Ok(without_tags(x))) } else { self }
    }

    pub(super) fn doubles(self) -> Self {
        self.stored_as(Type::DOUBLE)
    }

    /// Where each value stands in `table`, or missing if it isn't there.
    pub(super) fn position_in(self, table: Positions) -> Self {
        self.map(Type::INTEGER, move |x, _| Ok(Arc::new(table.find(x))))
    }

    pub(super) fn as_constant(&self) -> Option<&ArrayRef> {
        match &self.node {
            BoundNode::Constant(array) => Some(array),
            _ => None,
        }
    }

    pub(super) fn as_column(&self) -> Option<usize> {
        match self.node {
            BoundNode::Column(at) => Some(at),
            _ => None,
        }
    }

    pub(super) fn as_per_value(&self) -> Option<&PerValue> {
        match &self.node {
            BoundNode::PerValue(shared) => Some(shared),
            _ => None,
        }
    }

    /// The values of an argument that is a constant of any length.
    pub(super) fn constant_vector(&self, what: &str) -> Result<&ArrayRef> {
        let refusal = || Error::new(Kind::Unsupported, format!("{what} must be a constant."));
        self.as_constant().ok_or_else(refusal)
    }

    /// Whether this is a bare `NA`, which takes any type.
    pub(super) fn is_unspecified(&self) -> bool {
        self.mode() == Mode::Logical
            && self.as_constant().is_some_and(|array| array.null_count() == array.len())
    }

    /// The value of an argument that must be one string.
    pub(super) fn constant_text(&self, what: &str) -> Result<&str> {
        let text =
            self.as_constant().and_then(|array| array.as_string_view_opt()?.iter().next()?);
        text.ok_or_else(|| Error::new(Kind::Type, format!("{what} must be a single string.")))
    }

    /// The value of an argument that must be one number.
    pub(super) fn constant_number(&self, what: &str) -> Result<f64> {
        let is_number = self.as_constant().is_some() && self.mode().is_number();
        let number = is_number.then(|| self.clone().doubles().folded()).transpose()?;
        let number = number.and_then(|array| array.as_primitive::<Float64Type>().iter().next()?);
        number.ok_or_else(|| Error::new(Kind::Type, format!("{what} must be a single number.")))
    }

    pub(super) fn constant_flag(&self, what: &str) -> Result<bool> {
        Ok(self.constant_number(what)? != 0.0)
    }

    /// The values of an expression that uses no column. Its warnings are dropped.
    pub(super) fn folded(&self) -> Result<ArrayRef> {
        let run = Run::new(Settings::default());
        self.values(&Batch::new(Vec::new(), 1), &Evaluation::new(&run, true))
    }

    /// The same values, with no warnings.
    pub(super) fn quietly(self) -> Self {
        Self::computed(self.ty.clone(), move |batch, run| {
            self.values(batch, &Evaluation::new(run.run, true))
        })
    }

    /// Refuses a constant that can't be recycled.
    pub(super) fn single(self) -> Result<Self> {
        match self.as_constant().map(Array::len) {
            None | Some(1) => Ok(self),
            Some(n) => {
                Err(Error::new(Kind::Type, format!("A constant must have 1 value, not {n}.")))
            }
        }
    }
}

/// A function of `source` alone.
pub struct PerValue {
    pub source: Bound,
    /// Bound to a batch whose one column holds values of `source`.
    pub of_value: Bound,
}

impl PerValue {
    fn values(&self, batch: &Batch, run: &Evaluation) -> Result<ArrayRef> {
        let of = |values: ArrayRef| {
            let rows = values.len();
            self.of_value.values(&Batch::new(vec![values], rows), run)
        };
        let values = self.source.values(batch, run)?;
        let Some(Repeats { firsts, codes }) = Repeats::of(&values) else { return of(values) };
        let results = of(take(&values, &UInt32Array::from(firsts), None)?)?;
        if results.len() == 1 {
            return Ok(results);
        }
        Ok(take(&results, &UInt32Array::from(codes), None)?)
    }
}

/// The error for a function given types that it doesn't take.
pub fn wrong_types(name: &str, args: &[&Bound]) -> Error {
    let types: Vec<_> = args.iter().map(|arg| format!("<{}>", arg.ty())).collect();
    let brackets = if name.starts_with(char::is_alphabetic) { "()" } else { "" };
    Error::new(Kind::Type, format!("Can't use `{name}{brackets}` on {}.", types.join(" and ")))
}
