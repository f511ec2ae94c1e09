//! The keyplyr engine: everything that computes. It knows nothing of R's API.
//!
//! Every input becomes a stream of batches in key order, and one set of operators consumes it.

pub mod api;
pub mod base;
pub mod cluster;
pub mod exchange;
pub mod execute;
pub mod expr;
pub mod operate;
pub mod order;
pub mod plan;
pub mod scan;
pub mod write;
