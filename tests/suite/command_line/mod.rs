//! `funcboard list` and `funcboard invoke`, and what wrong input gets.

mod configuration;
mod invoke;
mod list;
mod recorded;
