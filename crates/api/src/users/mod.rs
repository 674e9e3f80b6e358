//! Who may use the REST API.

mod passwd;
mod seed;

use std::sync::{Arc, OnceLock};

use ring::hmac;
use ring::rand::SystemRandom;
use tokio::sync::Semaphore;

pub use passwd::{Passwd, PasswdError};
pub use seed::{SETTINGS, Seed};

/// A password hash takes tens of milliseconds and 19 MB, so few run at once.
const CONCURRENT_HASHES: usize = 2;

struct User {
    name: String,
    hash: String,
    /// A keyed hash of the password, once it has been seen; it spares later requests the slow one.
    verified: OnceLock<hmac::Tag>,
}

pub struct Users {
    users: Vec<User>,
    key: hmac::Key,
    hashing: Arc<Semaphore>,
}

impl Users {
    pub fn new(passwd: &Passwd) -> Result<Self, PasswdError> {
        let key = hmac::Key::generate(hmac::HMAC_SHA256, &SystemRandom::new());
        let user = |(name, hash): (&str, &str)| User {
            name: name.to_owned(),
            hash: hash.to_owned(),
            verified: OnceLock::new(),
        };
        Ok(Self {
            users: passwd.admins().map(user).collect(),
            key: key.map_err(|_| PasswdError::NoRandomness)?,
            hashing: Arc::new(Semaphore::new(CONCURRENT_HASHES)),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.users.is_empty()
    }

    pub(crate) async fn verify(&self, name: &[u8], password: Vec<u8>) -> bool {
        let user = self.users.iter().find(|user| user.name.as_bytes().eq_ignore_ascii_case(name));
        // Even a remembered password waits its turn. Else a quick answer would mark the right
        // guess, and guessing would run at the speed of the fast hash.
        let Ok(permit) = Arc::clone(&self.hashing).acquire_owned().await else { return false };
        let remembered = user.and_then(|user| user.verified.get());
        if remembered.is_some_and(|tag| hmac::verify(&self.key, &password, tag.as_ref()).is_ok()) {
            return true;
        }
        // An unknown name costs the same as a known one, so timing does not tell them apart.
        let Some(hash) = user.or(self.users.first()).map(|user| user.hash.clone()) else {
            return false;
        };
        let tag = hmac::sign(&self.key, &password);
        let matched = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            passwd::matches(&password, &hash)
        });
        let (Ok(true), Some(user)) = (matched.await, user) else { return false };
        user.verified.get_or_init(|| tag);
        true
    }
}
