//! Servers that end with the test process, even when they are kept in a static.

use std::{
    fs::File,
    net::TcpListener,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU16, Ordering},
};

/// A folder with a server in it. Dropping it, or any end of this process, kills the server and
/// removes the folder.
pub struct Daemon {
    folder: PathBuf,
    /// This shell leads the servers' process group. When its input closes, it removes the folder
    /// and kills the group.
    watchdog: Child,
}

impl Daemon {
    pub fn prepare() -> Self {
        let folder = tempfile::Builder::new().prefix("funcboard-test-").tempdir().unwrap().keep();
        let watchdog = Command::new("sh")
            .args(["-c", r#"read _; rm -rf "$0"; kill -KILL 0"#])
            .arg(&folder)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        Self { folder, watchdog }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.folder.join(name), contents).unwrap();
        self.folder.join(name)
    }

    /// The command's output goes to the files `stdout` and `stderr`.
    pub fn spawn(&self, command: &mut Command) -> Child {
        let file =
            |name| File::options().create(true).append(true).open(self.folder.join(name)).unwrap();
        command
            .process_group(self.watchdog.id() as i32)
            .stdin(Stdio::null())
            .stdout(file("stdout"))
            .stderr(file("stderr"));
        if command.get_current_dir().is_none() {
            command.current_dir(&self.folder);
        }
        command.spawn().unwrap_or_else(|error| {
            panic!("{:?}: {error}; run the tests with cargo xtask test", command.get_program())
        })
    }

    /// Starts a server that only the watchdog ends.
    pub fn start(&self, command: &mut Command) {
        let mut child = self.spawn(command);
        std::thread::spawn(move || child.wait());
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.join(name)).unwrap_or_default()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // `wait` first closes the watchdog's input, which is what sets it off.
        let _ = self.watchdog.wait();
    }
}

/// The port is below the range that the kernel hands out, so that nothing else takes it before it
/// is used.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let first = 20_000 + (std::process::id() % 10) as u16 * 1_000;
    loop {
        let port = first + NEXT.fetch_add(1, Ordering::Relaxed);
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}

/// Runs a command to its end, and returns what it printed.
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
