//! A browser's part, played over plain HTTP straight to a replica, as a proxy would pass it on.

use std::collections::BTreeMap;

use funcboard_api::{Error, FunctionList, Session, WRITE_HEADER};
use funcboard_tests::{gateway::answer, http_client, socket::Socket};
use reqwest::{Method, RequestBuilder, Response};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::world::{BASE, Replica, SHOP};

#[derive(Clone)]
pub struct Visitor {
    port: u16,
    pub origin: String,
    pub cookies: BTreeMap<String, String>,
    project: &'static str,
    /// A script sends it in place of a cookie.
    token: Option<String>,
}

fn keep_cookies(jar: &mut BTreeMap<String, String>, reply: &Response) {
    for line in reply.headers().get_all("set-cookie") {
        let (name, value) =
            line.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
        jar.insert(name.into(), value.into());
    }
    jar.retain(|_, value| !value.is_empty());
}

fn cookie_line(jar: &BTreeMap<String, String>) -> String {
    jar.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("; ")
}

pub fn location(reply: &Response) -> Url {
    let header =
        reply.headers().get("location").unwrap_or_else(|| panic!("no redirect: {reply:?}"));
    reply.url().join(header.to_str().unwrap()).unwrap()
}

impl Replica {
    pub fn anonymous(&self) -> Visitor {
        Visitor {
            port: self.port,
            origin: self.origin.clone(),
            cookies: BTreeMap::new(),
            project: SHOP,
            token: None,
        }
    }

    pub fn script_with_token(&self, token: &str) -> Visitor {
        Visitor { token: Some(token.to_owned()), ..self.anonymous() }
    }

    /// Returns a script with this user's personal access token.
    pub fn script(&self, name: &str, scope: &str) -> Visitor {
        self.script_with_token(&format!("glpat-{name}-{scope}-MARKER"))
    }

    pub async fn sign_in(&self, name: &str) -> Visitor {
        let mut visitor = self.anonymous();
        let callback = visitor.visit_provider(name, "").await;
        let reply = visitor.follow(&callback).await;
        assert_eq!(reply.status(), 303, "{}", self.log());
        visitor
    }
}

impl Visitor {
    pub fn at(&self, replica: &Replica) -> Self {
        Self { port: replica.port, ..self.clone() }
    }

    pub fn in_project(&self, project: &'static str) -> Self {
        Self { project, ..self.clone() }
    }

    /// Builds a request with cookies and nothing else, as any page can make a browser send it.
    /// `path` follows the base path.
    pub fn bare(&self, method: Method, path: &str) -> RequestBuilder {
        let request = http_client()
            .build()
            .unwrap()
            .request(method, format!("http://127.0.0.1:{}{BASE}{path}", self.port));
        request.header("host", "localhost").header("cookie", cookie_line(&self.cookies))
    }

    /// Builds a request as the app sends it, or as a script does.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        match &self.token {
            Some(token) => self.bare(method, path).bearer_auth(token),
            None => {
                self.bare(method, path).header("origin", &self.origin).header(WRITE_HEADER, "1")
            }
        }
    }

    pub fn is_script(&self) -> bool {
        self.token.is_some()
    }

    pub async fn send(&mut self, request: RequestBuilder) -> Response {
        let reply = request.send().await.unwrap();
        keep_cookies(&mut self.cookies, &reply);
        reply
    }

    /// Goes as far as the provider's last redirect, and returns its address.
    pub async fn visit_provider(&mut self, name: &str, destination: &str) -> Url {
        let begun =
            self.send(self.bare(Method::GET, &format!("/auth/sign-in?return={destination}"))).await;
        let client = http_client().build().unwrap();
        let mut jar = BTreeMap::new();
        let mut url = location(&begun);
        while !url.as_str().starts_with(&self.origin) {
            let is_form = url.path().starts_with("/interaction/");
            let request = if is_form {
                client.post(url).body(format!("login={name}"))
            } else {
                client.get(url)
            };
            let reply = request.header("cookie", cookie_line(&jar)).send().await.unwrap();
            keep_cookies(&mut jar, &reply);
            url = location(&reply);
        }
        url
    }

    pub async fn follow(&mut self, url: &Url) -> Response {
        let path = url.as_str().strip_prefix(&format!("{}{BASE}", self.origin)).unwrap();
        self.send(self.bare(Method::GET, path)).await
    }

    /// `route` is under the project's `/api/v1`.
    pub async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T, Error> {
        answer(self.request(Method::GET, &format!("{}/api/v1{route}", self.project))).await
    }

    pub async fn function_names(&self) -> Vec<String> {
        let list: FunctionList = self.get("/functions").await.unwrap();
        list.functions.iter().map(|function| function.name.as_str().to_owned()).collect()
    }

    pub async fn post(&self, route: &str, body: Value) -> Result<Value, Error> {
        answer(self.request(Method::POST, &format!("{}/api/v1{route}", self.project)).json(&body))
            .await
    }

    /// Edits the function as it is now.
    pub async fn change(&self, function: &str, edit: Value) -> Result<Value, Error> {
        let definition: Value = self.get(&format!("{function}/definition")).await?;
        self.post(
            &format!("{function}/change"),
            serde_json::json!({"version": definition["version"], "edit": edit}),
        )
        .await
    }

    pub async fn upgrade(&self, origin: Option<&str>) -> Result<Socket, u16> {
        let address = format!("ws://127.0.0.1:{}{BASE}{}/api/v1/stream", self.port, self.project);
        let cookie = cookie_line(&self.cookies);
        let mut headers = vec![("host", "localhost"), ("cookie", &cookie)];
        if let Some(origin) = origin {
            headers.push(("origin", origin));
        }
        Socket::open(&address, &headers).await
    }

    /// Returns what the gateway says in its welcome on a new stream.
    pub async fn session(&self) -> Session {
        let (_, session) = self.connect().await.unwrap();
        session
    }

    pub async fn connect(&self) -> Result<(Socket, Session), Error> {
        match &self.token {
            Some(token) => self.upgrade(None).await.unwrap().greet(token).await,
            None => self.upgrade(Some(&self.origin)).await.unwrap().greet("personal-MARKER").await,
        }
    }
}
