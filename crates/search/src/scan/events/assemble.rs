//! One column from the parts in which a field was found.

use std::borrow::Cow;
use std::sync::Arc;

use skidway_bucket::{FieldPart, FieldValues, Values};
use skidway_event::Texts;
use skidway_spl::{Value, write_number};

use crate::{Column, NULL_CODE};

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
            FieldValues::Integers(integers) => Column::Numbers(integers),
        });
    }
    Some(numbers(&parts, rows).unwrap_or_else(|| coded(parts, rows)))
}

fn numbers(parts: &[FieldPart], rows: usize) -> Option<Column> {
    let mut numbers = Vec::new();
    for part in parts {
        let FieldValues::Integers(integers) = &part.values else { return None };
        numbers.resize(rows, f64::NAN);
        part.positions
            .iter()
            .zip(integers)
            .for_each(|(&position, &integer)| numbers[position as usize] = integer);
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
        FieldValues::Integers(integers) => {
            let mut texts = Texts::with_capacity(integers.len(), 0);
            integers
                .into_iter()
                .for_each(|integer| texts.push_with(|out| write_number(integer, out)));
            Values::plain(texts)
        }
    }
}
