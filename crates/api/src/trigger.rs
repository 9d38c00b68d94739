//! What feeds a function.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A trigger as a user asks for it, on the page or in `serverless.yml`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum TriggerSpec {
    Schedule {
        cron: String,
        /// An IANA name; UTC when absent.
        timezone: Option<String>,
        #[serde(default)]
        data: String,
    },
    Subscription {
        broker: String,
        /// Attributes that an event must have, with these very values.
        #[serde(default)]
        filters: BTreeMap<String, String>,
        #[serde(default)]
        retries: u32,
        /// The function that gets the events that could not be delivered.
        dead_letter: Option<String>,
    },
    Domain {
        host: String,
    },
    /// A path on a host that several functions share.
    Path {
        /// Such as `example.com/api/thumbnail`.
        url: String,
        /// The Gateway API's Gateway, as `NAMESPACE/NAME`.
        gateway: String,
        /// The private ingress's Service, as `NAMESPACE/NAME`.
        ingress: Option<String>,
    },
}
