//! What Git knows of where a deploy comes from.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use funcboard_build::git;

#[derive(Clone, Debug, Default)]
pub struct Origin {
    pub project: String,
    /// The repository's root, or else the manifest's folder.
    pub root: PathBuf,
    pub web_url: Option<String>,
    pub commit: Option<String>,
    pub author: Option<String>,
}

impl Origin {
    /// GitLab's variables come first, since a job's image need not have git. `project` is the configured name.
    pub fn of(folder: &Path, project: Option<String>, variables: &HashMap<String, String>) -> Self {
        let folder = folder.canonicalize().unwrap_or(folder.to_owned());
        let known = |variable: &str, arguments: &[&str]| {
            variables.get(variable).cloned().or_else(|| git(&folder, arguments).ok()).filter(|value| !value.is_empty())
        };
        let remote =
            known("CI_PROJECT_URL", &["config", "--get", "remote.origin.url"]).and_then(|remote| web_address(&remote));
        let root = folder.ancestors().find(|each| each.join(".git").exists()).unwrap_or(&folder).to_owned();
        let from_folder = || root.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let path = variables.get("CI_PROJECT_PATH").cloned().or(remote.as_ref().map(|(_, path)| path.clone()));
        Self {
            project: project.or(path).unwrap_or_else(from_folder),
            web_url: remote.map(|(origin, path)| format!("{origin}/{path}")),
            commit: known("CI_COMMIT_SHA", &["rev-parse", "HEAD"]),
            author: known("CI_COMMIT_AUTHOR", &["log", "-1", "--format=%an"])
                .map(|author| author.split(" <").next().unwrap_or_default().to_owned()),
            root,
        }
    }

    /// From the root, so that it is the same on every machine.
    pub fn relative(&self, path: &Path) -> String {
        let path = path.canonicalize().unwrap_or(path.to_owned());
        let relative = path.strip_prefix(&self.root).ok().or(path.file_name().map(Path::new)).unwrap_or(&path);
        Some(relative.to_string_lossy().into_owned()).filter(|text| !text.is_empty()).unwrap_or(".".into())
    }
}

/// The origin and path of a remote's web page. A remote's address can hold a token, which this leaves behind.
fn web_address(remote: &str) -> Option<(String, String)> {
    let (scheme, rest) = remote.split_once("://").unwrap_or(("ssh", remote));
    let (authority, path) = if remote.contains("://") { rest.split_once('/')? } else { rest.split_once(':')? };
    let host = authority.rsplit('@').next()?;
    let origin = if scheme.starts_with("http") {
        format!("{scheme}://{host}")
    } else {
        format!("https://{}", host.split(':').next()?)
    };
    let path = path.trim_matches('/').trim_end_matches(".git");
    (!host.is_empty() && !path.is_empty()).then(|| (origin, path.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_remote_is_the_same_page_without_its_token() {
        for remote in [
            "git@git.example.com:acme/shop.git",
            "ssh://git@git.example.com:2222/acme/shop",
            "https://ci:TOKEN@git.example.com/acme/shop.git/",
        ] {
            assert_eq!(web_address(remote), Some(("https://git.example.com".into(), "acme/shop".into())), "{remote}");
        }
        assert_eq!((web_address("/srv/shop.git"), web_address("file:///srv/shop.git")), (None, None));
    }
}
