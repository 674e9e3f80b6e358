//! The host of events that name none.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::HeaderMap;
use hyper::header::HOST;
use parking_lot::Mutex;
use skidway_conf::{ConfError, Stanza};
use tokio::sync::OnceCell;

use super::settings as s;

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);
const NAME_LIFETIME: Duration = Duration::from_secs(600);
const MAX_NAMES: usize = 50_000;

pub enum HostRule {
    Fixed(String),
    HostHeader,
    Address,
    ProxiedAddress,
    ReverseDns,
}

impl HostRule {
    pub fn from_stanza(stanza: Stanza<'_>) -> Result<Self, ConfError> {
        Ok(match stanza.get(&s::CONNECTION_HOST)? {
            "ip" => Self::Address,
            "proxied_ip" => Self::ProxiedAddress,
            "dns" => Self::ReverseDns,
            // Splunk's stock [default] has this placeholder, and its HEC then uses the header.
            _ => match stanza.optional(&s::HOST)?.filter(|host| host != "$decideOnStartup") {
                Some(host) => Self::Fixed(host),
                None => Self::HostHeader,
            },
        })
    }
}

/// When it was first asked for, and the answer once there is one.
type CachedName = (Duration, Arc<OnceCell<String>>);

pub struct Hosts {
    look_up: fn(IpAddr) -> Option<String>,
    names: Mutex<HashMap<IpAddr, CachedName>>,
}

impl Default for Hosts {
    fn default() -> Self {
        Self { look_up: |address| dns_lookup::lookup_addr(&address).ok(), names: Mutex::default() }
    }
}

impl Hosts {
    /// Whatever a rule cannot find is replaced by the sender's address.
    pub async fn of(
        &self,
        rule: &HostRule,
        headers: &HeaderMap,
        sender: IpAddr,
        now: Duration,
    ) -> String {
        let sender = sender.to_canonical();
        let found = match rule {
            HostRule::Fixed(host) => Some(host.as_str()),
            HostRule::HostHeader => headers.get(HOST).and_then(|value| value.to_str().ok()),
            HostRule::Address => None,
            HostRule::ProxiedAddress => {
                let hops = headers.get("x-forwarded-for").and_then(|value| value.to_str().ok());
                hops.and_then(|hops| hops.split(',').next()).map(str::trim)
            }
            HostRule::ReverseDns => return Box::pin(self.name_of(sender, now)).await,
        };
        found.filter(|host| !host.is_empty()).map_or_else(|| sender.to_string(), str::to_owned)
    }

    async fn name_of(&self, address: IpAddr, now: Duration) -> String {
        let look_up = self.look_up;
        let ask = async || {
            let lookup = tokio::task::spawn_blocking(move || look_up(address));
            match tokio::time::timeout(LOOKUP_TIMEOUT, lookup).await {
                Ok(Ok(Some(name))) => name,
                _ => address.to_string(),
            }
        };
        self.cached(address, now).get_or_init(ask).await.clone()
    }

    fn cached(&self, address: IpAddr, now: Duration) -> Arc<OnceCell<String>> {
        let mut names = self.names.lock();
        if names.len() >= MAX_NAMES {
            names.clear();
        }
        let (asked, name) = names.entry(address).or_insert_with(|| (now, Arc::default()));
        if now.saturating_sub(*asked) > NAME_LIFETIME {
            (*asked, *name) = (now, Arc::default());
        }
        Arc::clone(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_name_is_kept_for_a_while_and_falls_back_to_the_address() {
        let mut hosts = Hosts { look_up: |_| Some("web1".to_owned()), ..Hosts::default() };
        let name = async |hosts: &Hosts, now| {
            let sender = "::ffff:127.0.0.1".parse().unwrap();
            hosts.of(&HostRule::ReverseDns, &HeaderMap::new(), sender, now).await
        };
        assert_eq!(name(&hosts, Duration::ZERO).await, "web1");
        hosts.look_up = |_| None;
        assert_eq!(name(&hosts, NAME_LIFETIME).await, "web1");
        assert_eq!(name(&hosts, NAME_LIFETIME * 2).await, "127.0.0.1");
    }
}
