//! Cron text as PingSource reads it.

use croner::{
    Cron,
    parser::{CronParser, Seconds, Year},
};
use funcboard_api::{Error, Result, UnixTime};
use jiff::{Timestamp, tz::TimeZone};

pub struct Schedule {
    cron: Cron,
    zone: TimeZone,
}

impl Schedule {
    pub fn parse(cron: &str, timezone: Option<&str>) -> Result<Self> {
        let refuse = |why: &str| {
            let next_step = "Write minute, hour, day, month and weekday, as in 0 9 * * MON-FRI.";
            Error::invalid(format!("{cron:?} is not a schedule: {}.", why.trim_end_matches('.')), next_step).at("cron")
        };
        let prefixed =
            cron.trim().trim_start_matches("CRON_").strip_prefix("TZ=").and_then(|rest| rest.split_once(' '));
        let (timezone, pattern) = prefixed.map_or((timezone, cron.trim()), |(zone, rest)| (Some(zone), rest.trim()));
        let zone = timezone.map_or(Ok(TimeZone::UTC), TimeZone::get).map_err(|_| {
            Error::invalid(
                format!("There is no time zone {:?}.", timezone.unwrap_or_default()),
                "Use a name such as Europe/Lisbon.",
            )
            .at("timezone")
        })?;
        // jiff ignores a name's case, and Knative does not.
        if let Some((typed, name)) = timezone.zip(zone.iana_name()).filter(|(typed, name)| typed != name) {
            return Err(Error::invalid(format!("There is no time zone {typed:?}."), format!("Write it as {name}."))
                .at("timezone"));
        }
        let pattern = match pattern {
            "@midnight" => "@daily".to_owned(),
            _ if pattern.starts_with('@') => pattern.to_owned(),
            _ => in_go_grammar(pattern).map_err(refuse)?.replace('?', "*"),
        };
        let parser =
            CronParser::builder().seconds(Seconds::Optional).year(Year::Disallowed).sloppy_ranges(true).build();
        Ok(Self { cron: parser.parse(&pattern).map_err(|error| refuse(&error.to_string()))?, zone })
    }

    pub fn in_words(&self) -> String {
        self.cron.describe().trim_end_matches('.').replace("At every ", "Every ")
    }

    pub fn zone_name(&self) -> &str {
        self.zone.iana_name().unwrap_or("UTC")
    }

    pub fn runs_after(&self, time: UnixTime) -> impl Iterator<Item = UnixTime> {
        let start = Timestamp::from_second(time).ok().map(|time| time.to_zoned_datetime(self.zone.clone()));
        start.into_iter().flat_map(|start| self.cron.iter_after(start)).map(|run| run.timestamp().as_second())
    }
}

/// croner takes more than the Go library behind PingSource does.
fn in_go_grammar(pattern: &str) -> Result<&str, &'static str> {
    let fields: Vec<_> = pattern.split_whitespace().collect();
    if !(5..=6).contains(&fields.len()) {
        return Err("it needs five fields, or six with the seconds first");
    }
    let is_plain = |word: &str| {
        matches!(word, "*" | "?")
            || word.parse::<u8>().is_ok()
            || (word.len() == 3 && word.chars().all(|character| character.is_ascii_alphabetic()))
    };
    if !fields.iter().flat_map(|field| field.split([',', '-', '/'])).all(is_plain) {
        return Err("Knative takes only numbers, names, lists, ranges and steps");
    }
    let weekdays =
        fields[fields.len() - 1].split(',').flat_map(|part| part.split('/').take(1)).flat_map(|range| range.split('-'));
    if weekdays.into_iter().any(|day| day == "7") { Err("Knative counts Sunday as 0, not 7") } else { Ok(pattern) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_what_ping_source_takes() {
        for cron in [
            "*/1 * * * *",
            "5/10 * * * *",
            "0 9 ? * MON-FRI",
            "*/2 * * * * *",
            "@hourly",
            "@midnight",
            "CRON_TZ=Asia/Tokyo 0 9 * * *",
        ] {
            assert!(Schedule::parse(cron, None).is_ok(), "{cron}");
        }
        for cron in
            ["", "* * * *", "0 0 L * *", "0 0 * * 7", "0 0 * * 1#2", "61 * * * *", "@every 5m", "rate(1 minute)"]
        {
            assert!(Schedule::parse(cron, None).is_err(), "{cron}");
        }
    }

    #[test]
    fn an_interval_reads_as_one() {
        assert_eq!(Schedule::parse("*/10 * * * * *", None).unwrap().in_words(), "Every 10 seconds");
    }

    #[test]
    fn runs_follow_the_zone_across_a_change_of_clocks() {
        let saturday = "2026-03-28T00:00:00Z".parse::<Timestamp>().unwrap().as_second();
        let schedule = Schedule::parse("0 9 * * *", Some("Europe/Lisbon")).unwrap();
        let hours: Vec<_> = schedule.runs_after(saturday).take(2).map(|run| (run - saturday) / 3_600).collect();
        assert_eq!(hours, [9, 24 + 8]);
        assert_eq!(Schedule::parse("0 9 * * *", Some("Mars/Olympus")).err().unwrap().fields[0].field, "timezone");
        assert_eq!(
            Schedule::parse("@daily", Some("europe/lisbon")).err().unwrap().next_step,
            "Write it as Europe/Lisbon."
        );
        assert!(
            ["UTC", "Etc/UTC", "GMT", "Asia/Calcutta"].iter().all(|zone| Schedule::parse("@daily", Some(zone)).is_ok())
        );
    }
}
