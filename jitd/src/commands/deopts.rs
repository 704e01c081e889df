//! `jitd deopts`: shows advice and the top deopt sites.

use crate::client::Client;
use crate::output;
use crate::report::{self, advice};
use anyhow::{Result, bail};
use jitd_proto::message::List;
use std::process::ExitCode;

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
    processes.retain(|process| {
        arguments.service.as_ref().is_none_or(|service| *service == process.service)
    });
    let sites = report::rank_sites(&processes, arguments.limit.get());
    let advice = advice::rank(&processes, arguments.limit.get());
    output::print(&match (arguments.json, sites.is_empty()) {
        (true, _) => output::json(&serde_json::json!({ "advice": advice, "sites": sites }))?,
        (false, true) => {
            format!("{}No deopts in {} processes.\n", advice::show(&advice), processes.len())
        }
        (false, false) => format!("{}{}", advice::show(&advice), report::site_table(&sites)),
    })
}
