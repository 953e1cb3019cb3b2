//! The times of `--since` and `--until`.

use std::str::FromStr;

use jiff::civil::{Date, DateTime, Time};
use jiff::{Span, Timestamp, ToSpan, Zoned};

#[derive(Clone, Copy, Debug)]
pub(super) enum TimeArgument {
    Exact(Timestamp),
    Local(DateTime),
    Day(Date),
    /// A time of day, on a day that the other arguments decide.
    OfDay(Time),
    DaysAgo(i8, Time),
    Ago(Span),
}

impl FromStr for TimeArgument {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_lowercase();
        let of_day = |text: &str| ["%H:%M", "%H:%M:%S"].iter().find_map(|format| Time::strptime(format, text).ok());
        let on_named_day = [("today", 0), ("yesterday", 1)].into_iter().find_map(|(word, days)| {
            let rest = text.strip_prefix(word)?.trim();
            Some(Self::DaysAgo(days, if rest.is_empty() { Time::midnight() } else { of_day(rest)? }))
        });
        let with_short_hour = || {
            let (date, time) = text.split_once(' ')?;
            Some(date.parse::<Date>().ok()?.to_datetime(of_day(time.trim())?))
        };
        let parsed = on_named_day
            .or((text == "now").then(|| Self::Ago(Span::new())))
            .or(of_day(&text).map(Self::OfDay))
            .or(text.parse().ok().map(Self::Exact))
            .or(Date::strptime("%F", &text).ok().map(Self::Day))
            .or(text.parse().ok().or_else(with_short_hour).map(Self::Local))
            // A duration may be written as 25:00:00 too, but here that is a mistyped time of day.
            .or(text.parse().ok().filter(|_| !text.contains(':')).map(|span: Span| Self::Ago(span.abs())));
        parsed
            .ok_or("it must be a time such as 03:00, \"yesterday 23:30\" or \"2026-03-07 03:00\", or an age such as 2h")
    }
}

impl TimeArgument {
    /// A time of day is the last such time up to `now`.
    fn resolve(self, now: &Zoned) -> Result<Zoned, jiff::Error> {
        match self {
            Self::Exact(time) => Ok(time.to_zoned(now.time_zone().clone())),
            Self::Local(time) => time.to_zoned(now.time_zone().clone()),
            Self::Day(date) => date.to_zoned(now.time_zone().clone()),
            Self::OfDay(time) => Self::DaysAgo((time > now.time()).into(), time).resolve(now),
            Self::DaysAgo(days, time) => {
                Self::Local(now.date().checked_sub(days.days())?.to_datetime(time)).resolve(now)
            }
            Self::Ago(span) => now.checked_sub(span),
        }
    }
}

/// Returns the first and the last instant. A time of day in `until` is the first such time from `since` on, and a
/// date includes its whole day.
pub(super) fn resolve(
    since: Option<TimeArgument>,
    until: Option<TimeArgument>,
    now: &Zoned,
) -> Result<[Option<Timestamp>; 2], String> {
    let out_of_range = |cause| format!("the time is out of range: {cause}");
    let since = since.map(|since| since.resolve(now)).transpose().map_err(out_of_range)?;
    let until = until.map(|until| match (until, &since) {
        (TimeArgument::OfDay(time), Some(since)) => {
            TimeArgument::DaysAgo(-i8::from(time < since.time()), time).resolve(since)
        }
        (TimeArgument::Day(date), _) => TimeArgument::Local(date.to_datetime(Time::MAX)).resolve(now),
        _ => until.resolve(now),
    });
    let until = until.transpose().map_err(out_of_range)?;
    if let Some((since, until)) = since.as_ref().zip(until.as_ref()).filter(|(since, until)| since > until) {
        let [since, until] = [since, until].map(|time| time.strftime("%F %T"));
        return Err(format!("--since {since} is after --until {until}; an example is --since 3h --until 2h"));
    }
    // Times are printed in whole seconds, so `until` includes all of its second.
    let end_of_second = |time: Zoned| Timestamp::new(time.timestamp().as_second(), 999_999_999).ok();
    Ok([since.map(|time| time.timestamp()), until.and_then(end_of_second)])
}

#[cfg(test)]
mod tests {
    use jiff::tz::{TimeZone, offset};

    use super::*;

    /// The period as of 7 March, 03:05, in a zone that is an hour ahead of UTC.
    fn period(since: &str, until: &str) -> Result<String, String> {
        let now = jiff::civil::date(2026, 3, 7).at(3, 5, 0, 0).to_zoned(TimeZone::fixed(offset(1))).unwrap();
        let parse = |text: &str| (!text.is_empty()).then(|| text.parse()).transpose();
        let times = resolve(parse(since)?, parse(until)?, &now)?.into_iter().flatten();
        Ok(Vec::from_iter(times.map(|it| it.to_zoned(now.time_zone().clone()).strftime("%d %T").to_string()))
            .join(" to "))
    }

    #[test]
    fn times_are_read_as_people_type_them() {
        for (since, until, meant) in [
            ("02:50", "03:10", "07 02:50:00 to 07 03:10:00"),
            ("23:30", "0:10:05", "06 23:30:00 to 07 00:10:05"),
            ("", "04:00", "06 04:00:00"),
            ("Yesterday 3:00", "today", "06 03:00:00 to 07 00:00:00"),
            ("2026-03-01", "2026-03-02 14:30", "01 00:00:00 to 02 14:30:00"),
            ("2026-03-01T10:00Z", " 2026-03-01T12:00:01+01:00 ", "01 11:00:00 to 01 12:00:01"),
            ("3 days ago", "-1h30m", "04 03:05:00 to 07 01:35:00"),
            ("2026-03-01 3:00", "2026-03-01", "01 03:00:00 to 01 23:59:59"),
            ("90m", "now", "07 01:35:00 to 07 03:05:00"),
        ] {
            assert_eq!(period(since, until).unwrap(), meant);
        }
    }

    #[test]
    fn a_bad_time_gets_its_cause_and_an_example() {
        for text in ["3", "25:00", "25:00:00", "03/07/2026", "2026-02-30", "yesterday noon", "\0"] {
            assert!(period(text, "").unwrap_err().contains("such as 03:00"), "{text}");
        }
        assert!(period("1h", "2h").unwrap_err().contains("02:05:00 is after --until 2026-03-07 01:05:00"));
        assert!(period("19000 years", "").unwrap_err().contains("out of range"));
    }
}
