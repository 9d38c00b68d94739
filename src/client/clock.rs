//! The time, and times in the user's zone.

use std::time::Duration;

use funcboard_api::UnixTime;
use js_sys::Date;
use leptos::prelude::*;

use crate::reactive::Lasting;

/// Ticks once a second.
#[derive(Clone, Copy)]
pub struct Clock(Lasting<ReadSignal<UnixTime>>);

impl Clock {
    pub fn start() -> Self {
        let (time, set_time) = signal(now());
        set_interval(move || set_time.set(now()), Duration::from_secs(1));
        Self(Lasting(time))
    }
}

pub fn use_clock() -> Lasting<ReadSignal<UnixTime>> {
    expect_context::<Clock>().0
}

pub fn now() -> UnixTime {
    (Date::now() / 1_000.0) as UnixTime
}

fn date(time: UnixTime) -> Date {
    Date::new(&(time as f64 * 1_000.0).into())
}

/// Seconds east of UTC.
pub fn zone_offset(time: UnixTime) -> i64 {
    -60 * date(time).get_timezone_offset() as i64
}

pub fn hour_and_minute(time: UnixTime) -> String {
    let date = date(time);
    format!("{:02}:{:02}", date.get_hours(), date.get_minutes())
}

pub fn time_of_day(time: UnixTime) -> String {
    format!("{}:{:02}", hour_and_minute(time), time.rem_euclid(60))
}

/// Such as `Dec 25`.
pub fn day(time: UnixTime) -> String {
    const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
    let date = date(time);
    format!("{} {:02}", MONTHS[date.get_month() as usize % 12], date.get_date())
}

/// Such as `Dec 25, 09:00:00 UTC+1`, for a time that is shown beside one in another zone.
pub fn zoned(time: UnixTime) -> String {
    format!("{} {}", day_and_time(time), crate::model::format::zone(zone_offset(time)))
}

pub fn day_and_time(time: UnixTime) -> String {
    format!("{}, {}", day(time), time_of_day(time))
}
