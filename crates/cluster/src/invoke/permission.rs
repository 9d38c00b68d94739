//! The right to invoke. Reading a function must not be enough: a call can change things.

use funcboard_api::{Error, ErrorKind, FunctionKey, Result};
use funcboard_knative::resource::SERVICE;

use crate::Cluster;

impl Cluster {
    /// Whoever may change a function may call it. `invoke` is a verb of ours, for those who may only call.
    pub(crate) async fn check_may_invoke(&self, key: &FunctionKey) -> Result<()> {
        let may = |verb| self.objects().may(verb, &SERVICE, key.namespace(), key.name());
        if may("patch").await? || may("invoke").await? {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::Forbidden,
            format!("You may not invoke {key}."),
            format!(
                "Ask for the verb invoke, or patch, on services.serving.knative.dev in the namespace {}.",
                key.namespace()
            ),
        ))
    }
}
