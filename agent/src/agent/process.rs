//! The agent that all of a process's VMs share.

use super::{Agent, fork};
use crate::base::options::Options;
use std::sync::OnceLock;

static AGENT: OnceLock<Agent> = OnceLock::new();

extern "C" fn report_at_exit() {
    if let Some(agent) = AGENT.get() {
        // The host's exit status matters more than our report.
        _ = crate::base::panics::contain(|| agent.report());
    }
}

impl Agent {
    /// The one agent of the process. The first call makes it with `options`. It reports when the process exits.
    pub fn of_process(options: impl FnOnce() -> Options) -> &'static Agent {
        fork::get_or_init(&AGENT, || {
            // SAFETY: the handler is a plain function.
            unsafe { libc::atexit(report_at_exit) };
            Agent::new(options())
        })
    }

    /// None until [`Agent::of_process`] has made it.
    pub fn of_process_if_made() -> Option<&'static Agent> {
        AGENT.get()
    }
}
