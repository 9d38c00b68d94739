//! The decisions of a test invocation: what is sent, where to, and what the reply means.

mod curl;
mod note;
mod request;
mod target;

pub use curl::{curl_command, gateway_curl_command, shell_quote};
pub use note::{event_type, note};
pub use request::Request;
pub use target::Target;
