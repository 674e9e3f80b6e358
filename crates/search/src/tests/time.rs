//! Time bins.

use jiff::tz::TimeZone;

use super::harness::{Rows, check, check_with, engine, options, parse_rows, run};
use crate::{SearchOptions, TimeRange};

const EVENTS: &str = "_time=185 h=a n=6; _time=180 h=b n=30; _time=179.999999 h=c n=1; _time=61 n=2; _time=60 h=a n=4";

fn between(earliest: i64, latest: i64) -> SearchOptions {
    let time = TimeRange { earliest: Some(earliest * 1_000_000), latest: Some(latest * 1_000_000) };
    SearchOptions { time, ..options() }
}

#[test]
fn timechart_makes_a_row_for_each_bin() {
    check(
        EVENTS,
        &[
            (
                "* | timechart span=1m count",
                "_time=60 count=2; _time=120 count=1; _time=180 count=2",
            ),
            (
                "* | timechart count avg(n) as a span=50s",
                "_time=50 count=2 a=3; _time=100 count=0; _time=150 count=3 a=12.333333333333334",
            ),
            ("* | timechart span=50s cont=f dc(h) as d", "_time=50 d=1; _time=150 d=3"),
            (
                "* | timechart span=2m per_minute(n) as m per_second(n) as s",
                "_time=0 m=3 s=0.05; _time=120 m=18.5 s=0.30833333333333335",
            ),
            ("* | timechart bins=3 first(n) as f", "_time=60 f=2; _time=120 f=1; _time=180 f=6"),
            (
                "* | timechart count | stats count min(_time) as a max(_time) as z",
                "count=26 a=60 z=185",
            ),
            ("* | timechart minspan=10m count", "_time=0 count=5"),
        ],
    );
    check("", &[("* | timechart count", ""), ("* | timechart count by h", "")]);
}

#[test]
fn timechart_splits_into_series() {
    check(
        EVENTS,
        &[
            (
                "* | timechart span=3m count by h",
                "_time=0 a=1 b=0 c=1 NULL=1; _time=180 a=1 b=1 c=0 NULL=0",
            ),
            ("* | timechart span=1h sum(n) by h limit=1", "_time=0 b=30 NULL=2 OTHER=11"),
            (
                "* | timechart span=1h limit=bottom1 avg(n) by h usenull=f",
                "_time=0 c=1 OTHER=13.333333333333334",
            ),
            (
                "* | timechart span=1h limit=2 useother=f nullstr=none max(n) by h",
                "_time=0 a=6 b=30 none=2",
            ),
            (
                "* | timechart span=1h limit=1 usenull=f otherstr=z sum(n) as s max(n) by h",
                "_time=0 s: a=10 s: z=31 max(n): a=6 max(n): z=30",
            ),
            ("* | timechart span=1h count by nothing", "_time=0 NULL=5"),
            ("* | timechart span=1h usenull=f count by nothing", ""),
        ],
    );
    check(
        "_time=1 h=_x; _time=1 h=NULL; _time=1; _time=1 h=p h=q",
        &[("* | timechart limit=0 count by h", "_time=1 NULL=2 VALUE_x=1 p=1 q=1")],
    );
}

#[test]
fn timechart_computes_with_aggregates() {
    check(
        EVENTS,
        &[
            (
                "* | timechart span=3m min(n) as l eval(round(sum(n)/(count), 1)) as e max(n) as m",
                "_time=0 l=1 e=2.3 m=4; _time=180 l=6 e=18.0 m=30",
            ),
            (
                "* | timechart span=1h limit=1 eval(-avg(n)) by h usenull=f useother=f",
                "_time=0 c=-1",
            ),
            ("* | timechart span=1h eval(max(dc(h), 9))", "_time=0 eval(max(dc(h), 9))=9"),
            ("* | timechart span=3m count | eval r=count*180/_span | table r", "r=3; r=2"),
        ],
    );
}

#[test]
fn timechart_chooses_series_with_where() {
    let chart =
        |clause| format!("* | timechart span=1m sum(n) by h usenull=f where {clause} | tail 1");
    let cases = [
        (chart("max in top1"), "_time=180 b=30 OTHER=6"),
        (chart("sum notin top1"), "_time=180 a=6 OTHER=30"),
        (chart("count>1"), "_time=180 a=6 OTHER=30"),
        (chart("min > 4"), "_time=180 b=30 OTHER=6"),
        (chart("avg < 6 useother=f"), "_time=180 a=6"),
        (chart("avg(n) in bottom2"), "_time=180 a=6 OTHER=30"),
    ];
    check(EVENTS, &cases.each_ref().map(|(spl, rows)| (spl.as_str(), *rows)));
}

#[test]
fn aligntime_moves_the_edges() {
    check_with(
        &between(50, 200),
        EVENTS,
        &[
            (
                "* | timechart span=100s aligntime=earliest count",
                "_time=50 count=2; _time=150 count=3",
            ),
            ("* | timechart span=3m aligntime=latest count", "_time=20 count=5"),
            (
                "* | bin _time span=1m aligntime=61",
                "_time=181; _time=121; _time=121; _time=61; _time=1",
            ),
        ],
    );
}

#[test]
fn timechart_covers_the_search_range() {
    let counts = |spl| format!("{spl} | stats list(count) as c min(_time) as from");
    let cases = [
        (counts("* | timechart span=1m count"), "c=0 c=2 c=1 c=2 c=0 from=0"),
        (counts("* | timechart span=1m partial=f count"), "c=2 c=1 c=2 c=0 from=60"),
        (counts("* | timechart span=1m fixedrange=f count"), "c=2 c=1 c=2 from=60"),
        (counts("earliest=60 latest=241 | timechart span=1m count"), "c=2 c=1 c=2 c=0 from=60"),
        ("* | timechart count | stats count".to_owned(), "count=54"),
    ];
    let cases: Vec<_> = cases.iter().map(|(spl, rows)| (spl.as_str(), *rows)).collect();
    check_with(&between(30, 300), EVENTS, &cases);
    check_with(
        &between(60, 180),
        "",
        &[("* | timechart span=1m count", "_time=60 count=0; _time=120 count=0")],
    );
}

#[test]
fn days_follow_the_zone() {
    // Clocks went back on 5 November 2023, which made a day of 25 hours.
    let zone = TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap();
    check_with(
        &SearchOptions { zone, ..options() },
        "_time=1699246800 n=1; _time=1699246799 n=25; _time=1699156800 n=25",
        &[(
            "* | timechart span=1d per_hour(n) as h | eval h=round(h)",
            "_time=1699156800 h=2; _time=1699246800 h=0",
        )],
    );
    // Midnight is at 18:15 UTC, and a batch may be binned before the span is known to be a day.
    let zone = TimeZone::posix("<+0545>-5:45").unwrap();
    check_with(
        &SearchOptions { zone, ..options() },
        "_time=929700; _time=200000; _time=152100; _time=152099; _time=66000",
        &[(
            "* | timechart cont=f count",
            "_time=65700 count=2; _time=152100 count=2; _time=929700 count=1",
        )],
    );
}

#[test]
fn bin_times() {
    check(
        EVENTS,
        &[
            (
                "* | bin _time span=1m | stats count by _time",
                "_time=120 count=1; _time=180 count=2; _time=60 count=2",
            ),
            ("* | bin _time span=500ms as t | table t", "t=185; t=180; t=179.5; t=61; t=60"),
            ("* | bin _time", "_time=185; _time=180; _time=175; _time=60; _time=60"),
            ("* | bin span=10s n | stats values(n) as n", "n=0 n=30"),
        ],
    );
}

#[test]
fn sparklines() {
    check(
        EVENTS,
        &[
            ("* | stats sparkline(count, 1m) as s", "s=##__SPARKLINE__## s=2 s=1 s=2"),
            (
                "* | stats sparkline(sum(n),1m) as s count by h | head 1",
                "h=a s=##__SPARKLINE__## s=4 s=0 s=6 count=2",
            ),
            (
                "* | stats sparkline count | eval n=mvcount(sparkline) | table n count",
                "n=27 count=5",
            ),
        ],
    );
}

#[test]
fn timechart_tells_of_rows_without_time_and_of_too_many_bins() {
    let (engine, source) = (engine(1), Rows::new(parse_rows("_time=5; a=1; _time=9000000"), 0));
    let (_, summary) = run(&engine, "* | timechart count", options(), &source).unwrap();
    assert_eq!(summary.warnings, ["timechart left out rows that have no time in _time"]);
    let error = run(&engine, "* | timechart span=1s count", options(), &source).unwrap_err();
    assert!(error.to_string().contains("more than 1000000 bins"), "{error}");
}
