//! The checks that every request passes, and the security headers that every reply carries.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Extension,
    extract::{Path, Request, State, rejection::PathRejection},
    http::{HeaderMap, HeaderName, HeaderValue, Method, header, uri::Authority},
    middleware::Next,
    response::Response,
};
use funcboard_api::{Error, ErrorKind, FunctionKey, WRITE_HEADER};
use funcboard_kubernetes::address::is_loopback_host;

use super::{
    Authentication, Gateway, HostedProject, audit::Audit, caller::Caller, failure::Failure,
    policy::Need,
};

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src \
                              'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; \
                              form-action 'none'; frame-ancestors 'none'";

/// Refuses other names for this address (DNS rebinding), and requests made by other pages.
pub async fn require_own_site(
    State(gateway): State<Arc<Gateway>>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let headers = request.headers();
    let host = header_text(headers, header::HOST).unwrap_or_default();
    let origin = header_text(headers, header::ORIGIN);
    match gateway.authentication {
        Authentication::Token(_) => check_site(host, origin, gateway.site.dev_origin.as_deref())?,
        Authentication::SignIn(_) => check_team_site(host, origin, &gateway.site.origin)?,
    }
    Ok(next.run(request).await)
}

/// A header that is not ASCII reads as empty and not as absent, so the checks refuse it.
fn header_text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    let value = headers.get(name)?;
    Some(value.to_str().unwrap_or_default())
}

/// Returns the name in a Host header without its port, unless the header is malformed.
fn host_name(host: &str) -> Option<String> {
    // `Authority` accepts `user@host`, which no browser sends.
    if host.contains('@') {
        return None;
    }
    let authority: Authority = host.parse().ok()?;
    Some(authority.host().to_owned())
}

/// Any port is accepted in Host, so that an SSH tunnel works. Origin must then be that very host
/// and port.
fn check_site(host: &str, origin: Option<&str>, dev_origin: Option<&str>) -> Result<(), Error> {
    let host_advice = "Open the link that it printed.";
    let Some(name) = host_name(host) else {
        return Err(wrong_host(host_advice));
    };
    if !is_loopback_host(&name) {
        return Err(wrong_host(host_advice));
    }
    if name == "0.0.0.0" || name == "[::]" {
        return Err(wrong_host(host_advice));
    }
    let Some(origin) = origin else {
        return Ok(());
    };
    let is_same_origin = origin.strip_prefix("http://") == Some(host);
    let is_dev_origin = Some(origin) == dev_origin;
    if !is_same_origin && !is_dev_origin {
        return Err(wrong_origin("For trunk serve, pass --dev-origin."));
    }
    Ok(())
}

/// The port in Host is ignored, since proxies differ on whether they keep it. Forwarding headers
/// are never read.
fn check_team_site(host: &str, origin: Option<&str>, own_origin: &str) -> Result<(), Error> {
    let host_advice = "Have the proxy pass on the Host header, and check url in the team's file.";
    let Some(name) = host_name(host) else {
        return Err(wrong_host(host_advice));
    };
    let Some(own_name) = host_name(own_origin.trim_start_matches("https://")) else {
        return Err(wrong_host(host_advice));
    };
    if !name.eq_ignore_ascii_case(&own_name) {
        return Err(wrong_host(host_advice));
    }
    let Some(origin) = origin else {
        return Ok(());
    };
    if origin != own_origin {
        return Err(wrong_origin(&format!("Open it at {own_origin}.")));
    }
    Ok(())
}

fn wrong_host(next_step: &str) -> Error {
    Error::new(ErrorKind::Forbidden, "This gateway does not answer to that host name.", next_step)
}

fn wrong_origin(next_step: &str) -> Error {
    let message = "Pages from other origins may not use this gateway.";
    Error::new(ErrorKind::Forbidden, message, next_step)
}

/// A browser adds the cookie whichever page makes the request, so a write must also show that our
/// own page made it. [`require_own_site`] has already checked the value of Origin.
pub fn check_cookie_write(method: &Method, headers: &HeaderMap) -> Result<(), Error> {
    if method.is_safe() {
        return Ok(());
    }
    if !headers.contains_key(header::ORIGIN) || !headers.contains_key(WRITE_HEADER) {
        return Err(Error::new(
            ErrorKind::Forbidden,
            "This write does not come from the gateway's own page.",
            format!("Send it with the headers Origin and {WRITE_HEADER}."),
        ));
    }
    Ok(())
}

pub fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let authorization = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let (scheme, token) = authorization.split_once(' ')?;
    if !scheme.eq_ignore_ascii_case("bearer") {
        return None;
    }
    Some(token)
}

/// Lets in the token's holder, or whoever has a role in the project, and hands on the [`Caller`].
pub async fn admit(
    State(gateway): State<Arc<Gateway>>,
    Extension(project): Extension<Arc<HostedProject>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let headers = request.headers();
    let caller = Caller::admit(&gateway, &project, headers, bearer_token(headers)).await?;
    // A browser adds a cookie by itself, and never a token.
    if caller.uses_cookie() {
        check_cookie_write(request.method(), headers)?;
    }
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

/// Applies a route's [`Need`] before its handler has seen anything.
pub async fn require(
    State(need): State<Need>,
    caller: Caller,
    path: Result<Path<HashMap<String, String>>, PathRejection>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let path = path.map(|Path(path)| path).unwrap_or_default();
    let environment = path.get("environment").map(String::as_str);
    if let Err(refusal) = caller.check_role(need, environment) {
        audit_refusal(&caller, request.uri().path(), &path, &refusal);
        return Err(refusal.into());
    }
    Ok(next.run(request).await)
}

/// The audit line names the action by the last segment of the path.
fn audit_refusal(
    caller: &Caller,
    path: &str,
    parameters: &HashMap<String, String>,
    refusal: &Error,
) {
    let parameter = |name| parameters.get(name).map(String::as_str).unwrap_or_default();
    let action = path.rsplit('/').next().unwrap_or_default();
    let audit = Audit::begin(action, caller, parameter("environment"));
    match FunctionKey::new(parameter("namespace"), parameter("name")) {
        Ok(function) => audit.of(&function).refuse(refusal),
        Err(_) => audit.refuse(refusal),
    }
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
        for other in [
            "",
            "evil.example",
            "127.0.0.1.evil.example:7878",
            "fn.localhost:7878",
            "a@localhost",
            "0.0.0.0:7878",
        ] {
            assert!(check_site(other, None, None).is_err(), "{other}");
        }
    }

    #[test]
    fn an_origin_is_the_same_host_and_port_or_the_one_for_development() {
        let allowed = |origin| {
            check_site("localhost:7878", Some(origin), Some("http://127.0.0.1:8080")).is_ok()
        };
        assert!(allowed("http://localhost:7878"));
        assert!(allowed("http://127.0.0.1:8080"));
        for other in [
            "http://localhost:8080",
            "http://fn.localhost:7878",
            "https://localhost:7878",
            "null",
            "",
        ] {
            assert!(!allowed(other), "{other}");
        }
    }

    #[test]
    fn a_teams_gateway_has_one_host_name() {
        assert!(team_allows("Tools.example.com", None));
        for host in [
            "",
            "localhost",
            "fn.tools.example.com",
            "a@tools.example.com",
            "tools.example.com.evil.example",
        ] {
            assert!(!team_allows(host, None), "{host}");
        }
    }

    #[test]
    fn a_teams_gateway_has_one_origin() {
        assert!(team_allows("tools.example.com:8443", Some("https://tools.example.com:8443")));
        for origin in [
            "https://fn.example.com:8443",
            "http://tools.example.com:8443",
            "https://tools.example.com",
        ] {
            assert!(!team_allows("tools.example.com", Some(origin)), "{origin}");
        }
    }

    fn team_allows(host: &str, origin: Option<&str>) -> bool {
        check_team_site(host, origin, "https://tools.example.com:8443").is_ok()
    }
}
