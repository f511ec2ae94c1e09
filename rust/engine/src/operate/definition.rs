//! What there is to say about an aggregate or a window function. Each says it once, beside its
//! fold or its kernel, and planners ask through [`Call`](super::Call).

use std::ops::RangeInclusive;

use arrow_schema::DataType;

use super::folds::FromFold;
use super::window::{Kernel, Setup};
use super::{Function, Reach, Sensitivity};
use crate::base::{Error, Kind, Result};
use crate::expr::Recurrence;
use crate::types::{Class, Mode, Type, working_type};

/// A function, as the struct that is made of its options in [`super::function`].
pub trait Definition {
    /// The R function that is nearest to it, for messages and plans.
    fn r_name(&self) -> &'static str;

    /// How many arguments it takes.
    fn arity(&self) -> RangeInclusive<usize> {
        1..=1
    }

    /// Whether an aggregate may have a filter, and whether it may lack one.
    fn takes_filter(&self, _has_one: bool) -> bool {
        true
    }

    /// The type of its result.
    fn result_type(&self, args: &Arguments) -> Result<Type>;

    /// How its result depends on the order of a whole key's rows.
    fn sensitivity(&self) -> Sensitivity;

    /// For an aggregate that minds the order, the one that gives its result on rows in reverse.
    /// Without one, a frame that runs to a key's end holds all of the key's rows.
    fn mirrored(&self) -> Option<Function> {
        None
    }

    /// What a row needs of others, with no frame and no filter.
    fn reach(&self) -> Reach {
        Reach::Future
    }

    /// Gives `builder` its fold, if it has one. That serves summaries, windows and saved states.
    fn fold<B: FromFold>(&self, _signature: &Signature, _builder: B) -> Option<B::Built>
    where
        Self: Sized,
    {
        None
    }

    /// Whether its kernel takes [coded](crate::base::Coded) columns.
    fn takes_codes(&self) -> bool {
        false
    }

    /// Its kernel in a window, where its fold won't do.
    fn kernel(&self, _setup: &Setup) -> Result<Option<Box<dyn Kernel>>> {
        Ok(None)
    }
}

/// A function with the types that one call gives it.
#[derive(Clone, Debug)]
pub struct Signature {
    /// The function.
    pub function: Function,
    /// The types of its arguments. A call that reads only states has none.
    pub args: Vec<Type>,
    /// The type of its value.
    pub result: Type,
    /// Whether a filter follows the arguments.
    pub has_filter: bool,
}

/// The arguments of a call whose type is asked for. Most questions are about the first.
pub struct Arguments<'a> {
    /// The function's name in R.
    pub name: &'static str,
    /// Their types.
    pub types: &'a [Type],
    /// Whether a filter or a frame may leave it no rows.
    pub may_be_empty: bool,
    /// The user's own function, if the call has one.
    pub recurrence: Option<&'a Recurrence>,
}

impl Arguments<'_> {
    /// The type of the first.
    pub fn first(&self) -> Type {
        self.types[0].clone()
    }

    /// The type in which arithmetic on it is done.
    pub fn working(&self) -> Type {
        Type { attributes: None, ..working_type(&self.types[0]) }
    }

    /// Whether it is integer or logical.
    pub fn is_integer(&self) -> bool {
        matches!(self.working().data, DataType::Boolean | DataType::Int32)
    }

    /// Whether it is a number of any kind, or a difftime.
    pub fn is_number(&self) -> bool {
        let Type { data, class, .. } = self.working();
        self.is_integer()
            || matches!(data, DataType::Int64 | DataType::Float64) && class != Class::Days
    }

    /// Whether it is a difftime.
    pub fn is_difftime(&self) -> bool {
        matches!(self.working().class, Class::Difftime { .. })
    }

    /// Whether it is a date or a date-time.
    pub fn is_time(&self) -> bool {
        matches!(Mode::of(&self.working()), Mode::Date | Mode::Datetime)
    }

    /// The type of a value that lies among its values, as a mean does.
    pub fn average(&self) -> Result<Type> {
        match self.working() {
            ty if ty.data == DataType::Date32 => Ok(self.first().unbounded()),
            _ if self.is_time() => Ok(self.first()),
            ty if self.is_difftime() => Ok(ty),
            _ => self.only_if(self.is_number(), Type::DOUBLE),
        }
    }

    /// `result`, or the error that the function can't be used on such a column.
    pub fn only_if(&self, is_allowed: bool, result: Type) -> Result<Type> {
        is_allowed.then_some(result).ok_or_else(|| {
            let Self { name, types, .. } = self;
            Error::new(Kind::Type, format!("`{name}()` can't be used on a <{}> column.", types[0]))
        })
    }

    /// `result`, for a function that compares the values of all its arguments.
    pub fn if_comparable(&self, result: Type) -> Result<Type> {
        match self.types.iter().all(Type::is_flat) {
            true => Ok(result),
            false => Err(Error::new(Kind::Type, "Nested columns can't be compared.")),
        }
    }
}
