//! What processes have spent, for people and for JSON.

use super::text::size;
use jitd_proto::costs::{Holding, State};
use jitd_proto::counters::{Snapshot, holding_slot};
use serde::ser::{Serialize, SerializeMap, Serializer};
use std::fmt::{self, Display};
use std::time::Duration;

/// The costs on a counter page, or on several together.
#[derive(Clone, Default)]
pub struct Costs(pub Snapshot);

impl Costs {
    pub fn sum<'a>(all: impl Iterator<Item = &'a Costs>) -> Costs {
        let mut sum = Snapshot::default();
        all.for_each(|costs| sum.add(&costs.0));
        Costs(sum)
    }

    /// With the peak of its memory in place of the last value, for a process that has ended.
    pub fn at_peak(self) -> Costs {
        let mut slots = self.0.slots().to_vec();
        for kind in Holding::ALL {
            slots[holding_slot(kind)] = self.0.peak_bytes_of(kind);
        }
        Costs(slots.into_iter().collect())
    }

    /// The time since an earlier reading, and the memory now.
    pub fn since(&self, earlier: &Costs) -> Costs {
        let mut growth = Snapshot::default();
        earlier.0.clone().advance(&self.0, &mut growth);
        growth.add_gauges(&self.0);
        Costs(growth)
    }

    /// Zero for an agent that is too old to measure it.
    pub fn cpu_time(&self) -> Duration {
        self.0.cpu_time()
    }

    /// Like `12%`, of the CPU time.
    pub fn share(&self, time: Duration) -> String {
        match self.cpu_time() {
            Duration::ZERO => "-".into(),
            all => format!("{:.0}%", 100.0 * time.min(all).div_duration_f64(all)),
        }
    }

    pub fn share_of(&self, states: &[State]) -> String {
        self.share(states.iter().map(|&state| self.0.time_in(state)).sum())
    }

    pub fn memory(&self) -> u64 {
        Holding::ALL.iter().fold(0, |sum, &kind| sum.saturating_add(self.0.bytes_of(kind)))
    }
}

impl Serialize for Costs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        fn object<T: Into<serde_json::Value>>(
            entries: impl IntoIterator<Item = (&'static str, T)>,
        ) -> serde_json::Value {
            entries.into_iter().collect()
        }
        let (values, mut map) = (&self.0, serializer.serialize_map(None)?);
        map.serialize_entry(
            "cpu_seconds",
            &object(State::ALL.map(|it| (it.name(), values.time_in(it).as_secs_f64()))),
        )?;
        map.serialize_entry(
            "memory_bytes",
            &object(Holding::ALL.map(|it| (it.name(), values.bytes_of(it)))),
        )?;
        let advice = values.advice_by_topic().map(|(topic, time)| (topic, time.as_secs_f64()));
        map.serialize_entry("advice_seconds", &object(advice))?;
        map.end()
    }
}

/// A line each for time, memory and advice, where there is any.
impl Display for Costs {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.cpu_time().is_zero() {
            return Ok(());
        }
        let states =
            State::ALL.map(|state| format!("{} {}", self.share_of(&[state]), state.name()));
        writeln!(f, "CPU time    {:.2} s: {}", self.cpu_time().as_secs_f64(), states.join(", "))?;
        let kinds = Holding::ALL.map(|kind| {
            format!("{} {}", size(self.0.bytes_of(kind)), kind.name().replace('_', " "))
        });
        writeln!(f, "JIT memory  {}: {}", size(self.memory()), kinds.join(", "))?;
        let topics = self.0.advice_by_topic().map(|(topic, time)| (topic, self.share(time)));
        let topics = Vec::from_iter(
            topics
                .filter(|(_, share)| share != "0%")
                .map(|(topic, share)| format!("{share} {topic}")),
        );
        if topics.is_empty() { Ok(()) } else { writeln!(f, "Advice on   {}", topics.join(", ")) }
    }
}
