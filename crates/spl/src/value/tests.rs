use super::*;

#[test]
fn only_plain_decimal_text_is_a_number() {
    for (text, number) in
        [("0", 0.0), ("-12", -12.0), ("+1.50", 1.5), (".5", 0.5), ("5.", 5.0), ("1e3", 1e3)]
    {
        assert_eq!(parse_number(text.as_bytes()), Some(number), "{text}");
    }
    for text in [
        "", "-", ".", "1.2.3", " 1", "1 ", "0x10", "inf", "-inf", "NaN", "1e", "1e999", "1,000",
        "--1",
    ] {
        assert_eq!(parse_number(text.as_bytes()), None, "{text}");
    }
}

#[test]
fn the_fast_number_path_agrees_with_the_standard_library() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..50_000 {
        let text: String = (0..random.usize(1..19))
            .map(|_| char::from(*random.choice(b"01234567890123456789.-e").unwrap()))
            .collect();
        let expected = text.parse::<f64>().ok().filter(|number| number.is_finite());
        assert_eq!(parse_number(text.as_bytes()), expected, "seed 1: {text}");
    }
}

#[test]
fn numbers_are_written_plainly() {
    for (number, text) in [
        (3.0, "3"),
        (-0.0, "0"),
        (0.1 + 0.2, "0.3"),
        (1.1 * 3.0, "3.3"),
        (1.0 / 3.0, "0.3333333333333333"),
        (1_700_000_000.000_001, "1700000000.000001"),
        (0.000_001, "0.000001"),
        (1e20, "100000000000000000000"),
        (1.5e300, "1.5e300"),
    ] {
        assert_eq!(Value::Number(number).into_text().unwrap(), text.as_bytes(), "{text}");
    }
}

#[test]
fn numbers_sort_before_addresses_before_text() {
    let sorted = [
        "-9007199254740993",
        "-9007199254740992",
        "2",
        "10",
        "9007199254740992",
        "9007199254740993",
        "9.0.0.1",
        "10.0.0.1",
        "::1",
        "",
        "1a",
        "Z",
        "a",
    ];
    for (i, left) in sorted.iter().enumerate() {
        for (j, right) in sorted.iter().enumerate() {
            assert_eq!(
                Value::from(*left).compare(&Value::from(*right)),
                i.cmp(&j),
                "{left} {right}"
            );
        }
        assert!(Value::from(*left).compare(&Value::Null).is_lt());
    }
    assert!(compare_text(b"1.0", b"1").is_eq());
}
