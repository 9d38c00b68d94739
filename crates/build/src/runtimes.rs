//! The table of runtimes: one row for each language, with its wrapper from `runtimes/` and its
//! recipe.
//!
//! What a runtime is called is in `manifest`. A function with a Dockerfile of its own has no row.

use funcboard_manifest::{Language, Runtime, Style};

use crate::{
    images::{GOLANG, Image, JAVA},
    recipes::{self, Recipe},
    source::Source,
};

/// A file of a wrapper: its name, its text, and the styles that need it. If no style is listed,
/// every style needs it.
type Module = (&'static str, &'static str, &'static [Style]);

macro_rules! modules {
    ($folder:literal: $($name:literal $(for $($style:ident)|+)?),+) => {
        &[$(($name, include_str!(concat!("../../../runtimes/", $folder, "/", $name)), &[$($(Style::$style),+)?])),+]
    };
}

pub struct Row {
    pub image: Image,
    /// The command that starts the wrapper with nothing built. The names and texts of its modules
    /// follow as arguments. It is empty where there is no wrapper.
    pub command: &'static [&'static str],
    modules: &'static [&'static [Module]],
    /// The endings of the files that can be the entry point, the usual one first. It is empty where
    /// the entry point is not a file.
    pub script_endings: &'static [&'static str],
    /// Code that has not been built is compiled each time that a pod starts.
    pub compiles_at_start: bool,
    /// Whether something has to be installed or compiled before the source can run.
    pub needs_build: fn(&Source) -> bool,
    pub dockerfile: fn(&Recipe) -> String,
}

static NODE: Row = Row {
    image: Image::official("node", "docker.io/library/node", "24", "-slim"),
    command: &["node", "-e", include_str!("../../../runtimes/node/inline.js")],
    modules: &[modules!("node":
        "main.js", "server.js", "call.js", "log.js", "events.js", "load.js", "compile.js",
        "plain.js" for Plain, "apps.js" for Plain,
        "lambda.js" for Lambda, "routes.js" for Lambda,
        "func.js" for Func,
        "stdio.js" for Stdio, "openfaas.js" for Stdio | OpenFaas
    )],
    script_endings: &[".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"],
    compiles_at_start: false,
    needs_build: recipes::node::needs_build,
    dockerfile: recipes::node::dockerfile,
};

static PYTHON: Row = Row {
    image: Image::official("python", "docker.io/library/python", "3.13", "-slim"),
    command: &["python3", "-u", "-c", include_str!("../../../runtimes/python/inline.py")],
    modules: &[modules!("python/funcboard_runtime":
        "__init__.py", "main.py", "server.py", "wire.py", "call.py", "log.py", "events.py",
        "context.py",
        "style_lambda.py" for Lambda, "routes.py" for Lambda,
        "wsgi.py" for Lambda | Func, "asgi.py" for Lambda | Func,
        "style_func.py" for Func, "func_server.py" for Func,
        "style_stdio.py" for Stdio, "style_openfaas.py" for Stdio | OpenFaas
    )],
    script_endings: &[".py"],
    compiles_at_start: false,
    needs_build: recipes::python::needs_build,
    dockerfile: recipes::python::dockerfile,
};

static RUBY: Row = Row {
    image: Image::official("ruby", "docker.io/library/ruby", "3.4", "-slim"),
    command: &["ruby", "-e", include_str!("../../../runtimes/ruby/inline.rb")],
    modules: &[modules!("ruby":
        "main.rb", "server.rb", "wire.rb", "call.rb",
        "events.rb" for Lambda, "lambda.rb" for Lambda, "routes.rb" for Lambda,
        "stdio.rb" for Stdio
    )],
    script_endings: &[".rb"],
    compiles_at_start: false,
    needs_build: recipes::ruby::needs_build,
    dockerfile: recipes::ruby::dockerfile,
};

const GO_COMMAND: &[&str] = &["sh", "-c", include_str!("../../../runtimes/go/inline.sh"), "go"];
const GO_MODULES: &[&[Module]] = &[
    modules!("go": "build.sh"),
    modules!("go/wrapper":
        "server.go", "call.go", "log.go", "events.go",
        "stdio.go" for Stdio,
        "lambda.go" for Lambda, "workers.go" for Lambda, "routes.go" for Lambda,
        "func.go" for Func, "openfaas.go" for OpenFaas
    ),
];

static GO: Row = Row {
    image: GOLANG,
    command: GO_COMMAND,
    modules: GO_MODULES,
    script_endings: &[],
    compiles_at_start: true,
    needs_build: |_| true,
    dockerfile: recipes::go::dockerfile,
};

/// Its image is the system that Lambda gives such a program, with bash and curl.
static BOOTSTRAP: Row = Row {
    image: Image::official("bootstrap", "docker.io/library/amazonlinux", "2023", ""),
    command: GO_COMMAND,
    modules: GO_MODULES,
    script_endings: &[],
    compiles_at_start: true,
    needs_build: |_| true,
    dockerfile: recipes::go::bootstrap_dockerfile,
};

/// The row for a whole program, which needs no wrapper and is always built.
const fn program(image: Image, dockerfile: fn(&Recipe) -> String) -> Row {
    Row {
        image,
        command: &[],
        modules: &[],
        script_endings: &[],
        compiles_at_start: false,
        needs_build: |_| true,
        dockerfile,
    }
}

static RUST: Row = program(
    Image::official("rust", "docker.io/library/rust", "1", "-bookworm"),
    recipes::programs::rust,
);
static QUARKUS: Row = program(JAVA, recipes::programs::quarkus);
static SPRING_BOOT: Row = program(JAVA, recipes::programs::spring_boot);

pub fn row(language: Language) -> Option<&'static Row> {
    match language {
        Language::Node => Some(&NODE),
        Language::Python => Some(&PYTHON),
        Language::Ruby => Some(&RUBY),
        Language::Go => Some(&GO),
        Language::Bootstrap => Some(&BOOTSTRAP),
        Language::Rust => Some(&RUST),
        Language::Quarkus => Some(&QUARKUS),
        Language::SpringBoot => Some(&SPRING_BOOT),
        Language::Dockerfile => None,
    }
}

impl Row {
    pub fn has_wrapper(&self) -> bool {
        !self.command.is_empty()
    }

    /// The names and texts of the wrapper's files.
    pub fn wrapper(&self, style: Style) -> impl Iterator<Item = (&'static str, &'static str)> {
        let all = self.modules.iter().copied().flatten();
        all.filter(move |(.., styles)| styles.is_empty() || styles.contains(&style))
            .map(|(name, text, _)| (*name, *text))
    }
}

/// The runtime of code that is pasted on the page.
pub fn runtime_of(language: funcboard_api::Language) -> Runtime {
    match language {
        funcboard_api::Language::Node => Runtime::new(Language::Node, Style::Plain),
        funcboard_api::Language::Python => Runtime::new(Language::Python, Style::Lambda),
        funcboard_api::Language::Go => Runtime::new(Language::Go, Style::Plain),
    }
}
