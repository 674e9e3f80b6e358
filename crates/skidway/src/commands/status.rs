//! `skidway status`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::Value;
use skidway_indexer::{Health, IndexStatus, Status};

use super::{connect, printable, succeed_if};
use crate::home::Home;

pub fn run(home: &Home, as_json: bool) -> Result<ExitCode> {
    let status = connect(home)?.status()?;
    let storage: Status = serde_json::from_value(status["storage"].clone())
        .context("cannot read the status; does the node run another version?")?;
    let text = if as_json { status.to_string() } else { printable(&describe(&status, &storage)) };
    // The exit code holds even if the report's reader has left.
    let _ = writeln!(io::stdout(), "{text}");
    Ok(succeed_if(storage.health.is_accepting()))
}

fn describe(status: &Value, storage: &Status) -> String {
    let text = |value: &Value| value.as_str().unwrap_or("off").to_owned();
    let Health { refusal, gaps, warnings } = &storage.health;
    let health = match refusal {
        Some(cause) => format!("refusing events: {cause}"),
        None if gaps.is_empty() && warnings.is_empty() => "healthy".to_owned(),
        None => "storing events, with trouble".to_owned(),
    };
    let (version, pid, uptime) =
        (text(&status["version"]), &status["pid"], &status["uptime_seconds"]);
    let (listeners, hec) = (&status["listeners"], &status["hec"]);
    let mut lines = vec![
        format!("Skidway {version}, pid {pid}, up {uptime} s: {health}"),
        format!("Home  {}", text(&status["home"])),
        format!(
            "REST  {}  (searches running: {})",
            text(&listeners["rest"]),
            status["searches_running"]
        ),
        match hec {
            Value::Null => "HEC   off".to_owned(),
            _ => format!(
                "HEC   {}  (events since the start: {})",
                text(&listeners["hec"]),
                hec["events"]
            ),
        },
    ];
    lines.extend(storage.free_bytes.map(|bytes| format!("Disk  {} free", size(bytes))));
    lines.push(String::new());
    lines.extend(index_table(&storage.indexes));
    lines.extend(gaps.iter().map(|gap| format!("gap: {gap}")));
    lines.extend(warnings.iter().map(|warning| format!("warning: {warning}")));
    lines.extend(hec["troubles"].as_array().into_iter().flatten().map(|trouble| {
        let (what, example) = (text(&trouble["what"]), text(&trouble["example"]));
        format!("HEC: {} x {what}, such as: {example}", trouble["count"])
    }));
    lines.join("\n")
}

fn index_table(indexes: &[IndexStatus]) -> Vec<String> {
    let mut rows = vec![["Index", "Events", "Raw", "On disk", "Buckets"].map(str::to_owned)];
    rows.extend(indexes.iter().map(|index| {
        [
            format!("{}{}", index.name, if index.enabled { "" } else { " (disabled)" }),
            index.events.to_string(),
            size(index.raw_bytes),
            size(index.disk_bytes),
            (index.buckets + index.hot_buckets).to_string(),
        ]
    }));
    let width = rows.iter().map(|[name, ..]| name.len()).max().unwrap_or(0);
    let line = |[name, events, raw, disk, buckets]: &[String; 5]| {
        format!("{name:width$} {events:>13} {raw:>10} {disk:>10} {buckets:>8}")
    };
    rows.iter().map(line).collect()
}

fn size(bytes: u64) -> String {
    let units = [(40, "TB"), (30, "GB"), (20, "MB"), (10, "KB")];
    match units.into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / (1u64 << shift) as f64),
        None => format!("{bytes} B"),
    }
}
