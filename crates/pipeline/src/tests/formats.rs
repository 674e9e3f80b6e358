use super::*;

const CSV: &str = "INDEXED_EXTRACTIONS = csv";

#[test]
fn csv_rows_become_fields() {
    let text = "when,Full name,a.b,host\n2026-01-01 00:00:05,\"Doe, \"\"J\"\"\nJr\",5\" nail,h\n\
                ,,,\nwhen,Full name,a.b,host\n2026-01-01 00:00:06,é,,h,extra\n";
    let feed = parse_as_saved(CSV, text);
    assert_eq!(feed.raws()[0], "2026-01-01 00:00:05,\"Doe, \"\"J\"\"\nJr\",5\" nail,h");
    let expected = [
        r#"{"when":"2026-01-01 00:00:05","Full name":"Doe, \"J\"\nJr","a_b":"5\" nail","extracted_host":"h"}"#,
        r#"{"when":"2026-01-01 00:00:06","Full name":"é","extracted_host":"h","EXTRA_FIELD_5":"extra"}"#,
    ];
    assert_eq!((feed.fields(), feed.times()), (expected.into(), vec![5, 6]));
    assert_eq!(feed.troubles(), [0, 0, 0, 0, 1]);
}

#[test]
fn tables_are_read_as_spreadsheets_save_them() {
    let expected = [r#"{"a":"1,5","b":"x","c":"y"}"#, r#"{"a":"2,5","b":"x","c":"z"}"#];
    let with = |more: &str| format!("{CSV}\n{more}");
    let rows = "\"1,5\",x,y\n\"2,5\",x,z\n";
    for (settings, text, titles) in [
        (CSV.into(), "a;b;c\n1,5;x;y\n2,5;x;z\n".into(), 0),
        (CSV.into(), "sep=;\na;b;c\n1,5;x;y\n2,5;x;z\n".into(), 1),
        (CSV.into(), format!("Sales\nExported by us, today\n\na,b,c\n{rows}"), 2),
        (CSV.into(), format!("Sales,,\n,,\n\"a\", \"b\", c\n{rows}"), 2),
        ("INDEXED_EXTRACTIONS = tsv".into(), "a\tb\tc\n1,5\tx\ty\n2,5\tx\tz\n".into(), 0),
        ("INDEXED_EXTRACTIONS = psv".into(), "a|b|c\n1,5|x|y\n2,5|x|z\n".into(), 0),
        (with(r"LINE_BREAKER = (\n\n+)"), format!("a,b,c\n{rows}"), 0),
        (with("FIELD_NAMES = \"a\",b,c"), rows.into(), 0),
        (with("HEADER_FIELD_LINE_NUMBER = 3"), format!("x,y,z\n\na,b,c\n{rows}"), 0),
        (with("PREAMBLE_REGEX = ^#"), format!("#x,y,z\na,b,c\n{rows}#end\n"), 0),
        (with("FIELD_DELIMITER = space\nFIELD_QUOTE = '"), "a b c\n'1,5' x y\n2,5 x z".into(), 0),
        (
            with("HEADER_FIELD_DELIMITER = :\nHEADER_FIELD_LINE_NUMBER = 1"),
            format!("a:b:c\n{rows}"),
            0,
        ),
    ] {
        let (settings, text): (String, String) = (settings, text);
        let feed = parse(&settings, &text);
        assert_eq!(feed.fields(), expected, "{text}");
        assert_eq!(feed.troubles(), [0, 0, 0, titles, 0], "{text}");
    }
}

#[test]
fn a_header_that_looks_like_data_is_kept_and_reported() {
    let feed = parse(CSV, "7,x\n8,y\n");
    assert_eq!(feed.raws(), ["7,x", "8,y"]);
    assert!(feed.source.problems()[0].first.contains("FIELD_NAMES"));
    assert_eq!(
        parse(&format!("{CSV}\nHEADER_FIELD_LINE_NUMBER = 1"), "7,x\n8,y\n").troubles(),
        [0; 5]
    );
}

#[test]
fn a_stray_quote_spoils_only_its_own_row() {
    for text in ["a,b\n1,\"x\n2,y\n3,\"z\"\n", "a,b\n1,\"x\n2,y\n3,z\n"] {
        let feed = parse(CSV, text);
        assert_eq!(feed.fields()[..2], [r#"{"a":"1","b":"\"x"}"#, r#"{"a":"2","b":"y"}"#]);
        assert_eq!((feed.fields()[2], feed.troubles()[4]), (r#"{"a":"3","b":"z"}"#, 1));
    }
}

#[test]
fn timestamp_fields_pick_the_time() {
    let settings = format!("{CSV}\nTIMESTAMP_FIELDS = day, clock");
    let feed = parse(&settings, "made,clock,day\n2025-05-05 00:00:00,00:00:09,2026-01-01\nx,,\n");
    assert_eq!((feed.times(), feed.troubles()[2]), (vec![9, 9], 1));
    let text = r#"{"made":"2025-05-05 00:00:00","at":{"t":1767225607}}"#;
    assert_eq!(parse("INDEXED_EXTRACTIONS = json\nTIMESTAMP_FIELDS = at.t", text).times(), [7]);
}

#[test]
fn w3c_headers_may_change() {
    let text = "#Software: x\n#Fields: date time c-ip cs(User-Agent)\n2026-01-01 00:00:01 ::1 -\n\
                #Date: 2026-01-02 00:00:00\n#Fields: time date s\n00:00:02  2026-01-01 -5\n";
    let feed = parse_as_saved("INDEXED_EXTRACTIONS = w3c", text);
    let expected = [
        r#"{"date":"2026-01-01","time":"00:00:01","c_ip":"::1"}"#,
        r#"{"time":"00:00:02","date":"2026-01-01","s":"-5"}"#,
    ];
    assert_eq!((feed.fields(), feed.times()), (expected.into(), vec![1, 2]));
}

#[test]
fn json_objects_are_found_however_they_are_laid_out() {
    let cases: &[(&str, &[&str], u64)] = &[
        ("{\"a\":\"}\\\"\"}\n{\"b\":{}}\n", &["{\"a\":\"}\\\"\"}", "{\"b\":{}}"], 0),
        ("[{\"a\":1},{\"b\":[{},{}]}]\n", &["{\"a\":1}", "{\"b\":[{},{}]}"], 0),
        ("[\n {\n  \"a\": {}\n },\n {}\n]\n", &["{\n  \"a\": {}\n }", "{}"], 0),
        ("{}{} {}\n", &["{}", "{}", "{}"], 0),
        (
            "{\"a\":\"cut\n{\"b\":1\n{}\n[INFO] x\n{\"c\n",
            &["{\"a\":\"cut", "{\"b\":1", "{}", "[INFO] x", "{\"c"],
            4,
        ),
    ];
    for (text, expected, malformed) in cases {
        let feed = parse_as_saved("INDEXED_EXTRACTIONS = json", text);
        assert_eq!((feed.raws(), feed.troubles()[4]), (expected.to_vec(), *malformed));
    }
}

#[test]
fn f6_partial_container_records_are_joined() {
    let cri = b"2026-01-01T00:00:01.5Z stdout P caf\xc3\n2026-01-01T00:00:02Z stderr F oops\n\
                2026-01-01T00:00:03Z stdout F \xa9 au lait\n2026-01-01T00:00:04Z stdout F\nnoise\n";
    let docker = br#"{"log":"caf","stream":"stdout","time":"2026-01-01T00:00:01.5Z"}
{"log":"oops\r\n","stream":"stderr","attrs":{"tag":"t"},"time":"2026-01-01T00:00:02Z"}
{"log":"\u00e9 au lait\n","stream":"stdout","time":"2026-01-01T00:00:03Z"}
noise"#;
    for (kind, text) in [("cri", &cri[..]), ("docker", docker)] {
        let feed = parse(&format!("INDEXED_EXTRACTIONS = {kind}"), text);
        assert_eq!(feed.raws(), ["oops", "café au lait", "noise"]);
        assert_eq!((&feed.times()[..2], feed.troubles()[4]), (&[2, 1][..], 1));
        assert_eq!(feed.fields()[1], r#"{"stream":"stdout"}"#);
        assert_eq!(feed.fields()[0].contains(r#""attrs.tag":"t""#), kind == "docker");
    }
    let endless = "2026-01-01T00:00:01Z stdout P 0123456789\n".repeat(9);
    let feed = parse_within(100, "INDEXED_EXTRACTIONS = cri", endless);
    assert_eq!((feed.raws().concat(), feed.troubles()[1]), ("0123456789".repeat(9), 4));
}
