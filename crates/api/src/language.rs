//! The languages of pasted code.

use serde::{Deserialize, Serialize};

/// Code can be pasted in one of these languages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Language {
    #[default]
    Node,
    Python,
    Go,
}

impl Language {
    pub const ALL: [Self; 3] = [Self::Node, Self::Python, Self::Go];

    /// The name under which pasted code is run and exported.
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Node => "index.js",
            Self::Python => "function.py",
            Self::Go => "function.go",
        }
    }
}
