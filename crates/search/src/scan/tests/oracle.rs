//! The plain evaluator: one event at a time, from its text, with no columns and no filters.

use skidway_event::Event;
use skidway_event::json::{self, Kind};
use skidway_event::kv::Pairs;
use skidway_spl::{Comparison, SearchExpr};

use crate::scan::filter::{ValueTest, term_of};

pub fn matches(tree: &SearchExpr, event: &Event<'_>) -> bool {
    let passes = |values: Vec<Vec<u8>>, test: ValueTest| {
        values.iter().any(|value| test.on_text(value, &mut Vec::new()))
    };
    match tree {
        SearchExpr::And(operands) => operands.iter().all(|operand| matches(operand, event)),
        SearchExpr::Or(operands) => operands.iter().any(|operand| matches(operand, event)),
        SearchExpr::Not(operand) => !matches(operand, event),
        SearchExpr::Term(literal) => term_of(literal).matches(event.raw, &mut Vec::new()),
        SearchExpr::Compare { field, op, value } => {
            passes(values(field, event), ValueTest::compare(*op, value))
        }
        SearchExpr::In { field, values: choices } => {
            passes(values(field, event), ValueTest::one_of(choices))
        }
        SearchExpr::Indexed { field, value } => {
            passes(indexed(field, event), ValueTest::compare(Comparison::Equal, value))
        }
        SearchExpr::Time(_) => unreachable!("random searches have no modifiers"),
    }
}

pub fn values(field: &str, event: &Event<'_>) -> Vec<Vec<u8>> {
    match field {
        "_raw" => vec![event.raw.to_vec()],
        "host" => vec![event.labels[1].to_vec()],
        _ => Some(indexed(field, event))
            .filter(|values| !values.is_empty())
            .unwrap_or_else(|| extracted(field, event.raw)),
    }
}

fn indexed(field: &str, event: &Event<'_>) -> Vec<Vec<u8>> {
    let mut values = Vec::new();
    json::walk(event.fields, |path, leaf| {
        if path.strip_suffix(b"{}").unwrap_or(path) == field.as_bytes() {
            values.push(leaf.text().to_vec());
        }
    });
    values
}

fn extracted(field: &str, raw: &[u8]) -> Vec<Vec<u8>> {
    let (mut values, mut strings) = (Vec::new(), Vec::new());
    let is_json = json::looks_like_document(raw)
        && json::walk(raw, |path, leaf| {
            values.extend((path == field.as_bytes()).then(|| leaf.text().to_vec()));
            strings.extend((leaf.kind == Kind::String).then(|| leaf.text().to_vec()));
        });
    if !is_json {
        (values, strings) = (Vec::new(), vec![raw.to_vec()]);
    }
    for text in &strings {
        Pairs::default().each(text, |name, value| {
            if values.is_empty() && name == field.as_bytes() {
                values.push(value.to_vec());
            }
        });
    }
    values
}
