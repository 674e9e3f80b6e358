//! Turns the rows under one header into fields.

use skidway_spl::{RegexError, RegexScratch};

use super::add_field;
use super::delimited::{Delimited, Header, Row};
use crate::charset::escaped;

pub(crate) struct Table<'a> {
    format: &'a Delimited,
    header: Header,
    names: Vec<Vec<u8>>,
    /// The columns that `TIMESTAMP_FIELDS` names, in its order.
    time_columns: Vec<usize>,
    scratch: RegexScratch,
}

impl<'a> Table<'a> {
    pub fn new(format: &'a Delimited, header: Header, time_fields: &[String]) -> Self {
        let columns = format.columns(&header);
        let name = |(place, column): (usize, &Vec<u8>)| {
            format.field_name(escaped(column, &mut Vec::new()), place)
        };
        let names: Vec<_> = columns.iter().enumerate().map(name).collect();
        let place_of = |field: &String| {
            let is_it = |place: &usize| {
                [&columns[*place], &names[*place]].iter().any(|it| *it == field.as_bytes())
            };
            (0..names.len()).find(is_it)
        };
        let time_columns = time_fields.iter().filter_map(place_of).collect();
        Self { format, header, names, time_columns, scratch: RegexScratch::default() }
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    pub fn time_columns(&self) -> usize {
        self.time_columns.len()
    }

    pub fn classify<'r>(&mut self, row: &'r [u8]) -> Result<Row<'r>, RegexError> {
        self.format.classify(row, &self.header, &mut self.scratch)
    }

    /// Appends the text that holds a row's time; nothing if it is no event.
    pub fn time_text(&mut self, row: &[u8], out: &mut Vec<u8>) {
        match self.classify(row) {
            Ok(Row::Header(_) | Row::Skipped) => {}
            _ if self.time_columns.is_empty() => out.extend_from_slice(row),
            _ => self.time_cells(row, out),
        }
    }

    pub fn time_cells(&self, row: &[u8], out: &mut Vec<u8>) {
        for &column in &self.time_columns {
            out.extend((!out.is_empty()).then_some(b' '));
            let cell = self.format.cells(row, self.header.delimiter).nth(column);
            out.extend_from_slice(&cell.unwrap_or_default());
        }
    }

    /// Adds a row's cells to `fields`. False if it has more of them than there are names.
    pub fn add_fields(&mut self, row: &[u8], fields: &mut Vec<u8>) -> Result<bool, RegexError> {
        let mut fits = true;
        for (place, cell) in self.format.cells(row, self.header.delimiter).enumerate() {
            let cell = cell.trim_ascii();
            if cell.is_empty() || self.is_missing(cell)? {
                continue;
            }
            match self.names.get(place) {
                Some(name) => add_field(fields, name, cell),
                None => add_field(fields, &self.format.field_name(b"", place), cell),
            }
            fits &= place < self.names.len();
        }
        Ok(fits)
    }

    fn is_missing(&mut self, cell: &[u8]) -> Result<bool, RegexError> {
        let Some(regex) = &self.format.missing_value else { return Ok(false) };
        let found = regex.captures(cell, &mut self.scratch)?;
        Ok(found.and_then(|found| found.range(0)) == Some(0..cell.len()))
    }
}
