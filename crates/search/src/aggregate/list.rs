//! `list`: every value, in the order of the input.

use skidway_spl::Value;

use super::accumulator::{Accumulator, Results, Rows, same_kind};
use crate::Context;
use crate::group::{Dictionary, MISSING};

struct Item {
    place: u64,
    group: u32,
    value: u32,
}

#[derive(Default)]
pub struct List {
    values: Dictionary,
    /// Those of one batch lie together, in order.
    items: Vec<Item>,
}

impl Accumulator for List {
    fn add(&mut self, rows: &Rows<'_>, _: usize) {
        let (column, groups) = rows.singles();
        let values = self.values.ids(&column).into_iter().zip(groups.iter());
        let items = values.map(|(value, &group)| Item { place: rows.place, group, value });
        self.items.extend(items.filter(|item| item.value != MISSING));
    }

    fn merge(&mut self, other: Box<dyn Accumulator>, ids: &[u32], _: usize) {
        let Some(other) = same_kind::<Self>(other) else { return };
        let values = self.values.merge(&other.values);
        self.items.extend(other.items.into_iter().map(|Item { place, group, value }| Item {
            place,
            group: ids[group as usize],
            value: values[value as usize],
        }));
    }

    fn results(&mut self, groups: usize, context: &Context) -> Results {
        self.items.sort_by_key(|item| item.place);
        let items = self.items.iter().map(|item| (item.group, item.value));
        multivalues(items, &self.values, groups, context)
    }

    fn size(&self) -> usize {
        self.values.size() + size_of_val(self.items.as_slice())
    }
}

/// Gives each group the values that are paired with it, in order.
pub fn multivalues(
    pairs: impl Iterator<Item = (u32, u32)> + Clone,
    values: &Dictionary,
    groups: usize,
    context: &Context,
) -> Results {
    // A text that the dictionary holds once is about to be copied for each use.
    let sizes = pairs.clone().map(|(_, value)| size_of::<Value<'_>>() + values.text(value).len());
    let _memory = context.reserve(sizes.sum())?;
    let mut results = vec![Value::Null; groups];
    pairs.for_each(|(group, value)| {
        results[group as usize].push(values.text(value).to_vec().into())
    });
    Ok(results)
}
