//! What the scan is asked for.

use skidway_spl::SearchExpr;

use super::harness::{NOW, Rows, engine, options, run};
use crate::output::{Format, TimeStyle, writer};
use crate::{Batch, Cancel, Order, ScanRequest, SearchOptions, TimeRange};

fn request(spl: &str, options: SearchOptions) -> ScanRequest {
    let source = Rows::new(Batch::default(), 0);
    run(&engine(1), spl, options, &source).unwrap();
    source.request.into_inner().unwrap()
}

fn fields(request: &ScanRequest) -> String {
    let fields = &request.fields;
    let patterns = fields.patterns().iter().map(|pattern| pattern.as_str());
    let indexed = (fields.wants_indexed() && !fields.is_all()).then_some("+indexed");
    fields.names().chain(patterns).chain(indexed).collect::<Vec<_>>().join(" ")
}

#[test]
fn only_needed_fields_are_read() {
    let cases = [
        ("error", "_indextime _raw _time host index source sourcetype +indexed"),
        ("a=1 | where b>2 | fields - _raw source*", "_indextime _time a b host index +indexed"),
        ("a=1 | stats count", ""),
        ("a=1 | stats avg(x) latest(y) by k", "_time k x y"),
        ("* | stats avg(cpu_*) by k", "k cpu_*"),
        ("* | timechart count by host", "_time host"),
        ("* | eval a=b+c, d=e | stats sum(a)", "b c"),
        ("* | eval a=a+1 | table a", "a"),
        (r#"* | rex "(?<status>\d+) (?<size>\d+)" | stats count by status"#, "_raw status"),
        ("* | rename a as b | top b", "a"),
        ("* | rename x.* as * | top b", "b x.b"),
        ("* | fields a b", "_indextime _raw _time a b"),
        ("* | fields a b | stats count by b", "b"),
        ("* | table a* b", "b a*"),
        ("* | table *", "_indextime _raw _time host index source sourcetype *"),
        ("* | table * | dedup a | stats count", "a"),
        ("* | bin n as b | sort c | table b", "c n"),
    ];
    for (spl, expected) in cases {
        assert_eq!(fields(&request(spl, options())), expected, "{spl}");
    }
}

#[test]
fn raw_output_reads_only_raw() {
    let source = Rows::new(Batch::default(), 0);
    let mut raw = writer(Format::Raw, TimeStyle::Iso, options().zone, Vec::new());
    let search = engine(1).prepare("a=1 | where b>1", options()).unwrap();
    search.run(&source, &Cancel::default(), &mut *raw).unwrap();
    assert_eq!(fields(&source.request.into_inner().unwrap()), "_raw b");
}

#[test]
fn order_and_limit_are_asked_for_only_when_they_matter() {
    use Order::{Any, NewestFirst};
    let cases = [
        ("*", NewestFirst, None),
        ("* | eval a=1 | head 20 | table a | head 5", NewestFirst, Some(5)),
        ("* | where a=1 | head 5", NewestFirst, None),
        ("* | sort a | head 5", NewestFirst, None),
        ("* | head 5 | stats count", NewestFirst, Some(5)),
        ("* | stats latest_time(a) by b | head 5", Any, None),
        ("* | stats latest(a) by b", NewestFirst, None),
        ("* | sort a | timechart count", Any, None),
        ("* | stats first(a)", NewestFirst, None),
        ("* | dedup a | top b", NewestFirst, None),
        ("a | search b | head 1", NewestFirst, Some(1)),
    ];
    for (spl, order, limit) in cases {
        let request = request(spl, options());
        assert_eq!((request.order, request.limit), (order, limit), "{spl}");
    }
}

#[test]
fn a_following_search_joins_the_scan() {
    let SearchExpr::And(terms) = request("a b | search c OR d | search e=1", options()).filter
    else {
        panic!("not a conjunction");
    };
    assert_eq!(terms.len(), 4);
}

#[test]
fn modifiers_beat_the_requests_range() {
    let at = |seconds: i64| Some(seconds * 1_000_000);
    let time = TimeRange { earliest: at(100), latest: at(200) };
    let cases = [
        ("*", at(100), at(200)),
        ("earliest=50", at(50), Some(NOW)),
        ("latest=900", at(100), at(900)),
        ("earliest=0 latest=150", None, at(150)),
        ("earliest=0 latest=0", None, None),
        ("minutesago=60", Some(NOW - 3_600_000_000), Some(NOW)),
        ("startdaysago=1 endhoursago=1", Some(NOW - 86_400_000_000), Some(NOW - 3_600_000_000)),
        ("earliest=-1h latest=now", Some(NOW - 3_600_000_000), Some(NOW)),
        ("earliest=10 earliest=20 latest=40 latest=30", at(20), at(30)),
        ("(earliest=10 latest=20) OR (earliest=300 latest=400)", at(10), at(400)),
        ("(earliest=150 latest=160) OR a", at(100), Some(NOW)),
    ];
    for (spl, earliest, latest) in cases {
        let request = request(spl, SearchOptions { time, ..options() });
        assert_eq!(request.time, TimeRange { earliest, latest }, "{spl}");
    }
    let index_time = request("_index_earliest=5", options()).index_time;
    assert_eq!(index_time, TimeRange { earliest: at(5), latest: None });
}
