use super::*;

fn first_group(pattern: &str, text: &[u8]) -> Result<Option<Vec<u8>>, RegexError> {
    let (regex, mut scratch) = (Regex::new(pattern)?, RegexScratch::default());
    Ok(regex.captures(text, &mut scratch)?.and_then(|captures| captures.get(1)).map(<[u8]>::to_vec))
}

#[test]
fn groups_capture_any_bytes() {
    for (pattern, text, expected) in [
        (r"(?<=id=)(\d++)", &b"x id=42;"[..], Some(&b"42"[..])),
        ("a(.)b", "aéb".as_bytes(), Some("é".as_bytes())),
        ("m=(.*)", b"m=caf\xe9 ok", Some(b"caf\xe9 ok")),
        ("(?i)(É)", b"\xff \xc3\xa9", Some("é".as_bytes())),
        ("(a)|b", b"b", None),
        ("(*NO_JIT)(b)", b"ab", Some(b"b")),
        ("(x*)", b"", Some(b"")),
    ] {
        assert_eq!(first_group(pattern, text).unwrap().as_deref(), expected, "{pattern}");
    }
    assert_eq!(
        Regex::new("(?<z>a)(b)(?P<a>c)").unwrap().names(),
        [("z".to_owned(), 1), ("a".to_owned(), 3)]
    );
    assert!(matches!(Regex::new("a("), Err(RegexError::Invalid { offset: 2, .. })));
}

#[test]
fn a_runaway_is_an_error() {
    let short = format!("{}!", "a".repeat(60));
    let just_under_the_limit_everywhere = format!("{}!", "a".repeat(20)).repeat(100_000);
    for (pattern, text) in [
        ("(a+)+$", &short),
        ("(*LIMIT_MATCH=4000000000)(a+)+$", &short),
        ("(*NO_JIT)(a+)+$", &short),
        ("(a+)+$", &just_under_the_limit_everywhere),
    ] {
        assert!(
            matches!(first_group(pattern, text.as_bytes()), Err(RegexError::Runaway { .. })),
            "{pattern}"
        );
    }
}

#[test]
fn sane_patterns_work_on_five_megabytes() {
    for filler in ["some words, ", "abcdefghijkl", "é ü ö ß "] {
        let text = format!("{} id=42", filler.repeat(5_000_000 / filler.len()));
        for pattern in
            [r"id=(\d+)", r"\w+=(\d+)", r".*id=(\d+)", r"(?s)^.*?=(\d+)$", r"^(?:[^=]|\n)*=(\d+)"]
        {
            assert_eq!(
                first_group(pattern, text.as_bytes()),
                Ok(Some(b"42".to_vec())),
                "{pattern} {filler}"
            );
        }
        assert_eq!(first_group(r".*id=(\d+)[xy]", text.as_bytes()), Ok(None), "{filler}");
    }
}

#[test]
fn windows_find_each_match_once() {
    let mut random = fastrand::Rng::with_seed(2);
    let text: String = (0..20_000).map(|_| if random.u8(..) < 3 { 'x' } else { 'é' }).collect();
    let replaced = Sed::new("s/(?=x)/-/g")
        .unwrap()
        .apply(text.as_bytes(), &mut RegexScratch::default())
        .unwrap();
    assert!(replaced == text.replace('x', "-x").as_bytes(), "seed 2");
}

#[test]
fn sed_substitutes_and_translates() {
    for (expression, text, expected) in [
        ("s/a/x/", "aaa", "xaa"),
        ("s/a/x/2", "aaa", "axa"),
        ("s/A/x/gi", "aaa", "xxx"),
        (r"s/(\d+)\/(\d+)/\2\/\1\n\\/g", "1/2", "2/1\n\\"),
        ("s/x*/-/g", "é1", "-é-1-"),
        ("s#/#_#g y/aé/éb/", "a/é", "é_b"),
    ] {
        let edited = Sed::new(expression)
            .unwrap()
            .apply(text.as_bytes(), &mut RegexScratch::default())
            .unwrap();
        assert_eq!(edited, expected.as_bytes(), "{expression}");
    }
    for expression in ["", "x/a/b/", "s/a/b", "s/a/b/q", "s/a/b/0", r"s/a/\1/", "y/ab/c/"] {
        assert!(Sed::new(expression).is_err(), "{expression}");
    }
}
