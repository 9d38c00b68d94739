//! Gets a function's code into its pods: in the Service, where it lies, or in an image that kaniko
//! builds.
//!
//! A deploy and the page both go through this crate. It knows neither of them.

mod build;
pub mod carried;
mod carry;
mod clones;
pub mod confinement;
mod copies;
mod images;
mod life_cycle;
mod log;
mod pod;
mod promotion;
mod recipes;
pub mod registry;
mod runtimes;
pub mod source;
mod state;

pub use build::{Build, Input, LABEL, no_such_login};
pub use carry::{Pods, carry, carry_pasted, wrapper_has_changed};
pub use clones::{Clones, git};
pub use copies::Copies;
pub use life_cycle::{BuildPod, sweep};
pub use pod::CA_KEY;
pub use promotion::carry_over;
pub use runtimes::runtime_of;
pub use state::State;
