//! Real HEC clients, unchanged, over TLS with the certificate that a node makes for itself.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Node, TOKEN, curl, run};

const MESSAGES: [&str; 3] =
    ["first needle", r#"a "quoted" C:\path with 100% & a+b"#, "naïve 日本語 😀"];

pub fn in_repository(path: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path);
    assert!(path.exists(), "{} is missing: run scripts/test", path.display());
    path
}

struct Target {
    node: Node,
    port: String,
    certificate: String,
}

impl Target {
    fn start() -> Self {
        let node = Node::start_with(&[("inputs.conf", "[http]\nenableSSL = 1")]);
        let port = node.hec.strip_prefix("https://127.0.0.1:").unwrap().to_owned();
        let certificate = node.home.join("etc/auth/skidway-cert.pem").display().to_string();
        Self { node, port, certificate }
    }

    fn send_with(&self, client: &mut Command) {
        run(client.env("no_proxy", "*").env("NO_PROXY", "*"), MESSAGES.join("\n").as_bytes()).ok();
    }

    fn send_with_python(&self, client: &str) {
        let mut python = Command::new(in_repository("target/test-tools/python/bin/python"));
        python.arg(in_repository("tests/clients/send.py"));
        // The requests library would trust these in place of the certificate that it is given.
        python.env_remove("REQUESTS_CA_BUNDLE").env_remove("CURL_CA_BUNDLE");
        self.send_with(python.args([client, &self.port, TOKEN, &self.certificate]));
    }

    /// The events that `filter` finds have exactly the messages in `field`, and are dated now.
    #[track_caller]
    fn assert_stored(&self, filter: &str, field: &str) {
        let spl = format!("{filter} earliest=-1h latest=+1h | table {field}");
        let mut found = self.node.search(&spl);
        let mut expected: Vec<Value> = MESSAGES.iter().map(|it| json!({ field: it })).collect();
        found.sort_by_key(Value::to_string);
        expected.sort_by_key(Value::to_string);
        assert_eq!(found, expected);
        assert_eq!([self.node.count("*"), self.node.count("needle")], [3, 1]);
    }
}

#[test]
fn splunk_handler_from_pypi() {
    let target = Target::start();
    target.send_with_python("splunk-handler");
    target.assert_stored("index=main sourcetype=text source=*send.py", "_raw");
}

#[test]
fn splunk_hec_handler_from_pypi() {
    let target = Target::start();
    target.send_with_python("splunk-hec-handler");
    target.assert_stored("log_level=WARNING team=a", "message");
}

#[test]
fn hass_splunk_from_pypi() {
    let target = Target::start();
    target.send_with_python("hass-splunk");
    target.assert_stored(r#"source="http:test" sourcetype=httpevent"#, "message");
}

#[test]
fn splunk_logging_from_npm() {
    let target = Target::start();
    let mut node = Command::new("node");
    node.arg(in_repository("tests/clients/send.js")).args([&target.port, TOKEN]);
    node.env("NODE_PATH", in_repository("target/test-tools/node/node_modules"));
    target.send_with(node.env("NODE_EXTRA_CA_CERTS", &target.certificate));
    target.assert_stored("severity=warn", "message");
}

#[test]
fn curl_plain_compressed_and_chunked() {
    let target = Target::start();
    let user = format!("anyone:{TOKEN}");
    let send = |endpoint: &str, options: &[&str], body: &[u8]| {
        let url = format!("{}/services/collector{endpoint}?source=curl", target.node.hec);
        let common = [&url, "--cacert", &target.certificate, "-u", &user];
        let reply = curl(&[&common, options].concat(), body);
        assert!(reply.body.ends_with(r#"{"text":"Success","code":0}"#), "{reply:?}");
        reply.status
    };
    send("", &["-d", &json!({ "event": MESSAGES[0] }).to_string()], b"");
    let gzipped = run(&mut Command::new("gzip"), MESSAGES[1].as_bytes()).bytes;
    send("/raw", &["-H", "Content-Encoding: gzip", "--data-binary", "@-"], &gzipped);
    let streaming = ["-X", "POST", "-T", "-", "-H", "Expect: 100-continue"];
    assert_eq!(send("/raw", &streaming, MESSAGES[2].as_bytes()), 100);
    target.assert_stored("source=curl", "_raw");
}
