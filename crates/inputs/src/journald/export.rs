//! Reads journalctl's export format.
//!
//! An entry is a run of fields and then an empty line. A field is `NAME=text\n`, or `NAME\n`, a
//! 64-bit little-endian length, that many bytes and `\n`. Unlike JSON output, this gives every value
//! as it is, however long or binary.

use std::ops::Range;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("journalctl's output is not in the export format")]
pub struct NotExport;

enum Item {
    Field { name: Range<usize>, value: Range<usize> },
    EndOfEntry,
}

/// The item at `at`, unless `bytes` end within it. `bytes[at..searched]` must hold no newline.
fn item(bytes: &[u8], at: usize, searched: usize) -> Result<Option<Item>, NotExport> {
    let from = searched.max(at);
    let Some(newline) = memchr::memchr(b'\n', &bytes[from..]) else { return Ok(None) };
    let end = from + newline;
    if end == at {
        return Ok(Some(Item::EndOfEntry));
    }
    if let Some(equals) = memchr::memchr(b'=', &bytes[at..end]) {
        return Ok(Some(Item::Field { name: at..at + equals, value: at + equals + 1..end }));
    }
    if !bytes[at..end].iter().all(u8::is_ascii_graphic) {
        return Err(NotExport);
    }
    let Some(length) = bytes[end + 1..].first_chunk() else { return Ok(None) };
    // journald takes no value of a gigabyte or more.
    let length = Some(u64::from_le_bytes(*length)).filter(|&it| it < 1 << 30).ok_or(NotExport)?;
    let value = end + 9..end + 9 + length as usize;
    match bytes.get(value.end) {
        Some(b'\n') => Ok(Some(Item::Field { name: at..end, value })),
        Some(_) => Err(NotExport),
        None => Ok(None),
    }
}

/// Collects output, and hands out only whole entries.
#[derive(Default)]
pub struct Collector {
    bytes: Vec<u8>,
    /// Where the first unfinished item starts, and how far it has no newline.
    next_item: usize,
    searched: usize,
    /// Where the last whole entry starts and ends.
    last: Range<usize>,
}

/// One or more whole entries.
pub struct Entries {
    bytes: Vec<u8>,
    last: usize,
}

#[derive(Clone, Copy)]
pub struct Entry<'a>(&'a [u8]);

impl Collector {
    /// Where to append output.
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }

    pub fn take(&mut self) -> Result<Option<Entries>, NotExport> {
        while let Some(item) = item(&self.bytes, self.next_item, self.searched)? {
            match item {
                Item::Field { value, .. } => self.next_item = value.end + 1,
                Item::EndOfEntry if self.next_item == self.last.end => return Err(NotExport),
                Item::EndOfEntry => {
                    self.next_item += 1;
                    self.last = self.last.end..self.next_item;
                }
            }
        }
        let from = self.searched.max(self.next_item);
        let newline = memchr::memchr(b'\n', &self.bytes[from..]);
        self.searched = newline.map_or(self.bytes.len(), |newline| from + newline);
        let last = std::mem::take(&mut self.last);
        if last.is_empty() {
            return Ok(None);
        }
        self.next_item -= last.end;
        self.searched -= last.end;
        let rest = self.bytes.split_off(last.end);
        Ok(Some(Entries { bytes: std::mem::replace(&mut self.bytes, rest), last: last.start }))
    }
}

impl Entries {
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = Entry<'_>> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(move || {
            let mut at = 0;
            while let Item::Field { value, .. } = item(rest, at, 0).ok()?? {
                at = value.end + 1;
            }
            rest.split_off(..=at).map(Entry)
        })
    }

    pub fn last(&self) -> Entry<'_> {
        Entry(&self.bytes[self.last..])
    }
}

impl<'a> Entry<'a> {
    /// As (name, value). A name may come more than once.
    pub fn fields(self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        let mut at = 0;
        std::iter::from_fn(move || {
            let Item::Field { name, value } = item(self.0, at, 0).ok()?? else { return None };
            at = value.end + 1;
            Some((&self.0[name], &self.0[value]))
        })
    }

    pub fn get(self, wanted: &str) -> Option<&'a [u8]> {
        self.fields().find(|(name, _)| *name == wanted.as_bytes()).map(|(_, value)| value)
    }

    /// When the journal received it, in microseconds.
    pub fn time(self) -> Option<i64> {
        str::from_utf8(self.get("__REALTIME_TIMESTAMP")?).ok()?.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OUTPUT: &[u8] =
        b"A=1=2\nB\n\x04\0\0\0\0\0\0\0\n\n\xFF\0\nA=\n\nC\n\n\0\0\0\0\0\0\x000123456789\n\n";

    fn collect<'a>(reads: impl Iterator<Item = &'a [u8]>) -> Result<Vec<String>, NotExport> {
        let (mut collector, mut found) = (Collector::default(), Vec::new());
        let show = |entry: Entry<'_>| -> String {
            let field = |(name, value): (&[u8], &[u8])| {
                format!("{}:{} ", name.escape_ascii(), value.escape_ascii())
            };
            entry.fields().map(field).collect()
        };
        for read in reads {
            collector.buffer().extend_from_slice(read);
            if let Some(entries) = collector.take()? {
                found.extend(entries.iter().map(show));
                assert_eq!(found.last(), Some(&show(entries.last())));
            }
        }
        Ok(found)
    }

    #[test]
    fn j2_binary_and_repeated_fields_are_read_from_any_split() {
        for size in 1..=OUTPUT.len() {
            let found = collect(OUTPUT.chunks(size)).unwrap();
            assert_eq!(found, [r"A:1=2 B:\n\n\xff\x00 A: ", "C:0123456789 "], "reads of {size}");
        }
    }

    #[test]
    fn j5_half_an_entry_is_never_handed_out() {
        for end in 0..OUTPUT.len() {
            let found = collect([&OUTPUT[..end]].into_iter()).unwrap();
            assert_eq!(found.len(), usize::from(end >= 25), "{end} bytes");
        }
    }

    #[test]
    fn other_output_is_refused() {
        for output in
            [&b"-- No entries --\n"[..], b"\n", b"A\n12345678", b"A\n\x01\0\0\0\0\0\0\0ab"]
        {
            assert_eq!(collect([output].into_iter()), Err(NotExport));
        }
    }
}
