use std::collections::BTreeMap;

use fastrand::Rng;

use super::harness::{Rows, check, engine, options, parse_rows, run, show_rows};

const REQUESTS: &str = "\
    _time=50 host=b status=200 ms=10 user=ann; \
    _time=40 host=a status=500 ms=2.5 user=bob; \
    _time=30 host=b status=200 ms=-; \
    _time=20 host=a status=404 ms=30 user=ann; \
    _time=10 status=200 ms=7 user=Cy";

#[test]
fn stats_groups_rows() {
    check(
        REQUESTS,
        &[
            ("* | stats count", "count=5"),
            ("* | stats count by host", "host=a count=2; host=b count=2"),
            (
                "* | STATS c AS n, count(user) BY host",
                "host=a n=2 count(user)=2; host=b n=2 count(user)=1",
            ),
            (
                "* | stats count by status, host",
                "status=200 host=b count=2; status=404 host=a count=1; status=500 host=a count=1",
            ),
            (
                "* | stats sum(ms) as ms by host status user",
                "host=a status=404 user=ann ms=30; host=a status=500 user=bob ms=2.5; \
                 host=b status=200 user=ann ms=10",
            ),
            ("* | stats count by ms | table ms", "ms=-; ms=10; ms=2.5; ms=30; ms=7"),
            ("* | stats count by nothing", ""),
            ("* | stats count by host | stats sum(count) dc(host)", "sum(count)=4 dc(host)=2"),
        ],
    );
    check(
        "",
        &[("* | stats count dc(a) sum(a) max(a)", "count=0 dc(a)=0"), ("* | stats count by a", "")],
    );
}

#[test]
fn each_function() {
    check(
        REQUESTS,
        &[
            ("* | stats sum(ms) avg(ms) mean(ms)", "sum(ms)=49.5 avg(ms)=12.375 mean(ms)=12.375"),
            (
                "* | stats sumsq(ms) varp(_time) var(_time)",
                "sumsq(ms)=1055.25 varp(_time)=200 var(_time)=250",
            ),
            (
                "* | stats stdevp(_time) as p stdev(status) as s by host",
                "host=a p=10 s=67.88225099390856; host=b p=10 s=0",
            ),
            ("* | stats min(ms) max(ms) range(ms)", "min(ms)=2.5 max(ms)=30 range(ms)=27.5"),
            ("* | stats min(user) max(user) range(user) avg(user)", "min(user)=Cy max(user)=bob"),
            ("* | stats dc(user) as a distinct_count(ms) as b estdc(host) as c", "a=3 b=5 c=2"),
            ("* | stats values(user) as v", "v=Cy v=ann v=bob"),
            ("* | stats list(user) as v", "v=ann v=bob v=ann v=Cy"),
            ("* | stats list(ms) as v by host", "host=a v=2.5 v=30; host=b v=10 v=-"),
            ("* | stats mode(user) as u mode(host) as h mode(nothing)", "u=ann h=a"),
            ("* | stats first(host) last(host)", "first(host)=b last(host)=a"),
            ("* | stats earliest(host) as e latest(user) as l", "e=a l=ann"),
            (
                "* | stats earliest_time(host) as e latest_time(user) as l by status",
                "status=200 e=30 l=50; status=404 e=20 l=20; status=500 e=40 l=40",
            ),
            ("* | sort ms | stats first(ms) as f latest(ms) as l", "f=2.5 l=10"),
            ("* | stats median(_time) as m median(ms) as n", "m=30 n=10"),
            (
                "* | stats p0(ms) as a perc25(ms) as b exactperc99.9(ms) as c upperperc100(ms) as d",
                "a=2.5 b=7 c=30 d=30",
            ),
            (
                "* | stats count(eval(status>=400)) as bad sum(eval(ms*2)) as twice",
                "bad=2 twice=99",
            ),
            (
                "* | stats dc(eval(if(status=200, user, null())))",
                "dc(eval(if(status=200, user, null())))=2",
            ),
        ],
    );
}

#[test]
fn wildcards_make_a_column_for_each_field() {
    check(
        "_time=2 k=x in=1 out=10; _time=1 k=x in=3; k=y out=5",
        &[
            ("* | stats sum(*) as * by k", "k=x in=4 out=10; k=y out=5"),
            ("* | stats count(*)", "count(in)=2 count(k)=3 count(out)=2"),
            ("* | stats max(*t) as most_* count as most_ou", "most_ou=3"),
            ("* | stats min(i*) as low_*, max(_t*) as *", "low_n=1 ime=2"),
        ],
    );
}

#[test]
fn multivalues_count_under_each_value() {
    check(
        "_time=3 tag=a tag=b tag=a n=1 n=2 k=x; _time=2 tag=b n=10; _time=1 n=100 k=y k=x",
        &[
            ("* | stats count sum(n) as n by tag", "tag=a count=2 n=6; tag=b count=2 n=13"),
            ("* | stats count(tag) as c dc(tag) as d max(n) as m", "c=4 d=2 m=100"),
            (
                "* | stats count by k n",
                "k=x n=1 count=1; k=x n=100 count=1; k=x n=2 count=1; k=y n=100 count=1",
            ),
            ("* | stats list(tag) as l latest(n) as n", "l=a l=b l=a l=b n=1 n=2"),
            ("* | top tag showperc=f", "tag=a count=2; tag=b count=2"),
        ],
    );
}

#[test]
fn nearby_large_numbers_keep_their_variance() {
    check(
        "t=1700000000.25; t=1700000000.5; t=1700000000.75",
        &[("* | stats var(t) stdev(t)", "var(t)=0.0625 stdev(t)=0.25")],
    );
}

#[test]
fn a_repeated_by_value_can_count_once() {
    check(
        "_time=1 k=a k=b k=a; _time=1 k=a; _time=1",
        &[
            ("* | stats allnum=f count by k dedup_splitvals=t", "k=a count=2; k=b count=1"),
            ("* | timechart dedup_splitvals=t count by k", "_time=1 a=2 b=1 NULL=1"),
        ],
    );
}

#[test]
fn events_of_one_time_keep_their_order() {
    check(
        "_time=1 a=9; _time=1 a=10; _time=1 a=x",
        &[("* | stats earliest(a) latest(a)", "earliest(a)=x latest(a)=9")],
    );
}

#[test]
fn top_and_rare() {
    check(
        REQUESTS,
        &[
            (
                "* | top user",
                "user=ann count=2 percent=50.000000; user=Cy count=1 percent=25.000000; \
                 user=bob count=1 percent=25.000000",
            ),
            ("* | top 1 status", "status=200 count=3 percent=60.000000"),
            ("* | rare limit=1 status countfield=n percentfield=p", "status=404 n=1 p=20.000000"),
            ("* | top limit=0 showcount=f showperc=f status", "status=200; status=404; status=500"),
            (
                "* | top 1 status by host useother=t otherstr=rest",
                "host=a status=404 count=1 percent=50.000000; host=a status=rest count=1 percent=50.000000; \
                 host=b status=200 count=2 percent=100.000000",
            ),
            ("* | top 1 host, status", "host=b status=200 count=2 percent=50.000000"),
            ("* | top nothing", ""),
        ],
    );
}

/// Thousands of rows, with many groups and awkward floats.
fn random_rows() -> (String, Vec<(u32, f64)>) {
    let mut random = Rng::with_seed(7);
    let rows: Vec<_> = (0..24_000)
        .map(|_| (random.u32(..1500), random.f64() * 10f64.powi(random.i32(-1..4))))
        .collect();
    let show = |(time, (key, number)): (usize, &(u32, f64))| {
        format!("_time={} k={key} j={} x={number}", 1_700_000_000 - time * 37, time % 1100)
    };
    (rows.iter().enumerate().map(show).collect::<Vec<_>>().join(";"), rows)
}

#[test]
fn results_do_not_depend_on_the_split() {
    let (text, rows) = random_rows();
    let (input, engine) = (parse_rows(&text), engine(3));
    let results = |spl: &str, seed| {
        show_rows(&run(&engine, spl, options(), &Rows::new(input.clone(), seed)).unwrap().0)
    };
    for spl in [
        "* | stats sum(x) avg(x) stdev(x) p90(x) median(x) dc(k) mode(j) sparkline(sum(x))",
        "* | stats count max(x) by k j | stats count sum(max*) values(count)",
        "* | timechart avg(x) dc(j) by k",
        "* | sort 50 -k | table k j",
    ] {
        let expected = results(spl, 0);
        assert!(expected.len() > 20, "{spl}");
        (1..4).for_each(|seed| assert_eq!(results(spl, seed), expected, "{spl}, seed {seed}"));
    }

    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    rows.iter().for_each(|(key, _)| *counts.entry(key.to_string()).or_default() += 1);
    let expected: Vec<_> =
        counts.iter().map(|(key, count)| format!("k={key} count={count}")).collect();
    assert_eq!(results("* | stats count by k", 1), expected.join("; "));

    let mut numbers: Vec<f64> = rows.iter().map(|&(_, number)| number).collect();
    numbers.sort_by(f64::total_cmp);
    let exact = numbers[numbers.len() * 9 / 10];
    let found = |spl| results(spl, 2).strip_prefix("p=").unwrap().parse::<f64>().unwrap();
    assert_eq!(found("* | stats exactperc90(x) as p"), exact);
    assert!((exact..exact * 1.005).contains(&found("* | stats perc90(x) as p")));
}
