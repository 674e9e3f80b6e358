//! CSV and its kin: rows of cells, named by a header.

use std::borrow::Cow;
use std::sync::Arc;

use memchr::memchr;
use skidway_event::Label;
use skidway_spl::{Regex, RegexError, RegexScratch};

use crate::breaking::Quoting;

/// Stands for any run of spaces and tabs.
pub(crate) const WHITESPACE: u8 = 0;

pub(crate) struct Delimited {
    /// Its delimiters are those to choose from, likeliest first.
    pub quoting: Quoting,
    pub header_delimiter: Option<u8>,
    pub names: Option<Vec<String>>,
    /// From 1; 0 has the header found.
    pub header_line: usize,
    /// What comes before the names, on a header line that may recur.
    pub header_prefix: Option<Regex>,
    pub preamble: Option<Regex>,
    pub missing_value: Option<Regex>,
    pub special_characters: String,
}

/// What a stream's start has shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    pub delimiter: u8,
    /// Empty if there is none.
    pub line: Arc<[u8]>,
}

pub(crate) enum Row<'a> {
    Data,
    Header(&'a [u8]),
    Skipped,
}

impl Delimited {
    pub fn cells<'a>(&'a self, row: &'a [u8], delimiter: u8) -> Cells<'a> {
        Cells { quoting: &self.quoting, delimiter, rest: Some(row) }
    }

    /// Files joined with `cat` repeat their header, and spreadsheets save empty rows as commas.
    pub fn classify<'a>(
        &self,
        row: &'a [u8],
        header: &Header,
        scratch: &mut RegexScratch,
    ) -> Result<Row<'a>, RegexError> {
        if let Some(prefix) = &self.header_prefix
            && let Some(found) = prefix.captures(row, scratch)?
        {
            let after = || &row[found.range(0).map_or(0, |prefix| prefix.end)..];
            return Ok(Row::Header(found.get(1).unwrap_or_else(after)));
        }
        let is_empty = row.iter().all(|&byte| byte == header.delimiter || byte == b' ');
        let is_skipped = is_empty || *row == *header.line || self.is_preamble(row, scratch)?;
        Ok(if is_skipped { Row::Skipped } else { Row::Data })
    }

    pub fn is_preamble(&self, row: &[u8], scratch: &mut RegexScratch) -> Result<bool, RegexError> {
        self.preamble.as_ref().map_or(Ok(false), |regex| regex.is_match(row, scratch))
    }

    /// The columns' names as written.
    pub fn columns(&self, header: &Header) -> Vec<Vec<u8>> {
        match &self.names {
            Some(names) => names.iter().map(|name| name.as_bytes().to_vec()).collect(),
            None if header.line.is_empty() => Vec::new(),
            None => {
                let delimiter = self.header_delimiter.unwrap_or(header.delimiter);
                self.cells(&header.line, delimiter).map(|cell| cell.trim_ascii().to_vec()).collect()
            }
        }
    }

    /// The field for a column, by Splunk's rules. `place` is from 0.
    pub fn field_name(&self, column: &[u8], place: usize) -> Vec<u8> {
        if column.is_empty() {
            return format!("EXTRA_FIELD_{}", place + 1).into_bytes();
        }
        if Label::ALL.iter().any(|label| label.name().as_bytes() == column) {
            return [b"extracted_", column].concat();
        }
        let is_kept = |byte: u8| {
            byte == b' '
                || byte.is_ascii_alphanumeric()
                || !byte.is_ascii()
                || self.special_characters.as_bytes().contains(&byte)
        };
        column.iter().map(|&byte| if is_kept(byte) { byte } else { b'_' }).collect()
    }
}

/// A row's cells, without their quotes. Only a cell with a doubled quote is copied.
pub(crate) struct Cells<'a> {
    quoting: &'a Quoting,
    delimiter: u8,
    rest: Option<&'a [u8]>,
}

impl<'a> Iterator for Cells<'a> {
    type Item = Cow<'a, [u8]>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut rest = self.rest?;
        if self.delimiter == WHITESPACE {
            rest = Some(rest.trim_ascii_start()).filter(|rest| !rest.is_empty())?;
        }
        let is_padding = |byte: &&u8| **byte == b' ' && self.delimiter != b' ';
        let open = rest.iter().take_while(is_padding).count();
        let is_quoted = rest.get(open) == Some(&self.quoting.quote);
        let close = is_quoted.then(|| self.quoting.closing(rest, open + 1)).flatten();
        let from = close.map_or(0, |close| close + 1);
        let length = match self.delimiter {
            WHITESPACE => rest[from..].iter().position(u8::is_ascii_whitespace),
            delimiter => memchr(delimiter, &rest[from..]),
        };
        let end = length.map_or(rest.len(), |length| from + length);
        self.rest = rest.get(end + 1..);
        Some(match close {
            Some(close) if rest[from..end].trim_ascii().is_empty() => {
                undoubled(&rest[open + 1..close], self.quoting.quote)
            }
            _ => Cow::Borrowed(&rest[..end]),
        })
    }
}

fn undoubled(text: &[u8], quote: u8) -> Cow<'_, [u8]> {
    if memchr(quote, text).is_none() {
        return Cow::Borrowed(text);
    }
    let mut quotes = 0_usize;
    let is_kept = |byte: &u8| {
        quotes += usize::from(*byte == quote);
        *byte != quote || quotes % 2 == 1
    };
    Cow::Owned(text.iter().copied().filter(is_kept).collect())
}
