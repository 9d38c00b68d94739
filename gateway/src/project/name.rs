//! The project's name, where no file gives one.

use std::process::Command;

/// From the Git remote, or else the folder.
pub fn of_working_folder() -> String {
    let remote = Command::new("git").args(["config", "--get", "remote.origin.url"]).output().ok();
    let from_git = remote.and_then(|output| path_of_remote(String::from_utf8_lossy(&output.stdout).trim()));
    let from_folder = || Some(std::env::current_dir().ok()?.file_name()?.to_string_lossy().into_owned());
    from_git.or_else(from_folder).unwrap_or_else(|| "Project".into())
}

/// Only the path: a remote's address can hold a token.
fn path_of_remote(remote: &str) -> Option<String> {
    let path = match url::Url::parse(remote) {
        Ok(url) if url.scheme() == "file" => return None,
        Ok(url) => url.path().to_owned(),
        Err(_) => remote.split_once(':')?.1.to_owned(),
    };
    Some(path.trim_matches('/').trim_end_matches(".git").to_owned()).filter(|path| !path.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_remote_gives_the_path_alone() {
        for remote in [
            "https://ci:secret@gitlab.com/acme/shop.git",
            "git@gitlab.com:acme/shop.git",
            "ssh://git@host:22/acme/shop/",
        ] {
            assert_eq!(path_of_remote(remote).as_deref(), Some("acme/shop"));
        }
        assert_eq!([path_of_remote("/srv/shop.git"), path_of_remote("")], [None, None]);
    }
}
