//! The installer and the doctor. Every release here is the tests' own, and no pod runs.

mod cluster;
mod doctor;
mod install;
mod page;
pub mod release;
