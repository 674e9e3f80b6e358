//! Keeps up with which file is behind which name.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::timers::Due;
use super::track::Track;
use super::{File, Kin, Name, Role, Tailer};
use crate::files::config::Kind;
use crate::files::content::{FileId, Stat};
use crate::files::rotation::{Kinship, is_rotated_into_unknown_format, kinship};

/// A compressor may keep a file's time only to the second, in microseconds.
const TIME_SLACK: i64 = 2_000_000;
const MAX_LINKS: usize = 8;

/// A name under which a track's file may have been rotated.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Lost {
    name: PathBuf,
    modified: i64,
    /// The track's own name, which differs if it is a link.
    original: PathBuf,
    input: usize,
}

/// A path and the names that it links to, of which the last need not exist.
fn link_chain(path: &Path) -> impl Iterator<Item = PathBuf> {
    let target = |link: &PathBuf| {
        let target = link.parent()?.join(fs::read_link(link).ok()?);
        Some(fs::canonicalize(target.parent()?).ok()?.join(target.file_name()?))
    };
    std::iter::successors(Some(path.to_owned()), target).take(MAX_LINKS)
}

impl Tailer {
    pub(super) fn look_at(&mut self, path: PathBuf) {
        let known = self.names.get(&path).map(|name| (name.file, name.input, name.kin.is_some()));
        let claimed = || self.shared.config.claim(&path, &mut self.scratch);
        let Some(input) = known.map(|(_, input, _)| input).or_else(claimed) else { return };
        let found = match self.stat(&path, input) {
            Ok(found) => found,
            Err(cause) => {
                return self
                    .shared
                    .complain(input, format!("cannot read {}: {cause}", path.display()));
            }
        };
        if let Some((file, _, is_kin)) = known {
            if let Some(stat) = found.filter(|stat| stat.id == file) {
                return self.note_stat(stat);
            }
            self.remove_name(&path);
            if is_kin {
                return;
            }
        }
        if let Some(stat) = found {
            self.add_name(path, Name { file: stat.id, input, kin: None }, stat);
        }
    }

    fn stat(&self, path: &Path, input: usize) -> Result<Option<Stat>, String> {
        let input = self.input(input);
        let follows = input.follows_links || path == input.pattern.root();
        match if follows { fs::metadata(path) } else { fs::symlink_metadata(path) } {
            Ok(it) if it.is_file() => Ok(Some(Stat::from(&it))),
            Ok(it) if it.is_dir() || it.is_symlink() => Ok(None),
            Ok(_) => {
                Err("it is a pipe, a socket or a device, and only regular files are read".into())
            }
            Err(it) if matches!(it.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Ok(None)
            }
            Err(error) => Err(error.to_string()),
        }
    }

    fn add_name(&mut self, path: PathBuf, name: Name, stat: Stat) {
        let file = self.files.entry(stat.id).or_insert_with(|| {
            self.shared.count_found(stat.size);
            File {
                stat,
                names: Vec::with_capacity(1),
                role: Role::Unknown,
                open: None,
                changed_at: self.now,
                is_live: false,
                seal: None,
                surveyed: None,
                next_survey: Duration::ZERO,
                is_explained: false,
            }
        });
        file.names.push(path.clone());
        self.names.insert(path, name);
        self.note_stat(stat);
    }

    pub(super) fn remove_name(&mut self, path: &Path) {
        let Some(name) = self.names.remove(path) else { return };
        let Some(file) = self.files.get_mut(&name.file) else { return };
        file.names.retain(|it| it != path);
        self.nameless.push(name.file);
        match file.role {
            Role::Holds(track) => self.bereaved.push(track),
            // It may have been written to since the last look.
            _ => self.bereaved.extend(self.by_path.get(path)),
        }
    }

    fn note_stat(&mut self, stat: Stat) {
        let Some(file) = self.files.get_mut(&stat.id) else { return };
        let before = std::mem::replace(&mut file.stat, stat);
        if (before.size, before.modified) != (stat.size, stat.modified) {
            (file.changed_at, file.is_live) = (self.now, true);
        }
        match file.role {
            Role::Holds(track) => {
                self.note_growth(track, stat.size.saturating_sub(before.size));
                self.wake(track);
            }
            Role::Unknown => self.unknown.push(stat.id),
            Role::Idle | Role::Copies(_) if before != stat => self.doubt(stat.id),
            Role::Idle | Role::Copies(_) => {}
        }
    }

    /// Looks at a file by its names, or by its descriptor if it has none.
    pub(super) fn refresh(&mut self, id: FileId) {
        let Some(file) = self.files.get(&id) else { return };
        self.to_look_at.extend(file.names.iter().cloned());
        if file.names.is_empty() {
            match file.open.as_ref().map(|open| open.content().stat()) {
                Some(Ok(stat)) => self.note_stat(stat),
                _ => self.drop_file(id),
            }
        }
    }

    pub(super) fn let_go_of_nameless(&mut self) {
        for id in std::mem::take(&mut self.nameless) {
            if self.files.get(&id).is_some_and(|file| file.names.is_empty()) {
                self.refresh(id);
            }
        }
    }

    pub(super) fn drop_file(&mut self, id: FileId) {
        self.doubt(id);
        for path in self.files.remove(&id).into_iter().flat_map(|file| file.names) {
            self.names.remove(&path);
        }
    }

    /// Ends a file's role, and has it identified anew.
    pub(super) fn doubt(&mut self, id: FileId) {
        self.take_open(id);
        let Some(file) = self.files.get_mut(&id) else { return };
        file.seal = None;
        self.unknown.push(id);
        match std::mem::replace(&mut file.role, Role::Unknown) {
            Role::Holds(track) => self.orphan(track),
            Role::Copies(track) => {
                self.tracks.get_mut(&track).map(|track| track.copies.remove(&id));
                self.timers.set(Due::Settle(track), self.now + super::retire::GRACE);
            }
            Role::Unknown | Role::Idle => {}
        }
    }

    /// Looks beside each file that was lost or renamed for what rotation made of it.
    pub(super) fn find_kin(&mut self) {
        let mut by_folder = BTreeMap::<PathBuf, Vec<_>>::new();
        for id in std::mem::take(&mut self.bereaved) {
            if let Some(track) = self.tracks.get(&id)
                && self.shared.config.inputs[track.input].kind == Kind::Monitor
                && self.shared.config.claim(&track.saved.path, &mut self.scratch).is_some()
            {
                for name in link_chain(&track.saved.path) {
                    let (folder, original) = (name.parent(), track.saved.path.clone());
                    let lost = by_folder.entry(folder.unwrap_or(&name).to_owned()).or_default();
                    lost.push(Lost {
                        name,
                        original,
                        modified: track.saved.modified,
                        input: track.input,
                    });
                }
            }
        }
        for (folder, mut lost) in by_folder {
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            let mut names: Vec<_> = entries.map(|entry| entry.file_name()).collect();
            names.sort_unstable();
            // Of several generations, the oldest has the most kin.
            lost.sort_unstable();
            lost.dedup_by(|later, first| later.name == first.name);
            for lost in lost {
                let stem = lost.name.file_stem().unwrap_or_default();
                let from_stem = &names[names.partition_point(|name| **name < *stem)..];
                for name in
                    from_stem.iter().take_while(|it| it.as_bytes().starts_with(stem.as_bytes()))
                {
                    self.consider_kin(folder.join(name), &lost);
                }
            }
        }
    }

    fn consider_kin(&mut self, path: PathBuf, lost: &Lost) {
        let &Lost { ref name, ref original, modified, input } = lost;
        let Some(kinship) = kinship(name, &path) else { return };
        if self.names.contains_key(&path)
            || self.shared.config.claim(&path, &mut self.scratch).is_some()
        {
            self.look_at(path.clone());
        }
        if !self.names.contains_key(&path)
            && let Ok(Some(stat)) = self.stat(&path, input)
            && stat.modified >= modified.saturating_sub(TIME_SLACK)
        {
            let is_missed_generation = kinship == Kinship::Rotated
                && stat.modified > modified
                && !self.shared.config.inputs[input].denies(&path, &mut self.scratch);
            if stat.modified > modified && is_rotated_into_unknown_format(name, &path) {
                let (original, path) = (original.display(), path.display());
                let text = format!(
                    "what was last written to {original} may be only in {path}, and only gzip and \
                     zstd are unpacked"
                );
                return self.shared.complain(input, text);
            }
            let kin = Some(Kin { original: original.to_owned(), is_missed_generation });
            self.add_name(path, Name { file: stat.id, input, kin }, stat);
        }
    }

    /// Whether a file of this name is the track's own, also after a rotation behind a link.
    pub(super) fn is_name_of(&self, track: &Track, path: &Path) -> bool {
        let kin = || self.names.get(path)?.kin.as_ref();
        track.goes_by(path) || kin().is_some_and(|kin| kin.original == track.saved.path)
    }

    /// Whether a stanza covers one of the file's names, so that scans notice its changes.
    pub(super) fn is_scanned(&self, id: FileId) -> bool {
        self.best_name(id).is_some_and(|(_, name)| name.kin.is_none())
    }
}
