//! What a port asks of its clients: their versions of TLS, and their certificates.

use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::{self, PemObject};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{VerifierBuilderError, WebPkiClientVerifier};
use rustls::{RootCertStore, ServerConfig};

use crate::tls::TlsAcceptor;

#[derive(Debug, thiserror::Error)]
pub enum AuthorityError {
    #[error("it is not valid PEM: {0}")]
    Pem(#[from] pem::Error),
    #[error("it holds no certificate")]
    Empty,
    #[error("a certificate in it is unusable: {0}")]
    Unusable(#[from] rustls::Error),
    #[error(transparent)]
    Verifier(#[from] VerifierBuilderError),
}

/// Those who may sign clients' certificates.
pub struct Authorities(Arc<RootCertStore>);

impl Authorities {
    pub fn from_pem(pem: &[u8]) -> Result<Self, AuthorityError> {
        let mut roots = RootCertStore::empty();
        for certificate in CertificateDer::pem_slice_iter(pem) {
            roots.add(certificate?)?;
        }
        if roots.is_empty() { Err(AuthorityError::Empty) } else { Ok(Self(Arc::new(roots))) }
    }
}

/// Presents the certificate of `server`. With `authorities`, every client needs one too.
pub fn acceptor(
    server: &TlsAcceptor,
    authorities: Option<&Authorities>,
    tls12: bool,
) -> Result<TlsAcceptor, AuthorityError> {
    let (server, provider) = (server.config(), server.config().crypto_provider());
    let verifier: Arc<dyn ClientCertVerifier> = match authorities {
        Some(Authorities(roots)) => {
            WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone()).build()?
        }
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let versions = if tls12 { rustls::ALL_VERSIONS } else { &[&rustls::version::TLS13] };
    let mut config = ServerConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(versions)?
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(server.cert_resolver.clone());
    config.ignore_client_order = server.ignore_client_order;
    Ok(TlsAcceptor::from(Arc::new(config)))
}

/// For clients that only send. One that closes with a ticket unread resets the connection, and
/// loses what it had queued.
pub fn without_tickets(acceptor: &TlsAcceptor) -> TlsAcceptor {
    let mut config = ServerConfig::clone(acceptor.config());
    config.send_tls13_tickets = 0;
    TlsAcceptor::from(Arc::new(config))
}
