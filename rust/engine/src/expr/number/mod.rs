//! Numbers: operators and mathematical functions.

pub mod arithmetic;
pub mod maths;
