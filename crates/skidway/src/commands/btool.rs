//! `skidway btool`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use skidway_conf::BtoolLine;

use super::succeed_if;
use crate::cli::{BtoolAction, BtoolArguments};
use crate::config::specs;
use crate::home::Home;

pub fn run(home: &Home, arguments: &BtoolArguments) -> Result<ExitCode> {
    let BtoolArguments { name, action: BtoolAction::List, stanza, debug } = arguments;
    let conf = home.existing_conf()?;
    let name = name.strip_suffix(".conf").unwrap_or(name);
    let prefix = stanza.as_deref().unwrap_or_default();
    let lines = match name {
        "props" => skidway_pipeline::btool_props(&conf, &specs(), prefix),
        _ => skidway_conf::btool(&conf, &specs(), name, prefix),
    };
    let errors: Vec<_> = conf.reading_findings().iter().filter(|each| each.is_error()).collect();
    for error in &errors {
        writeln!(io::stderr(), "{error}")?;
    }
    match stanza {
        Some(stanza) if lines.is_empty() => bail!("no stanza of {name}.conf starts with {stanza}"),
        None if lines.is_empty() => bail!("no layer has a stanza for {name}.conf"),
        _ => {}
    }
    let place =
        |line: &BtoolLine| line.origin.as_ref().map_or("built-in".into(), |at| at.to_string());
    let width = lines.iter().map(|line| place(line).chars().count()).max().unwrap_or(0);
    let mut out = io::stdout().lock();
    for line in &lines {
        if *debug {
            write!(out, "{:width$} ", place(line))?;
        }
        writeln!(out, "{}", line.text)?;
    }
    Ok(succeed_if(errors.is_empty()))
}
