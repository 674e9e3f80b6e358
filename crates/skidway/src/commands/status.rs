//! `skidway status`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::Value;
use skidway_indexer::{Health, IndexStatus, Status};
use skidway_inputs::sets::InputStatus;
use skidway_platform::clock::{Clock, SystemClock};

use super::{connect, printable, succeed_if};
use crate::home::Home;

pub fn run(home: &Home, as_json: bool) -> Result<ExitCode> {
    let status = connect(home)?.status()?;
    let unreadable = "cannot read the status; does the node run another version?";
    let storage: Status = serde_json::from_value(status["storage"].clone()).context(unreadable)?;
    let inputs: Vec<_> = serde_json::from_value(status["inputs"].clone()).context(unreadable)?;
    let text =
        if as_json { status.to_string() } else { printable(&describe(&status, &storage, &inputs)) };
    // The exit code holds even if the report's reader has left.
    let _ = writeln!(io::stdout(), "{text}");
    Ok(succeed_if(storage.health.is_accepting()))
}

fn describe(status: &Value, storage: &Status, inputs: &[InputStatus]) -> String {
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
    lines.extend(input_table(inputs));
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

fn input_table(inputs: &[InputStatus]) -> Vec<String> {
    let stanza = |input: &InputStatus| format!("{}://{}", input.kind, input.name);
    let Some(width) = inputs.iter().map(|input| stanza(input).chars().count()).max() else {
        return Vec::new();
    };
    let line = |[name, events, behind, lag, address]: [&str; 5]| {
        format!("{name:width$} {events:>13} {behind:>10} {lag:>10}  {address}").trim_end().into()
    };
    let mut lines = vec![String::new(), line(["Input", "Events", "Behind", "Lag", "Address"])];
    for input in inputs {
        let (events, behind) = (input.events.to_string(), size(input.bytes_behind));
        let lag = input.lag_seconds.map_or("-".into(), |lag| format!("{lag:.1} s"));
        let address = input.address.as_deref().unwrap_or_default();
        lines.push(line([&stanza(input), &events, &behind, &lag, address]));
        lines.extend(input_troubles(input));
    }
    lines
}

fn input_troubles(input: &InputStatus) -> impl Iterator<Item = String> {
    let counts = [
        ("gaps", input.gaps),
        ("messages lost", input.dropped),
        ("lines truncated", input.truncated),
        ("events split", input.split),
        ("bad timestamps", input.bad_timestamps),
        ("malformed events", input.malformed),
        ("events sent to lastChanceIndex", input.rerouted),
    ];
    let counts = counts.into_iter().filter(|(_, count)| *count > 0);
    let ago = |time: i64| {
        let now = SystemClock::default().wall_micros() / 1_000_000;
        format!(", {} s ago", now.saturating_sub(time).max(0))
    };
    let when = input.last_error_time.map(ago).unwrap_or_default();
    let last_error =
        input.last_error.as_ref().map(|error| format!("  last trouble{when}: {error}"));
    counts.map(|(what, count)| format!("  {what}: {count}")).chain(last_error)
}

pub fn size(bytes: u64) -> String {
    let units = [(40, "TB"), (30, "GB"), (20, "MB"), (10, "KB")];
    match units.into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / (1u64 << shift) as f64),
        None => format!("{bytes} B"),
    }
}
