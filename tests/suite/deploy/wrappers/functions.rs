//! One function in each language and form. All have the same routes:
//!
//! - `/made` answers 201 with the header `x-kind`, and `/busy` answers 503;
//! - `/fail` raises an exception that says MARKER;
//! - `/wait?gate=NAME` logs the name, and answers once the folder `GATES` has such a file;
//! - any other gives back the body, and the CloudEvent's ID as `x-event`.

pub struct Function {
    pub language: &'static str,
    pub variables: &'static [(&'static str, &'static str)],
    pub files: &'static [(&'static str, &'static str)],
    /// Its framework answers and logs an exception itself, so the wrapper never sees one.
    pub catches_errors: bool,
    /// It is handed the request as it came, and so a structured event whole.
    pub reads_body_itself: bool,
}

const PLAIN: Function = Function {
    language: "node",
    variables: &[],
    files: &[],
    catches_errors: false,
    reads_body_itself: false,
};
const API_GATEWAY_FORMAT: (&str, &str) = ("RESPONSE_FORMAT", "API_GATEWAY");

const NODE_ROUTES: (&str, &str) = (
    "routes.js",
    "module.exports = async (path, gate, body, event = '') => {
      if (path === '/made') return [201, { 'x-kind': 'made' }, Buffer.from('made')]
      if (path === '/busy') return [503, {}, Buffer.from('busy')]
      if (path === '/fail') throw new TypeError('MARKER')
      if (gate) console.log(gate)
      while (gate && !require('fs').existsSync(`${process.env.GATES}/${gate}`)) await new Promise((go) => setTimeout(go, 20))
      return [200, { 'x-event': event }, body]
    }",
);

pub const NODE: Function = Function {
    files: &[
        NODE_ROUTES,
        (
            "index.js",
            "module.exports = async (_, { path, query, rawBody, cloudEvent }) => {
              const [status, headers, body] = await require('./routes')(path, query.gate, rawBody, cloudEvent?.id)
              return new Response(body, { status, headers })
            }",
        ),
    ],
    ..PLAIN
};

pub const HONO: Function = Function {
    files: &[
        NODE_ROUTES,
        (
            "index.js",
            "module.exports = new (require('hono').Hono)().all('*', async (c) => {
              const given = [c.req.path, c.req.query('gate'), await c.req.arrayBuffer(), c.req.header('ce-id')]
              const [status, headers, body] = await require('./routes')(...given)
              return c.body(body, status, headers)
            })",
        ),
    ],
    catches_errors: true,
    ..PLAIN
};

/// It exports nothing and listens by itself, as most do.
pub const EXPRESS: Function = Function {
    files: &[
        NODE_ROUTES,
        (
            "index.js",
            "const express = require('express')
            express().use(express.raw({ type: () => true, limit: '1gb' }), async (request, response) => {
              const given = [request.path, request.query.gate, request.body, request.get('ce-id')]
              const [status, headers, body] = await require('./routes')(...given)
              response.status(status).set(headers).send(body)
            }).listen(process.env.PORT)",
        ),
    ],
    reads_body_itself: true,
    ..PLAIN
};

pub const NODE_LAMBDA: Function = Function {
    variables: &[API_GATEWAY_FORMAT, ("FUNCBOARD_STYLE", "lambda")],
    files: &[
        NODE_ROUTES,
        (
            "function.js",
            "exports.handler = async (event, { ce }) => {
              const bytes = Buffer.from(event.body, event.isBase64Encoded ? 'base64' : 'utf8')
              const [statusCode, headers, body] = await require('./routes')(event.path, event.queryStringParameters.gate, bytes, ce?.id)
              return { statusCode, headers, body: body.toString('base64'), isBase64Encoded: true }
            }",
        ),
    ],
    ..PLAIN
};

const PYTHON_ROUTES: (&str, &str) = (
    "routes.py",
    "import os, time
def answer(path, gate, body, event):
    if path == '/made': return 201, {'x-kind': 'made'}, b'made'
    if path == '/busy': return 503, {}, b'busy'
    if path == '/fail': raise TypeError('MARKER')
    if gate: print(gate, flush=True)
    while gate and not os.path.exists(os.environ['GATES'] + '/' + gate): time.sleep(0.02)
    return 200, {'x-event': event or ''}, body
",
);

/// AWS's own client has a CloudEvent's attributes in its client context.
const PYTHON_HANDLER: (&str, &str) = (
    "function.py",
    "import base64, routes
def handler(event, context):
    ce = context.client_context.custom if context.client_context else getattr(context, 'ce', None)
    body = base64.b64decode(event['body']) if event['isBase64Encoded'] else event['body'].encode()
    assert context.get_remaining_time_in_millis() > 0
    status, headers, body = routes.answer(event['path'], event['queryStringParameters'].get('gate'), body, ce and ce['id'])
    return {'statusCode': status, 'headers': headers, 'body': base64.b64encode(body).decode(), 'isBase64Encoded': True}
",
);

pub const PYTHON: Function = Function {
    language: "python",
    variables: &[API_GATEWAY_FORMAT],
    files: &[PYTHON_ROUTES, PYTHON_HANDLER],
    ..PLAIN
};

pub const FLASK: Function = Function {
    language: "python",
    files: &[
        PYTHON_ROUTES,
        (
            "function.py",
            "from flask import Flask, request
import routes
app = Flask(__name__)
@app.route('/<path>', methods=['GET', 'POST'])
def any_route(path):
    status, headers, body = routes.answer(request.path, request.args.get('gate'), request.get_data(), request.headers.get('ce-id'))
    return body, status, headers
",
        ),
    ],
    catches_errors: true,
    ..PLAIN
};

pub const FAST_API: Function = Function {
    language: "python",
    files: &[
        PYTHON_ROUTES,
        (
            "function.py",
            "import asyncio, contextlib, fastapi, routes
@contextlib.asynccontextmanager
async def lifespan(_):
    yield {'answer': routes.answer}
app = fastapi.FastAPI(lifespan=lifespan)
@app.api_route('/{path}', methods=['GET', 'POST'])
async def any_route(request: fastapi.Request, gate: str = ''):
    given = request.url.path, gate, await request.body(), request.headers.get('ce-id')
    status, headers, body = await asyncio.to_thread(request.state.answer, *given)
    return fastapi.Response(body, status, headers)
",
        ),
    ],
    ..PLAIN
};

pub const AWS_CLIENT: Function = Function {
    language: "go",
    variables: &[
        API_GATEWAY_FORMAT,
        ("FUNCBOARD_STYLE", "bootstrap"),
        ("HANDLER", "function.handler"),
    ],
    files: &[
        PYTHON_ROUTES,
        PYTHON_HANDLER,
        ("bootstrap", "#!/bin/sh\npython3 -m awslambdaric \"$_HANDLER\"\n"),
    ],
    ..PLAIN
};

pub const RUBY: Function = Function {
    language: "ruby",
    variables: &[API_GATEWAY_FORMAT],
    files: &[(
        "function.rb",
        r##"def handler(event:, context:)
          return { statusCode: 201, headers: { "x-kind": "made" }, body: "made" } if event["path"] == "/made"
          return { statusCode: 503, body: "busy" } if event["path"] == "/busy"
          raise TypeError, "MARKER" if event["path"] == "/fail"
          gate = event["queryStringParameters"]["gate"]
          puts gate if gate
          sleep 0.02 while gate && !File.exist?("#{ENV['GATES']}/#{gate}")
          { statusCode: 200, headers: { "x-event" => context.ce&.fetch("id") }, **event.slice("body", "isBase64Encoded") }
        end"##,
    )],
    ..PLAIN
};

pub const GO: Function = Function {
    language: "go",
    files: &[(
        "hello.go",
        r#"package hello
        import ("fmt"; "io"; "net/http"; "os"; "time")
        func Handle(w http.ResponseWriter, r *http.Request) {
            body, _ := io.ReadAll(r.Body)
            switch r.URL.Path {
            case "/made": w.Header().Set("x-kind", "made"); w.WriteHeader(201); body = []byte("made")
            case "/busy": w.WriteHeader(503)
            case "/fail": panic("MARKER")
            case "/wait":
                fmt.Println(r.URL.Query().Get("gate"))
                for { if _, err := os.Stat(os.Getenv("GATES") + "/" + r.URL.Query().Get("gate")); err == nil { break }; time.Sleep(20 * time.Millisecond) }
            }
            w.Header().Set("x-event", r.Header.Get("Ce-Id"))
            w.Write(body)
        }"#,
    )],
    ..PLAIN
};
