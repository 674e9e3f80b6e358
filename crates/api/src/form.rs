//! A request's parameters, from its query string and its body.

use std::time::{Duration, Instant};

use hyper::body::Incoming;
use hyper::{StatusCode, Uri};
use skidway_platform::http::{BodyError, next_chunk, query_pairs};

use crate::refusal::Refusal;

const MAX_BODY_BYTES: usize = 8 << 20;
const MAX_STRANGERS_BODY_BYTES: usize = 16 << 10;
const BODY_PATIENCE: Duration = Duration::from_secs(30);

pub struct Form(Vec<(String, String)>);

impl Form {
    pub fn from_query(uri: &Uri) -> Self {
        Self(query_pairs(uri).map(|(name, value)| (name.into(), value.into())).collect())
    }

    /// The body is a form whatever its Content-Type says, since Splunk's SDK sends none.
    pub async fn add_body(&mut self, body: &mut Incoming, is_trusted: bool) -> Result<(), Refusal> {
        let limit = if is_trusted { MAX_BODY_BYTES } else { MAX_STRANGERS_BODY_BYTES };
        let deadline = Instant::now() + BODY_PATIENCE;
        let patience = || deadline.saturating_duration_since(Instant::now());
        let mut bytes = Vec::new();
        while let Some(chunk) = next_chunk(body, patience()).await.map_err(unreadable)? {
            if bytes.len() + chunk.len() > limit {
                let text = format!("the request body is over {limit} bytes");
                return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, text));
            }
            bytes.extend_from_slice(&chunk);
        }
        self.0.extend(form_urlencoded::parse(&bytes).into_owned());
        Ok(())
    }

    /// The last value given, unless it is empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        let pair = self.pairs().rfind(|(given, _)| *given == name);
        pair.map(|(_, value)| value).filter(|value| !value.is_empty())
    }

    pub fn pairs(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn wants_json(&self) -> bool {
        self.get("output_mode").is_some_and(|mode| mode.starts_with("json"))
    }
}

fn unreadable(error: BodyError) -> Refusal {
    match error {
        BodyError::Stalled(_) => {
            Refusal::new(StatusCode::REQUEST_TIMEOUT, "the request body came too slowly")
        }
        BodyError::Broken(_) => Refusal::new(StatusCode::BAD_REQUEST, error.to_string()),
    }
}
