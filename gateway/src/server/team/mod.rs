//! Team mode: who a cookie stands for, and what that user is in a project.
//!
//! The cookie holds the whole session, so any replica serves any request. What a replica keeps is
//! only a cache.

mod cookies;
mod impersonation;
mod provider;
mod roles;
mod scripts;
pub mod sign_in;

use std::{collections::HashMap, sync::Arc};

use axum::http::HeaderMap;
use funcboard_api::{Error, ErrorKind, Result, Role, UnixTime};
use funcboard_cluster::now;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use self::scripts::TokenScope;
use self::{
    cookies::Cookies,
    impersonation::{Identity, ImpersonatedClusters},
    provider::Provider,
    roles::Roles,
    scripts::{TokenOwners, refused_token},
};
use super::{HostedProject, Site, failure::not_a_member};
use crate::project::team::TeamSettings;

const SESSION_COOKIE: &str = "session";

pub struct Team {
    settings: Arc<TeamSettings>,
    cookies: Cookies,
    provider: Provider,
    roles: Roles,
    token_owners: TokenOwners,
    pub clusters: ImpersonatedClusters,
    /// This replica remembers each session that was ended here, until its last cookie has expired.
    ended_sessions: Mutex<HashMap<String, UnixTime>>,
}

/// The contents of the session cookie. It has no `Debug`, since it holds tokens.
#[derive(Clone, Serialize, Deserialize)]
pub struct User {
    pub subject: String,
    pub name: String,
    session: String,
    access_token: String,
    refresh_token: Option<String>,
    renew_at: UnixTime,
    expires_at: UnixTime,
    /// Only a script has one, and a script has no cookie.
    #[serde(skip)]
    pub token_scope: Option<TokenScope>,
}

/// A user who has a role in one project.
#[derive(Clone)]
pub struct ProjectMember {
    pub user: Arc<User>,
    pub role: Role,
    /// With impersonation on, this is who the user is to Kubernetes.
    pub identity: Option<Identity>,
}

impl Team {
    /// Nothing connects until someone signs in.
    pub fn new(settings: TeamSettings, site: &Site) -> Result<Self> {
        let settings = Arc::new(settings);
        let key = secret_from_variable(
            "FUNCBOARD_COOKIE_KEY",
            "Set it to the same `openssl rand -hex 32` on every replica.",
        )?;
        let client_secret = secret_from_variable(
            "FUNCBOARD_CLIENT_SECRET",
            "Set it to the OAuth application's secret.",
        )?;
        Ok(Self {
            cookies: Cookies::new(&key, &site.address())?,
            provider: Provider::new(
                settings.clone(),
                client_secret,
                format!("{}/auth/callback", site.address()),
            )?,
            roles: Roles::new(settings.clone()),
            token_owners: TokenOwners::default(),
            clusters: ImpersonatedClusters::default(),
            ended_sessions: Mutex::default(),
            settings,
        })
    }

    pub fn provider_name(&self) -> &str {
        &self.settings.provider_name
    }

    pub fn failed_role_checks(&self) -> u64 {
        self.roles.failures()
    }

    /// Returns the user of the request's session cookie.
    pub fn user(&self, headers: &HeaderMap) -> Result<Arc<User>> {
        let Some(user) = self.cookies.open(headers, SESSION_COOKIE) else {
            return Err(signed_out());
        };
        self.check_session(&user)?;
        Ok(Arc::new(user))
    }

    fn check_session(&self, user: &User) -> Result<()> {
        if user.expires_at <= now() {
            return Err(signed_out());
        }
        if self.ended_sessions.lock().contains_key(&user.session) {
            return Err(signed_out());
        }
        Ok(())
    }

    fn end(&self, user: &User) {
        let mut ended_sessions = self.ended_sessions.lock();
        ended_sessions.retain(|_, until| *until > now());
        ended_sessions.insert(user.session.clone(), now() + self.settings.session.as_secs() as i64);
    }

    /// Returns the session's user, or else the access token's. The session comes first, since a
    /// proxy may add an Authorization header of its own to a browser's request.
    pub async fn identify(&self, headers: &HeaderMap, token: Option<&str>) -> Result<Arc<User>> {
        let refusal = match self.user(headers) {
            Ok(user) => return Ok(user),
            Err(refusal) => refusal,
        };
        let token = token.unwrap_or_default();
        if token.is_empty() {
            return Err(refusal);
        }
        self.owner_of(token).await.map_err(as_tokens_refusal)
    }

    pub async fn require_member(
        &self,
        user: Arc<User>,
        project: &HostedProject,
    ) -> Result<ProjectMember> {
        let is_script = user.token_scope.is_some();
        match self.find_member(user, project).await {
            Ok(Some(member)) => Ok(member),
            Ok(None) => Err(not_a_member()),
            Err(error) if is_script => Err(as_tokens_refusal(error)),
            Err(error) => Err(error),
        }
    }

    /// Returns `None` for a user who has no role in the project.
    async fn find_member(
        &self,
        user: Arc<User>,
        project: &HostedProject,
    ) -> Result<Option<ProjectMember>> {
        self.check_session(&user)?;
        let (role, groups) = self.roles.of(&self.provider, &user, project).await?;
        let Some(role) = role else {
            return Ok(None);
        };
        let identity = match &self.settings.impersonation_prefix {
            Some(prefix) => Some(Identity::new(prefix, &user.name, &groups, &project.name, role)?),
            None => None,
        };
        Ok(Some(ProjectMember { user, role, identity }))
    }
}

pub fn signed_out() -> Error {
    Error::new(
        ErrorKind::Unauthenticated,
        "You are not signed in, or your session has ended.",
        "Sign in again.",
    )
}

/// A script has no session to be signed out of.
fn as_tokens_refusal(error: Error) -> Error {
    if error == signed_out() { refused_token() } else { error }
}

fn secret_from_variable(variable: &str, next_step: &str) -> Result<String> {
    let value = std::env::var(variable).unwrap_or_default();
    let value = value.trim();
    if value.is_empty() {
        return Err(Error::invalid(format!("{variable} is not set."), next_step));
    }
    Ok(value.to_owned())
}
