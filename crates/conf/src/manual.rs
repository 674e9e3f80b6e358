//! The settings page of the manual, generated from the specs.

use std::collections::BTreeMap;

use crate::spec::StanzaSpec;

/// Markdown with a section for each file and a table for each stanza.
pub fn manual(specs: &[StanzaSpec]) -> String {
    let mut files = BTreeMap::<&str, BTreeMap<&str, Vec<&StanzaSpec>>>::new();
    for spec in specs.iter().filter(|spec| spec.is_read) {
        files.entry(spec.file).or_default().entry(spec.pattern).or_default().push(spec);
    }
    let mut page = String::new();
    for (file, stanzas) in files {
        page += &format!("\n## {file}.conf\n");
        for (pattern, specs) in stanzas {
            page += &format!("\n### `[{pattern}]`\n");
            page += &stanza_section(&specs);
        }
    }
    page
}

fn stanza_section(specs: &[&StanzaSpec]) -> String {
    let mut helps: Vec<&str> = specs.iter().map(|spec| spec.help).collect();
    helps.dedup();
    let mut text = format!("\n{}\n", helps.join(" ").trim());
    let settings: Vec<_> = specs.iter().flat_map(|spec| spec.settings).collect();
    if !settings.is_empty() {
        text += "\n| Setting | Type | Default | Meaning |\n|---|---|---|---|\n";
    }
    for about in settings.iter().map(|setting| setting.about()) {
        let default = if about.default.is_empty() { String::new() } else { code(about.default) };
        let cells = [code(about.name), about.type_name(), default, prose(about.help)];
        text += &format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "));
    }
    let groups: Vec<_> = specs.iter().flat_map(|spec| spec.ineffective).collect();
    if !groups.is_empty() {
        text += "\n| No effect | Why |\n|---|---|\n";
    }
    for group in groups {
        let names: Vec<String> = group.names.iter().copied().map(code).collect();
        text += &format!("| {} | {} |\n", names.join(", "), prose(group.reason));
    }
    text
}

/// Outside code spans, Markdown would take `<name>` for a tag and hide it.
fn prose(text: &str) -> String {
    let escape = |(index, piece): (usize, &str)| match index % 2 {
        0 => piece.replace('<', "&lt;"),
        _ => code(piece),
    };
    text.split('`').enumerate().map(escape).collect()
}

fn code(text: &str) -> String {
    format!("`{text}`")
}
