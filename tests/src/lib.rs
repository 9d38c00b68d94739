//! Real servers, a real browser and the built binary, for the tests in `suite`.
//!
//! Everything listens on this machine, and everything started here ends with the test process.

pub mod api_server;
pub mod api_server_proxy;
pub mod browser;
pub mod certificates;
pub mod function_server;
pub mod gateway;
pub mod knative;
pub mod kubelet;
pub mod loki;
pub mod plugin;
pub mod process;
pub mod prometheus;
pub mod query_log;
pub mod series;
pub mod socket;
pub mod wire;

use std::{
    path::PathBuf,
    sync::OnceLock,
    time::{Duration, Instant},
};

static PATIENCE: OnceLock<Duration> = OnceLock::new();

/// How long any wait may last. It only bounds a test that is failing, since none asserts a speed.
fn patience() -> Duration {
    *PATIENCE.get_or_init(|| Duration::from_secs(45))
}

/// Sets how long any wait may last, for a suite that waits on real pods. It must be called before
/// anything waits.
pub fn set_patience(patience: Duration) {
    PATIENCE.set(patience).expect("something has waited already");
}

/// Tries until it succeeds, and panics with the last reason if it never does.
pub async fn eventually<T>(mut attempt: impl AsyncFnMut() -> Result<T, String>) -> T {
    let began = Instant::now();
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(why) => assert!(began.elapsed() < patience(), "gave up waiting: {why}"),
        }
        // An attempt costs CPU time that other tests could use, so a long wait asks less often.
        let pause = began.elapsed() / 5;
        tokio::time::sleep(pause.clamp(Duration::from_millis(50), Duration::from_millis(250)))
            .await;
    }
}

/// A check for [`eventually`], which gives the text back if `part` is in it.
pub fn contains(text: String, part: &str) -> Result<String, String> {
    if text.contains(part) { Ok(text) } else { Err(format!("no {part:?} in:\n{text}")) }
}

/// A check for [`eventually`], which gives the text back if `part` is not in it.
pub fn lacks(text: String, part: &str) -> Result<String, String> {
    if text.contains(part) { Err(format!("still {part:?} in:\n{text}")) } else { Ok(text) }
}

/// One text to wait for, or several. A page's parts arrive in any order, so all must be waited for
/// together.
pub trait Parts {
    fn are_in(&self, text: String) -> Result<String, String>;
}

impl<Text: AsRef<str> + ?Sized> Parts for &Text {
    fn are_in(&self, text: String) -> Result<String, String> {
        contains(text, (**self).as_ref())
    }
}

impl<const N: usize> Parts for [&str; N] {
    fn are_in(&self, mut text: String) -> Result<String, String> {
        for part in self {
            text = contains(text, part)?;
        }
        Ok(text)
    }
}

/// A check for [`eventually`], whose error shows both values.
pub fn equals<T: PartialEq + std::fmt::Debug>(found: T, expected: T) -> Result<(), String> {
    if found == expected { Ok(()) } else { Err(format!("found {found:?}, expected {expected:?}")) }
}

#[track_caller]
pub fn assert_contains(text: impl ToString, part: &str) {
    if let Err(why) = contains(text.to_string(), part) {
        panic!("{why}");
    }
}

/// The folder with Knative's own CRDs and recordings, if the run has one.
pub fn test_data() -> Option<PathBuf> {
    std::env::var_os("FUNCBOARD_TEST_DATA").map(PathBuf::from)
}

pub fn http_client() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .tls_certs_only([])
        .no_proxy()
        .pool_max_idle_per_host(0)
        .redirect(reqwest::redirect::Policy::none())
}
