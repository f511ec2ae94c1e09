//! Functions of text. Their arguments are text already: R's side asks for any coercion.

mod dialect;
pub mod distinct;
pub mod pattern;
pub mod strings;
