//! The time that charts, figures and logs cover.

use serde::{Deserialize, Serialize};

use crate::{Error, Result, UnixTime};

/// A range is a length of time that ends now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Range {
    #[serde(rename = "5m")]
    FiveMinutes,
    #[serde(rename = "15m")]
    FifteenMinutes,
    #[serde(rename = "30m")]
    HalfHour,
    #[default]
    #[serde(rename = "1h")]
    Hour,
    #[serde(rename = "6h")]
    SixHours,
    #[serde(rename = "24h")]
    Day,
    #[serde(rename = "7d")]
    Week,
}

impl Range {
    pub const ALL: [Self; 7] = [
        Self::FiveMinutes,
        Self::FifteenMinutes,
        Self::HalfHour,
        Self::Hour,
        Self::SixHours,
        Self::Day,
        Self::Week,
    ];

    /// Returns the code, the label and the length in seconds.
    fn facts(self) -> (&'static str, &'static str, i64) {
        match self {
            Self::FiveMinutes => ("5m", "5 min", 300),
            Self::FifteenMinutes => ("15m", "15 min", 900),
            Self::HalfHour => ("30m", "30 min", 1_800),
            Self::Hour => ("1h", "1 h", 3_600),
            Self::SixHours => ("6h", "6 h", 21_600),
            Self::Day => ("24h", "24 h", 86_400),
            Self::Week => ("7d", "7 d", 604_800),
        }
    }

    /// Returns the range as it is written in an address.
    pub fn code(self) -> &'static str {
        self.facts().0
    }

    pub fn from_code(code: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|range| range.code() == code)
    }

    pub fn label(self) -> &'static str {
        self.facts().1
    }

    pub fn seconds(self) -> i64 {
        self.facts().2
    }

    /// Sparklines cover half an hour, unless charts open on less.
    pub fn for_sparklines(self) -> Self {
        if self.seconds() < Self::HalfHour.seconds() { self } else { Self::HalfHour }
    }
}

/// A window holds the times after `from`, up to and including `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Window {
    pub from: UnixTime,
    pub to: UnixTime,
}

impl Window {
    /// The last second of the year 2200, which keeps every sum and product of times from
    /// overflowing.
    const LATEST: UnixTime = 7_289_654_399;

    /// A window is at most as long as the longest range, and may lie anywhere in the past.
    pub fn new(from: UnixTime, to: UnixTime) -> Result<Self> {
        if from < 0 || to > Self::LATEST {
            return Err(Error::invalid(
                "The window lies outside the years 1970 to 2200.",
                "Check its dates.",
            ));
        }
        if from >= to {
            return Err(Error::invalid(
                "The window ends before it begins.",
                "Choose an end that is after the start.",
            ));
        }
        if to - from > Range::Week.seconds() {
            return Err(Error::invalid(
                "The window is longer than 7 days.",
                "Choose a shorter one.",
            ));
        }
        Ok(Self { from, to })
    }
}

/// A span is either a range that ends now, or a fixed window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Span {
    Last(Range),
    Between(Window),
}

impl From<Range> for Span {
    fn from(range: Range) -> Self {
        Self::Last(range)
    }
}

impl Span {
    /// Reads the parameters `range`, `from` and `to`. A window wins over a range.
    pub fn of_parameters(
        range: Range,
        from: Option<UnixTime>,
        to: Option<UnixTime>,
    ) -> Result<Self> {
        match (from, to) {
            (None, None) => Ok(Self::Last(range)),
            (Some(from), Some(to)) => Window::new(from, to).map(Self::Between),
            _ => Err(Error::invalid(
                "A window needs both from and to.",
                "Give each in seconds since 1970.",
            )),
        }
    }

    /// Writes the span as the query of an address.
    pub fn parameters(self) -> String {
        match self {
            Self::Last(range) => format!("range={}", range.code()),
            Self::Between(Window { from, to }) => format!("from={from}&to={to}"),
        }
    }

    pub fn window(self, now: UnixTime) -> Window {
        match self {
            Self::Last(range) => Window { from: now - range.seconds(), to: now },
            Self::Between(window) => window,
        }
    }

    /// The shortest range that is at least as long.
    pub fn range(self) -> Range {
        match self {
            Self::Last(range) => range,
            Self::Between(Window { from, to }) => Range::ALL
                .into_iter()
                .find(|range| range.seconds() >= to - from)
                .unwrap_or(Range::Week),
        }
    }

    /// Returns the end of a phrase such as "12 in 1 h" or "12 in this window".
    pub fn label(self) -> &'static str {
        match self {
            Self::Last(range) => range.label(),
            Self::Between(_) => "this window",
        }
    }

    /// Returns the end of a sentence such as "No requests in the last 1 h".
    pub fn phrase(self) -> String {
        match self {
            Self::Last(range) => format!("in the last {}", range.label()),
            Self::Between(_) => "in this window".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_that_cannot_be_charted_is_refused_with_its_cause() {
        for (from, to, cause) in [
            (Some(10), None, "needs both"),
            (Some(10), Some(10), "ends before"),
            (Some(0), Some(604_801), "longer than 7 days"),
            (Some(i64::MIN), Some(i64::MAX), "outside the years"),
        ] {
            let message = Span::of_parameters(Range::Hour, from, to).unwrap_err().message;
            assert!(message.contains(cause), "{message}");
        }
    }
}
