//! Event text alone.

use std::io;

use skidway_event::Texts;

use super::{Out, Writer};
use crate::fields::RAW;
use crate::{Batch, Sink};

pub struct Raw<'a> {
    out: Out<'a>,
    texts: Texts,
}

impl<'a> Raw<'a> {
    pub fn new(out: Out<'a>) -> Self {
        Self { out, texts: Texts::default() }
    }
}

impl Sink for Raw<'_> {
    fn wants_only_raw(&self) -> bool {
        true
    }

    fn push(&mut self, batch: &Batch) -> io::Result<()> {
        let raws = batch.column_or_null(RAW);
        for row in 0..batch.len() {
            self.texts.clear();
            raws.push_texts(row, &mut self.texts);
            if self.texts.is_empty() {
                let reason = "a result has no _raw field; ask for json, csv, xml or table output";
                return Err(io::Error::new(io::ErrorKind::InvalidInput, reason));
            }
            for text in self.texts.iter() {
                self.out.add(text);
                self.out.add(b"\n");
            }
            self.out.end_row()?;
        }
        self.out.flush()
    }
}

impl Writer for Raw<'_> {}
