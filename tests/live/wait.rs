//! Waiting on a cluster, slowly enough to leave it the processor.

use std::time::{Duration, Instant};

use tokio::time::sleep;

/// How long any wait may last. It only bounds a journey that is failing.
pub const PATIENCE: Duration = Duration::from_secs(180);
const PAUSE: Duration = Duration::from_secs(2);

/// Tries until it succeeds, and panics with the last reason if it never does.
pub async fn until<T>(what: &str, mut attempt: impl AsyncFnMut() -> Result<T, String>) -> T {
    let began = Instant::now();
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(why) => assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}: {why}"),
        }
        sleep(PAUSE).await;
    }
}

/// Checks again and again for so many seconds, and panics at the first failure.
pub async fn throughout(
    seconds: u64,
    what: &str,
    mut check: impl AsyncFnMut() -> Result<(), String>,
) {
    let began = Instant::now();
    loop {
        if let Err(why) = check().await {
            panic!("after {} s it no longer holds that {what}: {why}", began.elapsed().as_secs());
        }
        if began.elapsed().as_secs() >= seconds {
            return;
        }
        sleep(PAUSE / 2).await;
    }
}
