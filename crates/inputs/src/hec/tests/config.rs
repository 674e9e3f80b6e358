//! Settings take effect, and mistakes in them are refused with their place.

use super::{Node, conf, hec_config};

#[test]
fn mistakes_are_named() {
    let cases = [
        ("[http://a]\nindex = main", "", "[http://a] token: is required"),
        ("[http://z]\ntoken = plain", "", "is the same as that of [http://plain]"),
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
fn doubtful_values_draw_a_warning() {
    let cases = [
        ("[http://a]\ntoken = a\nindex = typo", "", Some("index: there is no index typo")),
        (
            "[http://a]\ntoken = a\nindexes = main, typo",
            "",
            Some("indexes: there is no index typo"),
        ),
        ("[http://a]\ntoken = a\nindex = typo\ndisabled = 1", "", None),
        ("", "max_content_length = 838860800", Some("may now take 3200 MB")),
        ("", "max_content_length = 838860800\nmax_memory = 4GB", None),
    ];
    for (inputs, limits, expected) in cases {
        let warnings = hec_config(&conf(inputs, limits)).unwrap().warnings;
        assert_eq!(warnings.len(), usize::from(expected.is_some()), "{warnings:?}");
        assert!(expected.is_none_or(|it| warnings[0].message.contains(it)), "{warnings:?}");
    }
}

#[tokio::test]
async fn a_token_whose_index_is_missing_can_only_write_to_others() {
    let node = Node::start("[http://a]\ntoken = a\nindex = gone", "");
    for (path, body, code) in [
        ("/raw", "text", 7),
        ("/event", r#"{"event":1}"#, 7),
        ("/event", r#"{"event":1,"index":"web"}"#, 0),
    ] {
        assert_eq!(node.post("a", path, body).await.json()["code"], code);
    }
    assert_eq!(node.events().len(), 1);
}
