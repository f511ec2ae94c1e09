//! Numbers: operators, mathematical functions, and their written form.

pub mod arithmetic;
pub mod digits;
pub mod maths;
