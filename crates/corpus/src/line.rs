//! Writes one event from templates.
//!
//! A template is text with slots between backticks. A slot is a name (`user`), a range of numbers
//! (`1-500`), a number of hex digits (`#16`), or alternatives (`eth0|eth1`).

use fastrand::Rng;
use jiff::{Timestamp, civil::DateTime, tz::Offset};

use crate::vocabulary::{self, Weighted};

/// A number below `limit`, small ones far more often than large.
pub(crate) fn skewed(rng: &mut Rng, limit: u64) -> u64 {
    let uniform = rng.f64();
    (uniform * uniform * uniform * limit as f64) as u64
}

/// Turns a rank into bits that look random but are the same each time.
fn scramble(rank: u64) -> u64 {
    Rng::with_seed(rank).u64(..)
}

/// The event being written.
pub(crate) struct Line<'a> {
    out: &'a mut Vec<u8>,
    pub rng: &'a mut Rng,
    pub time: i64,
    civil: DateTime,
    /// Fixes the user's name, address and browser.
    pub user: u64,
    sequence: u64,
}

impl<'a> Line<'a> {
    pub fn new(
        out: &'a mut Vec<u8>,
        rng: &'a mut Rng,
        time: i64,
        user: u64,
        sequence: u64,
    ) -> Self {
        let civil = Offset::UTC.to_datetime(Timestamp::from_microsecond(time).unwrap_or_default());
        Self { out, rng, time, civil, user, sequence }
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    pub fn pick<T: Copy>(&mut self, table: &Weighted<T>) -> T {
        let total: u32 = table.iter().map(|(weight, _)| weight).sum();
        let mut left = self.rng.u32(..total);
        let mut at = 0;
        while left >= table[at].0 {
            left -= table[at].0;
            at += 1;
        }
        table[at].1
    }

    pub fn any<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    pub fn text(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    pub fn fill_one_of(&mut self, templates: &Weighted<&str>) {
        let template = self.pick(templates);
        self.fill(template);
    }

    pub fn fill_sometimes(&mut self, percent: u8, template: &str) {
        if self.chance(percent) {
            self.fill(template);
        }
    }

    pub fn fill(&mut self, template: &str) {
        let mut pieces = template.as_bytes().split(|&byte| byte == b'`');
        while let Some(literal) = pieces.next() {
            self.out.extend_from_slice(literal);
            if let Some(slot) = pieces.next() {
                self.slot(slot);
            }
        }
    }

    /// Runs `write` with choices that depend on `key` alone, for what stays the same between events.
    pub fn stable(&mut self, key: u64, write: impl FnOnce(&mut Self)) {
        let varying = std::mem::replace(self.rng, Rng::with_seed(scramble(key)));
        write(self);
        *self.rng = varying;
    }

    /// Fills `template` in the same way whenever `name` is the same.
    pub fn stable_for(&mut self, name: &str, template: &str) {
        let key = name.bytes().fold(0, |key: u64, byte| key.rotate_left(7) ^ u64::from(byte));
        self.stable(key, |line| line.fill(template));
    }

    /// One of `population` stable fillings of `template`, some far more popular than others.
    fn popular(&mut self, population: u64, template: &str) {
        let rank = skewed(self.rng, population);
        self.stable(rank ^ (population << 32), |line| line.fill(template));
    }

    fn slot(&mut self, slot: &[u8]) {
        match slot {
            b"user" => self.user_name(),
            b"ip" => self.stable(self.user, |line| line.fill_one_of(vocabulary::CLIENT_ADDRESSES)),
            b"agent" => self.stable(!self.user, |line| line.fill_one_of(vocabulary::USER_AGENTS)),
            b"lan" => self.popular(4000, "10.`16-23`.`0-63`.`2-254`"),
            b"wan" => self.popular(30_000, "`11-223`.`0-255`.`0-255`.`1-254`"),
            b"product" => self.popular(50_000, "`100000-999999`"),
            b"slug" => self.popular(3000, "`word`-`word`-`word`"),
            b"asset" => self.popular(400, "`word`.`#8`"),
            b"pod" => self.popular(300, "`word`-`#9`-`#5`"),
            b"port" => self.fill("`32768-60999`"),
            b"uuid" => self.fill("`#8`-`#4`-4`#3`-`8|9|a|b``#3`-`#12`"),
            b"token" => (0..22).for_each(|_| self.out.push(self.rng.alphanumeric() as u8)),
            b"path" => self.fill_one_of(vocabulary::API_PATHS),
            b"word" => {
                let word = self.any(vocabulary::WORDS);
                self.text(word);
            }
            b"sequence" => self.number(7_300_000_000 + self.sequence),
            b"size" => self.long_tailed(7, 11),
            b"millis" => self.long_tailed(1, 9),
            b"count" => self.long_tailed(0, 6),
            b"cents" => self.random_digits(2),
            b"fraction" => self.random_digits(3),
            b"seconds" => {
                let millis = self.long_tailed_value(1, 10);
                self.number(millis / 1000);
                self.out.push(b'.');
                self.padded(millis % 1000, 3);
            }
            _ => self.time_slot(slot),
        }
    }

    fn time_slot(&mut self, slot: &[u8]) {
        const MONTHS: &[u8] = b"JanFebMarAprMayJunJulAugSepOctNovDec";
        let civil = self.civil;
        match slot {
            b"iso" => self.fill("`year`-`month`-`day`T`clock`.`ms`Z"),
            b"year" => self.number(civil.year() as u64),
            b"month" => self.padded(civil.month() as u64, 2),
            b"mon" => self.out.extend_from_slice(&MONTHS[civil.month() as usize * 3 - 3..][..3]),
            b"day" => self.padded(civil.day() as u64, 2),
            b"spaced_day" => {
                self.text(if civil.day() < 10 { " " } else { "" });
                self.number(civil.day() as u64);
            }
            b"clock" => {
                self.padded(civil.hour() as u64, 2);
                for part in [civil.minute(), civil.second()] {
                    self.out.push(b':');
                    self.padded(part as u64, 2);
                }
            }
            b"ms" => self.padded(civil.millisecond() as u64, 3),
            b"epoch" => self.number(self.time as u64 / 1_000_000),
            _ => self.pattern_slot(slot),
        }
    }

    fn pattern_slot(&mut self, slot: &[u8]) {
        let parse = |digits: &[u8]| digits.iter().fold(0, |sum, d| sum * 10 + u64::from(d & 15));
        let bars = slot.iter().filter(|&&byte| byte == b'|').count();
        if bars > 0 {
            let choice = slot.split(|&byte| byte == b'|').nth(self.rng.usize(..=bars));
            self.out.extend_from_slice(choice.unwrap_or_default());
        } else if let Some(digits) = slot.strip_prefix(b"#") {
            self.hex(parse(digits));
        } else if let Some(dash) = slot.iter().position(|&byte| byte == b'-') {
            let value = self.rng.u64(parse(&slot[..dash])..=parse(&slot[dash + 1..]));
            self.number(value);
        } else {
            // A misspelt slot leaves a backtick in the text, which the tests look for.
            self.out.push(b'`');
        }
    }

    /// Distinct users get distinct names.
    fn user_name(&mut self) {
        let (firsts, lasts) = (vocabulary::FIRST_NAMES, vocabulary::LAST_NAMES);
        let pairs = (firsts.len() * lasts.len()) as u64;
        let pair = (self.user * 7919 % pairs) as usize;
        let style = scramble(self.user);
        self.text(firsts[pair % firsts.len()]);
        self.text([".", ".", "_", ""][(style % 4) as usize]);
        self.text(lasts[pair / firsts.len()]);
        self.number(self.user / pairs * 9 + style / 4 % 9);
    }

    fn long_tailed(&mut self, least_bits: u32, more_bits: u32) {
        let value = self.long_tailed_value(least_bits, more_bits);
        self.number(value);
    }

    /// Roughly log-normal, as sizes and durations are.
    fn long_tailed_value(&mut self, least_bits: u32, more_bits: u32) -> u64 {
        let bits = least_bits + (self.rng.u32(..=more_bits) + self.rng.u32(..=more_bits)) / 2;
        self.rng.u64(1 << bits..2 << bits)
    }

    fn hex(&mut self, digits: u64) {
        let mut bits = 0;
        self.out.extend((0..digits).map(|at| {
            bits = if at % 16 == 0 { self.rng.u64(..) } else { bits >> 4 };
            b"0123456789abcdef"[bits as usize & 15]
        }));
    }

    fn random_digits(&mut self, width: u32) {
        let value = self.rng.u64(..10_u64.pow(width));
        self.padded(value, width);
    }

    fn padded(&mut self, value: u64, width: u32) {
        let mut digits = itoa::Buffer::new();
        self.out.extend_from_slice(&digits.format(10_u64.pow(width) + value).as_bytes()[1..]);
    }

    fn number(&mut self, value: u64) {
        self.text(itoa::Buffer::new().format(value));
    }
}
