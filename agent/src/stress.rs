//! Runs a host's program under each way of forcing the JIT's rare paths.

use crate::{Agent, Event, Options};
use std::fmt::Debug;
use std::sync::{Arc, OnceLock};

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
    pub options: &'static str,
    /// What went wrong.
    pub problem: String,
}

/// So that `unwrap` in a test reads well.
impl Debug for StressFailure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{self}")
    }
}

/// Runs a program with the JIT off, and then with eager compiles, forced deopts, forced invalidations,
/// no inlining, and a background thread. `run` makes a new VM on the agent that it is given.
///
/// Returns the program's result, if that is the same each time, no compile fails, and compiled code
/// runs. The environment and the daemon have no part in this.
pub fn stress<T: PartialEq + Debug>(mut run: impl FnMut(&Agent) -> T) -> Result<T, StressFailure> {
    let expected = run(&Agent::new(Options { off: true, ..Options::default() }));
    let mut entries = 0;
    for &options in MODES {
        let agent = Agent::new(Options { verify: true, ..Options::parse(options).0 });
        let abort = Arc::new(OnceLock::new());
        let first_abort = abort.clone();
        agent.observe(move |event| {
            if matches!(event, Event::Abort { .. }) {
                first_abort.get_or_init(|| event.to_string());
            }
        });
        let result = run(&agent);
        let difference = || format!("the result is {result:?}, and not {expected:?}");
        if let Some(problem) = abort.get().cloned().or((result != expected).then(difference)) {
            return Err(StressFailure { options, problem });
        }
        entries += agent.stats().call_entries + agent.stats().osr_entries;
    }
    match entries {
        0 => Err(StressFailure { options: MODES[0], problem: "no compiled code ran".into() }),
        _ => Ok(expected),
    }
}
