//! The files of SAS, Stata and SPSS, with the values that haven gives them.
//!
//! All three hold a dictionary of variables, and then rows of one fixed layout, which some compress.
//! A program's folder parses its dictionary and unpacks its rows. The rest is shared.
//!
//! ```text
//! source   dictionaries -> one schema, and the labels for R (labels)       (when it is opened)
//! part     a body's blocks of rows -> numbers, text -> batches             (for each part)
//! ```

mod charset;
mod cursor;
mod dictionary;
mod labels;
mod numbers;
mod part;
mod plain;
mod sas;
mod source;
mod spss;
mod stata;
#[cfg(test)]
mod tests;
mod text;

pub use source::{StatisticalOptions, StatisticalSource};
