"""Serves a Python function over HTTP. It needs only the standard library, and runs in the function's folder.

FUNCBOARD_STYLE chooses the calling convention: lambda (the default) or stdio. See docs/runtimes.md.
Code that was not built into an image comes in FUNCBOARD_FILE_n, or in FUNCTION if FUNCBOARD_PASTED names its file.
"""

from __future__ import annotations

import base64
import importlib
import json
import os
import re
import signal
import socketserver
import subprocess
import sys
import tempfile
import threading
import traceback
import uuid
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import parse_qsl, unquote, urlencode

MAX_BODY_BYTES = 10 * 1024 * 1024
TEXT = {"Content-Type": "text/plain; charset=utf-8"}

Reply = tuple[int, dict[str, str], bytes]


# The ID of the test call that the running code works for.
test_call: ContextVar[str] = ContextVar("test_call", default="")


class MarkedLog:
    """Puts a test call's ID on each line that it logs, so that the test panel can tell them from others."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        # print writes a line in pieces. A test call's are held until it ends, so that no other thread's come between.
        self.thread = threading.local()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> int:
        call = test_call.get()
        if not call:
            return self.stream.write(text)
        *lines, self.thread.pending = (getattr(self.thread, "pending", "") + text).split("\n")
        for line in lines:
            # JSON stays JSON.
            marked = f'{{"funcboard_call":"{call}",{line[1:]}' if line.startswith('{"') else f"[call {call}] {line}"
            self.stream.write(marked + "\n")
        return len(text)

    def end_line(self) -> None:
        if getattr(self.thread, "pending", ""):
            self.write("\n")


LOGS = MarkedLog(sys.stdout), MarkedLog(sys.stderr)


class BadRequest(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass
class Context:
    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    cloud_event: dict[str, Any] | None
    function_name: str = os.environ.get("K_SERVICE", "function")
    function_version: str = os.environ.get("K_REVISION", "")
    aws_request_id: str = field(default_factory=lambda: str(uuid.uuid4()))


Handler = Callable[[bytes, Context], Reply]


def parse_json(body: bytes) -> Any:
    try:
        return json.loads(body)
    except ValueError:
        raise BadRequest(400, "The body is not valid JSON.") from None


def attribute_text(header: str) -> str:
    """Knative sends UTF-8, which Python reads as Latin-1. Other senders percent-encode."""
    try:
        return unquote(header.encode("latin-1").decode())
    except UnicodeError:
        return unquote(header)


def unwrap_event(headers: dict[str, str], body: bytes) -> tuple[dict[str, Any] | None, bytes]:
    """A function sees a CloudEvent's data as the body, in either mode."""
    if not headers.get("content-type", "").startswith("application/cloudevents+json"):
        attributes = {name[3:]: attribute_text(value) for name, value in headers.items() if name.startswith("ce-")}
        return (attributes if "id" in attributes else None), body
    event = parse_json(body)
    if not isinstance(event, dict):
        raise BadRequest(400, "The body is not a CloudEvent.")
    if "data_base64" in event:
        return event, base64.b64decode(event.pop("data_base64"))
    if "data" not in event:
        return event, b""
    data = event.pop("data")
    is_text = isinstance(data, str) and "json" not in event.get("datacontenttype", "json")
    return event, (data if is_text else json.dumps(data)).encode()


def fit_for_caller(context: Context, reply: Reply) -> Reply:
    """A broker takes a body that is no CloudEvent as a failure, and delivers the event again. So it gets none."""
    status, headers, body = reply
    prefers_reply = re.search(r"(^|,)\s*reply\s*($|[,;])", context.headers.get("prefer", ""), re.IGNORECASE)
    own = {name.lower(): str(value) for name, value in headers.items()}
    is_event = "ce-specversion" in own or own.get("content-type", "").startswith("application/cloudevents+json")
    if context.cloud_event is None or not prefers_reply or is_event or status >= 300:
        return reply
    # A test invocation shows the body, and is told what a broker would get.
    if "funcboard-show-body" in context.headers:
        return status, headers | {"Funcboard-Broker-Body": "empty"}, body
    return status, {}, b""


def lambda_style() -> Handler:
    name = os.environ.get("HANDLER", "function.handler")
    module, _, attribute = name.rpartition(".")
    if not module:
        raise ValueError(f"HANDLER must be FILE.FUNCTION, not {name}")
    function = getattr(importlib.import_module(module.replace("/", ".")), attribute)
    mode = next((os.environ[key] for key in ("RESPONSE_FORMAT", "EVENT", "EVENT_TYPE") if key in os.environ), None)

    def handle(body: bytes, context: Context) -> Reply:
        if mode == "API_GATEWAY":
            event: Any = {
                "httpMethod": context.method,
                "path": context.path,
                "headers": context.headers,
                "queryStringParameters": context.query,
                "body": body.decode(errors="replace"),
                "isBase64Encoded": False,
            }
        else:
            event = parse_json(body) if body else None
        result = function(event, context)
        if mode == "API_GATEWAY" and isinstance(result, dict) and "statusCode" in result:
            text = result.get("body") or ""
            data = base64.b64decode(text) if result.get("isBase64Encoded") else text.encode()
            return int(result["statusCode"]), result.get("headers") or {}, data
        headers = {"Content-Type": "application/json"}
        if mode == "CLOUDEVENTS":
            source = context.function_name
            headers |= {"ce-specversion": "1.0", "ce-id": str(uuid.uuid4())}
            headers |= {"ce-source": source, "ce-type": f"{source}.reply"}
        return 200, headers, json.dumps(result).encode()

    return handle


def stdio_style() -> Handler:
    script = os.environ.get("HANDLER", "handler.py")
    if not os.path.isfile(script):
        raise FileNotFoundError(f"there is no script {script}")
    source = Path(script).read_text(errors="replace")
    # OpenFaaS's template hid standard input behind handle(text).
    is_template = "def handle(" in source and "stdin" not in source
    template = "import runpy, sys; print(runpy.run_path(sys.argv[1])['handle'](sys.stdin.read()) or '')"
    command = [sys.executable, "-c", template, script] if is_template else [sys.executable, script]

    def handle(body: bytes, context: Context) -> Reply:
        request = {"Http_Method": context.method, "Http_Path": context.path, "Http_Query": urlencode(context.query)}
        # A test call's errors pass through here, to be marked. Others go straight to the log.
        errors = subprocess.PIPE if test_call.get() else None
        variables = os.environ | request
        done = subprocess.run(command, input=body, stdout=subprocess.PIPE, stderr=errors, env=variables, check=False)
        if done.stderr:
            sys.stderr.write(done.stderr.decode(errors="replace"))
        done.check_returncode()
        return 200, TEXT, done.stdout

    return handle


def request_handler(handle: Handler) -> type[BaseHTTPRequestHandler]:
    class RequestHandler(BaseHTTPRequestHandler):
        def read_exactly(self, size: int, so_far: int) -> bytes:
            if size < 0 or so_far + size > MAX_BODY_BYTES:
                raise BadRequest(413, "The body is over 10 MiB.")
            return self.rfile.read(size)

        def read_body(self) -> bytes:
            if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
                return self.read_exactly(int(self.headers.get("Content-Length", 0)), 0)
            body = bytearray()
            while size := int(self.rfile.readline().split(b";")[0], 16):
                body += self.read_exactly(size, len(body))
                self.rfile.readline()
            self.rfile.readline()
            return bytes(body)

        def answer(self) -> Reply:
            try:
                headers = {name.lower(): value for name, value in self.headers.items()}
                event, body = unwrap_event(headers, self.read_body())
                path, _, query = self.path.partition("?")
                context = Context(self.command, path, dict(parse_qsl(query)), headers, event)
                return fit_for_caller(context, handle(body, context))
            except BadRequest as refusal:
                return refusal.status, TEXT, f"{refusal}\n".encode()
            except Exception:  # noqa: BLE001
                # The details are for the log, not for whoever called.
                traceback.print_exc()
                return 500, TEXT, b"The function failed; see its log.\n"

        def serve(self) -> None:
            call = self.headers.get("Funcboard-Call", "")
            test_call.set(call if re.fullmatch("[0-9a-f]{12}", call) else "")
            status, headers, body = self.answer()
            for log in LOGS:
                log.end_line()
            self.send_response(status)
            for name, value in (headers | {"Content-Length": str(len(body))}).items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = serve

        def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
            """The log is the function's own; Knative counts the requests."""

    return RequestHandler


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    request_queue_size = 128


def unpack() -> None:
    carried = [os.environ.pop(name) for name in list(os.environ) if name.startswith("FUNCBOARD_FILE_")]
    files = {path: text for path, _, text in (value.partition("\n") for value in carried)}
    if pasted := os.environ.get("FUNCBOARD_PASTED"):
        files[pasted] = os.environ.get("FUNCTION", "")
    if files:
        # A local pod's home is removed with it.
        os.chdir(tempfile.mkdtemp(dir=os.environ.get("HOME") if "FUNCBOARD_HOST" in os.environ else None))
    for path, text in files.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(os.fsencode(text))


def load() -> Handler:
    try:
        return {"lambda": lambda_style, "stdio": stdio_style}[os.environ.get("FUNCBOARD_STYLE", "lambda")]()
    except SyntaxError as error:
        traceback.print_exc()
        # The diagnosis quotes the last line that names an error.
        sys.exit(f"{type(error).__name__}: {error}")
    except Exception as error:
        own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(os.getcwd())]
        if not own:
            raise
        traceback.print_exc()
        summary = f"{type(error).__name__}: {error}".splitlines()[0]
        sys.exit(f"{summary} ({os.path.basename(own[-1].filename)}, line {own[-1].lineno})")


def main() -> None:
    # The pod's user need not be one that the image knows, and then its home is the root folder.
    if not os.access(os.environ.get("HOME", ""), os.W_OK):
        os.environ["HOME"] = tempfile.gettempdir()
    unpack()
    sys.path.insert(0, os.getcwd())
    sys.dont_write_bytecode = True
    sys.stdout, sys.stderr = LOGS
    handle = load()
    port = int(os.environ.get("PORT", "8080"))
    # Leaving the block waits for the requests in flight.
    with Server((os.environ.get("FUNCBOARD_HOST", ""), port), request_handler(handle)) as server:
        signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=server.shutdown).start())
        print(f"listening on port {port}", flush=True)
        server.serve_forever(poll_interval=0.1)


if __name__ == "__main__":
    main()
