//! One column from the parts in which a field was found.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use skidway_bucket::{FieldPart, FieldValues, Values};
use skidway_event::{Texts, append_range};
use skidway_spl::{Value, write_number};

use crate::{Column, NULL_CODE};

/// Values found in rows, in the order of the rows.
#[derive(Default)]
pub struct Finds {
    texts: Texts,
    rows: Vec<u32>,
}

impl Finds {
    #[inline]
    pub fn push(&mut self, row: usize, text: &[u8], range: Range<usize>) {
        self.texts.push_with(|out| append_range(out, text, range));
        self.rows.push(row as u32);
    }

    /// About the memory that its column will take, should rows have several values.
    pub fn size(&self) -> usize {
        self.texts.size() + self.rows.len() * size_of::<Value<'_>>()
    }

    pub fn into_column(self, rows: usize) -> Column {
        let part = FieldPart {
            positions: self.rows,
            values: FieldValues::Texts(Values::plain(self.texts)),
        };
        assemble(vec![part], rows).unwrap_or_else(|| Column::null(rows))
    }
}

/// Where parts share a position, the last one's values count. `None` if they are all empty.
pub fn assemble(mut parts: Vec<FieldPart>, rows: usize) -> Option<Column> {
    parts.retain(|part| !part.positions.is_empty());
    let has_repeats = |part: &FieldPart| {
        part.positions.iter().zip(&part.positions[1..]).fold(false, |any, (a, b)| any | (a == b))
    };
    if parts.iter().any(has_repeats) {
        return Some(multivalues(parts, rows));
    }
    if parts.last()?.positions.len() == rows {
        return Some(match parts.pop()?.values {
            FieldValues::Texts(values) => values.into(),
            FieldValues::Numbers(found) => Column::Numbers(found),
        });
    }
    Some(numbers(&parts, rows).unwrap_or_else(|| coded(parts, rows)))
}

fn numbers(parts: &[FieldPart], rows: usize) -> Option<Column> {
    let mut numbers = Vec::new();
    for part in parts {
        let FieldValues::Numbers(found) = &part.values else { return None };
        numbers.resize(rows, f64::NAN);
        part.positions
            .iter()
            .zip(found)
            .for_each(|(&position, &number)| numbers[position as usize] = number);
    }
    Some(Column::Numbers(numbers))
}

fn coded(parts: Vec<FieldPart>, rows: usize) -> Column {
    let (mut all, mut codes) = (Arc::<Texts>::default(), vec![NULL_CODE; rows]);
    for FieldPart { positions, values } in parts {
        let (values, base) = (as_texts(values), all.len() as u32);
        positions
            .iter()
            .zip(&values.codes)
            .for_each(|(&position, code)| codes[position as usize] = base + code);
        match base {
            0 => all = values.texts,
            _ => Arc::make_mut(&mut all).extend_from(&values.texts, 0..values.texts.len()),
        }
    }
    Column::Coded { texts: all, codes }
}

fn multivalues(parts: Vec<FieldPart>, rows: usize) -> Column {
    let mut column = vec![Value::Null; rows];
    for FieldPart { positions, values } in parts {
        let (values, mut next) = (as_texts(values), 0);
        for run in positions.chunk_by(|left, right| left == right) {
            let texts = (next..next + run.len()).map(|at| Cow::Owned(values.get(at).to_vec()));
            column[run[0] as usize] = Value::from_values(texts.collect());
            next += run.len();
        }
    }
    Column::Values(column)
}

fn as_texts(values: FieldValues) -> Values {
    match values {
        FieldValues::Texts(values) => values,
        FieldValues::Numbers(found) => {
            let mut texts = Texts::with_capacity(found.len(), 0);
            found.into_iter().for_each(|number| texts.push_with(|out| write_number(number, out)));
            Values::plain(texts)
        }
    }
}
