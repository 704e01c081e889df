//! Shows processes, functions and deopt sites as text.

use super::process::{Function, Process};
use super::sites::RankedSite;
use crate::table::{Align::*, Table};
use jitd_proto::message::Place;
use jitd_proto::printable;
use std::collections::BTreeMap;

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
        let pids = pid_summary(&site.pids);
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

/// `rate` gives a process's deopts per second, which only the live view of `jitd top` knows.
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
