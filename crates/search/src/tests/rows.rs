//! The commands that work row by row, or choose among rows.

use super::harness::check;

const ROWS: &str = "_time=4 a=1 b=x; _time=3 a=10 b=y; _time=2 b=x; _time=1 a=9 b=X";

#[test]
fn head_and_tail() {
    check(
        ROWS,
        &[
            ("* | head 2", "_time=4; _time=3"),
            ("* | head limit=1 | table a", "a=1"),
            ("* | head | stats count", "count=4"),
            ("* | head 0", ""),
            ("* | head 3 | head 5 | stats sum(a)", "sum(a)=11"),
            ("* | where a>1 | head 1 | table a", "a=10"),
            ("* | tail 3", "_time=1; _time=2; _time=3"),
            ("* | tail | head 1", "_time=1"),
            ("* | head 2 | tail 1", "_time=3"),
        ],
    );
}

#[test]
fn table_fields_and_rename() {
    check(
        "_time=2 _raw=r a.x=1 a.y=2 b=3; _time=1 a.y=4 x=5",
        &[
            ("* | table b, a.y b", "b=3 a.y=2; a.y=4"),
            ("* | table x a.*", "a.x=1 a.y=2; x=5 a.y=4"),
            ("* | table *", "_raw=r _time=2 a.x=1 a.y=2 b=3; _time=1 a.y=4 x=5"),
            ("* | fields b", "b=3 _time=2 _raw=r; _time=1"),
            ("* | fields + a.y | fields - _*", "a.y=2; a.y=4"),
            ("* | fields - a.* _raw | table *", "_time=2 b=3; _time=1 x=5"),
            ("* | fields b | stats count(x)", "count(x)=0"),
            ("* | rename b as \"the b\", a.y AS y | table \"the b\" y b", "the b=3 y=2; y=4"),
            ("* | rename b as x | table x", "x=3; "),
            ("* | rename b as c c as d | table d", "d=3; "),
            ("* | rename a.* as * | table x y", "x=1 y=2; x=5 y=4"),
            ("* | rename *.* as *_* | stats sum(a_y)", "sum(a_y)=6"),
            ("* | stats sum(b) | rename sum(b) as total", "total=3"),
        ],
    );
}

#[test]
fn sort() {
    check(
        ROWS,
        &[
            ("* | sort a | table _time", "_time=4; _time=1; _time=3; _time=2"),
            ("* | sort -a | table _time", "_time=3; _time=1; _time=4; _time=2"),
            ("* | sort a desc | table _time", "_time=3; _time=1; _time=4; _time=2"),
            ("* | sort str(a) | table a", "a=1; a=10; a=9; "),
            ("* | sort b | table _time", "_time=1; _time=4; _time=2; _time=3"),
            ("* | sort -b _time | table _time", "_time=3; _time=2; _time=4; _time=1"),
            ("* | sort - b _time | table _time", "_time=3; _time=4; _time=2; _time=1"),
            ("* | sort 2 -num(a) | table a", "a=10; a=9"),
            ("* | sort limit=2 b | stats sum(_time) as t", "t=5"),
            ("* | sort 0 +_time | head 1", "_time=1"),
            ("* | stats avg(a) by b | sort -avg(a) | table b", "b=y; b=X; b=x"),
        ],
    );
    check(
        "v=b; v=10.0.0.10; v=2; v=10.0.0.9; v=-3",
        &[
            ("* | sort v", "v=-3; v=2; v=10.0.0.9; v=10.0.0.10; v=b"),
            ("* | sort 2 -ip(v)", "v=10.0.0.10; v=10.0.0.9"),
        ],
    );
}

#[test]
fn sort_goes_by_the_number_that_starts_a_text() {
    check(
        "v=100-150; v=x1; v=50-100; v=-50-0; v=50; v=9.5ms; v=50%",
        &[
            ("* | sort v", "v=-50-0; v=9.5ms; v=50; v=50%; v=50-100; v=100-150; v=x1"),
            ("* | sort 2 -num(v)", "v=100-150; v=50-100"),
        ],
    );
}

#[test]
fn head_with_a_condition() {
    check(
        ROWS,
        &[
            ("* | head (a<5) | table _time", "_time=4"),
            ("* | head (a<50) | table _time", "_time=4; _time=3"),
            ("* | head (a<50) null=t | stats count", "count=4"),
            ("* | head keeplast=t (a<5) | table _time", "_time=4; _time=3"),
            ("* | head limit=1 (a<50) keeplast=t | table _time", "_time=4"),
            ("| makeresults count=30 | head (true()) | stats count", "count=30"),
        ],
    );
}

#[test]
fn searchmatch_follows_the_rules_of_search() {
    check(
        "_raw=Disk~ERROR s=500; _raw=errors s=503; _raw=fine s=200",
        &[
            (r#"* | where searchmatch("error") | table s"#, "s=500"),
            (r#"* | eval k=if(searchmatch("s=5* NOT disk"), 1, 0) | table k"#, "k=0; k=1; k=0"),
            (r#"* | stats count(eval(searchmatch("fine") OR searchmatch("s>500"))) as n"#, "n=2"),
        ],
    );
}

#[test]
fn options_take_field_names_in_single_quotes() {
    check(
        "a.b=x1 j=[7]",
        &[
            (r#"* | rex field='a.b' "(?<n>\d)" | table n"#, "n=1"),
            ("* | spath input='j' output='o.p' path={0} | table o.p", "o.p=7"),
        ],
    );
}

#[test]
fn sort_keeps_more_than_splunks_ten_thousand() {
    check("", &[("| makeresults count=20000 | sort _time | stats count", "count=20000")]);
}

#[test]
fn dedup() {
    check(
        "n=1 k=a j=1; n=2 k=a j=2; n=3; n=4 k=b j=1; n=5 k=a j=1; n=6 k=A; n=7 k=a k=b",
        &[
            ("* | dedup k | table n", "n=1; n=4; n=6; n=7"),
            ("* | dedup k, j | table n", "n=1; n=2; n=4"),
            ("* | dedup 2 j | table n", "n=1; n=2; n=4"),
            ("* | dedup j keepempty=true | table n", "n=1; n=2; n=3; n=6; n=7"),
            ("* | dedup consecutive=t k | table n", "n=1; n=4; n=5; n=6; n=7"),
            ("* | dedup j keepevents=t | table n j", "n=1 j=1; n=2 j=2; n=3; n=4; n=5; n=6; n=7"),
            ("* | dedup j sortby -n | table n", "n=5; n=2"),
            ("* | dedup j | head 2 | stats sum(n)", "sum(n)=3"),
        ],
    );
}

#[test]
fn eval_and_where() {
    check(
        ROWS,
        &[
            ("* | eval c=a*2, d=c+1 | table c d", "c=2 d=3; c=20 d=21; ; c=18 d=19"),
            ("* | eval a=if(a>5, a, b) | table a", "a=x; a=10; a=x; a=9"),
            ("* | eval b=null() | stats count(b)", "count(b)=0"),
            ("* | eval u=upper(b) | stats count by u", "u=X count=3; u=Y count=1"),
            ("* | eval m=split(\"p,q\", \",\") | stats count by m", "m=p count=4; m=q count=4"),
            ("* | eval n_{b}=a | stats sum(n_x) as x sum(n_y) as y", "x=1 y=10"),
            ("* | eval {b}=a | head 2 | table x y", "x=1; y=10"),
            ("* | where a>1 AND b!=\"y\" | table a", "a=9"),
            ("* | where isnull(a) | table _time", "_time=2"),
            ("* | where b=\"x\" | stats count", "count=2"),
            (
                "| makeresults count=2 | eval t=now()-_time",
                "_time=1700000000 t=0; _time=1700000000 t=0",
            ),
        ],
    );
    check(
        "",
        &[(
            "| makeresults count=500 | eval r=random() | stats dc(r) as n | where n>400 | stats count",
            "count=1",
        )],
    );
}

#[test]
fn search_later_in_the_pipeline() {
    check(
        ROWS,
        &[
            ("* | eval c=a+1 | search c>2 b=x | table a", "a=9"),
            ("* | stats count by b | search count=2 OR b=y", "b=x count=2; b=y count=1"),
            ("* | head 3 | search NOT a=1* | table _time", "_time=2"),
        ],
    );
    check("index=a n=1; index=b n=2", &[("* | search index=b | table n", "n=2")]);
}

#[test]
fn rex() {
    check(
        "_raw=GET~/a~200 code=old; _raw=POST~/b/c~503; _raw=none code=kept",
        &[
            (
                r#"* | rex "(?<verb>[A-Z]+) \S+ (?<code>\d+)" | table verb code"#,
                "verb=GET code=200; verb=POST code=503; code=kept",
            ),
            (
                r#"* | rex "(?<code>\d+)$" | stats count by code"#,
                "code=200 count=1; code=503 count=1; code=kept count=1",
            ),
            (r#"* | rex max_match=0 "/(?<part>\w)" | table part"#, "part=a; part=b part=c; "),
            (r#"* | rex "(?<c>\w)" max_match=2 | head 1 | table c"#, "c=G c=E"),
            (r#"* | rex field=code "^(?<code>.)(?<z>z)?" | table code z"#, "code=o; ; code=k"),
            (
                r#"* | rex offset_field=at "(?<v>GET) (?<p>\S+)" | head 1 | table at"#,
                "at=v=0-2&p=4-5",
            ),
            (
                r#"* | rex mode=sed "s/\d/#/g" | table _raw"#,
                "_raw=GET~/a~###; _raw=POST~/b/c~###; _raw=none",
            ),
            (r#"* | rex field=code mode=sed "y/ok/OK/" | table code"#, "code=Old; ; code=Kept"),
        ],
    );
    check(
        "v=a1 v=b2; v=a1; v=a1; v=a1; v=a1; v=c",
        &[(r#"* | rex field=v "(?<n>\d)" | stats count by n"#, "n=1 count=5; n=2 count=1")],
    );
}

#[test]
fn spath() {
    check(
        r#"_raw={"a":{"b":1},"l":[{"k":"x\u0021"},{"k":"y"}],"_raw":0} m={"z":true}; _raw=plain a.b=old"#,
        &[
            ("* | spath | table a.b l{}.k", "a.b=1 l{}.k=x! l{}.k=y; a.b=old"),
            ("* | spath | stats count(l*) min(eval(len(_raw))) as n", "count(l{}.k)=2 n=5"),
            ("* | spath l{1}.k | table l{1}.k", "l{1}.k=y; "),
            ("* | spath output=o path=a | table o", r#"o={"b":1}; "#),
            ("* | spath input=m | fields - _raw m", "z=true; "),
        ],
    );
}

#[test]
fn bin_numbers() {
    check(
        "v=0.3; v=25; v=-1; v=x; v=10 v=980; w=1",
        &[
            ("* | bin span=10 v | table v", "v=0-10; v=20-30; v=-10-0; v=x; v=10-20 v=980-990; "),
            ("* | bucket v span=0.1 as b | head 1 | table v b", "v=0.3 b=0.3-0.4"),
            ("* | bin v | head 1 | table v", "v=0-10"),
            ("* | bin bins=20 v | head 1 | table v", "v=0-100"),
            ("* | bin w | stats values(w) as w", "w=1-2"),
            ("* | bin w end=5000 | stats values(w) as w", "w=0-100"),
            ("* | bin w minspan=5 | stats values(w) as w", "w=0-10"),
        ],
    );
}
