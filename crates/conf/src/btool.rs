//! The merged settings of one file, each with where it came from.

use std::collections::{BTreeMap, BTreeSet};

use crate::dialect::DEFAULT_STANZA;
use crate::finding::Origin;
use crate::merged::Conf;
use crate::spec::{StanzaSpec, describing, family_prefix};

/// A stanza header or a setting, in the dialect. A built-in default has no origin.
pub struct BtoolLine {
    pub origin: Option<Origin>,
    pub text: String,
}

/// Lists the stanzas of `file` whose names start with `prefix`, with inherited values and defaults.
pub fn btool(conf: &Conf, specs: &[StanzaSpec], file: &str, prefix: &str) -> Vec<BtoolLine> {
    let built_in = specs.iter().filter(|spec| spec.file == file && spec.is_read);
    let built_in = built_in.map(|spec| spec.pattern).filter(|name| family_prefix(name).is_none());
    let mut names: BTreeSet<&str> = conf.stanzas(file).map(|stanza| stanza.name()).collect();
    names.extend(built_in);
    names.extend(conf.stanza(file, DEFAULT_STANZA).origin().map(|_| DEFAULT_STANZA));

    let mut lines = Vec::new();
    for name in names.into_iter().filter(|name| name.starts_with(prefix)) {
        let stanza = conf.stanza(file, name);
        lines.push(BtoolLine { origin: stanza.origin().cloned(), text: format!("[{name}]") });
        let mut values = defaults(specs, file, name);
        // What `[http]` sets can replace a default of `[http://a]`, so that default may not hold.
        if let Some((parent, _)) = name.split_once("://") {
            values.retain(|name, _| conf.stanza(file, parent).assignment(name).is_none());
        }
        for (name, each) in stanza.assignments() {
            values.insert(name, (&each.value, Some(&each.origin)));
        }
        lines.extend(values.into_iter().map(|(name, (value, origin))| BtoolLine {
            origin: origin.cloned(),
            text: format!("{name} = {}", value.replace('\n', "\\\n")),
        }));
    }
    lines
}

fn defaults<'a>(
    specs: &[StanzaSpec],
    file: &str,
    stanza: &str,
) -> BTreeMap<&'a str, (&'a str, Option<&'a Origin>)> {
    describing(specs, file, stanza)
        .into_iter()
        .filter(|spec| stanza != DEFAULT_STANZA || spec.pattern == DEFAULT_STANZA)
        .flat_map(|spec| spec.settings)
        .map(|setting| setting.about())
        .filter(|about| !about.default.is_empty())
        .map(|about| (about.name, (about.default, None)))
        .collect()
}
