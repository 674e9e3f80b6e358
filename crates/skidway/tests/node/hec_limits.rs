//! Oversized and bomb-like requests against the real binary, with its peak memory checked.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;

use crate::harness::{Node, TOKEN, run};

const MB: usize = 1 << 20;
const ACKED: (&str, &str) = ("inputs.conf", "[http://test]\nuseACK = true");

/// A client that sends all of a request before it reads the reply, as many do.
struct Client(BufReader<TcpStream>);

impl Client {
    fn connect(node: &Node) -> Self {
        let stream = TcpStream::connect(node.hec.strip_prefix("http://").unwrap()).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    /// Each of `headers` ends in CRLF.
    fn begin(&mut self, path: &str, headers: &str) {
        self.write(format!(
            "POST /services/collector{path} HTTP/1.1\r\nHost: test\r\n\
             Authorization: Splunk {TOKEN}\r\n{headers}\r\n"
        ));
    }

    /// Sends `piece`, `count` times over, as the body.
    fn post(&mut self, path: &str, headers: &str, piece: &[u8], count: usize) -> String {
        self.begin(path, &format!("{headers}Content-Length: {}\r\n", piece.len() * count));
        (0..count).for_each(|_| self.write(piece));
        self.reply()
    }

    /// The status, a space, and the body.
    fn reply(&mut self) -> String {
        let lines = (&mut self.0).lines().map(|line| line.unwrap().to_lowercase());
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut body = vec![0; length.parse().unwrap()];
        self.0.read_exact(&mut body).unwrap();
        format!("{} {}", head[0].split(' ').nth(1).unwrap(), String::from_utf8(body).unwrap())
    }
}

#[track_caller]
fn assert_reply(reply: &str, status: &str, part: &str) {
    assert!(reply.starts_with(status) && reply.contains(part), "{reply}");
}

#[track_caller]
fn assert_peak_memory_below(node: &Node, megabytes: usize) {
    let status = fs::read_to_string(format!("/proc/{}/status", node.status()["pid"])).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    let peak = peak.unwrap().trim().parse::<usize>().unwrap() / 1024;
    assert!(peak < megabytes, "the peak was {peak} MB");
}

#[test]
fn o1_a_gigabyte_line_is_refused_in_words_that_the_client_can_read() {
    let (node, piece) = (Node::start(), vec![b'a'; MB]);
    let mut client = Client::connect(&node);
    client.begin("/raw", "Expect: 100-continue\r\nContent-Length: 1073741824\r\n");
    assert_reply(&client.reply(), "413", "max_content_length");

    let mut client = Client::connect(&node);
    assert_reply(&client.post("/raw", "", &piece, 1024), "413", "max_content_length");
    assert_peak_memory_below(&node, 100);

    let mut client = Client::connect(&node);
    client.begin("/raw", "Transfer-Encoding: chunked\r\n");
    let chunk = [format!("{MB:x}\r\n").as_bytes(), &piece, b"\r\n"].concat();
    (0..1024).for_each(|_| client.write(&chunk));
    client.write("0\r\n\r\n");
    assert_reply(&client.reply(), "413", "max_content_length");
    assert_peak_memory_below(&node, 350);
    assert_eq!(node.count("*"), 0);
}

#[test]
fn o1_gzip_bombs_at_once_are_refused_within_the_budget() {
    let node = Node::start();
    let member = run(&mut Command::new("gzip"), &vec![b'a'; 8 * MB]).bytes;
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let gzip = "Content-Encoding: gzip\r\n";
                let reply = Client::connect(&node).post("/raw", gzip, &member, 512);
                // With many cores, they run out of the shared budget before their own limit.
                assert!(reply.contains("max_content_length") || reply.contains("max_memory"));
            });
        }
    });
    assert_peak_memory_below(&node, 700);
    node.send(r#"{"event":"still here"}"#);
    assert_eq!(node.count("*"), 1);
}

#[test]
fn o1_deep_nesting_and_a_flood_of_tiny_lines_are_refused_and_counted() {
    let node = Node::start_with(&[("limits.conf", "[http_input]\nmax_content_length = 16MB")]);
    let mut client = Client::connect(&node);
    assert_reply(
        &client.post("/event", "", br#"{"event":["#.repeat(1000).as_slice(), 1000),
        "400",
        "nested",
    );
    assert_reply(&client.post("/raw", "", &b"a\n".repeat(MB), 8), "413", "48 bytes an event");
    assert_peak_memory_below(&node, 200);
    assert_eq!(node.count("*"), 0);
    let troubles = &node.status()["hec"]["troubles"];
    assert_eq!([&troubles[0]["code"], &troubles[1]["code"]], [6, 413]);
    assert!(node.log().contains("nested") && !node.log().contains(TOKEN));
}

#[test]
fn a_body_of_a_hundred_megabytes_is_stored() {
    let node = Node::start();
    let envelope = format!(r#"{{"event":"{}"}}"#, "x".repeat(MB / 64));
    assert_reply(&Client::connect(&node).post("/event", "", envelope.as_bytes(), 6400), "200", "");
    assert_peak_memory_below(&node, 512);
    assert_eq!(node.count("*"), 6400);
}

#[test]
fn an_upload_that_breaks_off_stores_nothing() {
    let node = Node::start();
    let mut client = Client::connect(&node);
    client.begin("/raw", "Content-Length: 100\r\n");
    client.write("one\ntwo\n");
    client.0.get_ref().shutdown(std::net::Shutdown::Write).unwrap();
    assert_reply(&client.reply(), "400", "broke off");
    assert_eq!(node.count("*"), 0);
}

#[test]
fn o1_a_channel_for_each_request_is_served_for_ever() {
    let limits = ("limits.conf", "[http_input]\nmax_number_of_ack_channel = 500");
    let node = &Node::start_with(&[ACKED, limits]);
    std::thread::scope(|scope| {
        for sender in 0..16 {
            scope.spawn(move || {
                let mut client = Client::connect(node);
                for request in 0..500 {
                    let path = format!("/raw?channel={sender:016}{request:016}");
                    assert_reply(&client.post(&path, "", b"event", 1), "200", "ackId");
                }
            });
        }
    });
    assert_peak_memory_below(node, 150);
    assert_eq!(node.status()["hec"]["channels"], 500);
    assert_eq!(node.count("*"), 8000);
}

#[test]
fn n6_n7_ids_and_keys_outlast_kill_9_and_a_clean_stop() {
    let mut node = Node::start_with(&[ACKED]);
    let post = |node: &Node, path: &str, headers: &str, body: &str| {
        let headers = format!("X-Splunk-Request-Channel: {:032}\r\n{headers}", 1);
        Client::connect(node).post(path, &headers, body.as_bytes(), 1)
    };
    let key = "Idempotency-Key: batch-1\r\n";
    assert_reply(&post(&node, "/raw", key, "once"), "200", r#""ackId":0"#);
    for (end, id) in [Node::kill, Node::stop].into_iter().zip(1..) {
        end(&mut node);
        node.serve();
        let polled = post(&node, "/ack", "", &format!(r#"{{"acks":[0,{id}]}}"#));
        assert_eq!(polled, format!(r#"200 {{"acks":{{"0":true,"{id}":false}}}}"#));
        assert_reply(&post(&node, "/raw", key, "once"), "200", r#""ackId":0"#);
        assert_reply(&post(&node, "/raw", "", "again"), "200", &format!(r#""ackId":{id}"#));
    }
    assert_eq!([node.count("once"), node.count("again")], [1, 2]);
}
