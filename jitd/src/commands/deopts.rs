//! `jitd deopts`: shows advice and the top deopt sites.

use crate::client::Client;
use crate::output;
use crate::report::{self, Costs, advice};
use anyhow::{Result, bail};
use jitd_proto::message::List;
use std::collections::HashMap;
use std::process::ExitCode;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Arguments {
    /// Only this process
    pid: Option<u32>,
    /// Only this service
    #[arg(long)]
    service: Option<String>,
    /// Leave out the processes that have exited
    #[arg(long)]
    running: bool,
    /// Watch for so long, and report only what happens meanwhile, in place of all since each process started
    #[arg(short, long, value_parser = super::seconds)]
    seconds: Option<Duration>,
    /// The most sites, and pieces of advice, to show
    #[arg(short = 'n', long, default_value = "20")]
    limit: std::num::NonZeroUsize,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    client: Client,
}

pub fn main(arguments: Arguments) -> Result<ExitCode> {
    let list =
        List { pid: arguments.pid, with_exited: !arguments.running, functions: 0, sites: u32::MAX };
    let mut processes = arguments.client.list(list)?;
    if let Some(pid) = arguments.pid.filter(|_| processes.is_empty()) {
        bail!("the daemon knows no process of yours with PID {pid}");
    }
    let is_wanted = |process: &report::Process| {
        arguments.service.as_ref().is_none_or(|it| *it == process.service)
    };
    processes.retain(is_wanted);
    if let Some(time) = arguments.seconds {
        std::thread::sleep(time);
        let earlier = HashMap::<_, _>::from_iter(processes.into_iter().map(|it| (it.instance, it)));
        processes = arguments.client.list(list)?;
        processes.retain(|process| earlier.get(&process.instance).is_none_or(|it| it.running));
        processes.retain(is_wanted);
        for process in &mut processes {
            if let Some(earlier) = earlier.get(&process.instance) {
                process.subtract(earlier);
            }
        }
    }
    let sites = report::rank_sites(&processes, arguments.limit.get());
    let advice = advice::rank(&processes, arguments.limit.get());
    if arguments.json {
        return output::print(&output::json(
            &serde_json::json!({ "advice": advice, "sites": sites }),
        )?);
    }
    let deopts = match sites.is_empty() {
        true => format!("No deopts in {} processes.\n", processes.len()),
        false => report::site_table(&sites, true).to_string(),
    };
    let (costs, obstacles) =
        (Costs::sum(processes.iter().map(|it| &it.costs)), report::obstacles(&processes));
    output::print(format!("{costs}\n{obstacles}{advice}\n{deopts}").trim_start_matches('\n'))
}
