//! Makes code that one thread has written safe for all others to run.
//!
//! A core may have fetched the old bytes already. `membarrier` has every core of the process execute a
//! serializing instruction, which discards them.

use once_cell::race::OnceBool;
use rustix::thread::{MembarrierCommand, membarrier};

/// Returns whether the kernel has the barrier. Registering for it takes milliseconds once the process has a
/// second thread, so this is called before the agent starts one.
pub(crate) fn register() -> bool {
    static IS_REGISTERED: OnceBool = OnceBool::new();
    IS_REGISTERED
        .get_or_init(|| membarrier(MembarrierCommand::RegisterPrivateExpeditedSyncCore).is_ok())
}

/// Returns true once every core will fetch the code as it now is. A program can enter a sandbox that refuses
/// the call at any time, and each VM then compiles on its own thread.
pub(crate) fn synchronize_cores() -> bool {
    register() && membarrier(MembarrierCommand::PrivateExpeditedSyncCore).is_ok()
}
