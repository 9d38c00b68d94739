//! Changing a function, and following its logs, against kube-apiserver.

mod edits;
mod logs;
mod revisions;
mod triggers;
