//! Requests to the gateway.

use funcboard_api::{Account, Error, ErrorKind, Result, WRITE_HEADER};
use gloo_net::http::{Request, RequestBuilder};
use serde::{Serialize, de::DeserializeOwned};
use web_sys::AbortSignal;

use super::{
    browser::href,
    storage::{forget_tab, take_turn_to_renew, team, token},
};

pub async fn get<T: DeserializeOwned>(path: &str) -> Result<T> {
    parse(&send(Request::get(&href(path)), None).await?)
}

pub async fn post<T: DeserializeOwned>(path: &str, body: &impl Serialize, abort: Option<&AbortSignal>) -> Result<T> {
    let request = Request::post(&href(path)).header("content-type", "application/json").abort_signal(abort);
    parse(&send(request, serde_json::to_string(body).ok()).await?)
}

/// An address outside any project of a team's gateway.
pub fn root_href(path: &str) -> String {
    team().map(|team| team.root).unwrap_or_default() + path
}

pub async fn account() -> Result<Account> {
    parse(&send(Request::get(&root_href("/auth/account")), None).await?)
}

/// The gateway decides whether the cookie is due. If this fails, the user signs in again when the cookie expires.
pub async fn renew() {
    if take_turn_to_renew() {
        let _ = post_to_root("/auth/renew").await;
    }
}

pub async fn sign_out() -> Result<()> {
    match post_to_root("/auth/sign-out").await {
        Err(error) if error.kind != ErrorKind::Unauthenticated => return Err(error),
        _ => forget_tab(),
    }
    let _ = leptos::prelude::window().location().assign(&root_href("/"));
    Ok(())
}

async fn post_to_root(path: &str) -> Result<String> {
    send(Request::post(&root_href(path)).header("content-type", "application/json"), Some("{}".into())).await
}

async fn send(request: RequestBuilder, body: Option<String>) -> Result<String> {
    let unreachable = |_| {
        Error::new(ErrorKind::Unreachable, "The gateway cannot be reached.", "Check that funcboard is still running.")
    };
    let request = match team() {
        Some(_) => request.header(WRITE_HEADER, "1"),
        None => request.header("authorization", &format!("Bearer {}", token().unwrap_or_default())),
    };
    let response = request.body(body).map_err(unreachable)?.send().await.map_err(unreachable)?;
    let text = response.text().await.map_err(unreachable)?;
    if response.ok() { Ok(text) } else { Err(parse(&text)?) }
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text)
        .map_err(|_| Error::new(ErrorKind::Upstream, "The gateway's answer cannot be read.", "Reload the page."))
}
