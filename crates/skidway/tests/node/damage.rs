//! A flipped bit in a sealed bucket, as searches, `status` and `fsck` show it.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::harness::{NO_INTERNAL, Node, eventually, files_under};

const EVENTS: u64 = 5000;

/// A stopped node with one bucket of two blocks, the first of them damaged. Gives a backup too.
fn damaged_node() -> (Node, PathBuf, Vec<u8>) {
    let mut node = Node::start_with(&[NO_INTERNAL]);
    let (mut random, filler) = (fastrand::Rng::with_seed(1), "x".repeat(1000));
    let event = |n| {
        let time = 1_700_000_000 + n;
        format!(r#"{{"time":{time},"event":"{:x} {filler}"}}"#, random.u128(..))
    };
    node.send((0..EVENTS).map(event).collect::<String>());
    node.stop();
    node.run(&["fsck"]).ok();
    let bucket = files_under(&node.home.join("var/lib/indexes")).remove(0);
    let backup = fs::read(&bucket).unwrap();
    let mut bytes = backup.clone();
    bytes[20_000] ^= 1;
    fs::write(&bucket, bytes).unwrap();
    (node, bucket, backup)
}

fn fsck(node: &Node, flags: &[&str]) -> (Option<i32>, Value) {
    let ran = node.run(&[&["fsck", "--json"], flags].concat());
    (ran.code, serde_json::from_str(&ran.stdout).unwrap())
}

#[test]
fn a_search_that_meets_damage_is_incomplete_and_the_node_saves_the_rest() {
    let (mut node, bucket, backup) = damaged_node();
    node.serve();
    let searched = node.run(&["search", "*", "-o", "raw"]);
    assert!(searched.code == Some(3) && searched.stderr.contains("incomplete"), "{searched:?}");
    let name = bucket.file_name().unwrap().to_str().unwrap();
    assert!(node.status()["storage"]["health"]["gaps"][0].as_str().unwrap().contains(name));

    eventually("it is salvaged", || node.run(&["status"]).ok().contains("in damaged blocks"));
    let again = node.run(&["search", "*", "-o", "raw"]);
    assert!(again.code == Some(3) && again.stdout == searched.stdout, "{}", again.stderr);
    assert_eq!(node.count("earliest=1700004900"), 100);

    node.stop();
    fs::write(&bucket, backup).unwrap();
    node.serve();
    assert_eq!(node.count("*"), EVENTS);
}

#[test]
fn an_export_that_meets_damage_midway_does_not_pass_for_a_whole_one() {
    let (mut node, ..) = damaged_node();
    node.serve();
    let csv = node.export(&["search=* | table _raw", "output_mode=csv"]);
    assert!(csv.status == 200 && !csv.is_whole, "{}", csv.head);
    for (mode, message) in [("json", r#""messages":[{"type":"#), ("xml", "<msg type=")] {
        let reply = node.export(&["search=*", &format!("output_mode={mode}")]);
        assert!(reply.is_whole && reply.head.contains("chunked"), "{}", reply.head);
        assert!(reply.body.contains(message) && reply.body.contains("missing"), "{mode}");
    }
}

#[test]
fn fsck_finds_damage_then_saves_the_rest_then_accepts_the_loss() {
    let (mut node, bucket, _) = damaged_node();
    let checked = node.run(&["fsck"]);
    let name = bucket.file_name().unwrap().to_str().unwrap();
    assert!(checked.code == Some(1) && checked.stdout.contains(name), "{checked:?}");
    assert!(checked.stdout.contains("--repair") && bucket.exists());

    let (code, repaired) = fsck(&node, &["--repair"]);
    assert_eq!((code, &repaired["problems"][0]["kind"]), (Some(1), &json!("damaged_bucket")));
    assert!(bucket.with_added_extension("quarantined").exists());
    let (code, after) = fsck(&node, &[]);
    assert_eq!(
        (code, &after["problems"], &after["gaps"]),
        (Some(1), &json!([]), &repaired["gaps"])
    );
    let saved = after["events"].as_u64().unwrap();
    assert!((100..EVENTS).contains(&saved), "{after}");

    let (code, accepted) = fsck(&node, &["--accept-loss"]);
    assert_eq!((code, &accepted["accepted"]), (Some(0), &repaired["gaps"]));
    node.serve();
    assert_eq!(node.count("*"), saved);
}
