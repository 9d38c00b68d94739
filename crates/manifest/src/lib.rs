//! Reads the files that describe functions.

pub mod text;
