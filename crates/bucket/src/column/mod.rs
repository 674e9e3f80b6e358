//! Columns of texts. One recursive encoder picks a form for each; dictionaries and shredded
//! columns hold further columns.
//!
//! Every value of every column is cut from its event at breakers. So a term that lies inside one
//! value can be matched there, and the tokens of the leaves are the tokens of the events.

mod dictionary;
pub(crate) mod digits;
mod encoder;
mod field;
mod hex;
mod integers;
mod number;
mod shredded;
mod text;

use std::cell::OnceCell;
use std::sync::Arc;

use bytes::Bytes;
use skidway_event::Texts;
use skidway_event::wire::Reader;

use self::dictionary::Dictionary;
pub(crate) use self::encoder::{Encoder, Level, TextMarks};
pub use self::field::{Field, FieldPart, FieldValues};
use self::hex::Hex;
pub(crate) use self::integers::{Integers, put_integers};
use self::number::Number;
use self::shredded::Shredded;
use self::text::Text;
use crate::Needle;
use crate::chunk::{ChunkRef, Chunks};
use crate::error::{BucketError, Result, ensure};
use crate::limits::MAX_NESTING;

/// Which rows match; `None` if none does.
pub type Hits = Option<Vec<bool>>;

/// The values of some rows: row `i` holds `texts[codes[i]]`. The texts need not be distinct.
#[derive(Clone, Debug, Default)]
pub struct Values {
    pub texts: Arc<Texts>,
    pub codes: Vec<u32>,
}

impl Values {
    /// One row for each text.
    pub fn plain(texts: Texts) -> Self {
        Self { codes: every_row(texts.len()), texts: Arc::new(texts) }
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        self.texts.get(self.codes[row] as usize)
    }
}

pub(crate) fn every_row(count: usize) -> Vec<u32> {
    (0..count as u32).collect()
}

/// Whether `rows` is [`every_row`] of `count`. With no early exit it becomes vector instructions.
fn is_every_row(rows: &[u32], count: usize) -> bool {
    rows.len() == count
        && rows.iter().zip(0..count as u32).fold(true, |all, (&row, place)| all & (row == place))
}

/// The first byte of a column's description.
mod tag {
    pub const CONSTANT: u8 = 0;
    pub const TEXT: u8 = 1;
    pub const NUMBER: u8 = 2;
    pub const HEX: u8 = 3;
    pub const DICTIONARY: u8 = 4;
    pub const SHREDDED: u8 = 5;
    /// The description lies in a chunk of its own.
    pub const APART: u8 = 6;
}

/// A column that is parsed, read and decoded only as far as it is asked about.
pub(crate) struct Column {
    rows: usize,
    depth: usize,
    description: Bytes,
    form: OnceCell<Box<Form>>,
}

enum Form {
    Constant(Arc<Texts>),
    Text(Text),
    Number(Number),
    Hex(Hex),
    Dictionary(Dictionary),
    Shredded(Shredded),
}

impl Column {
    pub fn root(description: Bytes, rows: usize) -> Self {
        Self { rows, depth: 0, description, form: OnceCell::new() }
    }

    /// A column whose description lies inside this one's.
    fn child(&self, description: &[u8], rows: usize) -> Self {
        Self { depth: self.depth + 1, ..Self::root(self.description.slice_ref(description), rows) }
    }

    fn form(&self, chunks: &Chunks) -> Result<&Form> {
        cached(&self.form, || self.parse(chunks).map(Box::new)).map(Box::as_ref)
    }

    fn parse(&self, chunks: &Chunks) -> Result<Form> {
        ensure(self.depth <= MAX_NESTING, "columns nest too deeply")?;
        let reader = &mut Reader::new(&self.description);
        Ok(match reader.byte()? {
            tag::CONSTANT => Form::Constant(Arc::new(Texts::from_iter([reader.rest()]))),
            tag::TEXT => Form::Text(Text::read(reader, self)?),
            tag::NUMBER => Form::Number(Number::read(reader, self)?),
            tag::HEX => Form::Hex(Hex::read(reader, self)?),
            tag::DICTIONARY => Form::Dictionary(Dictionary::read(reader, self)?),
            tag::SHREDDED => Form::Shredded(Shredded::read(reader, self)?),
            tag::APART => {
                let description = chunks.load(ChunkRef::read(reader)?)?.into();
                Self { depth: self.depth + 1, ..Self::root(description, self.rows) }
                    .parse(chunks)?
            }
            _ => return Err(BucketError::Damaged("a column has an unknown form")),
        })
    }

    /// The values of `rows`, which must ascend.
    pub fn values(&self, rows: &[u32], chunks: &Chunks) -> Result<Values> {
        if rows.is_empty() {
            return Ok(Values::default());
        }
        match self.form(chunks)? {
            Form::Constant(text) => Ok(Values { texts: text.clone(), codes: vec![0; rows.len()] }),
            Form::Text(text) => {
                Ok(Values { texts: text.all(chunks)?.clone(), codes: rows.to_vec() })
            }
            Form::Number(number) => number.values(rows, chunks),
            Form::Hex(hex) => hex.render(rows, chunks).map(Values::plain),
            Form::Dictionary(dictionary) => dictionary.values(rows, chunks),
            Form::Shredded(shredded) => shredded.rebuild(rows, chunks).map(Values::plain),
        }
    }

    /// Which values hold the needle, taking any breaker as a boundary.
    pub fn find(&self, needle: &Needle, chunks: &Chunks, scratch: &mut Vec<u8>) -> Result<Hits> {
        match self.form(chunks)? {
            Form::Constant(text) => {
                Ok(needle.local.matches(text.get(0), scratch).then(|| vec![true; self.rows]))
            }
            Form::Text(text) => Ok(needle.local.find_in(text.all(chunks)?, scratch)),
            Form::Number(number) => number.find(needle, chunks, scratch),
            Form::Hex(hex) => hex.find(needle, chunks, scratch),
            Form::Dictionary(dictionary) => dictionary.find(needle, chunks, scratch),
            Form::Shredded(shredded) => shredded.find(needle, chunks, scratch),
        }
    }
}

fn any_hits(hits: Vec<bool>) -> Hits {
    hits.iter().fold(false, |any, hit| any | hit).then_some(hits)
}

pub(crate) fn cached<T>(cell: &OnceCell<T>, load: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => load().map(|value| cell.get_or_init(|| value)),
    }
}
