//! One JSON envelope, taken apart but not yet decoded.

use skidway_event::Label;

use super::fields::{Fields, add_extra};
use super::scanner::{MAX_DEPTH, Quoted, ScanError, Scanner, Value};
use super::time::parse_epoch;
use crate::hec::reply::{Code, Reply};

impl From<ScanError> for Reply {
    fn from(error: ScanError) -> Self {
        match error {
            ScanError::Malformed => Code::InvalidFormat.noting("the body is not valid JSON"),
            ScanError::TooDeep => Code::InvalidFormat
                .because(format!("JSON is nested deeper than the limit of {MAX_DEPTH} levels")),
        }
    }
}

#[derive(Default)]
pub struct Envelope<'a> {
    pub text: &'a [u8],
    pub event: Option<Value<'a>>,
    pub fields: Option<Fields<'a>>,
    pub time: Option<i64>,
    pub has_unreadable_time: bool,
    pub has_unknown_keys: bool,
    /// In the order of [`Label::ALL`]; empty where none is given.
    pub labels: [Quoted<'a>; 4],
}

impl<'a> Envelope<'a> {
    /// Reads the next envelope. Members that have no place in it go to `extra`, as indexed fields.
    #[inline(always)]
    pub fn read(
        scanner: &mut Scanner<'a>,
        max_bytes: usize,
        extra: &mut Vec<u8>,
    ) -> Result<Self, Reply> {
        let (start, mut envelope) = (scanner.position(), Self::default());
        extra.clear();
        scanner.expect(b'{')?;
        let (mut has_more, mut decoded_key) = (!scanner.eat(b'}'), Vec::new());
        while has_more {
            let key = scanner.key()?;
            let leftover = envelope.read_member(key.decode(&mut decoded_key), scanner)?;
            has_more = scanner.has_more(b'}')?;
            envelope.text = scanner.since(start);
            if envelope.text.len() > max_bytes {
                let reason = format!("the event is over maxEventSize ({max_bytes} bytes)");
                return Err(Code::InvalidFormat.because(reason));
            }
            if let Some(value) = leftover {
                add_extra(extra, key.text, value)?;
            }
        }
        Ok(envelope)
    }

    /// Reads the value of `key`, and returns it if it has no place here.
    #[inline(always)]
    fn read_member(
        &mut self,
        key: &[u8],
        scanner: &mut Scanner<'a>,
    ) -> Result<Option<Value<'a>>, Reply> {
        if key == b"fields" {
            return set_once(&mut self.fields, Fields::read(scanner)?, "fields").map(|()| None);
        }
        let value = scanner.value()?;
        match key {
            b"event" => set_once(&mut self.event, value, "event")?,
            b"time" => return Ok(self.set_time(value)),
            b"index" => self.set_label(Label::Index, value)?,
            b"host" => self.set_label(Label::Host, value)?,
            b"source" => self.set_label(Label::Source, value)?,
            b"sourcetype" => self.set_label(Label::Sourcetype, value)?,
            _ => {
                self.has_unknown_keys = true;
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    #[inline(always)]
    fn set_time(&mut self, value: Value<'a>) -> Option<Value<'a>> {
        let text = match value {
            Value::Other(b"null") | Value::String(Quoted { text: b"", .. }) => return None,
            Value::Other(text) | Value::String(Quoted { text, .. }) => text,
        };
        self.time = parse_epoch(text);
        self.has_unreadable_time = self.time.is_none();
        self.has_unreadable_time.then_some(value)
    }

    #[inline(always)]
    fn set_label(&mut self, label: Label, value: Value<'a>) -> Result<(), Reply> {
        self.labels[label as usize] = match value {
            Value::String(quoted) => quoted,
            Value::Other(b"null") => Quoted::default(),
            Value::Other([b'{' | b'[', ..]) => {
                return Err(Code::InvalidFormat.because(format!("{} is not text", label.name())));
            }
            Value::Other(text) => Quoted { text, has_escapes: false },
        };
        Ok(())
    }
}

/// Letting the second of two win would lose the first without a word.
#[inline(always)]
fn set_once<T>(slot: &mut Option<T>, value: T, key: &str) -> Result<(), Reply> {
    match slot.replace(value) {
        None => Ok(()),
        Some(_) => Err(Code::InvalidFormat.because(format!("the envelope has {key} twice"))),
    }
}
