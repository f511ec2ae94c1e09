//! What a join keeps, and what it insists on.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::base::{Error, Kind, Result};

/// dplyr's six joins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum JoinKind {
    #[default]
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
}

/// Which of a left row's matches count, in the order of the right side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Multiple {
    #[default]
    All,
    First,
    Last,
}

impl Multiple {
    /// The one of two right rows that counts, if only one does.
    pub(super) fn preferred(self, a: u32, b: u32) -> u32 {
        if self == Self::Last { a.max(b) } else { a.min(b) }
    }
}

/// How a value of the left must stand to one of the right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum InequalitySign {
    #[serde(rename = ">")]
    Greater,
    #[serde(rename = ">=")]
    AtLeast,
    #[serde(rename = "<")]
    Less,
    #[serde(rename = "<=")]
    AtMost,
}

impl InequalitySign {
    /// Whether it is the lesser values of the right that match.
    pub fn looks_back(self) -> bool {
        matches!(self, Self::Greater | Self::AtLeast)
    }

    /// The same condition, from right to left.
    #[must_use]
    pub fn mirrored(self) -> Self {
        match self {
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
        }
    }

    /// Whether equal values fail.
    pub fn is_strict(self) -> bool {
        matches!(self, Self::Greater | Self::Less)
    }

    #[inline]
    pub(super) fn holds(self, left_to_right: Ordering) -> bool {
        match left_to_right {
            Ordering::Equal => !self.is_strict(),
            order => order.is_gt() == self.looks_back(),
        }
    }
}

/// The arguments of a join, other than its columns.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Rules {
    /// Which rows are kept.
    pub kind: JoinKind,
    /// Which matches count.
    #[serde(default)]
    pub multiple: Multiple,
    /// Whether NA matches NA, and NaN matches NaN.
    #[serde(default)]
    pub na_matches: bool,
    /// Whether to warn if both sides have missing keys, which dplyr would have matched.
    #[serde(default)]
    pub warns_of_missing: bool,
    /// Whether a left row with no match is an error.
    #[serde(default)]
    pub left_must_match: bool,
    /// Whether a right row with no match is an error.
    #[serde(default)]
    pub right_must_match: bool,
    /// Whether a left row with several matches is an error.
    #[serde(default)]
    pub left_matches_once: bool,
    /// Whether a right row with several matches is an error.
    #[serde(default)]
    pub right_matches_once: bool,
}

impl Rules {
    /// A join that keeps every match, and checks nothing.
    pub fn of(kind: JoinKind) -> Self {
        Self { kind, ..Self::default() }
    }

    /// Whether the result is only some rows of the left.
    pub fn is_filter(&self) -> bool {
        matches!(self.kind, JoinKind::Semi | JoinKind::Anti)
    }

    /// Whether right rows with no match are in the result.
    pub fn keeps_right(&self) -> bool {
        matches!(self.kind, JoinKind::Right | JoinKind::Full)
    }

    /// Whether right rows with no match have any effect.
    pub fn minds_lone_right(&self) -> bool {
        self.keeps_right() || self.right_must_match
    }

    /// Whether the join must remember which right rows have matched.
    pub fn tracks_right(&self) -> bool {
        self.minds_lone_right() || self.right_matches_once
    }

    /// Whether the rows can make the join fail.
    pub fn has_checks(&self) -> bool {
        self.left_must_match
            || self.right_must_match
            || self.left_matches_once
            || self.right_matches_once
    }

    /// Checks a left row's number of matches, and says whether it is in the result on its own.
    #[inline]
    pub(super) fn stands_alone(&self, matches: usize) -> Result<bool> {
        match matches {
            0 if self.left_must_match => Err(unmatched("x", "y")),
            0 => Ok(matches!(self.kind, JoinKind::Left | JoinKind::Full | JoinKind::Anti)),
            2.. if self.left_matches_once => Err(repeated("x", "y")),
            _ => Ok(self.kind == JoinKind::Semi),
        }
    }
}

#[cold]
pub(super) fn unmatched(side: &str, other: &str) -> Error {
    Error::new(Kind::Join, format!("Each row of `{side}` must have a match in `{other}`.")).hint(
        format!(
            "`unmatched` forbids a row that has none. `anti_join({side}, {other})` finds them."
        ),
    )
}

#[cold]
pub(super) fn repeated(side: &str, other: &str) -> Error {
    Error::new(Kind::Join, format!("Each row of `{side}` must match at most 1 row in `{other}`."))
        .hint(format!(
            "`relationship` forbids more. Use `count()` on the keys of `{other}` to find them."
        ))
}
