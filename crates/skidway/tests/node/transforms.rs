//! A Splunk host's `props.conf` and `transforms.conf`, applied to events from HEC.

use serde_json::json;

use crate::harness::{Node, eventually};

const PROPS: &str = r"
[shop]
SHOULD_LINEMERGE = false
TIME_PREFIX = ^\[
TIME_FORMAT = %d/%m/%Y %H:%M:%S
TZ = America/New_York
MAX_DAYS_AGO = 10951
SEDCMD-cards = s/\b\d{12}(\d{4})\b/XXXX\1/g
TRANSFORMS-route = drop_debug, to_audit, set_host
TRANSFORMS-fields = add_user
RULESET-size = add_size

[risky]
SEDCMD-mask = s/(x+x+)+y/#/
";

const TRANSFORMS: &str = r#"
[drop_debug]
REGEX = \bDEBUG\b
DEST_KEY = queue
FORMAT = nullQueue

[to_audit]
REGEX = \blogin\b
DEST_KEY = _MetaData:Index
FORMAT = audit

[set_host]
REGEX = \bon (\S+)
DEST_KEY = MetaData:Host
FORMAT = host::$1

[add_user]
REGEX = \bby (\w+)
FORMAT = who::$1
WRITE_META = true

[add_size]
INGEST_EVAL = size=len(_raw), who:=upper(who), \
    sourcetype=if(index="audit", "shop:audit", sourcetype)
"#;

fn start() -> Node {
    Node::start_with(&[
        ("props.conf", PROPS),
        ("transforms.conf", TRANSFORMS),
        ("indexes.conf", "[audit]\n"),
    ])
}

#[test]
fn raw_events_are_timed_masked_routed_and_dropped() {
    let node = start();
    let lines = "[01/07/2026 08:00:00] paid 4111111111111111 by al on web1\n\
                 [01/07/2026 08:00:01] DEBUG noise on web1\n\
                 [01/12/2026 08:00:00] login by bo on web2\n";
    assert_eq!(node.post("/services/collector/raw?sourcetype=shop", lines).status, 200);
    let rows = node.search(
        "index=* | sort _time | eval at=floor(_time) | table at index host sourcetype who size _raw",
    );
    let expected = [
        json!({"at": "1782907200", "index": "main", "host": "web1", "sourcetype": "shop",
               "who": "AL", "size": "49",
               "_raw": "[01/07/2026 08:00:00] paid XXXX1111 by al on web1"}),
        json!({"at": "1796130000", "index": "audit", "host": "web2", "sourcetype": "shop:audit",
               "who": "BO", "size": "41", "_raw": "[01/12/2026 08:00:00] login by bo on web2"}),
    ];
    assert_eq!(rows, expected);
    assert_eq!(node.count("index=* 4111111111111111"), 0);
}

#[test]
fn envelopes_are_transformed_and_keep_their_time_and_fields() {
    let node = start();
    let envelope = |text| json!({"time": 1_790_000_000, "sourcetype": "shop", "fields": {"zone": ["a", "b"]}, "event": text});
    node.send(format!("{}{}", envelope("DEBUG"), envelope("login 4111111111111111 by al")));
    let rows = node.search(
        "index=* | eval at=floor(_time), zones=mvjoin(zone, \"+\") | table at index who zones _raw",
    );
    let expected = json!({"at": "1790000000", "index": "audit", "who": "AL", "zones": "a+b",
                          "_raw": "login XXXX1111 by al"});
    assert_eq!(rows, [expected]);
}

#[test]
fn a_failed_mask_is_logged_and_stores_no_secret() {
    let node = start();
    let text = format!("hunter2 {}!y", "x".repeat(60));
    node.send(json!({"sourcetype": "risky", "event": text}).to_string());
    let rows = node.search("index=main transform_error=* | table _raw");
    assert_eq!(rows, [json!({"_raw": "[text withheld: SEDCMD-mask failed]"})]);
    eventually("the failure is logged", || node.log().contains("SEDCMD-mask failed"));
    assert!(!node.log().contains("hunter2"));
}

#[test]
fn a_missing_transform_is_refused_with_its_line() {
    let node = Node::configured(&[("props.conf", "[shop]\nTRANSFORMS-a = nowhere\n")]);
    let checked = node.run(&["check"]);
    assert_eq!(checked.code, Some(1), "{checked:?}");
    for message in [checked.stdout, node.run(&["serve"]).failed()] {
        assert!(message.contains("props.conf:2") && message.contains("[nowhere]"), "{message}");
    }
}
