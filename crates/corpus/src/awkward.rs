//! Events made to trip an encoder or a search: regular enough to be shredded, and full of the
//! bytes where the rules for tokens, JSON and pairs have their edges.

use fastrand::Rng;

/// The keys that templates use, as a search would name them.
pub const AWKWARD_FIELDS: [&str; 12] =
    ["a", "b", "id", "user_id", "msg", "n.a", "n.id", "l{}", "l{}.a", "x_y", "é", "absent"];

const KEYS: [&str; 9] = ["a", "b", "id", "user_id", "user.id", "msg", "x-y", "_1a", "é"];
const WORDS: [&str; 16] = [
    "error",
    "Error",
    "ERRORS",
    "GET",
    "pixel",
    "8",
    "10",
    "007",
    "beef",
    "ошибка",
    "ОШИБКА",
    "v1",
    "20",
    "1.0",
    "1",
    "null",
];
const GLUE: [&str; 34] = [
    " ", " ", " ", "  ", ",", ",,", ", ", ";", "|", "\t", "\n", "\"", "\"", "=", " = ", "==", ".",
    ".", "-", "--", "_", "/", ":", "?", "&", "(", ")", "[", "]", "%", "%20", "%2520", "\\", "~",
];

#[derive(Clone)]
enum Piece {
    Fixed(&'static str),
    /// A kind of value, and whether it must be written as the inside of a JSON string.
    Hole(u8, bool),
}

pub struct Awkward {
    rng: Rng,
    templates: Vec<Vec<Piece>>,
    /// One event in this many is damaged at random.
    damage: usize,
    escapes_letters: bool,
}

impl Awkward {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let templates = (0..rng.usize(1..5)).map(|_| template(&mut rng)).collect();
        Self {
            damage: [3, 50, usize::MAX][rng.usize(..3)],
            escapes_letters: rng.u8(..6) == 0,
            templates,
            rng,
        }
    }

    pub fn event(&mut self) -> Vec<u8> {
        let mut text = Vec::new();
        for piece in self.templates[self.rng.usize(..self.templates.len())].clone() {
            match piece {
                Piece::Fixed(fixed) => text.extend(fixed.bytes()),
                Piece::Hole(kind, false) => text.extend(value(&mut self.rng, kind).bytes()),
                Piece::Hole(kind, true) => value(&mut self.rng, kind)
                    .chars()
                    .for_each(|letter| self.escape(letter, &mut text)),
            }
        }
        if self.rng.usize(..self.damage) == 0 {
            let start = self.rng.usize(..=text.len());
            let end = text.len().min(start + self.rng.usize(..3));
            let noise: Vec<u8> = (0..self.rng.usize(..4)).map(|_| self.rng.u8(..)).collect();
            text.splice(start..end, noise);
        }
        text
    }

    /// A search pattern cut out of `text`, sometimes with wildcards or in another case.
    pub fn pattern(&mut self, text: &[u8]) -> String {
        let rng = &mut self.rng;
        let letters: Vec<char> = String::from_utf8_lossy(text).chars().collect();
        let mut start = rng.usize(..=letters.len());
        let mut end = letters.len().min(start + rng.usize(1..12));
        if rng.u8(..4) > 0 {
            start -=
                letters[..start].iter().rev().take_while(|letter| letter.is_alphanumeric()).count();
            end += letters[end..].iter().take_while(|letter| letter.is_alphanumeric()).count();
        }
        let mut pattern = letters[start..end].to_vec();
        for _ in 0..[0, 0, 0, 1, 1, 2][rng.usize(..6)] {
            let start = [0, pattern.len(), rng.usize(..=pattern.len())][rng.usize(..3)];
            pattern.splice(start..pattern.len().min(start + rng.usize(..3)), ['*']);
        }
        let pattern = String::from_iter(pattern);
        if rng.u8(..4) == 0 { pattern.to_uppercase() } else { pattern }
    }

    fn escape(&mut self, letter: char, text: &mut Vec<u8>) {
        let by_choice =
            self.rng.u8(..8) == 0 && (self.escapes_letters || !letter.is_ascii() || letter == '&');
        match letter {
            '"' | '\\' => text.extend([b'\\', letter as u8]),
            '\n' => text.extend(b"\\n"),
            '\t' => text.extend(b"\\t"),
            _ if by_choice => text.extend(format!("\\u{:04x}", u32::from(letter)).bytes()),
            _ => text.extend(letter.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
}

fn pick(rng: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[rng.usize(..choices.len())]
}

const BARE_KINDS: u8 = 4;
const KINDS: u8 = 17;

fn value(rng: &mut Rng, kind: u8) -> String {
    match kind {
        0 => rng.u32(..12).to_string(),
        1 => (rng.u64(..) >> rng.u32(..64)).to_string(),
        2 => format!("{}.{:02$}", rng.i32(-3..20), rng.u32(..60), rng.usize(1..3)),
        3 => [pick(rng, &["null", "true"]).to_owned(), rng.u32(..3000).to_string()][rng.usize(..2)]
            .clone(),
        4 => format!("{:04}", rng.u32(..3000)),
        5 => format!("user{}ms", rng.u32(..3000)),
        6 => format!("{:08x}-{:03x}", rng.u32(..), rng.u32(..4096)),
        7 => format!("{:06X}", rng.u32(..1 << 24)),
        8 => format!("10.{}.{}.{}", rng.u8(..3), rng.u8(..12), rng.u8(..)),
        9 => pick(rng, &WORDS).to_owned(),
        10 => format!(
            "/{}/{}?{}={}&b={}",
            pick(rng, &WORDS),
            rng.u16(..),
            pick(rng, &KEYS),
            pick(rng, &WORDS),
            rng.u8(..9)
        ),
        11 => format!(
            "{} {} {}={}",
            pick(rng, &WORDS),
            pick(rng, &WORDS),
            pick(rng, &KEYS),
            rng.u16(..)
        ),
        12 => format!("{}{}{}", rng.u16(..), pick(rng, &GLUE), pick(rng, &WORDS)),
        13 => pick(rng, &["", " ", "x", ")"]).to_owned(),
        14 => format!("{:02}.{}s", rng.u32(..60), rng.u64(..) >> rng.u32(8..64)),
        15 => format!("{:.*}", rng.usize(..4), (rng.f64() - 0.1) * 100.0),
        _ => (0..rng.usize(..6)).flat_map(|_| [pick(rng, &WORDS), pick(rng, &GLUE)]).collect(),
    }
}

fn template(rng: &mut Rng) -> Vec<Piece> {
    let mut pieces = Vec::new();
    if rng.bool() {
        push_object(rng, 0, &mut pieces);
        return pieces;
    }
    for _ in 0..rng.usize(1..9) {
        let hole = Piece::Hole(rng.u8(..KINDS), false);
        let (key, quote) = (Piece::Fixed(pick(rng, &KEYS)), Piece::Fixed("\""));
        match rng.u8(..6) {
            0 | 1 => pieces.extend([key, Piece::Fixed(pick(rng, &["=", "=", " = "])), hole]),
            2 => pieces.extend([key, Piece::Fixed("=\""), hole, quote]),
            3 => pieces.extend([quote.clone(), hole, quote]),
            4 => pieces.push(Piece::Fixed(pick(rng, &WORDS))),
            _ => pieces.push(hole),
        }
        pieces.push(Piece::Fixed(if rng.bool() { " " } else { pick(rng, &GLUE) }));
    }
    pieces.truncate(pieces.len() - rng.usize(..2));
    pieces
}

fn push_object(rng: &mut Rng, depth: usize, pieces: &mut Vec<Piece>) {
    for member in 0..rng.usize(1..6) {
        pieces.push(Piece::Fixed(if member == 0 { "{" } else { pick(rng, &[",", ", "]) }));
        match rng.u8(..if depth < 2 { 7 } else { 5 }) {
            5 => {
                pieces.push(Piece::Fixed("\"n\":"));
                push_object(rng, depth + 1, pieces);
            }
            6 => {
                for element in 0..rng.usize(1..4) {
                    pieces.push(Piece::Fixed(if element == 0 { "\"l\":[" } else { "," }));
                    if rng.u8(..3) == 0 {
                        push_object(rng, depth + 1, pieces)
                    } else {
                        push_scalar(rng, pieces)
                    }
                }
                pieces.push(Piece::Fixed("]"));
            }
            _ => {
                pieces.extend(
                    ["\"", pick(rng, &KEYS), pick(rng, &["\":", "\" : "])].map(Piece::Fixed),
                );
                push_scalar(rng, pieces);
            }
        }
    }
    pieces.push(Piece::Fixed("}"));
}

fn push_scalar(rng: &mut Rng, pieces: &mut Vec<Piece>) {
    if rng.u8(..3) == 0 {
        pieces.push(Piece::Hole(rng.u8(..BARE_KINDS), false));
    } else {
        pieces.extend([Piece::Fixed("\""), Piece::Hole(rng.u8(..KINDS), true), Piece::Fixed("\"")]);
    }
}
