//! Checks that verbs make on every row, such as that a pivot meets no duplicate.

use std::sync::OnceLock;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;

use super::arrays::recycle::equal_to;
use super::bound::{Bound, wrong_types};
use crate::base::{Error, Kind, Result, Severity};
use crate::types::{Mode, Type};

/// `x`, with an error or a warning of this `kind` if `ok` is false in any row. The lines of
/// `message` after the first are hints.
pub fn insist(ok: Bound, x: Bound, severity: &str, kind: &str, message: &str) -> Result<Bound> {
    if ok.mode() != Mode::Logical {
        return Err(wrong_types("insist", &[&ok]));
    }
    let (class, lines): (_, Vec<_>) =
        (kind.to_owned(), message.lines().map(String::from).collect());
    let error = match (severity, lines.split_first()) {
        ("error", Some((headline, hints))) => {
            let kind: Kind = serde_json::from_value(kind.into()).map_err(Error::internal)?;
            Some(hints.iter().fold(Error::new(kind, headline), Error::hint))
        }
        _ => None,
    };
    let ty = x.ty().clone();
    Ok(ok.zip(x, ty, move |ok, x, run| {
        if equal_to(false, ok, ok.len()).count_set_bits() > 0 {
            error.clone().map_or(Ok(()), Err)?;
            run.report.notify(Severity::Warning, &class, lines.clone());
        }
        Ok(x.clone())
    }))
}

/// A check that all the rows of a run are of one kind, where R would treat them all as one.
pub struct OneKind {
    seen: OnceLock<usize>,
    error: Error,
}

impl OneKind {
    /// The lines of `message` after the first are hints.
    pub fn new(message: &str) -> Self {
        let mut lines = message.lines();
        let error = Error::new(Kind::Value, lines.next().unwrap_or_default());
        Self { seen: OnceLock::new(), error: lines.fold(error, Error::hint) }
    }

    pub fn check(&self, kind: usize) -> Result<()> {
        if *self.seen.get_or_init(|| kind) == kind { Ok(()) } else { Err(self.error.clone()) }
    }
}

/// `x`, with an error if the integers in `kinds` that aren't missing differ.
pub fn insist_alike(kinds: Bound, x: Bound, message: &str) -> Bound {
    let (one, ty) = (OneKind::new(message), x.ty().clone());
    kinds.stored_as(Type::INTEGER).zip(x, ty, move |kinds, x, _| {
        let mut kinds = kinds.as_primitive::<Int32Type>().iter().flatten();
        kinds.try_for_each(|kind| one.check(kind as usize)).map(|()| x.clone())
    })
}
