//! Users' certificates, made with OpenSSL as they would make them.

use std::process::Command;

use crate::harness::{Node, curl, eventually, run};

const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
const TLS_ON: [(&str, &str); 2] = [
    ("inputs.conf", "[http]\nenableSSL = 1"),
    ("server.conf", "[sslConfig]\nenableSplunkdSSL = 1"),
];

pub fn in_auth_folder(node: &Node, script: &str) {
    node.write("etc/auth/.keep", "");
    run(Command::new("sh").args(["-ec", script]).current_dir(node.home.join("etc/auth")), b"").ok();
}

/// `ours.crt` signs `server.pem` and `friend.pem`, and another authority `stranger.pem`.
pub fn make_clients(node: &Node) {
    let new = format!("openssl req -x509 {NEW_KEY}");
    let script = format!(
        "for ca in ours theirs; do {new} -subj /CN=$ca -keyout $ca.key -out $ca.crt; done
         for pair in server:ours friend:ours stranger:theirs; do
           {new} -subj /CN=${{pair%:*}} -CA ${{pair#*:}}.crt -CAkey ${{pair#*:}}.key -keyout - \
             -addext basicConstraints=CA:FALSE > ${{pair%:*}}.pem
         done"
    );
    in_auth_folder(node, &script);
}

/// A root, an intermediate, and an RSA certificate for 127.0.0.1.
fn node_with_a_chain() -> Node {
    let node = Node::configured(&TLS_ON);
    let script = format!(
        "openssl req -x509 {NEW_KEY} -subj /CN=root -keyout root.key -out root.crt
         openssl req -x509 {NEW_KEY} -subj /CN=middle -keyout middle.key -out middle.crt \
           -CA root.crt -CAkey root.key
         openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=node -keyout node.key \
           -out node.crt -CA middle.crt -CAkey middle.key -addext subjectAltName=IP:127.0.0.1"
    );
    in_auth_folder(&node, &script);
    node
}

fn use_own_pem(node: &Node, script: &str, settings: &str) {
    in_auth_folder(node, &format!("({script}) > own.pem"));
    let text = format!("{}\nserverCert = $SPLUNK_HOME/etc/auth/own.pem\n{settings}", TLS_ON[1].1);
    node.write("etc/system/local/server.conf", text);
}

/// The statuses of HEC's and REST's health checks, for a client that trusts only `certificate`.
fn health(node: &Node, certificate: &str, options: &[&str]) -> [u16; 2] {
    let certificate = node.home.join("etc/auth").join(certificate);
    [
        format!("{}/services/collector/health", node.hec),
        format!("{}/services/skidway/health", node.rest),
    ]
    .map(|url| {
        curl(&[&[&url, "--cacert", certificate.to_str().unwrap()], options].concat(), b"").status
    })
}

#[test]
fn a_pem_with_certificate_key_and_chain_serves_both_ports() {
    let mut node = node_with_a_chain();
    for key in [
        "cat node.key",
        "openssl rsa -in node.key -traditional | sed 's/$/\r/'",
        "openssl pkcs8 -topk8 -in node.key -passout pass:sesame",
        "openssl pkcs8 -topk8 -in node.key -passout pass:sesame -v2 des3 -v2prf hmacWithSHA1",
    ] {
        use_own_pem(&node, &format!("cat node.crt; {key}; cat middle.crt"), "sslPassword = sesame");
        node.serve();
        assert_eq!(health(&node, "root.crt", &[]), [200, 200], "{key}");
        node.stop();
    }
    assert!(!node.home.join("etc/auth/skidway-cert.pem").exists());
}

#[test]
fn hec_may_have_a_certificate_of_its_own() {
    let mut node = node_with_a_chain();
    in_auth_folder(&node, "cat node.key node.crt middle.crt > hec.pem");
    node.write("etc/system/local/inputs.conf", "[http]\nenableSSL = 1\nserverCert = hec.pem");
    node.serve();
    assert_eq!(health(&node, "root.crt", &[]), [200, 0]);
    assert_eq!(health(&node, "skidway-cert.pem", &[]), [0, 200]);
}

#[test]
fn an_unusable_pem_is_an_error_that_names_the_cause() {
    let node = node_with_a_chain();
    let encrypted = "cat node.crt; openssl pkcs8 -topk8 -in node.key -passout pass:sesame";
    for (script, settings, cause) in [
        ("cat node.crt", "", "no private key"),
        ("cat node.key", "", "no certificate"),
        ("cat middle.crt node.crt node.key", "", "does not belong to its first certificate"),
        (encrypted, "", "set sslPassword"),
        (encrypted, "sslPassword = hush", "check sslPassword"),
        (
            "cat node.crt; openssl rsa -in node.key -traditional -aes256 -passout pass:sesame",
            "",
            "legacy",
        ),
    ] {
        use_own_pem(&node, script, settings);
        let error = node.run(&["serve"]).failed();
        assert!(error.contains("server.conf:3") && error.contains(cause), "{script}: {error}");
        assert!(!error.contains("hush"));
    }
}

#[test]
fn the_generated_certificate_covers_localhost_and_versions_can_be_limited() {
    let mut node = Node::start_with(&TLS_ON);
    node.hec = node.hec.replace("127.0.0.1", "localhost");
    assert_eq!(health(&node, "skidway-cert.pem", &["-4", "--tls-max", "1.2"]), [200, 200]);
    let plain = curl(&[&node.rest.replace("https", "http")], b"");
    assert!(plain.status == 400 && plain.body.contains("use https://"), "{plain:?}");

    node.stop();
    node.write("etc/system/local/server.conf", format!("{}\nsslVersions = tls1.3", TLS_ON[1].1));
    node.serve();
    assert_eq!(health(&node, "skidway-cert.pem", &["--tls-max", "1.2"]), [0, 0]);
    assert_eq!(health(&node, "skidway-cert.pem", &[]), [200, 200]);
}

#[test]
fn hec_and_rest_can_each_require_a_client_certificate() {
    let (mut node, required) = (Node::configured(&[]), "requireClientCert = true");
    make_clients(&node);
    for (http, ssl, without) in [(required, "", [0, 200]), ("", required, [200, 0])] {
        node.write("etc/system/local/inputs.conf", format!("{}\n{http}", TLS_ON[0].1));
        let server = format!("{}\nsslRootCAPath = ours.crt\n{ssl}", TLS_ON[1].1);
        node.write("etc/system/local/server.conf", server);
        assert!(node.run(&["check"]).ok().ends_with("0 errors, 0 warnings\n"));
        node.serve();
        assert_eq!(health(&node, "skidway-cert.pem", &[]), without);
        for (client, expected) in [("stranger", without), ("friend", [200, 200])] {
            let pem = format!("{}/etc/auth/{client}.pem", node.home.display());
            assert_eq!(health(&node, "skidway-cert.pem", &["--cert", &pem]), expected, "{client}");
        }
        node.stop();
    }
}

#[test]
fn requiring_a_certificate_without_tls_draws_a_warning() {
    let node = Node::configured(&[("inputs.conf", "[http]\nrequireClientCert = true")]);
    assert!(node.run(&["check"]).ok().contains("requireClientCert: no effect, since TLS is off"));
}

#[test]
fn hec_may_have_versions_of_its_own() {
    let inputs = format!("{}\nsslVersions = tls1.3", TLS_ON[0].1);
    let node = Node::start_with(&[("inputs.conf", &inputs), TLS_ON[1]]);
    assert_eq!(health(&node, "skidway-cert.pem", &["--tls-max", "1.2"]), [0, 200]);
}

#[test]
fn accept_from_keeps_others_from_hec_and_rest() {
    let inputs = format!("{}\nacceptFrom = localhost, 127.0.0.2", TLS_ON[0].1);
    let server = format!("{}\n[httpServer]\nacceptFrom = !127.0.0.2, 127/8", TLS_ON[1].1);
    let node = Node::start_with(&[("inputs.conf", &inputs), ("server.conf", &server)]);
    for (from, expected) in
        [("127.0.0.1", [200, 200]), ("127.0.0.2", [200, 0]), ("127.0.0.3", [0, 200])]
    {
        assert_eq!(health(&node, "skidway-cert.pem", &["--interface", from]), expected, "{from}");
    }
    eventually("both refusals are logged", || {
        node.log().matches("acceptFrom does not allow it").count() == 2
    });
}
