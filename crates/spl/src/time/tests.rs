use super::*;

fn new_york() -> TimeZone {
    TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap()
}

fn at(iso: &str) -> i64 {
    iso.parse::<Timestamp>().unwrap().as_microsecond()
}

/// A Sunday, on which the clocks went forward.
const NOW: &str = "2024-03-10T15:04:05.123456-04:00";

#[test]
fn modifiers_resolve_in_the_zone() {
    for (text, expected) in [
        ("now", NOW),
        ("-24h", "2024-03-09T14:04:05.123456-05:00"),
        ("-d", "2024-03-09T15:04:05.123456-05:00"),
        ("-1d@d-2h", "2024-03-08T22:00-05:00"),
        ("+90m@h", "2024-03-10T16:00-04:00"),
        ("@w", "2024-03-10T00:00-05:00"),
        ("@w7", "2024-03-10T00:00-05:00"),
        ("@w1", "2024-03-04T00:00-05:00"),
        ("-1mon@mon", "2024-02-01T00:00-05:00"),
        ("+1q@q", "2024-04-01T00:00-04:00"),
        ("@y", "2024-01-01T00:00-05:00"),
        ("@s-5ms", "2024-03-10T15:04:04.995-04:00"),
        ("1700000000.5", "2023-11-14T22:13:20.5Z"),
        ("2024-05-01T12:00:00.000-07:00", "2024-05-01T19:00Z"),
        ("2024-05-01T12:00:00", "2024-05-01T16:00Z"),
        ("05/01/2024:12:00:00", "2024-05-01T16:00Z"),
    ] {
        assert_eq!(parse_time(text, at(NOW), &new_york()), Ok(at(expected)), "{text}");
    }
    for (text, message) in [
        ("rt-5m", "real-time"),
        ("-5x", "unit"),
        ("soon", "not a time"),
        ("-", "not a time"),
        ("-99999y", "outside"),
    ] {
        let error = parse_time(text, 0, &TimeZone::UTC).unwrap_err();
        assert!(error.to_string().contains(message), "{text}: {error}");
    }
}

#[test]
fn spans_give_a_bin_and_the_next() {
    for (text, floor, next) in [
        ("100ms", "2024-03-10T19:04:05.1Z", "2024-03-10T19:04:05.2Z"),
        ("5m", "2024-03-10T19:00Z", "2024-03-10T19:05Z"),
        ("24h", "2024-03-10T00:00Z", "2024-03-11T00:00Z"),
        ("1d", "2024-03-10T00:00-05:00", "2024-03-11T00:00-04:00"),
        ("1w@w1", "2024-03-04T00:00-05:00", "2024-03-11T00:00-04:00"),
        ("1mon", "2024-03-01T00:00-05:00", "2024-04-01T00:00-04:00"),
    ] {
        let span = TimeSpan::parse(text).unwrap();
        assert_eq!(span.floor(at(NOW), &new_york()), Some(at(floor)), "{text}");
        assert_eq!(span.next(at(NOW), &new_york()), Some(at(next)), "{text}");
    }
    for text in ["", "0s", "-1h", "1.5d", "1x", "1h@d", "99999999999999999h"] {
        assert!(TimeSpan::parse(text).is_err(), "{text}");
    }
}

#[test]
fn formats_write_splunks_codes() {
    for (format, expected) in [
        ("%F %T.%3N %Q %f %N", "2024-03-10 15:04:05.123 123 123456 123456000"),
        ("%z %:z %::z %:::z %Ez %Z", "-0400 -04:00 -04:00:00 -04 -240 EDT"),
        ("%+", "Sun Mar 10 15:04:05 EDT 2024"),
        ("%A %B %-m %l %I%p %y %j %U %W %V %%", "Sunday March 3  3 03PM 24 070 10 10 10 %"),
        ("%s%3N", "1710097445123"),
    ] {
        let mut out = Vec::new();
        TimeFormat::new(format).unwrap().write(at(NOW), &new_york(), &mut out).unwrap();
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
    assert_eq!(TimeFormat::new("%i"), Err(TimeError::FormatCode("%i".into())));
}

#[test]
fn formats_read_times() {
    for (format, text, expected) in [
        ("%d/%b/%Y:%T %z", "01/may/2024:12:00:00 +0530", Some("2024-05-01T06:30Z")),
        ("%FT%T.%3N%Z", "2024-05-01T12:00:00.1234567Z", Some("2024-05-01T12:00:00.123456Z")),
        ("%b %e %T", "May  1 12:00:00 host", Some("2024-05-01T16:00Z")),
        ("%D %I:%M %p %Z", "5/1/99 12:30 AM PST", Some("1999-05-01T08:30Z")),
        ("%s%3N", "1700000000500", Some("2023-11-14T22:13:20.5Z")),
        ("%Y%j", "2024060", Some("2024-02-29T05:00Z")),
        ("%Y %U %w", "2024 10 1", Some("2024-03-11T04:00Z")),
        ("%R", "09:00", Some("2024-03-10T13:00Z")),
        ("%F", "2023-02-29", None),
        ("%F %Z", "2024-01-01 XYZ", None),
        ("%F", "soon", None),
    ] {
        let parsed = TimeFormat::new(format).unwrap().parse_prefix(text.as_bytes());
        assert_eq!(
            parsed.and_then(|(time, _)| time.resolve(at(NOW), &new_york())),
            expected.map(at),
            "{text}"
        );
    }
}
