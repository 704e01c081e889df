//! The metrics of cost, which tell a canary from the rest of its service.
//!
//! They have two labels more than the other metrics: `release`, and `jit`, which is `on` or `off`.

use super::exposition::{Exposition, Labels, label_value};
use crate::costs::{Holding, State};
use crate::counters::{Gauge, Snapshot};
use std::collections::BTreeMap;

/// An agent names its own obstacles, so this bounds the series that it can cause.
const MAX_REASONS: usize = 16;

/// The processes of a group that have one release, and whose JIT is either on or off.
#[derive(Clone, Debug, Default)]
pub struct Cohort {
    release: String,
    is_off: bool,
    pub(super) processes: u64,
    /// The highest share of its code limit that one process uses.
    pub(super) fullest: f64,
    pub(super) values: Snapshot,
    /// How many processes have each obstacle.
    inactive: BTreeMap<String, u64>,
}

impl Cohort {
    /// `release` is a label's value already, and `counts` has no gauges.
    pub fn new(release: String, is_off: bool, counts: Snapshot) -> Cohort {
        Cohort { release, is_off, values: counts, ..Cohort::default() }
    }

    /// Adds a running process's gauges, and the names of the obstacles that hold in it.
    pub fn add_agent<'a>(&mut self, values: &Snapshot, obstacles: impl Iterator<Item = &'a str>) {
        self.processes += 1;
        self.values.add_gauges(values);
        let share =
            values.gauge(Gauge::CodeBytes) as f64 / values.gauge(Gauge::CodeLimit).max(1) as f64;
        self.fullest = self.fullest.max(share.min(1.0));
        for reason in obstacles.filter(|_| !self.is_off).map(label_value) {
            if self.inactive.len() < MAX_REASONS || self.inactive.contains_key(&reason) {
                *self.inactive.entry(reason).or_default() += 1;
            }
        }
    }
}

type Labelled<'a> = ([(&'static str, &'a str); 3], &'a Cohort);

/// The samples that `values` gives for each cohort, each with the value of one more label, unless that has no name.
fn samples<'a, Values: IntoIterator<Item = (&'a str, f64)>>(
    cohorts: &[Labelled<'a>],
    label: Option<&'static str>,
    values: impl Fn(&'a Cohort) -> Values,
) -> Vec<(Labels<'a>, f64)> {
    let mut samples = Vec::new();
    for &(of_group, cohort) in cohorts {
        for (name, value) in values(cohort) {
            let mut labels = Labels::from(of_group);
            labels.push(("jit", if cohort.is_off { "off" } else { "on" }));
            labels.push(("release", &cohort.release));
            labels.extend(label.map(|label| (label, name)));
            labels.sort_unstable();
            samples.push((labels, value));
        }
    }
    samples
}

impl Exposition {
    pub(super) fn add_cohorts(&mut self, cohorts: &[Labelled]) {
        self.gauge(
            "jitd_processes",
            "Running processes with an agent, by release and by whether their JIT is on.",
            samples(cohorts, None, |it| [("", it.processes as f64)]),
        );
        self.counter(
            "jitd_cpu_seconds_total",
            "The CPU time of all threads, by what they were doing.",
            samples(cohorts, Some("state"), |it| {
                State::ALL.map(|state| (state.name(), it.values.time_in(state).as_secs_f64()))
            }),
        );
        self.gauge(
            "jitd_memory_bytes",
            "The memory that the JIT holds in the running processes.",
            samples(cohorts, Some("kind"), |it| {
                Holding::ALL.map(|kind| (kind.name(), it.values.bytes_of(kind) as f64))
            }),
        );
        self.counter(
            "jitd_advice_seconds_total",
            "An estimate of the CPU time at the lines and in the functions that there is advice on.",
            samples(cohorts, Some("topic"), |it| {
                it.values.advice_by_topic().map(|(topic, time)| (topic, time.as_secs_f64()))
            }),
        );
        self.gauge(
            "jitd_inactive_processes",
            "Running processes whose JIT is on, but is kept from running hot code.",
            samples(cohorts, Some("reason"), |it| {
                it.inactive.iter().map(|(reason, &count)| (reason.as_str(), count as f64))
            }),
        );
    }
}
