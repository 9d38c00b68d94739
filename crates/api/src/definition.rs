//! A function as it is defined, for the forms that change it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Language, Setting};

/// This is a function as it is defined, which is what a change starts from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Definition {
    /// A change must carry this version. It changes when anyone edits the function, and not when
    /// Knative reports on it.
    pub version: String,
    /// This is the Service as YAML, without its status and the fields that the cluster keeps for
    /// itself.
    pub yaml: String,
    pub settings: Settings,
    /// These are the targets of the spec, which need not have taken effect.
    pub traffic: Vec<TrafficTarget>,
    /// It is null unless the function's code was pasted.
    pub pasted: Option<Pasted>,
    /// These files travel in the Service, for a function that was deployed with no build.
    #[serde(default)]
    pub files: Vec<CarriedFile>,
    /// It is present where traffic is pinned to an earlier revision, whose code differs from
    /// `pasted` or `files`.
    #[serde(default)]
    pub serving: Option<ServingCode>,
    /// This holds each right that the caller lacks, with the reason.
    pub denied: BTreeMap<Right, String>,
}

/// A right is something that a caller may be allowed to do to a function. `edit` covers the Service
/// itself, with its traffic and its rollouts. `add_domain` and `add_trigger` also cover changing
/// and removing them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Right {
    Invoke,
    Edit,
    Delete,
    DeleteRevision,
    WriteSecret,
    AddDomain,
    AddTrigger,
}

impl Right {
    pub const ALL: [Self; 7] = [
        Self::Invoke,
        Self::Edit,
        Self::Delete,
        Self::DeleteRevision,
        Self::WriteSecret,
        Self::AddDomain,
        Self::AddTrigger,
    ];
}

/// These are the settings that a form can change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Each value is a text, as it would be typed. In an edit, an empty one restores the cluster's
    /// default, and one that is left out stays as it is.
    pub values: BTreeMap<Setting, String>,
    /// In an edit, this list replaces the function's variables. If it is left out, they stay as
    /// they are.
    pub variables: Option<Vec<Variable>>,
}

/// This is one environment variable, or a whole Secret or ConfigMap whose keys become variables.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Variable {
    /// For a whole Secret or ConfigMap, this is the prefix of its keys.
    pub name: String,
    pub kind: VariableKind,
    /// Depending on `kind`, this is the value itself, `OBJECT/KEY`, or `OBJECT`.
    pub value: String,
}

/// This says where a variable's value comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum VariableKind {
    /// The value is written in the Service.
    #[default]
    Value,
    /// The value comes from one key of a Secret.
    SecretKey,
    /// The value comes from one key of a ConfigMap.
    ConfigMapKey,
    /// Every key of a Secret becomes a variable.
    Secret,
    /// Every key of a ConfigMap becomes a variable.
    ConfigMap,
    /// The value comes from elsewhere, such as a field of the pod. An edit can only keep or remove
    /// it.
    Other,
}

impl VariableKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Value => "Value",
            Self::SecretKey => "Key of a Secret",
            Self::ConfigMapKey => "Key of a ConfigMap",
            Self::Secret => "Whole Secret",
            Self::ConfigMap => "Whole ConfigMap",
            Self::Other => "Other source",
        }
    }
}

/// A target gives a revision a share of the traffic, a tag, or both.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct TrafficTarget {
    /// It is null for a target that follows the latest ready revision.
    pub revision: Option<String>,
    pub percent: u32,
    /// A tag gives the target an address of its own. It is empty where there is none.
    pub tag: String,
}

/// Whether a new revision would get no traffic. With no targets at all, Knative follows the latest.
pub fn is_pinned(targets: &[TrafficTarget]) -> bool {
    !targets.is_empty()
        && !targets.iter().any(|target| target.revision.is_none() && target.percent > 0)
}

/// This is code that lives in the function's own `FUNCTION` variable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Pasted {
    pub language: Language,
    pub code: String,
    /// This is the same code, as the text of a file in a repository.
    pub file: String,
    /// This is the function's entry for `serverless.yml`.
    pub entry: String,
}

/// This is the code of the revision that has the largest share of the traffic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ServingCode {
    pub revision: String,
    /// It is null unless that revision's code was pasted.
    pub pasted: Option<String>,
    /// These files travel in that revision.
    pub files: Vec<CarriedFile>,
}

/// This is a pasted function as the files of a repository.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Export {
    /// The files were made from this revision, which is the one that serves. It is null while none
    /// does.
    pub revision: Option<String>,
    /// The code belongs at this path, from the folder of `serverless.yml`.
    pub path: String,
    pub code: String,
    /// This is a whole `serverless.yml`, which gives the function the name that it has.
    pub manifest: String,
    /// Each note names something that the files cannot hold, and says what to do about it.
    pub notes: Vec<String>,
}

/// This is a file of a function that travels in its Service.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct CarriedFile {
    /// The path starts at the function's folder.
    pub path: String,
    pub text: String,
    /// This is the file's page on the repository's default branch, where that is known.
    pub edit_url: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn traffic_is_pinned_when_no_share_follows_the_latest_revision() {
        let named =
            |percent| TrafficTarget { revision: Some("a".into()), percent, tag: String::new() };
        let latest = |percent| TrafficTarget { revision: None, ..named(percent) };
        assert!(is_pinned(&[named(100)]));
        assert!(is_pinned(&[named(100), latest(0)]));
        assert!(!is_pinned(&[named(99), latest(1)]));
        assert!(!is_pinned(&[]));
    }
}
