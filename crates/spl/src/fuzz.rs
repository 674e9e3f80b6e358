//! No input makes a parser or the evaluator panic.

use fastrand::Rng;

use crate::time::{TimeFormat, TimeSpan, TimeZone, parse_time};
use crate::*;

const SEED: u64 = 7;

#[rustfmt::skip]
const TOKENS: &[&str] = &[
    " ", " ", "(", ")", "\"", "'", "\\", "|", ",", "=", "!", "<", ".", "-", "+", "*", "/", "%", "::", ":", "```", "`", "[", "{",
    "}", "@", "é", "“", "\n", "\t", "a", "s", "d", "w", "y", "e", "z", "N", "0", "1", "99999999999", " OR ", " AND ", "NOT ",
    " IN ", " LIKE ", "TERM(", "if(", "earliest=", "|eval ", "s/", "%Y", "%j", "%U", "mon",
];

#[rustfmt::skip]
const ARGUMENTS: &[&str] = &[
    "f", "g", "null()", "f=g", "0", "1", "-1", "2.5", "36", "400", "1e18", "-1e300", "9223372036854775808", "1e-300", "\"\"",
    "\"é\"", "\"%s\"", "\"%*.*g\"", "\"%c%x\"", "\"%+\"", "\"-1mon@w1\"", "\"1d\"", "\"(.)\"", "\"\\1\"", "\"duration\"", "\"commas\"",
];

fn soup(random: &mut Rng) -> String {
    (0..random.usize(..10)).map(|_| TOKENS[random.usize(..TOKENS.len())]).collect()
}

fn call(random: &mut Rng, depth: usize) -> String {
    if depth == 0 || random.u8(..3) == 0 {
        return ARGUMENTS[random.usize(..ARGUMENTS.len())].to_owned();
    }
    let function = functions().nth(random.usize(..functions().count())).unwrap();
    let args: Vec<_> = (0..random.usize(1..4)).map(|_| call(random, depth - 1)).collect();
    format!("{}({})", function.name(), args.join(","))
}

/// Whether the text compiled.
fn evaluate(text: &str, other: &str, scratch: &mut Scratch) -> bool {
    let context = Context { now: 0, zone: TimeZone::UTC };
    let program = Args::new(text).expr().and_then(|expr| Program::new(&expr, &context));
    let Ok(program) = program.map_err(|error| error.render(text)) else { return false };
    let several = Value::Multi([&b"\xff\xc3"[..], b"", b"-7"].map(Into::into).to_vec());
    for values in [[other.into(), several.clone()], [several, Value::from(&b"a\xa9"[..])]] {
        let _ = program.eval(&|slot: usize| values[slot % 2].borrowed(), scratch);
    }
    true
}

fn parse_every_way(text: &str, other: &str, scratch: &mut Scratch) {
    for command in split_pipeline(text).map_err(|error| error.render(text)).unwrap_or_default() {
        let args = || command.args;
        let errors = [
            args().search().err(),
            args().assignments().err(),
            args().fields(&["a"]).err(),
            args().option(&["a"]).err(),
        ];
        errors
            .iter()
            .flatten()
            .for_each(|error| assert!(text.get(error.span.start..error.span.end).is_some()));
    }
    let _ = parse_time(text, 0, &TimeZone::UTC);
    let _ = TimeSpan::parse(text).map(|span| span.next(i64::MIN, &TimeZone::UTC));
    let _ = TimeFormat::new(text)
        .map(|format| format.parse_prefix(other.as_bytes())?.0.resolve(0, &TimeZone::UTC));
    let _ = Sed::new(text).map(|sed| sed.apply(other.as_bytes(), &mut scratch.regex));
    evaluate(text, other, scratch);
}

#[test]
fn nothing_panics() {
    let mut random = Rng::with_seed(SEED);
    let mut scratch = Scratch::default();
    let mut compiled = 0;
    for _ in 0..30_000 {
        let (text, other, call) = (soup(&mut random), soup(&mut random), call(&mut random, 2));
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            parse_every_way(&text, &other, &mut scratch);
            compiled += usize::from(evaluate(&call, &other, &mut scratch) && call.len() > 12);
        }));
        assert!(outcome.is_ok(), "seed {SEED}: {text:?}, {other:?}, {call:?}");
    }
    assert!(compiled > 1000, "only {compiled} calls compiled");
}
