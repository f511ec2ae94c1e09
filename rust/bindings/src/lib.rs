//! The boundary between R and the engine.
