//! A module per kind of log.

mod access;
mod firewall;
mod json;
mod key_value;
mod stack_traces;
mod syslog;

use crate::line::Line;
use crate::vocabulary::{HOSTS, Weighted};
use crate::{Corpus, Meta};

const MIX: &Weighted<Corpus> = &[
    (30, Corpus::Access),
    (30, Corpus::Json),
    (14, Corpus::Syslog),
    (12, Corpus::KeyValue),
    (12, Corpus::Firewall),
    (2, Corpus::StackTraces),
];

pub(crate) fn write(corpus: Corpus, line: &mut Line) -> Meta {
    let host = line.any(if corpus == Corpus::Firewall { firewall::DEVICES } else { HOSTS });
    let (source, sourcetype) = match corpus {
        Corpus::Access => access::write(line),
        Corpus::Json => json::write(line),
        Corpus::Syslog => syslog::write(line, host),
        Corpus::KeyValue => key_value::write(line),
        Corpus::Firewall => firewall::write(line, host),
        Corpus::StackTraces => stack_traces::write(line),
        Corpus::Mixed => return write(line.pick(MIX), line),
    };
    Meta { time: line.time, host, source, sourcetype, is_json: corpus == Corpus::Json }
}

/// A source and a sourcetype.
type Origin = (&'static str, &'static str);
