//! What parsing remembers of a stream between chunks.

use skidway_event::Malformed;
use skidway_event::wire::{Reader, put_varint, unzigzag, zigzag};

/// The state of a stream at an event's end. It is small, and belongs in the stream's checkpoint.
/// The default is that of a stream's first byte.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Context {
    pub(crate) file_time: Option<i64>,
}

impl Context {
    /// For the first byte of a stream. `file_time` is as in [`Self::set_file_time`].
    pub fn new(file_time: Option<i64>) -> Self {
        Self { file_time }
    }

    /// When the file was last modified, in microseconds: the time of events that have no other.
    pub fn set_file_time(&mut self, micros: i64) {
        self.file_time = Some(micros);
    }

    /// Appends the context in the form that [`Self::read`] takes.
    pub fn write(&self, out: &mut Vec<u8>) {
        put_varint(out, self.file_time.map_or(0, zigzag));
    }

    pub fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self { file_time: Some(unzigzag(reader.varint()?)).filter(|&time| time != 0) })
    }
}
