//! What a second pipeline set gains, and how evenly the policies load two.

use std::fs::File;
use std::io::Write;
use std::net::{Ipv4Addr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{Log, column, configure, metric, start, wait_for_events};
use crate::events::Source;
use crate::parts::ingest::check_count;
use crate::parts::{Bench, print_table};
use crate::report::{Figure, Target, megabytes};
use crate::server::{Query, Server, free_ports};

/// Masks and indexed fields, such as a security team asks for. They suit any corpus.
const PROPS: &str = r"[heavy]
TRANSFORMS-fields = address, long_id, last_number, last_word, failure, robot
";
const MASKS: &str = r"SEDCMD-card = s/\b(?:\d[ -]?){12}(\d{4})\b/XXXX-\1/g
SEDCMD-email = s/[\w.+-]+@([\w-]+\.[\w.]+)/hidden@\1/g
SEDCMD-secret = s/(?i)(\w*(?:password|passwd|secret|token|key)\W{1,3})[\w+-]+/\1hidden/g
SEDCMD-ssn = s/\b\d{3}-\d{2}-(\d{4})\b/XXX-XX-\1/g
";
const TRANSFORMS: &str = r"[address]
REGEX = \b((?:\d{1,3}\.){3}\d{1,3})\b
FORMAT = first_address::$1
WRITE_META = true
[long_id]
REGEX = \b([0-9a-f]{8})[0-9a-f-]{24,28}\b
FORMAT = id_prefix::$1
WRITE_META = true
[last_number]
REGEX = (\d+)\D*$
FORMAT = last_number::$1
WRITE_META = true
[last_word]
REGEX = (\w)\w*\W*$
FORMAT = initial::$1
WRITE_META = true
[failure]
REGEX = (?i)(\w*(?:error|exception|fail|denied|refused|timeout)\w*)
FORMAT = failure::$1
WRITE_META = true
[robot]
REGEX = (?i)([\w-]*(?:bot|crawler|spider|scanner))\b
FORMAT = robot::$1
WRITE_META = true
";

const POLL: Duration = Duration::from_millis(10);
const SKEW_TIME: Duration = Duration::from_secs(10);
const SKEW_STEPS: u32 = 1000;

pub(super) fn one_stream(bench: &Bench, source: &Source) -> Result<()> {
    let log = Log::prepare(source, bench.options.events / 3);
    let measure = |name, sets: usize, mask_rounds| {
        column(bench, name, |server| {
            let port =
                set_up(server, &format!("parallelIngestionPipelines = {sets}"), "", mask_rounds)?;
            let process = start(server, name)?;
            let (started, cpu_at_start) = (Instant::now(), process.cpu()?);
            TcpStream::connect((Ipv4Addr::LOCALHOST, port))?.write_all(&log.text)?;
            wait_for_events(server, log.events, POLL)?;
            let (seconds, cpu) = (started.elapsed().as_secs_f64(), process.cpu()? - cpu_at_start);
            check_rules_ran(server, log.events)?;
            process.stop()?;
            let rate = megabytes(log.text.len() as u64) / seconds;
            Ok(vec![
                Figure::rate("MB per second", rate).with(Target::Ratio { must: 1.5, aim: 1.9 }),
                Figure::rate("Cores in use", cpu.as_secs_f64() / seconds),
            ])
        })
    };
    // One set already stores on a second core, so the gain grows with the share of parsing.
    for (regexes, mask_rounds) in [(10, 1), (30, 6)] {
        let title = format!(
            "{}: {} events on one TCP stream, {regexes} regexes",
            source.name(),
            log.events
        );
        print_table(
            &title,
            &[measure("Two sets", 2, mask_rounds)?, measure("One set", 1, mask_rounds)?],
        )?;
    }
    Ok(())
}

/// A file, which stays on its set, and a TCP stream each get the same events at the same pace.
pub(super) fn skew(bench: &Bench, source: &Source) -> Result<()> {
    let log = Log::prepare(source, bench.options.events / 15);
    let measure = |policy| {
        column(bench, policy, |server| {
            let path = server.home().join("busy.log");
            let mut file = File::create(&path)?;
            let general = format!(
                "parallelIngestionPipelines = 2\npipelineSetSelectionPolicy = {policy}\n\
                 pipelineSetWeightsUpdatePeriod = 250ms"
            );
            let monitor = format!("[monitor://{}]\nsourcetype = heavy", path.display());
            let port = set_up(server, &general, &monitor, 1)?;
            let (process, _) = server.start(policy)?;
            let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
            for piece in log.text.chunks(log.text.len().div_ceil(SKEW_STEPS as usize)) {
                file.write_all(piece)?;
                stream.write_all(piece)?;
                thread::sleep(SKEW_TIME / SKEW_STEPS);
            }
            drop(stream);
            wait_for_events(server, 2 * log.events, POLL)?;
            let metrics = server.searcher().skidway_metrics()?;
            check_rules_ran(server, 2 * log.events)?;
            process.stop()?;
            Ok(vec![
                busiest_share(&metrics, "bytes", &["parsing"]),
                busiest_share(&metrics, "busy_seconds", &["parsing", "transforms", "journal"]),
            ])
        })
    };
    let title = format!("{}: a busy file beside an equal TCP stream, on two sets", source.name());
    print_table(&title, &[measure("weighted_random")?, measure("round_robin")?])
}

fn busiest_share(metrics: &str, what: &str, stages: &[&str]) -> Figure {
    let name = format!("skidway_stage_{what}_total");
    let [first, second] = ["set=\"0\"", "set=\"1\""].map(|set| {
        let of_stage = |stage| metric(metrics, &name, &[set, &format!("stage=\"{stage}\"")]);
        stages.iter().map(of_stage).sum::<f64>()
    });
    let label = format!("The busier set's share of {}, % (50 is even)", what.replace('_', " "));
    Figure::size(label, 100.0 * first.max(second) / (first + second))
}

/// Gives the TCP port.
fn set_up(server: &Server, general: &str, more_inputs: &str, mask_rounds: usize) -> Result<u16> {
    let masks = (0..mask_rounds).map(|round| MASKS.replace("SEDCMD-", &format!("SEDCMD-{round}")));
    let props = PROPS.to_owned() + &masks.collect::<String>();
    let [port, _] = free_ports()?;
    let inputs = format!("[tcp://{port}]\nsourcetype = heavy\nconnection_host = ip\n{more_inputs}");
    let general = format!("[general]\n{general}");
    let files =
        [("inputs", &*inputs), ("server", &general), ("props", &props), ("transforms", TRANSFORMS)];
    configure(server, &files).map(|()| port)
}

fn check_rules_ran(server: &Server, events: u64) -> Result<()> {
    check_count(server, events)?;
    let query = Query { spl: "initial=* | head 1".into(), logsql: String::new() };
    ensure!(server.searcher().search(&query)?.0.len() == 1, "the transforms added no field");
    Ok(())
}
