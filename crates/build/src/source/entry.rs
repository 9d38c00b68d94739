//! Which file and which name in it a wrapper calls, where the manifest does not say.

use funcboard_api::{Error, Result};
use funcboard_manifest::{Runtime, Style};

use crate::runtimes::row;

const USUAL_NAMES: [&str; 5] = ["index", "function", "handler", "main", "app"];

/// `None` leaves it to the runtime: `package.json` for node.js, the usual names for Go.
pub fn resolve(
    runtime: Runtime,
    given: Option<&str>,
    hint: Option<&str>,
    key: &str,
    files: &[String],
) -> Result<Option<String>> {
    let has = |name: &str| files.iter().any(|file| file == name.trim_start_matches("./"));
    let style = match runtime {
        Runtime::Dockerfile => {
            let name = given.unwrap_or("Dockerfile").trim_start_matches("./");
            let missing = || {
                Error::invalid(
                    format!("The source has no {name}."),
                    "Add it, or name it with the build argument DOCKERFILE.",
                )
            };
            return has(name).then(|| Some(name.to_owned())).ok_or_else(missing);
        }
        Runtime::Go => {
            return Ok(given
                .or(hint)
                .filter(|name| name.chars().all(|character| character.is_alphanumeric() || character == '_'))
                .map(str::to_owned));
        }
        _ if given.is_some() => return Ok(given.map(str::to_owned)),
        Runtime::Node(style) | Runtime::Python(style) => style,
    };
    let endings = row(runtime).map(|row| row.script_endings).unwrap_or_default();
    let is_script = |name: &str| endings.iter().any(|ending| name.ends_with(ending));
    let script_named = |stem: &str| endings.iter().map(|ending| format!("{stem}{ending}")).find(|name| has(name));
    if let Some(handler) = hint.filter(|hint| {
        style == Style::Lambda
            && !has(hint)
            && hint.rsplit_once('.').is_some_and(|(stem, _)| script_named(stem).is_some())
    }) {
        return Ok(Some(handler.to_owned()));
    }
    let hinted = hint.and_then(|hint| {
        Some(hint.to_owned()).filter(|name| is_script(name) && has(name)).or_else(|| script_named(hint))
    });
    let mut scripts = files.iter().filter(|name| !name.contains('/') && is_script(name) && *name != "__init__.py");
    let sole = scripts.next().filter(|_| scripts.next().is_none()).cloned();
    let preferred = match style {
        Style::Plain if hinted.is_none() && has("package.json") && sole.is_none() => return Ok(None),
        Style::Plain => "index",
        Style::Lambda => "function",
        Style::Stdio => "handler",
    };
    let script = hinted
        .or_else(|| [preferred, key].into_iter().chain(USUAL_NAMES).find_map(script_named))
        .or(sole)
        .ok_or_else(|| {
            Error::invalid(
                "Its entry point cannot be told from its files.",
                format!("Call it {preferred}{}, or name it with the build argument HANDLER.", endings[0]),
            )
        })?;
    Ok(Some(if style == Style::Lambda {
        format!("{}.handler", script.rsplit_once('.').map_or("", |(stem, _)| stem))
    } else {
        script
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entry_is_the_hinted_usual_or_only_script() {
        let node = Runtime::Node(Style::Plain);
        let python = Runtime::Python(Style::Lambda);
        for (runtime, hint, files, expected) in [
            (node, None, "a.js index.js", Ok(Some("index.js"))),
            (node, None, "hello.js README.md", Ok(Some("hello.js"))),
            (node, Some("b"), "a.js b.js index.js", Ok(Some("b.js"))),
            (node, None, "package.json src/a.js", Ok(None)),
            (python, Some("main.py"), "function.py main.py", Ok(Some("main.handler"))),
            (python, Some("main.run"), "function.py main.py", Ok(Some("main.run"))),
            (Runtime::Python(Style::Stdio), None, "handler.py main.py", Ok(Some("handler.py"))),
            (node, None, "a.js b.js", Err(())),
        ] {
            let names: Vec<_> = files.split(' ').map(str::to_owned).collect();
            assert_eq!(
                resolve(runtime, None, hint, "key", &names).map_err(drop),
                expected.map(|name| name.map(str::to_owned)),
                "{files}"
            );
        }
    }
}
