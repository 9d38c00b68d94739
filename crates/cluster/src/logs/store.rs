//! What the history needs from a store of logs.

use funcboard_api::{LogLine, Result};
use funcboard_knative::logs::HistoryQuery;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use crate::store::StoreSetting;

/// Something that keeps logs after their pods have gone.
pub trait LogStore: Send + Sync {
    fn name(&self) -> String;
    fn read<'a>(&'a self, query: &'a HistoryQuery) -> BoxFuture<'a, Result<Stored>>;
}

pub type LogsSetting = StoreSetting<dyn LogStore>;

#[derive(Default, Serialize, Deserialize)]
pub struct Stored {
    /// The newest lines that the query's limit allows, oldest first.
    pub lines: Vec<LogLine>,
    /// The warning says which lines the store may lack.
    pub warning: Option<String>,
}
