use skidway_spl::Value;

use super::*;
use crate::tests::parse_rows;
use crate::{Batch, Column, Summary};

fn render_with(
    format: Format,
    same_columns: bool,
    batches: &[Batch],
    summary: &Summary,
) -> Vec<u8> {
    let mut out = Vec::new();
    let mut sink = writer(format, TimeStyle::Export, TimeZone::UTC, &mut out);
    sink.begin(same_columns).unwrap();
    batches.iter().for_each(|batch| sink.push(batch).unwrap());
    sink.finish(summary).unwrap();
    drop(sink);
    out
}

fn render(format: Format, same_columns: bool, batches: &[&str]) -> String {
    let batches: Vec<_> = batches.iter().map(|rows| parse_rows(rows)).collect();
    String::from_utf8(render_with(format, same_columns, &batches, &Summary::default())).unwrap()
}

#[test]
fn json_marks_the_last_row() {
    assert_eq!(
        render(Format::Json, false, &["_time=1714581862.581 a=1 a=2", "b=\"x\"; c=3"]),
        r#"{"preview":false,"offset":0,"result":{"_time":"2024-05-01 16:44:22.581 UTC","a":["1","2"]}}
{"preview":false,"offset":1,"result":{"b":"\"x\""}}
{"preview":false,"offset":2,"lastrow":true,"result":{"c":"3"}}
"#
    );
    assert_eq!(render(Format::Json, true, &[]), "{\"preview\":false,\"lastrow\":true}\n");
}

#[test]
fn warnings_and_failures_are_told() {
    let summary = Summary { warnings: vec!["a<gap".to_owned()], ..Summary::default() };
    for (format, warning, failure) in [
        (
            Format::Json,
            r#"{"type":"WARN","text":"a<gap"}"#,
            r#""FATAL","text":"the search was cancelled""#,
        ),
        (
            Format::Xml,
            "<msg type='WARN'>a&lt;gap</msg>",
            "<msg type='FATAL'>the search was cancelled",
        ),
    ] {
        let warned = String::from_utf8(render_with(format, true, &[], &summary)).unwrap();
        assert!(warned.contains(warning), "{warned}");
        let mut out = Vec::new();
        let mut sink = writer(format, TimeStyle::Iso, TimeZone::UTC, &mut out);
        sink.push(&parse_rows("a=kept")).unwrap();
        sink.fail(&SearchError::Cancelled).unwrap();
        drop(sink);
        let failed = String::from_utf8(out).unwrap();
        assert!(failed.contains("kept") && failed.contains(failure) && !failed.contains("lastrow"));
    }
}

#[test]
fn times_are_shown_in_the_zone() {
    let mut cells = Cells::new(TimeStyle::Iso, TimeZone::posix("EST5").unwrap());
    let times = [0.0.into(), (-0.001).into(), 1e300.into(), "soon".into()];
    let times = Column::Values(times.to_vec());
    let shown = [0, 1, 2, 3]
        .map(|row| cells.texts("_time", &times, row).bytes().escape_ascii().to_string());
    assert_eq!(
        shown,
        ["1969-12-31T19:00:00.000-05:00", "1969-12-31T18:59:59.999-05:00", "1e300", "soon"]
    );
}

#[test]
fn csv_quotes_and_covers_late_columns() {
    assert_eq!(
        render(Format::Csv, true, &["a=1 b=x,\"y\"", "b=p b=q"]),
        "a,b\n1,\"x,\"\"y\"\"\"\n,\"p\nq\"\n"
    );
    assert_eq!(render(Format::Csv, true, &["a=1;"]), "a\n1\n\"\"\n");
    assert_eq!(
        render(Format::Csv, false, &["a2=1 z=2", "a1=3 z=4", "a3=5 z=6 y=7"]),
        "a1,a2,a3,z,y\n,1,,2,\n3,,,4,\n,,5,6,7\n"
    );
    assert_eq!(render(Format::Csv, false, &[]), "");
}

#[test]
fn csv_larger_than_its_memory_comes_back_from_the_file() {
    let cell = "x".repeat(100_000);
    let mut long = Batch::new(100);
    long.set("a", Column::constant(cell.as_bytes(), 100));
    let out = render_with(Format::Csv, false, &[long, parse_rows("b=1")], &Summary::default());
    assert!(out == format!("a,b\n{},1\n", format!("{cell},\n").repeat(100)).into_bytes());
}

#[test]
fn xml_has_splunks_shape() {
    assert_eq!(
        render(Format::Xml, true, &["h=a h=b _raw=1<2"]),
        "<?xml version='1.0' encoding='UTF-8'?>\n<results preview='0'>\n\
         <meta><fieldOrder><field>h</field><field>_raw</field></fieldOrder></meta>\n\
         <result offset='0'>\n\
         <field k='h'><value><text>a</text></value><value><text>b</text></value></field>\n\
         <field k='_raw'><v xml:space='preserve' trunc='0'>1&lt;2</v></field>\n\
         </result>\n</results>\n"
    );
    assert!(render(Format::Xml, true, &[]).ends_with("<results preview='0'/>\n"));
}

#[test]
fn a_table_is_aligned() {
    assert_eq!(
        render(Format::Table, true, &["host=日本 n=1 n=22 z=end", "host=longer z=z"]),
        "host    n   z\n------  --  ---\n日本    1   end\n        22\nlonger      z\n"
    );
    let events = render(Format::Table, false, &["_raw=text _indextime=1 host=h"]);
    assert_eq!(events, "host  _raw\n----  ----\nh     text\n");
    let pages = render(Format::Table, true, &[&["a=1"; 2500].join(";")]);
    assert_eq!((pages.matches('a').count(), pages.matches('1').count()), (3, 2500));
}

#[test]
fn any_bytes_are_kept_or_escaped() {
    let text: &[u8] = b"\xff\x1b[0m\r\n\xc3\xa9\xe2\x80\xae";
    let mut batch = Batch::new(1);
    batch.set("_raw", Column::from_iter([Value::text(text)]));
    let render =
        |format| render_with(format, true, std::slice::from_ref(&batch), &Summary::default());
    let as_text = |format| String::from_utf8(render(format)).unwrap();
    assert_eq!(render(Format::Raw), [text, b"\n"].concat());
    let json: serde_json::Value = serde_json::from_str(&as_text(Format::Json)).unwrap();
    assert_eq!(json["result"]["_raw"], "\\xff\x1b[0m\r\né\u{202e}");
    assert!(as_text(Format::Csv).ends_with("\"\\xff\x1b[0m\r\né\u{202e}\"\n"));
    assert!(as_text(Format::Xml).contains(">\\xff\\x1b[0m&#13;\né\u{202e}<"));
    assert!(as_text(Format::Table).ends_with("\\xff\\x1b[0m\\r\\né\\u{202e}\n"));
}

#[test]
fn raw_output_refuses_results_without_raw() {
    let mut raw = writer(Format::Raw, TimeStyle::Iso, TimeZone::UTC, Vec::new());
    assert!(raw.push(&parse_rows("count=1")).unwrap_err().to_string().contains("no _raw"));
}
