//! What is stored with a file's events: how far its content was read, and how to know it again.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use skidway_event::Malformed;
use skidway_event::wire::{Reader, put_size, put_sized, put_varint, unzigzag, zigzag};
use skidway_pipeline::Context;

use super::content::FileId;
use super::fingerprint::{Fingerprint, Key};

const VERSION: u8 = 1;

#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    pub key: Key,
    /// Its length is the offset to go on from, which is always an event's end.
    pub print: Fingerprint,
    pub context: Context,
    /// The name that its events carry, which a rotation does not change.
    pub path: PathBuf,
    /// Empty until one is picked.
    pub sourcetype: String,
    /// The longest that the content was seen to be. What lies beyond the offset is unread.
    pub known_length: u64,
    /// The content before this offset is passed over, for `followTail`.
    pub skip_to: u64,
    /// The file's own time at the last read, in microseconds.
    pub modified: i64,
    /// The file that was at `path`. It never decides what a file is.
    pub hint: FileId,
    /// Of a compressed file that holds exactly what was read, which is then known without unpacking.
    pub seal: u64,
}

impl Checkpoint {
    pub fn offset(&self) -> u64 {
        self.print.len()
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = vec![VERSION];
        put_size(&mut out, self.key.length);
        out.extend(self.key.hash.to_le_bytes());
        self.print.write(&mut out);
        self.context.write(&mut out);
        put_sized(&mut out, self.path.as_os_str().as_bytes());
        put_sized(&mut out, self.sourcetype.as_bytes());
        let Self { known_length, skip_to, modified, hint, seal, .. } = *self;
        for number in [known_length, skip_to, zigzag(modified), hint.device, hint.inode, seal] {
            put_varint(&mut out, number);
        }
        out
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let reader = &mut Reader::new(bytes);
        if reader.byte()? != VERSION {
            return Err(Malformed("it is of another version"));
        }
        Ok(Self {
            key: Key {
                length: reader.size(u16::MAX.into())?,
                hash: u64::from_le_bytes(reader.array()?),
            },
            print: Fingerprint::read(reader)?,
            context: Context::read(reader)?,
            path: OsStr::from_bytes(reader.sized()?).into(),
            sourcetype: String::from_utf8_lossy(reader.sized()?).into_owned(),
            known_length: reader.varint()?,
            skip_to: reader.varint()?,
            modified: unzigzag(reader.varint()?),
            hint: FileId { device: reader.varint()?, inode: reader.varint()? },
            seal: reader.varint()?,
        })
    }
}
