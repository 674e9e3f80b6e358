//! `etc/passwd`, in Splunk's layout: `:name:hash::full name:roles:email:`, a user a line.

use std::io;
use std::path::{Path, PathBuf};

use argon2::{Argon2, PasswordHasher, PasswordVerifier};
use sha_crypt::ShaCrypt;
use skidway_platform::disk::{self, SystemDisk};

#[derive(Debug, thiserror::Error)]
pub enum PasswdError {
    #[error("cannot {action} {}", .path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("{}:{line}: expected `:name:hash::full name:roles`; mend or delete the line", .path.display())]
    Malformed { path: PathBuf, line: usize },
    #[error("cannot hash the password: {0}")]
    Hash(argon2::password_hash::Error),
    #[error("the system gives no random numbers")]
    NoRandomness,
}

const NAME: usize = 1;
const HASH: usize = 2;
const ROLES: usize = 5;

pub struct Passwd {
    path: PathBuf,
    /// Each has fields up to `ROLES` at least.
    rows: Vec<Vec<String>>,
}

impl Passwd {
    pub fn load(home: &Path) -> Result<Self, PasswdError> {
        let path = home.join("etc/passwd");
        let text = match std::fs::read_to_string(&path) {
            Ok(text) => text,
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            Err(source) => return Err(PasswdError::Io { action: "read", path, source }),
        };
        let mut rows = Vec::new();
        for (text, line) in text.lines().zip(1..).filter(|(text, _)| !text.trim().is_empty()) {
            let row: Vec<String> = text.trim().split(':').map(str::to_owned).collect();
            if row.len() <= ROLES {
                return Err(PasswdError::Malformed { path, line });
            }
            rows.push(row);
        }
        Ok(Self { path, rows })
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// (name, hash) of those who can log in.
    pub(super) fn admins(&self) -> impl Iterator<Item = (&str, &str)> {
        self.rows.iter().filter(|row| can_log_in(row)).map(|row| (&*row[NAME], &*row[HASH]))
    }

    /// Users from a copied file who lack the admin role, or have a hash of an unknown kind.
    pub fn shut_out(&self) -> impl Iterator<Item = &str> {
        self.rows.iter().filter(|row| !can_log_in(row)).map(|row| &*row[NAME])
    }

    /// Makes or replaces an administrator, durably.
    pub fn set_password(&mut self, name: &str, password: &str) -> Result<(), PasswdError> {
        let hash = Argon2::default().hash_password(password.as_bytes());
        self.set_hash(name, &hash.map_err(PasswdError::Hash)?.to_string())
    }

    pub(super) fn set_hash(&mut self, name: &str, hash: &str) -> Result<(), PasswdError> {
        let is_set = |row: &Vec<String>| row[NAME] == name && row[HASH] == hash && can_log_in(row);
        // A seed's hash is planted at every start, and a full disk must not prevent one.
        if self.rows.iter().any(is_set) {
            return Ok(());
        }
        self.rows.retain(|row| !row[NAME].eq_ignore_ascii_case(name));
        self.rows
            .push(["", name, hash, "", "Administrator", "admin", "", ""].map(Into::into).into());
        let text: String = self.rows.iter().map(|row| row.join(":") + "\n").collect();
        disk::replace(&SystemDisk, &self.path, text.as_bytes()).map_err(|source| PasswdError::Io {
            action: "write",
            path: self.path.clone(),
            source,
        })
    }
}

fn can_log_in(row: &[String]) -> bool {
    row[ROLES].split(';').any(|role| role == "admin") && is_known_hash(&row[HASH])
}

pub(super) fn is_known_hash(hash: &str) -> bool {
    let is_sha_crypt = hash.starts_with("$6$") || hash.starts_with("$5$");
    (is_sha_crypt && sha_crypt::PasswordHashRef::new(hash).is_ok())
        || (hash.starts_with("$argon2") && argon2::PasswordHash::new(hash).is_ok())
}

/// SHA-crypt's cost grows with the square of a password's length.
pub(super) const MAX_PASSWORD_BYTES: usize = 1024;

pub(super) fn matches(password: &[u8], hash: &str) -> bool {
    if password.len() > MAX_PASSWORD_BYTES {
        false
    } else if hash.starts_with("$argon2") {
        Argon2::default().verify_password(password, hash).is_ok()
    } else {
        ShaCrypt::default().verify_password(password, hash).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn planting_the_same_hash_again_needs_no_disk() {
        let hash = Argon2::default().hash_password(b"secret").unwrap().to_string();
        let row = ["", "admin", &hash, "", "", "admin"].map(Into::into).into();
        let mut passwd = Passwd { path: "/dev/null/passwd".into(), rows: vec![row] };
        assert!(passwd.set_hash("admin", &hash).is_ok());
        assert!(passwd.set_hash("other", &hash).is_err());
    }
}
