//! Which senders a stanza takes: `acceptFrom`, and the host in a stanza's name.

use std::net::IpAddr;

use skidway_conf::Setting;
use skidway_event::{Case, Wildcard};
use skidway_spl::Cidr;

use super::Names;

pub const ACCEPT_FROM: Setting<AccessList> = Setting::custom(
    "acceptFrom",
    "*",
    "The addresses, networks and names that are let in. `!` refuses, and the first match wins.",
    "list",
    |text, _| AccessList::parse(text),
);

#[derive(Clone)]
pub enum Pattern {
    Anyone,
    Network(Cidr),
    Name(String),
    Names(Wildcard),
}

/// Each pattern, and whether it lets a sender in.
#[derive(Clone)]
pub struct AccessList(Vec<(Pattern, bool)>);

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let in_name = |byte: u8| byte.is_ascii_alphanumeric() || b".-_*".contains(&byte);
        let is_number = text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        if text == "*" {
            Ok(Self::Anyone)
        } else if let Some(network) = Cidr::parse_network_or_address(in_full(text).as_bytes()) {
            Ok(Self::Network(network))
        } else if is_number || !text.bytes().all(in_name) {
            Err(format!("{text:?} is neither an address, a network such as 10.1/16, nor a name"))
        } else if text.contains('*') {
            Ok(Self::Names(Wildcard::new(text.as_bytes(), Case::Ignore)))
        } else {
            Ok(Self::Name(text.to_owned()))
        }
    }

    pub async fn matches(&self, address: IpAddr, names: &Names) -> bool {
        match self {
            Self::Anyone => true,
            Self::Network(network) => network.contains(address),
            Self::Name(name) => names.leads_to(name, address).await,
            // Whoever owns an address can give it any name, so the name must lead back to it.
            Self::Names(wanted) => {
                let name = names.of(address).await;
                wanted.matches(name.as_bytes()) && names.leads_to(&name, address).await
            }
        }
    }
}

/// Splunk lets a network leave out its trailing zeros: `10/8`, `fe80:1234/32`.
fn in_full(text: &str) -> String {
    match text.split_once('/') {
        Some((start, _)) if start.parse::<IpAddr>().is_ok() => text.to_owned(),
        Some((start, bits)) if start.contains(':') => format!("{start}::/{bits}"),
        Some((start, bits)) => {
            let zeros = ".0".repeat(3usize.saturating_sub(start.matches('.').count()));
            format!("{start}{zeros}/{bits}")
        }
        None => text.to_owned(),
    }
}

impl AccessList {
    pub fn parse(text: &str) -> Result<Self, String> {
        let rule = |rule: &str| match rule.strip_prefix('!') {
            Some(refused) => Ok((Pattern::parse(refused)?, false)),
            None => Ok((Pattern::parse(rule)?, true)),
        };
        let rules = text.split([',', ' ', '\t', '\n']).filter(|rule| !rule.is_empty());
        rules.map(rule).collect::<Result<_, _>>().map(Self)
    }

    pub(crate) async fn admits(&self, address: IpAddr, names: &Names) -> bool {
        for (pattern, admits) in &self.0 {
            if pattern.matches(address, names).await {
                return *admits;
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_first_rule_that_matches_decides() {
        let names = &Names::default();
        for (rules, address, expected) in [
            ("*", "::1", true),
            ("!10.1/16, *", "10.1.2.3", false),
            ("!10.1/16, *", "10.2.2.3", true),
            ("10/8 192.168.1.0/24", "192.168.1.9", true),
            ("10/8 192.168.1.0/24", "192.168.2.9", false),
            ("fe80:1234/32", "fe80:1234::1", true),
            ("fe80::4a3,10.0.0.1", "fe80::4a4", false),
            ("localhost", "127.0.0.1", true),
            ("localhost", "127.0.0.2", false),
            ("LOCAL*", "127.0.0.1", true),
            ("*.invalid", "127.0.0.1", false),
        ] {
            let list = AccessList::parse(rules).unwrap();
            let admits = list.admits(address.parse().unwrap(), names).await;
            assert_eq!(admits, expected, "{rules} for {address}");
        }
    }

    #[test]
    fn a_mistyped_rule_is_refused() {
        for rules in ["10.0.0.256", "10.1", "10/33", "!", "a/b", "10.0.0.1;10.0.0.2"] {
            assert!(AccessList::parse(rules).is_err(), "{rules}");
        }
    }
}
