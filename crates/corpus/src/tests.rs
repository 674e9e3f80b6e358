use std::collections::HashSet;

use serde_json::Value;

use crate::line::Line;
use crate::{Corpus, Generator, Meta};

fn take(mut generator: Generator, events: usize) -> Vec<(Meta, String)> {
    let next = |_| {
        let mut text = Vec::new();
        (generator.next(&mut text), String::from_utf8(text).unwrap())
    };
    (0..events).map(next).collect()
}

#[test]
fn the_seed_fixes_every_byte() {
    for corpus in Corpus::ALL {
        assert_eq!(take(corpus.generator(1), 200), take(corpus.generator(1), 200));
        assert_ne!(take(corpus.generator(1), 200), take(corpus.generator(2), 200));
    }
}

#[test]
fn envelopes_are_json_that_holds_the_event() {
    for (meta, text) in take(Corpus::Mixed.generator(3), 30_000) {
        assert!(!text.contains('`'), "unknown slot in {text}");
        let mut envelope = Vec::new();
        meta.append_envelope(text.as_bytes(), &mut envelope);
        let envelope: Value = serde_json::from_slice(&envelope).expect(&text);
        let event = if meta.is_json { text.parse().unwrap() } else { Value::from(text) };
        assert_eq!(envelope["event"], event);
        assert_eq!(envelope["host"], meta.host);
        let millis = (envelope["time"].as_f64().unwrap() * 1e3).round() as i64;
        assert_eq!(millis * 1000, meta.time);
    }
}

#[test]
fn events_have_the_documented_size() {
    for (corpus, expected) in [(Corpus::Access, 274), (Corpus::Json, 285)] {
        let bytes: usize = take(corpus.generator(4), 20_000).iter().map(|e| e.1.len()).sum();
        assert!((bytes / 20_000).abs_diff(expected) <= 8, "{corpus:?}: {}", bytes / 20_000);
    }
}

#[test]
fn times_end_near_now() {
    let now = 1_800_000_000_000_000;
    let events = take(Corpus::Syslog.generator_ending_at(5, 10_000, now), 10_000);
    assert!(events[9_999].0.time.abs_diff(now) < 4_000_000);
    assert!(events[0].0.time.abs_diff(now - 20_000_000) < 4_000_000);
    assert!(!events.is_sorted_by_key(|(meta, _)| meta.time));
}

#[test]
fn fields_have_realistic_cardinalities() {
    let events = take(Corpus::Json.generator(6), 20_000);
    let objects: Vec<Value> = events.iter().map(|(_, text)| text.parse().unwrap()).collect();
    let distinct = |key: &str| {
        objects.iter().filter_map(|object| object[key].as_str()).collect::<HashSet<_>>().len()
    };
    assert_eq!(distinct("request_id"), 20_000);
    assert_eq!(distinct("service"), 12);
    assert_eq!(distinct("level"), 4);
    assert!((9_000..13_000).contains(&distinct("user")), "{}", distinct("user"));
    assert_eq!(events.iter().map(|(meta, _)| meta.host).collect::<HashSet<_>>().len(), 36);
}

#[test]
fn users_have_distinct_names() {
    let mut rng = fastrand::Rng::with_seed(0);
    let name = |user| {
        let mut name = Vec::new();
        Line::new(&mut name, &mut rng, 0, user, 0).fill("`user`");
        name
    };
    assert_eq!((0..50_000).map(name).collect::<HashSet<_>>().len(), 50_000);
}
