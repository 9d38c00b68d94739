//! What Funcboard knows about Knative, as pure functions: no network, no files, no clock.
//!
//! Objects go in ([`object`], grouped by [`index`]); wire types come out ([`row`], [`detail`]), judged by [`verdict`].

pub mod address;
pub mod detail;
pub mod family;
pub mod index;
pub mod invocation;
pub mod metrics;
pub mod object;
pub mod row;
pub mod verdict;

#[cfg(test)]
mod fixtures;
