//! A key's texts end to end, for `paste(collapse = )`.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringViewArray};
use serde::{Deserialize, Serialize};

use super::{Fold, FromFold};
use crate::base::{Error, Kind, Result, Run};
use crate::operate::definition::{Arguments, Definition, Signature};
use crate::operate::{Sensitivity, function};
use crate::types::Type;

impl Definition for function::Concatenate {
    fn r_name(&self) -> &'static str {
        "paste"
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        args.only_if(args.working().data == Type::TEXT.data, Type::TEXT)
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::Arguments
    }

    fn fold<B: FromFold>(&self, _: &Signature, builder: B) -> Option<B::Built> {
        Some(builder.build(Concatenate))
    }
}

/// The longest result. One value can't spill, so it needs a bound.
const MOST_MIB: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
enum Joined {
    Text(String),
    TooLong,
    Missing,
}

impl Default for Joined {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl Joined {
    fn append(&mut self, more: &str) {
        match self {
            Self::Text(text) if text.len() + more.len() > MOST_MIB << 20 => *self = Self::TooLong,
            Self::Text(text) => text.push_str(more),
            Self::TooLong | Self::Missing => {}
        }
    }
}

struct Concatenate;

impl Fold for Concatenate {
    type State = Joined;
    type Input = StringViewArray;

    fn heap_bytes(&self, state: &Joined) -> usize {
        if let Joined::Text(text) = state { text.capacity() } else { 0 }
    }

    fn read(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        Ok(args[0].as_string_view().clone())
    }

    fn add(&self, state: &mut Joined, input: &Self::Input, row: usize) {
        if input.is_null(row) { *state = Joined::Missing } else { state.append(input.value(row)) }
    }

    fn merge(&self, state: &mut Joined, later: &Joined) {
        match later {
            _ if self.is_settled(state) => {}
            Joined::Text(more) => state.append(more),
            Joined::TooLong | Joined::Missing => state.clone_from(later),
        }
    }

    fn is_settled(&self, state: &Joined) -> bool {
        matches!(state, Joined::Missing)
    }

    fn finish(&self, states: &[Joined], _: &Run) -> Result<ArrayRef> {
        let texts = states.iter().map(|state| match state {
            Joined::Text(text) => Ok(Some(text.as_str())),
            Joined::Missing => Ok(None),
            Joined::TooLong => {
                let message = format!("The collapsed text of one key is over {MOST_MIB} MiB.");
                Err(Error::new(Kind::Limit, message).hint("Use `unique()`, or smaller groups."))
            }
        });
        Ok(Arc::new(texts.collect::<Result<StringViewArray>>()?))
    }
}
