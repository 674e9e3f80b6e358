//! Who gets into the REST API.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::harness::{EXPORT, Node, PASSWORD, TOKEN, curl, files_under, run};

fn status_as(node: &Node, user: &str) -> u16 {
    curl(&[&format!("{}{EXPORT}", node.rest), "-u", user, "-d", "search=*"], b"").status
}

fn sha_crypt(password: &str) -> String {
    run(Command::new("openssl").args(["passwd", "-6", password]), b"").ok().trim().to_owned()
}

#[test]
fn only_the_right_password_gets_in_even_after_it_is_remembered() {
    let node = Node::start();
    let right = format!("admin:{PASSWORD}");
    for _ in 0..2 {
        for wrong in ["admin:", "admin:hush", &format!("{right} "), &format!("other:{PASSWORD}")] {
            assert_eq!(status_as(&node, wrong), 401, "{wrong}");
        }
        assert_eq!(status_as(&node, &right), 200);
    }
    assert!(node.log().contains("wrong user name or password") && !node.log().contains("hush"));
}

#[test]
fn without_credentials_only_health_answers() {
    let node = Node::start();
    let at = |path| format!("{}{path}", node.rest);
    let token = format!("Authorization: Splunk {TOKEN}");
    let reply = curl(&[&at(EXPORT), "-H", &token, "-d", "search=*&output_mode=json"], b"");
    assert!(reply.status == 401 && reply.head.contains("www-authenticate: basic"), "{reply:?}");
    assert_eq!(reply.json()["messages"][0]["type"], "ERROR");
    for path in ["/services/skidway/status", "/services/skidway/search", "/nothing"] {
        assert_eq!(curl(&[&at(path)], b"").status, 401, "{path}");
    }
    assert_eq!(curl(&[&at("/services/skidway/health")], b"").json()["healthy"], true);
    let status = curl(&[&at("/services/skidway/status"), "-u", &format!("admin:{PASSWORD}")], b"");
    assert_eq!(status.json()["listeners"]["hec"], node.hec);
    let folder = fs::metadata(node.home.join("var/run")).unwrap();
    assert_eq!(folder.permissions().mode() & 0o777, 0o700);
}

#[test]
fn a_seed_leaves_only_a_hash_and_a_later_one_resets_it() {
    let mut node = Node::start();
    for file in files_under(&node.home.join("etc")) {
        assert!(!fs::read_to_string(&file).unwrap().contains(PASSWORD), "{file:?}");
    }
    assert!(
        fs::read_to_string(node.home.join("etc/passwd")).unwrap().starts_with(":admin:$argon2id$")
    );
    node.stop();
    let seed = format!("[user_info]\nHASHED_PASSWORD = {}", sha_crypt("new:öne"));
    node.write("etc/system/local/user-seed.conf", seed);
    node.serve();
    assert_eq!(status_as(&node, &format!("admin:{PASSWORD}")), 401);
    assert_eq!(status_as(&node, "admin:new:öne"), 200);
}

#[test]
fn a_copied_passwd_file_admits_only_administrators() {
    let mut node = Node::configured(&[]);
    let hash = sha_crypt("shared");
    node.write("etc/passwd", format!(":ada:{hash}::Ada:power;admin::\n:bob:{hash}::Bob:user::\n"));
    node.serve();
    assert_eq!([status_as(&node, "ada:shared"), status_as(&node, "bob:shared")], [200, 401]);
    assert!(node.log().contains("bob cannot log in"));
}
