//! The options of a drop-down list.

/// Each is a value and its label.
pub type Choices = Vec<(String, String)>;

pub fn named(names: impl IntoIterator<Item = impl ToString>) -> Choices {
    names.into_iter().map(|name| (name.to_string(), name.to_string())).collect()
}

/// What is chosen stays among them, even if it has gone.
pub fn keeping(names: impl IntoIterator<Item = String>, chosen: &str) -> Choices {
    let mut names: Vec<_> = names.into_iter().collect();
    if !chosen.is_empty() && !names.iter().any(|name| name == chosen) {
        names.push(chosen.to_owned());
    }
    named(names)
}

/// With a first option whose value is empty.
pub fn or_none(label: &str, others: impl IntoIterator<Item = (String, String)>) -> Choices {
    std::iter::once((String::new(), label.to_owned())).chain(others).collect()
}

/// `None` for that first option.
pub fn given(value: String) -> Option<String> {
    Some(value).filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_that_has_gone_is_kept_once() {
        for (chosen, expected) in [("", &["a"][..]), ("a", &["a"]), ("gone", &["a", "gone"])] {
            assert_eq!(keeping(["a".to_owned()], chosen), named(expected));
        }
    }
}
