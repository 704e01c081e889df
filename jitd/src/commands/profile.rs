//! `jitd profile`: samples a running process, and asks its agent through the daemon what code lies
//! at each address.

use crate::client::Client;
use crate::output;
use crate::profile::{POLL_INTERVAL, Profiler, Settings};
use anyhow::Result;
use jitd_proto::code::Record;
use jitd_proto::message::Inspect;
use signal_hook::consts::{SIGINT, SIGTERM};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// How far back each request for new code reaches. An agent timestamps a unit shortly before it
/// lists it, so a unit can appear after one with a later time.
const OVERLAP_NANOSECONDS: u64 = 50_000_000;

#[derive(clap::Args)]
pub struct Arguments {
    pid: u32,
    /// How long to sample. Ctrl-C, or the end of the process, stops it sooner
    #[arg(short, long, default_value = "5", value_parser = seconds)]
    seconds: Duration,
    #[command(flatten)]
    settings: Settings,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    client: Client,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.trim().parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    duration.filter(|it| !it.is_zero()).ok_or("it takes a number over zero")
}

/// Tests `/proc/PID/exe`, which a zombie no longer has.
fn is_running(pid: u32) -> bool {
    Path::new(&format!("/proc/{pid}/exe")).read_link().is_ok()
}

pub fn main(Arguments { pid, seconds, settings, json, client }: Arguments) -> Result<ExitCode> {
    let (mut code, mut since) = (client.inspect(Inspect { pid, ..Inspect::default() })?, 0);
    let mut profiler = Profiler::of_process(pid, &settings)?;
    let (started, must_end) = (Instant::now(), Arc::new(AtomicBool::new(false)));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, must_end.clone())?;
    }
    let mut is_last = false;
    while !is_last {
        std::thread::sleep(POLL_INTERVAL.min(seconds.saturating_sub(started.elapsed())));
        is_last =
            started.elapsed() >= seconds || must_end.load(Ordering::Relaxed) || !is_running(pid);
        profiler.poll(|_| {
            // If the process or the daemon has gone, go on with the code that is already known.
            code.extend(client.inspect(Inspect { pid, since, function: None }).unwrap_or_default());
            since = since.max(latest(&code).saturating_sub(OVERLAP_NANOSECONDS));
            std::mem::take(&mut code)
        });
    }
    let summary = profiler.finish()?;
    output::print(&if json { output::json(&summary)? } else { summary.to_string() })
}

fn latest(records: &[Record]) -> u64 {
    let time = |record: &Record| if let Record::Map(map) = record { map.installed_at } else { 0 };
    records.iter().map(time).max().unwrap_or(0)
}
