//! Tests through the built binary. They are one program, so that they can share servers.

mod access;
mod archive;
mod browser;
mod command_line;
mod contract;
mod credentials;
mod deploy;
mod environments;
mod faults;
mod fixture;
mod guides;
mod invocation;
mod limits;
mod local_cluster;
mod logs;
mod metrics;
mod openapi;
mod operate;
mod proxies;
mod released;
mod releasing;
mod service_proxy;
mod setup;
mod stream;
mod team;
mod verdicts;
