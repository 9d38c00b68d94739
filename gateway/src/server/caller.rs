//! The authenticated caller of a project's routes. Handlers reach a cluster only through it.

use std::{collections::BTreeMap, sync::Arc};

use axum::http::HeaderMap;
use funcboard_api::{Error, ErrorKind, FunctionKey, Member, Result, Role, Session};
use funcboard_cluster::Cluster;

use super::{
    APP_BUILD, Authentication, Gateway, HostedProject,
    failure::unauthenticated,
    hosted::HostedEnvironment,
    limits::{EVERYONE, LingeringPermit},
    policy::{self, Need},
    team::{ProjectMember, TokenScope},
};
use crate::token::Token;

#[derive(Clone)]
pub struct Caller {
    pub gateway: Arc<Gateway>,
    pub project: Arc<HostedProject>,
    /// It is absent for the holder of a personal gateway's token, who needs no role.
    pub member: Option<ProjectMember>,
}

impl Caller {
    pub async fn admit(
        gateway: &Arc<Gateway>,
        project: &Arc<HostedProject>,
        headers: &HeaderMap,
        token: Option<&str>,
    ) -> Result<Self> {
        let member = match &gateway.authentication {
            Authentication::Token(expected) => {
                check_token(expected, token)?;
                None
            }
            Authentication::SignIn(team) => {
                let user = team.identify(headers, token).await?;
                Some(team.require_member(user, project).await?)
            }
        };
        Ok(Self { gateway: gateway.clone(), project: project.clone(), member })
    }

    /// Whether the caller would be admitted now, with the same rights.
    pub async fn is_unchanged(&self) -> Result<bool> {
        let (Authentication::SignIn(team), Some(member)) =
            (&self.gateway.authentication, &self.member)
        else {
            return Ok(true);
        };
        let current = team.require_member(member.user.clone(), &self.project).await?;
        Ok(current.role == member.role && current.identity == member.identity)
    }

    /// Whether the caller was identified by a session's cookie, and not by a token.
    pub fn uses_cookie(&self) -> bool {
        match &self.member {
            Some(member) => member.user.token_scope.is_none(),
            None => false,
        }
    }

    pub fn author(&self) -> Option<&str> {
        self.member.as_ref().map(|member| member.user.name.as_str())
    }

    pub fn name(&self) -> &str {
        self.author().unwrap_or("token holder")
    }

    /// Returns the provider's identifier of the user, which stays when a name changes hands.
    pub fn subject(&self) -> Option<&str> {
        self.member.as_ref().map(|member| member.user.subject.as_str())
    }

    /// Returns the key under which the limits count this caller.
    pub fn id(&self) -> &str {
        self.subject().unwrap_or(EVERYONE)
    }

    pub fn cluster(&self, environment: &str) -> Result<Arc<Cluster>> {
        Ok(self.cluster_of(self.project.environment(environment)?))
    }

    pub fn clusters(&self) -> Vec<Arc<Cluster>> {
        self.project.environments.iter().map(|environment| self.cluster_of(environment)).collect()
    }

    /// With impersonation on, the cluster is reached as the caller, and otherwise with the
    /// environment's own credential.
    fn cluster_of(&self, environment: &HostedEnvironment) -> Arc<Cluster> {
        if let Authentication::SignIn(team) = &self.gateway.authentication
            && let Some(member) = &self.member
            && let Some(identity) = &member.identity
        {
            return team.clusters.of(identity, &self.project.name, &environment.configured);
        }
        environment.configured.cluster.clone()
    }

    /// Counts a function's watches against the caller for as long as they run.
    pub fn watch(&self, cluster: &Cluster, function: &FunctionKey) -> Result<LingeringPermit> {
        let what = format!("{} {} {function}", self.project.name, cluster.name());
        self.gateway.limits.watches.acquire_shared(self.id(), what)
    }

    pub fn check_role(&self, need: Need, environment: Option<&str>) -> Result<()> {
        let Some(member) = &self.member else { return Ok(()) };
        policy::check(member.role, need, self.protected_environment(environment))?;
        if member.user.token_scope == Some(TokenScope::ReadApi) && need != Need::View {
            let message = "This access token has the scope read_api, so it may only read.";
            return Err(Error::new(ErrorKind::Forbidden, message, "Send one with the scope api."));
        }
        Ok(())
    }

    /// Returns the name if it is that of a protected environment.
    fn protected_environment<'a>(&self, name: Option<&'a str>) -> Option<&'a str> {
        let environment = self.project.environment(name?).ok()?;
        if !environment.configured.is_protected {
            return None;
        }
        name
    }

    /// Says why the caller may not invoke or write, so that the page can disable a control.
    pub fn why_denied(&self, need: Need, environment: Option<&str>) -> Option<String> {
        if let Err(refusal) = self.gateway.check_not_read_only() {
            return Some(refusal.message);
        }
        if let Err(refusal) = self.check_role(need, environment) {
            return Some(refusal.message);
        }
        None
    }

    fn read_only_reason(&self) -> Option<String> {
        if let Err(refusal) = self.gateway.check_not_read_only() {
            return Some(refusal.message);
        }
        if let Some(member) = &self.member
            && member.role < Role::Developer
        {
            return Some("As a Reporter, you have read-only access.".into());
        }
        self.why_denied(Need::Invoke, None)
    }

    pub fn session(&self) -> Session {
        let environments = self.project.environment_names();
        let mut change_denied = BTreeMap::new();
        for name in &environments {
            if let Some(reason) = self.why_denied(Need::Change, Some(name)) {
                change_denied.insert(name.clone(), reason);
            }
        }
        let read_only_reason = self.read_only_reason();
        Session {
            project: self.project.name.clone(),
            read_only: read_only_reason.is_some(),
            read_only_reason,
            change_denied,
            install_denied: self.why_denied(Need::Install, None),
            environments,
            member: self.member.as_ref().map(|member| Member {
                id: member.user.subject.clone(),
                name: member.user.name.clone(),
                role: member.role,
                project_url: self.project.url.clone(),
                has_switcher: self.gateway.projects.len() > 1,
            }),
            banner: self.project.banner.clone(),
            is_local: self.project.banner.is_some(),
            default_range: self.project.default_range,
            build: APP_BUILD.to_owned(),
        }
    }
}

fn check_token(expected: &Token, presented: Option<&str>) -> Result<()> {
    let Some(presented) = presented else {
        return Err(unauthenticated());
    };
    if !expected.matches(presented) {
        return Err(unauthenticated());
    }
    Ok(())
}
