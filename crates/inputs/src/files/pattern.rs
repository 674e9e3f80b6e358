//! The path in a stanza's name, with Splunk's wildcards.

use std::path::{Component, Path, PathBuf};

use skidway_spl::{Regex, RegexError, RegexScratch};

const ANY_DEPTH: &str = "...";

pub struct Pattern {
    /// The part before the first wildcard.
    root: PathBuf,
    /// One for each segment after the root, up to the first that has `...`.
    segments: Vec<Regex>,
    /// Matches the path below the root. `None` if there is no wildcard.
    below_root: Option<Regex>,
    has_any_depth: bool,
    is_recursive: bool,
    literal_characters: usize,
}

impl Pattern {
    /// Stands for this very file or folder, whatever characters its name has.
    pub fn literal(path: &Path, is_recursive: bool) -> Self {
        Self {
            root: path.components().collect(),
            segments: Vec::new(),
            below_root: None,
            has_any_depth: false,
            is_recursive,
            literal_characters: 0,
        }
    }

    pub fn new(path: &Path, is_recursive: bool) -> Result<Self, RegexError> {
        let text = |part: Component<'_>| part.as_os_str().to_string_lossy().into_owned();
        let is_plain =
            |part: &Component<'_>| !text(*part).contains('*') && !text(*part).contains(ANY_DEPTH);
        let root: PathBuf = path.components().take_while(is_plain).collect();
        let rest: Vec<_> = path.components().skip_while(is_plain).map(text).collect();
        if rest.is_empty() {
            return Ok(Self::literal(&root, is_recursive));
        }
        let fixed = rest.iter().take_while(|segment| !segment.contains(ANY_DEPTH));
        let segments = fixed.map(|segment| Regex::new(&format!("(?s)^{}$", translate(segment))));
        let segments = segments.collect::<Result<Vec<_>, _>>()?;
        let whole = rest.iter().map(|segment| translate(segment)).collect::<Vec<_>>().join("/");
        let inside = if is_recursive { "(?:/.*)?" } else { "(?:/[^/]*)?" };
        Ok(Self {
            root,
            has_any_depth: segments.len() < rest.len(),
            segments,
            below_root: Some(Regex::new(&format!("(?s)^{whole}{inside}$"))?),
            is_recursive,
            literal_characters: rest.concat().replace(ANY_DEPTH, "").replace('*', "").len(),
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Of two patterns that match a file, the one with the greater value takes it.
    pub fn specificity(&self) -> impl Ord + use<> {
        let depth = self.root.components().count();
        (depth, self.literal_characters, self.segments.len(), !self.has_any_depth)
    }

    pub fn matches(&self, file: &Path, scratch: &mut RegexScratch) -> bool {
        let Ok(below) = file.strip_prefix(&self.root) else { return false };
        match &self.below_root {
            Some(regex) => is_match(regex, below, scratch),
            None => self.is_recursive || below.components().count() <= 1,
        }
    }

    /// Whether a folder below the root can hold a match.
    pub fn may_match_inside(&self, folder: &Path, scratch: &mut RegexScratch) -> bool {
        let Ok(below) = folder.strip_prefix(&self.root) else { return false };
        let is_too_deep = below.components().count() > self.segments.len();
        (self.is_recursive || self.has_any_depth || !is_too_deep)
            && below.iter().zip(&self.segments).all(|(it, by)| is_match(by, it.as_ref(), scratch))
    }
}

/// A regex that gives up on a path does not match it.
pub fn is_match(regex: &Regex, path: &Path, scratch: &mut RegexScratch) -> bool {
    regex.is_match(path.to_string_lossy().as_bytes(), scratch).unwrap_or_else(|error| {
        tracing::warn!("cannot match {} against {}: {error}", path.display(), regex.as_str());
        false
    })
}

/// From the first wildcard's segment on, all but `.` and `*` is as in a regex.
fn translate(segment: &str) -> String {
    let plain = |part: &str| part.replace("\\.", ".").replace('.', "\\.").replace('*', "[^/]*");
    format!("(?:{})", segment.split(ANY_DEPTH).map(plain).collect::<Vec<_>>().join(".*"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_match_as_in_splunk() {
        for (pattern, is_recursive, matching, others) in [
            ("/a/", true, "/a /a/x /a/b/c/x", "/ab /b/a"),
            ("/a", false, "/a /a/x", "/a/b/x"),
            ("/a/*.log", true, "/a/x.log /a/.log", "/a/b/x.log /a/xxlog /a/x.log.1"),
            ("/a/*/logs", true, "/a/b/logs/x /a/b/logs/c/x", "/a/logs/x /a/b/c/logs/x"),
            ("/a/*/logs", false, "/a/b/logs /a/b/logs/x", "/a/b/logs/c/x"),
            ("/a/.../x", true, "/a/1/x /a/1/2/x", "/a/x /a/1/xx"),
            ("/a/....log", false, "/a/x.log /a/1/2/x.log", "/a/xlog"),
            ("/a(b|c)/x[1]", true, "/a(b|c)/x[1]", "/ab/x1"),
            ("/a+/*/x(1|2).log", true, "/a+/b/x1.log /a+/b/x2.log", "/aa/b/x1.log /a+/b/x3.log"),
        ] {
            let compiled = Pattern::new(pattern.as_ref(), is_recursive).unwrap();
            let scratch = &mut RegexScratch::default();
            for path in matching.split(' ').map(Path::new) {
                assert!(compiled.matches(path, scratch), "{pattern} {path:?}");
                for folder in path.ancestors().skip(1).filter(|it| it.starts_with(&compiled.root)) {
                    assert!(compiled.may_match_inside(folder, scratch), "{pattern} {folder:?}");
                }
            }
            for path in others.split(' ') {
                assert!(!compiled.matches(path.as_ref(), scratch), "{pattern} {path}");
            }
        }
    }

    #[test]
    fn folders_that_cannot_match_are_not_entered() {
        let pattern = Pattern::new("/a/*.log".as_ref(), true).unwrap();
        assert!(!pattern.may_match_inside("/a/old".as_ref(), &mut RegexScratch::default()));
    }

    #[test]
    fn longer_roots_and_more_letters_are_more_specific() {
        let rank = |text: &str| Pattern::new(text.as_ref(), true).unwrap().specificity();
        let ascending = ["/a", "/a/*", "/a/.../*.log", "/a/x*.log", "/a/b", "/a/b/x.log"];
        assert!(ascending.windows(2).all(|pair| rank(pair[0]) < rank(pair[1])));
    }
}
