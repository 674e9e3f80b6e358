//! VictoriaLogs, through its own Splunk endpoint.
//!
//! That endpoint's defaults suit these events: a stream for each host, source and sourcetype, the
//! text (or a JSON event's `message`) as `_msg`, and a column for each JSON key.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Product, Query, Row, Setup, post_form};
use crate::client::http::{Connection, Reply};

pub struct VictoriaLogs(pub PathBuf);

impl Product for VictoriaLogs {
    fn name(&self) -> &'static str {
        "VictoriaLogs"
    }

    fn binary(&self) -> &Path {
        &self.0
    }

    fn syncs_before_acknowledging(&self) -> bool {
        false
    }

    fn configure(
        &self,
        home: &Path,
        [port, _]: [u16; 2],
        certificate: Option<&Path>,
    ) -> Result<Setup> {
        let data = home.join("data");
        let mut flags = vec![
            format!("-httpListenAddr=127.0.0.1:{port}"),
            format!("-storageDataPath={}", data.display()),
            "-retentionPeriod=30d".to_owned(),
            "-search.maxQueryDuration=5m".to_owned(),
        ];
        if let Some(path) = certificate.map(Path::display) {
            flags.extend([
                "-tls".to_owned(),
                format!("-tlsCertFile={path}"),
                format!("-tlsKeyFile={path}"),
            ]);
        }
        let arguments = flags.into_iter().map(Into::into).collect();
        Ok(Setup { arguments, hec_port: port, search_port: port, data })
    }

    fn search(&self, connection: &mut Connection, query: &Query) -> Result<Reply> {
        post_form(connection, "/select/logsql/query", "", &[("query", &query.logsql)])
    }

    fn rows(&self, reply: &[u8]) -> Result<Vec<Row>> {
        let as_in_event = |(field, value): (String, String)| {
            (field.strip_prefix("event.").unwrap_or(&field).to_owned(), value)
        };
        let rows = serde_json::Deserializer::from_slice(reply).into_iter::<Row>();
        rows.map(|row| Ok(row?.into_iter().map(as_in_event).collect())).collect()
    }
}
