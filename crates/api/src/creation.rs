//! A function made on the page.

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, FormField, Language, Result, Variable};

pub const MAX_PASTED_BYTES: usize = 64 * 1024;

/// This asks for a new function. The request's path gives its namespace and name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewFunction {
    #[serde(default)]
    pub description: String,
    /// These become the function's environment variables.
    #[serde(default)]
    pub variables: Vec<Variable>,
    /// This says what the function runs.
    pub from: Material,
}

/// A new function is made from pasted code, an image or a Git repository.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Material {
    /// The function runs this code, which may be up to 64 KiB long.
    Code { language: Language, code: String },
    /// The function runs this container image.
    Image(String),
    /// An image is built from a repository first, and the function is created once that has
    /// succeeded.
    Git(GitBuild),
}

/// This names a public repository that has a Dockerfile. Every field but `url` and `registry` may
/// be empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct GitBuild {
    /// This is the repository's HTTPS address, with no credentials in it.
    pub url: String,
    /// This Git revision is built. If it is empty, the default branch is, unless `url` links to
    /// another.
    pub revision: String,
    /// This folder of the repository holds the Dockerfile.
    pub directory: String,
    /// The image is pushed under this `HOST/PATH`.
    pub registry: String,
    /// This names a Secret with the credentials to push and to pull.
    pub secret: String,
}

pub fn check_pasted(code: &str) -> Result<()> {
    if code.len() > MAX_PASTED_BYTES {
        let error = Error::new(
            ErrorKind::TooLarge,
            "The code is over the limit of 64 KiB.",
            "Put it in a repository, and deploy it from serverless.yml.",
        );
        return Err(error.at(FormField::Code));
    }
    if code.trim().is_empty() {
        let error = Error::invalid("There is no code.", "Paste or type the function.");
        return Err(error.at(FormField::Code));
    }
    if code.contains('\0') {
        let error = Error::invalid(
            "The code contains a NUL character, which cannot be stored.",
            "Write it as an escape.",
        );
        return Err(error.at(FormField::Code));
    }
    Ok(())
}

/// This reports the latest build of a function that was made from a Git address.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct BuildProgress {
    /// This says in words what is happening now. It is empty after a failure.
    pub state: String,
    /// This says why the image was not built, or why the function was not created from it.
    pub failure: Option<Error>,
    /// These are the last lines of the build's log.
    pub log: String,
    /// This is the image with its digest, once it has been pushed. `POST .../build/finish` can then
    /// create the function.
    #[serde(default)]
    pub image: Option<String>,
}
