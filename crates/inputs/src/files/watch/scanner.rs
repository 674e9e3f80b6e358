//! Walks the inputs' folders, and tells which names have changed since the last walk.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, DirEntry, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use skidway_spl::RegexScratch;

use super::Notifier;
use crate::files::Shared;
use crate::files::content::{FileId, Stat};

const LEAST_INTERVAL: Duration = Duration::from_secs(1);
const MOST_INTERVAL: Duration = Duration::from_secs(60);
/// Scans take about one part in this many of a core, and more only when folders come and go.
const IDLE_RATIO: u32 = 120;
const WOKEN_RATIO: u32 = 5;
const MAX_DEPTH: usize = 100;

pub struct Scanner {
    shared: Arc<Shared>,
    notifier: Option<Arc<Notifier>>,
    /// With the number of the last scan that met it.
    known: HashMap<OsString, (Stat, u64)>,
    scan: u64,
    changed: Vec<PathBuf>,
    /// What was reported by the last scan and by this one, so that it is reported once.
    troubles: [HashSet<String>; 2],
    own_folders: Vec<PathBuf>,
    scratch: RegexScratch,
}

/// One input's walk.
struct Walk {
    input: usize,
    ancestors: Vec<FileId>,
    linked_folders: HashSet<FileId>,
}

impl Scanner {
    pub fn new(shared: Arc<Shared>, notifier: Option<Arc<Notifier>>) -> Self {
        let own_folders = shared.config.own_folders.iter().flat_map(fs::canonicalize).collect();
        let (known, changed, troubles, scratch) = Default::default();
        Self { shared, notifier, known, scan: 0, changed, troubles, own_folders, scratch }
    }

    /// Scans until the inbox is stopped. Unparking the thread brings the next scan forward.
    pub fn run(mut self) {
        let mut took = Duration::ZERO;
        while !self.shared.inbox.is_stopping() {
            let (ended, pause) = (Instant::now(), took * IDLE_RATIO);
            std::thread::park_timeout(pause.clamp(LEAST_INTERVAL, MOST_INTERVAL));
            while !self.shared.inbox.is_stopping()
                && let Some(rest) = (took * WOKEN_RATIO).checked_sub(ended.elapsed())
            {
                std::thread::park_timeout(rest);
            }
            let started = Instant::now();
            let changed = self.scan();
            took = started.elapsed();
            if !changed.is_empty() {
                self.shared.inbox.post(|mail| mail.paths.extend(changed));
            }
        }
    }

    pub fn scan(&mut self) -> Vec<PathBuf> {
        self.scan += 1;
        for input in 0..self.shared.config.inputs.len() {
            self.scan_input(input);
        }
        let gone = self.known.extract_if(|_, (_, met)| *met != self.scan);
        self.changed.extend(gone.map(|(path, _)| PathBuf::from(path)));
        self.troubles[0] = std::mem::take(&mut self.troubles[1]);
        self.notifier.iter().for_each(|notifier| notifier.end_scan());
        std::mem::take(&mut self.changed)
    }

    fn scan_input(&mut self, input: usize) {
        let root = self.shared.config.inputs[input].pattern.root().to_owned();
        let mut walk = Walk { input, ancestors: Vec::new(), linked_folders: HashSet::new() };
        let found = fs::metadata(&root).and_then(|it| Ok((it, fs::canonicalize(&root)?)));
        if !found.as_ref().is_ok_and(|(metadata, _)| metadata.is_dir()) {
            // The file may be replaced, or be yet to come.
            root.parent().into_iter().for_each(|parent| self.watch(input, parent));
        }
        match found {
            Ok((metadata, real)) if metadata.is_dir() => {
                self.enter(&mut walk, &root, &real, &metadata)
            }
            Ok((metadata, _)) => self.note_file(input, root.clone(), &metadata, root.is_symlink()),
            Err(error) if error.kind() == ErrorKind::NotFound && !self.shared.runs_once() => {
                let text = format!("{} does not exist; it is read once it does", root.display());
                if self.is_news(&text) {
                    tracing::info!("{text}");
                }
            }
            Err(error) => self.complain(input, format!("cannot read {}: {error}", root.display())),
        }
    }

    /// `real` is the folder's path without links.
    fn enter(&mut self, walk: &mut Walk, folder: &Path, real: &Path, metadata: &Metadata) {
        let (id, shown) = (Stat::from(metadata).id, folder.display());
        if self.own_folders.iter().any(|own| real.starts_with(own)) {
            let text = format!("{shown} holds the node's own data, and is not read");
            if walk.ancestors.is_empty() {
                self.complain(walk.input, text);
            } else if self.is_news(&text) {
                tracing::info!("{text}");
            }
        } else if walk.ancestors.len() >= MAX_DEPTH {
            self.complain(walk.input, format!("{shown} is over {MAX_DEPTH} deep, and is not read"));
        } else if !walk.ancestors.contains(&id) && !self.shared.inbox.is_stopping() {
            self.watch(walk.input, folder);
            walk.ancestors.push(id);
            if let Err(error) = self.list(walk, folder, real)
                && error.kind() != ErrorKind::NotFound
            {
                self.complain(walk.input, format!("cannot list {shown}: {error}"));
            }
            walk.ancestors.pop();
        }
    }

    fn list(&mut self, walk: &mut Walk, folder: &Path, real: &Path) -> io::Result<()> {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if let Err(error) = self.visit(walk, &entry, real)
                && error.kind() != ErrorKind::NotFound
            {
                self.complain(
                    walk.input,
                    format!("cannot read {}: {error}", entry.path().display()),
                );
            }
        }
        Ok(())
    }

    fn visit(&mut self, walk: &mut Walk, entry: &DirEntry, real_folder: &Path) -> io::Result<()> {
        let input = &self.shared.config.inputs[walk.input];
        let (path, kind) = (entry.path(), entry.file_type()?);
        let is_link = kind.is_symlink();
        let is_wanted = if kind.is_file() {
            self.known.contains_key(path.as_os_str())
                || input.pattern.matches(&path, &mut self.scratch)
        } else {
            input.follows_links || !is_link
        };
        if !is_wanted {
            return Ok(());
        }
        let metadata = if is_link { fs::metadata(&path)? } else { entry.metadata()? };
        if !metadata.is_dir() {
            self.note_file(walk.input, path, &metadata, is_link);
        } else if input.pattern.may_match_inside(&path, &mut self.scratch) {
            if !is_link {
                self.enter(walk, &path, &real_folder.join(entry.file_name()), &metadata);
            } else if walk.linked_folders.insert(Stat::from(&metadata).id) {
                self.enter(walk, &path, &fs::canonicalize(&path)?, &metadata);
            }
        }
        Ok(())
    }

    fn note_file(&mut self, input: usize, path: PathBuf, metadata: &Metadata, is_link: bool) {
        let stat = Stat::from(metadata);
        let known = self.known.get_mut(path.as_os_str());
        if known.is_none() && self.shared.config.claim(&path, &mut self.scratch) != Some(input) {
            return;
        }
        let is_changed = match known {
            Some(known) => std::mem::replace(known, (stat, self.scan)).0 != stat,
            None => self.known.insert(path.clone().into(), (stat, self.scan)).is_none(),
        };
        if is_link {
            self.watch(input, &path);
        }
        if is_changed {
            self.changed.push(path);
        }
    }

    fn watch(&mut self, input: usize, path: &Path) {
        if let Some(Err(error)) = self.notifier.as_ref().map(|notifier| notifier.watch(path))
            && error.kind() == ErrorKind::StorageFull
        {
            let text = "inotify has no watches left, so some changes wait for the next scan; \
                        raise fs.inotify.max_user_watches";
            self.complain(input, text.into());
        }
    }

    fn complain(&mut self, input: usize, text: String) {
        if self.is_news(&text) {
            self.shared.complain(input, text);
        }
    }

    fn is_news(&mut self, text: &str) -> bool {
        self.troubles[1].insert(text.to_owned()) && !self.troubles[0].contains(text)
    }
}
