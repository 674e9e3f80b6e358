//! Compression, broken uploads, and the limits on size, memory and time.

use std::io::{self, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use http_body_util::Full;
use hyper::body::Frame;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::{Answer, Node, request};

const ENCODINGS: [&str; 3] = ["gzip", "deflate", "zstd"];
const SMALL: &str = "max_content_length = 1MB\nmax_memory = 4MB";

fn compress(encoding: &str, text: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    match encoding {
        "gzip" => GzEncoder::new(&mut out, Compression::fast()).write_all(text),
        "deflate" => ZlibEncoder::new(&mut out, Compression::fast()).write_all(text),
        _ => zstd::stream::copy_encode(text, &mut out, 1),
    }
    .unwrap();
    out
}

/// A body of unknown length, which ends when its sender is dropped.
struct Chunked(mpsc::Receiver<io::Result<Vec<u8>>>);

impl hyper::body::Body for Chunked {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        self.0.poll_recv(cx).map_ok(|chunk| Frame::data(chunk.into()))
    }
}

impl Node {
    async fn post_encoded(&self, encoding: &str, body: Vec<u8>) -> Answer {
        let request = request("plain", "/raw").header("Content-Encoding", encoding);
        self.send(request.body(Full::from(body)).unwrap()).await
    }

    fn upload(self: &Arc<Self>) -> (mpsc::Sender<io::Result<Vec<u8>>>, JoinHandle<Answer>) {
        let (node, (sender, receiver)) = (Arc::clone(self), mpsc::channel(1));
        let request = request("plain", "/raw").body(Chunked(receiver)).unwrap();
        (sender, tokio::spawn(async move { node.send(request).await }))
    }
}

#[track_caller]
fn assert_refused(answer: &Answer, status: u16, reason: &str) {
    assert!(answer.status == status && answer.text.contains(reason), "{}", answer.text);
}

#[tokio::test]
async fn every_encoding_is_read_at_every_size() {
    let mut rng = fastrand::Rng::with_seed(1);
    let noise: Vec<u8> = (0..300_000).map(|_| rng.alphanumeric() as u8).collect();
    for encoding in ENCODINGS {
        let node = Node::start("", SMALL);
        let mut texts = vec!["é short".into(), vec![b'a'; 1 << 20], noise.clone()];
        for text in &texts {
            assert_eq!(node.post_encoded(encoding, compress(encoding, text)).await.status, 200);
        }
        texts.sort();
        assert!(node.raws() == texts, "{encoding}");
        assert_eq!(node.hec.status().memory_bytes, 0);
    }
}

#[tokio::test]
async fn every_member_is_read() {
    for encoding in ["gzip", "zstd"] {
        let node = Node::start("", "");
        let members = [compress(encoding, b"a\n"), compress(encoding, b"b\n")];
        node.post_encoded(encoding, members.concat()).await;
        assert_eq!(node.raws(), [b"a", b"b"]);
    }
}

#[tokio::test]
async fn cut_or_padded_compression_stores_nothing() {
    let node = Node::start("", "");
    for encoding in ENCODINGS {
        let whole = compress(encoding, b"one\ntwo\nthree\n");
        let cuts = (1..whole.len()).map(|length| whole[..length].to_vec());
        for body in cuts.chain([[&whole[..], b"more"].concat()]) {
            assert_refused(&node.post_encoded(encoding, body).await, 400, "cannot decompress");
        }
    }
    assert!(node.events().is_empty());
}

#[tokio::test]
async fn invalid_utf8_is_kept_in_envelopes() {
    let node = Node::start("", "");
    let body = b"{\"event\":\"a\xff\\n\"}{\"event\":{\"\xfe\":\"\\ud800\"}}";
    assert_eq!(node.post("plain", "/event", body.to_vec()).await.status, 200);
    assert_eq!(node.raws(), [&b"a\xff\n"[..], b"{\"\xfe\":\"\\ud800\"}"]);
}

#[tokio::test]
async fn o1_each_limit_is_named_and_counted() {
    let node = Node::start("[http]\nmaxEventSize = 10KB", SMALL);
    let nested = |depth| format!(r#"{{"event":{}{}}}"#, "[".repeat(depth), "]".repeat(depth));
    let host = "h".repeat(4097);
    let cases = [
        ("/raw", "a".repeat((1 << 20) + 1), 413, "Content-Length is over max_content_length"),
        ("/raw", "a\n".repeat(100_000), 413, "twice max_content_length"),
        ("/event", nested(1001), 400, "deeper than the limit of 1000"),
        ("/event", format!(r#"{{"event":"{}"}}"#, "a".repeat(10_240)), 400, "maxEventSize"),
        ("/event", format!(r#"{{"event":1,"host":"{host}"}}"#), 400, "host is over the limit"),
        (&format!("/raw?host={host}"), "a".to_owned(), 400, "host is over the limit"),
    ];
    for (path, body, status, reason) in cases {
        assert_refused(&node.post("plain", path, body).await, status, reason);
    }
    for encoding in ENCODINGS {
        let bomb = compress(encoding, &vec![b'a'; (1 << 20) + 1]);
        assert_refused(&node.post_encoded(encoding, bomb).await, 413, "decompressed body");
    }
    let wide_window = vec![0x28, 0xb5, 0x2f, 0xfd, 0, (26 - 10) << 3, 9, 0, 0, b'a'];
    assert_refused(&node.post_encoded("zstd", wide_window).await, 400, "too much memory");
    assert!(node.events().is_empty());

    assert_eq!(node.post("plain", "/event", nested(1000)).await.status, 200);
    assert_eq!(node.post("plain", "/raw", "a".repeat(25_000)).await.status, 200);
    assert_eq!(node.raws().iter().map(Vec::len).collect::<Vec<_>>(), [2000, 4520, 10_240, 10_240]);
    let status = node.hec.status();
    let troubles: Vec<_> = status.troubles.iter().map(|it| (it.code, it.count)).collect();
    assert_eq!(troubles, [(None, 2), (Some(6), 5), (Some(413), 5)]);
    assert_eq!((status.requests, status.events, status.memory_bytes), (2, 4, 0));
}

#[tokio::test]
async fn chunks_are_joined_and_a_broken_upload_stores_nothing() {
    let node = Arc::new(Node::start("", ""));
    for (last, status) in [(Err(io::Error::other("reset")), 400), (Ok(b"o\n".to_vec()), 200)] {
        let (sender, answer) = node.upload();
        sender.send(Ok(b"one\ntw".to_vec())).await.unwrap();
        sender.send(last).await.unwrap();
        drop(sender);
        assert_eq!(answer.await.unwrap().status, status);
    }
    assert_eq!(node.raws(), [b"one", b"two"]);
}

#[tokio::test]
async fn a_client_can_finish_sending_what_was_refused() {
    let node = Arc::new(Node::start("", SMALL));
    let (sender, answer) = node.upload();
    for _ in 0..100 {
        sender.send(Ok(vec![b'a'; 100_000])).await.unwrap();
    }
    assert_refused(&answer.await.unwrap(), 413, "the body is over max_content_length");
    assert_eq!(node.hec.status().memory_bytes, 0);
}

#[tokio::test(start_paused = true)]
async fn trickling_uploads_cannot_pin_the_budget() {
    let node = Arc::new(Node::start("", SMALL));
    let uploads = [(); 3].map(|()| node.upload());
    let answers = uploads.map(|(sender, answer)| {
        tokio::spawn(async move {
            let mut chunk = vec![b'a'; 900_000];
            while sender.send(Ok(std::mem::replace(&mut chunk, vec![b'a']))).await.is_ok() {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        });
        answer
    });
    tokio::time::sleep(Duration::from_secs(1)).await;
    let busy = node.post("plain", "/event", "").await;
    assert_refused(&busy, 503, "max_memory");
    assert_eq!((busy.header("Retry-After"), node.health().await), ("2", 18));

    // This one is still waiting for room when the three run out of time.
    tokio::time::sleep(Duration::from_secs(22)).await;
    assert_refused(&node.post("plain", "/event", "").await, 400, "No data");
    for answer in answers {
        assert_refused(&answer.await.unwrap(), 408, "grew by less than a tenth");
    }
    assert_eq!((node.hec.status().memory_bytes, node.health().await), (0, 17));
}
