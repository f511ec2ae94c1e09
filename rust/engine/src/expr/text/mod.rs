//! Functions of text. For most, R's side asks for any coercion of their arguments.

mod dialect;
pub mod loose_time;
pub mod pattern;
pub mod printf;
pub mod strings;
