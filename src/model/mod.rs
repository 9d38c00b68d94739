//! The app's decisions, as pure functions. Nothing here knows the browser, so it is tested natively.

pub mod chart;
pub mod draft;
pub mod editing;
pub mod format;
pub mod json;
pub mod links;
pub mod list_query;
pub mod log_buffer;
pub mod new_function;
pub mod rows;
pub mod traffic;
pub mod trigger_form;
