//! The messages of the WebSocket at `/api/v1/stream`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Detail, Environment, Error, Function, FunctionKey, LogBatch, LogSelection, Range, Repository};

/// The gateway sends something at least this often, so silence means a lost connection.
pub const HEARTBEAT_SECONDS: u64 = 5;

/// Chosen by the client, to tell its subscriptions apart.
pub type SubscriptionId = u32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ClientMessage {
    /// Must come first.
    Hello {
        token: String,
    },
    Subscribe {
        id: SubscriptionId,
        topic: Topic,
    },
    Unsubscribe {
        id: SubscriptionId,
    },
    /// Try a failing environment now instead of after its back-off.
    Retry {
        environment: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    List,
    /// What the repository that the gateway was started in defines.
    Repository,
    Function {
        environment: String,
        function: FunctionKey,
    },
    Logs {
        environment: String,
        function: FunctionKey,
        #[serde(default)]
        selection: LogSelection,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ServerMessage {
    Welcome(Session),
    /// The answer to a wrong `hello`; the socket then closes.
    Refused(Error),
    Heartbeat,
    Update {
        id: SubscriptionId,
        update: TopicUpdate,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TopicUpdate {
    Rows(Arc<RowChanges>),
    /// `detail` is absent while syncing, and when the function does not exist.
    Function {
        environment: Box<Environment>,
        detail: Option<Arc<Detail>>,
    },
    /// Absent outside a repository.
    Repository(Option<Arc<Repository>>),
    Logs(LogBatch),
    Failed(Error),
}

/// One step of one environment's list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RowChanges {
    pub environment: Environment,
    /// Forget this environment's rows first.
    pub reset: bool,
    pub upserts: Vec<Arc<Function>>,
    pub removals: Vec<FunctionKey>,
}

/// What stays the same for as long as the gateway runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub project: String,
    pub environments: Vec<String>,
    pub read_only: bool,
    /// Shown on every page.
    pub banner: Option<String>,
    pub default_range: Range,
}
