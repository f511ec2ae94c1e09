//! A function applied to columns, and the questions that planners ask about one.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::definition::Arguments;
use super::{Axis, Distance, Frame, Function, Signature};
use crate::base::{Error, Result};
use crate::expr::Recurrence;
use crate::types::Type;

/// Changes when the state of any function changes its layout or its meaning.
pub const STATES_VERSION: u32 = 3;

/// A function applied to columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// The function.
    pub function: Function,
    /// The columns of its values.
    #[serde(default)]
    pub args: Vec<String>,
    /// An aggregate sees only the rows where this column is true.
    #[serde(default)]
    pub filter: Option<String>,
    /// For an aggregate in a window; `None` is the whole key.
    #[serde(default)]
    pub frame: Option<Frame>,
    /// The column that the frame is measured along, unless it counts rows.
    #[serde(default)]
    pub along: Option<String>,
    /// Set on a helper whose result doesn't show the order of tied rows, though it seems to.
    #[serde(default)]
    pub quiet: bool,
    /// The states that it goes on from.
    #[serde(default)]
    pub states: Option<States>,
    /// What it makes. In a window, a key's last row has the key's state, and an earlier one has
    /// that of the key so far or none.
    #[serde(default)]
    pub gives: Form,
    /// The user's own function, for [`Function::Accumulate`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recurrence: Option<Arc<Recurrence>>,
}

/// What an aggregate makes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// Its results.
    #[default]
    Values,
    /// A column of [`Type::STATES`].
    States,
}

/// States that the same function gave for arguments of the same types.
///
/// A summary merges each in its turn. In a window one stands for its own row and all that came
/// before, so it replaces them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct States {
    /// Their column.
    pub column: String,
    /// The type of the result that they are states of.
    pub result: Type,
    /// Whether a row with no state brings its arguments instead, or nothing.
    pub is_mixed: bool,
}

/// Which tied rows would change a call's result if they changed places.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sensitivity {
    /// None.
    None,
    /// Those at the start of a key, if their arguments differ.
    First,
    /// Those at the end of a key, if their arguments differ.
    Last,
    /// Any whose arguments differ.
    Arguments,
    /// Any that differ at all.
    Rows,
}

/// What a row's value in a window needs of its key's other rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// So many before it.
    Rows(usize),
    /// Those within this distance back, along the frame's column.
    Span(Distance),
    /// All before it, for which a state can stand.
    State,
    /// All before it, as they are.
    Past,
    /// Later ones.
    Future,
}

impl Call {
    /// A call over the whole key.
    pub fn new(function: Function, args: Vec<String>) -> Self {
        let (filter, frame, along, quiet, states, gives) = Default::default();
        Self { function, args, filter, frame, along, quiet, states, gives, recurrence: None }
    }

    /// The same, of the rows where this column is true.
    #[must_use]
    pub fn filtered(self, column: impl Into<String>) -> Self {
        Self { filter: Some(column.into()), ..self }
    }

    /// The same, with its frame measured along this column.
    #[must_use]
    pub fn along(self, column: impl Into<String>) -> Self {
        Self { along: Some(column.into()), ..self }
    }

    /// The same, giving its state in place of its value.
    #[must_use]
    pub fn giving_states(self) -> Self {
        Self { gives: Form::States, ..self }
    }

    /// The same, where a row with a state in `column` brings that in place of its arguments.
    #[must_use]
    pub fn resuming(self, column: impl Into<String>, result: Type) -> Self {
        Self { states: Some(States { column: column.into(), result, is_mixed: true }), ..self }
    }

    /// The same aggregate of the states in `column`, which is all that it reads.
    #[must_use]
    pub fn merging(self, column: impl Into<String>, result: Type) -> Self {
        let states = Some(States { column: column.into(), result, is_mixed: false });
        Self { states, quiet: self.quiet, gives: self.gives, ..Self::new(self.function, vec![]) }
    }

    /// Every column that it reads, in the order in which it is given their types and values.
    pub fn columns(&self) -> impl Iterator<Item = &String> + Clone {
        let states = self.states.iter().map(|states| &states.column);
        self.args.iter().chain(&self.filter).chain(states).chain(&self.along)
    }

    /// The same call of other columns.
    pub fn renamed(&self, mut rename: impl FnMut(&str) -> Result<String>) -> Result<Self> {
        let mut call = self.clone();
        let states = call.states.iter_mut().map(|states| &mut states.column);
        let others = call.filter.iter_mut().chain(states).chain(&mut call.along);
        for column in call.args.iter_mut().chain(others) {
            *column = rename(column)?;
        }
        Ok(call)
    }

    /// The columns whose distinct values it counts, if it does.
    pub fn counted_values(&self) -> Option<&[String]> {
        (self.function == Function::Distinct).then_some(&self.args)
    }

    /// Whether its state in a summary is all of a key's values, which may not fit in memory.
    pub fn holds_values(&self) -> bool {
        self.counted_values().is_some()
            || (matches!(self.function, Function::Quantile { .. }) && self.args.len() == 1)
    }

    /// Whether its kernel takes [coded](crate::base::Coded) columns, and may give one.
    pub fn takes_codes(&self) -> bool {
        self.function.definition().takes_codes()
    }

    /// Whether it takes or gives states.
    pub fn uses_states(&self) -> bool {
        self.states.is_some() || self.gives == Form::States
    }

    /// Whether a row sees later ones that have its place along the frame's column.
    pub fn sees_peers(&self) -> bool {
        self.along.is_some() && self.frame.is_some_and(|frame| frame.to.length() == 0.0)
    }

    /// Whether a summary can give and take its states, given the types of its columns.
    pub fn has_state(&self, types: &[Type]) -> bool {
        let aggregate = super::Aggregate::new(self, types, Vec::new());
        aggregate.is_ok_and(|it| !it.holds_values && it.has_state())
    }

    /// How the result depends on the order of rows.
    pub fn sensitivity(&self) -> Sensitivity {
        match self.function.definition().sensitivity() {
            _ if self.frame.is_some() && self.along.is_none() => Sensitivity::Rows,
            Sensitivity::First | Sensitivity::Last
                if self.frame.is_some() || self.filter.is_some() =>
            {
                Sensitivity::Arguments
            }
            sensitivity => sensitivity,
        }
    }

    /// What it needs of other rows in a window, given the types of its columns.
    pub fn reach(&self, types: &[Type]) -> Reach {
        match self.reach_with_state() {
            Reach::State if self.function.is_aggregate() && !self.has_state(types) => Reach::Past,
            reach => reach,
        }
    }

    /// Whether no later row can change a row's value in a window.
    pub fn looks_only_back(&self) -> bool {
        self.reach_with_state() != Reach::Future && !self.sees_peers()
    }

    fn reach_with_state(&self) -> Reach {
        match self.frame.filter(|frame| !(frame.is_from_start() && frame.is_to_end())) {
            None if self.filter.is_none() => self.function.definition().reach(),
            Some(frame) if frame.to.length() <= 0.0 => match frame.is_from_start() {
                true if frame.to.length() == 0.0 => Reach::State,
                true => Reach::Past,
                false if self.along.is_some() => Reach::Span(-frame.from),
                false => Reach::Rows(-frame.from.length() as usize),
            },
            _ => Reach::Future,
        }
    }

    /// The type of the column that it makes, given those of its columns.
    pub fn result_type(&self, types: &[Type]) -> Result<Type> {
        let value = self.signature(types)?.result;
        Ok(if self.gives == Form::States { Type::STATES } else { value })
    }

    /// Checks it against the types of its columns.
    pub fn signature(&self, types: &[Type]) -> Result<Signature> {
        let (args, has_filter) = (types[..self.args.len()].to_vec(), self.filter.is_some());
        let result = match &self.states {
            None => self.value_type(types)?,
            Some(States { result, is_mixed, .. }) => {
                let is_alike = !is_mixed || self.value_type(types)?.data == result.data;
                if !is_alike
                    || types[args.len() + usize::from(has_filter)].data != Type::STATES.data
                {
                    return Err(Error::internal(format!("{self:?} has states of another type")));
                }
                result.clone()
            }
        };
        Ok(Signature { function: self.function, args, result, has_filter })
    }

    fn value_type(&self, types: &[Type]) -> Result<Type> {
        let (definition, has_filter) = (self.function.definition(), self.filter.is_some());
        let range = self.frame.filter(|frame| frame.descending.is_some());
        if !definition.arity().contains(&self.args.len())
            || !definition.takes_filter(has_filter)
            || (has_filter && !self.function.is_aggregate())
            || range.is_some() != self.along.is_some()
        {
            return Err(Error::internal(format!("{self:?} has the wrong arguments")));
        }
        if let Some((frame, ty)) = range.zip(types.last()) {
            let axis = Axis::new(ty, false)?;
            axis.check(frame.from).and(axis.check(frame.to))?;
        }
        let lacks_own_row = |frame: Frame| frame.from.length() > 0.0 || frame.to.length() < 0.0;
        definition.result_type(&Arguments {
            name: definition.r_name(),
            types: &types[..self.args.len()],
            may_be_empty: has_filter || self.frame.is_some_and(lacks_own_row),
            recurrence: self.recurrence.as_deref(),
        })
    }
}
