//! Reading requests: credentials, query strings and bodies.

use std::borrow::Cow;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::AUTHORIZATION;
use hyper::{HeaderMap, Uri};

/// What follows `scheme`, in any case, in the `Authorization` header.
pub fn authorization<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a [u8]> {
    let (given, rest) = headers.get(AUTHORIZATION)?.as_bytes().split_at_checked(scheme.len())?;
    let matches = given.eq_ignore_ascii_case(scheme.as_bytes()) && rest.starts_with(b" ");
    matches.then(|| rest.trim_ascii())
}

/// The user and password of HTTP Basic authentication.
pub fn basic_credentials(headers: &HeaderMap) -> Option<(Vec<u8>, Vec<u8>)> {
    let mut user = STANDARD.decode(authorization(headers, "Basic")?).ok()?;
    let colon = user.iter().position(|&byte| byte == b':')?;
    let password = user.split_off(colon + 1);
    user.pop();
    Some((user, password))
}

/// The decoded (name, value) pairs of the query string.
pub fn query_pairs(uri: &Uri) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
    form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
}

#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error("no part of the request body came for {} s", .0.as_secs())]
    Stalled(Duration),
    #[error("cannot read the request body: {0}")]
    Broken(#[from] hyper::Error),
}

/// The next piece of a request's body, or `None` at its end.
pub async fn next_chunk(
    body: &mut Incoming,
    patience: Duration,
) -> Result<Option<Bytes>, BodyError> {
    loop {
        let frame = tokio::time::timeout(patience, body.frame()).await;
        let Some(frame) = frame.map_err(|_| BodyError::Stalled(patience))? else { return Ok(None) };
        if let Ok(chunk) = frame?.into_data() {
            return Ok(Some(chunk));
        }
    }
}
