//! A log data plane that speaks Splunk's protocols.

fn main() {}
