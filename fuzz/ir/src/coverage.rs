//! Counts what the cases exercised, so that a generator that has gone blind is noticed.

use crate::Observation;
use crate::world::observation::Event;
use jitd_compiler::Unit;
use jitd_compiler::ir::{Op, Reason};
use jitd_compiler::opt::PIPELINE;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

#[derive(Serialize, Deserialize)]
pub struct Coverage {
    nodes: u64,
    /// By op: how often the interpreter ran it in a unit that no pass had touched.
    pub(crate) executed: Vec<u64>,
    /// By place in the pipeline: how many units the pass changed, of those that were followed.
    pub(crate) changed: Vec<u64>,
    /// Cases and runs, by what became of them.
    pub tallies: BTreeMap<String, u64>,
}

impl Default for Coverage {
    fn default() -> Coverage {
        let (executed, changed) = (vec![0; Op::ALL.len()], vec![0; PIPELINE.len()]);
        Coverage { nodes: 0, executed, changed, tallies: BTreeMap::new() }
    }
}

impl Coverage {
    pub(crate) fn tally(&mut self, what: &str) {
        *self.tallies.entry(what.into()).or_default() += 1;
    }

    pub(crate) fn add_unit(&mut self, unit: &Unit) {
        self.tally("units compared");
        self.nodes += unit.graph.placed().count() as u64;
    }

    pub(crate) fn add_run(&mut self, observation: &Observation) {
        for event in &observation.events {
            if matches!(event, Event::Exit(exit) if exit.objects.len() > 1) {
                self.tally("exits that made several objects");
            }
            self.tally(match event {
                Event::Call(..) => "logged calls",
                Event::Pause(_) => "pauses that resumed",
                Event::Return(_) => "runs that returned",
                Event::Exit(exit) if exit.reason == Reason::Invalidated => "runs that were patched",
                Event::Exit(exit) if exit.frames.len() > 1 => "runs that left inlined frames",
                Event::Exit(_) => "runs that left one frame",
                Event::Wrote(..) | Event::BrokenConvention(_) => continue,
            });
        }
    }

    pub fn merge(&mut self, other: Coverage) {
        self.nodes += other.nodes;
        let counts = self.executed.iter_mut().chain(&mut self.changed);
        let others = other.executed.iter().chain(&other.changed);
        counts.zip(others).for_each(|(count, more)| *count += more);
        for (what, count) in other.tallies {
            *self.tallies.entry(what).or_default() += count;
        }
    }

    pub fn ops_never_executed(&self) -> Vec<Op> {
        Op::ALL.iter().copied().filter(|&op| self.executed[op as usize] == 0).collect()
    }

    /// A pass that runs twice must have work both times.
    pub fn idle_passes(&self) -> Vec<&'static str> {
        let idle = PIPELINE.iter().zip(&self.changed).filter(|&(_, &count)| count == 0);
        idle.map(|(pass, _)| pass.name).collect()
    }
}

impl Display for Coverage {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.tallies.iter().try_for_each(|(what, count)| writeln!(f, "{count:>12} {what}"))?;
        writeln!(f, "{:>12} nodes in the units compared", self.nodes)?;
        for (pass, count) in PIPELINE.iter().zip(&self.changed) {
            writeln!(f, "{count:>12} followed units changed by {}", pass.name)?;
        }
        writeln!(f, "ops never executed: {:?}", self.ops_never_executed())?;
        writeln!(f, "passes that changed nothing: {:?}", self.idle_passes())
    }
}
