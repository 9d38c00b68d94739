//! Runtimes, by their own names and by those of `tm` and `gitlabktl`. An address is only ever a name.

use funcboard_api::{Error, Result};

use crate::report::suggestion;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runtime {
    Node(Style),
    Python(Style),
    Go,
    Dockerfile,
}

/// How a function is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    Lambda,
    Stdio,
}

const NAMES: [(&str, Runtime); 7] = [
    ("node", Runtime::Node(Style::Plain)),
    ("node-lambda", Runtime::Node(Style::Lambda)),
    ("node-stdio", Runtime::Node(Style::Stdio)),
    ("python", Runtime::Python(Style::Lambda)),
    ("python-stdio", Runtime::Python(Style::Stdio)),
    ("go", Runtime::Go),
    ("dockerfile", Runtime::Dockerfile),
];

impl Style {
    pub fn word(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Lambda => "lambda",
            Self::Stdio => "stdio",
        }
    }
}

impl Runtime {
    /// The value of the runtime label.
    pub fn language(self) -> &'static str {
        match self {
            Self::Node(_) => "node",
            Self::Python(_) => "python",
            Self::Go => "go",
            Self::Dockerfile => "dockerfile",
        }
    }

    pub fn recognise(written: &str) -> Result<Self> {
        let name = written.trim().to_ascii_lowercase();
        if let Some((_, runtime)) = NAMES.iter().find(|(own, _)| *own == name) {
            return Ok(*runtime);
        }
        // A language is a whole word, apart from its version: "golang" and "node10" count, "google" does not.
        let words: Vec<_> = name.split(|character: char| !character.is_ascii_alphabetic()).collect();
        let has = |any: &[&str]| words.iter().any(|word| any.contains(word));
        let is_stdio = has(&["openfaas"]);
        let is_lambda = has(&["lambda", "klr"]);
        let style = |otherwise| {
            if is_stdio {
                Style::Stdio
            } else if is_lambda {
                Style::Lambda
            } else {
                otherwise
            }
        };
        let refuse = |what: &str| {
            Err(Error::invalid(
                format!("The {what} runtime is not supported."),
                "Add a Dockerfile that serves HTTP on $PORT to the function's folder, and set runtime: dockerfile.",
            ))
        };
        let others = [
            ("ruby", "Ruby"),
            ("java", "Java"),
            ("php", "PHP"),
            ("csharp", "C#"),
            ("dotnet", ".NET"),
            ("rust", "Rust"),
        ];
        match others.into_iter().find(|(word, _)| has(&[word])) {
            _ if has(&["kaniko", "docker", "dockerfile"]) => Ok(Self::Dockerfile),
            Some((_, language)) => refuse(language),
            None if has(&["node", "nodejs"]) => Ok(Self::Node(style(Style::Plain))),
            None if has(&["python"]) => Ok(Self::Python(style(Style::Lambda))),
            None if has(&["go", "golang"]) && is_stdio => refuse("OpenFaaS Go"),
            None if has(&["go", "golang"]) && is_lambda => refuse("Lambda Go"),
            None if has(&["go", "golang"]) => Ok(Self::Go),
            None => {
                let own = NAMES.map(|(name, _)| name);
                let next_step =
                    suggestion(&name, own).unwrap_or_else(|| format!("The runtimes are: {}.", own.join(", ")));
                Err(Error::invalid(format!("There is no runtime {:?}.", written.trim()), next_step))
            }
        }
    }

    /// Told from the names of the files at the top of a function's folder.
    pub fn of_files(names: &[String]) -> Result<Self> {
        let has = |name: &str| names.iter().any(|each| each == name);
        let ends = |endings: &[&str]| names.iter().any(|name| endings.iter().any(|ending| name.ends_with(ending)));
        let node = Self::Node(Style::Plain);
        let python = Self::Python(Style::Lambda);
        let signs = [
            (has("Dockerfile"), Self::Dockerfile),
            (has("package.json"), node),
            (has("go.mod"), Self::Go),
            (has("requirements.txt"), python),
            (ends(&[".js", ".mjs", ".cjs"]), node),
            (ends(&[".py"]), python),
            (ends(&[".go"]), Self::Go),
        ];
        signs.into_iter().find_map(|(is_there, runtime)| is_there.then_some(runtime)).ok_or_else(|| {
            Error::invalid("Its runtime cannot be told from its files.", "Add a .js, .py or .go file, or a Dockerfile.")
        })
    }
}

pub fn is_python_2(written: &str) -> bool {
    ["python2", "python-2"].iter().any(|old| written.contains(old)) || written.trim() == "openfaas/classic/python"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_names_are_recognised_or_refused_by_name() {
        let lambda = |dir: &str| {
            format!("https://raw.githubusercontent.com/triggermesh/knative-lambda-runtime/main/{dir}/runtime.yaml")
        };
        for (name, expected) in [
            ("https://gitlab.com/triggermesh/runtimes/raw/master/nodejs.yaml".into(), Ok(Runtime::Node(Style::Plain))),
            (lambda("node-4.x"), Ok(Runtime::Node(Style::Lambda))),
            (lambda("python37"), Ok(Runtime::Python(Style::Lambda))),
            (lambda("kaniko"), Ok(Runtime::Dockerfile)),
            ("gitlab/runtimes/go".into(), Ok(Runtime::Go)),
            ("openfaas/classic/python3".into(), Ok(Runtime::Python(Style::Stdio))),
            (lambda("go"), Err("The Lambda Go runtime is not supported.")),
            (lambda("java8"), Err("The Java runtime is not supported.")),
            ("openfaas/classic/php7".into(), Err("The PHP runtime is not supported.")),
            ("pyton".into(), Err("There is no runtime \"pyton\".")),
        ] {
            assert_eq!(
                Runtime::recognise(&name).map_err(|error| error.message),
                expected.map_err(str::to_owned),
                "{name}"
            );
        }
    }
}
