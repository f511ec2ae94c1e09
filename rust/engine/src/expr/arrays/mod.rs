//! Loops over arrays that many functions share. They know nothing of expressions.

pub mod convert;
pub mod digits;
pub mod distinct;
pub mod infinities;
pub mod pick;
pub mod recycle;
pub mod storage;
pub mod text;
