//! Talking to one environment's cluster. Every failure leaves as a [`funcboard_api::Error`] that holds no credential.

mod cluster;
mod connection;
mod failure;
pub mod feed;
pub mod invoke;
pub mod logs;
pub mod metrics;
pub mod objects;
mod outbound;
mod scope;

pub use cluster::{Cluster, Settings};
pub use connection::Connection;
pub use outbound::Trust;
pub use scope::Namespaces;

pub fn now() -> funcboard_api::UnixTime {
    jiff::Timestamp::now().as_second()
}
