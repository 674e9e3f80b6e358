//! A standalone node's catalogue: a journal of changes, whose first record lists everything.
//!
//! A commit appends one record. Once the changes outnumber the entries, and at each run's first
//! commit, a new journal with the next id replaces the old. So a commit's average cost is constant.

use std::path::PathBuf;

use skidway_journal::{self as journal, Journal, Location, Writer};

use super::{Catalogue, Change, Contents};
use crate::StorageError;
use crate::layout::Layout;

const VERSION: u8 = 1;
const MIN_CHANGES_BEFORE_REWRITE: usize = 1000;

pub struct LocalCatalogue {
    layout: Layout,
    contents: Contents,
    writer: Option<Writer>,
    next_id: u128,
    changes: usize,
    /// The first damage found on loading. The contents then lack some changes.
    pub damage: Option<(PathBuf, String)>,
}

impl LocalCatalogue {
    /// Reads what there is, and writes nothing.
    pub fn load(layout: &Layout) -> Result<Self, StorageError> {
        let journals = journal::list(&*layout.disk, &layout.catalogue())?;
        let mut catalogue = Self {
            layout: layout.clone(),
            contents: Contents::default(),
            writer: None,
            next_id: journals.last().map_or(0, |newest| newest.location.id.saturating_add(1)),
            changes: 0,
            damage: None,
        };
        // A crash during a rewrite leaves an empty journal after the one that counts.
        for journal in journals.iter().rev() {
            if catalogue.read(journal)? > 0 {
                break;
            }
        }
        Ok(catalogue)
    }

    /// Returns the number of records.
    fn read(&mut self, journal: &Journal) -> Result<u64, StorageError> {
        let mut unknown_version = None;
        let replayed = journal::replay(&*self.layout.disk, journal, &mut |record| {
            let Some((&version, json)) = record.split_first() else { return false };
            if version != VERSION {
                unknown_version = Some(version);
            }
            serde_json::from_slice(json).map(|change| self.contents.apply(&change)).is_ok()
        })?;
        if let Some(version) = unknown_version {
            return Err(StorageError::Version { path: self.layout.catalogue(), version });
        }
        if let Some(damage) = replayed.damage.first() {
            self.damage.get_or_insert((damage.path().clone(), damage.to_string()));
        }
        Ok(replayed.records)
    }

    fn rewrite(&mut self) -> Result<(), StorageError> {
        let (disk, folder) = (&self.layout.disk, self.layout.catalogue());
        let old_journals = journal::list(&**disk, &folder)?;
        // An id whose first write failed is used again, or a full disk would gather empty files.
        let location = Location { folder, id: self.next_id };
        location.find(&**disk)?.remove(&**disk)?;
        let mut writer = Writer::new(disk.clone(), location);
        append(&mut writer, &Contents::default().change_to(&self.contents))?;
        let id = self.next_id;
        (self.next_id, self.changes) = (id.saturating_add(1), 0);
        for old in old_journals.iter().filter(|old| old.location.id != id) {
            old.remove(&**disk)?;
        }
        self.writer = Some(writer);
        Ok(())
    }
}

impl Catalogue for LocalCatalogue {
    fn contents(&self) -> &Contents {
        &self.contents
    }

    fn commit(&mut self, change: &Change) -> Result<(), StorageError> {
        self.contents.apply(change);
        self.changes += change.len().max(1);
        if self.changes > self.contents.buckets.len().max(MIN_CHANGES_BEFORE_REWRITE) {
            self.writer = None;
        }
        match &mut self.writer {
            Some(writer) => append(writer, change),
            None => self.rewrite(),
        }
    }
}

fn append(writer: &mut Writer, change: &Change) -> Result<(), StorageError> {
    let mut record = vec![VERSION];
    serde_json::to_writer(&mut record, change).map_err(StorageError::Encode)?;
    writer.push(&record)?;
    writer.commit()?;
    writer.write_receipt();
    Ok(())
}
