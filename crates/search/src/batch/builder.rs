//! Columns and batches from values that come one at a time.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;
use skidway_event::Texts;
use skidway_spl::{Value, write_number};

use super::column::map_codes;
use super::{Batch, Column, NULL_CODE, Name};

/// Builds a column in the cheapest form that holds what it is given.
#[derive(Debug)]
pub struct ColumnBuilder(Form);

#[derive(Debug)]
enum Form {
    Numbers(Vec<f64>),
    Coded(Texts, Vec<u32>),
    /// With the memory they take.
    Values(Vec<Value<'static>>, usize),
}

impl Default for ColumnBuilder {
    fn default() -> Self {
        Self(Form::Numbers(Vec::new()))
    }
}

impl ColumnBuilder {
    pub fn len(&self) -> usize {
        match &self.0 {
            Form::Numbers(numbers) => numbers.len(),
            Form::Coded(_, codes) => codes.len(),
            Form::Values(values, _) => values.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Memory in use, in bytes.
    pub fn size(&self) -> usize {
        match &self.0 {
            Form::Numbers(numbers) => size_of_val(numbers.as_slice()),
            Form::Coded(texts, codes) => texts.size() + size_of_val(codes.as_slice()),
            Form::Values(values, size) => size + size_of_val(values.as_slice()),
        }
    }

    #[inline]
    pub fn push(&mut self, value: Value<'_>) {
        match (&mut self.0, value) {
            (Form::Numbers(numbers), Value::Number(number)) => numbers.push(number),
            (Form::Numbers(numbers), Value::Null) => numbers.push(f64::NAN),
            (Form::Coded(_, codes), Value::Null) => codes.push(NULL_CODE),
            (Form::Coded(texts, codes), Value::Text(text)) => codes.push(push_text(texts, &text)),
            (Form::Coded(texts, codes), Value::Number(number)) => {
                codes.push(texts.len() as u32);
                texts.push_with(|text| write_number(number, text));
            }
            (Form::Values(values, size), value) => {
                *size += value.count() * size_of::<Value<'_>>() + value.text_bytes();
                values.push(value.into_owned());
            }
            (_, value) => self.widen_and_push(value),
        }
    }

    /// Adds a value to the last row, or starts row `row` with it if that one is new.
    pub fn add_to_row(&mut self, row: usize, text: &[u8]) {
        if self.len() <= row {
            self.pad_to(row);
            return self.push(Value::text(text));
        }
        while !matches!(self.0, Form::Values(..)) {
            self.widen();
        }
        if let Form::Values(values, size) = &mut self.0 {
            *size += size_of::<Value<'_>>() + text.len();
            values[row].push(Cow::Owned(text.to_vec()));
        }
    }

    /// Adds nulls until there are `rows` rows.
    #[inline]
    pub fn pad_to(&mut self, rows: usize) {
        if rows <= self.len() {
            return;
        }
        match &mut self.0 {
            Form::Numbers(numbers) => numbers.resize(rows, f64::NAN),
            Form::Coded(_, codes) => codes.resize(rows, NULL_CODE),
            Form::Values(values, _) => values.resize(rows, Value::Null),
        }
    }

    pub fn append(&mut self, column: &Column) {
        if let (Form::Numbers(_), Column::Coded { texts, .. }) = (&self.0, column)
            && !texts.is_empty()
        {
            self.widen();
        }
        match (&mut self.0, column) {
            (Form::Numbers(ours), Column::Numbers(theirs)) => ours.extend_from_slice(theirs),
            (Form::Coded(our_texts, our_codes), Column::Coded { texts, codes }) => {
                our_codes
                    .extend(map_codes(texts, codes, NULL_CODE, |text| push_text(our_texts, text)));
            }
            _ => (0..column.len()).for_each(|row| self.push(column.get(row))),
        }
    }

    pub fn finish(self) -> Column {
        match self.0 {
            Form::Numbers(numbers) => Column::Numbers(numbers),
            Form::Coded(texts, codes) => Column::Coded { texts: Arc::new(texts), codes },
            Form::Values(values, _) => Column::Values(values),
        }
    }

    #[cold]
    fn widen_and_push(&mut self, value: Value<'_>) {
        self.widen();
        self.push(value);
    }

    fn widen(&mut self) {
        let wider = match self.0 {
            Form::Numbers(_) => Form::Coded(Texts::default(), Vec::new()),
            _ => Form::Values(Vec::new(), 0),
        };
        let so_far = std::mem::replace(self, Self(wider)).finish();
        self.append(&so_far);
    }
}

#[inline]
fn push_text(texts: &mut Texts, text: &[u8]) -> u32 {
    texts.push(text);
    texts.len() as u32 - 1
}

/// Builds a batch a row at a time, when the names are not known in advance. Columns come in order
/// of first appearance.
#[derive(Debug, Default)]
pub struct BatchBuilder {
    rows: usize,
    places: HashMap<Name, usize>,
    columns: Vec<(Name, ColumnBuilder)>,
}

impl BatchBuilder {
    /// Gives the current row a value for this field. A second one makes it a multivalue.
    pub fn add(&mut self, name: &str, value: Value<'_>) {
        let place = self.places.get(name).copied().unwrap_or_else(|| {
            let name = Name::from(name);
            self.places.insert(name.clone(), self.columns.len());
            self.columns.push((name, ColumnBuilder::default()));
            self.columns.len() - 1
        });
        let column = &mut self.columns[place].1;
        if column.len() > self.rows {
            return value.values().for_each(|text| column.add_to_row(self.rows, &text));
        }
        column.pad_to(self.rows);
        column.push(value);
    }

    pub fn end_row(&mut self) {
        self.rows += 1;
    }

    /// How many columns there are so far.
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// The rows that were ended.
    pub fn finish(self) -> Batch {
        let columns = self.columns.into_iter().map(|(name, mut column)| {
            column.pad_to(self.rows);
            (name, Arc::new(column.finish()))
        });
        Batch::from_columns(self.rows, columns.collect())
    }
}
