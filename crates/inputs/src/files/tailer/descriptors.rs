//! Which files stay open. An open file can be read to its end after it is deleted.

use std::collections::BTreeMap;
use std::io;

use rustix::process::{Resource, getrlimit};

use super::track::Turn;
use super::{Role, Tailer};
use crate::files::content::{Content, FileId};

/// How many of a set's least recently read files are considered for closing.
const CANDIDATES: usize = 256;

pub struct Open {
    content: Box<Content>,
    set: usize,
    tick: u64,
}

pub struct Descriptors {
    /// For each set, its open files by last use.
    by_set: Vec<BTreeMap<u64, FileId>>,
    limit: usize,
    tick: u64,
}

impl Descriptors {
    /// Whatever `max_fd` says, files get at most an eighth of the process's descriptors.
    pub fn new(sets: usize, max_fd: usize) -> Self {
        let share = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 8 / sets as u64;
        let limit = (max_fd as u64).min(share).max(1) as usize;
        if limit < max_fd {
            tracing::warn!(
                "each set keeps {limit} files open, not max_fd; raise the limit on open files"
            );
        }
        Self { by_set: vec![BTreeMap::new(); sets], limit, tick: 0 }
    }
}

impl Tailer {
    /// Takes the file's content if it is open. Dropping that closes it.
    pub(super) fn take_open(&mut self, id: FileId) -> Option<Content> {
        let Open { content, set, tick } = self.files.get_mut(&id)?.open.take()?;
        self.descriptors.by_set[set].remove(&tick);
        Some(*content)
    }

    /// The file's content from its start, leaving the open one as it is. `None` if it is gone.
    pub(super) fn open_anew(&mut self, id: FileId) -> io::Result<Option<Content>> {
        let Some(file) = self.files.get(&id) else { return Ok(None) };
        if let Some(open) = &file.open {
            return open.content.again().map(Some);
        }
        for path in &file.names {
            match Content::open(path, id)? {
                None => self.to_look_at.push(path.clone()),
                content => return Ok(content),
            }
        }
        Ok(None)
    }

    pub(super) fn keep_open(&mut self, id: FileId, set: usize, content: Content) {
        if self.make_room(set, content.is_compressed())
            && let Some(file) = self.files.get_mut(&id)
        {
            let Descriptors { by_set, tick, .. } = &mut self.descriptors;
            *tick += 1;
            by_set[set].insert(*tick, id);
            file.open = Some(Open { content: content.into(), set, tick: *tick });
        }
    }

    /// Closes a file that has nothing to read, if the set is at its limit. A compressed file, which
    /// would have to be unpacked anew, may also displace a plain one that has.
    pub(super) fn make_room(&mut self, set: usize, is_compressed: bool) -> bool {
        let open = &self.descriptors.by_set[set];
        if open.len() < self.descriptors.limit {
            return true;
        }
        let candidates =
            open.values().take(CANDIDATES).filter_map(|id| self.files.get_key_value(id));
        let mut named = candidates.filter(|(_, file)| !file.names.is_empty());
        let is_resting = |role| match role {
            Role::Holds(track) => self.tracks.get(&track).is_none_or(|it| it.turn == Turn::Resting),
            _ => true,
        };
        let resting = named.clone().find(|(_, file)| is_resting(file.role));
        let chosen =
            resting.or_else(|| named.find(|(_, file)| is_compressed && file.seal.is_none()));
        chosen.map(|(id, _)| *id).and_then(|id| self.take_open(id)).is_some()
    }
}

impl Open {
    pub fn content(&self) -> &Content {
        &self.content
    }
}
