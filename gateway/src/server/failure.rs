//! The one shape of every refusal.

use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use funcboard_api::{Error, ErrorKind};

/// A handler answers with JSON, or with a failure.
pub type Answer<T> = Result<Json<T>, Failure>;

pub struct Failure(pub StatusCode, pub Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error.kind {
            ErrorKind::Unauthenticated => StatusCode::UNAUTHORIZED,
            ErrorKind::Forbidden | ErrorKind::ReadOnly => StatusCode::FORBIDDEN,
            ErrorKind::NotFound | ErrorKind::NoKnative => StatusCode::NOT_FOUND,
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            ErrorKind::Conflict => StatusCode::CONFLICT,
            ErrorKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorKind::Busy => StatusCode::TOO_MANY_REQUESTS,
            ErrorKind::Credential | ErrorKind::Unreachable | ErrorKind::Upstream => {
                StatusCode::BAD_GATEWAY
            }
            ErrorKind::Timeout => StatusCode::GATEWAY_TIMEOUT,
        };
        Self(status, error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Self(status, error) = self;
        if status == StatusCode::UNAUTHORIZED {
            return (status, [(header::WWW_AUTHENTICATE, "Bearer")], Json(error)).into_response();
        }
        (status, Json(error)).into_response()
    }
}

pub fn not_a_member() -> Error {
    Error::new(
        ErrorKind::Forbidden,
        "You have no access to this project.",
        "Check the address, or ask its maintainer for the Reporter role.",
    )
}

pub fn unauthenticated() -> Error {
    Error::new(
        ErrorKind::Unauthenticated,
        "The gateway's token is missing or wrong.",
        "Open the link that funcboard printed when it started. Scripts send its token as \
         Authorization: Bearer TOKEN.",
    )
}

pub async fn unknown_route() -> Failure {
    Error::new(ErrorKind::NotFound, "There is no such route.", "See docs/api.md for the routes.")
        .into()
}

pub async fn wrong_method() -> Failure {
    Failure(
        StatusCode::METHOD_NOT_ALLOWED,
        Error::invalid(
            "This route does not support that method.",
            "See docs/api.md for the routes.",
        ),
    )
}
