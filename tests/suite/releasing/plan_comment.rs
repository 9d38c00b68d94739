//! The comment in which `deploy --dry-run --comment` shows its plan on a merge request.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    extract::{self, Query, Request, State},
    http::StatusCode,
    middleware::{Next, from_fn},
    response::IntoResponse,
    routing::{get, put},
};
use funcboard_kubernetes::json::text;
use funcboard_tests::{gateway::Outcome, *};
use serde_json::{Value, json};

use crate::deploy::Site;

const TOKEN: &str = "glpat-MARKER";
/// This is the ID of the user whom [`TOKEN`] belongs to.
const BOT: u64 = 7;
/// The merge request begins with more notes than fit on one page.
const EARLIER_NOTES: usize = 120;

type Notes = Arc<Mutex<Vec<Value>>>;

/// Serves the notes of one merge request as GitLab's documentation describes.
/// Returns the API's URL.
async fn start_gitlab(notes: Notes) -> String {
    let list = async |State(notes): State<Notes>, Query(query): Query<HashMap<String, String>>| {
        let [page, size] = ["page", "per_page"].map(|name| query[name].parse::<usize>().unwrap());
        Json(Vec::from_iter(
            notes.lock().unwrap().iter().skip((page - 1) * size).take(size).cloned(),
        ))
    };
    let add = async |State(notes): State<Notes>, Json(sent): Json<Value>| {
        let mut notes = notes.lock().unwrap();
        let note = json!({"id": notes.len(), "author": {"id": BOT}, "body": sent["body"]});
        notes.push(note.clone());
        (StatusCode::CREATED, Json(note))
    };
    let edit = async |State(notes): State<Notes>,
                      extract::Path(id): extract::Path<usize>,
                      Json(sent): Json<Value>| {
        notes.lock().unwrap()[id]["body"] = sent["body"].clone();
        Json(sent)
    };
    let authenticate = async |request: Request, next: Next| {
        if request.headers()["authorization"] != format!("Bearer {TOKEN}") {
            return StatusCode::UNAUTHORIZED.into_response();
        }
        next.run(request).await
    };
    let router = Router::new()
        .route("/api/v4/user", get(async || Json(json!({"id": BOT}))))
        .route("/api/v4/projects/12/merge_requests/34/notes", get(list).post(add))
        .route("/api/v4/projects/12/merge_requests/34/notes/{id}", put(edit))
        .layer(from_fn(authenticate));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, router.with_state(notes)).into_future());
    format!("http://{address}/api/v4")
}

/// A job in the pipeline of a merge request, whose repository defines the function `first`.
struct MergeRequest {
    site: Site,
    notes: Notes,
}

impl MergeRequest {
    async fn without_token() -> Self {
        let earlier = (0..EARLIER_NOTES)
            .map(|id| json!({"id": id, "author": {"id": 1}, "body": "Looks good"}));
        let notes = Notes::new(Mutex::new(earlier.collect()));
        let api_url = start_gitlab(notes.clone()).await;
        let site = Site::new()
            .await
            .with_variable("CI_API_V4_URL", &api_url)
            .with_variable("CI_MERGE_REQUEST_PROJECT_ID", "12")
            .with_variable("CI_MERGE_REQUEST_IID", "34")
            .with_variable("CI_COMMIT_SHA", "1111111aaaa");
        site.define("  first: {image: r.invalid/a}\n");
        Self { site, notes }
    }

    async fn with_token(token: &str) -> Self {
        let Self { site, notes } = Self::without_token().await;
        Self { site: site.with_variable("FUNCBOARD_GITLAB_TOKEN", token), notes }
    }

    async fn plan(&self) -> Outcome {
        self.site.home.run(&["deploy", "--dry-run", "--comment"]).await
    }

    /// Returns the text of the one note that has been added, and fails if there are more or none.
    fn only_comment(&self) -> String {
        let notes = self.notes.lock().unwrap();
        let added = &notes[EARLIER_NOTES..];
        assert_eq!(added.len(), 1, "{added:?}");
        text(&added[0]["body"]).to_owned()
    }
}

#[tokio::test]
async fn without_a_token_the_plan_says_why_there_is_no_comment() {
    let request = MergeRequest::without_token().await;
    let said = request.plan().await.success().stderr;
    assert_contains(said, "since FUNCBOARD_GITLAB_TOKEN is not set");
}

#[tokio::test]
async fn a_refused_token_is_reported_without_being_shown() {
    let request = MergeRequest::with_token("expired-MARKER").await;
    let said = request.plan().await.success().stderr;
    assert_contains(&said, "comment was not written: GitLab answered 401");
    assert!(!said.contains("MARKER"), "{said}");
}

#[tokio::test]
async fn the_comment_shows_the_plan_of_its_commit() {
    let request = MergeRequest::with_token(TOKEN).await;
    request.plan().await.success();
    let comment = request.only_comment();
    assert_contains(&comment, "shop-first");
    assert_contains(&comment, "1111111");
}

#[tokio::test]
async fn a_later_plan_replaces_only_the_bots_own_comment() {
    let request = MergeRequest::with_token(TOKEN).await;
    request.plan().await.success();
    // Someone else's note has the very same text.
    let first_comment = request.only_comment();
    request.notes.lock().unwrap()[0]["body"] = json!(first_comment);

    request.site.define("  second: {image: r.invalid/a}\n");
    request.plan().await.success();
    assert_contains(request.only_comment(), "shop-second");
    assert_eq!(request.notes.lock().unwrap()[0]["body"], first_comment);
}

#[tokio::test]
async fn a_plan_that_can_no_longer_be_made_does_not_stay_on_show() {
    let request = MergeRequest::with_token(TOKEN).await;
    request.plan().await.success();

    // Someone else takes the function's name.
    request.site.server.deploy(&request.site.namespace, "shop-first").await;
    request.plan().await.failure();
    assert_contains(request.only_comment(), "### Failed");
}
