//! Follows the kernel's records in the order of time, and attributes each sample.

use super::address_space::AddressSpace;
use super::counts::SampleCounts;
use super::events::{Events, Target};
use super::ring::{Record, RecordKind};
use super::summary::{self, Summary};
use super::symbols::Symbols;
use anyhow::{Context, Result};
use jitd_proto::code;
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

/// How often to call [`Profiler::poll`]. At the default frequency, a ring holds half a second of
/// the deepest call chains.
pub const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Settings {
    /// Samples in each second of CPU time
    #[arg(short = 'F', long, default_value_t = 499, value_parser = clap::value_parser!(u64).range(1..=20_000))]
    frequency: u64,
    /// Write the flame graph to PREFIX.svg, and the folded stacks to PREFIX.folded
    #[arg(long, value_name = "PREFIX", default_value = "jitd-profile")]
    files: PathBuf,
}

pub struct Profiler {
    events: Events,
    /// If set, samples of other processes are ignored.
    only: Option<u32>,
    processes: HashMap<u32, AddressSpace>,
    thread_names: HashMap<u32, String>,
    symbols: Symbols,
    counts: SampleCounts,
    files: summary::Files,
}

impl Profiler {
    fn new(target: Target, root: PathBuf, settings: &Settings) -> Result<Profiler> {
        let events = Events::open(target, settings.frequency)?;
        let (processes, thread_names, counts) = Default::default();
        let (symbols, files) = (Symbols::under(root), summary::Files::create(&settings.files)?);
        Ok(Profiler { events, only: None, processes, thread_names, symbols, counts, files })
    }

    /// Profiles the programs that this thread starts from now on.
    pub fn of_children(settings: &Settings) -> Result<Profiler> {
        Profiler::new(Target::Children, "/".into(), settings)
    }

    pub fn of_process(pid: u32, settings: &Settings) -> Result<Profiler> {
        let folder = crate::pids::folder(pid)?;
        let problem = || format!("cannot look at process {pid}");
        let tasks = folder.join("task").read_dir().with_context(problem)?.flatten();
        let names: HashMap<u32, String> = tasks
            .filter_map(|task| {
                let name = fs::read(task.path().join("comm")).ok()?;
                Some((
                    task.file_name().to_str()?.parse().ok()?,
                    String::from_utf8_lossy(name.trim_ascii_end()).into(),
                ))
            })
            .collect();
        let threads: Vec<u32> = names.keys().copied().collect();
        crate::rlimits::raise_descriptor_limit();
        let profiler = Profiler::new(Target::Threads(&threads), folder.join("root"), settings)?;
        let maps = fs::read(folder.join("maps")).with_context(problem)?;
        let processes = [(pid, AddressSpace::of_maps(&String::from_utf8_lossy(&maps)))].into();
        Ok(Profiler { only: Some(pid), processes, thread_names: names, ..profiler })
    }

    /// Processes the records that have arrived. `new_code` returns the code that a process has
    /// installed since it was last asked. It is called after the rings are drained, so it covers
    /// every sample.
    pub fn poll(&mut self, mut new_code: impl FnMut(u32) -> Vec<code::Record>) {
        let mut records = Vec::new();
        for ring in &mut self.events.rings {
            ring.drain_into(&mut records);
        }
        records.sort_by_key(|record| record.time);
        let mut asked = BTreeSet::new();
        for Record { time, pid, thread, kind } in records {
            match kind {
                RecordKind::Lost(count) => self.counts.lost += count,
                _ if self.only.is_some_and(|only| only != pid) => {}
                RecordKind::Mmap(mapping) => {
                    self.processes.entry(pid).or_default().mappings.push(mapping)
                }
                RecordKind::Comm { name, is_exec } => {
                    self.thread_names.insert(thread, name);
                    if is_exec {
                        self.processes.entry(pid).or_default().reset_for_exec();
                    }
                }
                RecordKind::Fork { parent, parent_thread } => {
                    let name = self.thread_names.get(&parent_thread).cloned().unwrap_or_default();
                    self.thread_names.insert(thread, name);
                    if parent != pid {
                        self.processes
                            .insert(pid, self.processes.get(&parent).cloned().unwrap_or_default());
                    }
                }
                RecordKind::Sample(chain) => {
                    let space = self.processes.entry(pid).or_default();
                    if asked.insert(pid) {
                        space.add_code(new_code(pid));
                    }
                    space.advance_to(time);
                    // A return address may belong to the next line, so step back into the call.
                    let addresses = chain
                        .iter()
                        .enumerate()
                        .map(|(depth, at)| at.saturating_sub((depth > 0).into()));
                    let frames =
                        addresses.map(|at| space.frame_at(at, &mut self.symbols)).collect();
                    self.counts
                        .add(self.thread_names.get(&thread).map_or("?", String::as_str), frames);
                }
            }
        }
    }

    /// Writes the flame graph and the folded stacks.
    pub fn finish(self) -> Result<Summary> {
        Summary::new(self.counts, self.events.clock, self.files)
    }
}
