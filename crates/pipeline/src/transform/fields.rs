//! Indexed fields as a list that rules can edit.

use std::ops::Range;

use skidway_event::json;

/// Names and values in the order that they were added. A name may come more than once.
#[derive(Debug, Default)]
pub(super) struct Fields {
    bytes: Vec<u8>,
    list: Vec<Field>,
    is_changed: bool,
}

#[derive(Clone, Debug)]
struct Field {
    name: Range<usize>,
    value: Range<usize>,
    /// A JSON number, boolean or null, which is written back without quotes.
    is_bare: bool,
}

impl Fields {
    /// Starts anew from an event's JSON object.
    pub fn load(&mut self, object: &[u8]) {
        self.clear();
        if !object.is_empty() {
            json::walk(object, |path, leaf| {
                let before = &object[..leaf.start];
                let is_bare = !before.ends_with(b"\"");
                let before = before.strip_suffix(b"\"").unwrap_or(before).trim_ascii_end();
                let array_name = path.strip_suffix(b"{}").filter(|_| !before.ends_with(b":"));
                self.add(array_name.unwrap_or(path), &leaf.text(), is_bare);
            });
        }
        self.is_changed = false;
    }

    pub fn is_changed(&self) -> bool {
        self.is_changed
    }

    /// The bytes of text held.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.list.clear();
        self.is_changed = true;
    }

    /// Adds a field, unless its name or value is empty.
    pub fn push(&mut self, name: &[u8], value: &[u8]) {
        if !name.is_empty() && !value.is_empty() {
            self.add(name, value, false);
        }
    }

    fn add(&mut self, name: &[u8], value: &[u8], is_bare: bool) {
        let mut store = |text: &[u8]| {
            self.bytes.extend_from_slice(text);
            self.bytes.len() - text.len()..self.bytes.len()
        };
        self.list.push(Field { name: store(name), value: store(value), is_bare });
        self.is_changed = true;
    }

    /// Adds the `name::value` pairs in a text.
    pub fn push_pairs(&mut self, text: &[u8]) {
        for (name, value) in words(text).filter_map(split_pair) {
            match unquoted(value) {
                Some(inside) if inside.contains(&b'\\') => {
                    let mut plain = Vec::new();
                    json::unescape(inside, &mut plain);
                    self.push(name, &plain);
                }
                inside => self.push(name, inside.unwrap_or(value)),
            }
        }
    }

    pub fn remove(&mut self, name: &[u8]) {
        let count = self.list.len();
        self.list.retain(|field| self.bytes[field.name.clone()] != *name);
        self.is_changed |= self.list.len() < count;
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.list.iter().map(|it| (&self.bytes[it.name.clone()], &self.bytes[it.value.clone()]))
    }

    pub fn values<'a>(&'a self, name: &[u8]) -> impl Iterator<Item = &'a [u8]> {
        self.iter().filter(move |field| field.0 == name).map(|field| field.1)
    }

    /// Appends the fields as [`Self::push_pairs`] reads them.
    pub fn write_pairs(&self, out: &mut Vec<u8>) {
        for (position, (name, value)) in self.iter().enumerate() {
            out.extend((position > 0).then_some(b' '));
            for (text, after) in [(name, &b"::"[..]), (value, b"")] {
                if text.iter().any(|&byte| byte.is_ascii_whitespace() || byte == b'"') {
                    json::write_string(text, out);
                } else {
                    out.extend_from_slice(text);
                }
                out.extend_from_slice(after);
            }
        }
    }

    /// Appends the JSON object that an event holds, in which a repeated name has an array.
    pub fn write_json(&mut self, out: &mut Vec<u8>) {
        let Self { bytes, list, .. } = self;
        let name = |field: &Field| &bytes[field.name.clone()];
        list.sort_unstable_by_key(|field| (name(field), field.name.start));
        for (position, group) in list.chunk_by(|a, b| name(a) == name(b)).enumerate() {
            out.push(if position == 0 { b'{' } else { b',' });
            json::write_string(name(&group[0]), out);
            out.extend_from_slice(if group.len() > 1 { b":[" } else { b":" });
            for (position, field) in group.iter().enumerate() {
                out.extend((position > 0).then_some(b','));
                match &bytes[field.value.clone()] {
                    value if field.is_bare => out.extend_from_slice(value),
                    value => json::write_string(value, out),
                }
            }
            out.extend((group.len() > 1).then_some(b']'));
        }
        out.extend((!list.is_empty()).then_some(b'}'));
    }
}

/// Splits at white space that is outside double quotes.
pub(super) fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let ends_word = move |&byte: &u8| {
        is_quoted ^= byte == b'"' && !is_escaped;
        is_escaped = is_quoted && byte == b'\\' && !is_escaped;
        !is_quoted && byte.is_ascii_whitespace()
    };
    text.split(ends_word).filter(|word| !word.is_empty())
}

/// The name, without any quotes, and the value of `name::value`.
pub(super) fn split_pair(word: &[u8]) -> Option<(&[u8], &[u8])> {
    let at = word.windows(2).position(|pair| pair == b"::")?;
    Some((unquoted(&word[..at]).unwrap_or(&word[..at]), &word[at + 2..]))
}

pub(super) fn unquoted(text: &[u8]) -> Option<&[u8]> {
    text.strip_prefix(b"\"")?.strip_suffix(b"\"")
}
