//! Builds by kaniko, in the cluster.

use funcboard_tests::{assert_contains, contains, equals};
use serde_json::json;

use super::always_on;
use crate::{
    sandbox::{FUNCTION, Sandbox},
    wait::until,
};

async fn until_the_build_is_cleaned_up(sandbox: &Sandbox<'_>) {
    let leftovers = ["get", "pods,secrets", "--selector=funcboard.dev/build", "--output=name"];
    until("the build's pod and Secrets are gone", async || {
        equals(sandbox.kubectl(&leftovers).await.trim(), "")
    })
    .await;
}

pub async fn kaniko_builds_a_function_once(sandbox: &Sandbox<'_>) {
    // It is too large to travel in the Service, so it is built, and the build needs no package
    // registry.
    sandbox.write("functions/main/words.txt", &"word\n".repeat(20_000));
    let code =
        "module.exports = () => `${require('fs').statSync(__dirname + '/words.txt').size} bytes`";
    let first = sandbox.without_false_alarms(sandbox.deploy(code, always_on())).await.success();
    assert_contains(&first.stderr, "shop-main | ");
    assert!(!first.stderr.contains("[0m"), "the log has colour codes:\n{}", first.stderr);
    assert_eq!(sandbox.funcboard(&["invoke", FUNCTION]).await.success().stdout, "100000 bytes");
    let image = "--output=jsonpath={.spec.template.spec.containers[0].image}";
    assert_contains(sandbox.kubectl(&["get", "ksvc", FUNCTION, image]).await, "@sha256:");
    until_the_build_is_cleaned_up(sandbox).await;

    let second = sandbox.deploy(code, always_on()).await.success();
    assert_contains(second.stdout, "unchanged");
    assert!(!second.stderr.contains("shop-main | "), "it was built again:\n{}", second.stderr);
}

/// This script polls the Lambda Runtime API with curl, which its image has.
const BOOTSTRAP: &str = r#"#!/bin/sh
api=http://$AWS_LAMBDA_RUNTIME_API/2018-06-01/runtime/invocation
while head=$(curl -s -D - -o /dev/null "$api/next"); do
  id=$(echo "$head" | tr -d '\r' | sed -n 's/^Lambda-Runtime-Aws-Request-Id: //p')
  curl -s -d '"built"' "$api/$id/response"
done
"#;

/// No build needs a package registry. A file that is not text keeps a function from travelling in
/// its Service.
pub async fn each_language_is_built_and_called(sandbox: &Sandbox<'_>) {
    let go = "package a\nimport \"net/http\"\nfunc Handle(w http.ResponseWriter, _ *http.Request) { w.Write([]byte(\"built\")) }";
    for (path, text) in [
        ("lib/binary", "\0"),
        ("lib/word.mts", "export const word: string = 'built'"),
        ("lib/word.py", "WORD = 'built'"),
        ("lib/word.rb", "WORD = 'built'"),
        (
            "functions/node/index.mts",
            "import { word } from '../../lib/word.mts'; export default () => word",
        ),
        ("functions/python/function.py", "from lib.word import WORD\ndef handler(*_): return WORD"),
        ("functions/ruby/function.rb", "require_relative '../../lib/word'\ndef handler(**) = WORD"),
        ("functions/go/a.go", go),
        ("functions/bootstrap/bootstrap", BOOTSTRAP),
    ] {
        sandbox.write(path, text);
    }
    let languages = ["node", "python", "ruby", "go", "bootstrap"];
    let mut functions = json!({});
    for language in languages {
        functions[language] = json!({"shared": ["lib"]});
    }
    let said = sandbox.deploy_all(functions).await.success().stderr;
    for language in languages {
        assert_contains(&said, &format!("shop-{language}: building "));
        let reply = sandbox.funcboard(&["invoke", &format!("shop-{language}")]).await.success();
        assert_contains(reply.stdout, "built");
    }
    until_the_build_is_cleaned_up(sandbox).await;
}

pub async fn a_failed_build_says_why(sandbox: &Sandbox<'_>) {
    sandbox.write(
        "functions/main/Dockerfile",
        "FROM docker.io/library/alpine:3.22\nCOPY no-such-file /\n",
    );
    let said = sandbox.deploy_all(json!({"main": always_on()})).await.failure();
    let (_, conclusion) = said.rsplit_once("\nerror: ").unwrap_or_default();
    assert!(conclusion.contains("no-such-file"), "the error does not name the file:\n{said}");
    assert_eq!(sandbox.kubectl(&["get", "ksvc", "--output=name"]).await, "");
    until_the_build_is_cleaned_up(sandbox).await;
}

/// The registry stands in as a host that has no such repository, so the build needs no Git server
/// in order to fail.
pub async fn a_failed_build_from_the_page_says_why(sandbox: &Sandbox<'_>) {
    let page = sandbox.browse("/new").await;
    page.fill("textbox", "Name", "built").await;
    page.fill("textbox", "Namespace", &sandbox.namespace).await;
    page.click("button", "Git").await;
    let registry = sandbox.cluster.options.registry.as_deref().unwrap();
    let host = registry.split('/').next().unwrap();
    page.fill("textbox", "Git address", &format!("https://{host}/no-such/repository.git")).await;
    page.fill("textbox", "Registry", registry).await;
    page.click("button", "Deploy").await;
    page.sees_in("region", "Build", ["The build failed", "Check the Git address"]).await;
    page.look("live-failed-build").await;

    let recorded =
        r"--output=jsonpath={.items[0].metadata.annotations.funcboard\.dev/build-failure}";
    let pods = ["get", "pods", "--selector=funcboard.dev/build", recorded];
    until("the failure is on the pod", async || {
        contains(sandbox.kubectl(&pods).await, "source context")
    })
    .await;
    until("the failure is audited", async || {
        contains(sandbox.gateway.log(), r#"outcome="Upstream""#)
    })
    .await;
    assert_eq!(sandbox.kubectl(&["get", "ksvc", "--output=name"]).await, "");
}
