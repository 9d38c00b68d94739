//! Everything that crosses `/api/v1`. The gateway, the app and the command line share these types.
//!
//! Times are whole seconds since the Unix epoch. Readers ignore fields that they do not know.

mod broker;
mod change;
pub mod check;
mod creation;
mod definition;
mod deliveries;
mod detail;
mod diff;
mod environment;
mod error;
mod field;
mod function;
mod invocation;
mod language;
mod logs;
mod metrics;
mod name;
mod pairs;
mod reason;
mod repository;
mod rollout;
mod setting;
mod setup;
mod span;
mod stream;
mod trigger;
mod usage;

pub use broker::*;
pub use change::*;
pub use creation::*;
pub use definition::*;
pub use deliveries::*;
pub use detail::*;
pub use diff::*;
pub use environment::*;
pub use error::*;
pub use field::*;
pub use function::*;
pub use invocation::*;
pub use language::*;
pub use logs::*;
pub use metrics::*;
pub use name::*;
pub use pairs::*;
pub use reason::*;
pub use repository::*;
pub use rollout::*;
pub use setting::*;
pub use setup::*;
pub use span::*;
pub use stream::*;
pub use trigger::*;
pub use usage::*;

/// Seconds since the Unix epoch.
pub type UnixTime = i64;
