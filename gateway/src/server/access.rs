//! Who gets in, and what every reply tells the browser.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderValue, header, uri::Authority},
    middleware::Next,
    response::Response,
};
use funcboard_api::{Error, ErrorKind};
use funcboard_knative::address::is_loopback_host;

use super::{Gateway, extract::Failure};

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; img-src 'self'; \
                              connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// Refuses other names for this address (DNS rebinding), and requests made by other pages.
pub async fn require_own_site(
    State(gateway): State<Arc<Gateway>>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let headers = request.headers();
    let text = |name| headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or_default());
    check_site(text(header::HOST).unwrap_or_default(), text(header::ORIGIN), gateway.site.dev_origin.as_deref())?;
    Ok(next.run(request).await)
}

/// Any port is accepted in Host, so that an SSH tunnel works. Origin must then be that very host and port.
fn check_site(host: &str, origin: Option<&str>, dev_origin: Option<&str>) -> Result<(), Error> {
    let is_ours =
        |authority: Authority| is_loopback_host(authority.host()) && !["0.0.0.0", "[::]"].contains(&authority.host());
    if host.contains('@') || !host.parse().is_ok_and(is_ours) {
        return Err(Error::new(
            ErrorKind::Forbidden,
            "This gateway does not answer to that host name.",
            "Open the link that it printed.",
        ));
    }
    if origin.is_some_and(|origin| origin.strip_prefix("http://") != Some(host) && Some(origin) != dev_origin) {
        return Err(Error::new(
            ErrorKind::Forbidden,
            "Pages from other origins may not use this gateway.",
            "For trunk serve, pass --dev-origin.",
        ));
    }
    Ok(())
}

pub async fn require_token(
    State(gateway): State<Arc<Gateway>>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let credentials =
        request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    match credentials {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") && gateway.token.matches(token) => {
            Ok(next.run(request).await)
        }
        _ => Err(unauthenticated().into()),
    }
}

pub fn unauthenticated() -> Error {
    Error::new(
        ErrorKind::Unauthenticated,
        "The gateway's token is missing or wrong.",
        "Open the link that funcboard printed when it started. Scripts send its token as Authorization: Bearer TOKEN.",
    )
}

pub async fn add_safety_headers(mut response: Response) -> Response {
    let headers = response.headers_mut();
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_FRAME_OPTIONS, "DENY"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_names_are_hosts() {
        for own in ["127.0.0.1:7878", "localhost:9000", "[::1]:7878", "LOCALHOST"] {
            assert!(check_site(own, None, None).is_ok(), "{own}");
        }
        for other in
            ["", "evil.example", "127.0.0.1.evil.example:7878", "fn.localhost:7878", "a@localhost", "0.0.0.0:7878"]
        {
            assert!(check_site(other, None, None).is_err(), "{other}");
        }
    }

    #[test]
    fn an_origin_is_the_same_host_and_port_or_the_one_for_development() {
        let allowed = |origin| check_site("localhost:7878", Some(origin), Some("http://127.0.0.1:8080")).is_ok();
        assert!(allowed("http://localhost:7878") && allowed("http://127.0.0.1:8080"));
        for other in ["http://localhost:8080", "http://fn.localhost:7878", "https://localhost:7878", "null", ""] {
            assert!(!allowed(other), "{other}");
        }
    }
}
