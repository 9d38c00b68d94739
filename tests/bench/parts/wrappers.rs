//! The node.js and Python wrappers, beside a bare server and the servers of Google's and Knative's
//! functions.
//!
//! Each serves one handler, which reads a name from JSON and answers with JSON. They take turns
//! within each run.

#[path = "../../suite/deploy/wrappers/command.rs"]
mod command;

use std::{
    io::{BufRead, BufReader, Error, Read, Result, Write},
    net::TcpStream,
    process::Command,
    time::{Duration, Instant},
};

use command::{runtimes_path, tools, wrapper};
use funcboard_tests::process::{Daemon, free_port};

use crate::{
    RUNS,
    figures::{Figures, Measure, median},
    usage::{megabytes, milliseconds},
};

const CONNECTIONS: usize = 8;
const WARM_UP: Duration = Duration::from_secs(1);
const LOAD: Duration = Duration::from_secs(2);
/// A start is short, so each run has several.
const STARTS: usize = 3;
const REQUEST: &[u8] = b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 14\r\n\r\n{\"name\":\"Ada\"}";

pub struct Measures {
    pub start: Measure,
    pub requests: Measure,
    pub memory: Measure,
}

macro_rules! measures {
    ($name:literal, $start:literal, $requests:literal, $memory:literal) => {
        Measures {
            start: median(concat!($name, ": start"), $start),
            requests: median(concat!($name, ": requests"), $requests),
            memory: median(concat!($name, ": idle memory"), $memory),
        }
    };
    ($name:literal) => {
        measures!($name, "ms", "a second", "MB")
    };
}

/// The ratios that the targets are about, each taken within one run.
pub const NODE: Measures = measures!("node.js, ratio", "×", "×", "×");
pub const PYTHON: Measures = measures!("Python, ratio", "×", "×", "×");

struct Contender {
    measures: Measures,
    /// The name and text of its one file.
    file: (&'static str, &'static str),
    /// The program comes first, and then its arguments.
    command_line: Vec<String>,
    /// This folder is its `PYTHONPATH`.
    packages: String,
}

/// `packages` names a folder among the tools.
fn contender(
    measures: Measures,
    file: (&'static str, &'static str),
    command_line: &[impl ToString],
    packages: &str,
) -> Contender {
    Contender {
        measures,
        file,
        command_line: command_line.iter().map(ToString::to_string).collect(),
        packages: tools(packages),
    }
}

/// Returns the wrapper, the bare server, and then the peers.
fn in_node() -> [Contender; 4] {
    let bare = "require('node:http').createServer((request, response) => {
        let body = ''
        request.on('data', (chunk) => (body += chunk)).on('end', () => response.end(JSON.stringify({ hello: JSON.parse(body).name })))
    }).listen(process.env.PORT, '127.0.0.1')";
    let google =
        "exports.hello = (request, response) => response.json({ hello: request.body.name })";
    let knative = "exports.handle = (_, body) => ({ hello: body.name })";
    let program = |name| tools(&format!("{name}/node_modules/.bin/{name}"));
    let own = ("index.js", "module.exports = (body) => ({ hello: body.name })");
    [
        contender(measures!("node.js, Funcboard"), own, &wrapper("node"), "none"),
        contender(
            measures!("node.js, node:http"),
            ("index.js", bare),
            &["node", "index.js"],
            "none",
        ),
        contender(
            measures!("node.js, Functions Framework"),
            ("index.js", google),
            &["node", &program("functions-framework"), "--target=hello"],
            "none",
        ),
        contender(
            measures!("node.js, faas-js-runtime"),
            ("index.js", knative),
            &["node", &program("faas-js-runtime"), "./index.js"],
            "none",
        ),
    ]
}

fn in_python() -> [Contender; 4] {
    let bare = "import json, os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
class Handler(BaseHTTPRequestHandler):
    protocol_version, wbufsize = 'HTTP/1.1', -1
    def do_POST(self):
        body = json.dumps({'hello': json.loads(self.rfile.read(int(self.headers['Content-Length'])))['name']}).encode()
        self.send_response_only(200)
        self.send_header('Content-Length', str(len(body)))
        self.end_headers()
        self.wfile.write(body)
ThreadingHTTPServer(('127.0.0.1', int(os.environ['PORT'])), Handler).serve_forever()
";
    let google = "def hello(request):\n    return {'hello': request.get_json()['name']}\n";
    let knative = "import json
from func_python.http import serve
async def handle(scope, receive, send):
    body = json.dumps({'hello': json.loads((await receive())['body'])['name']}).encode()
    await send({'type': 'http.response.start', 'status': 200, 'headers': [(b'content-length', b'%d' % len(body))]})
    await send({'type': 'http.response.body', 'body': body})
serve(handle)
";
    let own =
        ("function.py", "def handler(event, context):\n    return {'hello': event['name']}\n");
    let framework = ["python3", "-m", "functions_framework", "--target=hello", "--host=127.0.0.1"];
    [
        contender(measures!("Python, Funcboard"), own, &wrapper("python"), "none"),
        contender(
            measures!("Python, http.server"),
            ("main.py", bare),
            &["python3", "main.py"],
            "none",
        ),
        contender(
            measures!("Python, Functions Framework"),
            ("main.py", google),
            &framework,
            "python/functions-framework",
        ),
        contender(
            measures!("Python, func-python"),
            ("main.py", knative),
            &["python3", "main.py"],
            "python/func-python",
        ),
    ]
}

/// The harness is not optimised, and an HTTP library in it would be what is measured.
struct Connection(BufReader<TcpStream>);

impl Connection {
    fn open(port: u16) -> Result<Self> {
        let stream = TcpStream::connect(("127.0.0.1", port))?;
        stream.set_nodelay(true)?;
        Ok(Self(BufReader::new(stream)))
    }

    fn call(&mut self) -> Result<()> {
        self.0.get_mut().write_all(REQUEST)?;
        let mut line = String::new();
        let mut length = 0;
        while line != "\r\n" {
            line.clear();
            if self.0.read_line(&mut line)? == 0 {
                return Err(Error::other("it closed the connection"));
            }
            if let Some(number) =
                line.strip_prefix("Content-Length: ").or(line.strip_prefix("content-length: "))
            {
                length = number.trim_end().parse().unwrap();
            }
        }
        let mut body = vec![0; length];
        self.0.read_exact(&mut body)?;
        assert!(body.starts_with(b"{\"hello\":"), "{}", String::from_utf8_lossy(&body));
        Ok(())
    }
}

fn requests_a_second(port: u16, time: Duration) -> f64 {
    let began = Instant::now();
    let client = || {
        let mut count = 0;
        while began.elapsed() < time {
            // A server may end a connection after so many requests.
            let mut connection = Connection::open(port).unwrap();
            while began.elapsed() < time && connection.call().is_ok() {
                count += 1;
            }
        }
        count
    };
    let total: u32 = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..CONNECTIONS).map(|_| scope.spawn(client)).collect();
        clients.into_iter().map(|client| client.join().unwrap()).sum()
    });
    f64::from(total) / began.elapsed().as_secs_f64()
}

/// Returns the resident megabytes of the largest among a process and its descendants, which
/// flatters a server that has several.
fn memory(process: &str) -> f64 {
    let children = std::fs::read_to_string(format!("/proc/{process}/task/{process}/children"))
        .unwrap_or_default();
    let mut largest = megabytes(&format!("{process}/status"), "VmRSS").unwrap();
    for child in children.split_whitespace() {
        largest = largest.max(memory(child));
    }
    largest
}

struct Started {
    _daemon: Daemon,
    port: u16,
    /// The first reply came after this long.
    milliseconds: f64,
    megabytes: f64,
}

fn start(contender: &Contender) -> Started {
    let daemon = Daemon::prepare();
    let port = free_port();
    let (file_name, source) = contender.file;
    daemon.write(file_name, source);
    let mut command = Command::new(&contender.command_line[0]);
    command
        .args(&contender.command_line[1..])
        .env_clear()
        .env("PATH", runtimes_path())
        .env("HOME", daemon.folder());
    command.envs([
        ("PORT", port.to_string()),
        ("FUNC_PORT", port.to_string()),
        ("LISTEN_ADDRESS", format!("127.0.0.1:{port}")),
    ]);
    command.envs([
        ("FUNCBOARD_HOST", "127.0.0.1"),
        ("NODE_ENV", "production"),
        ("PYTHONPATH", &contender.packages),
    ]);
    let began = Instant::now();
    let mut process = daemon.spawn(&mut command);
    while Connection::open(port).and_then(|mut connection| connection.call()).is_err() {
        assert!(began.elapsed() < Duration::from_secs(30), "{}", daemon.read("stderr"));
        std::thread::sleep(Duration::from_millis(1));
    }
    let milliseconds = milliseconds(began);
    let megabytes = memory(&process.id().to_string());
    std::thread::spawn(move || process.wait());
    Started { _daemon: daemon, port, milliseconds, megabytes }
}

/// Starts a server and ends it again. Returns the milliseconds to its first reply, and its
/// megabytes.
fn measure_start(contender: &Contender, figures: &mut Figures) -> (f64, f64) {
    let Started { milliseconds, megabytes, .. } = start(contender);
    figures.record(contender.measures.start, milliseconds);
    figures.record(contender.measures.memory, megabytes);
    (milliseconds, megabytes)
}

/// Returns the requests that a warm server answers in a second.
fn measure_requests(contender: &Contender, figures: &mut Figures) -> f64 {
    let started = start(contender);
    requests_a_second(started.port, WARM_UP);
    let rate = requests_a_second(started.port, LOAD);
    figures.record(contender.measures.requests, rate);
    rate
}

fn run_once(contenders: &[Contender; 4], ratios: &Measures, figures: &mut Figures) {
    let [own, bare, google, knative] = contenders;
    for _ in 0..STARTS {
        let (own_start, own_memory) = measure_start(own, figures);
        let (bare_start, _) = measure_start(bare, figures);
        let (_, google_memory) = measure_start(google, figures);
        let (_, knative_memory) = measure_start(knative, figures);
        figures.record(ratios.start, own_start / bare_start);
        figures.record(ratios.memory, own_memory / google_memory.min(knative_memory));
    }
    let own_rate = measure_requests(own, figures);
    measure_requests(bare, figures);
    let google_rate = measure_requests(google, figures);
    let knative_rate = measure_requests(knative, figures);
    figures.record(ratios.requests, google_rate.max(knative_rate) / own_rate);
}

pub fn measure(figures: &mut Figures) {
    for (contenders, ratios) in [(in_node(), NODE), (in_python(), PYTHON)] {
        for _ in 0..RUNS {
            run_once(&contenders, &ratios, figures);
            figures.end_run();
        }
    }
}
