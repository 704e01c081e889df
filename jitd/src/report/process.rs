//! The daemon's answer to `List`, gathered into one value for each process. The field names are the
//! keys of the `--json` output.

use super::costs::Costs;
use jitd_proto::Message;
use jitd_proto::counters::{Counter, Gauge, Snapshot};
use jitd_proto::message::{
    About, Finding, FindingReport, FunctionReport, Measured, OBSTACLE, Place, ProcessReport, Site,
    Switches, obstacle_holds,
};
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};

#[derive(Clone, Serialize)]
pub struct Process {
    pub pid: u32,
    #[serde(skip)]
    pub instance: u64,
    pub user: String,
    pub service: String,
    pub vm: String,
    pub release: String,
    pub command: String,
    #[serde(skip)]
    pub libraries: Vec<String>,
    pub running: bool,
    #[serde(flatten)]
    pub costs: Costs,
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
    /// The names of those that still hold.
    pub inactive_now: Vec<String>,
    pub functions: Vec<Function>,
    #[serde(skip)]
    pub sites: Vec<(Site, u64)>,
    #[serde(skip)]
    pub findings: Vec<(Finding, Tally)>,
}

/// How often a finding has happened, and the CPU time that samples have found at its place.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub count: u64,
    pub nanoseconds: u64,
}

impl Process {
    pub fn is_off(&self) -> bool {
        self.switches.contains(&"off")
    }

    /// Leaves only the time, the sites and the findings since an earlier reading of the same process.
    pub fn subtract(&mut self, earlier: &Process) {
        self.costs = self.costs.since(&earlier.costs);
        let sites =
            HashMap::<_, _>::from_iter(earlier.sites.iter().map(|(site, count)| (site, *count)));
        for (site, count) in &mut self.sites {
            *count = count.saturating_sub(sites.get(site).copied().unwrap_or(0));
        }
        self.sites.retain(|&(_, count)| count > 0);
        let findings = HashMap::<_, _>::from_iter(
            earlier.findings.iter().map(|(finding, tally)| (finding, *tally)),
        );
        for (finding, tally) in &mut self.findings {
            let before = findings.get(finding).copied().unwrap_or_default();
            tally.count = tally.count.saturating_sub(before.count);
            tally.nanoseconds = tally.nanoseconds.saturating_sub(before.nanoseconds);
        }
    }
}

#[derive(Clone, Serialize)]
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
            release: String::new(),
            command: String::new(),
            libraries: Vec::new(),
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
            inactive_now: Vec::new(),
            functions: Vec::new(),
            sites: Vec::new(),
            findings: Vec::new(),
            costs: if is_connected { Costs(values) } else { Costs(values).at_peak() },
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
            (Message::About(About { release, command, libraries }), Some(process)) => {
                (process.release, process.command, process.libraries) =
                    (release, command, libraries);
            }
            (Message::Finding(FindingReport { finding, count }), Some(process))
                if finding.topic == OBSTACLE =>
            {
                if obstacle_holds(count, process.costs.cpu_time()) {
                    process.inactive_now.push(finding.place.function.clone());
                }
                process.inactive.insert(finding.place.function, finding.problem);
            }
            (Message::Finding(report), Some(process)) => process
                .findings
                .push((report.finding, Tally { count: report.count, nanoseconds: 0 })),
            (Message::Measured(Measured { nanoseconds, .. }), Some(process)) => {
                if let Some((_, tally)) = process.findings.last_mut() {
                    tally.nanoseconds = nanoseconds;
                }
            }
            _ => {}
        }
    }
    processes
}
