use std::path::Path;

use jiff::Timestamp;
use skidway_conf::Conf;
use skidway_corpus::Corpus;
use skidway_event::wire::Reader;

use super::*;

const NOW: &str = "2027-03-20T12:00:00Z";

fn micros(text: &str) -> i64 {
    text.parse::<Timestamp>().unwrap().as_microsecond()
}

fn compile(settings: &str) -> Result<Timestamper, ConfError> {
    let props = format!("TZ = UTC\n[t]\n{settings}");
    Timestamper::new(&Conf::from_texts(Path::new(""), &[("props", &props)]).stanza("props", "t"))
}

struct Stream {
    timestamper: Timestamper,
    state: TimeState,
    arrival: Arrival<'static>,
}

impl Stream {
    fn new(settings: &str) -> Self {
        Self::at(NOW, settings)
    }

    fn at(now: &str, settings: &str) -> Self {
        let arrival =
            Arrival { now: micros(now), file_time: None, source: b"test", may_be_old: false };
        Self { timestamper: compile(settings).unwrap(), state: TimeState::default(), arrival }
    }

    fn timed(&mut self, text: impl AsRef<[u8]>) -> Timed {
        let scratch = &mut RegexScratch::default();
        self.timestamper.time_of(text.as_ref(), &mut self.state, &self.arrival, scratch)
    }

    fn time(&mut self, text: &str) -> String {
        Timestamp::from_microsecond(self.timed(text).time).unwrap().to_string()
    }

    fn outcome(&mut self, text: &str) -> (i64, How, Option<Problem>) {
        let timed = self.timed(text);
        (timed.time, timed.how, timed.problem)
    }

    fn starts_event(&self, line: &str) -> bool {
        self.timestamper.starts_with_time(line.as_bytes(), &mut RegexScratch::default())
    }
}

/// Each text is of 2 January 2027, at the time of day beside it in UTC.
#[rustfmt::skip]
const RECOGNISED: &[(&str, &str)] = &[
    ("2027-01-02T13:04:05Z a", "13:04:05"),
    ("2027-01-02t13:04:05.123456789z", "13:04:05.123456"),
    ("2027-01-02T13:04:05,5+01:00", "12:04:05.5"),
    ("2027-01-02T13:04:05-0330 a", "16:34:05"),
    ("2027-01-02 13:04:05.1+02", "11:04:05.1"),
    ("2027-01-02 13:04:05.120 +0545 +0545 m=+1", "07:19:05.12"),
    ("2027-01-02 13:04:05 EST [1] LOG", "18:04:05"),
    ("2027-01-02 13:04:05 GMT+2", "11:04:05"),
    ("2027-01-02 13:04:05 -12 degrees", "13:04:05"),
    ("2027-01-02 13:04:05 RESET by peer", "13:04:05"),
    ("2027-01-02 13:04:05 EST-DB1 up", "13:04:05"),
    ("2027-01-02T13:04Z", "13:04:00"),
    ("2027-01-02_13:04:60", "13:04:59"),
    ("2027-01-02 13:04:05,267 INFO [main]", "13:04:05.267"),
    ("[2027-01-02T13:04:05,267][INFO ]", "13:04:05.267"),
    ("2027-01-02 13:04:05, Info  CBS", "13:04:05"),
    ("2027-01-02,13:04:05,200,GET", "13:04:05"),
    ("1,2027/01/02 13:04:05,001801000,TRAFFIC", "13:04:05"),
    ("\"2027-01-02\",\"13:04:05\",\"a\"", "13:04:05"),
    ("2027-01-02\t13:04:05\tFRA", "13:04:05"),
    ("date=2027-01-02 time=13:04:05 devname=fw", "13:04:05"),
    ("2027/01/02 13:04:05 [error] 7#7: *1 open()", "13:04:05"),
    ("2027.01.02 13:04:05.000123 [ 1 ] {}", "13:04:05.000123"),
    ("a.log.2026-12-30_10:00:00 2027-01-02 13:04:05 b", "13:04:05"),
    ("10.0.0.1 - - [02/Jan/2027:13:04:05 -0700] \"GET /\"", "20:04:05"),
    ("2001:db8::12:30:45 - - [02/Jan/2027:13:04:05 +0000]", "13:04:05"),
    ("10.0.0.1:443 [02/Jan/2027:13:04:05.250] front", "13:04:05.25"),
    ("Jan  2 13:04:05 web sshd[1]: at Wed Dec 30 14:44:35 2026", "13:04:05"),
    ("<34>Jan 02 13:04:05 am-web1 su:", "13:04:05"),
    ("<34>Jan 2 01:04:05 pm-web1 su:", "01:04:05"),
    ("Jan  2 13:04:05 2026-12-30T10:00:00Z", "13:04:05"),
    ("<165>1 2027-01-02T13:04:05.003Z host", "13:04:05.003"),
    ("<189>12: *Jan  2 13:04:05.123 CET: %SYS-5", "12:04:05.123"),
    ("Jan 02 2027 13:04:05: %ASA-6", "13:04:05"),
    ("2027 Jan  2 13:04:05 nexus", "13:04:05"),
    ("Sat, 2 Jan 2027 13:04:05 +0100", "12:04:05"),
    ("[Sat Jan 02 13:04:05.123456 2027] [core:error]", "13:04:05.123456"),
    ("Sat Jan  2 13:04:05 PST 2027.", "21:04:05"),
    ("Date:   Sat Jan 2 13:04:05 2027 +0100", "12:04:05"),
    ("Jan 2, 2027 1:04:05 PM org.apache.Catalina", "13:04:05"),
    ("January 2, 2027 at 1:04:05\u{202f}PM", "13:04:05"),
    ("2027-01-02\u{a0}13:04:05\u{a0}+0100", "12:04:05"),
    ("1/2/2027,\u{202f}1:04:05\u{a0}PM", "13:04:05"),
    ("2\u{a0}Jan\u{a0}2027\u{a0}13:04:05", "13:04:05"),
    ("Jan\u{a0}2,\u{a0}2027, 1:04:05\u{202f}PM", "13:04:05"),
    ("[2027-01-02][13:04:05] a", "13:04:05"),
    ("2027-01-02 Sat 13:04:05.5 +0100 a", "12:04:05.5"),
    ("2027-01-02 port 00:11:22:33:44:55", "00:00:00"),
    ("13:04:05 2027-01-02 a", "13:04:05"),
    ("1:04:05 PM,01/02/2027,a", "13:04:05"),
    ("02-Jan-2027 13:04:05.123 INFO", "13:04:05.123"),
    ("02-JAN-27 13:04:05", "13:04:05"),
    ("1:M 02 Jan 2027 13:04:05.123 * Ready", "13:04:05.123"),
    ("[4018] 2 Jan 13:04:05.119 * Ready", "13:04:05.119"),
    ("01/02/2027 01:04:05 PM\nLogName=Security", "13:04:05"),
    ("1/2/2027 12:04 am", "00:04:00"),
    ("1/2/27, 12:04:05 PM", "12:04:05"),
    ("01-02-2027 13:04:05.123 -0500 INFO", "18:04:05.123"),
    ("02.01.2027 13:04:05", "13:04:05"),
    ("27/01/02 13:04:05 INFO storage", "13:04:05"),
    ("01-02 13:04:05.281  2227 V Bar", "13:04:05.281"),
    ("[01.02 13:04:05] chrome.exe", "13:04:05"),
    ("I0102 13:04:05.123456       1 main.go:12] a", "13:04:05.123456"),
    ("E20270102 13:04:05.5 7 a.cc:1]", "13:04:05.5"),
    ("20270102-13:4:5:66|Step", "13:04:05.066"),
    ("270102 13:04:05 [Note]", "13:04:05"),
    ("20270102T130405Z", "13:04:05"),
    ("20270102T130405.25+0100 a", "12:04:05.25"),
    ("20270102130405 a", "13:04:05"),
    ("20270102130405123,a", "13:04:05.123"),
    ("270102 130405 9117 INFO", "13:04:05"),
    ("2027-01-02-13.04.05.948917 a", "13:04:05.948917"),
    ("2027-01-02,alice,3", "00:00:00"),
    ("1/2/2027;alice", "00:00:00"),
    ("1798895045.123    42 10.0.0.1 TCP_MISS/200", "13:04:05.123"),
    ("[1798895045] SERVICE ALERT", "13:04:05"),
    ("- 1798895045 2026.12.30 node", "13:04:05"),
    ("1798895045123,a", "13:04:05.123"),
    ("1798895045123.5 a", "13:04:05.1235"),
    ("1798895045123456 a", "13:04:05.123456"),
    ("1798895045123456789", "13:04:05.123456"),
    ("type=SYSCALL msg=audit(1798895045.243:24287): arch", "13:04:05.243"),
    (r#"{"level":"info","ts":1798895045.5,"msg":"a"}"#, "13:04:05.5"),
    (r#"{"id":1700000000, "@timestamp" : "1798895045123"}"#, "13:04:05.123"),
    ("id=1700000000 event_time=1798895045", "13:04:05"),
    (r#"{"took":"00:00:05","time":"2027-01-02T13:04:05Z"}"#, "13:04:05"),
];

const WITHOUT_TIME: &[&str] = &[
    "",
    "\tat com.example.Main.run(Main.java:12)",
    "  File \"/app/main.py\", line 12, in <module>",
    "Caused by: java.net.ConnectException: 10.0.0.1:80",
    "order 1798895045 shipped",
    "bytes=1798895045 runtime=1798895045",
    r#"{"id":1798895045,"ts":17988950451}"#,
    "5551234567 called",
    "1798895045abc",
    "00:11:22:33:44:55 is up",
    "elapsed 00:00:05",
    "John 3:16",
    "version 1.2.3 12:30:45",
    "score 10-12 12:30:45",
    "2027-13-02 13:04:05",
    "2027-01-02T25:04:05Z",
    "Marker 2 13:04:05",
    "123456 654321",
];

#[test]
fn common_forms_are_recognised() {
    for (text, expected) in RECOGNISED {
        let mut stream = Stream::new("");
        assert_eq!(stream.time(text), format!("2027-01-02T{expected}Z"), "{text}");
        assert!(stream.starts_event(text), "{text}");
    }
}

#[test]
fn stray_numbers_are_not_times() {
    for text in WITHOUT_TIME {
        let mut stream = Stream::new("");
        assert_eq!(
            stream.outcome(text),
            (micros(NOW), How::Fallback(Fallback::Now), None),
            "{text}"
        );
        assert!(!stream.starts_event(text), "{text}");
    }
}

#[test]
fn the_outcome_says_what_was_read_and_where() {
    let text = "10.0.0.1 - - [02/Jan/2027:13:04:05 -0700] a";
    let timed = Stream::new(r"TIME_PREFIX = \[").timed(text);
    assert_eq!(&text[timed.span], "02/Jan/2027:13:04:05 -0700");
    assert_eq!(timed.how.to_string(), "access log date");
}

#[test]
fn settings_choose_and_place_the_time() {
    #[rustfmt::skip]
    let cases = [
        ("TZ = America/New_York", "2027-01-02 13:04:05", "18:04:05"),
        ("TZ = America/New_York", "2027-01-02 13:04:05Z", "13:04:05"),
        ("TZ = America/New_York", "2027-01-02 13:04:05 UTC", "13:04:05"),
        ("TZ = America/New_York", "1798895045 a", "13:04:05"),
        ("TIME_FORMAT = %d/%m/%Y %I:%M:%S %p", "02/01/2027\u{a0}1:04:05\u{202f}PM", "13:04:05"),
        ("TIME_FORMAT = %d-%m-%Y %H:%M:%S.%l %z", "02-01-2027 13:04:05.123 +0100", "12:04:05.123"),
        ("TZ = JST", "2027-01-02 13:04:05", "04:04:05"),
        ("TZ = +05:30", "2027-01-02 13:04:05", "07:34:05"),
        ("TZ = AAA3", "2027-01-02 13:04:05", "16:04:05"),
        ("TZ = Asia/Shanghai", "2027-01-02 13:04:05 CST", "05:04:05"),
        ("", "2027-01-02 13:04:05 CST", "19:04:05"),
        ("TZ_ALIAS = EST=GMT+10:00, XY = Europe/Paris", "2027-01-02 13:04:05 EST", "03:04:05"),
        ("TZ_ALIAS = EST=GMT+10:00, XY = Europe/Paris", "2027-01-02 13:04:05 XY", "12:04:05"),
        ("TZ_ALIAS = EST=AEST\nTIME_FORMAT = %+", "Sat Jan  2 13:04:05 EST 2027", "03:04:05"),
        ("TIME_PREFIX = end=", "start=2027-01-01 10:00:00 end=2027-01-02 13:04:05", "13:04:05"),
        ("TIME_PREFIX = ^(\\S+ ){2}", "7 node 1798895045 a", "13:04:05"),
        ("MAX_TIMESTAMP_LOOKAHEAD = 19", "2027-01-02 13:04:05 -0500", "13:04:05"),
        ("TIME_FORMAT = %d/%m/%Y %H.%M.%S", "02/01/2027 13.04.05", "13:04:05"),
        ("TIME_FORMAT = %d/%m/%Y %H.%M.%S", "WARN [02/01/2027 13.04.05]", "13:04:05"),
        ("TIME_FORMAT = %FT%T.%6N%:z", "2027-01-02T13:04:05.123456+01:00", "12:04:05.123456"),
        ("TIME_FORMAT = %F %T %z %Z", "2027-01-02 13:04:05 +0100 CET", "12:04:05"),
        ("TIME_FORMAT = %T %Z %F", "13:04:05 UTC 2027-01-02", "13:04:05"),
        ("TIME_FORMAT = %F %T %Ez\nTZ = JST", "2027-01-02 13:04:05 +60", "12:04:05"),
        ("TIME_FORMAT = %b %d %I:%M %p\nTZ = CET", "Jan 2 1:04 PM", "12:04:00"),
        ("TIME_FORMAT = %s%3N\nTIME_PREFIX = \"at\":\nTZ = JST", "{\"at\": 1798895045123}", "13:04:05.123"),
        ("TIME_FORMAT = %Y年%m月%d日 %T\nMAX_TIMESTAMP_LOOKAHEAD = 20", "2027年01月02日 13:04:05", "13:04:05"),
    ];
    for (settings, text, expected) in cases {
        let mut stream = Stream::new(settings);
        let (time, _, problem) = stream.outcome(text);
        let expected = micros(&format!("2027-01-02T{expected}Z"));
        assert_eq!((time, problem), (expected, None), "{settings}: {text}");
        assert!(stream.starts_event(text), "{settings}: {text}");
    }
}

#[test]
fn the_default_lookahead_never_cuts_a_time_short() {
    let after = |spaces| format!("a{}2027-01-02T13:04:05.5+01:00", " ".repeat(spaces));
    assert_eq!(Stream::new("").time(&after(110)), "2027-01-02T12:04:05.5Z");
    assert_eq!(Stream::new("").time(&after(130)), NOW);
    let mut unlimited = Stream::new("MAX_TIMESTAMP_LOOKAHEAD = -1");
    assert_eq!(unlimited.time(&after(9000)), "2027-01-02T12:04:05.5Z");
}

#[test]
fn bad_times_are_reported_and_take_the_previous_one() {
    let good = "at 2027-01-02 13:04:05";
    for (settings, text, problem) in [
        ("", "no time", Problem::Missing),
        ("", "2027-02-30 10:00:00", Problem::NoSuchDay),
        ("", "1970-01-01 00:00:01", Problem::TooOld),
        ("", "2027-03-22 12:00:01", Problem::TooNew),
        ("MAX_DAYS_AGO = 90", "2026-12-01 00:00:00", Problem::TooOld),
        ("TIME_PREFIX = ^at", "2027-01-03 10:00:00", Problem::NoPrefix),
        ("TIME_PREFIX = at|(x+x+)+y", &format!("{}!y", "x".repeat(60)), Problem::PrefixFailed),
        ("TIME_FORMAT = %F %T", "no time", Problem::FormatMismatch),
    ] {
        let mut stream = Stream::new(settings);
        let previous = stream.timed(good).time;
        let expected = (previous, How::Fallback(Fallback::PreviousEvent), Some(problem));
        assert_eq!(stream.outcome(text), expected, "{settings}: {text}");
    }
    assert_eq!(
        Stream::new("MAX_DAYS_HENCE = 30").time("2027-04-01 00:00:00"),
        "2027-04-01T00:00:00Z"
    );
}

#[test]
fn text_that_may_be_old_is_refused_only_by_a_limit_that_is_set() {
    let time = |settings, text| {
        let mut stream = Stream::new(settings);
        stream.arrival.may_be_old = true;
        stream.time(text)
    };
    assert_eq!(time("", "2005-06-03 15:42:50"), "2005-06-03T15:42:50Z");
    assert_eq!(time("", "27/01/02 13:04:05"), "2027-01-02T13:04:05Z");
    assert_eq!(time("MAX_DAYS_AGO = 2000", "2005-06-03 15:42:50"), NOW);
}

#[test]
fn a_wrong_format_is_reported_and_recognition_takes_over() {
    let mut stream = Stream::new("TIME_FORMAT = %d/%m/%Y");
    let expected =
        (micros("2027-01-02T13:04:05Z"), How::Text(Form::Iso), Some(Problem::FormatMismatch));
    assert_eq!(stream.outcome("2027-01-02 13:04:05"), expected);
    assert!(!stream.starts_event("2027-01-02 13:04:05"));
}

#[test]
fn a_jump_is_reported_only_in_an_unusual_form() {
    let mut stream = Stream::new("");
    let mut problem = |text| stream.timed(text).problem;
    assert_eq!(problem("2027-01-02 13:00:00"), None);
    assert_eq!(problem("2027-02-02 13:00:00"), None);
    assert_eq!(problem("Feb  2 12:30:00"), None);
    assert_eq!(problem("Feb  2 11:00:00"), Some(Problem::Jump));
}

#[test]
fn missing_parts_come_from_the_previous_event_the_name_the_file_or_the_clock() {
    let file_time = micros("2027-02-10T01:00:00Z");
    let dated = |time, from| (micros(time), How::TimeOfDay(from), None);
    let mut stream = Stream::new("");
    assert_eq!(stream.outcome("23:00:00 a"), dated("2027-03-19T23:00:00Z", Fallback::Now));

    (stream.state, stream.arrival.file_time) = (TimeState::default(), Some(file_time));
    assert_eq!(stream.outcome("a"), (file_time, How::Fallback(Fallback::FileTime), None));
    assert_eq!(stream.outcome("[23:00:00]"), dated("2027-02-09T23:00:00Z", Fallback::FileTime));

    for source in ["/logs/2026/app-2027-01-31.log.1", "/logs/20270131/a.log", "2027/01/31/a"] {
        (stream.state, stream.arrival.source) = (TimeState::default(), source.as_bytes());
        assert_eq!(stream.outcome("23:59:59 a"), dated("2027-01-31T23:59:59Z", Fallback::FileName));
    }
    assert_eq!(
        stream.outcome("00:00:01 a"),
        dated("2027-02-01T00:00:01Z", Fallback::PreviousEvent)
    );
    assert_eq!(stream.time("23:59:58 late"), "2027-01-31T23:59:58Z");

    let mut by_clock =
        Stream::new("DETERMINE_TIMESTAMP_DATE_WITH_SYSTEM_TIME = true\nTIME_FORMAT = %Hh%M");
    by_clock.state.previous = Some(file_time);
    assert_eq!(by_clock.outcome("11h30"), dated("2027-03-20T11:30:00Z", Fallback::Now));
}

#[test]
fn datetime_config_turns_recognition_off() {
    for (mode, time, from) in
        [("CURRENT", micros(NOW), Fallback::Now), ("NONE", 5, Fallback::FileTime)]
    {
        let mut stream = Stream::new(&format!("DATETIME_CONFIG = {mode}"));
        stream.arrival.file_time = Some(5);
        assert_eq!(stream.outcome("2027-01-02 13:04:05"), (time, How::Configured(from), None));
        assert!(!stream.starts_event("2027-01-02 13:04:05"));
    }
    let props =
        "[a]\nDATETIME_CONFIG = /etc/datetime.xml\n[b]\nDATETIME_CONFIG = /etc/apps/x/my.xml";
    let warnings = warnings(&Conf::from_texts(Path::new(""), &[("props", props)]));
    assert!(
        matches!(&warnings[..], [only] if only.to_string().starts_with("props.conf:4: warning"))
    );
}

#[test]
fn a_source_keeps_the_date_order_that_it_has_shown() {
    let days = |texts: &[&str]| {
        let mut stream = Stream::new("");
        texts
            .iter()
            .map(|text| stream.time(&format!("{text} 10:00:00"))[..10].to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(days(&["01/02/2026", "03/02/2026"]), ["2026-01-02", "2026-03-02"]);
    assert_eq!(days(&["31/01/2026", "01/02/2026"]), ["2026-01-31", "2026-02-01"]);
    assert_eq!(days(&["12/03/2027", "01/02/2027"]), ["2027-03-12", "2027-02-01"]);
    // One odd date neither changes the order, nor is turned round to fit the limits.
    assert_eq!(
        days(&["01/31/2026", "13/02/2026", "03/02/2026", "12/03/2027"]),
        ["2026-01-31", "2026-02-13", "2026-03-02", "2026-03-02"]
    );
}

#[test]
fn t2_a_date_without_a_year_takes_the_nearest() {
    for settings in ["", "TIME_FORMAT = %b %d %T"] {
        for (now, text, expected) in [
            ("2027-01-01T00:00:02Z", "Dec 31 23:59:59", "2026-12-31T23:59:59Z"),
            ("2026-12-31T23:59:58Z", "Jan  1 00:00:01", "2027-01-01T00:00:01Z"),
            ("2027-01-02T00:00:00Z", "Jun 14 10:00:00", "2026-06-14T10:00:00Z"),
            ("2029-01-02T00:00:00Z", "Feb 29 10:00:00", "2028-02-29T10:00:00Z"),
        ] {
            assert_eq!(Stream::at(now, settings).time(text), expected, "{settings}: {text}");
        }
    }
    let mut archive = Stream::new("MAX_DAYS_AGO = 30");
    archive.arrival.file_time = Some(micros("2019-01-03T00:00:00Z"));
    assert_eq!(archive.time("Dec 31 23:59:59"), "2018-12-31T23:59:59Z");
    assert_eq!(archive.time("Jan  1 00:00:00"), "2019-01-01T00:00:00Z");
}

#[test]
fn t2_a_repeated_hour_runs_forwards_and_a_resend_keeps_its_times() {
    let sent = [
        ("Nov  1 00:59:00", "2026-11-01T04:59:00Z"),
        ("Nov  1 01:10:00", "2026-11-01T05:10:00Z"),
        ("Nov  1 01:59:59", "2026-11-01T05:59:59Z"),
        ("Nov  1 01:59:58", "2026-11-01T05:59:58Z"),
        ("Nov  1 01:00:01", "2026-11-01T06:00:01Z"),
        ("Nov  1 01:45:00", "2026-11-01T06:45:00Z"),
        ("Nov  1 02:00:00", "2026-11-01T07:00:00Z"),
        ("Dec 31 18:00:00", "2026-12-31T23:00:00Z"),
    ];
    for format in ["", "TIME_FORMAT = %b %d %T"] {
        let mut stream = Stream::new(&format!("TZ = America/New_York\n{format}"));
        for now in ["2026-12-31T23:00:01Z", "2027-01-01T09:00:00Z", "2027-06-01T00:00:00Z"] {
            stream.arrival.now = micros(now);
            for (text, expected) in sent {
                assert_eq!(stream.time(text), expected, "{text} at {now}");
            }
        }
    }
    let skipped = Stream::new("TZ = America/New_York").time("2027-03-14 02:30:00");
    assert_eq!(skipped, "2027-03-14T07:30:00Z");
}

#[test]
fn t1_a_clock_step_of_a_day_changes_no_time() {
    for text in ["Jan  1 00:00:05", "2027-01-01 00:00:05", "01/01/2027 00:00:05", "1798761605"] {
        let mut stream = Stream::at("2027-01-01T00:00:06Z", "");
        for step in [0, DAY, -2 * DAY, DAY] {
            stream.arrival.now += step;
            assert_eq!(stream.time(text), "2027-01-01T00:00:05Z", "{text}");
            assert_eq!(stream.timed(text).problem, None, "{text}");
        }
    }
}

#[test]
fn bad_settings_name_their_line() {
    for setting in [
        "TZ = Mars/Olympus",
        "TZ_ALIAS = EST",
        "TZ_ALIAS = EST=nowhere",
        "TIME_PREFIX = (",
        "TIME_FORMAT = %Y-%i",
        "MAX_TIMESTAMP_LOOKAHEAD = many",
        "DATETIME_CONFIG = NOW",
    ] {
        let message = compile(setting).unwrap_err().to_string();
        assert!(message.starts_with(&format!("props.conf:3: {setting}: ")), "{message}");
    }
}

#[test]
fn generated_logs_get_the_times_that_they_were_written_with() {
    for corpus in Corpus::ALL {
        let (mut generator, mut stream) =
            (corpus.generator(3), Stream::at("2026-01-02T00:00:00Z", ""));
        for _ in 0..2000 {
            let mut text = Vec::new();
            let meta = generator.next(&mut text);
            let (time, problem) = (stream.timed(&text).time, stream.timed(&text).problem);
            let text = String::from_utf8(text).unwrap();
            assert_eq!((time / 1_000_000, problem), (meta.time / 1_000_000, None), "{text}");
            assert!(!text.lines().skip(1).any(|line| stream.starts_event(line)), "{text}");
        }
    }
}

/// A stored state has no memo, so reading one back forces a fresh answer.
#[test]
fn the_memo_changes_no_result_and_damaged_text_does_no_harm() {
    const SETTINGS: [&str; 5] = [
        "TZ = Europe/Paris",
        "MAX_TIMESTAMP_LOOKAHEAD = 21",
        "TIME_FORMAT = %+",
        "TIME_FORMAT = %s",
        "TIME_PREFIX = \\d\nTIME_FORMAT = %m-%d %H:%M%z",
    ];
    const DAMAGE: &[u8] = b"00112233456789:::--..,,//  +TZ\"=\xe2";
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let settings = SETTINGS[seed as usize % SETTINGS.len()];
        let (mut steady, mut fresh) = (Stream::new(settings), Stream::new(settings));
        let mut original = "";
        for turn in 0..600 {
            if turn % 8 == 0 {
                original = RECOGNISED[random.usize(..RECOGNISED.len())].0;
            }
            let mut text = original.as_bytes().to_vec();
            for _ in 0..random.usize(..3) {
                let (at, byte) = (random.usize(..text.len()), DAMAGE[random.usize(..DAMAGE.len())]);
                match random.u8(..4) {
                    0 => text.truncate(at + 1),
                    1 => text.insert(at, byte),
                    _ => text[at] = byte,
                }
            }
            if random.u8(..10) == 0 {
                steady.arrival.now = micros(NOW) + random.i64(-400..400) * DAY;
            }
            let mut stored = Vec::new();
            steady.state.write(&mut stored);
            fresh.state = TimeState::read(&mut Reader::new(&stored)).unwrap();
            fresh.arrival = steady.arrival;
            let timed = steady.timed(&text);
            assert!(text.get(timed.span.clone()).is_some(), "seed {seed}");
            assert_eq!((timed, steady.state), (fresh.timed(&text), fresh.state), "seed {seed}");
        }
    }
}
