//! The names of a function's settings.

use serde::{Deserialize, Serialize};

/// This names one setting of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Setting {
    Description,
    Image,
    /// Its value is `cluster-local`, or empty for a public function.
    Visibility,
    /// The function keeps at least this many pods.
    MinScale,
    /// The function gets at most this many pods.
    MaxScale,
    /// One pod takes at most this many requests at a time.
    Concurrency,
    /// A request may take this many seconds.
    Timeout,
    CpuRequest,
    CpuLimit,
    MemoryRequest,
    MemoryLimit,
}

impl Setting {
    pub const ALL: [Self; 11] = [
        Self::Description,
        Self::Image,
        Self::Visibility,
        Self::MinScale,
        Self::MaxScale,
        Self::Concurrency,
        Self::Timeout,
        Self::CpuRequest,
        Self::CpuLimit,
        Self::MemoryRequest,
        Self::MemoryLimit,
    ];

    /// What Knative does without it, unless the cluster is configured otherwise.
    pub fn default_in_words(self) -> &'static str {
        match self {
            Self::Description | Self::Image | Self::Visibility => "",
            Self::MinScale => "0",
            Self::Timeout => "300",
            Self::MaxScale | Self::Concurrency | Self::CpuLimit | Self::MemoryLimit => "no limit",
            Self::CpuRequest | Self::MemoryRequest => "none",
        }
    }

    /// Also the `field` of a problem with it.
    pub fn label(self) -> &'static str {
        match self {
            Self::Description => "Description",
            Self::Image => "Image",
            Self::Visibility => "Visibility",
            Self::MinScale => "Minimum pods",
            Self::MaxScale => "Maximum pods",
            Self::Concurrency => "Requests per pod",
            Self::Timeout => "Timeout in seconds",
            Self::CpuRequest => "CPU request",
            Self::CpuLimit => "CPU limit",
            Self::MemoryRequest => "Memory request",
            Self::MemoryLimit => "Memory limit",
        }
    }
}
