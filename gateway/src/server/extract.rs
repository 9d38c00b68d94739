//! The checked parts of a request.

use std::{collections::HashMap, convert::Infallible, marker::PhantomData, sync::Arc};

use axum::{
    extract::{FromRequest, FromRequestParts, Path, Query, Request},
    http::{HeaderMap, StatusCode, header, request::Parts},
};
use funcboard_api::{Error, FunctionKey, MAX_BODY_BYTES};
use funcboard_cluster::Cluster;
use serde::de::DeserializeOwned;

use super::{
    Gateway, body,
    caller::Caller,
    failure::{Failure, unauthenticated},
};

/// JSON can spell one byte of text with six.
const MAX_JSON_BYTES: usize = 6 * MAX_BODY_BYTES + 1024 * 1024;

fn malformed(what: &str, why: impl std::fmt::Display) -> Failure {
    Error::invalid(format!("The {what} cannot be read: {why}."), "See docs/api.md for its form.")
        .into()
}

impl<State: Sync> FromRequestParts<State> for Caller {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &State) -> Result<Self, Failure> {
        let Some(caller) = parts.extensions.get::<Self>() else {
            return Err(unauthenticated().into());
        };
        Ok(caller.clone())
    }
}

/// The environment that the path names, as the caller may see it, with the path's other parameters.
pub struct InEnvironment(pub Arc<Cluster>, pub HashMap<String, String>);

impl FromRequestParts<Arc<Gateway>> for InEnvironment {
    type Rejection = Failure;

    async fn from_request_parts(
        parts: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, Failure> {
        let Path(path): Path<HashMap<String, String>> =
            Path::from_request_parts(parts, gateway).await.map_err(|why| malformed("path", why))?;
        let caller = Caller::from_request_parts(parts, gateway).await?;
        let environment = path.get("environment").map(String::as_str).unwrap_or_default();
        Ok(Self(caller.cluster(environment)?, path))
    }
}

/// The function that the path names.
pub struct OfFunction(pub Arc<Cluster>, pub FunctionKey);

impl FromRequestParts<Arc<Gateway>> for OfFunction {
    type Rejection = Failure;

    async fn from_request_parts(
        parts: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, Failure> {
        let InEnvironment(cluster, path) =
            InEnvironment::from_request_parts(parts, gateway).await?;
        let part = |name| path.get(name).map(String::as_str).unwrap_or_default();
        Ok(Self(cluster, FunctionKey::new(part("namespace"), part("name"))?))
    }
}

pub struct Parameters<T>(pub T);

impl<T: DeserializeOwned, State: Sync> FromRequestParts<State> for Parameters<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &State) -> Result<Self, Failure> {
        Query::try_from_uri(&parts.uri)
            .map(|Query(parameters)| Self(parameters))
            .map_err(|why| malformed("query", why))
    }
}

/// A request's JSON body. Nothing is read until the handler asks, so it can first check a limit.
pub struct JsonBody<T>(Request, PhantomData<T>);

impl<T, State: Sync> FromRequest<State> for JsonBody<T> {
    type Rejection = Infallible;

    async fn from_request(request: Request, _: &State) -> Result<Self, Infallible> {
        Ok(Self(request, PhantomData))
    }
}

impl<T: DeserializeOwned> JsonBody<T> {
    pub async fn read(self) -> Result<T, Failure> {
        read_json(self.0).await
    }
}

fn is_json(headers: &HeaderMap) -> bool {
    let Some(value) = headers.get(header::CONTENT_TYPE) else {
        return false;
    };
    let content_type = value.to_str().unwrap_or_default();
    let media_type = content_type.split(';').next().unwrap_or_default();
    media_type.trim().eq_ignore_ascii_case("application/json")
}

/// The body must be declared as JSON, since a form on another page cannot send that content type.
pub async fn read_json<T: DeserializeOwned>(request: Request) -> Result<T, Failure> {
    if !is_json(request.headers()) {
        let error = Error::invalid(
            "The request is not JSON.",
            "Send it with Content-Type: application/json.",
        );
        return Err(Failure(StatusCode::UNSUPPORTED_MEDIA_TYPE, error));
    }
    let caller = request.extensions().get::<Caller>().cloned();
    let upload = match caller {
        Some(caller) => {
            body::read(
                request.into_body(),
                MAX_JSON_BYTES,
                &caller.gateway.limits.uploads,
                caller.id(),
            )
            .await?
        }
        None => body::read_small(request.into_body()).await?,
    };
    serde_json::from_slice(&upload.bytes).map_err(|why| malformed("request", why))
}
