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
