//! What a team's gateway says to a signed-in user whom it keeps out.

use funcboard_api::Account;

/// A heading, and what to do. `base` is the page's base path, and `is_at_root` says that it is in no project.
pub fn explanation(account: &Account, base: &str, is_at_root: bool) -> (&'static str, &'static str) {
    let has_role = has_role_in(account, base);
    match account.problem {
        Some(_) if has_role => ("This page is paused", "It comes back by itself."),
        Some(_) => ("Your access cannot be checked", "Nothing is shown until it can. The page tries again by itself."),
        None if has_role => ("Serverless", "Reconnecting…"),
        None if !is_at_root => {
            ("You have no access to this project", "Check the address, or ask its maintainer for the Reporter role.")
        }
        None if account.projects.is_empty() => {
            ("You have no projects here", "Ask a project's maintainer for the Reporter role.")
        }
        None => ("Choose a project", ""),
    }
}

pub fn has_role_in(account: &Account, base: &str) -> bool {
    account.projects.iter().any(|membership| membership.base_path == base)
}

/// The base path of the user's project, if there is certainly only one.
pub fn sole_project(account: &Account) -> Option<&str> {
    match account.projects.as_slice() {
        [only] if account.problem.is_none() => Some(&only.base_path),
        _ => None,
    }
}
