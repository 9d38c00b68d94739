//! One folder for each large page.

mod detail;
mod list;
mod plain;
pub mod setup;

pub use detail::DetailPage;
pub use list::{ListPage, LiveList};
pub use plain::{ConnectingPage, NotFoundPage, TokenPage};
