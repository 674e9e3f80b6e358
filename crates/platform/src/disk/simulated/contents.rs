//! One file's bytes, as the page cache has them and as the medium has them.

use std::collections::BTreeSet;

use fastrand::Rng;

const SECTOR: usize = 512;

#[derive(Default)]
pub struct Contents {
    pub cached: Vec<u8>,
    stored: Vec<u8>,
    dirty_sectors: BTreeSet<usize>,
    /// The shortest the file has been cut to since its last sync.
    cut_to: Option<usize>,
    pub sync_failed: bool,
}

impl Contents {
    pub fn write(&mut self, bytes: &[u8], offset: usize) {
        let end = offset + bytes.len();
        if self.cached.len() < end {
            self.cached.resize(end, 0);
        }
        self.cached[offset..end].copy_from_slice(bytes);
        self.dirty_sectors.extend(offset / SECTOR..end.div_ceil(SECTOR));
    }

    pub fn truncate(&mut self, size: usize) {
        self.cached.resize(size, 0);
        self.cut_to = Some(self.cut_to.map_or(size, |earlier| earlier.min(size)));
    }

    /// Stores the dirty sectors that `lands` picks, and marks all of them clean.
    pub fn write_back(&mut self, mut lands: impl FnMut() -> bool) {
        if let Some(size) = self.cut_to.take().filter(|_| lands()) {
            self.stored.truncate(size);
        }
        self.stored.resize(self.stored.len().max(self.cached.len()), 0);
        for sector in std::mem::take(&mut self.dirty_sectors) {
            let bytes = sector * SECTOR..self.cached.len().min((sector + 1) * SECTOR);
            if !bytes.is_empty() && lands() {
                self.stored[bytes.clone()].copy_from_slice(&self.cached[bytes]);
            }
        }
    }

    /// Stores any of the dirty sectors, in no order, and any part of the growth in size.
    pub fn tear(&mut self, rng: &mut Rng) {
        let synced_size = self.stored.len();
        let share = rng.f32();
        self.write_back(|| rng.f32() < share);
        if rng.bool() && synced_size < self.stored.len() {
            self.stored.truncate(rng.usize(synced_size..self.stored.len()));
        }
    }

    pub fn drop_cache(&mut self) {
        let stored = std::mem::take(&mut self.stored);
        *self = Self { cached: stored.clone(), stored, ..Self::default() };
    }

    pub fn overwrite(&mut self, change: impl FnOnce(&mut Vec<u8>)) {
        self.write_back(|| true);
        change(&mut self.stored);
        self.drop_cache();
    }
}
