//! Code from outside a function's folder: `shared`, and the packages of an npm workspace.

use funcboard_tests::{assert_contains, equals, eventually, gateway::Home};
use serde_json::json;

use super::{Case, FAILED, assert_replies, write_cases};
use crate::deploy::{
    home_with_runtimes,
    local::{invoke, serve_locally, status_and_text},
    wrappers::command::tools,
};

const SHARED: &str = "shared: [lib]";
const NODE: &str = "module.exports = () => require('../../lib/word')";
const GO: &str = "package a\nimport (\"lib\"; \"net/http\")\nfunc Handle(w http.ResponseWriter, _ *http.Request) { w.Write([]byte(lib.Word)) }";

const CASES: &[Case] = &[
    Case { keys: SHARED, file: "index.js", code: NODE, reply: "200 shared" },
    Case {
        keys: "",
        file: "index.js",
        code: "module.exports = () => require('@shop/word')",
        reply: "200 workspace",
    },
    Case {
        keys: SHARED,
        file: "index.js",
        code: "require('hono'); module.exports = () => require('../../lib/word')",
        reply: "200 shared",
    },
    // This one does not declare the shared folder, so a build would lack it too.
    Case { keys: "", file: "index.js", code: NODE, reply: FAILED },
    Case {
        keys: SHARED,
        file: "function.py",
        code: "from lib.word import WORD\ndef handler(*_): return WORD",
        reply: "200 \"shared\"",
    },
    Case {
        keys: SHARED,
        file: "function.rb",
        code: "require_relative '../../lib/word'\ndef handler(**) = WORD",
        reply: "200 \"shared\"",
    },
    Case { keys: SHARED, file: "a.go", code: GO, reply: "200 shared" },
    Case {
        keys: "",
        file: "index.ts",
        code: "import { Kind } from './kind'; export default () => Kind[0]",
        reply: "200 Compiled",
    },
];

/// The folders `f1` and so on belong to the cases at those positions.
const OTHER_FILES: &[(&str, &str)] = &[
    ("lib/word.js", "module.exports = 'shared'"),
    ("lib/word.py", "WORD = 'shared'"),
    ("lib/word.rb", "WORD = 'shared'"),
    ("lib/word.go", "package lib\nconst Word = \"shared\""),
    ("lib/go.mod", "module lib"),
    ("package.json", r#"{"workspaces": ["functions/f1", "packages/*"]}"#),
    ("packages/word/package.json", r#"{"name": "@shop/word", "main": "a.ts"}"#),
    ("packages/word/a.ts", "module.exports = 'workspace' as string"),
    ("functions/f1/package.json", r#"{"dependencies": {"@shop/word": "*"}}"#),
    ("functions/f2/package.json", r#"{"dependencies": {"hono": "4"}}"#),
    ("functions/f3/package.json", r#"{"dependencies": {"hono": "4"}}"#),
    ("functions/f6/go.mod", "module a\nrequire lib v0.0.0\nreplace lib => ../../lib"),
    ("functions/f7/kind.ts", "export enum Kind { Compiled }"),
];

fn write_repository(home: &Home) {
    for (path, text) in OTHER_FILES {
        home.write(path, text);
    }
    let node_modules = home.path().join("node_modules");
    std::os::unix::fs::symlink(tools("frameworks/node_modules"), node_modules).unwrap();
    write_cases(home, CASES);
}

#[tokio::test]
async fn the_current_shared_code_reaches_only_the_functions_that_declare_it() {
    // A function's copy lies in the temporary folder, from which no path must lead back to this
    // repository.
    let elsewhere = tempfile::tempdir().unwrap();
    let home = home_with_runtimes().with_variable("TMPDIR", elsewhere.path().to_str().unwrap());
    write_repository(&home);
    let gateway = serve_locally(home).await;
    assert_replies(&gateway, CASES).await;

    // Only the functions that share the saved folder get a new generation.
    gateway.home.write("lib/word.js", "module.exports = 'saved'");
    for function in ["s-f0", "s-f2"] {
        eventually(async || {
            let reply = invoke(&gateway, function, json!({})).await;
            equals(status_and_text(&reply).as_str(), "200 saved")
        })
        .await;
    }
    let functions = gateway.list().await.functions;
    let untouched = functions
        .iter()
        .filter(|function| function.generation == 1)
        .map(|function| function.name.as_str());
    assert_eq!(Vec::from_iter(untouched), ["s-f1", "s-f3", "s-f7"]);
}

#[tokio::test]
async fn validate_warns_of_shared_code_that_is_not_declared() {
    let home = home_with_runtimes();
    write_repository(&home);
    let warning = "warning: s-f3: index.js refers to ../../lib/word, which the function does not \
        get. Add lib to its shared.";
    assert_contains(home.run(&["validate"]).await.success().stderr, warning);
}
