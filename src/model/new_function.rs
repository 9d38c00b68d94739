//! The form for a new function. It is kept in the browser, so every field has a default.

use funcboard_api::{
    Error, FunctionKey, GitBuild, Language, Material, NewFunction, Result, Variable, check_name, check_namespace,
    check_pasted,
};
use serde::{Deserialize, Serialize};

pub const LANGUAGES: [&str; 3] = ["node.js", "Python", "Go"];
pub const SOURCES: [&str; 3] = ["Code", "Image", "Git"];

const EXAMPLES: [&str; 3] = [
    "module.exports = async (body, context) => {\n  const name = context.query.name ?? \"world\";\n  console.log(`greeting ${name}`);\n  return { message: `Hello, ${name}!` };\n};\n",
    "def handler(event, context):\n    name = context.query.get(\"name\", \"world\")\n    print(\"greeting\", name)\n    return {\"message\": f\"Hello, {name}!\"}\n",
    "import (\n\t\"fmt\"\n\t\"net/http\"\n)\n\nfunc process(w http.ResponseWriter, r *http.Request) {\n\tfmt.Println(\"greeting\", r.URL.Path)\n\tfmt.Fprintln(w, \"Hello, world!\")\n}\n",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NewDraft {
    pub environment: String,
    pub namespace: String,
    pub name: String,
    pub description: String,
    /// Positions in [`SOURCES`] and [`LANGUAGES`].
    pub source: usize,
    pub language: usize,
    /// One for each language, so that looking at another loses nothing.
    pub code: Vec<String>,
    pub image: String,
    pub git: GitBuild,
    pub variables: Vec<Variable>,
}

impl Default for NewDraft {
    fn default() -> Self {
        let empty = String::new;
        Self {
            environment: empty(),
            namespace: empty(),
            name: empty(),
            description: empty(),
            image: empty(),
            source: 0,
            language: 0,
            code: EXAMPLES.map(str::to_owned).into(),
            git: GitBuild::default(),
            variables: Vec::new(),
        }
    }
}

impl NewDraft {
    pub fn language(&self) -> Language {
        Language::ALL.get(self.language).copied().unwrap_or_default()
    }

    pub fn code(&self) -> String {
        self.code.get(self.language).cloned().unwrap_or_default()
    }

    /// `usual_namespace` stands in for an empty one.
    pub fn request(&self, usual_namespace: &str) -> Result<(FunctionKey, NewFunction)> {
        let (name, namespace) =
            (self.name.trim(), Some(self.namespace.trim()).filter(|it| !it.is_empty()).unwrap_or(usual_namespace));
        if name.is_empty() {
            return Err(Error::invalid("The function has no name.", "Give it one, such as hello.").at("Name"));
        }
        check_name(name).map_err(|error| error.at("Name"))?;
        check_namespace(namespace).map_err(|error| error.at("Namespace"))?;
        let from = match self.source {
            0 => {
                check_pasted(&self.code()).map(|()| Material::Code { language: self.language(), code: self.code() })?
            }
            1 => Material::Image(self.image.clone()),
            _ => Material::Git(self.git.clone()),
        };
        Ok((
            FunctionKey::new(namespace, name)?,
            NewFunction { description: self.description.clone(), variables: self.variables.clone(), from },
        ))
    }
}
