//! The local cluster: enough of Kubernetes and Knative to run functions as processes on this machine.
//!
//! Its API lives in memory and has no socket, so the only way to it is through the gateway. Everything that it
//! reports has really happened: no history or figure is invented.

mod api;
mod eventing;
pub mod example;
mod ingress;
mod ledger;
mod output;
mod process;
mod serving;

use std::sync::Arc;

use funcboard_cluster::{Cluster, Connection, Namespaces, Settings, invoke::Ingresses, metrics::MetricsSetting};
use tokio::{net::TcpListener, task::JoinSet};
use url::Url;

use crate::{api::Store, eventing::Eventing, ingress::Ingress, ledger::Ledger, serving::Serving};

pub struct LocalCluster {
    connection: Arc<Connection>,
    ingresses: Ingresses,
    ledger: Arc<Ledger>,
    /// Dropping these ends every function's process.
    _tasks: JoinSet<()>,
}

impl LocalCluster {
    /// `own_program` is the Funcboard binary, which holds the example's functions.
    pub async fn start(own_program: std::path::PathBuf) -> std::io::Result<Self> {
        let public = TcpListener::bind("127.0.0.1:0").await?;
        let private = TcpListener::bind("127.0.0.1:0").await?;
        let address = |listener: &TcpListener| Url::parse(&format!("http://{}", listener.local_addr().ok()?)).ok();
        let ingresses = Ingresses { public: address(&public), private: address(&private), ..Ingresses::default() };

        let store = Arc::new(Store::default());
        let ledger = Arc::new(Ledger::default());
        let serving = Serving::new(store.clone(), ledger.clone(), public.local_addr()?.port(), own_program);
        let mut tasks = JoinSet::new();
        let eventing = Eventing::new(
            store.clone(),
            ledger.clone(),
            ingresses.private.clone().ok_or(std::io::ErrorKind::AddrNotAvailable)?,
        )?;
        for (listener, eventing) in [(public, None), (private, Some(eventing.clone()))] {
            tasks.spawn(Ingress::new(serving.routes(), ledger.clone(), eventing)?.serve(listener));
        }
        tasks.spawn(eventing.run());
        tasks.spawn(serving.run());
        let connection = Connection::from_client(kube::Client::new(api::router(store), "default"));
        Ok(Self { connection, ingresses, ledger, _tasks: tasks })
    }

    pub fn connection(&self) -> Arc<Connection> {
        self.connection.clone()
    }

    pub fn environment(&self, name: &str, namespaces: Namespaces) -> Arc<Cluster> {
        let settings = Settings {
            name: name.to_owned(),
            cluster_name: "local".into(),
            namespaces,
            default_namespace: "default".into(),
            is_on_loopback: true,
            ingresses: self.ingresses.clone(),
            metrics: MetricsSetting::Source(self.ledger.clone()),
            ..Settings::default()
        };
        Cluster::new(settings, self.connection())
    }
}

/// Now, as Kubernetes writes it.
fn timestamp() -> String {
    jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}
