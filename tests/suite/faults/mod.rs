//! Under each fault the page shows the truth or "Stale since", recovers by itself, and ends equal
//! to a fresh list.

mod cluster;
mod crowd;
mod function;
mod prometheus;
mod viewer;

use funcboard_tests::{
    api_server::ApiServer,
    browser::Browser,
    gateway::{Gateway, Home},
    knative::*,
    *,
};
use serde_json::{Value, json};

/// Holds three functions in a namespace of their own, and a page that lists them.
struct Scenario<'a> {
    server: &'a ApiServer,
    namespace: String,
    gateway: Gateway,
    browser: Browser,
}

/// Makes a home with the administrator's kubeconfig, which reaches the server through `url`.
fn home_through(server: &ApiServer, url: &str) -> Home {
    let mut kubeconfig = server.admin_kubeconfig();
    kubeconfig["clusters"][0]["cluster"]["server"] = json!(url);
    Home::with_kubeconfig(&kubeconfig)
}

impl<'a> Scenario<'a> {
    async fn open(server: &'a ApiServer, home: Home) -> Self {
        Self::open_in(server, server.namespace().await, home, &[]).await
    }

    async fn open_in(
        server: &'a ApiServer,
        namespace: String,
        home: Home,
        arguments: &[&str],
    ) -> Self {
        for name in ["deleted", "kept", "recreated"] {
            server.deploy(&namespace, name).await;
        }
        let gateway = home.serve(&[&["-n", &namespace], arguments].concat()).await;
        let scenario =
            Self { browser: Browser::open(&gateway, "/").await, server, namespace, gateway };
        scenario.until_page_matches_cluster(&["deleted", "kept", "recreated"]).await;
        scenario
    }

    /// Creates one function and deletes another. It replaces a third by one with no status, which
    /// finds the old one's revision and pod still there.
    async fn change_functions(&self) {
        let services = collection(&self.namespace, "services");
        self.server.deploy(&self.namespace, "created").await.scale_to_zero().await;
        self.server.delete(&format!("{services}/deleted")).await;
        self.server.delete(&format!("{services}/recreated")).await;
        let mut replacement = service(&self.namespace, "recreated");
        replacement.as_object_mut().unwrap().remove("status");
        self.server.create(&services, &replacement).await;
    }

    async fn set_description(&self, name: &str, description: &str) {
        let patch = json!({"metadata": {"annotations": {"description": description}}});
        self.server
            .patch(&format!("{}/{name}", collection(&self.namespace, "services")), patch)
            .await;
    }

    /// Waits until the page says that it is stale, and why, and checks that it still has its rows.
    async fn until_stale(&self, why: &str) {
        self.browser.sees(["Stale since", why, "kept"]).await;
    }

    async fn until_recovered(&self) {
        self.until_page_matches_cluster(&["created", "kept", "recreated"]).await;
    }

    /// Waits until the page is live and has the rows of a list that a new process reads straight
    /// from the server.
    async fn until_page_matches_cluster(&self, names: &[&str]) {
        let fresh = Home::with_kubeconfig(&self.server.admin_kubeconfig())
            .list(&["-n", &self.namespace])
            .await;
        let fresh_names =
            Vec::from_iter(fresh.functions.iter().map(|function| function.name.as_str()));
        assert_eq!(fresh_names, names);
        let expected: Value = fresh
            .functions
            .iter()
            .map(|function| {
                let aside = function.summary().unwrap_or(&function.cause);
                json!([function.name, function.status.word(), function.cause, aside])
            })
            .collect();
        let rows =
            "return [...document.querySelectorAll('tbody tr')].map(({cells: [status, about]}) => [
            about.querySelector('a').textContent, status.innerText.match(/\\w+/)[0], status.title, \
            about.querySelector('.aside, .cause').textContent,
        ])";
        eventually(async || {
            let text = contains(self.browser.text().await, "Live")?;
            lacks(text, "Stale")?;
            equals(&self.browser.script(rows).await, &expected)
        })
        .await;
    }
}

/// These each wait out a real timeout of 20 to 30 seconds, so they wait together.
#[tokio::test]
async fn the_page_recovers_from_faults_that_only_a_timeout_reveals() {
    tokio::join!(
        cluster::a_watch_stalls(),
        cluster::rights_are_withdrawn(),
        prometheus::prometheus_is_slow()
    );
}
