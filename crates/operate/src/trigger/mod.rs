//! What feeds a function.

mod find;
mod hook;
mod write;

pub use find::triggers_of_environment;
