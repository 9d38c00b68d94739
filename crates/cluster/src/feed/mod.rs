//! Live views of a cluster. Watches start with the first subscriber, are shared, and stop a while
//! after the last.
//!
//! ```text
//! watch (one per kind and namespace) -> mirror (objects and health) -> list or function feed -> subscribers
//! requests (one per environment) ------^
//! ```

mod backoff;
mod follow;
mod function;
mod handle;
mod list;
mod mirror;
#[cfg(test)]
mod properties;
mod published;
mod requests;
mod watch;

use std::{collections::HashMap, sync::Weak};

use funcboard_api::FunctionKey;
pub use function::{FunctionSubscription, FunctionView, read_detail, subscribe_to_function};
pub use list::{ListSubscription, list_functions, list_functions_with_requests, subscribe_to_list};
use parking_lot::Mutex;
pub use requests::REQUESTS_TIMEOUT;

/// The feeds that are running for one cluster. Only their subscribers keep them alive.
#[derive(Default)]
pub(crate) struct Feeds {
    list: Mutex<Weak<list::ListFeed>>,
    functions: Mutex<HashMap<FunctionKey, Weak<function::FunctionFeed>>>,
    requests: Mutex<Weak<requests::RequestsFeed>>,
}
