//! Settings take effect, and mistakes in them are refused with their place.

use skidway_indexer::AppendError;

use super::{Node, conf, hec_config};

#[test]
fn mistakes_are_named() {
    let cases = [
        ("[http://a]\nindex = main", "", "[http://a] token: is required"),
        ("[http://z]\ntoken = plain", "", "is the same as that of [http://plain]"),
        ("[http://a]\ntoken = a\nindex = typo", "", ":3: [http://a] index: there is no index typo"),
        ("[http://a]\ntoken = a\nindexes = typo", "", "there is no index typo"),
        ("[http]\nreplyHeader.Content-Length = 1", "", "cannot send the header Content-Length"),
        ("[http]\nchannel_cookie = a;b", "", "not a valid name for a cookie"),
        ("[http]\nmaxEventSize = 0", "", "maxEventSize: must be from 1 byte"),
        ("", "max_memory = 200MB", "4 times max_content_length"),
    ];
    for (inputs, limits, expected) in cases {
        let message = hec_config(&conf(inputs, limits)).err().unwrap().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_disabled_token_needs_no_index_and_splunks_body_limit_is_accepted() {
    let conf =
        conf("[http://a]\ntoken = a\nindex = gone\ndisabled = 1", "max_content_length = 838860800");
    assert_eq!(hec_config(&conf).unwrap().example_token(), Some("plain"));
}

#[test]
fn a_full_queue_is_429_only_with_backpressure_on() {
    for (inputs, expected) in
        [("", (9, 503)), ("[http]\nbackpressureState = warn_at_80", (26, 429))]
    {
        let full = AppendError::QueueFull { limit_bytes: 1 };
        let code = Node::start(inputs, "").hec.committer.refusal(&full).code;
        assert_eq!((code.number(), code.status().as_u16()), expected);
    }
}
