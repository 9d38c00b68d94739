//! Changing a function, and following its logs, against kube-apiserver.

pub mod builds;
mod edits;
mod logs;
mod publishing;
mod revisions;
mod triggers;
