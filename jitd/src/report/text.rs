//! Shows processes, functions and deopt sites as text.

use super::process::{Function, Process};
use super::sites::RankedSite;
use crate::table::{Align::*, Table};
use jitd_proto::costs::State;
use jitd_proto::message::Place;
use jitd_proto::printable;
use std::collections::BTreeMap;
use std::time::Duration;

/// A paragraph that says why the JIT was inactive in any process. It is empty if there is nothing
/// to say.
pub fn obstacles(processes: &[Process]) -> String {
    let mut pids = BTreeMap::<&str, Vec<u32>>::new();
    for process in processes {
        for cause in process.inactive.values() {
            pids.entry(cause).or_default().push(process.pid);
        }
    }
    let line = |(cause, pids): (&str, Vec<u32>)| {
        format!("The JIT was inactive in process {}: {}.\n", pid_summary(&pids), printable(cause))
    };
    let text: String = pids.into_iter().map(line).collect();
    if text.is_empty() { text } else { text + "\n" }
}

/// Like `17`, or `17 and 2 more`.
fn pid_summary(pids: &[u32]) -> String {
    match pids.len() {
        1 => pids[0].to_string(),
        count => format!("{} and {} more", pids[0], count - 1),
    }
}

fn location(place: &Place) -> String {
    format!("{}:{}", place.file, place.line)
}

/// Like `512B`, `48K` or `1.2M`, in powers of 1024.
pub fn size(bytes: u64) -> String {
    match bytes {
        ..0x400 => format!("{bytes}B"),
        0x400..0x10_0000 => format!("{}K", bytes / 1024),
        _ => format!("{:.1}M", bytes as f64 / 1024.0 / 1024.0),
    }
}

/// `has_origins` adds the service and the PIDs of each.
pub fn site_table(sites: &[RankedSite], has_origins: bool) -> Table {
    let mut table = Table::new(&[
        ("DEOPTS", Right),
        ("WHERE", Path),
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
        let [service, pids] = if has_origins {
            [site.service.clone(), pid_summary(&site.pids)]
        } else {
            Default::default()
        };
        table.add(&[
            &site.count,
            &location(&site.place),
            &site.place.function,
            &site.reason,
            &expected,
            &seen,
            &service,
            &pids,
        ]);
    }
    table
}

/// What is unusual about a process, in a word each.
fn notes(process: &Process) -> String {
    let is_off = process.is_off();
    let attempts = process.compiles.saturating_add(process.compile_failures);
    let notes = [
        ("off", is_off),
        ("full", process.code_bytes > process.code_limit / 10 * 9),
        ("queue", process.queue_length > 0),
        ("failing", process.compile_failures > attempts / 10),
    ];
    let obstacles = process.inactive_now.iter().map(String::as_str).filter(|_| !is_off);
    Vec::from_iter(obstacles.chain(notes.iter().filter(|it| it.1).map(|it| it.0))).join(",")
}

/// Without the folders of its words, which would leave no room for the rest.
fn short_command(command: &str) -> String {
    let short = |word: &'_ str| {
        if word.starts_with('/') { word.rsplit('/').next().unwrap_or_default() } else { word }
            .to_string()
    };
    Vec::from_iter(command.split(' ').map(short)).join(" ")
}

/// The costs are those of an `interval`, if there is one, and otherwise of each process's life.
pub fn process_table(processes: &[Process], interval: Option<Duration>) -> Table {
    let mut table = Table::new(&[
        ("PID", Right),
        ("SERVICE", Left),
        ("CPU", Right),
        ("COMPILED", Right),
        ("GC", Right),
        ("JIT", Right),
        ("MEM", Right),
        ("NOTE", Left),
        ("COMMAND", Left),
    ]);
    for it @ Process { costs, .. } in processes {
        let cpu = match interval {
            _ if it.command.is_empty() && costs.cpu_time().is_zero() => "-".into(),
            Some(interval) => {
                format!("{:.0}%", 100.0 * costs.cpu_time().div_duration_f64(interval))
            }
            None => format!("{:.1}s", costs.cpu_time().as_secs_f64()),
        };
        let [compiled, gc, jit] =
            [&[State::Compiled][..], &[State::Gc], &[State::Jit, State::Deopt]]
                .map(|it| costs.share_of(it));
        let memory = size(costs.memory().max(it.code_bytes));
        table.add(&[
            &it.pid,
            &it.service,
            &cpu,
            &compiled,
            &gc,
            &jit,
            &memory,
            &notes(it),
            &short_command(&it.command),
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
        ("WHERE", Path),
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
