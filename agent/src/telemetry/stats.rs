//! The agent's counters as a host or a user reads them: as a struct, a report at exit, or Prometheus text.

use super::Telemetry;
use super::advice::Topic;
use super::identity::labels;
use crate::base::obstacle::Obstacle;
use crate::base::options::{Destination, expand_pid};
use crate::base::stderr;
use jitd_proto::costs::{Holding, State};
use jitd_proto::counters::{Counter, Gauge, Snapshot};
use jitd_proto::message::Switches;
use jitd_proto::metrics::{Cohort, Exposition, Group, label_value};
use jitd_proto::printable;
use std::collections::BTreeMap;
use std::time::Duration;

macro_rules! stats {
    ($values:ident, $budget:ident; $($(#[$doc:meta])* $name:ident = $value:expr,)*) => {
        /// The agent's counters at one moment.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
        #[non_exhaustive]
        pub struct Stats { $($(#[$doc])* pub $name: u64,)* }

        impl Stats {
            pub(crate) fn of(agent: &Telemetry) -> Stats {
                agent.meter.settle();
                let ($values, $budget) = (agent.context.counters.read(), &agent.code.budget);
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
        self.named().try_for_each(|(name, value)| writeln!(f, "jitd: {name:<27}{value:>12}"))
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
    /// Times that compiled code took a side exit to the interpreter.
    deopts = values.deopts(),
    /// Installed units that were invalidated.
    invalidations = values.counter(Counter::Invalidations),
    /// Patchpoints that were turned into jumps.
    patches = values.counter(Counter::Patches),
    /// Units that were removed to make room for others.
    evictions = values.counter(Counter::Evictions),
    /// The compiled code that there is now, with the tables for its exits.
    code_bytes = values.gauge(Gauge::CodeBytes),
    /// The most of that there has been at one time.
    peak_code_bytes = budget.peak() as u64,
    /// Reports on functions and sites that could not be kept, or sent to the daemon.
    dropped_events = values.counter(Counter::DroppedEvents),
    /// Functions that inherited a saved profile.
    warm_functions = values.counter(Counter::WarmFunctions),
    /// Units that were built for such functions.
    warm_compiles = values.counter(Counter::WarmCompiles),
    /// Compiles whose code came from the code cache.
    cached_compiles = values.counter(Counter::CachedCompiles),
    /// Microseconds of CPU time in compiled code, and in the native code that it calls.
    cpu_compiled_us = micros(values.time_in(State::Compiled)),
    /// Likewise in the interpreter, and on threads that run no guest code.
    cpu_interpreted_us = micros(values.time_in(State::Interpreted)),
    /// Likewise in the collector.
    cpu_gc_us = micros(values.time_in(State::Gc)),
    /// Likewise in side exits.
    cpu_deopt_us = micros(values.time_in(State::Deopt)),
    /// Likewise in counting, profiling, translating and compiling.
    cpu_jit_us = micros(values.time_in(State::Jit)),
    /// The memory for machine code.
    memory_code_bytes = values.bytes_of(Holding::Code),
    /// The memory for the tables of its exits.
    memory_exit_tables_bytes = values.bytes_of(Holding::ExitTables),
    /// The memory for profiles.
    memory_profiles_bytes = values.bytes_of(Holding::Profiles),
    /// The rest of the heap of [`Allocator`](crate::Allocator).
    memory_heap_bytes = values.bytes_of(Holding::Heap),
    /// The most that those four have been together.
    peak_memory_bytes = Holding::ALL.iter().map(|&kind| values.peak_bytes_of(kind)).sum(),
    /// An estimate of the microseconds that advice on [`Topic::Types`] is about.
    advice_types_us = advice(&values, Topic::Types),
    /// Likewise for [`Topic::Redefinition`].
    advice_redefinition_us = advice(&values, Topic::Redefinition),
    /// Likewise for [`Topic::NotInlined`].
    advice_not_inlined_us = advice(&values, Topic::NotInlined),
    /// Likewise for [`Topic::NotCompiled`].
    advice_not_compiled_us = advice(&values, Topic::NotCompiled),
}

fn micros(time: Duration) -> u64 {
    time.as_micros() as u64
}

fn advice(values: &Snapshot, topic: Topic) -> u64 {
    values.advice_by_topic().nth(topic as usize).map_or(0, |(_, time)| micros(time))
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
            return stderr::write(
                &(self.to_string() + &String::from_iter(obstacles.iter().map(line))),
            );
        };
        let inactive = obstacles.iter().map(|it| (it.name(), it.cause())).collect();
        let (path, report) = (expand_pid(path), Report { stats: self, inactive });
        let json = serde_json::to_string_pretty(&report).map_err(std::io::Error::from);
        if let Err(error) =
            json.and_then(|json| jitd_proto::replace_file(&path, (json + "\n").as_bytes()))
        {
            stderr::warn(format!("cannot write the stats to {}: {error}", path.display()));
        }
    }
}

pub(crate) fn metrics(Telemetry { context, meter, .. }: &Telemetry) -> String {
    meter.settle();
    let [service, vm] = labels(&context.options).map(|label| label_value(&label));
    let user = label_value(&jitd_proto::user_name(rustix::process::geteuid().as_raw()));
    let release = label_value(context.options.release.as_deref().unwrap_or_default());
    let (mut counts, now) = (Snapshot::default(), context.counters.read());
    Snapshot::default().advance(&now, &mut counts);
    let mut cohort = Cohort::new(release, context.is_on(Switches::OFF), counts);
    cohort.add_agent(&now, context.obstacles.holding_at(now.cpu_time()).into_iter());
    Exposition::of_groups(&[Group { service, vm, user, cohorts: vec![cohort], ..Group::default() }])
        .into_text()
}
