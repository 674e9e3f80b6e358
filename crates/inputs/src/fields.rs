//! Indexed fields, written as the flat JSON object that events carry.

use std::borrow::Cow;

use skidway_event::json::write_string;

#[derive(Default)]
pub struct Fields {
    json: Vec<u8>,
}

impl Fields {
    pub fn clear(&mut self) {
        self.json.clear();
    }

    /// A name that is added again gets one more value.
    pub fn add(&mut self, name: &[u8], value: &[u8]) {
        match self.json.last_mut() {
            Some(closing) => *closing = b',',
            None => self.json.push(b'{'),
        }
        write_string(name, &mut self.json);
        self.json.push(b':');
        write_string(&escaped(value), &mut self.json);
        self.json.push(b'}');
    }

    /// Empty if there are none.
    pub fn json(&self) -> &[u8] {
        &self.json
    }
}

/// Bytes that are not UTF-8 are written like `\xF3`, as they are in an event's text.
fn escaped(value: &[u8]) -> Cow<'_, [u8]> {
    if value.is_ascii() {
        return value.into();
    }
    let mut text = Vec::with_capacity(value.len());
    for chunk in value.utf8_chunks() {
        text.extend_from_slice(chunk.valid().as_bytes());
        text.extend(chunk.invalid().iter().flat_map(|byte| format!("\\x{byte:02X}").into_bytes()));
    }
    text.into()
}
