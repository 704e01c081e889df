//! Measures the daemon while many real processes are attached.

use std::fmt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::cli::FleetArgs;
use crate::daemon::{Daemon, Running, Store, total};
use crate::stats::median;
use crate::vm::Vm;

const SCRAPES: usize = 50;
const PATIENCE: Duration = Duration::from_secs(120);
/// Each process compiles so many functions, fails a guard in each, and waits.
const FUNCTIONS: u32 = 20;

#[derive(Serialize)]
pub struct Fleet {
    agents: u32,
    services: u32,
    series: usize,
    median_scrape_ms: f64,
    slowest_scrape_ms: f64,
    daemon_peak_kib: u64,
}

fn program() -> String {
    format!(
        "kept = {{}}
         for n = 1, {FUNCTIONS} do
           kept[n] = load('local x = ... return x + 1', '=function' .. n)
           for i = 1, 5 do pcall(kept[n], i) end
           pcall(kept[n], 0.5)
         end
         io.read()"
    )
}

pub fn measure(jitd: &Vm, &FleetArgs { agents, services, .. }: &FleetArgs) -> Result<Fleet> {
    let daemon = Daemon::start(&jitd.path, Store::Local)?;
    // All wait on one pipe, so that we need no descriptor for each.
    let (input, _open_end) = std::io::pipe()?;
    let mut processes = Vec::new();
    for index in 0..agents {
        let mut command = Command::new(&jitd.path);
        jitd.set_environment(&mut command);
        command.env(
            "JITD",
            format!("sync,threshold=2,service=service{},{}", index % services, daemon.option()),
        );
        command.args(["-e", &program()]).stdin(Stdio::from(input.try_clone()?));
        processes.push(Running(
            command.spawn().with_context(|| format!("cannot start process {index}"))?,
        ));
    }

    let started = Instant::now();
    while Some(daemon.scrape()?).is_some_and(|page| {
        total(&page, "jitd_agents") < agents.into()
            || total(&page, "jitd_deopts_total") < f64::from(agents * FUNCTIONS)
    }) {
        ensure!(started.elapsed() < PATIENCE, "not all processes attached in {PATIENCE:?}");
        std::thread::sleep(Duration::from_millis(200));
    }
    // Reports on functions and sites come a little after the counters.
    std::thread::sleep(Duration::from_secs(1));

    let (mut milliseconds, mut page) = (Vec::new(), String::new());
    for _ in 0..SCRAPES {
        let started = Instant::now();
        page = daemon.scrape()?;
        milliseconds.push(started.elapsed().as_secs_f64() * 1e3);
    }
    Ok(Fleet {
        agents,
        services,
        series: page.lines().filter(|line| !line.starts_with('#')).count(),
        median_scrape_ms: median(&milliseconds),
        slowest_scrape_ms: milliseconds.iter().copied().fold(0.0, f64::max),
        daemon_peak_kib: daemon.peak_memory_kib()?,
    })
}

impl fmt::Display for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            f,
            "{} agents in {} services, {} series\n",
            self.agents, self.services, self.series
        )?;
        writeln!(f, "scrape, median of {SCRAPES}  {:7.1} ms", self.median_scrape_ms)?;
        writeln!(f, "scrape, slowest       {:7.1} ms", self.slowest_scrape_ms)?;
        writeln!(f, "daemon's peak memory  {:7.1} MiB", self.daemon_peak_kib as f64 / 1024.0)
    }
}
