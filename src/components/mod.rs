//! The pieces that more than one page uses.

mod account;
mod age;
mod badge;
mod card;
mod dialog;
mod diff;
mod endpoint;
mod environment_problem;
mod form;
mod link_notice;
mod loading;
mod notice;
mod page;
mod pod_squares;
mod popover;
mod segments;
mod tabs;
mod trigger_row;
mod variables;

pub use account::SignOut;
pub use age::Age;
pub use badge::{Badge, StatusBadge, Tone};
pub use card::Card;
pub use dialog::Dialog;
pub use diff::{Diff, Preview};
pub use endpoint::{CopyButton, Endpoint};
pub use environment_problem::EnvironmentProblem;
pub use form::{Check, Editor, Field, Refusal, Refused, Select, Submit, submitting};
pub use loading::{LoadProblem, Loaded, Loading};
pub use notice::{Notice, Problem};
pub use page::{Crumb, Page};
pub use pod_squares::PodSquares;
pub use segments::Segments;
pub use tabs::Tabs;
pub use trigger_row::TriggerRow;
pub use variables::Variables;
