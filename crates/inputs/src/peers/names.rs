//! DNS lookups of senders.

use std::collections::HashMap;
use std::net::{IpAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::{Instant, timeout};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);
const NAME_LIFETIME: Duration = Duration::from_secs(600);
const MAX_NAMES: usize = 50_000;
/// A lookup holds a blocking thread even after its timeout, and searches need those threads too.
const MAX_LOOKUPS: usize = 48;

/// When it was first asked for, and the answer once there is one.
type CachedName = (Instant, Arc<OnceCell<String>>);

pub struct Names {
    look_up: fn(IpAddr) -> Option<String>,
    names: Mutex<HashMap<IpAddr, CachedName>>,
    turns: Arc<Semaphore>,
}

impl Default for Names {
    fn default() -> Self {
        Self {
            look_up: |address| dns_lookup::lookup_addr(&address).ok(),
            names: Mutex::default(),
            turns: Arc::new(Semaphore::new(MAX_LOOKUPS)),
        }
    }
}

impl Names {
    /// The address itself, if it has no name.
    pub async fn of(&self, address: IpAddr) -> String {
        let look_up = self.look_up;
        let ask = async || {
            self.ask(move || look_up(address)).await.unwrap_or_else(|| address.to_string())
        };
        self.cached(address).get_or_init(ask).await.clone()
    }

    pub async fn leads_to(&self, name: &str, address: IpAddr) -> bool {
        let name = name.to_owned();
        let found = self.ask(move || (name, 0).to_socket_addrs().ok()).await;
        found.into_iter().flatten().any(|each| each.ip().to_canonical() == address)
    }

    async fn ask<T: Send + 'static>(
        &self,
        look_up: impl FnOnce() -> Option<T> + Send + 'static,
    ) -> Option<T> {
        let answer = async {
            let turn = self.turns.clone().acquire_owned().await.ok()?;
            let lookup = move || {
                let _turn = turn;
                look_up()
            };
            tokio::task::spawn_blocking(lookup).await.ok()?
        };
        timeout(LOOKUP_TIMEOUT, answer).await.ok()?
    }

    fn cached(&self, address: IpAddr) -> Arc<OnceCell<String>> {
        let (mut names, now) = (self.names.lock(), Instant::now());
        if names.len() >= MAX_NAMES {
            names.clear();
        }
        let (asked, name) = names.entry(address).or_insert_with(|| (now, Arc::default()));
        if now - *asked > NAME_LIFETIME {
            (*asked, *name) = (now, Arc::default());
        }
        Arc::clone(name)
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use tokio::task::JoinSet;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_name_is_kept_for_a_while_and_falls_back_to_the_address() {
        let mut names = Names { look_up: |_| Some("web1".to_owned()), ..Names::default() };
        let sender = Ipv4Addr::LOCALHOST.into();
        assert_eq!(names.of(sender).await, "web1");
        names.look_up = |_| None;
        for expected in ["web1", "127.0.0.1"] {
            tokio::time::advance(NAME_LIFETIME * 2 / 3).await;
            assert_eq!(names.of(sender).await, expected);
        }
    }

    #[tokio::test]
    async fn lookups_that_hang_hold_only_so_many_threads() {
        let (names, hang) = (Arc::new(Names::default()), Arc::new(tokio::sync::RwLock::new(0)));
        let _hanging = hang.write().await;
        let ask = |_| {
            let (names, hang) = (names.clone(), hang.clone());
            async move { names.ask(move || Some(*hang.blocking_read())).await }
        };
        let answers = (0..MAX_LOOKUPS * 2).map(ask).collect::<JoinSet<_>>().join_all().await;
        assert_eq!(answers, [None; MAX_LOOKUPS * 2]);
        assert_eq!(Arc::strong_count(&hang) - 1, MAX_LOOKUPS);
    }
}
