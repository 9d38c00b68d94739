//! The app's side of the gateway, and of the browser.

pub mod browser;
pub mod clock;
pub mod http;
pub mod poll;
pub mod storage;
pub mod stream;
