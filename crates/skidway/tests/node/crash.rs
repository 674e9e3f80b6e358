//! `kill -9` under load, and damage to what it leaves behind.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crate::harness::{NO_INTERNAL, Node, TOKEN, eventually, files_under};

/// Shards so small that most kills land amid a seal or a merge.
const SMALL_SHARDS: &str =
    "[general]\nparallelIngestionPipelines = 2\n[storage]\nmaxShardSize = 64KB\n";

fn envelopes(ids: Range<u64>) -> String {
    let envelope = |id: u64| {
        let index = ["main", "web"][id as usize % 2];
        format!(
            r#"{{"index":"{index}","event":"{id} GET /cart/{:x}"}}"#,
            id.wrapping_mul(0x9E37_79B9)
        )
    };
    ids.map(envelope).collect()
}

fn parse_ids(lines: &str) -> BTreeSet<u64> {
    let mut ids = BTreeSet::new();
    for line in lines.lines() {
        let id = line.split(' ').next().unwrap().parse().unwrap();
        assert!(ids.insert(id), "event {id} is there twice");
    }
    ids
}

const SEARCH_ALL: &[&str] = &["search", "index=*", "--output", "raw"];

/// One request on a kept-alive connection. An error means that no whole answer came.
fn post(connection: &mut BufReader<TcpStream>, body: &str) -> io::Result<()> {
    let request = format!(
        "POST /services/collector/event HTTP/1.1\r\nHost: localhost\r\n\
         Authorization: Splunk {TOKEN}\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    connection.get_mut().write_all(request.as_bytes())?;
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if connection.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    assert!(head.starts_with("HTTP/1.1 200"), "{head}");
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    connection.read_exact(&mut vec![0; length.parse().unwrap()])
}

/// Sends until the node dies. Returns the acknowledged ids, and those of the last request.
fn send_until_killed(stream: TcpStream, next_id: &AtomicU64, size: u64) -> (Vec<u64>, Range<u64>) {
    let (mut connection, mut acknowledged) = (BufReader::new(stream), Vec::new());
    loop {
        let first = next_id.fetch_add(size, SeqCst);
        match post(&mut connection, &envelopes(first..first + size)) {
            Ok(()) => acknowledged.extend(first..first + size),
            Err(_) => return (acknowledged, first..first + size),
        }
    }
}

#[test]
fn kill_9_under_load_loses_no_acknowledged_event_and_doubles_none() {
    let mut node = Node::start_with(&[("server.conf", SMALL_SHARDS), NO_INTERNAL]);
    let (next_id, mut stored) = (&AtomicU64::new(0), BTreeSet::new());
    for round in 0..8 {
        let goal = next_id.load(SeqCst) + 2000 + 700 * round;
        let outcomes = std::thread::scope(|scope| {
            let senders = [1, 1, 1, 5, 20, 20, 200].map(|size| {
                let stream = TcpStream::connect(node.hec.trim_start_matches("http://")).unwrap();
                scope.spawn(move || send_until_killed(stream, next_id, size))
            });
            eventually("enough is sent", || {
                next_id.load(SeqCst) >= goal || senders.iter().any(|sender| sender.is_finished())
            });
            node.kill();
            senders.map(|sender| sender.join().unwrap())
        });
        assert!(next_id.load(SeqCst) >= goal, "a connection broke before the kill");
        node.serve();
        let found = parse_ids(&node.run(SEARCH_ALL).ok());
        for (acknowledged, unanswered) in outcomes {
            stored.extend(acknowledged);
            // A request with no answer is stored whole or not at all.
            if found.contains(&unanswered.start) {
                stored.extend(unanswered);
            }
        }
        let wrong: Vec<_> = found.symmetric_difference(&stored).take(20).collect();
        assert!(wrong.is_empty(), "round {round}: lost or unexpected: {wrong:?}");
    }
    node.stop();
    assert_eq!(files_under(&node.home.join("var/lib/journals")).len(), 0);
    assert!(node.run(&["fsck"]).ok().contains(&format!("with {} events", stored.len())));
}

#[test]
fn d6_a_flipped_bit_in_the_last_acknowledged_record_is_a_gap_until_accepted() {
    let mut node = Node::start_with(&[NO_INTERNAL]);
    node.send(envelopes(0..10));
    node.send(envelopes(10..200));
    node.kill();
    node.run(&["fsck"]).ok();

    let journal = files_under(&node.home.join("var/lib/journals")).remove(0);
    let mut bytes = fs::read(&journal).unwrap();
    let near_the_end = bytes.len() - 100;
    bytes[near_the_end] ^= 1;
    fs::write(&journal, bytes).unwrap();
    let name = journal.file_name().unwrap().to_str().unwrap();
    let checked = node.run(&["fsck"]);
    assert!(checked.code == Some(1) && checked.stdout.contains(name), "{checked:?}");

    node.serve();
    let searched = node.run(SEARCH_ALL);
    assert!(searched.code != Some(0) && searched.stderr.contains(name), "{searched:?}");
    assert_eq!(parse_ids(&searched.stdout), (0..10).collect());
    assert!(node.run(&["status"]).stdout.contains(name));
    node.stop();

    assert_eq!(node.run(&["fsck", "--repair"]).code, Some(1));
    node.run(&["fsck", "--accept-loss"]).ok();
    node.serve();
    assert_eq!(parse_ids(&node.run(SEARCH_ALL).ok()), (0..10).collect());
}
