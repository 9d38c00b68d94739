//! What feeds a function.

mod deliveries;
mod find;
mod hook;
mod prerequisite;
mod write;

pub use deliveries::deliveries_of_environment;
pub use find::triggers_of_environment;
