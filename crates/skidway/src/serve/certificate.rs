//! The node's self-signed certificate, made when first needed and kept from then on.

use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::{Context, Result};
use skidway_platform::net::host_name;
use skidway_platform::tls::{self, TlsAcceptor};

use crate::home::{Home, write_private};

/// The certificate without its key, for clients to trust.
pub fn public_path(home: &Home) -> PathBuf {
    home.path().join("etc/auth/skidway-cert.pem")
}

pub fn generated(home: &Home, bind: IpAddr) -> Result<TlsAcceptor> {
    let path = home.path().join("etc/auth/skidway-server.pem");
    if !path.exists() {
        let mut hosts = vec![host_name()];
        hosts.extend((!bind.is_unspecified()).then(|| bind.to_string()));
        let made = tls::self_signed(&hosts)?;
        write_private(&public_path(home), &made.certificate)?;
        write_private(&path, &(made.certificate + &made.key))?;
    }
    let load = || anyhow::Ok(tls::acceptor(&std::fs::read(&path)?, None)?);
    load().with_context(|| format!("cannot use {}; delete it to get a new one", path.display()))
}
