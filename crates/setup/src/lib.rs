//! Checks an environment, and installs Knative in it.
//!
//! ```text
//! release (files, checked) -> desired (objects, in order) -> plan (against the cluster) -> apply
//!                                                            progress (from the cluster alone) -> doctor
//! ```

mod apply;
mod check;
mod desired;
mod doctor;
mod part;
mod plan;
mod progress;
mod release;
mod rights;
mod scrape;
mod settings;
mod workload;

pub use doctor::{Restrictions, examine};
pub use plan::{Installation, prepare};
pub use progress::progress;
pub use release::{SOURCE_VARIABLE, Source};
