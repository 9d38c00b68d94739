//! The pieces that more than one page uses.

mod account;
mod age;
mod badge;
mod diff;
mod endpoint;
mod form;
mod layout;
mod notice;
mod page;
mod pod_squares;
mod segments;
mod trigger_row;
mod variables;

pub use age::Age;
pub use badge::{StatusBadge, Tone};
pub use diff::{diff, differences};
pub use endpoint::{CopyButton, Endpoint};
pub use form::{Check, Editor, Field, Refusal, Refused, Select};
pub use layout::{Card, Dialog, Tabs, loading};
pub use notice::{EnvironmentProblem, Notice, Problem};
pub use page::{Crumb, Page};
pub use pod_squares::PodSquares;
pub use segments::Segments;
pub use trigger_row::trigger_row;
pub use variables::Variables;
