//! An expression as plain data, and its binding to the columns of a table.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::bound::Bound;
use super::literal::Literal;
use super::repeats;
use crate::base::{Error, Kind, Result};
use crate::types::{Column, Type, position};

/// An expression that gives one value for each row, from that row alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expr {
    /// The column of this name.
    Column(String),
    /// A constant.
    Literal(Literal),
    /// A function, named as in R where R has it.
    Call {
        /// The function.
        name: String,
        /// Its arguments, by position.
        args: Vec<Expr>,
    },
}

impl Expr {
    /// The deepest nesting of calls that can be bound. Binding and evaluation recurse.
    pub const MAX_DEPTH: usize = 2000;

    /// The column of this name.
    pub fn column(name: impl Into<String>) -> Self {
        Self::Column(name.into())
    }

    /// A call of the function `name`.
    pub fn call(name: &str, args: Vec<Expr>) -> Self {
        Self::Call { name: name.into(), args }
    }

    /// A double.
    pub fn double(x: f64) -> Self {
        Self::Literal(Literal::real(x))
    }

    /// An integer.
    pub fn integer(x: i32) -> Self {
        Self::Literal(Literal::new(Type::INTEGER, vec![x.into()]))
    }

    /// `TRUE`, `FALSE` or `NA`.
    pub fn logical(x: Option<bool>) -> Self {
        Self::Literal(Literal::new(Type::LOGICAL, vec![x.into()]))
    }

    /// A string.
    pub fn text(x: &str) -> Self {
        Self::Literal(Literal::new(Type::TEXT, vec![x.into()]))
    }

    /// Adds the names of the columns used.
    pub fn columns(&self, into: &mut BTreeSet<String>) {
        match self {
            Self::Column(name) => {
                into.insert(name.clone());
            }
            Self::Literal(_) => {}
            Self::Call { args, .. } => args.iter().for_each(|arg| arg.columns(into)),
        }
    }

    /// The same expression of other columns.
    #[must_use]
    pub fn renamed(&self, rename: &impl Fn(&str) -> String) -> Self {
        match self {
            Self::Column(column) => Self::Column(rename(column)),
            Self::Literal(_) => self.clone(),
            Self::Call { name, args } => {
                Self::call(name, args.iter().map(|arg| arg.renamed(rename)).collect())
            }
        }
    }

    /// Whether it only compares, and so can neither fail nor warn because of a row's values.
    pub fn is_harmless(&self) -> bool {
        const TESTS: [&str; 11] =
            ["==", "!=", "<", "<=", ">", ">=", "!", "&", "|", "is.na", "%in%"];
        let Self::Call { name, args } = self else { return true };
        TESTS.contains(&name.as_str()) && args.iter().all(Self::is_harmless)
    }

    /// Whether some of it is R's own code, from `in_r()`. That may give other values each time,
    /// and can run only while R waits for the request.
    pub fn calls_r(&self) -> bool {
        let Self::Call { name, args } = self else { return false };
        name == "in_r" || args.iter().any(Self::calls_r)
    }

    /// Checks the expression against a table's columns, and prepares it for that table's batches.
    pub fn bind(&self, schema: &[Column]) -> Result<Bound> {
        self.bind_within(schema, Self::MAX_DEPTH)?.single()
    }

    fn bind_within(&self, schema: &[Column], depth: usize) -> Result<Bound> {
        match self {
            Self::Column(name) => {
                let at = position(schema, name)?;
                Ok(Bound::column(at, schema[at].ty.clone()))
            }
            Self::Literal(literal) => {
                Ok(Bound::constant(literal.to_array()?, literal.ty().clone()))
            }
            Self::Call { .. } if depth == 0 => Err(Error::new(
                Kind::Limit,
                format!("An expression nests more than {} calls.", Self::MAX_DEPTH),
            )
            .hint("Build it in steps, with a column for each.")),
            Self::Call { name, args } => {
                let args = args.iter().map(|arg| arg.bind_within(schema, depth - 1));
                repeats::bind(name, args.collect::<Result<_>>()?)
            }
        }
    }
}
