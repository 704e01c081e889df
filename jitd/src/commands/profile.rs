//! `jitd profile`: samples running processes through their agents, or compares two profiles.

use crate::client::Client;
use crate::output;
use crate::profile::difference::Difference;
use crate::profile::{Files, POLL_INTERVAL, Profile, Recorder, Settings, Summary, Symbols};
use anyhow::{Result, anyhow};
use jitd_proto::code::Record;
use jitd_proto::message::{Inspect, Sample};
use serde::Serialize;
use signal_hook::consts::{SIGINT, SIGTERM};
use std::fmt::Display;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// How far back each request for new code reaches. An agent timestamps a unit shortly before it
/// lists it, so a unit can appear after one with a later time.
const OVERLAP_NANOSECONDS: u64 = 50_000_000;
const NO_STACKS: &str = "There are only compiled and native frames, since an agent or the daemon is too old to give stacks.";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true).args(["pid", "service", "compare"]))]
pub struct Arguments {
    pid: Option<u32>,
    /// Sample all running processes of this service
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// Sample nothing, but compare two profiles, each given by its prefix or its folded stacks
    #[arg(long, num_args = 2, value_names = ["BEFORE", "AFTER"], action = clap::ArgAction::Set)]
    compare: Vec<PathBuf>,
    /// How long to sample. Ctrl-C, or the end of the processes, stops it sooner
    #[arg(short, long, default_value = "5", value_parser = super::seconds)]
    seconds: Duration,
    #[command(flatten)]
    settings: Settings,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    client: Client,
}

fn print(report: impl Serialize + Display, as_json: bool) -> Result<ExitCode> {
    output::print(&if as_json { output::json(&report)? } else { report.to_string() })
}

pub fn main(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { pid, service, compare, settings, json, client, .. } = &arguments;
    if let [before, after] = &compare[..] {
        return print(Difference::between(before, after, &settings.files)?, *json);
    }
    let (pids, must_end) =
        (client.select(*pid, service.as_deref())?, Arc::new(AtomicBool::new(false)));
    let files = Files::create(&settings.files)?;
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, must_end.clone())?;
    }
    // An agent takes its time to answer, so each process gets a thread.
    let recordings = std::thread::scope(|scope| {
        let (arguments, must_end) = (&arguments, &*must_end);
        let threads = Vec::from_iter(
            pids.iter().map(|&pid| scope.spawn(move || record(pid, arguments, must_end))),
        );
        Vec::from_iter(
            threads
                .into_iter()
                .map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
        )
    });

    let (mut profile, mut failures) = (Profile::new(settings.frequency), Vec::new());
    for recording in recordings {
        match recording {
            Ok(recorded) => profile.merge(recorded),
            Err(error) => failures.push(error),
        }
    }
    if failures.len() == pids.len() {
        return Err(failures.pop().unwrap_or_else(|| anyhow!("there is no process to sample")));
    }
    profile.gaps.extend(failures.iter().map(|error| format!("A process is left out: {error:#}.")));
    print(Summary::new(profile, files)?, *json)
}

/// Asks one agent again and again for what is new.
struct Source<'a> {
    client: &'a Client,
    next: Sample,
    has_stacks: bool,
}

impl Source<'_> {
    fn fetch(&mut self) -> Result<Vec<Record>> {
        let Sample { pid, code_since, stacks_since, .. } = &mut self.next.clone();
        let records = match self.has_stacks {
            true => self.client.sample(self.next.clone())?,
            false => {
                self.client.inspect(Inspect { pid: *pid, since: *code_since, function: None })?
            }
        };
        for record in &records {
            match record {
                Record::Map(map) => {
                    *code_since =
                        map.installed_at.saturating_sub(OVERLAP_NANOSECONDS).max(*code_since)
                }
                Record::Stacks(stacks) => {
                    *stacks_since =
                        stacks.samples.last().map_or(*stacks_since, |it| it.time.saturating_add(1))
                }
                _ => {}
            }
        }
        (self.next.code_since, self.next.stacks_since) = (*code_since, *stacks_since);
        Ok(records)
    }
}

fn record(pid: u32, arguments: &Arguments, must_end: &AtomicBool) -> Result<Profile> {
    let Arguments { seconds, settings: Settings { frequency, .. }, client, .. } = arguments;
    let (mut recorder, mut symbols) =
        (Recorder::new(*frequency), Symbols::under(crate::pids::folder(pid)?.join("root")));
    let next = Sample { pid, frequency: *frequency, ..Sample::default() };
    let mut source = Source { client, next, has_stacks: true };
    let mut first = source.fetch().or_else(|_| {
        source.has_stacks = false;
        recorder.note_gap(NO_STACKS.into());
        source.fetch()
    })?;
    // Those samples were taken for another profiler.
    for record in &mut first {
        if let Record::Stacks(stacks) = record {
            stacks.samples.clear();
        }
    }
    match recorder.open_perf_events(pid) {
        Err(error) if source.has_stacks => recorder.do_without_perf_events(&error),
        opened => opened?,
    }
    recorder.poll(first, &mut symbols);

    let (started, mut is_last) = (Instant::now(), false);
    while !is_last {
        std::thread::sleep(POLL_INTERVAL.min(seconds.saturating_sub(started.elapsed())));
        is_last = started.elapsed() >= *seconds
            || must_end.load(Ordering::Relaxed)
            || !crate::pids::is_running(pid);
        // If the process or the daemon has gone, go on with what is already known.
        recorder.poll(source.fetch().unwrap_or_default(), &mut symbols);
    }
    Ok(recorder.finish(&mut symbols))
}
