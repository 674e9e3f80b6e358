//! The certificates of `tcp-ssl` inputs.

use std::path::PathBuf;

use skidway_conf::{Conf, ConfError, Ineffective, Setting, Stanza, StanzaSpec};
use skidway_platform::tls::TlsAcceptor;
use skidway_platform::tls_clients::Authorities;

use crate::config::certificate;

const SERVER_CERT: Setting<PathBuf> = Setting::path(
    "serverCert",
    "",
    "A PEM file with the certificate, key and chain, if not the node's own.",
);
const KEY_PASSWORD: Setting<Option<String>> =
    Setting::optional_secret("sslPassword", "The password of the key in `serverCert`.");
const OLD_PASSWORD: Setting<Option<String>> =
    Setting::optional_secret("password", "The old name of `sslPassword`.");
const CLIENT_CERTS: Setting<bool> = Setting::boolean(
    "requireClientCert",
    "false",
    "Lets in only senders with a signed certificate.",
);
const ROOT_CA: Setting<PathBuf> = Setting::path(
    "rootCA",
    "",
    "A PEM file with those who may sign senders' certificates, if not server.conf's `sslRootCAPath`.",
);
const NODE_ROOT_CA: Setting<PathBuf> = Setting::path(
    "sslRootCAPath",
    "",
    "A PEM file with those who may sign the certificates of senders to `tcp-ssl` inputs.",
);

/// To pass these over would let in senders whom the user meant to keep out.
const NAME_CHECKS: [Setting<String>; 2] = [
    Setting::text("sslCommonNameToCheck", "", NAME_CHECK_HELP),
    Setting::text("sslAltNameToCheck", "", NAME_CHECK_HELP),
];
const NAME_CHECK_HELP: &str = "Not supported, so an error with `requireClientCert`.";

pub const SETTINGS: &[StanzaSpec] = &[
    StanzaSpec::new(
        "inputs",
        "SSL",
        "TLS on `tcp-ssl` ports.",
        &[
            &SERVER_CERT,
            &KEY_PASSWORD,
            &OLD_PASSWORD,
            &CLIENT_CERTS,
            &ROOT_CA,
            &NAME_CHECKS[0],
            &NAME_CHECKS[1],
        ],
    )
    .with_ineffective(&[Ineffective {
        names: &["sslVersions"],
        reason: "sslVersions under [sslConfig] in server.conf applies to every port",
    }]),
    StanzaSpec::new("server", "sslConfig", "", &[&NODE_ROOT_CA]),
];

#[derive(Default)]
pub struct InputTls {
    /// `None` stands for the node's own certificate.
    pub certificate: Option<TlsAcceptor>,
    pub authorities: Option<Authorities>,
}

impl InputTls {
    pub fn from_conf(conf: &Conf, tls12: bool) -> Result<Self, ConfError> {
        let ssl = conf.stanza("inputs", "SSL");
        let password = ssl.get(&KEY_PASSWORD)?.or(ssl.get(&OLD_PASSWORD)?);
        let load = |path: PathBuf| certificate(conf, &path, password.as_deref(), tls12);
        let loaded = ssl.optional(&SERVER_CERT)?.map(load).transpose();
        Ok(Self {
            certificate: loaded.map_err(|cause| ssl.error(&SERVER_CERT, cause))?,
            authorities: ssl.get(&CLIENT_CERTS)?.then(|| authorities(conf, ssl)).transpose()?,
        })
    }
}

fn authorities(conf: &Conf, ssl: Stanza<'_>) -> Result<Authorities, ConfError> {
    if let Some(check) = NAME_CHECKS.iter().find(|check| ssl.origin_of(check).is_some()) {
        let cause = "names are not checked; use an authority that signs only for your senders";
        return Err(ssl.error(check, cause));
    }
    let places = [(ssl, &ROOT_CA), (conf.stanza("server", "sslConfig"), &NODE_ROOT_CA)];
    let Some((stanza, setting)) = places.into_iter().find(|(at, it)| at.origin_of(it).is_some())
    else {
        return Err(ssl.error(&CLIENT_CERTS, "set rootCA to those who may sign the certificates"));
    };
    let path = conf.home().join("etc/auth").join(stanza.get(setting)?);
    let load = || anyhow::Ok(Authorities::from_pem(&std::fs::read(&path)?)?);
    load().map_err(|cause| stanza.error(setting, format!("cannot use {}: {cause}", path.display())))
}
