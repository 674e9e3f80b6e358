//! The host of events that name none.

use std::net::IpAddr;

use hyper::HeaderMap;
use hyper::header::HOST;
use skidway_conf::{ConfError, Stanza};

use super::settings as s;
use crate::peers::Names;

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

    /// Whatever a rule cannot find is replaced by the sender's address.
    pub async fn host(&self, headers: &HeaderMap, sender: IpAddr, names: &Names) -> String {
        let sender = sender.to_canonical();
        let found = match self {
            Self::Fixed(host) => Some(host.as_str()),
            Self::HostHeader => headers.get(HOST).and_then(|value| value.to_str().ok()),
            Self::Address => None,
            Self::ProxiedAddress => {
                let hops = headers.get("x-forwarded-for").and_then(|value| value.to_str().ok());
                hops.and_then(|hops| hops.split(',').next()).map(str::trim)
            }
            Self::ReverseDns => return Box::pin(names.of(sender)).await,
        };
        found.filter(|host| !host.is_empty()).map_or_else(|| sender.to_string(), str::to_owned)
    }
}
