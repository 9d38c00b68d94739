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

pub struct FieldSpec {
    /// What a refusal calls it.
    pub key: &'static str,
    pub label: &'static str,
    pub example: &'static str,
}

impl TriggerType {
    pub const ALL: [Self; 5] = [Self::Schedule, Self::Subscription, Self::Hook, Self::Domain, Self::Path];

    /// As written in an address.
    pub fn code(self) -> &'static str {
        match self {
            Self::Schedule => "schedule",
            Self::Subscription => "pubsub",
            Self::Hook => "gitlab",
            Self::Domain => "domain",
            Self::Path => "path",
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Schedule => "Schedule",
            Self::Subscription => "Pub/sub",
            Self::Hook => "GitLab",
            Self::Domain => "Domain",
            Self::Path => "Path",
        }
    }

    pub fn purpose(self) -> &'static str {
        match self {
            Self::Schedule => "Calls the function at set times. The review says them in words.",
            Self::Subscription => "Delivers a broker's events. The broker is created if need be.",
            Self::Hook => {
                "A webhook that turns pushes, tags, merge requests, issues, comments and pipelines into CloudEvents."
            }
            Self::Domain => "Serves the function at a domain name of your own.",
            Self::Path => "Serves the function at a path of a host that several share.",
        }
    }

    pub fn fields(self) -> &'static [FieldSpec] {
        match self {
            Self::Schedule => &[
                FieldSpec { key: "cron", label: "Cron", example: "0 9 * * MON-FRI" },
                FieldSpec { key: "timezone", label: "Time zone", example: "UTC" },
                FieldSpec { key: "data", label: "Data", example: "{}" },
            ],
            Self::Subscription => &[
                FieldSpec { key: "broker", label: "Broker", example: "default" },
                FieldSpec { key: "filters", label: "Filters", example: "type=order.paid, source=/shop" },
                FieldSpec { key: "retries", label: "Retries", example: "0" },
                FieldSpec { key: "dead_letter", label: "Dead-letter function", example: "none" },
            ],
            Self::Hook => &[],
            Self::Domain => &[FieldSpec { key: "host", label: "Domain name", example: "api.example.com" }],
            Self::Path => &[
                FieldSpec { key: "url", label: "Host and path", example: "example.com/api/thumbnail" },
                FieldSpec { key: "gateway", label: "Gateway", example: "NAMESPACE/NAME" },
            ],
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
                retries: given("retries").map_or(Ok(0), |count| count.parse()).map_err(|_| {
                    Error::invalid("This is not a number of retries.", "Write a whole number.").at("retries")
                })?,
                dead_letter: given("dead_letter"),
            },
            Self::Domain => TriggerSpec::Domain { host: text("host").to_lowercase() },
            Self::Path => TriggerSpec::Path { url: text("url"), gateway: text("gateway"), ingress: None },
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_in_a_subscription_names_its_field() {
        let edit = |key: &str, text: &str| TriggerType::Subscription.edit(&Typed::from([(key.into(), text.into())]));
        for (key, text) in [("filters", "type=a, b"), ("retries", "-1")] {
            assert_eq!(edit(key, text).err().unwrap().fields[0].field, key);
        }
        let Ok(Edit::AddTrigger(TriggerSpec::Subscription { broker, filters, .. })) = edit("filters", " type = a=b, ")
        else {
            panic!("it was refused")
        };
        assert_eq!((broker.as_str(), filters), ("default", Typed::from([("type".into(), "a=b".into())])));
    }
}
