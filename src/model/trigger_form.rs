//! The form for a new trigger.

use std::collections::BTreeMap;

use funcboard_api::{Edit, Error, Result, Right, TriggerSpec};

/// What is typed, by the field's key.
pub type Typed = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TriggerType {
    Schedule,
    Subscription,
    Hook,
    Domain,
    Path,
}

/// Its key in a refusal, its label and an example.
pub type FieldSpec = (&'static str, &'static str, &'static str);

impl TriggerType {
    pub const ALL: [Self; 5] = [Self::Schedule, Self::Subscription, Self::Hook, Self::Domain, Self::Path];

    /// As written in an address, its label, and what it is for.
    pub fn facts(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Schedule => {
                ("schedule", "Schedule", "Calls the function at set times. The review says them in words.")
            }
            Self::Subscription => {
                ("pubsub", "Pub/sub", "Delivers a broker's events. The broker is created if need be.")
            }
            Self::Hook => (
                "gitlab",
                "GitLab webhook",
                "Turns pushes, tags, merge requests, issues, comments and pipelines into CloudEvents.",
            ),
            Self::Domain => ("domain", "Domain", "Serves the function at a domain name of your own."),
            Self::Path => ("path", "Path", "Serves the function at a path of a host that several share."),
        }
    }

    pub fn fields(self) -> &'static [FieldSpec] {
        match self {
            Self::Schedule => {
                &[("cron", "Cron", "0 9 * * MON-FRI"), ("timezone", "Time zone", "UTC"), ("data", "Data", "{}")]
            }
            Self::Subscription => &[
                ("broker", "Broker", "default"),
                ("filters", "Filters", "type=order.paid, source=/shop"),
                ("retries", "Retries", "0"),
                ("dead_letter", "Dead-letter function", "none"),
            ],
            Self::Hook => &[],
            Self::Domain => &[("host", "Domain name", "api.example.com")],
            Self::Path => {
                &[("url", "Host and path", "example.com/api/thumbnail"), ("gateway", "Gateway", "NAMESPACE/NAME")]
            }
        }
    }

    pub fn right(self) -> Right {
        match self {
            Self::Hook => Right::Edit,
            Self::Domain => Right::AddDomain,
            _ => Right::AddTrigger,
        }
    }

    pub fn edit(self, typed: &Typed) -> Result<Edit> {
        let given = |key: &str| typed.get(key).map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        let text = |key| given(key).unwrap_or_default();
        let filter = |pair: &str| {
            let (name, value) = pair.split_once('=').ok_or_else(|| {
                Error::invalid(format!("{pair:?} is not a filter."), "Write it as NAME=VALUE.").at("filters")
            })?;
            Ok((name.trim().to_owned(), value.trim().to_owned()))
        };
        Ok(Edit::AddTrigger(match self {
            Self::Hook => return Ok(Edit::Hook(true)),
            Self::Schedule => {
                TriggerSpec::Schedule { cron: text("cron"), timezone: given("timezone"), data: text("data") }
            }
            Self::Subscription => TriggerSpec::Subscription {
                broker: given("broker").unwrap_or("default".into()),
                filters: text("filters")
                    .split(',')
                    .filter(|pair| !pair.trim().is_empty())
                    .map(filter)
                    .collect::<Result<_>>()?,
                retries: given("retries").map_or(Ok(0), |it| it.parse()).map_err(|_| {
                    Error::invalid("This is not a number of retries.", "Write a whole number.").at("retries")
                })?,
                dead_letter: given("dead_letter"),
            },
            Self::Domain => TriggerSpec::Domain { host: text("host").to_lowercase() },
            Self::Path => TriggerSpec::Path { url: text("url"), gateway: text("gateway"), ingress: None },
        }))
    }
}
