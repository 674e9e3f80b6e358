//! A set of ids in constant memory.

use std::ops::Range;

/// Clients poll nearly in order, so they leave few gaps. Past this many, the oldest ids are lost.
const MAX_RANGES: usize = 64;

/// Sorted ranges that do not overlap.
#[derive(Default)]
pub struct Ids(Vec<Range<u64>>);

impl Ids {
    pub fn of(range: Range<u64>) -> Self {
        Self(vec![range])
    }

    pub fn insert(&mut self, id: u64) {
        let place = self.0.partition_point(|range| range.end <= id);
        if self.0.get(place).is_some_and(|range| range.contains(&id)) {
            return;
        }
        match self.0[..place].last_mut() {
            Some(before) if before.end == id => before.end += 1,
            _ => self.0.insert(place, id..id + 1),
        }
        self.trim();
    }

    /// Whether `id` was in the set.
    pub fn remove(&mut self, id: u64) -> bool {
        let place = self.0.partition_point(|range| range.end <= id);
        let Some(range) = self.0.get(place).filter(|range| range.contains(&id)) else {
            return false;
        };
        let around = [range.start..id, id + 1..range.end];
        self.0.splice(place..=place, around.into_iter().filter(|range| !range.is_empty()));
        self.trim();
        true
    }

    fn trim(&mut self) {
        self.0.drain(..self.0.len().saturating_sub(MAX_RANGES));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn agrees_with_a_plain_set() {
        for seed in 0..20 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut ids, mut model) = (Ids::of(10..30), BTreeSet::from_iter(10..30));
            for id in Vec::from_iter((0..2000).map(|_| rng.u64(..MAX_RANGES as u64))) {
                if rng.bool() {
                    ids.insert(id);
                    model.insert(id);
                } else {
                    assert_eq!(ids.remove(id), model.remove(&id), "seed {seed}");
                }
            }
        }
    }

    #[test]
    fn endless_gaps_cost_the_oldest_ids() {
        let mut ids = Ids::of(0..10_000);
        assert!((0..10_000).step_by(2).all(|id| ids.remove(id)));
        assert_eq!(ids.0.len(), MAX_RANGES);
        assert!(ids.remove(9_999) && !ids.remove(1));
    }
}
