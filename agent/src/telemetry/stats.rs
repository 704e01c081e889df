//! What the agent counts, and the report of it.

use crate::Obstacle;
use crate::base::options::{Destination, expand_pid};
use crate::code::budget::Budget;
use crate::ir::Reason;
use jitd_proto::counters::{Counter, Gauge, Snapshot, Timing, deopt_slot};
use jitd_proto::page::Page;
use jitd_proto::printable;
use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

pub(crate) struct Counters {
    page: Page,
    /// The gauges as they were at the last `fork`, since the parent goes on changing a shared page.
    inherited: [AtomicU64; GAUGES.len()],
}

const GAUGES: [Gauge; 4] =
    [Gauge::QueueLength, Gauge::CodeBytes, Gauge::CodeLimit, Gauge::Switches];

impl Counters {
    pub fn new(page: Page) -> Counters {
        Counters { page, inherited: Default::default() }
    }

    pub fn add(&self, counter: Counter, amount: usize) {
        self.page.slot(counter as usize).fetch_add(amount as u64, Relaxed);
    }

    pub fn add_deopt(&self, reason: Reason) {
        self.page.slot(deopt_slot(reason.into())).fetch_add(1, Relaxed);
    }

    pub fn add_time(&self, timing: Timing, duration: Duration) {
        self.page.slot(timing.bucket_slot(duration)).fetch_add(1, Relaxed);
        self.page.slot(timing.sum_slot()).fetch_add(duration.as_nanos() as u64, Relaxed);
    }

    pub fn gauge(&self, gauge: Gauge) -> &AtomicU64 {
        self.page.slot(gauge as usize)
    }

    pub fn read(&self) -> Snapshot {
        self.page.read()
    }

    pub fn save_gauges(&self) {
        GAUGES
            .iter()
            .zip(&self.inherited)
            .for_each(|(&gauge, kept)| kept.store(self.gauge(gauge).load(Relaxed), Relaxed));
    }

    /// A child counts from zero, but has its parent's code, queue and switches.
    pub fn renew(&self) -> Option<OwnedFd> {
        let file = self.page.renew();
        GAUGES
            .iter()
            .zip(&self.inherited)
            .for_each(|(&gauge, kept)| self.gauge(gauge).store(kept.load(Relaxed), Relaxed));
        file
    }
}

macro_rules! stats {
    ($values:ident, $budget:ident; $($(#[$doc:meta])* $name:ident = $value:expr,)*) => {
        /// The agent's counters at one moment.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
        #[non_exhaustive]
        pub struct Stats { $($(#[$doc])* pub $name: u64,)* }

        impl Stats {
            pub(crate) fn of($values: &Snapshot, $budget: &Budget) -> Stats {
                Stats { $($name: $value,)* }
            }

            /// Each counter with its name, for a host that shows them to its guest.
            pub fn named(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
                [$((stringify!($name), self.$name),)*].into_iter()
            }
        }

    };
}

impl std::fmt::Display for Stats {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.named().try_for_each(|(name, value)| writeln!(f, "jitd: {name:<17}{value:>10}"))
    }
}

stats! {
    values, budget;
    /// Units that were compiled and installed.
    compiles = values.counter(Counter::Compiles),
    /// Units that were given up.
    compile_failures = values.counter(Counter::CompileFailures),
    /// Times that the interpreter entered compiled code at the start of a function.
    call_entries = values.counter(Counter::CallEntries),
    /// Times that it entered in the middle of one.
    osr_entries = values.counter(Counter::OsrEntries),
    /// Times that compiled code handed its frames back to the interpreter.
    deopts = values.deopts(),
    /// Installed units whose assumptions broke.
    invalidations = values.counter(Counter::Invalidations),
    /// Patchpoints that were turned into jumps.
    patches = values.counter(Counter::Patches),
    /// Units that were removed to make room for others.
    evictions = values.counter(Counter::Evictions),
    /// The machine code that there is now.
    code_bytes = values.gauge(Gauge::CodeBytes),
    /// The most machine code that there has been at one time.
    peak_code_bytes = budget.peak() as u64,
    /// Reports on functions and sites that could not be kept, or sent to the daemon.
    dropped_events = values.counter(Counter::DroppedEvents),
    /// Functions that inherited a saved profile.
    warm_functions = values.counter(Counter::WarmFunctions),
    /// Units that were built for such functions.
    warm_compiles = values.counter(Counter::WarmCompiles),
}

/// What the option `stats` writes.
#[derive(serde::Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    stats: &'a Stats,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    inactive: BTreeMap<&'a str, &'a str>,
}

impl Stats {
    pub(crate) fn report(&self, obstacles: &[Obstacle], destination: &Destination) {
        let Destination::File(path) = destination else {
            let line = |it: &Obstacle| format!("jitd: inactive: {}\n", printable(it.cause()));
            return crate::telemetry::log::to_stderr(
                &(self.to_string() + &String::from_iter(obstacles.iter().map(line))),
            );
        };
        let inactive = obstacles.iter().map(|it| (it.name(), it.cause())).collect();
        let (path, report) = (expand_pid(path), Report { stats: self, inactive });
        let json = serde_json::to_string_pretty(&report).map_err(std::io::Error::from);
        if let Err(error) =
            json.and_then(|json| jitd_proto::replace_file(&path, (json + "\n").as_bytes()))
        {
            crate::telemetry::log::warn(format!(
                "cannot write the stats to {}: {error}",
                path.display()
            ));
        }
    }
}
