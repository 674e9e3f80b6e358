//! The folder tree, as programs see it and as the medium has it.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Node {
    Folder,
    File { inode: usize },
}

/// Names that appear or vanish together.
pub type Change = Vec<(PathBuf, Option<Node>)>;

#[derive(Default)]
pub struct Names {
    pub current: BTreeMap<PathBuf, Node>,
    stored: BTreeMap<PathBuf, Node>,
    unsynced: Vec<Change>,
}

impl Names {
    pub fn inode(&self, path: &Path) -> io::Result<usize> {
        match self.current.get(path) {
            Some(&Node::File { inode }) => Ok(inode),
            Some(Node::Folder) => Err(ErrorKind::IsADirectory.into()),
            None => Err(ErrorKind::NotFound.into()),
        }
    }

    pub fn require_folder(&self, path: &Path) -> io::Result<()> {
        has_folder(&self.current, path).then_some(()).ok_or_else(|| ErrorKind::NotFound.into())
    }

    pub fn add(&mut self, path: &Path, node: Node) -> io::Result<()> {
        let Some(parent) = path.parent().filter(|_| !self.current.contains_key(path)) else {
            return Err(ErrorKind::AlreadyExists.into());
        };
        self.require_folder(parent)?;
        self.change(vec![(path.into(), Some(node))]);
        Ok(())
    }

    pub fn change(&mut self, change: Change) {
        apply(&mut self.current, &change);
        self.unsynced.push(change);
    }

    pub fn sync(&mut self, folder: &Path) {
        let inside = |change: &mut Change| change.iter().any(|(at, _)| at.parent() == Some(folder));
        for change in self.unsynced.extract_if(.., inside) {
            apply(&mut self.stored, &change);
        }
    }

    /// Keeps only the unsynced changes that `lands` picks.
    pub fn lose_power(&mut self, mut lands: impl FnMut() -> bool) {
        for change in self.unsynced.drain(..).filter(|_| lands()) {
            apply(&mut self.stored, &change);
        }
        self.current.clear();
        for (path, &node) in &self.stored {
            if path.parent().is_some_and(|parent| has_folder(&self.current, parent)) {
                self.current.insert(path.clone(), node);
            }
        }
        self.stored = self.current.clone();
    }
}

fn has_folder(tree: &BTreeMap<PathBuf, Node>, path: &Path) -> bool {
    path.parent().is_none() || tree.get(path) == Some(&Node::Folder)
}

fn apply(tree: &mut BTreeMap<PathBuf, Node>, change: &Change) {
    for (path, node) in change {
        match node {
            Some(node) => tree.insert(path.clone(), *node),
            None => tree.remove(path),
        };
    }
}
