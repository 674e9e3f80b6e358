//! Finds the names that the tailer should look at. Scans find everything; notifications are sooner.

#[cfg(target_os = "linux")]
mod notifier;
#[cfg(not(target_os = "linux"))]
#[path = "no_notifier.rs"]
mod notifier;
mod scanner;

pub use notifier::Notifier;
pub use scanner::Scanner;
