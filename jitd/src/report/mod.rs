//! What the commands show, in the form that `--json` prints.

use crate::table::{Align::*, Table};
use anyhow::Result;
use jitd_proto::counters::{Counter, Gauge, Snapshot};
use jitd_proto::message::{
    Finding, FindingReport, FunctionReport, OBSTACLE, Place, ProcessReport, Site, Switches,
};
use jitd_proto::{Message, printable};
use serde::Serialize;
use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};

#[derive(Serialize)]
pub struct Process {
    pub pid: u32,
    #[serde(skip)]
    pub instance: u64,
    pub user: String,
    pub service: String,
    pub vm: String,
    pub running: bool,
    pub switches: Vec<&'static str>,
    pub compiles: u64,
    pub compile_failures: u64,
    pub call_entries: u64,
    pub osr_entries: u64,
    pub deopts: u64,
    pub invalidations: u64,
    pub patches: u64,
    pub dropped_events: u64,
    pub queue_length: u64,
    pub code_bytes: u64,
    pub code_limit: u64,
    /// Why the JIT has left hot code to the interpreter: a cause for each obstacle's name.
    pub inactive: BTreeMap<String, String>,
    pub functions: Vec<Function>,
    #[serde(skip)]
    pub sites: Vec<(Site, u64)>,
    #[serde(skip)]
    pub findings: Vec<(Finding, u64)>,
}

#[derive(Serialize)]
pub struct Function {
    #[serde(flatten)]
    pub place: Place,
    pub compiles: u64,
    pub compile_failures: u64,
    pub deopts: u64,
    pub invalidations: u64,
    pub code_bytes: u64,
}

impl From<ProcessReport> for Process {
    fn from(
        ProcessReport { pid, instance, user, service, vm, is_connected, slots }: ProcessReport,
    ) -> Process {
        let values: Snapshot = slots.into_iter().collect();
        Process {
            pid,
            instance,
            user,
            service,
            vm,
            running: is_connected,
            switches: Switches(values.gauge(Gauge::Switches)).names().collect(),
            compiles: values.counter(Counter::Compiles),
            compile_failures: values.counter(Counter::CompileFailures),
            call_entries: values.counter(Counter::CallEntries),
            osr_entries: values.counter(Counter::OsrEntries),
            deopts: values.deopts(),
            invalidations: values.counter(Counter::Invalidations),
            patches: values.counter(Counter::Patches),
            dropped_events: values.counter(Counter::DroppedEvents),
            queue_length: values.gauge(Gauge::QueueLength),
            code_bytes: values.gauge(Gauge::CodeBytes),
            code_limit: values.gauge(Gauge::CodeLimit),
            inactive: BTreeMap::new(),
            functions: Vec::new(),
            sites: Vec::new(),
            findings: Vec::new(),
        }
    }
}

/// Gathers the answer to a `List`.
pub fn processes(messages: Vec<Message>) -> Vec<Process> {
    let mut processes = Vec::<Process>::new();
    for message in messages {
        match (message, processes.last_mut()) {
            (Message::Process(report), _) => processes.push(report.into()),
            (
                Message::Function(FunctionReport {
                    place,
                    compiles,
                    compile_failures,
                    deopts,
                    invalidations,
                    code_bytes,
                }),
                Some(process),
            ) => {
                process.functions.push(Function {
                    place,
                    compiles,
                    compile_failures,
                    deopts,
                    invalidations,
                    code_bytes,
                });
            }
            (Message::Site(report), Some(process)) => {
                process.sites.push((report.site, report.count))
            }
            (Message::Finding(FindingReport { finding, .. }), Some(process))
                if finding.topic == OBSTACLE =>
            {
                process.inactive.insert(finding.place.function, finding.problem);
            }
            (Message::Finding(report), Some(process)) => {
                process.findings.push((report.finding, report.count))
            }
            _ => {}
        }
    }
    processes
}

/// Nothing if no process has met an obstacle, and otherwise a paragraph.
pub fn obstacles(processes: &[Process]) -> String {
    let mut pids = BTreeMap::<&str, Vec<u32>>::new();
    for process in processes {
        process
            .inactive
            .values()
            .for_each(|cause| pids.entry(cause).or_default().push(process.pid));
    }
    let line = |(cause, pids): (&str, Vec<u32>)| {
        format!("The JIT was inactive in process {}: {}.\n", first_of(&pids), printable(cause))
    };
    let text: String = pids.into_iter().map(line).collect();
    if text.is_empty() { text } else { text + "\n" }
}

/// Like `17`, or `17 and 2 more`.
fn first_of(pids: &[u32]) -> String {
    match pids.len() {
        1 => pids[0].to_string(),
        count => format!("{} and {} more", pids[0], count - 1),
    }
}

/// A deopt site, over all processes of a service.
#[derive(Serialize)]
pub struct RankedSite {
    pub count: u64,
    #[serde(flatten)]
    pub place: Place,
    pub reason: String,
    pub expected: Option<String>,
    pub seen: Option<String>,
    pub service: String,
    pub pids: Vec<u32>,
}

pub fn rank_sites(processes: &[Process], limit: usize) -> Vec<RankedSite> {
    let mut sums = BTreeMap::<(&Site, &str), (u64, Vec<u32>)>::new();
    for process in processes {
        for (site, count) in &process.sites {
            let (sum, pids) = sums.entry((site, &process.service)).or_default();
            *sum = sum.saturating_add(*count);
            pids.push(process.pid);
        }
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by_key(|(_, (count, _))| std::cmp::Reverse(*count));
    let given = |name: &String| Some(name.clone()).filter(|name| !name.is_empty());
    let ranked = sums.into_iter().take(limit).map(|((site, service), (count, pids))| RankedSite {
        count,
        place: site.place.clone(),
        reason: site.reason.clone(),
        expected: given(&site.expected),
        seen: given(&site.seen),
        service: service.into(),
        pids,
    });
    ranked.collect()
}

fn location(place: &Place) -> String {
    format!("{}:{}", place.file, place.line)
}

fn size(bytes: u64) -> String {
    match bytes {
        ..0x400 => format!("{bytes} B"),
        0x400..0x10_0000 => format!("{:.1} KiB", bytes as f64 / 1024.0),
        _ => format!("{:.1} MiB", bytes as f64 / 1024.0 / 1024.0),
    }
}

pub fn site_table(sites: &[RankedSite]) -> Table {
    let mut table = Table::new(&[
        ("DEOPTS", Right),
        ("WHERE", Left),
        ("FUNCTION", Left),
        ("REASON", Left),
        ("EXPECTED", Left),
        ("SEEN", Left),
        ("SERVICE", Left),
        ("PID", Left),
    ]);
    for site in sites {
        let [expected, seen] =
            [&site.expected, &site.seen].map(|name| name.as_deref().unwrap_or("-"));
        let pids = first_of(&site.pids);
        table.add(&[
            &site.count,
            &location(&site.place),
            &site.place.function,
            &site.reason,
            &expected,
            &seen,
            &site.service,
            &pids,
        ]);
    }
    table
}

/// `rate` gives a process's deopts per second, for a view that watches.
pub fn process_table(processes: &[Process], rate: Option<&dyn Fn(&Process) -> f64>) -> Table {
    let mut table = Table::new(&[
        ("PID", Right),
        ("SERVICE", Left),
        ("SET", Left),
        ("DEOPTS/S", Right),
        ("DEOPTS", Right),
        ("COMPILES", Right),
        ("FAILED", Right),
        ("INVALID", Right),
        ("CODE", Right),
        ("FULL", Right),
        ("QUEUE", Right),
        ("USER", Left),
        ("VM", Left),
    ]);
    for it in processes {
        let (rate, code) =
            (rate.map_or(String::new(), |rate| format!("{:.0}", rate(it))), size(it.code_bytes));
        let (full, switches) = (
            format!("{:.0}%", 100.0 * it.code_bytes as f64 / it.code_limit.max(1) as f64),
            it.switches.join(","),
        );
        table.add(&[
            &it.pid,
            &it.service,
            &switches,
            &rate,
            &it.deopts,
            &it.compiles,
            &it.compile_failures,
            &it.invalidations,
            &code,
            &full,
            &it.queue_length,
            &it.user,
            &it.vm,
        ]);
    }
    table
}

pub fn function_table(functions: &[Function]) -> Table {
    let mut table = Table::new(&[
        ("DEOPTS", Right),
        ("COMPILES", Right),
        ("FAILED", Right),
        ("INVALID", Right),
        ("CODE", Right),
        ("FUNCTION", Left),
        ("WHERE", Left),
    ]);
    for it in functions {
        table.add(&[
            &it.deopts,
            &it.compiles,
            &it.compile_failures,
            &it.invalidations,
            &size(it.code_bytes),
            &it.place.function,
            &location(&it.place),
        ]);
    }
    table
}

/// JSON lets DEL, the C1 controls and those that reorder text stand as they are, but a terminal
/// obeys some of them.
pub fn json(value: &impl Serialize) -> Result<String> {
    let mut text = String::new();
    for character in serde_json::to_string_pretty(value)?.chars() {
        match character {
            '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                text += &format!("\\u{:04x}", character as u32)
            }
            _ => text.push(character),
        }
    }
    Ok(text + "\n")
}

/// A reader that has had enough, like `head`, is no error.
pub fn print(text: &str) -> Result<std::process::ExitCode> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(std::process::ExitCode::SUCCESS),
    }
}
