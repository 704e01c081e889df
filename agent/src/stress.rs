//! Runs a host's program under each way of forcing the JIT's rare paths.

use crate::agent::Agent;
use crate::base::event::Event;
use crate::base::options::Options;
use std::fmt::Debug;

const MODES: &[&str] = &[
    "sync,threshold=2",
    "sync,threshold=40",
    "sync,threshold=8,deopt-every=2",
    "sync,threshold=8,deopt-every=13",
    "sync,threshold=8,invalidate-every=1",
    "sync,threshold=8,invalidate-every=7",
    "sync,threshold=8,no=inline,no=peel_loops,no=escape_analysis",
    "threshold=8,deopt-every=31,invalidate-every=29",
];

/// A program did not pass [`stress`].
#[derive(Clone, thiserror::Error)]
#[error("with JITD={options},verify: {problem}")]
#[non_exhaustive]
pub struct StressFailure {
    /// Those that show it.
    pub options: String,
    /// What went wrong.
    pub problem: String,
}

/// So that `unwrap` in a test reads well.
impl Debug for StressFailure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{self}")
    }
}

/// Names the options if the program panics.
struct Attempt<'a>(&'a str);

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("jitd: that was with JITD={},verify", self.0);
        }
    }
}

struct Run<T> {
    result: T,
    entries: u64,
    /// The compiles and the aborts.
    units: Vec<Event>,
}

fn attempt<T>(options: &str, run: &mut impl FnMut(&Agent) -> T) -> Run<T> {
    let agent = Agent::new(Options { verify: true, ..Options::parse(options).0 });
    let (sender, units) = crossbeam_channel::unbounded();
    agent.observe(move |event| {
        if matches!(event, Event::Compile { .. } | Event::Abort { .. }) {
            _ = sender.send(event.clone());
        }
    });
    let _attempt = Attempt(options);
    let (result, stats) = (run(&agent), agent.stats());
    Run {
        result,
        entries: stats.call_entries + stats.osr_entries,
        units: units.try_iter().collect(),
    }
}

/// Runs a program with the JIT off, and then with eager compiles, forced deopts, forced invalidations,
/// no inlining, and a background thread. `run` makes a new VM on the agent that it is given.
///
/// Returns the program's result, if that is the same each time, no compile fails, and compiled code
/// runs. If it differs, further runs look for the first unit that it takes. The environment and the
/// daemon have no part in this.
pub fn stress<T: PartialEq + Debug>(mut run: impl FnMut(&Agent) -> T) -> Result<T, StressFailure> {
    let (expected, mut all_entries) = (attempt("off", &mut run).result, 0);
    for &mode in MODES {
        let Run { result, entries, units } = attempt(mode, &mut run);
        let failure = |problem| Err(StressFailure { options: mode.into(), problem });
        if let Some(abort) = units.iter().find(|it| matches!(it, Event::Abort { .. })) {
            return failure(abort.to_string());
        }
        if result != expected {
            let compiled = units.iter().filter_map(|event| match event {
                Event::Compile { unit, name, .. } if mode.starts_with("sync") => Some((unit, name)),
                _ => None,
            });
            let compiled: Vec<_> = compiled.collect();
            let first_wrong = compiled.partition_point(|(unit, _)| {
                attempt(&format!("{mode},only=..{unit}"), &mut run).result == expected
            });
            let blame = compiled
                .get(first_wrong)
                .map(|(unit, name)| format!(", from unit {unit} on: {name}"));
            return failure(format!(
                "the result is {result:?}, and not {expected:?}{}",
                blame.unwrap_or_default()
            ));
        }
        all_entries += entries;
    }
    match all_entries {
        0 => {
            Err(StressFailure { options: MODES[0].into(), problem: "no compiled code ran".into() })
        }
        _ => Ok(expected),
    }
}
