//! A queue that fills behind a hung disk, and a parser that fails.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper::HeaderMap;
use tokio::task::JoinSet;

use super::{Node, PEER};
use crate::hec::body::{SizeLimit, Upload};
use crate::hec::status::Sender;

#[tokio::test(start_paused = true)]
async fn a_full_queue_refuses_and_stores_only_what_it_took() {
    // Each request fills a queue. Each of two sets holds one in hand and one waiting.
    let body = Bytes::from(format!(r#"{{"event":"{}"}}"#, "x".repeat(4 << 20)).repeat(4));
    for (inputs, refusal) in [("", (503, 9)), ("[http]\nbackpressureState = warn_at_80", (429, 26))]
    {
        let node = Arc::new(Node::start(inputs, ""));
        let (stall, mut requests) = (node.disk.stall(), JoinSet::new());
        for _ in 0..5 {
            let (node, body) = (Arc::clone(&node), body.clone());
            requests.spawn(async move { node.post("plain", "/event", body).await });
        }
        let first = requests.join_next().await.unwrap().unwrap();
        assert_eq!((first.status, first.json()["code"].as_u64().unwrap()), refusal);
        assert_eq!(first.header("Retry-After"), "2");

        drop(stall);
        let taken = requests.join_all().await.iter().filter(|it| it.status == 200).count();
        assert!(taken > 0 && node.events().len() == 4 * taken, "{taken}");
        assert_eq!((node.health().await, node.hec.status().memory_bytes), (17, 0));
    }
}

#[tokio::test]
async fn a_parser_that_panics_answers_code_8_and_gives_its_memory_back() {
    let (node, headers) = (Node::start("", ""), HeaderMap::new());
    let mut upload = Upload::new(Full::from(vec![b'x'; 1 << 20]), &headers);
    let limit = SizeLimit { bytes: 1 << 20, name: "the limit" };
    let read = node.hec.bodies.read::<()>(&mut upload, &headers, limit, |_| panic!("a bug"));
    let reply = read.await.unwrap_err();
    let sender = Sender { peer: PEER, token_name: None, now: Duration::ZERO };
    assert_eq!(node.hec.respond(&reply, sender).status(), 500);
    assert_eq!(reply.to_json(), r#"{"text":"Internal server error","code":8}"#);
    assert_eq!(node.hec.status().memory_bytes, 0);
}
