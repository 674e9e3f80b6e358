//! Runs scenarios.txt.

use hyper::Request;
use hyper::header::{HeaderName, HeaderValue};
use serde_json::{Value, json};
use skidway_event::{Event, Label};

use super::{ARRIVAL, Node, request};

const INPUTS: &str = "
[http]
channel_cookie = sticky
replyHeader.X-Node = one
crossOriginSharingPolicy = !https://old.example.com, https://*.example.com
crossOriginSharingHeaders = X-Trace

[http://off]
token = off
disabled = 1

[http://strict]
token = strict
indexes = web, audit
host = fixed
source = app
sourcetype = access
allowQueryStringAuth = true

[http://proxied]
token = proxied
connection_host = proxied_ip
";

#[derive(Default)]
struct Step {
    line: usize,
    request: Request<Vec<&'static str>>,
    reply: &'static str,
    reply_headers: Vec<(&'static str, &'static str)>,
    events: Vec<Value>,
}

fn header(text: &str) -> (&str, &str) {
    text.split_once(':').map(|(name, value)| (name, value.trim())).unwrap()
}

fn scenarios() -> Vec<Vec<Step>> {
    let mut scenarios: Vec<Vec<Step>> = Vec::new();
    let lines = include_str!("scenarios.txt").lines().zip(1..);
    for (text, line) in lines.skip_while(|(text, _)| !text.starts_with("##")) {
        let (kind, rest) = text.split_once(' ').unwrap_or((text, ""));
        match (kind, scenarios.last_mut().and_then(|steps| steps.last_mut())) {
            ("", _) => {}
            ("##", _) => scenarios.push(Vec::new()),
            ("+", Some(step)) => match (header(rest), step.request.headers_mut()) {
                ((name, ""), headers) => drop(headers.remove(name)),
                ((name, value), headers) => {
                    let name = HeaderName::try_from(name).unwrap();
                    headers.insert(name, HeaderValue::from_static(value));
                }
            },
            (">", Some(step)) => step.request.body_mut().push(rest),
            ("<", Some(step)) => step.reply = rest,
            ("~", Some(step)) => step.reply_headers.push(header(rest)),
            ("=", Some(step)) => step.events.push(serde_json::from_str(rest).unwrap()),
            (method, _) => {
                let request = request("plain", rest).method(method).body(Vec::new()).unwrap();
                scenarios.last_mut().unwrap().push(Step { line, request, ..Step::default() });
            }
        }
    }
    scenarios
}

fn described(event: Event<'_>) -> Value {
    let text = |bytes| Value::from(str::from_utf8(bytes).unwrap());
    let time = if event.time == ARRIVAL { json!("arrival") } else { json!(event.time) };
    let mut parts = json!({ "raw": text(event.raw), "fields": text(event.fields), "time": time });
    for label in Label::ALL {
        parts[label.name()] = text(event.labels[label as usize]);
    }
    parts
}

#[tokio::test]
async fn every_scenario_holds() {
    let scenarios = scenarios();
    assert!(!scenarios.is_empty());
    for steps in scenarios {
        let node = Node::start(INPUTS, "");
        for Step { line, request, reply, reply_headers, events } in steps {
            let before: Vec<Value> = node.events().iter().map(described).collect();
            let (head, lines) = request.into_parts();
            let body = http_body_util::Full::from(lines.join("\n"));
            let answer = node.send(Request::from_parts(head, body)).await;
            assert_eq!(format!("{} {}", answer.status, answer.text).trim(), reply, "line {line}");
            for (name, value) in reply_headers {
                assert_eq!(answer.header(name), value, "line {line}");
            }
            let mut stored: Vec<Value> = node.events().iter().map(described).collect();
            for old in before {
                stored.remove(stored.iter().position(|event| *event == old).unwrap());
            }
            assert_eq!(stored.len(), events.len(), "line {line}: {stored:?}");
            for wanted in events {
                let parts = wanted.as_object().unwrap();
                let fits = |event: &Value| parts.iter().all(|(key, part)| event[key] == *part);
                let place = stored.iter().position(fits);
                stored
                    .remove(place.unwrap_or_else(|| panic!("line {line}: {wanted} in {stored:?}")));
            }
        }
    }
}
