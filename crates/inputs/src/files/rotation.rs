//! The names that rotation gives a file.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kinship {
    /// `app.log.1`, `app.log-20260301.gz`: whatever it holds was written to `app.log`.
    Rotated,
    /// `app.log.old`, `app-2026-03-01.log`: it may just as well be another log.
    Similar,
}

pub fn kinship(original: &Path, other: &Path) -> Option<Kinship> {
    let name = original.file_name()?.as_bytes();
    let other = other.file_name().filter(|_| other.parent() == original.parent())?.as_bytes();
    let packed = [&b".gz"[..], b".zst"].iter().find_map(|ending| other.strip_suffix(*ending));
    let unpacked = packed.unwrap_or(other);
    match (other.strip_prefix(name), unpacked.strip_prefix(name)) {
        (_, Some(suffix)) if is_number_or_date(suffix) => Some(Kinship::Rotated),
        (Some([b'.' | b'-' | b'_' | b'~', ..]), _) => Some(Kinship::Similar),
        _ => {
            let stem = original.file_stem()?.as_bytes();
            let middle = unpacked.strip_prefix(stem)?.strip_suffix(&name[stem.len()..])?;
            is_number_or_date(middle).then_some(Kinship::Similar)
        }
    }
}

/// `app.log.1.xz`
pub fn is_rotated_into_unknown_format(original: &Path, other: &Path) -> bool {
    other.extension().is_some_and(|it| ["xz", "bz2", "lz4", "zip"].iter().any(|known| it == *known))
        && kinship(original, &other.with_extension("")) == Some(Kinship::Rotated)
}

fn is_number_or_date(suffix: &[u8]) -> bool {
    matches!(suffix, [b'.' | b'-' | b'_', b'0'..=b'9', ..])
        && suffix.iter().all(|byte| byte.is_ascii_digit() || b".-_:T".contains(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rotated_names_are_told_from_other_logs() {
        for (expected, names) in [
            (Some(Kinship::Rotated), "app.log.1 app.log.12.gz app.log-2026-03-01T10.zst"),
            (Some(Kinship::Similar), "app.log.old app.log.gz app-20260301.log app.1.log.gz"),
            (None, "app.log app.logger app-error.log app1.log old/app.log.1"),
        ] {
            for name in names.split(' ') {
                let found = kinship("/a/app.log".as_ref(), &Path::new("/a").join(name));
                assert_eq!(found, expected, "{name}");
            }
        }
    }
}
