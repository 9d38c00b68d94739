//! The app's decisions, as pure functions. Nothing here knows the browser, so it is tested natively.

pub mod board;
pub mod chart;
pub mod choices;
pub mod comparison;
pub mod counts;
pub mod diagnosis;
pub mod draft;
pub mod editing;
pub mod entrance;
pub mod environment;
pub mod format;
pub mod json;
pub mod links;
pub mod list_query;
pub mod log_buffer;
pub mod measure;
pub mod new_function;
pub mod repository;
pub mod rows;
pub mod tab;
pub mod traffic;
pub mod trigger_form;
pub mod upgrade;
pub mod window;
