//! What to run on this machine for a revision's container.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::{example, process::Launch};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    image: String,
    command: Vec<String>,
    args: Vec<String>,
    env: Vec<Variable>,
    working_dir: Option<PathBuf>,
    ports: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Variable {
    name: String,
    value: String,
}

/// The error says why it cannot run here, and what to do.
pub fn launch(spec: &Value, function: &str, revision: &str, own_program: &Path) -> Result<Launch, String> {
    let mut containers = Vec::<Container>::deserialize(&spec["containers"])
        .map_err(|error| format!("its containers are malformed: {error}"))?;
    containers.sort_by_key(|container| container.ports.is_empty());
    let container = containers.into_iter().next().ok_or("it has no container")?;

    let mut variables = Vec::new();
    for Variable { name, value } in container.env {
        let value = expand(&value, &variables);
        variables.push((name, value));
    }
    let identity = [("K_SERVICE", function), ("K_CONFIGURATION", function), ("K_REVISION", revision)];
    variables.extend(identity.map(|(name, value)| (name.to_owned(), value.to_owned())));

    let mut words = container.command.iter().chain(&container.args).map(|word| expand(word, &variables));
    let (program, arguments) = match (container.command.is_empty(), container.image.strip_prefix(example::IMAGE_PREFIX))
    {
        (true, Some(name)) => (own_program.to_owned(), vec![example::SUBCOMMAND.to_owned(), name.to_owned()]),
        (true, None) => {
            return Err(format!(
                "the local cluster cannot run the image {}; deploy it to a real cluster",
                container.image
            ));
        }
        (false, _) => {
            let name = words.next().unwrap_or_default();
            let program =
                which::which(&name).map_err(|_| format!("{name} is not installed on this machine; put it on PATH"))?;
            (program, words.collect())
        }
    };
    Ok(Launch { program, arguments, variables, folder: container.working_dir })
}

/// As the kubelet does: `$(NAME)` is an earlier variable if there is one, and `$$` is `$`.
fn expand(text: &str, variables: &[(String, String)]) -> String {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('$') {
        expanded += before;
        let reference = after.strip_prefix('(').and_then(|inner| inner.split_once(')'));
        rest = match reference {
            Some((name, tail)) => {
                let known = variables.iter().rfind(|(each, _)| each == name);
                expanded += &known.map_or_else(|| format!("$({name})"), |(_, value)| value.clone());
                tail
            }
            None => {
                expanded.push('$');
                after.strip_prefix('$').unwrap_or(after)
            }
        };
    }
    expanded + rest
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn variables_are_expanded_as_kubernetes_does() {
        let variables = [("A".to_owned(), "1".to_owned())];
        for (text, expanded) in
            [("$(A)$(B)", "1$(B)"), ("$$(A)", "$(A)"), ("$$$(A)", "$1"), ("a$ $b $", "a$ $b $"), ("$(A", "$(A")]
        {
            assert_eq!(expand(text, &variables), expanded);
        }
    }

    #[test]
    fn what_cannot_run_here_says_so() {
        let why =
            |container| launch(&json!({"containers": [container]}), "f", "f-1", Path::new("funcboard")).unwrap_err();
        assert!(why(json!({"image": "nginx:1"})).contains("cannot run the image nginx:1"));
        assert!(why(json!({"command": ["no-such-interpreter"]})).contains("no-such-interpreter is not installed"));
    }
}
