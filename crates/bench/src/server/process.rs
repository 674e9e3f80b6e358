//! A server's process: what it costs, read from `/proc`, and its end.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

use crate::client::http::PATIENCE;

const BECOME_SERVER: &str = "--become-server";

/// A process is idle once it has used at most `IDLE_CPU` in `IDLE_WINDOW`.
const IDLE_WINDOW: Duration = Duration::from_millis(1500);
const IDLE_CPU: Duration = Duration::from_millis(20);

/// Servers start as a copy of this program, which asks to die with its parent and then turns into
/// the server. So not even `kill -9` of the benchmark leaves one behind.
pub fn become_server_if_asked() -> Result<()> {
    let mut arguments = env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != BECOME_SERVER) {
        return Ok(());
    }
    let binary = arguments.next().context("no server was named")?;
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    Err(Command::new(&binary).args(arguments).exec())
        .with_context(|| format!("cannot run {}", binary.display()))
}

/// Dropping it is `kill -9`.
pub struct Process(Child);

impl Process {
    pub fn spawn(binary: &Path, arguments: &[OsString], log: &Path) -> Result<Self> {
        let log = File::options().create(true).append(true).open(log)?;
        let mut command = Command::new(env::current_exe()?);
        // Replies then give their times in UTC.
        command.arg(BECOME_SERVER).arg(binary).args(arguments).env("TZ", "UTC");
        Ok(Self(command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()?))
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    /// Does not reap the process, so its CPU time can still be read.
    pub fn has_exited(&self) -> Result<bool> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        Ok(rustix::process::waitid(WaitId::Pid(Pid::from_child(&self.0)), options)?.is_some())
    }

    /// User and system time of all threads, past and present.
    pub fn cpu(&self) -> Result<Duration> {
        let ticks = cpu_ticks(&self.read("stat")?).context("cannot parse the server's CPU time")?;
        Ok(Duration::from_secs(ticks) / rustix::param::clock_ticks_per_second() as u32)
    }

    /// The largest resident size so far, in bytes.
    pub fn peak_memory(&self) -> Result<u64> {
        let status = self.read("status")?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        let kibibytes = line.context("the server has exited")?.trim_end_matches("kB").trim();
        Ok(kibibytes.parse::<u64>()? * 1024)
    }

    pub fn reset_peak_memory(&self) -> Result<()> {
        fs::write(format!("/proc/{}/clear_refs", self.pid()), "5")
            .context("cannot reset the peak memory")
    }

    pub fn wait_until_idle(&self) -> Result<()> {
        let started = Instant::now();
        let mut busy = (started, self.cpu()?);
        while busy.0.elapsed() < IDLE_WINDOW {
            ensure!(started.elapsed() < PATIENCE, "the server is still busy after {PATIENCE:?}");
            thread::sleep(Duration::from_millis(50));
            let cpu = self.cpu()?;
            if cpu > busy.1 + IDLE_CPU {
                busy = (Instant::now(), cpu);
            }
        }
        Ok(())
    }

    /// Stops it with SIGTERM, and returns the CPU time of its whole life.
    pub fn stop(mut self) -> Result<Duration> {
        rustix::process::kill_process(Pid::from_child(&self.0), Signal::TERM)?;
        let started = Instant::now();
        while !self.has_exited()? {
            ensure!(started.elapsed() < PATIENCE, "the server has not stopped after {PATIENCE:?}");
            thread::sleep(Duration::from_millis(2));
        }
        let cpu = self.cpu()?;
        let status = self.0.wait()?;
        ensure!(status.success(), "the server did not stop cleanly: {status}");
        Ok(cpu)
    }

    fn read(&self, file: &str) -> Result<String> {
        let path = format!("/proc/{}/{file}", self.pid());
        fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Err(error) = self.0.kill().and_then(|()| self.0.wait()) {
            eprintln!("cannot end process {}: {error}", self.pid());
        }
    }
}

/// Sums fields 14 to 17: user and system time, of the process and of the children it has reaped.
fn cpu_ticks(stat: &str) -> Option<u64> {
    let (_, from_third_field) = stat.rsplit_once(") ")?;
    from_third_field.split(' ').skip(11).take(4).map(|ticks| ticks.parse::<u64>().ok()).sum()
}

#[cfg(test)]
mod tests {
    #[test]
    fn cpu_time_is_found_whatever_the_process_is_called() {
        let stat = "42 (a) b) S 1 42 42 0 -1 4194560 900 8 7 6 1000 200 30 4 20 0 9 0 5555";
        assert_eq!(super::cpu_ticks(stat), Some(1234));
    }
}
