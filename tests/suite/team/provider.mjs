// A real OpenID provider, with a stand-in for GitLab's members API on the same origin.
// Tests overwrite parts of `state` by posting them to /control.
import { generateKeyPairSync, sign } from "node:crypto";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { text } from "node:stream/consumers";

const [modules, port, redirectUri] = process.argv.slice(2);
const { default: Provider } = await import(createRequire(`${modules}/`).resolve("oidc-provider"));

const state = {
  /** Each user's access level, keyed by the path of a project or a group, and then by user. */
  members: {},
  /** Each project's path, keyed by its numeric ID. */
  paths: {},
  /** A project's ID, keyed by a path that it has left and that no other project has taken. */
  moved: {},
  /** The `groups` claim of each user. */
  groups: {},
  /** A status with which the members API answers everything. */
  outage: 0,
  /** Claims to overwrite in ID tokens; `signer` is "stranger" or "none". */
  forge: null,
  /** What `expires_in` says. The token itself lives on, so only the gateway can end the session. */
  tokenSeconds: 7200,
  issued: [],
  /** Access tokens that have been revoked. Any other of the form `glpat-USER-SCOPE-MARKER` works. */
  revoked: [],
};
// There are so many other members that nobody whom a test adds is on the first page of members.
const crowd = Array.from({ length: 120 }, (_, index) => `member-${index}`);
const users = [...crowd];

/** A user's ID is their position in `users`, counted from 1. A new name is added. */
function idOf(name) {
  if (!users.includes(name)) users.push(name);
  return users.indexOf(name) + 1;
}

const newKey = () => generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;
const key = newKey();

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    {
      client_id: "funcboard",
      client_secret: "client+secret-MARKER",
      redirect_uris: [redirectUri],
      grant_types: ["authorization_code", "refresh_token"],
    },
  ],
  jwks: { keys: [{ ...key.export({ format: "jwk" }), kid: "first" }] },
  cookies: { keys: ["tests"] },
  scopes: ["openid", "read_api"],
  claims: { openid: ["sub"], profile: ["preferred_username"], groups: ["groups"] },
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false }, revocation: { enabled: true } },
  issueRefreshToken: () => true,
  rotateRefreshToken: true,
  ttl: { AccessToken: 7200 },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, preferred_username: users[sub - 1], groups: state.groups[users[sub - 1]] ?? [] }),
  }),
});

function forged(token) {
  const { signer, ...claims } = state.forge;
  const [header, payload] = token.split(".").slice(0, 2).map((part) => JSON.parse(Buffer.from(part, "base64url")));
  if (signer === "none") header.alg = "none";
  const signed = [header, { ...payload, ...claims }]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  if (signer === "none") return `${signed}.`;
  const signingKey = signer === "stranger" ? newKey() : key;
  return `${signed}.${sign("sha256", Buffer.from(signed), signingKey).toString("base64url")}`;
}

provider.use(async (context, next) => {
  await next();
  const tokens = context.path === "/token" ? context.body : {};
  if (tokens.access_token) tokens.expires_in = state.tokenSeconds;
  if (tokens.id_token && state.forge) tokens.id_token = forged(tokens.id_token);
  state.issued.push(...[tokens.access_token, tokens.refresh_token, tokens.id_token].filter(Boolean));
});

function answer(response, status, body, headers = {}) {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
}

async function signIn(request, response) {
  if (request.method === "GET") {
    const form = '<form method="post"><label>Username <input name="login"></label><button>Continue</button></form>';
    return response.writeHead(200, { "content-type": "text/html" }).end(`<link rel="icon" href="data:,">${form}`);
  }
  const accountId = String(idOf(new URLSearchParams(await text(request)).get("login")));
  const grant = new provider.Grant({ accountId, clientId: "funcboard" });
  grant.addOIDCScope((await provider.interactionDetails(request, response)).params.scope);
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

/** With `inherited`, each user's highest level in the project and in the groups above it. */
function membersOf(project, inherited) {
  const levels = new Map(crowd.map((name) => [name, 10]));
  for (const [path, members] of Object.entries(state.members)) {
    if (path !== project && !(inherited && project.startsWith(`${path}/`))) continue;
    for (const [name, level] of Object.entries(members)) levels.set(name, Math.max(level, levels.get(name) ?? 0));
  }
  return [...levels].map(([username, level]) => ({ id: idOf(username), username, state: "active", access_level: level }));
}

/** A personal access token, or one that the provider has issued. */
async function findToken(secret) {
  const [, name, scope] = secret.match(/^glpat-(\w+)-(\w+)-MARKER$/) ?? [];
  if (!name || state.revoked.includes(secret)) return provider.AccessToken.find(secret);
  return { accountId: String(idOf(name)), scopes: new Set([scope]), isPersonal: true };
}

async function api(request, response, url) {
  if (state.outage) {
    const headers = state.outage === 429 ? { "retry-after": 2 } : {};
    return answer(response, state.outage, "Retry later", headers);
  }
  const token = await findToken(request.headers.authorization?.replace("Bearer ", "") ?? "none");
  if (!token) return answer(response, 401, { message: "401 Unauthorized" });
  if (url.pathname === "/api/v4/personal_access_tokens/self") {
    if (!token.isPersonal) return answer(response, 400, { message: "400 Bad request" });
    return answer(response, 200, { scopes: [...token.scopes] });
  }
  if (!token.scopes.has("read_api") && !token.scopes.has("api")) return answer(response, 403, { error: "insufficient_scope" });
  if (url.pathname === "/api/v4/user") {
    return answer(response, 200, { id: Number(token.accountId), username: users[token.accountId - 1] });
  }
  return members(response, url, token);
}

function members(response, url, token) {
  const [, path = "", inherited, id] = url.pathname.match(/^\/api\/v4\/projects\/([^/]+)\/members(\/all)?(?:\/(\d+))?$/) ?? [];
  const project = state.paths[path] ?? decodeURIComponent(path);
  if (state.moved[project]) {
    const location = url.href.replace(path, state.moved[project]);
    return answer(response, 301, `This resource has been moved permanently to ${location}`, { location });
  }
  if (!membersOf(project, true).some((member) => String(member.id) === token.accountId)) {
    return answer(response, 404, { message: "404 Project Not Found" });
  }
  const all = membersOf(project, inherited);
  if (id) {
    const member = all.find((each) => String(each.id) === id);
    return member ? answer(response, 200, member) : answer(response, 404, { message: "404 Not found" });
  }
  const page = Number(url.searchParams.get("page") ?? 1);
  const size = Math.min(url.searchParams.get("per_page") ?? 20, 100);
  answer(response, 200, all.slice((page - 1) * size, page * size), { "x-next-page": page * size < all.length ? page + 1 : "" });
}

const openId = provider.callback();
createServer(async (request, response) => {
  const url = new URL(request.url, provider.issuer);
  if (url.pathname === "/control") return answer(response, 200, Object.assign(state, JSON.parse(await text(request))));
  if (url.pathname.startsWith("/interaction/")) return signIn(request, response);
  if (url.pathname.startsWith("/api/v4/")) return api(request, response, url);
  return openId(request, response);
}).listen(port, "127.0.0.1");
