//! Time, memory and load, as Linux reports them.

use std::{
    fs::File,
    process::Command,
    time::{Duration, Instant},
};

pub fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}

pub fn load_average() -> f64 {
    let averages = std::fs::read_to_string("/proc/loadavg").unwrap();
    let last_minute = averages.split(' ').next().unwrap();
    last_minute.parse().unwrap()
}

/// Returns the value of the line `NAME: VALUE` in a file under `/proc`.
pub fn field(file: &str, name: &str) -> Option<String> {
    let text = std::fs::read_to_string(format!("/proc/{file}")).ok()?;
    let (_, value) = text.lines().find_map(|line| line.strip_prefix(name)?.split_once(':'))?;
    Some(value.trim().to_owned())
}

pub fn megabytes(file: &str, name: &str) -> Option<f64> {
    let kibibytes: f64 = field(file, name)?.strip_suffix(" kB")?.parse().ok()?;
    Some(kibibytes * 1_024.0 / 1e6)
}

pub fn resident(process: u32) -> f64 {
    megabytes(&format!("{process}/status"), "VmRSS").unwrap()
}

/// Returns the most megabytes that a process has had resident, or `None` once it has ended.
pub fn peak(process: u32) -> Option<f64> {
    megabytes(&format!("{process}/status"), "VmHWM")
}

pub struct Finished {
    pub milliseconds: f64,
    pub peak_megabytes: f64,
    /// This holds both standard output and standard error.
    pub output: String,
}

/// Runs a command that must succeed. Its output goes to a file, so that no reader can slow it.
pub async fn timed(command: &mut Command) -> Finished {
    let log = tempfile::NamedTempFile::new().unwrap();
    let file = || File::options().append(true).open(log.path()).unwrap();
    let began = Instant::now();
    let mut child = command.stdout(file()).stderr(file()).spawn().unwrap();
    let process = child.id();
    let mut peak_megabytes = 0.0;
    let mut ending =
        tokio::task::spawn_blocking(move || (child.wait().unwrap(), milliseconds(began)));
    let (status, milliseconds) = loop {
        match tokio::time::timeout(Duration::from_millis(10), &mut ending).await {
            Ok(ended) => break ended.unwrap(),
            // The peak can be read only while the process runs.
            Err(_) => {
                if let Some(megabytes) = peak(process) {
                    peak_megabytes = megabytes;
                }
            }
        }
    };
    let output = std::fs::read_to_string(log.path()).unwrap();
    assert!(status.success(), "{command:?}: {output}");
    Finished { milliseconds, peak_megabytes, output }
}
