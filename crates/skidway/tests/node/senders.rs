//! What the tests of TCP, UDP and journald inputs share.

use std::io::Write;
use std::net::{SocketAddr, TcpStream};

use serde_json::Value;

use crate::harness::{Node, eventually};

/// The status of the stanza that `stanza` names, such as `tcp://0`.
#[track_caller]
pub fn input(node: &Node, stanza: &str) -> Value {
    let ((kind, name), status) = (stanza.split_once("://").unwrap(), node.status());
    let mut inputs = status["inputs"].as_array().unwrap().iter();
    inputs.find(|input| input["kind"] == kind && input["name"] == name).unwrap().clone()
}

#[track_caller]
pub fn address(node: &Node, stanza: &str) -> SocketAddr {
    input(node, stanza)["address"].as_str().unwrap().parse().unwrap()
}

pub fn connect(address: SocketAddr, bytes: impl AsRef<[u8]>) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_nodelay(true).unwrap();
    stream.write_all(bytes.as_ref()).unwrap();
    stream
}

#[track_caller]
pub fn await_count(node: &Node, spl: &str, count: u64) {
    eventually(&format!("{spl} finds {count} events"), || node.count(spl) >= count);
    assert_eq!(node.count(spl), count, "{spl}");
}

pub fn await_trouble(node: &Node, stanza: &str, words: &str) {
    eventually(&format!("{stanza} says {words:?}"), || {
        input(node, stanza)["last_error"].as_str().is_some_and(|error| error.contains(words))
    });
}

/// One field of each row.
#[track_caller]
pub fn column(node: &Node, spl: &str, field: &str) -> Vec<String> {
    let rows = node.search(&format!("{spl} | table {field}"));
    rows.iter().map(|row| row[field].as_str().unwrap_or_default().to_owned()).collect()
}

#[track_caller]
pub fn sorted_texts(node: &Node, spl: &str) -> Vec<String> {
    let mut texts = column(node, spl, "_raw");
    texts.sort();
    texts
}
