//! Logs of pods.

mod pod;

pub use pod::{LogOptions, RawLine};
