//! The namespaces that an environment covers.

use funcboard_api::{Result, check_namespace};

/// Each pattern is a name, or a prefix that ends in `*`. An empty list covers every namespace.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Namespaces(Vec<String>);

impl Namespaces {
    pub fn new(patterns: Vec<String>) -> Result<Self> {
        for pattern in &patterns {
            let is_valid_prefix = pattern
                .strip_suffix('*')
                .is_some_and(|prefix| check_namespace(&format!("{prefix}a")).is_ok());
            if !is_valid_prefix {
                check_namespace(pattern)?;
            }
        }
        if patterns.iter().any(|pattern| pattern == "*") {
            return Ok(Self(Vec::new()));
        }
        Ok(Self(patterns))
    }

    pub fn contains(&self, namespace: &str) -> bool {
        let matches = |pattern: &String| match pattern.strip_suffix('*') {
            Some(prefix) => namespace.starts_with(prefix),
            None => pattern == namespace,
        };
        self.0.is_empty() || self.0.iter().any(matches)
    }

    pub fn patterns(&self) -> &[String] {
        &self.0
    }

    /// Whether the namespaces have to be found out, as opposed to being spelled out.
    pub fn is_open(&self) -> bool {
        self.0.is_empty() || self.0.iter().any(|pattern| pattern.ends_with('*'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_a_name_or_a_prefix() {
        let namespaces = Namespaces::new(vec!["shop".into(), "review-*".into()]).unwrap();
        assert_eq!(
            ["shop", "shop-2", "review-12", "reviews"].map(|name| namespaces.contains(name)),
            [true, false, true, false]
        );
    }

    #[test]
    fn a_lone_star_covers_every_namespace() {
        assert!(Namespaces::new(vec!["*".into()]).unwrap().contains("any"));
    }

    #[test]
    fn a_star_inside_a_pattern_is_refused() {
        assert!(Namespaces::new(vec!["a*b".into()]).is_err());
    }
}
