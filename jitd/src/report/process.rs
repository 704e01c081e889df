//! The daemon's answer to `List`, gathered into one value for each process. The field names are the
//! keys of the `--json` output.

use jitd_proto::Message;
use jitd_proto::counters::{Counter, Gauge, Snapshot};
use jitd_proto::message::{
    Finding, FindingReport, FunctionReport, OBSTACLE, Place, ProcessReport, Site, Switches,
};
use serde::Serialize;
use std::collections::BTreeMap;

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
