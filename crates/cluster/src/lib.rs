//! Talking to one environment's cluster. Every failure leaves as a [`funcboard_api::Error`] that
//! holds no credential.

mod busy_retry;
mod cluster;
mod connection;
mod credential;
mod deploy_count;
mod failure;
pub mod feed;
pub mod invoke;
mod liveness;
pub mod logs;
mod machine;
pub mod metrics;
mod namespaces;
mod object_list;
pub mod objects;
mod outbound;
mod policy;
mod reads;
pub mod rollout;
mod scope;
pub mod store;
pub mod writer;

pub use cluster::{Cluster, Settings};
pub use connection::Connection;
pub use deploy_count::count_deploys;
pub use liveness::until_silent;
pub use machine::{now, random_secret};
pub use namespaces::Namespaces;
pub use outbound::{Trust, cause_of, download};
pub use scope::{add_typed_namespace, readable_namespaces};
