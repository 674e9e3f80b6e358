//! The `journald://` stanzas, and the arguments that they come to.

use std::ffi::OsString;
use std::path::PathBuf;

use skidway_conf::{AnySetting, Conf, ConfError, Ineffective, Setting, Stanza, StanzaSpec};
use skidway_pipeline::Origin;
use skidway_platform::net::host_name;

use crate::{origin_of, shared_settings};

type List = Setting<Vec<String>>;

const DIRECTORY: Setting<PathBuf> = Setting::path(
    "journalctl-directory",
    "",
    "A folder of journal files, instead of the system's.",
);
const FILE: Setting<PathBuf> =
    Setting::path("journalctl-file", "", "One journal file, instead of the system's.");
const UNIT: List = Setting::list("journalctl-unit", "", "Only these units.");
const USER_UNIT: List = Setting::list("journalctl-user-unit", "", "Only these user units.");
const IDENTIFIER: List =
    Setting::list("journalctl-identifier", "", "Only these syslog identifiers.");
const FACILITY: List = Setting::list("journalctl-facility", "", "Only these syslog facilities.");
const PRIORITY: Setting<String> = Setting::text(
    "journalctl-priority",
    "7",
    "Only this priority and graver ones, or a range such as `err..notice`.",
);
const GREP: Setting<String> =
    Setting::text("journalctl-grep", "", "Only messages that this regular expression matches.");
const BOOT: Setting<String> =
    Setting::text("journalctl-boot", "all", "Only one boot: its id, or 0 for the current one.");
const DMESG: Setting<bool> =
    Setting::boolean("journalctl-dmesg", "false", "Only the kernel's messages.");
const FILTER: List = Setting::custom(
    "journalctl-filter",
    "",
    "Only entries with these `FIELD=value` matches. `+` separates alternatives.",
    "matches",
    |text, _| parse_matches(text),
);
const INCLUDE: List = Setting::custom(
    "journalctl-include-fields",
    "PRIORITY, _SYSTEMD_UNIT, _SYSTEMD_CGROUP, _TRANSPORT, _PID, _UID, _MACHINE_ID, _GID, _COMM, _EXE",
    "The fields to index beside MESSAGE. Set to nothing, it means all.",
    "list",
    |text, _| parse_names(text),
);
const EXCLUDE: List = Setting::custom(
    "journalctl-exclude-fields",
    "__MONOTONIC_TIMESTAMP, __SOURCE_REALTIME_TIMESTAMP",
    "The fields to leave out.",
    "list",
    |text, _| parse_names(text),
);

const OWN: &[&dyn AnySetting] = &[
    &DIRECTORY,
    &FILE,
    &UNIT,
    &USER_UNIT,
    &IDENTIFIER,
    &FACILITY,
    &PRIORITY,
    &GREP,
    &BOOT,
    &DMESG,
    &FILTER,
    &INCLUDE,
    &EXCLUDE,
];
const INEFFECTIVE: &[Ineffective] = &[
    Ineffective { names: &["journalctl-quiet"], reason: "journalctl's warnings go to the log" },
    Ineffective { names: &["interval"], reason: "the journal is followed without a pause" },
];

pub const SETTINGS: &[StanzaSpec] = &[
    StanzaSpec::new("inputs", "journald://<name>", "The systemd journal.", OWN)
        .with_ineffective(INEFFECTIVE),
    shared_settings("journald://<name>"),
    StanzaSpec::new("inputs", "journald", "Defaults for the `journald://` stanzas.", OWN)
        .with_ineffective(INEFFECTIVE),
    shared_settings("journald"),
];

pub struct JournaldConfig(pub(super) Vec<InputConfig>);

pub struct InputConfig {
    pub name: String,
    pub origin: Origin,
    /// Whether an entry's `_HOSTNAME` is its host.
    pub takes_host: bool,
    /// The argument that names the journal, unless it is the system's.
    pub location: Option<OsString>,
    /// The arguments that choose entries and fields. They must come last.
    pub selection: Vec<String>,
    /// Empty for all.
    included: Vec<String>,
    excluded: Vec<String>,
}

impl JournaldConfig {
    pub fn from_conf(conf: &Conf) -> Result<Self, ConfError> {
        let mut inputs = Vec::new();
        for (name, stanza) in conf.stanzas_with_prefix("inputs", "journald://") {
            let stanza = stanza.inheriting("journald");
            if let Some(origin) = origin_of(&stanza)? {
                inputs.push(InputConfig::read(name, stanza, origin)?);
            }
        }
        Ok(Self(inputs))
    }
}

impl InputConfig {
    fn read(name: &str, stanza: Stanza<'_>, mut origin: Origin) -> Result<Self, ConfError> {
        origin.sourcetype.get_or_insert_with(|| "journald".to_owned());
        if origin.source.is_empty() {
            stanza.name().clone_into(&mut origin.source);
        }
        let joined = |option: &str, path: PathBuf| [option.into(), path.into_os_string()];
        let location = match (stanza.optional(&DIRECTORY)?, stanza.optional(&FILE)?) {
            (None, None) => None,
            (Some(directory), None) => Some(joined("--directory=", directory)),
            (None, Some(file)) => Some(joined("--file=", file)),
            _ => return Err(stanza.error(&FILE, "set either this or journalctl-directory")),
        };
        let names = |list| if stanza.is_emptied(list) { Ok(Vec::new()) } else { stanza.get(list) };
        let included = names(&INCLUDE)?;
        Ok(Self {
            name: name.to_owned(),
            takes_host: origin.host == host_name(),
            origin,
            location: location.map(OsString::from_iter),
            selection: selection(stanza, &included)?,
            included,
            excluded: names(&EXCLUDE)?,
        })
    }

    pub fn indexes(&self, field: &[u8]) -> bool {
        let is_in = |names: &[String]| names.iter().any(|name| name.as_bytes() == field);
        (self.included.is_empty() || is_in(&self.included)) && !is_in(&self.excluded)
    }
}

/// Each value is joined to its option by `=` or follows `--`, so none can be taken for an option.
fn selection(stanza: Stanza<'_>, included: &[String]) -> Result<Vec<String>, ConfError> {
    let mut arguments = vec![match &*stanza.get(&BOOT)? {
        // Without it, --follow passes over earlier boots, even after a cursor and with --boot=all.
        "all" => "--merge".to_owned(),
        boot => format!("--boot={boot}"),
    }];
    let lists = [
        ("unit", UNIT),
        ("user-unit", USER_UNIT),
        ("identifier", IDENTIFIER),
        ("facility", FACILITY),
    ];
    for (option, list) in lists {
        arguments.extend(stanza.get(&list)?.iter().map(|value| format!("--{option}={value}")));
    }
    arguments.push(format!("--priority={}", stanza.get(&PRIORITY)?));
    arguments.extend(stanza.optional(&GREP)?.map(|pattern| format!("--grep={pattern}")));
    if !included.is_empty() {
        arguments.push(format!("--output-fields=MESSAGE,_HOSTNAME,{}", included.join(",")));
    }
    arguments.push("--".to_owned());
    // --dmesg would leave out the last boot's messages, which tell why it ended.
    let kernel = stanza.get(&DMESG)?.then(|| "_TRANSPORT=kernel".to_owned());
    for word in stanza.get(&FILTER)? {
        arguments.extend(kernel.clone().filter(|_| word == "+"));
        arguments.push(word);
    }
    arguments.extend(kernel);
    Ok(arguments)
}

fn is_field_name(name: &str) -> bool {
    let fits = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_';
    !name.is_empty() && name.bytes().all(fits)
}

fn parse_names(text: &str) -> Result<Vec<String>, String> {
    let names = text.split([',', ' ', '\n']).filter(|name| !name.is_empty());
    let check = |name: &str| match is_field_name(name) {
        true => Ok(name.to_owned()),
        false => Err(format!("{name:?} is no journal field; those have capitals, digits and _")),
    };
    names.map(check).collect()
}

/// A path stands for the program at it.
fn parse_matches(text: &str) -> Result<Vec<String>, String> {
    let check = |word: &str| match word.split_once('=') {
        Some((name, _)) if is_field_name(name) => Ok(word.to_owned()),
        _ if word == "+" || word.starts_with('/') => Ok(word.to_owned()),
        _ => Err(format!("expected FIELD=value or +, found {word:?}")),
    };
    text.split_whitespace().map(check).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<InputConfig, ConfError> {
        let conf =
            Conf::from_texts("/home".as_ref(), &[("inputs", &format!("[journald://a]\n{text}"))]);
        JournaldConfig::from_conf(&conf).map(|mut config| config.0.remove(0))
    }

    #[test]
    fn a_setting_stays_one_argument() {
        let text = "journalctl-unit = --rotate, b\njournalctl-grep = a b; $(c)\njournalctl-boot = -1\n\
                    journalctl-dmesg = 1\njournalctl-filter = A=1 + B=--2\n\
                    [journald]\njournalctl-include-fields = X";
        assert_eq!(
            read(text).unwrap().selection.join("|"),
            "--boot=-1|--unit=--rotate|--unit=b|--priority=7|--grep=a b; $(c)|\
             --output-fields=MESSAGE,_HOSTNAME,X|--|A=1|_TRANSPORT=kernel|+|B=--2|_TRANSPORT=kernel"
        );
    }

    #[test]
    fn an_empty_list_includes_every_field() {
        let fields = [&b"_PID"[..], b"OWN", b"__MONOTONIC_TIMESTAMP"];
        for (text, expected) in [
            ("", [true, false, false]),
            ("journalctl-include-fields =", [true, true, false]),
            ("journalctl-include-fields =\njournalctl-exclude-fields = _PID", [false, true, true]),
        ] {
            let input = read(text).unwrap();
            assert_eq!(fields.map(|field| input.indexes(field)), expected, "{text}");
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (text, expected) in [
            ("journalctl-filter = --rotate", "expected FIELD=value"),
            ("journalctl-include-fields = pid", "no journal field"),
            ("journalctl-file = a\njournalctl-directory = b", "either"),
        ] {
            let message = read(text).err().unwrap().to_string();
            assert!(message.contains(expected), "{text}: {message}");
        }
    }
}
