//! The values that make up each group.

use std::cmp::Ordering;
use std::ops::Range;

use crate::{Batch, Column, NULL_CODE, Name};

/// Columns with a row for each group id.
pub struct Keys {
    groups: usize,
    columns: Vec<Column>,
}

impl Keys {
    pub fn new(groups: usize, columns: Vec<Column>) -> Self {
        Self { groups, columns }
    }

    pub fn column(&self, index: usize) -> &Column {
        &self.columns[index]
    }

    /// The groups that have every value.
    pub fn complete(&self) -> Vec<u32> {
        let has_all =
            |&group: &u32| self.columns.iter().all(|column| column.count(group as usize) > 0);
        (0..self.groups as u32).filter(has_all).collect()
    }

    /// Orders two groups by the bytes of their values in some of the columns.
    #[inline]
    pub fn compare(&self, columns: Range<usize>, left: u32, right: u32) -> Ordering {
        let mut by_column = self.columns[columns].iter().map(|column| match column {
            Column::Coded { texts, codes } if codes[left as usize] != codes[right as usize] => {
                let text = |group: u32| {
                    let code = codes[group as usize];
                    (code != NULL_CODE).then(|| texts.get(code as usize))
                };
                text(left).cmp(&text(right))
            }
            _ => Ordering::Equal,
        });
        by_column.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    /// A row for each of `groups`.
    pub fn to_batch(&self, names: &[Name], groups: &[u32]) -> Batch {
        let mut batch = Batch::new(groups.len());
        for (name, column) in names.iter().zip(&self.columns) {
            batch.set(name.clone(), column.take(groups));
        }
        batch
    }
}
