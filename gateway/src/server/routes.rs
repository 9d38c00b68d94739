//! Every route, with what it takes to use it. A route that is not in a table here is not served.

use std::sync::Arc;

use axum::{
    Extension, Router,
    handler::Handler,
    middleware::from_fn_with_state,
    routing::{self, MethodRouter},
};

use super::{
    Door, Gateway, access, assets, failure,
    handlers::{change, functions, hook, invocation, metrics, setup, stream, triggers},
    monitor,
    policy::Need::{self, *},
    team::sign_in,
};

/// Under each project's `/api/v1`.
fn of_project() -> Vec<Route> {
    vec![
        get("/functions", View, functions::list),
        get("/events", View, triggers::mock_events),
        post("ENV/namespaces", View, functions::add_namespace),
        get("ENV/sparklines", View, metrics::sparklines),
        get("ENV/triggers", View, triggers::of_environment),
        get("ENV/kubernetes/namespaces/{namespace}/{plural}", View, functions::read_objects),
        get("ENV/kubernetes/namespaces/{namespace}/{plural}/{name}", View, functions::read_objects),
        get("ENV/doctor", View, setup::doctor),
        get("ENV/installation", View, setup::progress),
        post("ENV/installation/plan", Install, setup::plan),
        post("ENV/installation/apply", Install, setup::apply),
        get("FUNCTION", View, functions::detail),
        get("FUNCTION/metrics", View, metrics::charts),
        get("FUNCTION/comparison", View, metrics::comparison),
        get("FUNCTION/definition", View, change::definition),
        get("FUNCTION/differences", View, change::differences),
        get("FUNCTION/triggers", View, triggers::of_function),
        get("FUNCTION/build", View, change::build),
        post("FUNCTION/invoke", Invoke, invocation::invoke),
        post("FUNCTION/invoke-both", Invoke, invocation::invoke_both),
        post("FUNCTION/curl", Invoke, invocation::curl),
        post("FUNCTION/create", Change, change::create),
        post("FUNCTION/change", Change, change::change),
        // A browser cannot put a header on a WebSocket, so this one admits its caller at the first message.
        get("/stream", OwnCheck, stream::upgrade),
        post("FUNCTION/hooks/gitlab", OwnCheck, hook::gitlab),
    ]
}

/// Under the base path.
fn of_site() -> Vec<Route> {
    vec![get("/healthz", Nothing, monitor::healthz), get("/readyz", Nothing, monitor::readyz)]
}

/// Under the base path of a team's gateway.
fn of_team() -> Vec<Route> {
    vec![
        get("/auth/sign-in", Nothing, sign_in::begin),
        get("/auth/callback", Nothing, sign_in::finish),
        get("/auth/account", OwnCheck, sign_in::account),
        post("/auth/renew", OwnCheck, sign_in::renew),
        post("/auth/sign-out", OwnCheck, sign_in::sign_out),
    ]
}

struct Route {
    method: &'static str,
    path: String,
    need: Need,
    handler: MethodRouter<Arc<Gateway>>,
}

fn get<T: 'static>(path: &str, need: Need, handler: impl Handler<T, Arc<Gateway>>) -> Route {
    Route { method: "GET", path: spelled_out(path), need, handler: routing::get(handler) }
}

fn post<T: 'static>(path: &str, need: Need, handler: impl Handler<T, Arc<Gateway>>) -> Route {
    Route { method: "POST", path: spelled_out(path), need, handler: routing::post(handler) }
}

fn spelled_out(path: &str) -> String {
    path.replace("FUNCTION", "ENV/namespaces/{namespace}/functions/{name}")
        .replace("ENV", "/environments/{environment}")
}

fn with(router: Router<Arc<Gateway>>, prefix: &str, routes: Vec<Route>) -> Router<Arc<Gateway>> {
    routes.into_iter().fold(router, |router, Route { path, need, handler, .. }| {
        let handler =
            if need.is_role() { handler.route_layer(from_fn_with_state(need, access::require)) } else { handler };
        router.route(&format!("{prefix}{path}"), handler)
    })
}

pub fn router(gateway: &Arc<Gateway>) -> Router<Arc<Gateway>> {
    let mut router = with(Router::new(), &gateway.site.base_path, of_site());
    if let Door::SignIn(team) = &gateway.door {
        router = router.merge(with(Router::new(), &gateway.site.base_path, of_team()).layer(Extension(team.clone())));
    }
    for project in &gateway.projects {
        let (guarded, others) = of_project().into_iter().partition(|route| route.need.is_role());
        let guarded = with(Router::new(), "", guarded)
            .method_not_allowed_fallback(failure::wrong_method)
            .fallback(failure::unknown_route)
            .layer(from_fn_with_state(gateway.clone(), access::admit));
        let api = with(guarded, "", others).layer(Extension(project.clone()));
        router = router.nest(&format!("{}/api/v1", project.base_path), api);
    }
    router.fallback(assets::serve)
}

/// One line for each: method, path and need.
pub fn list_routes() -> String {
    let tables = [("", of_site()), ("", of_team()), ("/api/v1", of_project())];
    let lines = tables.iter().flat_map(|(prefix, routes)| {
        routes.iter().map(move |Route { method, path, need, .. }| format!("{method} {prefix}{path} {need:?}\n"))
    });
    lines.collect()
}
