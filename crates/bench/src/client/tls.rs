//! One self-signed certificate, which every server presents and the client trusts.

use std::net::{Ipv4Addr, TcpStream};
use std::sync::Arc;

use anyhow::Result;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

#[derive(Clone)]
pub struct Tls {
    /// The certificate (ECDSA P-256), then its key.
    pub pem: String,
    client: Arc<ClientConfig>,
}

impl Tls {
    pub fn generate() -> Result<Self> {
        let identity = rcgen::generate_simple_self_signed([Ipv4Addr::LOCALHOST.to_string()])?;
        let mut roots = RootCertStore::empty();
        roots.add(identity.cert.der().clone())?;
        #[allow(deprecated, reason = "post-quantum key exchange is of no use on loopback")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let client = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let pem = identity.cert.pem() + &identity.signing_key.serialize_pem();
        Ok(Self { pem, client: Arc::new(client) })
    }

    pub fn wrap(&self, socket: TcpStream) -> Result<StreamOwned<ClientConnection, TcpStream>> {
        let connection = ClientConnection::new(self.client.clone(), Ipv4Addr::LOCALHOST.into())?;
        Ok(StreamOwned::new(connection, socket))
    }
}
