// Serves a node.js function over HTTP. It needs nothing but node itself, and runs in the function's folder.
//
// FUNCBOARD_STYLE chooses the calling convention: plain (the default), lambda or stdio. See docs/runtimes.md.
// Code that was not built into an image comes in FUNCBOARD_FILE_n, or in FUNCTION if FUNCBOARD_PASTED names its file.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");
const { spawn } = require("node:child_process");
const { randomUUID } = require("node:crypto");
const { accessSync, constants, mkdirSync, mkdtempSync, readFileSync, writeFileSync } = require("node:fs");
const { createServer } = require("node:http");
const { createRequire } = require("node:module");
const { tmpdir } = require("node:os");
const { basename, dirname, join, resolve } = require("node:path");
const { unescape } = require("node:querystring");
const { pathToFileURL } = require("node:url");

/** @typedef {{ method: string, path: string, query: Record<string, string>, headers: import("node:http").IncomingHttpHeaders, cloudEvent: Record<string, unknown> | undefined }} Context */
/** @typedef {{ context: Context, body: Buffer, type: string }} Call */
/** @typedef {{ status: number, headers: Record<string, string>, body: string | Uint8Array }} Reply */
/** @typedef {(call: Call) => Promise<Reply>} Handler */

const MAX_BODY_BYTES = 10 * 1024 * 1024;
const { env } = process;

/** The call that the running code works for. Only a test call has an ID, and only until it is answered, since a timer
 * or a connection that it has started may go on to work for others.
 * @type {AsyncLocalStorage<{ id?: string } | undefined>} */
const testCall = new AsyncLocalStorage();

/** Puts a test call's ID on each line that it logs, so that the test panel can tell them from others. JSON stays JSON.
 * @param {NodeJS.WriteStream} stream */
function markTestLines(stream) {
  const write = /** @type {(chunk: string | Uint8Array, ...rest: unknown[]) => boolean} */ (stream.write.bind(stream));
  let isMidLine = false;
  /** @param {string | Uint8Array} chunk @param {unknown[]} rest */
  stream.write = (chunk, ...rest) => {
    const id = testCall.getStore()?.id;
    const goesOn = isMidLine;
    if (chunk?.length) isMidLine = chunk.at(-1) !== (typeof chunk === "string" ? "\n" : 10);
    if (!id || typeof chunk !== "string" || typeof rest[0] === "string") return write(chunk, ...rest);
    /** @param {string} line */
    const marked = (line) => (line.startsWith('{"') ? `{"funcboard_call":"${id}",${line.slice(1)}` : `[call ${id}] ${line}`);
    return write(chunk.replaceAll(/[^\n]+/g, (line, offset) => (goesOn && offset === 0 ? line : marked(line))), ...rest);
  };
}

class BadRequest extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {Buffer} bytes @returns {any} */
function parseJson(bytes) {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    throw new BadRequest(400, "The body is not valid JSON.");
  }
}

/** Knative sends UTF-8, which node reads as Latin-1. Other senders percent-encode.
 * @param {string} header */
function attributeText(header) {
  const text = Buffer.from(header, "latin1").toString();
  // Given a stray percent sign, unescape would garble every letter outside ASCII.
  return (text.includes("\ufffd") ? header : text).replace(/(%[\da-f]{2})+/gi, (escapes) => unescape(escapes));
}

/** A function sees a CloudEvent's data as the body, in either mode.
 * @param {import("node:http").IncomingMessage} request @returns {Promise<Call>} */
async function readCall(request) {
  const chunks = [];
  let size = 0;
  for await (const chunk of request) {
    size += chunk.length;
    if (size <= MAX_BODY_BYTES) chunks.push(chunk);
  }
  if (size > MAX_BODY_BYTES) throw new BadRequest(413, "The body is over 10 MiB.");
  const { headers } = request;
  let body = Buffer.concat(chunks);
  let type = headers["content-type"] ?? "";
  let cloudEvent;
  if (type.startsWith("application/cloudevents+json")) {
    const { data, data_base64: encoded, ...attributes } = parseJson(body) ?? {};
    cloudEvent = attributes;
    type = attributes.datacontenttype ?? "application/json";
    const text = data === undefined || (typeof data === "string" && !type.includes("json")) ? data : JSON.stringify(data);
    body = encoded ? Buffer.from(encoded, "base64") : Buffer.from(text ?? "");
  } else if (headers["ce-id"]) {
    const attributes = Object.entries(headers).filter(([name]) => name.startsWith("ce-"));
    cloudEvent = Object.fromEntries(attributes.map(([name, value]) => [name.slice(3), attributeText(String(value))]));
  }
  const url = new URL(`http://function${request.url}`);
  const query = Object.fromEntries(url.searchParams);
  return { context: { method: request.method ?? "GET", path: url.pathname, query, headers, cloudEvent }, body, type };
}

/** @param {number} status @param {string} type @param {string | Uint8Array} body @returns {Reply} */
const reply = (status, type, body) => ({ status, headers: { "content-type": type }, body });
/** @param {number} status @param {string | Uint8Array} body */
const textReply = (status, body) => reply(status, "text/plain; charset=utf-8", body);

/** A broker takes a body that is no CloudEvent as a failure, and delivers the event again. So it gets none.
 * @param {Context} context @param {Reply} answer @returns {Reply} */
function fitForCaller({ cloudEvent, headers }, answer) {
  const isFromBroker = cloudEvent && /(^|,)\s*reply\s*($|[,;])/i.test(String(headers.prefer));
  const own = Object.fromEntries(Object.entries(answer.headers).map(([name, value]) => [name.toLowerCase(), String(value)]));
  const isEvent = "ce-specversion" in own || own["content-type"]?.startsWith("application/cloudevents+json");
  if (!isFromBroker || isEvent || answer.status >= 300) return answer;
  // A test invocation shows the body, and is told what a broker would get.
  if (headers["funcboard-show-body"]) return { ...answer, headers: { ...answer.headers, "funcboard-broker-body": "empty" } };
  return { status: answer.status, headers: {}, body: "" };
}

/** The pod's user need not be one that the image knows, and then its home is the root folder. */
function ensureHome() {
  try {
    accessSync(env.HOME ?? "", constants.W_OK);
  } catch {
    env.HOME = tmpdir();
  }
}

function unpack() {
  /** @type {[string, string][]} */
  const files = env.FUNCBOARD_PASTED ? [[env.FUNCBOARD_PASTED, env.FUNCTION ?? ""]] : [];
  for (const name of Object.keys(env).filter((key) => key.startsWith("FUNCBOARD_FILE_"))) {
    const [path, ...lines] = String(env[name]).split("\n");
    files.push([path, lines.join("\n")]);
    delete env[name];
  }
  if (files.length === 0) return;
  // A local pod's home is removed with it.
  process.chdir(mkdtempSync(join((env.FUNCBOARD_HOST && env.HOME) || tmpdir(), "function-")));
  for (const [path, text] of files) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
}

/** Loads CommonJS and ES modules alike.
 * @param {string} name @returns {Promise<any>} */
async function load(name) {
  const local = createRequire(join(process.cwd(), "function"));
  const file = local.resolve(resolve(name));
  try {
    return local(file);
  } catch (error) {
    if (!String(/** @type {NodeJS.ErrnoException} */ (error).code).startsWith("ERR_REQUIRE_")) throw error;
    return import(pathToFileURL(file).href);
  }
}

/** @param {unknown} exported @param {string} what @returns {Function} */
function callable(exported, what) {
  if (typeof exported !== "function") throw new Error(`${what} is not a function`);
  return exported;
}

/** @returns {Promise<Handler>} */
async function plain() {
  const name = env.HANDLER ?? ".";
  const exports = await load(name);
  const handle = callable(typeof exports === "function" ? exports : (exports.default ?? exports.handler), `the export of ${name}`);
  return async ({ context, body, type }) => {
    const result = await handle(type.includes("json") && body.length ? parseJson(body) : body.toString(), context);
    if (result === undefined) return { status: 204, headers: {}, body: "" };
    if (typeof result === "string") return textReply(200, result);
    if (result instanceof Uint8Array) return reply(200, "application/octet-stream", result);
    return reply(200, "application/json", JSON.stringify(result));
  };
}

/** @returns {Promise<Handler>} */
async function lambda() {
  const name = env.HANDLER ?? "function.handler";
  const dot = name.lastIndexOf(".");
  if (dot < 1) throw new Error(`HANDLER must be MODULE.EXPORT, not ${name}`);
  const handle = callable((await load(name.slice(0, dot)))[name.slice(dot + 1)], name);
  const format = env.RESPONSE_FORMAT ?? env.EVENT ?? env.EVENT_TYPE;
  return async ({ context, body }) => {
    const { method: httpMethod, path, headers, query: queryStringParameters } = context;
    const event =
      format === "API_GATEWAY"
        ? { httpMethod, path, headers, queryStringParameters, body: body.toString(), isBase64Encoded: false }
        : body.length ? parseJson(body) : undefined;
    /** @type {any} */
    const result = await new Promise((succeed, fail) => {
      /** @param {unknown} error @param {unknown} value */
      const done = (error, value) => (error ? fail(error) : succeed(value));
      const extras = { functionName: env.K_SERVICE, functionVersion: env.K_REVISION, awsRequestId: randomUUID(), succeed, fail, done };
      const returned = handle(event, { ...context, ...extras }, done);
      // A handler that takes a callback may return before it has an answer.
      if (returned?.then || handle.length < 3) succeed(returned);
    });
    if (format === "API_GATEWAY" && result?.statusCode) {
      const bytes = Buffer.from(result.body ?? "", result.isBase64Encoded ? "base64" : "utf8");
      return { status: Number(result.statusCode), headers: result.headers ?? {}, body: bytes };
    }
    const answer = reply(200, "application/json", JSON.stringify(result ?? null));
    if (format === "CLOUDEVENTS") {
      const source = env.K_SERVICE ?? "function";
      Object.assign(answer.headers, { "ce-specversion": "1.0", "ce-id": randomUUID(), "ce-source": source, "ce-type": `${source}.reply` });
    }
    return answer;
  };
}

/** @returns {Promise<Handler>} */
async function stdio() {
  const script = createRequire(join(process.cwd(), "function")).resolve(resolve(env.HANDLER ?? "handler.js"));
  const source = readFileSync(script, "utf8");
  // OpenFaaS's template hid standard input behind an exported (text, callback) function.
  const isTemplate = /module\.exports\s*=/.test(source) && !source.includes("stdin");
  const template = `require(process.argv[1])(require("node:fs").readFileSync(0, "utf8"), (error, result) => {
    if (error) throw error;
    process.stdout.write(typeof result === "object" ? JSON.stringify(result) : String(result ?? ""));
  })`;
  const command = isTemplate ? ["-e", template, script] : [script];
  return ({ context, body }) =>
    new Promise((succeed, fail) => {
      const request = { Http_Method: context.method, Http_Path: context.path, Http_Query: String(new URLSearchParams(context.query)) };
      const child = spawn(process.execPath, command, { env: { ...env, ...request }, stdio: "pipe" });
      const call = testCall.getStore();
      child.stderr.setEncoding("utf8").on("data", (text) => testCall.run(call, () => process.stderr.write(text)));
      /** @type {Buffer[]} */
      const output = [];
      child.stdout.on("data", (chunk) => output.push(chunk));
      // A script need not read its input.
      child.stdin.on("error", () => {}).end(body);
      child.on("error", fail);
      child.on("close", (code) =>
        code === 0 ? succeed(textReply(200, Buffer.concat(output))) : fail(new Error(`${script} exited with code ${code}`)),
      );
    });
}

async function main() {
  ensureHome();
  unpack();
  markTestLines(process.stdout);
  markTestLines(process.stderr);
  /** @type {Record<string, () => Promise<Handler>>} */
  const styles = { plain, lambda, stdio };
  const handle = await /** @type {() => Promise<Handler>} */ (callable(styles[env.FUNCBOARD_STYLE ?? "plain"], "FUNCBOARD_STYLE"))();
  /** @param {import("node:http").IncomingMessage} request @param {import("node:http").ServerResponse} response */
  const serve = async (request, response) => {
    /** @param {Reply} answer */
    const send = (answer) => response.writeHead(answer.status, answer.headers).end(answer.body);
    try {
      const call = await readCall(request);
      send(fitForCaller(call.context, await handle(call)));
    } catch (error) {
      if (error instanceof BadRequest) return void send(textReply(error.status, `${error.message}\n`));
      // The details are for the log, not for whoever called.
      console.error(error);
      send(textReply(500, "The function failed; see its log.\n"));
    }
  };
  const server = createServer((request, response) => {
    const call = { id: String(request.headers["funcboard-call"]).match(/^[0-9a-f]{12}$/)?.[0] };
    // Tracking costs every later promise a little, so it begins only with the first test call.
    if (!call.id) return void serve(request, response);
    void testCall.run(call, serve, request, response).finally(() => (call.id = undefined));
  });
  server.listen(Number(env.PORT ?? 8080), env.FUNCBOARD_HOST, () => console.log(`listening on port ${env.PORT ?? 8080}`));
  process.once("SIGTERM", () => {
    // Writes to a pipe are queued, and exiting would drop the last lines.
    server.close(() => process.stdout.write("", () => process.stderr.write("", () => process.exit(0))));
    setInterval(() => server.closeIdleConnections(), 50);
  });
}

main().catch((error) => {
  console.error(error);
  // The diagnosis quotes the last line that names an error.
  const place = String(error?.stack).match(/(\/[^\s(:]+\.[cm]?js):(\d+)/);
  if (place) console.error(`${String(error).split("\n")[0]} (${basename(place[1])}, line ${place[2]})`);
  process.exit(1);
});
