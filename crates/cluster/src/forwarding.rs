//! The methods that `tests/suite` calls. Each only forwards to a function, which other code calls
//! directly.

use std::{collections::HashMap, sync::Arc};

use funcboard_api::{Detail, FunctionKey, Invocation, Result};
use funcboard_knative::requests::RevisionRequests;

use crate::{
    Cluster,
    feed::{self, FunctionSubscription, ListSubscription},
    invoke::{self, Prepared},
    metrics,
};

impl Cluster {
    pub fn subscribe_to_list(self: &Arc<Self>) -> ListSubscription {
        feed::subscribe_to_list(self)
    }

    pub fn subscribe_to_function(
        self: &Arc<Self>,
        key: &FunctionKey,
    ) -> Result<FunctionSubscription> {
        feed::subscribe_to_function(self, key)
    }

    pub async fn detail(self: &Arc<Self>, key: &FunctionKey) -> Result<Arc<Detail>> {
        feed::read_detail(self, key).await
    }

    pub async fn prepare_invocation(
        &self,
        key: &FunctionKey,
        invocation: &Invocation,
    ) -> Result<Prepared<'_>> {
        invoke::prepare_invocation(self, key, invocation).await
    }

    pub async fn recent_requests(&self) -> Result<HashMap<FunctionKey, Vec<RevisionRequests>>> {
        metrics::read_recent_requests(self).await
    }
}
