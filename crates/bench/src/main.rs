//! Times Skidway beside its peers.

fn main() {}
