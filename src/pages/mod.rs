//! One folder for each large page.

mod detail;
mod frame;
mod list;
mod new_function;
mod picker;
mod plain;
mod setup;
mod triggers;

pub use detail::DetailPage;
pub use list::{ListPage, LiveList};
pub use new_function::NewFunctionPage;
pub use picker::QuickSwitcher;
pub use plain::{ConnectingPage, NotFoundPage, TokenPage};
pub use setup::SetupPage;
pub use triggers::TriggersPage;
