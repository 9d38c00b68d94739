//! Everything that crosses `/api/v1`. The gateway, the app and the command line share these types.
//!
//! Times are whole seconds since the Unix epoch. Readers ignore fields that they do not know.

mod detail;
mod environment;
mod error;
mod function;
mod invocation;
mod metrics;
mod name;
mod stream;

pub use detail::*;
pub use environment::*;
pub use error::*;
pub use function::*;
pub use invocation::*;
pub use metrics::*;
pub use name::*;
pub use stream::*;

/// Seconds since the Unix epoch.
pub type UnixTime = i64;
