//! The metrics that come from agents' counter pages: their names, help texts and labels.

use super::cohorts::Cohort;
use super::exposition::{Exposition, labelled};
use crate::counters::{BUCKET_MICROS, Counter, Gauge, Snapshot, Timing};
use prometheus::proto::{Bucket, Histogram, Metric, MetricType};

/// The processes of one service, VM and user, which share their series.
#[derive(Clone, Debug, Default)]
pub struct Group {
    pub service: String,
    pub vm: String,
    pub user: String,
    pub cohorts: Vec<Cohort>,
    /// The counts of cohorts that are listed no more.
    pub retired: Snapshot,
}

impl Group {
    pub fn labels(&self) -> [(&'static str, &str); 3] {
        [("service", &self.service), ("user", &self.user), ("vm", &self.vm)]
    }

    fn sum(&self) -> Sum<'_> {
        let mut sum = Sum { group: self, agents: 0, fullest: 0.0, values: self.retired.clone() };
        for cohort in &self.cohorts {
            sum.agents += cohort.processes;
            sum.fullest = sum.fullest.max(cohort.fullest);
            sum.values.add(&cohort.values);
        }
        sum
    }
}

/// All cohorts of a group together.
struct Sum<'a> {
    group: &'a Group,
    agents: u64,
    fullest: f64,
    values: Snapshot,
}

impl Sum<'_> {
    fn labels(&self) -> [(&'static str, &str); 3] {
        self.group.labels()
    }
}

const COUNTERS: [(Counter, &str, &str); 11] = [
    (Counter::Compiles, "jitd_compiles_total", "Units compiled and installed."),
    (
        Counter::CompileFailures,
        "jitd_compile_failures_total",
        "Units that could not be compiled or installed.",
    ),
    (
        Counter::CallEntries,
        "jitd_call_entries_total",
        "Entries from the interpreter at the start of a function.",
    ),
    (Counter::OsrEntries, "jitd_osr_entries_total", "Entries from the interpreter at a loop."),
    (
        Counter::Invalidations,
        "jitd_invalidations_total",
        "Installed units whose assumptions broke.",
    ),
    (Counter::Patches, "jitd_patches_total", "Patchpoints turned into jumps."),
    (Counter::Evictions, "jitd_evictions_total", "Units removed to make room for other code."),
    (
        Counter::DroppedEvents,
        "jitd_dropped_events_total",
        "Reports on functions and sites that an agent could not keep or send.",
    ),
    (
        Counter::WarmFunctions,
        "jitd_warm_functions_total",
        "Functions that inherited a saved profile.",
    ),
    (Counter::WarmCompiles, "jitd_warm_compiles_total", "Units built for such functions."),
    (
        Counter::CachedCompiles,
        "jitd_cached_compiles_total",
        "Compiles whose code came from the code cache.",
    ),
];

const GAUGES: [(Gauge, &str, &str); 3] = [
    (Gauge::QueueLength, "jitd_compile_queue_length", "Units waiting for a compile thread."),
    (
        Gauge::CodeBytes,
        "jitd_code_bytes",
        "Compiled code in the running processes, with its tables.",
    ),
    (
        Gauge::CodeLimit,
        "jitd_code_limit_bytes",
        "The sum of the running processes' limits on machine code.",
    ),
];

const PHASES: [(Timing, &str); 5] = [
    (Timing::Build, "build"),
    (Timing::Optimize, "optimize"),
    (Timing::Allocate, "allocate"),
    (Timing::Emit, "emit"),
    (Timing::Install, "install"),
];

fn histogram(values: &Snapshot, timing: Timing, labels: &[(&str, &str)]) -> Metric {
    let (mut histogram, mut buckets, mut count) = (Histogram::default(), Vec::new(), 0u64);
    for (index, &in_bucket) in values.buckets(timing).iter().enumerate() {
        count = count.saturating_add(in_bucket);
        if let Some(&micros) = BUCKET_MICROS.get(index) {
            let bucket: &mut Bucket = buckets.push_mut(Bucket::default());
            bucket.set_upper_bound(micros as f64 / 1e6);
            bucket.set_cumulative_count(count);
        }
    }
    histogram.set_bucket(buckets);
    histogram.set_sample_count(count);
    histogram.set_sample_sum(values.total_time(timing).as_secs_f64());
    let mut metric = labelled(labels);
    metric.set_histogram(histogram);
    metric
}

impl Exposition {
    /// Starts a page with all the agents' metrics, one series for each group.
    pub fn of_groups(groups: &[Group]) -> Exposition {
        let mut page = Exposition::default();
        let cohorts =
            groups.iter().flat_map(|group| group.cohorts.iter().map(|it| (group.labels(), it)));
        page.add_cohorts(&Vec::from_iter(cohorts));
        let groups = Vec::from_iter(groups.iter().map(Group::sum));
        let each = |value: &dyn Fn(&Sum) -> f64| {
            groups.iter().map(|group| (group.labels().to_vec(), value(group))).collect::<Vec<_>>()
        };
        page.gauge(
            "jitd_agents",
            "Running processes with an agent.",
            each(&|group| group.agents as f64),
        );
        for (counter, name, help) in COUNTERS {
            page.counter(name, help, each(&|group| group.values.counter(counter) as f64));
        }
        let deopts = groups.iter().flat_map(|group| {
            let by_reason = group.values.deopts_by_reason();
            by_reason.map(|(reason, count)| {
                ([&[("reason", reason)], &group.labels()[..]].concat(), count as f64)
            })
        });
        page.counter(
            "jitd_deopts_total",
            "Times that compiled code handed its frames to the interpreter.",
            deopts,
        );
        for (gauge, name, help) in GAUGES {
            page.gauge(name, help, each(&|group| group.values.gauge(gauge) as f64));
        }
        page.gauge(
            "jitd_code_fullest_ratio",
            "The highest share of its code limit that one process uses.",
            each(&|group| group.fullest),
        );

        let phases = groups.iter().flat_map(|group| {
            PHASES.map(|(timing, phase)| {
                histogram(
                    &group.values,
                    timing,
                    &[&[("phase", phase)], &group.labels()[..]].concat(),
                )
            })
        });
        page.family(
            MetricType::HISTOGRAM,
            "jitd_compile_duration_seconds",
            "Time in each phase of a compile.",
            phases,
        );
        for (timing, name, help) in [
            (
                Timing::QueueWait,
                "jitd_compile_queue_wait_seconds",
                "Time that a unit waited for a compile thread.",
            ),
            (
                Timing::Patch,
                "jitd_patch_duration_seconds",
                "Time to patch a unit, until all cores saw it.",
            ),
        ] {
            page.family(
                MetricType::HISTOGRAM,
                name,
                help,
                groups.iter().map(|group| histogram(&group.values, timing, &group.labels())),
            );
        }
        page
    }
}
