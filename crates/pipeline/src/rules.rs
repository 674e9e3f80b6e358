//! A node's parsing rules, and which of them apply to a stream.

use std::collections::HashMap;
use std::sync::Arc;

use encoding_rs::Encoding;
use parking_lot::Mutex;
use skidway_conf::{Conf, ConfError, Finding};

use crate::formats::add_field;
use crate::parser::{Format, Parser};
use crate::props::settings::{self as s, MERGING};
use crate::props::{self, Entry, FILE, Props, SectionId, Sniffer};
use crate::report::Log;
use crate::source::Picked;
use crate::transform::Library;
use crate::{Origin, SAMPLE_BYTES, Source, charset};

/// Past this many combinations of stanzas, those compiled so far are forgotten.
const MAX_PARSERS: usize = 1024;

/// `props.conf` and `transforms.conf`, compiled.
pub struct Rules {
    props: Props,
    /// The stanzas that have a `SEDCMD` or call for a transform.
    pub(crate) rewriting: Props,
    sniffer: Sniffer,
    library: Library,
    parsers: Mutex<HashMap<Vec<SectionId>, Arc<Parser>>>,
    default: Arc<Parser>,
    log: Arc<Log>,
    warnings: Vec<Finding>,
}

impl Rules {
    pub fn from_conf(conf: &Conf) -> Result<Arc<Self>, ConfError> {
        let (props, library) = (Props::from_conf(conf)?, Library::from_conf(conf)?);
        let mut warnings = [library.warnings(), &crate::time::warnings(conf)].concat();
        // Read from the user's own files first, so that an error names its line.
        for stanza in conf.stanzas(FILE).chain([conf.stanza(FILE, "default")]) {
            Parser::new(stanza, &library)?;
            warnings
                .extend(props.named(stanza.name()).into_iter().flat_map(|id| unused(&props, id)));
        }
        let rewrites = |entry: &Entry| {
            ["SEDCMD-", "TRANSFORMS", "RULESET-"].iter().any(|name| entry.name.starts_with(name))
        };
        Ok(Arc::new(Self {
            rewriting: Props::only(conf, rewrites)?,
            sniffer: Sniffer::new(conf, &props)?,
            default: Parser::from_entries(props.merged(props.default().as_slice()), &library)?,
            parsers: Mutex::default(),
            log: Arc::default(),
            props,
            library,
            warnings,
        }))
    }

    /// Settings that are valid but have no effect where they are.
    pub fn warnings(&self) -> &[Finding] {
        &self.warnings
    }

    /// The rules for one stream. `sample` is its start, of which [`SAMPLE_BYTES`] count. It picks
    /// the sourcetype where nothing else does; to keep that choice over a restart, save
    /// [`Source::sourcetype`] and give it in the origin.
    pub fn source(&self, origin: &Origin, sample: &[u8]) -> Arc<Source> {
        self.source_at(&origin.source, origin, sample)
    }

    /// As [`Self::source`], with `source::` stanzas matched against `path`.
    pub(crate) fn source_at(&self, path: &str, origin: &Origin, sample: &[u8]) -> Arc<Source> {
        let mut ids: Vec<_> = self.props.for_source(path.as_bytes()).collect();
        let assigned = ids.iter().find_map(|&id| self.props.entries(id).get(s::SOURCETYPE.name()));
        ids.extend(self.props.for_host(origin.host.as_bytes()));
        let (sourcetype, picked) = match (&origin.sourcetype, assigned) {
            (Some(sourcetype), _) => (sourcetype.clone(), Picked::Input),
            (None, Some(entry)) if !entry.value.is_empty() => by_setting(entry),
            _ => self
                .sniff(&ids, sample)
                .unwrap_or_else(|| (props::from_name(&origin.source).to_owned(), Picked::Name)),
        };
        ids.extend(self.props.named(&sourcetype));
        let mut fields = Vec::new();
        for (name, value) in &origin.meta {
            add_field(&mut fields, name.as_bytes(), value.as_bytes());
        }
        let (origin, parser, log) = (origin.clone(), self.parser(ids), self.log.clone());
        Arc::new(Source {
            origin,
            sourcetype,
            picked,
            fields,
            parser,
            log,
            problems: Mutex::default(),
        })
    }

    fn sniff(&self, ids: &[SectionId], sample: &[u8]) -> Option<(String, Picked)> {
        // A guess must not undo what the user has said of how this source breaks.
        let breaking =
            [s::LINE_BREAKER.name(), s::SHOULD_LINEMERGE.name(), s::INDEXED_EXTRACTIONS.name()];
        let mut names = ids.iter().flat_map(|&id| self.props.entries(id).keys());
        if sample.is_empty()
            || names.any(|name| breaking.contains(&&**name) || MERGING.contains(&&**name))
        {
            return None;
        }
        let text = self.parser(ids.to_vec()).sample_text(sample);
        let mut lines: Vec<_> = text.split(|byte| b"\r\n".contains(byte)).collect();
        if sample.len() >= SAMPLE_BYTES && lines.len() > 1 {
            lines.pop();
        }
        lines.retain(|line| !line.trim_ascii().is_empty());
        self.sniffer.pick(&lines).map(by_setting).or_else(|| {
            let csv = self.parser(self.props.named("csv").into_iter().collect());
            let is_table =
                matches!(&csv.format, Format::Delimited(it) if it.looks_like_table(&lines));
            is_table.then(|| ("csv".to_owned(), Picked::Table))
        })
    }

    fn parser(&self, mut ids: Vec<SectionId>) -> Arc<Parser> {
        if ids.is_empty() {
            return self.default.clone();
        }
        ids.extend(self.props.default());
        if let Some(parser) = self.parsers.lock().get(&ids) {
            return parser.clone();
        }
        // Every setting has been read once already, and none depends on another.
        let parser = Parser::from_entries(self.props.merged(&ids), &self.library);
        let parser = parser.unwrap_or_else(|error| {
            tracing::error!("cannot combine stanzas of props.conf, so [default] applies: {error}");
            self.default.clone()
        });
        let mut parsers = self.parsers.lock();
        if parsers.len() >= MAX_PARSERS {
            parsers.clear();
        }
        parsers.insert(ids, parser.clone());
        parser
    }
}

impl Parser {
    /// The start of a stream as text.
    pub(crate) fn sample_text(&self, sample: &[u8]) -> Vec<u8> {
        let sample = &sample[..sample.len().min(SAMPLE_BYTES)];
        let (encoding, bom) = Encoding::for_bom(sample).unwrap_or((self.charset, 0));
        charset::decode(encoding, &sample[bom..], false).into_owned()
    }
}

fn by_setting(entry: &Entry) -> (String, Picked) {
    (entry.value.clone(), Picked::Setting(entry.clone()))
}

/// The settings of a stanza that its kind, or its other settings, leave with no effect.
fn unused(props: &Props, id: SectionId) -> Vec<Finding> {
    let entries = props.merged(&[id]);
    let value = |name: &str| entries.get(name).map(|entry| entry.value.as_str());
    let is_structured =
        value(s::INDEXED_EXTRACTIONS.name()).is_some_and(|it| !it.eq_ignore_ascii_case("none"));
    let is_table = value(s::INDEXED_EXTRACTIONS.name()).is_some_and(|kind| {
        ["csv", "tsv", "psv", "w3c"].iter().any(|table| kind.eq_ignore_ascii_case(table))
    });
    let never_merges =
        value(s::SHOULD_LINEMERGE.name()).map(skidway_conf::parse_boolean) == Some(Ok(false));
    let reason = |Entry { stanza, name, .. }: &Entry| match name.as_str() {
        "sourcetype" if !stanza.starts_with("source::") && !stanza.contains("rule::") => {
            Some("only `source::` stanzas and rules assign a sourcetype")
        }
        "priority" if !stanza.contains("::") => {
            Some("only `source::` and `host::` stanzas compete")
        }
        "LINE_BREAKER" if is_table => Some("the rows of a table end at newlines"),
        name if MERGING.contains(&name) && is_structured => {
            Some("the records of INDEXED_EXTRACTIONS are never merged")
        }
        name if MERGING.contains(&name) && never_merges => Some("SHOULD_LINEMERGE is false"),
        _ => None,
    };
    let finding = |entry: &Entry| {
        let message = format!("{} has no effect: {}", entry.name, reason(entry)?);
        Some(Finding::warning(entry.origin.clone()?, message))
    };
    entries.values().filter_map(finding).collect()
}
