//! `jitd set`: changes options in running processes.

use crate::client::Client;
use crate::output;
use anyhow::{Context, Result, anyhow, bail, ensure};
use jitd_proto::message::{Set, Switches};
use serde_json::json;
use std::process::ExitCode;

/// So many processes are switched at a time. Each may take seconds to answer.
const BATCH: usize = 64;

#[derive(clap::Args)]
#[command(
    override_usage = "jitd set <PID> <SWITCHES>\n       jitd set --service <NAME> <SWITCHES>"
)]
pub struct Arguments {
    /// The PID, unless --service is given, and then switches that are separated by commas: `off` (interpret from now
    /// on), `on` (undo that), `perf-map`, `log` (to the process's stderr)
    #[arg(required = true, value_name = "PID AND SWITCHES")]
    words: Vec<String>,
    /// Change all running processes of this service
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    client: Client,
}

fn switches_in(words: &[String]) -> Result<Switches> {
    let mut all = Switches::default();
    for word in words.join(",").split(',') {
        let found = Switches::NAMED.iter().find(|(name, _)| name.eq_ignore_ascii_case(word.trim()));
        let problem = || {
            format!(
                "{word:?} is no switch: a running process takes off, on, perf-map and log, with no value or path"
            )
        };
        all.0 |= found.with_context(problem)?.1.0;
    }
    ensure!(!all.contains(Switches(Switches::ON.0 | Switches::OFF.0)), "give either on or off");
    Ok(all)
}

pub fn main(Arguments { words, service, json, client }: Arguments) -> Result<ExitCode> {
    let (pid, switches) = match (&service, &words[..]) {
        (Some(_), switches) => (None, switches_in(switches)?),
        (None, [pid, switches @ ..]) if let Ok(pid) = pid.parse() => {
            (Some(pid), switches_in(switches)?)
        }
        (None, _) => bail!("give a PID before the switches, or --service NAME"),
    };
    let (pids, client, mut failures) =
        (client.select(pid, service.as_deref())?, &client, Vec::new());
    for batch in pids.chunks(BATCH) {
        std::thread::scope(|scope| {
            let threads = Vec::from_iter(
                batch.iter().map(|&pid| scope.spawn(move || client.set(Set { pid, switches }))),
            );
            failures.extend(threads.into_iter().filter_map(|it| {
                it.join().unwrap_or_else(|_| Err(anyhow!("a request has panicked"))).err()
            }));
        });
    }
    match (pid, &failures[..]) {
        (_, []) => {}
        (Some(_), _) => return Err(failures.remove(0)),
        (None, [first, ..]) => bail!(
            "{} of {} processes are unchanged. The first: {first:#}",
            failures.len(),
            pids.len()
        ),
    }
    let names: Vec<&str> = switches.names().collect();
    output::print(&match (pid, json) {
        (Some(pid), true) => output::json(&json!({ "pid": pid, "switches": names }))?,
        (None, true) => output::json(&json!({ "pids": pids, "switches": names }))?,
        (_, false) => pids
            .iter()
            .map(|pid| format!("Process {pid} now has {}.\n", names.join(", ")))
            .collect(),
    })
}
