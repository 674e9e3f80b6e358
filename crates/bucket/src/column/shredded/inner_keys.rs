//! The keys of pairs that have no column, as in a URL's query or a JSON message. With them a
//! search knows that events which lack a field's column lack the field, without reading their text.

use foldhash::HashSet;
use skidway_event::wire::{Reader, put_sized};
use skidway_event::words::is_key_byte;
use skidway_event::{Marks, Span, kv};

use super::split::Cut;
use crate::error::Result;

/// Only so many of a key's last bytes are kept, as a word with the last byte lowest.
const ENDING_BYTES: usize = size_of::<u64>();

/// With more endings than this, any key is taken to be possible.
const MAX_ENDINGS: usize = 512;

fn ending_of(text: &[u8]) -> u64 {
    let bytes = text.iter().rev().take(ENDING_BYTES).take_while(|&&byte| is_key_byte(byte));
    bytes
        .enumerate()
        .fold(0, |ending, (place, &byte)| ending | u64::from(kv::clean_byte(byte)) << (8 * place))
}

#[derive(Default)]
pub(super) struct InnerKeysBuilder {
    endings: HashSet<u64>,
}

impl InnerKeysBuilder {
    /// Takes the key before each `=` of an event, unless one of its `cuts` has that key.
    #[inline]
    pub fn add(&mut self, text: &[u8], equals: &Marks, event: Span, cuts: &[Cut]) {
        let (start, end) = (event.start as usize, event.end as usize);
        let mut own_keys = cuts
            .iter()
            .filter(|cut| !cut.key.is_empty())
            .map(|cut| cut.key.end as usize)
            .peekable();
        let mut place = equals.next(start, end);
        while place < end && self.endings.len() <= MAX_ENDINGS {
            let before = &text[start..place];
            let before = before.strip_suffix(b" ").unwrap_or(before);
            if own_keys.next_if_eq(&(start + before.len())).is_none()
                && text[..end].get(place + 1) != Some(&b'=')
            {
                self.endings.insert(ending_of(before));
            }
            place = equals.next(place + 1, end);
        }
    }

    pub fn put(self, out: &mut Vec<u8>) {
        let is_complete = self.endings.len() <= MAX_ENDINGS;
        let mut endings: Vec<_> =
            self.endings.into_iter().filter(|_| is_complete).map(u64::to_le_bytes).collect();
        endings.sort_unstable();
        out.push(u8::from(is_complete));
        put_sized(out, endings.as_flattened());
    }
}

/// `None` if any key is possible.
pub(super) struct InnerKeys(Option<Vec<u64>>);

impl InnerKeys {
    pub fn read(reader: &mut Reader<'_>) -> Result<Self> {
        let (is_complete, endings) = (reader.byte()? != 0, reader.sized()?.as_chunks().0);
        Ok(Self(is_complete.then(|| endings.iter().copied().map(u64::from_le_bytes).collect())))
    }

    pub fn may_include(&self, name: &[u8]) -> bool {
        let (wanted, unused) = (ending_of(name), ENDING_BYTES.saturating_sub(name.len()));
        let mask = u64::MAX.checked_shr(8 * unused as u32).unwrap_or(0);
        self.0.as_ref().is_none_or(|endings| endings.iter().any(|ending| ending & mask == wanted))
    }
}
