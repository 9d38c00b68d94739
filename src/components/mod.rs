//! The pieces that more than one page uses.

mod account;
mod age;
mod badge;
mod endpoint;
mod notice;
mod page;
mod pod_squares;
mod segments;

pub use age::Age;
pub use badge::{StatusBadge, Tone};
pub use endpoint::Endpoint;
pub use notice::{EnvironmentProblem, Notice, Problem};
pub use page::{Crumb, Page};
pub use pod_squares::PodSquares;
pub use segments::Segments;
