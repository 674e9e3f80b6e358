//! `skidway search` and `status`.

use std::io::Read;
use std::process::Stdio;

use crate::harness::{Node, run};

#[test]
fn searches_a_node_in_each_format() {
    let node = Node::start();
    node.send(r#"{"event":"level=error new"}{"time":1700000000,"event":"level=info old"}"#);
    let output =
        |format| node.run(&["search", "search new | table level", "--output", format]).ok();
    assert_eq!(output("table"), "level\n-----\nerror\n");
    assert_eq!(output("csv"), "level\nerror\n");
    assert!(output("json").contains(r#""result":{"level":"error"}"#));
    for (flag, expected) in [("--earliest", "level=error new\n"), ("--latest", "level=info old\n")]
    {
        assert_eq!(node.run(&["search", "*", flag, "-15m", "--output", "raw"]).ok(), expected);
    }
    assert!(node.run(&["search", "*", "--earliest", "soon"]).failed().contains("earliest"));
}

#[test]
fn raw_output_is_exact_and_a_table_is_harmless() {
    let node = Node::start();
    let event = b"\x1b]0;title\x07 \xff\xfe tab\t";
    node.send([&b"{\"event\":\""[..], event, b"\"}"].concat());
    assert_eq!(node.run(&["search", "*", "-o", "raw"]).bytes, [&event[..], b"\n"].concat());
    let table = node.run(&["search", "*"]).ok();
    assert!(table.contains("title") && !table.contains(['\x1b', '\x07']), "{table:?}");
}

#[test]
fn a_syntax_error_points_at_its_place() {
    let node = Node::start();
    for source in [&[][..], &["--file", "-"]] {
        let error = node.run(&[&["search", "x | stast count"], source].concat()).failed();
        let column = |mark| error.lines().find_map(|line| line.find(mark));
        assert_eq!(column("^^^^^"), column("stast count"), "{error}");
        assert!(
            error.contains("did you mean 'stats'?") && !error.contains("error: error"),
            "{error}"
        );
    }
}

#[test]
fn searches_files_with_no_node_and_no_home() {
    let (folder, node) = (Node::empty(), Node::empty());
    let first = folder.write("a.log", "code=1 x\ncode=2 y\n");
    let second = folder.write("b.log", "code=4 x");
    let spl = "x | stats sum(code) as sum";
    let after = ["search", spl, "-o", "csv", "--file", &first, &second, "-"];
    assert_eq!(run(&mut node.command(&after), b"code=8 x\n").ok(), "sum\n13\n");
    assert_eq!(node.run(&["search", "-o", "csv", "--file", &first, &second, spl]).ok(), "sum\n5\n");
    assert!(
        node.run(&["search", "--file", &first, &second]).failed().contains("search is missing")
    );
    assert!(node.run(&["search", "x", "--file", "absent.log"]).failed().contains("absent.log"));
    assert!(node.run(&["search", "x"]).failed().contains("no node is running"));
    assert!(!node.home.exists());
}

#[test]
fn a_closed_pipe_ends_a_search_quietly() {
    let node = Node::start();
    let lines = "a line of some length\n".repeat(100_000);
    assert_eq!(node.post("/services/collector/raw", &lines).status, 200);
    let file = node.write("lines.log", lines);
    for source in [&[][..], &["--file", &file]] {
        let mut command = node.command(&[&["search", "*", "-o", "raw"], source].concat());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn status_shows_ports_and_indexes() {
    let node = Node::start_with(&[("indexes.conf", "[web]")]);
    node.send(r#"{"index":"web","event":"a"}"#.repeat(3));
    let status = node.run(&["status"]).ok();
    assert!(status.contains("healthy") && status.contains(&node.hec), "{status}");
    assert!(
        status.lines().any(|line| line.split_whitespace().take(2).eq(["web", "3"])),
        "{status}"
    );
}
