//! What a host finds slow in a program, in its guest's terms, and how much time that costs.
//!
//! Advice is kept only while a daemon or the option `stats` will show it. Code that is compiled then counts its
//! passes through each place that advice is about.

use super::Telemetry;
use super::ledger::clipped_place;
use jitd_proto::clipped;
use jitd_proto::costs::TOPICS;
use jitd_proto::message::{Finding, Place};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// What an interpreter spends on a call or an iteration, that compiled code would not.
const COST_OF_INTERPRETING: Duration = Duration::from_nanos(20);

/// What a piece of advice is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Topic {
    /// A site sees several types.
    Types,
    /// What code would take for a constant keeps being written.
    Redefinition,
    /// A hot call stays a call.
    NotInlined,
    /// A hot function stays interpreted.
    NotCompiled,
}

/// Something slow in a guest program, for `jitd run` and `jitd deopts` to show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Advice {
    topic: Topic,
    place: Place,
    problem: String,
    remedy: String,
    cost: Duration,
}

impl Advice {
    /// `place` is the line to change, and `cost` an estimate for each time that it happens. The problem
    /// and its remedy are each a sentence of at most 256 bytes.
    pub fn new(
        topic: Topic,
        place: Place,
        problem: impl Into<String>,
        remedy: impl Into<String>,
        cost: Duration,
    ) -> Advice {
        Advice { topic, place, problem: problem.into(), remedy: remedy.into(), cost }
    }

    pub(crate) fn not_compiled(place: Place, [cause, remedy]: [String; 2]) -> Advice {
        let problem = format!("It is hot, but not compiled: {cause}.");
        Advice::new(Topic::NotCompiled, place, problem, remedy, COST_OF_INTERPRETING)
    }

    /// As the protocol has it.
    fn into_finding(self) -> Finding {
        let Advice { topic, place, problem, remedy, cost } = self;
        let (topic, [problem, remedy]) =
            (TOPICS[topic as usize], [problem, remedy].map(|it| clipped(&it)));
        let (place, nanoseconds) = (clipped_place(&place), cost.as_nanos() as u64);
        Finding { place, topic: topic.into(), problem, remedy, nanoseconds }
    }
}

impl Telemetry {
    pub fn wants_advice(&self) -> bool {
        let (options, has_daemon) =
            (&self.context.options, self.link().is_some_and(|link| link.is_connected()));
        (has_daemon || options.stats.is_some()) && !options.no_advice
    }

    /// Where to count the cases of some advice. It lasts as long as the agent. None if no one wants advice.
    pub fn advice_counter(
        &self,
        advice: impl FnOnce() -> Option<Advice>,
    ) -> Option<Arc<AtomicU64>> {
        if !self.wants_advice() {
            return None;
        }
        self.ledger.finding(advice()?.into_finding())
    }

    pub fn advise(&self, times: u64, advice: impl FnOnce() -> Option<Advice>) {
        if let Some(counter) = self.advice_counter(advice) {
            counter.fetch_add(times, Relaxed);
            self.note_change();
        }
    }
}
