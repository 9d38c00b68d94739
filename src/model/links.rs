//! Every address of the app and of the API, without the base path.

use funcboard_api::{FunctionKey, Range, UnixTime};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::tab::Tab;

pub const ACCOUNT_API: &str = "/auth/account";
pub const EVENTS_API: &str = "/api/v1/events";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'*');

/// A function across environments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub environment: String,
    pub key: FunctionKey,
}

impl Address {
    pub fn page(&self) -> String {
        format!("/functions/{}/{}", escape(&self.environment), self.key)
    }

    pub fn tab(&self, tab: Tab) -> String {
        if tab == Tab::Overview { self.page() } else { format!("{}?tab={}", self.page(), tab.code()) }
    }

    pub fn logs(&self, revision: Option<&str>, since: Option<UnixTime>) -> String {
        let revision = revision.map(|name| format!("&revision={name}")).unwrap_or_default();
        let since = since.map(|time| format!("&since={time}")).unwrap_or_default();
        format!("{}{since}{revision}", self.tab(Tab::Logs))
    }

    pub fn charts(&self, range: Range, by_revision: bool) -> String {
        format!("{}?range={}{}", self.page(), range.code(), if by_revision { "&by=revision" } else { "" })
    }

    pub fn api(&self, action: &str) -> String {
        environment_api(
            &self.environment,
            &format!("namespaces/{}/functions/{}/{action}", self.key.namespace(), self.key.name()),
        )
    }

    pub fn metrics_api(&self, range: Range, by_revision: bool) -> String {
        self.api(&format!("metrics?range={}&by_revision={by_revision}", range.code()))
    }
}

pub fn setup_page(environment: &str) -> String {
    format!("/environments/{}", escape(environment))
}

pub fn environment_api(environment: &str, rest: &str) -> String {
    format!("/api/v1/environments/{}/{rest}", utf8_percent_encode(environment, ESCAPED))
}

pub fn sparklines_api(environment: &str, functions: &[FunctionKey]) -> String {
    let functions: Vec<_> = functions.iter().map(FunctionKey::to_string).collect();
    environment_api(environment, &format!("sparklines?functions={}", functions.join(",")))
}

/// An environment can be named anything. Routers and proxies decode `%2F` and `%25` at will, and leave `~2F` alone.
pub fn escape(name: &str) -> String {
    utf8_percent_encode(name, ESCAPED).to_string().replace('%', "~")
}

pub fn unescape(segment: &str) -> String {
    percent_decode_str(&segment.replace('~', "%")).decode_utf8_lossy().into_owned()
}

/// Only these become links: a URL from the cluster could be `javascript:`.
pub fn is_web_address(url: &str) -> bool {
    url.starts_with("http://") || url.starts_with("https://")
}

/// The token in a launch link's fragment.
pub fn token_in(fragment: &str) -> Option<String> {
    let encoded = fragment.strip_prefix("#token=").filter(|token| !token.is_empty())?;
    Some(percent_decode_str(encoded).decode_utf8_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_environment_name_survives_as_one_plain_segment() {
        for name in ["review/*", "arn:aws:eks:eu-west-1:1:cluster/a", "100% ~real~ ü?#&", ".."] {
            assert!(!escape(name).contains(['/', '%', '?', '#', '&', '.', ' ']), "{name}");
            assert_eq!(unescape(&escape(name)), name);
        }
    }

    #[test]
    fn only_http_and_https_become_links() {
        assert!(is_web_address("https://a.example.com"));
        assert!(
            !["javascript:alert(1)//http://", "data:text/html,x", "//a.example.com", " http://a"]
                .into_iter()
                .any(is_web_address)
        );
    }
}
