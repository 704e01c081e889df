//! What a host finds slow in a program, in its guest's terms, and how much time that costs.
//!
//! Advice is kept only while a daemon is there to show it. Code that is compiled then counts its
//! passes through each place that advice is about.

use crate::ir::Value;
use crate::telemetry::link::Tally;
use crate::{Agent, Function, Place, Request};
use jitd_proto::clipped;
use jitd_proto::message::Finding;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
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
}

impl Agent {
    /// Whether advice would be shown to anyone.
    pub fn wants_advice(&self) -> bool {
        self.link().is_some_and(|link| link.is_connected())
    }

    /// Reports that something slow has happened so many times.
    pub fn advise(&self, times: u64, advice: impl FnOnce() -> Option<Advice>) {
        if let Some(tally) = self.tally(advice) {
            tally.count.fetch_add(times, Relaxed);
            self.note_news();
        }
    }

    /// Reports so many calls and iterations of a hot function that cannot be compiled. `why` gives a
    /// clause with the cause, and a sentence with the remedy.
    pub fn advise_interpreted(
        &self,
        function: &Function,
        times: u64,
        why: impl FnOnce() -> [String; 2],
    ) {
        self.advise(times, || {
            let ([why, remedy], place) = (why(), function.place(None)?);
            let problem = format!("It is hot, but not compiled: {why}.");
            Some(Advice::new(Topic::NotCompiled, place, problem, remedy, COST_OF_INTERPRETING))
        });
    }

    fn tally(&self, advice: impl FnOnce() -> Option<Advice>) -> Option<Arc<Tally>> {
        let link = self.link().filter(|link| link.is_connected())?;
        let Advice { topic, place: Place { function, file, line, .. }, problem, remedy, cost } =
            advice()?;
        let topic = match topic {
            Topic::Types => "types",
            Topic::Redefinition => "redefinition",
            Topic::NotInlined => "not-inlined",
            Topic::NotCompiled => "not-compiled",
        };
        let [function, file, problem, remedy] =
            [function, file, problem, remedy].map(|it| clipped(&it));
        let (place, nanoseconds) = (Place::new(function, file, line), cost.as_nanos() as u64);
        link.ledger.finding(Finding { place, topic: topic.into(), problem, remedy, nanoseconds })
    }
}

impl Request<'_> {
    /// Has the code count each time that it passes here as one case of the advice.
    pub fn advise(&mut self, advice: impl FnOnce() -> Option<Advice>) {
        let always = self.bool(true);
        self.advise_if(always, advice);
    }

    /// Likewise, for the passes in which `condition` holds.
    pub fn advise_if(&mut self, condition: Value, advice: impl FnOnce() -> Option<Advice>) {
        if let Some(tally) = self.agent().tally(|| self.is_reachable().then(advice)?) {
            // The ledger keeps the tally for as long as there is an agent.
            let counter = self.symbol(tally.count.as_ptr().addr(), || "advice".into());
            self.count_if(condition, counter);
        }
    }
}
