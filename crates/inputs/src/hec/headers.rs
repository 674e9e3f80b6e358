//! The headers that configuration adds to replies: CORS, the channel cookie and `replyHeader`.

use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{HeaderMap, Method};
use skidway_conf::{ConfError, Stanza};
use skidway_event::{Case, Wildcard};

use super::settings as s;

const HEADERS_READ: &str =
    "Authorization, Content-Type, Content-Encoding, Idempotency-Key, X-Splunk-Request-Channel";

/// Setting one of these would corrupt the reply.
const FRAMING: [HeaderName; 2] = [header::CONTENT_LENGTH, header::TRANSFER_ENCODING];

pub struct ReplyHeaders {
    fixed: HeaderMap,
    cookie: Option<String>,
    /// Each pattern, and whether it allows or denies.
    origins: Vec<(Wildcard, bool)>,
    allowed_headers: HeaderValue,
}

impl ReplyHeaders {
    pub fn from_stanza(http: Stanza<'_>) -> Result<Self, ConfError> {
        let mut fixed = HeaderMap::new();
        for (text, value) in http.family(&s::REPLY_HEADER)? {
            let name = HeaderName::try_from(&text).ok().filter(|name| !FRAMING.contains(name));
            let unusable =
                || http.error(&s::REPLY_HEADER, format!("cannot send the header {text}"));
            let (name, value) = name.zip(HeaderValue::try_from(value).ok()).ok_or_else(unusable)?;
            fixed.insert(name, value);
        }
        let cookie = http.optional(&s::CHANNEL_COOKIE)?;
        // The names of cookies and of headers follow one grammar.
        if cookie.as_ref().is_some_and(|name| HeaderName::try_from(name).is_err()) {
            return Err(http.error(&s::CHANNEL_COOKIE, "is not a valid name for a cookie"));
        }
        let policy = http.get(&s::CORS_ORIGINS)?;
        let patterns = policy.split([',', ' ', '\t', '\n']).filter(|pattern| !pattern.is_empty());
        let origins = patterns.map(|pattern| {
            let denied = pattern.strip_prefix('!');
            (Wildcard::new(denied.unwrap_or(pattern).as_bytes(), Case::Ignore), denied.is_none())
        });
        let mut allowed = http.get(&s::CORS_HEADERS)?;
        allowed.push(HEADERS_READ.to_owned());
        let allowed_headers = HeaderValue::try_from(allowed.join(", "))
            .map_err(|error| http.error(&s::CORS_HEADERS, error))?;
        Ok(Self { fixed, cookie, origins: origins.collect(), allowed_headers })
    }

    pub fn add(&self, method: &Method, request: &HeaderMap, reply: &mut HeaderMap) {
        if !self.origins.is_empty() {
            reply.insert(header::VARY, HeaderValue::from_static("Origin"));
            if let Some(origin) = request.get(header::ORIGIN).filter(|it| self.allows(it)) {
                self.allow_origin(origin, method, reply);
            }
        }
        for (name, value) in &self.fixed {
            reply.insert(name, value.clone());
        }
    }

    /// `channel` is known to be a GUID.
    pub fn add_cookie(&self, channel: &str, reply: &mut HeaderMap) {
        if let Some(name) = &self.cookie
            && let Ok(cookie) = HeaderValue::try_from(format!("{name}={channel}"))
        {
            reply.append(header::SET_COOKIE, cookie);
        }
    }

    fn allows(&self, origin: &HeaderValue) -> bool {
        let first = self.origins.iter().find(|(pattern, _)| pattern.matches(origin.as_bytes()));
        first.is_some_and(|&(_, allows)| allows)
    }

    fn allow_origin(&self, origin: &HeaderValue, method: &Method, reply: &mut HeaderMap) {
        reply.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
        reply.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, header::RETRY_AFTER.into());
        if method == Method::OPTIONS
            && let Some(methods) = reply.get(header::ALLOW).cloned()
        {
            reply.insert(header::ACCESS_CONTROL_ALLOW_METHODS, methods);
            reply.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, self.allowed_headers.clone());
            reply.insert(header::ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("600"));
        }
    }
}
