//! Checking an environment, and installing Knative in it.

use serde::{Deserialize, Serialize};

/// One thing that the doctor, or a plan, has looked at.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SetupCheck {
    pub name: String,
    pub outcome: CheckOutcome,
    pub finding: String,
    /// Empty where there is nothing to do.
    pub fix: String,
    /// Configuration that the fix refers to, or empty.
    pub snippet: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum CheckOutcome {
    Ok,
    /// Functions work, but something that Funcboard offers does not.
    Warning,
    Failed,
    /// It could not be told, and the finding says why.
    Unknown,
}

impl CheckOutcome {
    pub fn word(self) -> &'static str {
        match self {
            Self::Ok => "OK",
            Self::Warning => "Warning",
            Self::Failed => "Failed",
            Self::Unknown => "Unknown",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DoctorReport {
    pub environment: String,
    pub checks: Vec<SetupCheck>,
}

/// What to install. Where the release comes from is not the caller's to say.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct InstallRequest {
    pub eventing: bool,
    /// Without one, the domain stays as it is.
    pub domain: Option<String>,
    /// That of the plan which the user saw. If it would now do something else, nothing is applied.
    pub fingerprint: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct InstallPlan {
    pub checks: Vec<SetupCheck>,
    pub steps: Vec<String>,
    /// How many objects would be created or updated.
    pub changes: usize,
    pub fingerprint: String,
}

impl InstallPlan {
    pub fn obstacle(&self) -> Option<&SetupCheck> {
        self.checks.iter().find(|check| check.outcome == CheckOutcome::Failed)
    }
}

/// What the cluster holds now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct InstallProgress {
    pub serving: InstalledPart,
    pub eventing: InstalledPart,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct InstalledPart {
    pub state: InstallState,
    pub version: Option<String>,
    pub workloads: Vec<InstalledWorkload>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum InstallState {
    #[default]
    Absent,
    /// Some objects are missing: an installation is under way, or has failed.
    Incomplete,
    Starting,
    Ready,
    /// Something other than Funcboard installed it.
    Foreign,
    /// The cluster takes no CustomResourceDefinitions, so it has what it has.
    BuiltIn,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct InstalledWorkload {
    /// `NAMESPACE/NAME`
    pub name: String,
    /// Why it is not ready, if it is not.
    pub waiting: Option<String>,
}
